# The Astlingen benchmark (pystorms' zeta) on generated storms of ordinary overflow size.
# Its overflows are modelled as flooding. The base case is the policy
# V2=0.2366,V3=0.6508,V4=0.3523,V6=0.4303.
inp_file: package://pystorms/networks/zeta.inp

# Under the model's own method, SWMM gives each tank the water surface of its inlet pipe even when
# that is submerged, and stores water there that it does not count.
solver_options: {SURCHARGE_METHOD: SLOT}

agents:
  V2: {link_id: V2}
  V3: {link_id: V3}
  V4: {link_id: V4}
  V6: {link_id: V6}

# T1 and T5 have no agent, but their room decides what the others should release.
observations:
  default:
    - upstream_filling
    - upstream_inflow
    - downstream_depth
    - setting
    - rainfall
    - node_filling:T1
    - node_inflow:T1
    - node_filling:T5

reward_fn: flooding_only

storms: {depth_mm: [5, 15], duration_h: [2, 10], gage_spread: 0.4, gage_lag_h: 1, drain_h: 4}
random_start: true
