"""Everything that an env reads from disk."""

from dataclasses import dataclass
from typing import Any, Self

from swmm_gym.config import Config, ConfigSource, load_config, merge, parse_config
from swmm_gym.engine.survey import Model, load_model
from swmm_gym.env.idle_keys import idle_keys
from swmm_gym.errors import ConfigError
from swmm_gym.storms.episodes import Episodes


@dataclass(frozen=True, eq=False)
class Scenario:
    """Immutable, so copies of an env share it; complete, so a pickled env needs no files."""

    config: Config
    plain_config: dict[str, Any]
    model: Model
    episodes: Episodes

    @classmethod
    def load(cls, source: "ConfigSource | Scenario | None", **overrides: Any) -> "Scenario":
        if isinstance(source, Scenario):
            if not overrides:
                return source
            source = source.plain_config
        plain = load_config(merge("pump_station" if source is None else source, overrides))
        config = parse_config(plain)
        model = load_model(config, config.has_own_rain)
        if idle := idle_keys(config, model):
            raise ConfigError("\n".join(map(str, idle)))
        return cls(config, plain, model, Episodes(config, model))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
