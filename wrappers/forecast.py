"""A look at the rain to come."""

from collections.abc import Sequence
from dataclasses import replace

import gymnasium as gym
import numpy as np

from swmm_gym.config.wrapping import Forecast
from swmm_gym.env.features import HEAVY_RAIN, Column
from swmm_gym.wrappers.base import ObservationWrapper, given


class RainForecast(ObservationWrapper):
    """Append the mean rain to come, in mm/h, to each agent's observation.

    It is perfect by default. Errors persist from step to step and shrink as the rain draws near,
    so a policy cannot average them away. With no arguments but `env`, it follows the config's
    `forecast`.

    Args:
        env: A stack whose observations are in SI.
        horizon_h: How far it looks ahead, in hours; by default 3.
        bins: The number of equal parts of the horizon; by default 6.
        error: The standard deviation of the logarithm of the amount, per hour of lead.
        timing_error: The standard deviation of the logarithm of the lead.
        gages: The gages that get a forecast each. By default there is one forecast: for
            `obs_raingage`, or else for the mean over gages.

    Examples:
        >>> env = wrappers.RainForecast(gym.make("SWMM/Ponds-v0"), horizon_h=2, bins=2)
        >>> env.feature_names["north_gate"][-3:]
        ['rainfall', 'forecast_0', 'forecast_1']
    """

    def __init__(
        self,
        env: gym.Env,
        horizon_h: float | None = None,
        bins: int | None = None,
        error: float | None = None,
        timing_error: float | None = None,
        gages: Sequence[str] | None = None,
    ) -> None:
        arguments = {"horizon_h": horizon_h, "bins": bins, "error": error}
        arguments |= {"timing_error": timing_error, "gages": gages}  # type: ignore[dict-item]
        super().__init__(env, **arguments)
        self._need_vectors(physical=True)
        self.settings = settings = self._checked("forecast", given(**arguments)) or Forecast()
        find, own_gage = self.core.engine.network.gages.find, self.core.scenario.config.obs_raingage
        if not self.core.engine.network.gages:
            self._misplaced("needs a model with a rain gage")
        names = settings.gages or [own_gage]
        self._gages = [name and find(name, "forecast.gages").id for name in names]
        self._edges = np.linspace(0, settings.horizon_h * 3600, settings.bins + 1)
        self._leads = (self._edges[:-1] + self._edges[1:]) / 2
        self._sigma = settings.error * self._leads / 3600
        added = tuple(
            Column(
                f"forecast_{i}" + (f":{gage}" if settings.gages else ""),
                "forecast",
                (0, HEAVY_RAIN),
            )
            for gage in self._gages
            for i in range(settings.bins)
        )
        inner = self.observations
        positions = np.arange(len(inner.all_columns) + len(added))
        shared = positions[len(inner.all_columns) :]
        self._order = np.array(
            [i for _, at in inner.slices for i in (*positions[at], *shared)], int
        )
        columns = {agent: own + added for agent, own in inner.columns.items()}
        self.set_observations(replace(inner, columns=columns))

    def start(self) -> None:
        rng, hours = self.make_rng(), self.core.engine.episode.seconds // 3600 + 1
        stretch = np.exp(self.settings.timing_error * rng.standard_normal())
        self._looked_at = self._edges * stretch
        self._to_rate = 3600 / np.diff(self._looked_at)
        self._hourly_errors = rng.standard_normal(hours)

    def transform(self, vector: np.ndarray) -> np.ndarray:
        engine, parts = self.core.engine, [vector]
        factor = self._to_rate
        if self.settings.error:
            hours = ((engine.elapsed + self._leads) // 3600).astype(int)
            errors = self._hourly_errors.take(hours, mode="clip")
            factor = factor * np.exp(self._sigma * (errors - self._sigma / 2))
        for gage in self._gages:
            depths = engine.rain[gage].depths_at(engine.elapsed + self._looked_at)
            parts.append((depths[1:] - depths[:-1]) * factor)
        return np.concatenate(parts, dtype=np.float32)[self._order]
