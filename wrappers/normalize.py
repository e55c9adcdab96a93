"""Observations of a size that suits a learner."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from swmm_gym.config.wrapping import Figures, Normalization
from swmm_gym.env.features import KINDS, Column
from swmm_gym.errors import ConfigError
from swmm_gym.stored import StoredFile
from swmm_gym.wrappers.adapter import layers
from swmm_gym.wrappers.base import ObservationWrapper, given

_LEAST_STD = 0.01  # of the usual range, so that a feature that has been still cannot explode


class _Statistics(StoredFile):
    newest_format: ClassVar[int] = 1

    features: dict[str, list[str]]
    center: list[float]
    spread: list[float]
    running: tuple[list[float], list[float], float] | None = None  # means, variances and count


class NormalizeObservation(ObservationWrapper):
    """Bring observations to about unit size, as (value - center) / spread.

    Features without figures pass unchanged; given none at all, each is scaled by the model's
    dimensions. Without `method`, `obs` and `agents`, it follows the config's `normalization`.

    Args:
        env: A stack whose observations are in SI. Method `running` takes any vectors.
        method: `zscore` (the default), `minmax` (onto [0, 1]) or `running`, a z-score that learns.
        obs: `{mean, std}` or `{min, max}`, in SI, by feature name or kind.
        agents: The same by agent. These come before `obs`.
        clip: The largest size of a scaled value. The default is the config's, or no limit.

    Attributes:
        frozen: Set it to stop `running` from learning, as the mode `deploy` does.

    Examples:
        >>> figures = {"depth": {"min": 0, "max": 4}}
        >>> env = wrappers.NormalizeObservation(gym.make("SWMM/Ponds-v0"), obs=figures)
        >>> scaled = env.normalize(dict.fromkeys(env.observation_space, np.ones(4)))
        >>> scaled["north_gate"].tolist()
        [0.25, 0.25, 1.0, 1.0]
        >>> env.denormalize(scaled)["north_gate"].tolist()
        [1.0, 1.0, 1.0, 1.0]
        >>> env.save("scales.json")
        >>> env.load("scales.json")
    """

    def __init__(
        self,
        env: gym.Env,
        method: str | None = None,
        obs: Mapping[str, Mapping[str, float]] | None = None,
        agents: Mapping[str, Mapping[str, Mapping[str, float]]] | None = None,
        clip: float | None = None,
    ) -> None:
        super().__init__(env, method=method, obs=obs, agents=agents, clip=clip)
        self._need_vectors()
        if any(isinstance(layer, NormalizeObservation) for layer in layers(env)):
            self._misplaced("is in this stack already")
        figures = given(method=method, obs=obs, agents=agents)
        settings: Normalization = self._checked("normalization", figures)
        self.clip = self._checked("normalization", given(clip=clip)).clip
        if settings.method != "running":
            self._need_vectors(physical=True)
        self.frozen = False
        self._set_scales(*np.array(self._figures(settings)).reshape(-1, 2).T)
        self._least_std = self._spread * 2 * _LEAST_STD
        self._running = (
            RunningMeanStd(shape=self._center.shape) if settings.method == "running" else None
        )
        limit = self.clip or np.inf
        columns = {
            agent: tuple(replace(column, bounds=(-limit, limit)) for column in columns)
            for agent, columns in self.observations.columns.items()
        }
        self.set_observations(replace(self.observations, columns=columns, physical=False))

    @property
    def scales(self) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's present center and spread, in SI."""
        return self._center.copy(), self._spread.copy()

    def transform(self, vector: np.ndarray) -> np.ndarray:
        if self._running and not self.frozen and self.core.mode == "train":
            self._running.update_from_moments(vector, 0.0, 1)
            self._set_scales(
                self._running.mean, np.maximum(self._running.var**0.5, self._least_std)
            )
        return self._scaled(vector)

    def normalize(self, observation: Any) -> Any:
        """Scale an `observation` in SI, without learning from it."""
        return self.observations.pack(self._scaled(self.observations.unpack(observation)))

    def denormalize(self, observation: Any) -> Any:
        """Return a scaled `observation` to SI. What was clipped stays clipped."""
        return self.observations.pack(
            self.observations.unpack(observation) * self._spread + self._center
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the statistics to `path`, as JSON."""
        stored = _Statistics.new(
            features=self.feature_names, center=self._center.tolist(), spread=self._spread.tolist()
        )
        if running := self._running:
            stored.running = running.mean.tolist(), running.var.tolist(), running.count
        stored.write(Path(path))

    def load(self, path: str | os.PathLike[str]) -> None:
        """Take over the statistics saved at `path`. Running ones go on learning unless `frozen`."""
        stored = _Statistics.read(Path(path))
        if stored.features != self.feature_names:
            raise ConfigError(f"{path} is for {stored.features}, not {self.feature_names}")
        self._set_scales(np.array(stored.center), np.array(stored.spread))
        self._running = None
        if stored.running:
            self._running = running = RunningMeanStd()
            mean, variance, running.count = stored.running
            running.mean, running.var = np.array(mean), np.array(variance)

    def _scaled(self, vector: np.ndarray) -> np.ndarray:
        vector -= self._center
        vector /= self._spread
        return vector.clip(-self.clip, self.clip, out=vector) if self.clip else vector

    def _set_scales(self, center: np.ndarray, spread: np.ndarray) -> None:
        self._center, self._spread = center.astype(np.float32), spread.astype(np.float32)

    def _figures(self, settings: Normalization) -> list[tuple[float, float]]:
        names = self.feature_names
        self._check_names("agent", settings.agents, names)
        self._check_names(
            "feature", settings.obs, {*KINDS, *(n for x in names.values() for n in x)}
        )
        for agent, figures in settings.agents.items():
            self._check_names("feature", figures, {*KINDS, *names[agent]})
        return [
            _center_and_spread(settings, agent, column)
            for agent, columns in self.observations.columns.items()
            for column in columns
        ]


def figures_for(settings: Normalization, agent: str, column: Column) -> Figures | None:
    """A node's inflow is a flow and a forecast is rain, unless they have figures of their own."""
    keys = (column.name, column.kind, {"inflow": "flow", "forecast": "rainfall"}.get(column.kind))
    tables = (settings.agents.get(agent, {}), settings.obs)
    return next((table[key] for table in tables for key in keys if key in table), None)


def _center_and_spread(settings: Normalization, agent: str, column: Column) -> tuple[Any, Any]:
    if not (settings.obs or settings.agents):
        low, high = column.usual
        if settings.method == "minmax":
            return low, high - low
        return (low + high) / 2, (high - low) / 2
    if (figures := figures_for(settings, agent, column)) is None:
        return 0, 1
    if figures.min is None or figures.max is None:
        if settings.method == "minmax":
            raise ConfigError(f"normalization: minmax needs min and max for {column.name}")
        return figures.mean, figures.std
    return figures.min, figures.max - figures.min
