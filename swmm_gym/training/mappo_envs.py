"""The envs of one of MAPPO's runners."""

from typing import Any

import gymnasium as gym
import numpy as np

from swmm_gym.vector.env import SWMMVectorEnv

GROUP_SIZE = 4


class StormGroups(gym.vector.VectorWrapper):
    """Groups of envs that meet the same storms, each rewarded for doing better than the rest.

    The rain sways a return far more than any action does, and no critic can foresee it. The others'
    rewards take it out; they do not depend on an env's own actions, so the best policy is the same.
    """

    env: SWMMVectorEnv

    def __init__(self, keys: dict[str, Any]) -> None:
        super().__init__(SWMMVectorEnv(keys["num_envs"], keys["scenario"], threads=1))

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        # Runners get consecutive seeds, so `seed + i` for env i would repeat storms among them.
        seeds = np.random.default_rng(seed).integers(2**63, size=self.num_envs // GROUP_SIZE)
        # Actions never change an episode's length, so a group stays in step from here on.
        return self.env.reset(seed=seeds.repeat(GROUP_SIZE).tolist(), options=options)[0], {}

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, _ = self.env.step(actions)
        own = rewards.reshape(-1, GROUP_SIZE)
        others = (own.sum(axis=1, keepdims=True) - own) / (GROUP_SIZE - 1)
        # No infos: RLlib would split, store and send every one.
        return observations, (own - others).ravel(), terminated, truncated, {}
