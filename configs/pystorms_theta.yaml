# Two basins in parallel. Keep their joint outflow under a limit, without flooding.
inp_file: package://pystorms/networks/theta.inp

inflow_limits: {O: 0.5}  # m³/s
reward_weights: {flooding: 10.0, flow_excess: 1.0}
