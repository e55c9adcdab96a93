"""Assembling the stack of wrappers that a config asks for."""

from pathlib import Path
from typing import Any

import gymnasium as gym

from swmm_gym import wrappers
from swmm_gym.config import Config, ConfigSource
from swmm_gym.env.core import SWMMEnv
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError

# Overrides that leave a config's problem as it is, but with flat spaces in physical units.
PHYSICAL: dict[str, Any] = {"flatten": True, "history": None, "local_reward": None}
PHYSICAL |= dict.fromkeys(("normalization", "action_space", "normalize_action_space"))


def make_stack(
    config: ConfigSource | Scenario | None = None, render_mode: str | None = None, **overrides: Any
) -> Any:
    """Return the env under `DecisionInterval` and each wrapper whose keys are set."""
    if config is None and "inp_file" not in overrides:
        raise ConfigError("give config=: a .inp file, a .yaml file, a dict or a bundled name")
    core = SWMMEnv(config or {}, render_mode, **overrides)
    env: gym.Env = core
    for wrapper, wanted in _wanted(core.scenario.config):
        if wanted:
            env = wrapper(env)
    return env


make_stack.metadata = SWMMEnv.metadata  # type: ignore[attr-defined]  # read by gym.make


def _wanted(config: Config) -> list[tuple[Any, Any]]:
    """Innermost first. Each wrapper reads its own keys from the config."""
    acting = not config.watch_only
    return [
        (wrappers.DecisionInterval, True),
        (wrappers.StuckActuators, acting and config.stuck_actuators),
        (wrappers.RateLimit, acting and config.rate_limit),
        (wrappers.SafetyLayer, acting and config.safety),
        (wrappers.RecordHistory, config.history),
        (wrappers.SensorNoise, config.sensor_noise),
        (wrappers.SensorDropout, config.sensor_dropout),
        (wrappers.SensorDelay, config.sensor_delay),
        (wrappers.RainForecast, config.forecast),
        (wrappers.NormalizeObservation, config.normalization.model_fields_set - {"reward"}),
        (wrappers.ScaleReward, config.normalization.reward),
        (wrappers.DenormalizeAction, config.normalize_action_space),
        (wrappers.DiscreteAction, config.action_space.type == "discrete"),
        (wrappers.FlattenSpaces, config.flatten),
    ]


class SWMMParallelEnv(wrappers.PettingZooSplit):
    """The configured stack as a PettingZoo `ParallelEnv`."""

    def __init__(
        self,
        config: ConfigSource | Scenario = "pump_station",
        render_mode: str | None = None,
        **overrides: Any,
    ) -> None:
        super().__init__(make_stack(config, render_mode, **overrides))


def make_env(
    config_path: ConfigSource | None = None, map_name: str | None = None, **overrides: Any
) -> SWMMParallelEnv:
    """Return a `SWMMParallelEnv`. `map_name` is looked up as a .yaml file in `configs/`, `config/`
    and the working directory, and then among the bundled scenarios."""
    if config_path is not None and map_name is not None:
        raise ConfigError("give config_path or map_name, not both")
    if map_name is not None:
        folders, suffixes = ("configs", "config", "."), (".yaml", ".yml")
        paths = (Path(folder, map_name + suffix) for folder in folders for suffix in suffixes)
        config_path = next((path for path in paths if path.is_file()), map_name)
    return SWMMParallelEnv("pump_station" if config_path is None else config_path, **overrides)


def validate_config(config: ConfigSource) -> None:
    """Raise ValueError unless the config's keys, files and ids make an env."""
    try:
        make_stack(config).close()
    except FileNotFoundError as error:
        raise ConfigError(str(error)) from None
