"""Users' configs: found, read and validated into frozen objects."""

from swmm_gym.config.loading import ConfigSource, bundled_names, load_config, merge, parse_config
from swmm_gym.config.schema import Config

__all__ = ["Config", "ConfigSource", "bundled_names", "load_config", "merge", "parse_config"]
