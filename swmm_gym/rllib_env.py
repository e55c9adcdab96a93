"""The configured stack, for RLlib. Kept apart because importing it loads Ray."""

from collections.abc import Mapping
from typing import Any

from swmm_gym.config import ConfigSource
from swmm_gym.stack import SWMMParallelEnv
from swmm_gym.wrappers.rllib import RLlibAdapter


class SWMMMultiAgentEnv(RLlibAdapter):
    """`env_config` is a whole config, or `{"config_path": ...}` with keys that override it."""

    def __init__(self, env_config: Mapping[str, Any] | None = None) -> None:
        keys = dict(env_config or {})
        config = keys.pop("config_path", {} if "inp_file" in keys else "pump_station")
        super().__init__(SWMMParallelEnv(config, **keys))


def make_rllib_env(config_path: ConfigSource, **overrides: Any) -> SWMMMultiAgentEnv:
    return SWMMMultiAgentEnv({"config_path": config_path, **overrides})
