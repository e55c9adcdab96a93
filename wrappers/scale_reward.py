"""Rewards of a size that suits a learner."""

import gymnasium as gym

from swmm_gym.config.wrapping import ZScore
from swmm_gym.env.flat import Outcome
from swmm_gym.wrappers.base import Wrapper, given


class ScaleReward(Wrapper):
    """Give (reward - mean) / std, by default from `normalization.reward`. Infos stay physical."""

    def __init__(self, env: gym.Env, mean: float | None = None, std: float | None = None) -> None:
        super().__init__(env, mean=mean, std=std)
        figures = given(mean=mean, std=std)
        checked = ZScore.of(figures) if figures else self._checked("normalization", None).reward
        if not checked:
            self._misplaced("needs a std, as an argument or in the config's normalization.reward")
        self.mean, self.std = checked.mean, checked.std

    def scale(self, reward: float) -> float:
        return (reward - self.mean) / self.std

    def unscale(self, reward: float) -> float:
        return reward * self.std + self.mean

    def step_flat(self, action: list[float]) -> Outcome:
        vector, reward, terminated, truncated, info = self.inner.step_flat(action)
        return vector, self.scale(reward), terminated, truncated, info
