reward_fn: default_reward
max_steps: 2
warmup_steps: 0
max_flooding: 3.0
split: train
inp_file: ../model.inp
agents:
  Gate:
    link_id: Gate
    upstream_node: Tank
    downstream_node: Manhole
    low: 0.0
    high: 1.0
    observations: [upstream_depth, downstream_depth, setting, rainfall, upstream_inflow,
      downstream_inflow, flow, total_flooding]
reward_weights: {level_deviation: 2.0}
time_sync: {decision_interval: 300}
safety: {min_run_s: 600.0}
normalization:
  agents:
    Gate:
      upstream_depth: {mean: 0.0, std: 0.04}
      downstream_depth: {mean: 0.0, std: 0.04}
      setting: {mean: 0.51595, std: 0.29765}
      rainfall: {mean: 0.0, std: 0.4}
      upstream_inflow: {mean: 0.0, std: 0.018793}
      downstream_inflow: {mean: 0.0, std: 0.026452}
      flow: {mean: 0.0, std: 0.0067653}
      total_flooding: {mean: 0.0, std: 0.02}
  clip: 10.0
  reward: {mean: 0.0, std: 1.0}
normalize_action_space: true
flatten: true
