"""Whole episodes on a vector env."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from swmm_gym.progress import ShowShare, show_nothing
from swmm_gym.vector.env import SWMMVectorEnv


class Rollouts(NamedTuple):
    """A value for each env."""

    returns: np.ndarray  # as the stack scales them
    final_storage: np.ndarray  # m³


def roll_out(
    envs: SWMMVectorEnv,
    policy: Callable[[np.ndarray], np.ndarray],
    storms: Sequence[int],
    show: ShowShare = show_nothing,
) -> Rollouts:
    """Play one storm in each env. `show` is told how far the first that still plays has come."""
    observations, _ = envs.reset(seed=list(storms), options={"storm": list(storms)})
    totals, held = np.zeros((2, envs.num_envs))
    playing = np.ones(envs.num_envs, bool)
    while playing.any():
        show(envs.envs[playing.argmax()].core.share_played)
        observations, rewards, terminated, truncated, _ = envs.step(policy(observations))
        totals += rewards * playing
        for i in np.flatnonzero(playing & (terminated | truncated)):
            held[i] = envs.envs[i].core.engine.get_system_stats()["routing"]["final_storage"]
            playing[i] = False
    return Rollouts(totals, held)
