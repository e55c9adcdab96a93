"""Imperfect sensors. Rewards and infos keep seeing the true state."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from swmm_gym.wrappers.base import ObservationWrapper

_KNOWN_ANYWAY = ("setting", "time_of_day")


class _Sensors(ObservationWrapper):
    """Agents that observe the same thing share one sensor, and so its faults."""

    def __init__(self, env: gym.Env, **arguments: Any) -> None:
        super().__init__(env, **arguments)
        self._need_vectors(physical=True)
        columns = self.observations.all_columns
        numbers: dict[object, int] = {}
        sensors = [numbers.setdefault(c.source or i, len(numbers)) for i, c in enumerate(columns)]
        self._sensor, self._count = np.array(sensors, int), len(numbers)
        self._measured = np.array([bool(c.source) and c.kind not in _KNOWN_ANYWAY for c in columns])

    def start(self) -> None:
        self._rng = self._stream()


class SensorNoise(_Sensors):
    """Add Gaussian noise. `std` maps a feature's name or kind, such as `depth`, to SI units."""

    def __init__(self, env: gym.Env, std: Mapping[str, float] | None = None) -> None:
        super().__init__(env, std=std)
        table, columns = self._checked("sensor_noise", std), self.observations.all_columns
        if not table:
            self._misplaced("needs a std, as an argument or in the config's sensor_noise")
        self._check_names("feature", table, {x for c in columns for x in (c.name, c.kind)})
        self._std = np.array([table.get(c.name, table.get(c.kind, 0)) for c in columns], np.float32)
        self._low, self._high = np.array([column.bounds for column in columns], np.float32).T

    def transform(self, vector: np.ndarray) -> np.ndarray:
        vector += self._std * self._rng.standard_normal(self._count, np.float32)[self._sensor]
        return np.minimum(np.maximum(vector, self._low), self._high)


class SensorDropout(_Sensors):
    """Lose each reading with this `probability`; the last one received stands in for it."""

    def __init__(self, env: gym.Env, probability: float | None = None) -> None:
        super().__init__(env, probability=probability)
        self._chance = self._checked("sensor_dropout", probability) * self._measured

    def start(self) -> None:
        super().start()
        self._received: np.ndarray | None = None

    def transform(self, vector: np.ndarray) -> np.ndarray:
        if self._received is not None:
            lost = self._rng.random(self._count)[self._sensor] < self._chance
            np.copyto(vector, self._received, where=lost)
        self._received = vector.copy()
        return vector


class SensorDelay(_Sensors):
    """Show the newest reading that is at least `seconds` old, or else the episode's first."""

    def __init__(self, env: gym.Env, seconds: float | None = None) -> None:
        super().__init__(env, seconds=seconds)
        self.seconds: float = self._checked("sensor_delay", seconds)

    def start(self) -> None:
        self._in_transit: deque[tuple[int, np.ndarray]] = deque()

    def transform(self, vector: np.ndarray) -> np.ndarray:
        now, readings = self.core.engine.elapsed, self._in_transit
        readings.append((now, vector))
        while len(readings) > 1 and readings[1][0] <= now - self.seconds:
            readings.popleft()
        return np.where(self._measured, readings[0][1], vector)
