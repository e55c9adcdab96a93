# Two detention ponds above a creek. Keep the creek under its limit without flooding the ponds.
inp_file: ponds.inp

agents:
  north_gate: {link_id: NorthGate}
  south_gate: {link_id: SouthGate}

inflow_limits: {Creek: 1.0}  # m³/s
reward_weights: {flooding: 3.0, flow_excess: 1.0}

storms: {depth_mm: [20, 50], duration_h: [2, 8], drain_h: 4}
