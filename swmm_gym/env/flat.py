"""The flat interface through which the env and our wrappers call each other."""

from typing import Any

import numpy as np

from swmm_gym.env.layouts import ActionLayout, ObservationLayout
from swmm_gym.errors import ConfigError

Info = dict[str, Any]
Outcome = tuple[np.ndarray, float, bool, bool, Info]


class FlatEnv:
    """Gymnasium's `reset` and `step`, built on versions that take and give flat values.

    An action is a list with a number for each agent, and an observation is one float32 vector. Only
    the outermost layer of a stack converts to and from its spaces, so a deeper stack costs little
    more, and the vector env converts once for all its envs.
    """

    actions: ActionLayout
    observations: ObservationLayout

    def reset_flat(self, seed: int | None, options: Info | None) -> tuple[np.ndarray, Info]:
        raise NotImplementedError

    def step_flat(self, action: list[float]) -> Outcome:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Start an episode, and return the observation and the info.

        Args:
            seed: Fixes the storm, the sensor noise and the faults of this and later episodes.
            options: `{"storm": k}` picks the k-th storm of the split.
        """
        observation, info = self.reset_flat(seed, options)
        self.check_length(observation)
        return self.observations.pack(observation), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """Take one step, and return observation, reward, terminated, truncated and info.

        Args:
            action: A member of `action_space`. Unless a wrapper changes that, it is a setting
                from 0 to 1 for each agent, by name; plain numbers will do.
        """
        flat_action = self.actions.unpack(action)
        observation, reward, terminated, truncated, info = self.step_flat(flat_action)
        return self.observations.pack(observation), reward, terminated, truncated, info

    def check_length(self, vector: np.ndarray) -> None:
        """Refuse a vector from this layer's `reset_flat` that its spaces would cut or misread."""
        if not isinstance(self.observations, ObservationLayout):
            return
        expected = (len(self.observations.all_columns),)
        if np.shape(vector) != expected:
            raise ConfigError(
                f"{type(self).__name__} gave an observation of shape {np.shape(vector)}, not "
                f"{expected}: a wrapper that adds or drops features must call set_observations"
            )

    @property
    def feature_names(self) -> dict[str, list[str]]:
        """The name of each number in each agent's observation."""
        return {
            agent: [column.name for column in columns]
            for agent, columns in self.observations.columns.items()
        }
