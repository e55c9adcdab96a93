"""Any EPA SWMM drainage model as a reinforcement-learning environment."""

import gymnasium

from swmm_gym.lazy import exporter

__version__ = "0.1.0"

_MODULES = {
    "ConfigError": "errors",
    "CustomRewardFunction": "env.rewards",
    "Feature": "env.features",
    "ModelError": "errors",
    "RainError": "errors",
    "SWMMEngine": "engine.engine",
    "SWMMEnv": "env.core",
    "SWMMMultiAgentEnv": "rllib_env",
    "SWMMParallelEnv": "stack",
    "SolverError": "errors",
    "evaluate": "evaluation.compare",
    "export_episode": "evaluation.export",
    "load_config": "config",
    "load_policy": "policy.folder",
    "lookahead": "evaluation.lookahead",
    "make_env": "stack",
    "make_rllib_env": "rllib_env",
    "train": "training.loop",
    "validate_config": "stack",
    "wrappers": "wrappers",
}
__all__ = list(_MODULES)
__getattr__ = exporter(__name__, _MODULES)

for _name in ("Custom", "Ponds", "PumpStation", "CombinedSewer", "Coastal", "City"):
    gymnasium.register(
        f"SWMM/{_name}-v0",
        entry_point="swmm_gym.stack:make_stack",
        vector_entry_point="swmm_gym.vector.env:SWMMVectorEnv",
        kwargs={} if _name == "Custom" else {"config": _name},
        # The env checks the order of calls and every action itself.
        order_enforce=False,
        disable_env_checker=True,
    )
