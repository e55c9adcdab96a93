# Eleven inflatable dams in a large sewer. Keep storm flows at the plant near the dry-weather peak.
inp_file: package://pystorms/networks/epsilon.inp

inflow_limits: {"1": 8.0}  # m³/s
reward_weights: {flooding: 10.0, flow_excess: 1.0}
