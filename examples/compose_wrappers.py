"""Build a stack by hand, from our wrappers and Gymnasium's."""

import numpy as np
from gymnasium.wrappers import FrameStackObservation

from swmm_gym import SWMMEnv
from swmm_gym.wrappers import (
    DecisionInterval,
    DenormalizeAction,
    NormalizeObservation,
    PettingZooSplit,
)

env = SWMMEnv("ponds")  # SI units, one routing step at a time
env = DecisionInterval(env, seconds=600)  # decide every ten minutes
env = NormalizeObservation(env)  # scaled by the model's dimensions
env = DenormalizeAction(env)  # act in [-1, 1]
env = FrameStackObservation(env, 3)  # see the last three observations
agents = PettingZooSplit(env)  # an observation, action and reward for each agent

agents.reset(seed=0)
for _ in range(12):
    observations, _, _, _, infos = agents.step({agent: np.zeros(1) for agent in agents.agents})

print("seconds:", infos["north_gate"]["elapsed_time"])
print("observation:", observations["north_gate"].shape)
print("setting:", agents.core_env.engine.get_link_state("NorthGate")["current_setting"])
agents.close()
