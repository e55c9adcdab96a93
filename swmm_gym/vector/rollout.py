"""Whole episodes on a vector env, for their returns alone."""

from collections.abc import Callable, Sequence

import numpy as np

from swmm_gym.vector.env import SWMMVectorEnv


def returns(
    envs: SWMMVectorEnv, policy: Callable[[np.ndarray], np.ndarray], storms: Sequence[int]
) -> np.ndarray:
    """Play one storm in each env and return the sums of rewards, as the stack scales them."""
    observations, _ = envs.reset(seed=list(storms), options={"storm": list(storms)})
    totals, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while playing.any():
        observations, rewards, terminated, truncated, _ = envs.step(policy(observations))
        totals += rewards * playing
        playing &= ~(terminated | truncated)
    return totals
