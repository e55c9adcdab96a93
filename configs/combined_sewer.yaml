# Six tanks share a treatment plant. Overflow as little as possible, least of all to the brook.
inp_file: combined_sewer.inp

agents:
  tank_1: {link_id: V1}
  tank_2: {link_id: V2}
  tank_3: {link_id: V3}
  tank_4: {link_id: V4}
  tank_5: {link_id: V5}
  tank_6: {link_id: V6}

observations:
  default: [upstream_filling, upstream_inflow, flow, setting, "node_inflow:Plant"]

# CSO2 and CSO4 spill to a brook, the others to the river.
overflow_outfalls: {CSO1: 1, CSO2: 3, CSO3: 1, CSO4: 3, CSO5: 1, CSO6: 1}
inflow_limits: {Plant: 0.6}  # m³/s; the rest bypasses treatment
reward_weights: {flooding: 5.0, overflow: 1.0, flow_excess: 2.0}

storms: {depth_mm: [12, 32], duration_h: [2, 8], gage_spread: 0.4, gage_lag_h: 1, drain_h: 4}
random_start: true
