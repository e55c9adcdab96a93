"""How long a step lasts."""

import gymnasium as gym

from swmm_gym.wrappers.base import Wrapper, given


class DecisionInterval(Wrapper):
    """Make each step last `seconds`, as one solver call. The default is the config's.

    It sets the env's own step length, so it works at any depth; the last one built wins.
    """

    def __init__(self, env: gym.Env, seconds: int | None = None) -> None:
        super().__init__(env, seconds=seconds)
        swmm_step = self.core.scenario.config.time_sync.swmm_step
        timing = given(decision_interval=seconds)
        checked = self._checked("time_sync", timing and timing | {"swmm_step": swmm_step})
        self.seconds: int = checked.decision_interval
        self.core.set_step_seconds(self.seconds)
