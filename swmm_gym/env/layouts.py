"""Between the spaces that users see and the flat values that pass through a stack."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from swmm_gym.env.features import Column
from swmm_gym.errors import unknown


@dataclass(frozen=True)
class ActionLayout:
    """Inside a stack an action is a list with one number for each agent."""

    agents: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    physical: bool = True  # whether the numbers are settings
    discrete: bool = False
    flat: bool = False
    optional: bool = False  # a watch-only env takes None

    def space(self) -> spaces.Space:
        low, high = np.array([self.low, self.high], np.float32)
        if self.flat:
            return spaces.MultiDiscrete(high + 1) if self.discrete else spaces.Box(low, high)
        parts = (
            spaces.Discrete(int(b[0]) + 1) if self.discrete else spaces.Box(a, b)
            for a, b in zip(low[:, None], high[:, None])
        )
        return spaces.Dict(list(zip(self.agents, parts)))

    def clip(self, values: list[float]) -> list[float]:
        """Return the numbers within their agents' bounds; the same list, if it surely is."""
        low, high = self._common_range
        for value in values:
            if not low <= value <= high:
                raised = map(max, values, self.low)
                return list(map(min, raised, self.high))
        return values

    def pack(self, values: list[float]) -> Any:
        vector = np.array(values, np.int64 if self.discrete else np.float32)
        if self.flat:
            return vector
        return dict(zip(self.agents, vector if self.discrete else vector[:, None]))

    def unpack(self, action: Any) -> list[float]:
        """Return an action's numbers, or raise ValueError if anything is wrong with them."""
        try:  # the quick way, for what policies usually send
            values = action.tolist() if self.flat else [action[a].item() for a in self.agents]
            if len(action) == len(self.agents) and math.isfinite(sum(values)) and not self.discrete:
                return values
        except (AttributeError, LookupError, TypeError, ValueError):
            pass
        return self.unpack_batch(action, 1)[0]

    def unpack_batch(self, actions: Any, count: int) -> list[list[float]]:
        """Like `unpack`, for `count` envs at once."""
        if self.optional and (actions is None or (isinstance(actions, dict) and not actions)):
            return [list(self.low)] * count
        table = self._table(actions, count)
        rows = table.tolist()
        if self.discrete or not math.isfinite(sum(map(sum, rows))):
            self._check_values(table)
        return rows

    def _table(self, actions: Any, count: int) -> np.ndarray:
        width = len(self.agents)
        if self.flat:
            table = _numbers(actions, count * width, "the action").reshape(count, width)
            if min(count, width) > 1 and np.shape(actions) != table.shape:
                raise ValueError(f"the actions' shape is {np.shape(actions)}, not {table.shape}")
            return table
        self._check_agents(actions)
        try:
            return np.array([actions[a] for a in self.agents], float).reshape(width, count).T
        except (TypeError, ValueError):  # shapes differ between agents, or one is wrong
            columns = [_numbers(actions[a], count, f"the action of {a!r}") for a in self.agents]
            return np.column_stack(columns)

    def _check_values(self, table: np.ndarray) -> None:
        valid = np.isfinite(table)
        if self.discrete:
            valid &= table == table.round()
        if not valid.all():
            env, agent = np.argwhere(~valid)[0]
            where = f" in env {env}" if len(table) > 1 else ""
            kind = "a whole" if self.discrete else "a finite"
            raise ValueError(
                f"the action of {self.agents[agent]!r}{where} is {table[env, agent]}, "
                f"not {kind} number"
            )

    def _check_agents(self, actions: Any) -> None:
        if not isinstance(actions, dict | Mapping):
            raise ValueError(f"an action is a dict with the keys {list(self.agents)}")
        if actions.keys() != self._agent_set:
            for name in actions:
                if not isinstance(name, str):
                    raise ValueError(f"agents' names are text: use {str(name)!r}, not {name!r}")
                if name not in self._agent_set:
                    raise ValueError(unknown("agent", name, self.agents))
            raise ValueError(f"no action for {[a for a in self.agents if a not in actions]}")

    @cached_property
    def _common_range(self) -> tuple[float, float]:
        """The numbers that every agent accepts."""
        return max(self.low, default=0), min(self.high, default=1)

    @cached_property
    def _agent_set(self) -> frozenset[str]:
        return frozenset(self.agents)


def _numbers(given: Any, count: int, what: str) -> np.ndarray:
    try:
        return np.asarray(given, dtype=float).reshape(count)
    except (TypeError, ValueError):
        raise ValueError(f"{what} must be {count} number(s), not {given!r:.80}") from None


@dataclass(frozen=True)
class ObservationLayout:
    """Inside a stack an observation is one float32 vector, with the agents one after another."""

    columns: Mapping[str, tuple[Column, ...]]
    physical: bool = True  # whether the numbers are in SI
    flat: bool = False

    @cached_property
    def all_columns(self) -> list[Column]:
        return [column for columns in self.columns.values() for column in columns]

    @cached_property
    def slices(self) -> list[tuple[str, slice]]:
        edges = [0, *itertools.accumulate(map(len, self.columns.values()))]
        return list(zip(self.columns, map(slice, edges, edges[1:])))

    def space(self) -> spaces.Space:
        bounds = np.array([column.bounds for column in self.all_columns], np.float32)
        low, high = bounds.reshape(-1, 2).T
        if self.flat:
            return spaces.Box(low, high)
        return spaces.Dict([(name, spaces.Box(low[at], high[at])) for name, at in self.slices])

    def pack(self, vector: np.ndarray) -> Any:
        return vector if self.flat else {name: vector[at] for name, at in self.slices}

    def pack_batch(self, table: np.ndarray) -> Any:
        return table if self.flat else {name: table[:, at] for name, at in self.slices}

    def unpack(self, observation: Any) -> np.ndarray:
        """Return a new vector; batches along leading axes work too."""
        parts = [observation] if self.flat else [observation[name] for name in self.columns]
        return np.concatenate(parts, axis=-1, dtype=np.float32)
