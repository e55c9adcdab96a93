"""Everything that an env reads from disk."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from swmm_gym.config import Config, ConfigSource, load_config, merge, parse_config
from swmm_gym.config.loading import PATH_KEYS, plain_dict, replace_keys
from swmm_gym.config.schema import RECORD_KEYS
from swmm_gym.env.idle_keys import idle_keys, without_idle_keys
from swmm_gym.errors import ConfigError
from swmm_gym.model.model import Model
from swmm_gym.simulator.choice import load_model
from swmm_gym.storms.episodes import Episodes


@dataclass(frozen=True, eq=False)
class Scenario:
    """A config with its model and its storms, all in memory. Make one with `Scenario.load`.

    It is immutable, so copies of an env share it; and complete, so a pickled env needs no files.
    Envs, `evaluate` and `train` take it in place of a config.

    Attributes:
        config: The validated keys, as attributes.
        model: The .inp file and all files that it names.
        episodes: The storms and starts of each split.

    Examples:
        >>> scenario = swmm_gym.Scenario.load("ponds", max_steps=50)
        >>> noisy = scenario.replace(sensor_noise={"depth": 0.02})
        >>> noisy.config.max_steps, noisy.model is scenario.model
        (50, True)
        >>> env = gym.make("SWMM/Custom-v0", config=noisy)
    """

    config: Config
    model: Model
    episodes: Episodes

    def __post_init__(self) -> None:
        if idle := idle_keys(self.config, self.model):
            raise ConfigError("\n".join(map(str, idle)))

    @classmethod
    def load(cls, source: "ConfigSource | Scenario | None", **overrides: Any) -> "Scenario":
        """Read a config and the files that it names.

        Args:
            source: A .inp file, a .yaml file, a dict, a bundled name or a `Scenario`.
                None is PumpStation.
            **overrides: Config keys that replace those of `source`.
        """
        if isinstance(source, Scenario):
            return source.replace(**overrides)
        if isinstance(source, str | os.PathLike) and _is_of_a_training(Path(source)):
            source = _as_trained(source, overrides)
        keys = merge("pump_station" if source is None else source, overrides)
        config = parse_config(keys)
        model = load_model(config, config.has_own_rain)
        return cls(config, model, Episodes(config, model))

    def replace(self, **keys: Any) -> "Scenario":
        """Return the scenario with other values for some keys.

        No file is read unless the keys change which, or how.

        Args:
            **keys: Config keys, validated as in a config. Each replaces a whole key, and None
                means its default.
        """
        if not keys:
            return self
        config = replace_keys(self.config, keys)
        model, events = self.model, self.episodes.events
        if _model_keys(config) != _model_keys(self.config):
            model, events = load_model(config, config.has_own_rain), None
        if keys.keys() & {"rain_file", "storms", *RECORD_KEYS}:
            events = None
        return Scenario(config, model, Episodes(config, model, events))

    @cached_property
    def plain_config(self) -> dict[str, Any]:
        """The config as `load_config` returns it. It is shared: copy it before any change."""
        return plain_dict(self.config)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def _model_keys(config: Config) -> tuple[object, ...]:
    """Return all that decides how the model is read."""
    files = config.inp_file, config.hotstart_file, config.encoding, config.has_own_rain
    return *files, config.solver_options, config.time_sync.swmm_step


def _is_of_a_training(path: Path) -> bool:
    return path.name == "config.yaml" and path.with_name("policy.json").is_file()


def _as_trained(path: ConfigSource, overrides: dict[str, Any]) -> dict[str, Any]:
    files = {key: overrides[key] for key in (*PATH_KEYS, "encoding") if key in overrides}
    return without_idle_keys(load_config(merge(path, files)))
