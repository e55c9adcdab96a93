# Eleven basins in a tree. Keep every release under 4 cfs, without flooding.
inp_file: package://pystorms/networks/gamma.inp

flow_limits:  # m³/s
  {O1: 0.1133, O2: 0.1133, O3: 0.1133, O4: 0.1133, O5: 0.1133, O6: 0.1133,
   O7: 0.1133, O8: 0.1133, O9: 0.1133, O10: 0.1133, O11: 0.1133}
reward_weights: {flooding: 10.0, flow_excess: 1.0}
