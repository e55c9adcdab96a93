"""Making any config fit for a learner: features, scales and action range."""

import math
from collections.abc import Iterator
from typing import Any

from swmm_gym.engine.agents import Agent
from swmm_gym.env.core import SWMMEnv
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError
from swmm_gym.training.calibration import calibrate

_MOST_EXTRA = 8  # of each sort, so that a large model does not swamp its agents
_CLIP = 10


def for_training(scenario: Scenario, seconds: float = math.inf) -> Scenario:
    """Return the scenario as trainers get it. What the config says about scales is kept.

    The others are measured for at most `seconds`.
    """
    config = scenario.config
    if config.watch_only or config.action_space.type == "discrete":
        raise ConfigError("train needs continuous actions: remove watch_only or action_space")
    with SWMMEnv(scenario) as env:
        columns = env.observations.all_columns
        if any(column.source is None for column in columns):
            raise ConfigError("train cannot store features that are Python objects")
        agents = {name: _agent(agent, env) for name, agent in env.engine.agents.items()}
    scenario = scenario.replace(agents=agents, split="train", history=None)
    normalization = {"clip": _CLIP} | calibrate(scenario, seconds=seconds)
    return scenario.replace(normalization=normalization, normalize_action_space=True, flatten=True)


def _agent(agent: Agent, env: SWMMEnv) -> dict[str, Any]:
    settings = {
        "link_id": agent.link.id,
        "low": agent.low,
        "high": agent.high,
        "steps": agent.steps,
    }
    settings |= {"upstream_node": agent.upstream.id, "downstream_node": agent.downstream.id}
    features, config = env.feature_names[agent.name], env.scenario.config
    if config.agents and config.agents[agent.name].watch_only:
        settings["watch_only"] = True
    chosen = config.observations or (config.agents and config.agents[agent.name].observations)
    if not chosen:
        features = list(dict.fromkeys([*features, *_helpful(env)]))
    return settings | {"observations": features}


def _helpful(env: SWMMEnv) -> Iterator[str]:
    """Measurements that show what is coming, and how close the reward's limits are."""
    config, network = env.scenario.config, env.engine.network
    yield from ("upstream_inflow", "downstream_inflow", "flow", "total_flooding")
    sorts = (
        [f"node_inflow:{node}" for node in config.inflow_limits],
        [f"link_flow:{link}" for link in config.flow_limits],
        [f"node_depth:{node}" for node in config.target_levels],
        [f"rainfall:{gage.id}" for gage in network.gages if 0 < gage.share < 1],
    )
    for features in sorts:
        yield from features[:_MOST_EXTRA]
