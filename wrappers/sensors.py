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
        self._rng = self.make_rng()


class SensorNoise(_Sensors):
    """Add Gaussian noise to observations.

    Args:
        env: A stack whose observations are in SI.
        std: Standard deviations in SI, by feature name or by kind, such as `depth`.
            The default is the config's `sensor_noise`.

    Examples:
        >>> env = wrappers.SensorNoise(gym.make("SWMM/Ponds-v0"), {"depth": 0.02})
        >>> seen = env.reset(seed=0)[0]["north_gate"]
        >>> (seen != env.unwrapped.get_observation("north_gate")).tolist()
        [True, True, False, False]
    """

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
    """Lose readings at random; the last one received stands in for each.

    It spares settings, `time_of_day` and your own features.

    Args:
        env: A stack whose observations are in SI.
        probability: The chance of losing a sensor's reading in one step, from 0 to 1.
            The default is the config's `sensor_dropout`.

    Examples:
        >>> env = wrappers.SensorDropout(gym.make("SWMM/Ponds-v0"), probability=0.5)
        >>> _ = env.reset(seed=0)
        >>> steps = [env.step({"north_gate": 0, "south_gate": 0}) for _ in range(24)]
        >>> depths = [step[0]["north_gate"][0] for step in steps[12:]]  # of a rising pond
        >>> len(set(depths)) < len(depths)
        True
    """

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
    """Show the newest reading that is old enough, or else the episode's first.

    It spares settings, `time_of_day` and your own features.

    Args:
        env: A stack whose observations are in SI.
        seconds: The least age of a reading, in s. The default is the config's `sensor_delay`.

    Examples:
        >>> env = wrappers.SensorDelay(gym.make("SWMM/PumpStation-v0"), seconds=300)
        >>> first, _ = env.reset(seed=0)
        >>> second = env.step({"pump_1": 1, "gate_1": 1})[0]
        >>> bool(second["pump_1"][0] == first["pump_1"][0])
        True
    """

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
