"""Other people's wrappers, given the flat interface so that ours can sit on top of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from swmm_gym.env.features import Column
from swmm_gym.env.flat import FlatEnv, Info, Outcome
from swmm_gym.env.layouts import ActionLayout, ObservationLayout


class Opaque:
    """The layout of a space that we don't understand: values pass as they are."""

    physical = flat = discrete = False

    def pack(self, value: Any) -> Any:
        return value

    def unpack(self, value: Any) -> Any:
        return value


class GymAdapter(FlatEnv):
    def __init__(self, env: gym.Env) -> None:
        self.env = env
        below: Any = next(layer for layer in layers(env) if isinstance(layer, FlatEnv))
        self.actions, self.observations = below.actions, below.observations
        if env.action_space != below.action_space:
            self.actions = _action_layout(env.action_space, below.actions)
        if env.observation_space != below.observation_space:
            self.observations = _observation_layout(env.observation_space, below.observations)

    def reset_flat(self, seed: int | None, options: Info | None) -> tuple[np.ndarray, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.observations.unpack(observation), info

    def step_flat(self, action: list[float]) -> Outcome:
        step: Any = self.env.step(self.actions.pack(action))
        observation, reward, terminated, truncated, info = step
        return self.observations.unpack(observation), reward, terminated, truncated, info


def layers(env: gym.Env) -> Iterator[gym.Env]:
    """Yield each wrapper of a stack, outermost first, and then the env."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def as_flat_env(env: gym.Env) -> FlatEnv:
    """A subclass with its own `step` or `reset` needs the adapter too: they must be called."""
    ours = type(env).step is FlatEnv.step and type(env).reset is FlatEnv.reset
    return env if ours and isinstance(env, FlatEnv) else GymAdapter(env)


def _vectors(space: gym.Space) -> dict[str, Any] | None:
    """Return a Dict's parts if all are one-dimensional Boxes."""
    parts = space.spaces if isinstance(space, gym.spaces.Dict) else {}
    fit = all(isinstance(part, gym.spaces.Box) and len(part.shape) == 1 for part in parts.values())
    return dict(sorted(parts.items())) if parts and fit else None


def _action_layout(space: gym.Space, below: Any) -> Any:
    parts = _vectors(space)
    if not parts or any(part.shape != (1,) for part in parts.values()):
        return Opaque()
    low = tuple(part.low.item() for part in parts.values())
    high = tuple(part.high.item() for part in parts.values())
    physical = below.physical and min(low) >= 0 and max(high) <= 1
    return ActionLayout(tuple(parts), low, high, physical)


def _observation_layout(space: gym.Space, below: Any) -> Any:
    if isinstance(below, ObservationLayout) and space == replace(below, flat=True).space():
        return replace(below, flat=True)
    if not (parts := _vectors(space)):
        return Opaque()
    columns = {
        name: tuple(
            Column(str(i), bounds=bounds)
            for i, bounds in enumerate(zip(part.low.tolist(), part.high.tolist()))
        )
        for name, part in parts.items()
    }
    return ObservationLayout(columns, physical=False)
