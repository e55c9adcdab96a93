"""What our wrappers share."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np

from swmm_gym.config import Config
from swmm_gym.env.core import Mode, SWMMEnv
from swmm_gym.env.layouts import ActionLayout, ObservationLayout
from swmm_gym.env.stage import Info, Outcome, Stage
from swmm_gym.errors import ConfigError, unknown
from swmm_gym.wrappers.foreign import as_stage, layers

T = TypeVar("T")


def core_of(env: Any, user: object) -> SWMMEnv:
    if not isinstance(env, gym.Env) or not isinstance(env.unwrapped, SWMMEnv):
        raise ConfigError(
            f"{type(user).__name__} wraps a SWMMEnv or a Gymnasium wrapper round one, "
            f"not {type(env).__name__}"
        )
    return env.unwrapped


class Wrapper(Stage, gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Passes every part of a step inwards. A subclass overrides the parts that it changes."""

    def __init__(self, env: gym.Env, **arguments: Any) -> None:
        self.core = core_of(env, self)
        gym.utils.RecordConstructorArgs.__init__(self, **arguments)
        gym.Wrapper.__init__(self, env)
        self.inner = as_stage(env)
        self.actions, self.observations = self.inner.actions, self.inner.observations
        for part in ("before_solver", "run_solver", "after_solver"):
            if getattr(type(self), part) is getattr(Wrapper, part):  # spare the step a call
                setattr(self, part, getattr(self.inner, part))

    def begin(self, seed: int | None, options: Info | None) -> tuple[np.ndarray, Info]:
        return self.inner.begin(seed, options)

    def before_solver(self, action: list[float]) -> None:
        self.inner.before_solver(action)

    def run_solver(self) -> None:
        self.inner.run_solver()

    def after_solver(self) -> Outcome:
        return self.inner.after_solver()

    def set_mode(self, mode: Mode) -> None:
        """Switch between `train` and `deploy` (test storms, frozen statistics)."""
        self.core.set_mode(mode)

    def _checked(self, key: str, given: Any) -> Any:
        """Validate an argument as the config key `key`; None takes the env's own config."""
        config = self.core.scenario.config
        if given is not None:
            config = Config.of({"inp_file": config.inp_file, key: given})
        elif key != "time_sync" and any(type(x) is type(self) for x in layers(self.env)):
            self._misplaced(f"is in this stack already, and would apply the config's {key} twice")
        return getattr(config, key)

    def _stream(self) -> np.random.Generator:
        depth = sum(type(layer) is type(self) for layer in layers(self))
        return self.core.random_stream(f"{type(self).__name__} {depth}")

    def _set_actions(self, layout: ActionLayout) -> None:
        self.actions, self.action_space = layout, layout.space()

    def _set_observations(self, layout: ObservationLayout) -> None:
        self.observations, self.observation_space = layout, layout.space()

    def _need_settings(self) -> None:
        if not self.actions.physical:
            self._misplaced("takes real settings: put it inside wrappers that change the actions")

    def _need_vectors(self, physical: bool = False) -> None:
        if not isinstance(self.observations, ObservationLayout):
            self._misplaced(
                "needs a vector for each agent: put it inside wrappers that reshape them"
            )
        if physical and not self.observations.physical:
            self._misplaced("needs observations in SI: put it inside wrappers that change them")

    def _misplaced(self, reason: str) -> None:
        raise ConfigError(f"{type(self).__name__} {reason}")

    def _by_agent(self, given: T | Mapping[str, T], default: T) -> list[T]:
        """Spread one value, or a mapping for some agents, over all agents."""
        if not isinstance(given, Mapping):
            return [given] * len(self.actions.agents)
        self._check_names("agent", given, self.actions.agents)
        return [given.get(agent, default) for agent in self.actions.agents]

    def _check_names(self, what: str, names: Iterable[str], known: Iterable[str]) -> None:
        known = list(known)
        for name in names:
            if name not in known:
                raise ConfigError(f"{type(self).__name__}: {unknown(what, name, known)}")


class ObservationWrapper(Wrapper):
    """Changes the observation alone, in place if it likes: the vector is the stack's own."""

    def start(self) -> None:
        """Prepare for a new simulation."""

    def transform(self, vector: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def begin(self, seed: int | None, options: Info | None) -> tuple[np.ndarray, Info]:
        vector, info = self.inner.begin(seed, options)
        if not self.core.resumed:
            self.start()
            self._latest = self.transform(vector)
        return self._latest.copy(), info

    def after_solver(self) -> Outcome:
        vector, reward, terminated, truncated, info = self.inner.after_solver()
        vector = self.transform(vector)
        if truncated:  # a simulation that carries on starts from this very observation
            self._latest = vector.copy()
        return vector, reward, terminated, truncated, info


def given(**arguments: Any) -> dict[str, Any] | None:
    """Return the arguments that were given, or None if there are none."""
    return {name: value for name, value in arguments.items() if value is not None} or None
