"""A step in three parts, so that a vector env can run many solver calls at once."""

from typing import Any

import numpy as np

from swmm_gym.env.layouts import ActionLayout, ObservationLayout

Info = dict[str, Any]
Outcome = tuple[np.ndarray, float, bool, bool, Info]


class Stage:
    """What the env and our wrappers have in common.

    Stages hand each other flat values. Only the outermost one converts to and from its spaces,
    so a deeper stack costs little more.
    """

    actions: ActionLayout
    observations: ObservationLayout

    def begin(self, seed: int | None, options: Info | None) -> tuple[np.ndarray, Info]:
        raise NotImplementedError

    def before_solver(self, action: list[float]) -> None:
        raise NotImplementedError

    def run_solver(self) -> None:
        raise NotImplementedError

    def after_solver(self) -> Outcome:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Start an episode. `options={"storm": k}` picks the k-th storm of the split."""
        observation, info = self.begin(seed, options)
        return self.observations.pack(observation), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        self.before_solver(self.actions.unpack(action))
        self.run_solver()
        observation, reward, terminated, truncated, info = self.after_solver()
        return self.observations.pack(observation), reward, terminated, truncated, info

    @property
    def feature_names(self) -> dict[str, list[str]]:
        """The name of each number in each agent's observation."""
        return {a: [c.name for c in columns] for a, columns in self.observations.columns.items()}
