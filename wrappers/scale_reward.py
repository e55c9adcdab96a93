"""Rewards of a size that suits a learner."""

import gymnasium as gym

from swmm_gym.config.wrapping import ZScore
from swmm_gym.env.flat import Outcome
from swmm_gym.wrappers.base import Wrapper, given


class ScaleReward(Wrapper):
    """Give (reward - mean) / std. Infos stay physical.

    With no arguments but `env`, it follows the config's `normalization.reward`.

    Args:
        env: Any stack.
        mean: What to subtract, in the reward's unit; by default 0.
        std: What to divide by, in the reward's unit; by default 1.

    Examples:
        >>> env = wrappers.ScaleReward(gym.make("SWMM/Ponds-v0"), std=100)
        >>> env.scale(-250), env.unscale(-2.5)
        (-2.5, -250.0)
    """

    def __init__(self, env: gym.Env, mean: float | None = None, std: float | None = None) -> None:
        super().__init__(env, mean=mean, std=std)
        figures = given(mean=mean, std=std)
        checked = ZScore.of(figures) if figures else self._checked("normalization", None).reward
        if not checked:
            self._misplaced("needs a std, as an argument or in the config's normalization.reward")
        self.mean, self.std = checked.mean, checked.std

    def scale(self, reward: float) -> float:
        """Return a `reward` of the inner env as this wrapper gives it."""
        return (reward - self.mean) / self.std

    def unscale(self, reward: float) -> float:
        """Return a scaled `reward` to the inner env's unit."""
        return reward * self.std + self.mean

    def step_flat(self, action: list[float]) -> Outcome:
        vector, reward, terminated, truncated, info = self.inner.step_flat(action)
        return vector, self.scale(reward), terminated, truncated, info
