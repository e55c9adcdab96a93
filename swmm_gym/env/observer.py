"""Filling all agents' observations, as one vector, from the engine's readings."""

import copy
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

import gymnasium as gym
import numpy as np

from swmm_gym.config import Config
from swmm_gym.engine.agents import GATES, Agent
from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.env.features import Column, column, default_features
from swmm_gym.model.clock import DAY, time_of_day
from swmm_gym.simulator.readings import FLOODED, RAIN, TIME, Quantity, Readings


class Observer:
    def __init__(self, config: Config, engine: SWMMEngine) -> None:
        self._engine = engine
        self.gage: str | None = None
        if config.obs_raingage:
            self.gage = engine.network.gages.find(config.obs_raingage, "obs_raingage").id
        self.custom: list[tuple[Any, Agent]] = []
        self.columns = {
            name: tuple(self._columns(_features(config, agent), agent))
            for name, agent in engine.agents.items()
        }
        sources = [each.source for columns in self.columns.values() for each in columns]
        derived = list(dict.fromkeys(s for s in sources if s and not isinstance(s, Quantity)))
        self._derived = [_derive(*source, engine) for source in derived]
        # Each step lists the derived values, then the custom ones, then the engine's readings.
        first_reading = len(derived) + sources.count(None)
        custom_positions = iter(range(len(derived), first_reading))
        positions = []
        for source in sources:
            if source is None:
                positions.append(next(custom_positions))
            elif isinstance(source, Quantity):
                positions.append(first_reading + engine.watch(source))
            else:
                positions.append(derived.index(source))
        self._pick = itemgetter(*positions, 0, 0)  # padded, so that it always returns a tuple

    def reset(self) -> None:
        for feature, _ in self.custom:
            if hasattr(feature, "reset"):
                feature.reset()

    def observe(self) -> tuple[float, ...]:
        """Return every column's value, and two of padding."""
        before, now = self._engine.before, self._engine.now
        values = []
        for derive in self._derived:
            values.append(derive(before, now))
        for feature, agent in self.custom:
            values += _read_custom(feature, self._engine, agent)
        return self._pick(values + now)

    def _columns(self, features: list[Any], agent: Agent) -> Iterator[Column]:
        for feature in features:
            if isinstance(feature, str):
                yield column(feature, agent, self._engine.network, self.gage)
                continue
            self.custom.append((copy.deepcopy(feature), agent))
            box: Any = gym.spaces.flatten_space(feature.space)
            for i, bounds in enumerate(zip(box.low.tolist(), box.high.tolist())):
                name = _name(feature) + (f"_{i}" if box.low.size > 1 else "")
                yield Column(
                    name, usual=bounds if np.isfinite(bounds).all() else (-1, 1), bounds=bounds
                )


def _features(config: Config, agent: Agent) -> list[Any]:
    """The most particular choice wins: the agent's, its type's, then the default."""
    if config.agents and (own := config.agents[agent.name].observations):
        return own
    if config.observation_fn:
        return [config.observation_fn]
    chosen: dict[Any, list[Any]] = config.observations
    keys = (agent.type, "gate" if agent.type in GATES else None, "default")
    return next((chosen[key] for key in keys if key in chosen), default_features(agent))


def _derive(
    name: str, gage: str | None, engine: SWMMEngine
) -> Callable[[Readings, Readings], float]:
    """Rates are means over the last step, so nothing slips between two decisions."""
    if name == "time_of_day":
        return lambda before, now: (time_of_day(engine.episode.start) + now[TIME]) % DAY / DAY
    if gage:

        def rainfall(before: Readings, now: Readings) -> float:
            depth = engine.rain[gage].depth
            return (depth(now[TIME]) - depth(before[TIME])) * 3600 / (now[TIME] - before[TIME] or 1)

        return rainfall
    total, per = (RAIN, 3600) if name == "rainfall" else (FLOODED, 1)
    return lambda before, now: (now[total] - before[total]) * per / (now[TIME] - before[TIME] or 1)


def _name(feature: Any) -> str:
    return getattr(feature, "name", getattr(feature, "__name__", type(feature).__name__))


def _read_custom(feature: Any, engine: SWMMEngine, agent: Agent) -> list[float]:
    values = np.asarray(gym.spaces.flatten(feature.space, feature(engine, agent)))
    if values.size != gym.spaces.flatdim(feature.space) or not np.isfinite(values).all():
        raise ValueError(
            f"feature {_name(feature)!r} gave {values}, which is not in {feature.space}"
        )
    return values.tolist()
