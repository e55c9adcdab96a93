"""One vector in, one vector out."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from swmm_gym.env.layouts import ActionLayout, ObservationLayout
from swmm_gym.wrappers.adapter import Opaque
from swmm_gym.wrappers.base import Wrapper


class FlattenSpaces(Wrapper):
    """Offer a Box of observations and a Box or MultiDiscrete of actions, agents sorted by name.

    Args:
        env: A stack whose action is one number for each agent.

    Examples:
        >>> env = wrappers.FlattenSpaces(gym.make("SWMM/Ponds-v0"))
        >>> env.observation_space.shape, env.action_space.shape
        ((8,), (2,))
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        if not isinstance(self.actions, ActionLayout):
            self._misplaced("needs one number for each agent as the action")
        self.set_actions(replace(self.actions, flat=True))
        if isinstance(self.observations, ObservationLayout):
            self.set_observations(replace(self.observations, flat=True))
        else:
            self.observations = _Flattened(env.observation_space)
            self.observation_space = gym.spaces.flatten_space(env.observation_space)


class _Flattened(Opaque):
    """Any other observation, such as stacked frames."""

    def __init__(self, space: gym.Space) -> None:
        self._space = space

    def pack(self, value: Any) -> np.ndarray:
        return np.asarray(gym.spaces.flatten(self._space, value))
