"""Keys that are valid in themselves, but could do nothing in this config on this model.

A default that is spelled out passes, since `load_config` and `swmm-gym init` write those.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from swmm_gym.config import Config, load_config, parse_config
from swmm_gym.config.schema import PRESET_WEIGHTS
from swmm_gym.engine.agents import GATES, find_agents
from swmm_gym.model.model import Model
from swmm_gym.simulator.choice import load_model


class IdleKey(NamedTuple):
    path: tuple[str, ...]  # a key, or a key and one inside it
    reason: str

    def __str__(self) -> str:
        return f"{'.'.join(self.path)} would do nothing, as {self.reason}: remove it"


def idle_keys(config: Config, model: Model) -> list[IdleKey]:
    return [*_in_reward(config, model), *_in_control(config, model), *_in_episodes(config, model)]


def without_idle_keys(plain: dict[str, Any]) -> dict[str, Any]:
    """Return a stored config as it can be used: training folders of 0.1.0 may hold idle keys."""
    config, kept = parse_config(plain), dict(plain)
    model = load_model(config, config.has_own_rain)
    for idle in idle_keys(config, model):
        match idle.path:
            case (key,):
                kept[key] = None
            case (key, inner_key):
                rest = {name: value for name, value in kept[key].items() if name != inner_key}
                kept[key] = rest or None
    return load_config(kept)


def _in_reward(config: Config, model: Model) -> Iterator[IdleKey]:
    if callable(config.reward_fn):  # it is given the config, and may read any key
        return
    usual_scale = Config.model_fields["max_flooding"].default
    if config.max_flooding != usual_scale and config.reward_fn != "normalized_flooding":
        yield IdleKey(("max_flooding",), "reward_fn is not normalized_flooding")
    if (preset := PRESET_WEIGHTS.get(config.reward_fn)) is None:
        return
    weights, default = config.reward_weights, PRESET_WEIGHTS["default_reward"]

    def is_chosen(term: str) -> bool:
        return getattr(weights, term) not in (None, 0, preset.get(term), default[term])

    if is_chosen("level_deviation") and not config.target_levels:
        yield IdleKey(("reward_weights", "level_deviation"), "there are no target_levels")
    if is_chosen("energy") and all(link.kind != "pump" for link in model.network.links):
        yield IdleKey(("reward_weights", "energy"), "the model has no pump")
    if config.pollutants and model.source.inp.option("IGNORE_QUALITY").startswith("Y"):
        yield IdleKey(("pollutants",), "IGNORE_QUALITY is set")


def _in_control(config: Config, model: Model) -> Iterator[IdleKey]:
    agent_types = {agent.type for agent in find_agents(config, model.network).values()}
    for timer in ("min_run_s", "min_rest_s"):
        if config.safety and getattr(config.safety, timer) and "pump" not in agent_types:
            yield IdleKey(("safety", timer), "no agent is a pump")
    # Against the model and not the agents, so that one config serves any choice of agents.
    kinds = {link.kind for link in model.network.links} | {"default"}
    kinds |= {"gate"} if kinds.intersection(GATES) else set()
    for kind in config.observations:
        if kind not in kinds:
            yield IdleKey(("observations", kind), f"the model has no {kind}")


def _in_episodes(config: Config, model: Model) -> Iterator[IdleKey]:
    if config.random_start and (storms := config.storms) and model.source.has_other_series:
        shortest = (storms.lead_h[0] + storms.duration_h[0] + storms.drain_h) * 3600
        if shortest >= model.own_episode.seconds:
            yield IdleKey(("random_start",), "every storm fills the period of the model's series")
    varies = config.storms or config.rain_file or config.random_start or config.initial_filling
    if config.storm_pool and not varies:
        yield IdleKey(("storm_pool",), "every episode is the same")
    for option in config.solver_options:
        if option.upper() in ("END_DATE", "END_TIME") and config.storms and not config.random_start:
            yield IdleKey(("solver_options", option), "each storm ends after storms.drain_h")
