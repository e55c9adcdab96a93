"""How long a step lasts."""

import gymnasium as gym

from swmm_gym.wrappers.base import Wrapper, given


class DecisionInterval(Wrapper):
    """Set how long a step lasts.

    It sets the env's own step length, so it works at any depth; the last one built wins.

    Args:
        env: Any stack.
        seconds: The time between decisions, in s. The default is the config's
            `time_sync.decision_interval`.

    Examples:
        >>> env = wrappers.DecisionInterval(swmm_gym.SWMMEnv("ponds"), seconds=600)
        >>> _ = env.reset(seed=0)
        >>> env.step(env.action_space.sample())[4]["elapsed_time"]
        600.0
    """

    def __init__(self, env: gym.Env, seconds: int | None = None) -> None:
        super().__init__(env, seconds=seconds)
        swmm_step = self.core.scenario.config.time_sync.swmm_step
        timing = given(decision_interval=seconds)
        checked = self._checked("time_sync", timing and timing | {"swmm_step": swmm_step})
        self.seconds: int = checked.decision_interval
        self.core.set_step_seconds(self.seconds)
