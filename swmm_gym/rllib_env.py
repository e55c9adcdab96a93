"""The configured stack, for RLlib. Kept apart because importing it loads Ray."""

from collections.abc import Mapping
from typing import Any

from swmm_gym.config import ConfigSource
from swmm_gym.stack import SWMMParallelEnv
from swmm_gym.wrappers.rllib import RLlibAdapter


class SWMMMultiAgentEnv(RLlibAdapter):
    """The stack that a config asks for, as an RLlib `MultiAgentEnv` with padded observations.

    Args:
        env_config: A whole config, or `{"config_path": ...}` with keys that override it.
            With neither `inp_file` nor `config_path`, it is PumpStation.

    Examples:
        >>> env = swmm_gym.SWMMMultiAgentEnv({"config_path": "ponds", "max_steps": 1})
        >>> observations, infos = env.reset(seed=0)
        >>> env.step(dict.fromkeys(observations, 0.5))[3]["__all__"]
        True
    """

    def __init__(self, env_config: Mapping[str, Any] | None = None) -> None:
        keys = dict(env_config or {})
        config = keys.pop("config_path", {} if "inp_file" in keys else "pump_station")
        super().__init__(SWMMParallelEnv(config, **keys))


def make_rllib_env(config_path: ConfigSource, **overrides: Any) -> SWMMMultiAgentEnv:
    """Return a `SWMMMultiAgentEnv`, as RLlib's `register_env` needs one made.

    Args:
        config_path: A .inp file, a .yaml file, a dict or a bundled name.
        **overrides: Config keys that replace the config's own.

    Examples:
        >>> swmm_gym.make_rllib_env("ponds", max_steps=50).possible_agents
        ['north_gate', 'south_gate']
    """
    return SWMMMultiAgentEnv({"config_path": config_path, **overrides})
