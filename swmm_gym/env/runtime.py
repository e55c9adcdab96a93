"""The parts of an env that hold a simulation's state. A copy of the env builds them afresh."""

import copy
from collections.abc import Callable
from typing import Any

from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.engine.panel import Panel
from swmm_gym.env.observer import Observer
from swmm_gym.env.rewards import UsersReward, WeightedReward, check_reward_keys
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError
from swmm_gym.model.episode import Episode

_INFO = (
    "elapsed_time",
    "flooding_volume",
    "outflow_volume",
    "pump_energy",
    "rainfall_depth",
    "continuity_volume",
)


class Runtime:
    def __init__(self, scenario: Scenario) -> None:
        self._config = config = scenario.config
        self.plain_config = copy.deepcopy(scenario.plain_config)
        self.engine = SWMMEngine(scenario.model, config)
        self.panel = Panel(self.engine)
        self.observer = Observer(config, self.panel)
        check_reward_keys(config, self.engine)
        self.reward: WeightedReward | UsersReward
        if callable(config.reward_fn):
            self.reward = UsersReward(config.reward_fn, self.engine, self.plain_config)
        else:
            self.reward = WeightedReward(config, self.panel)
        self.blank_info = dict.fromkeys((*_INFO, *self.reward.keys), 0.0)
        self._nodes, self._links = self._find_watched()
        self.status = "new"  # then: ready, stepping, terminated or truncated
        self.split = config.split  # that of the running storm
        self.steps = 0
        self.observation: tuple[float, ...] = ()
        self.last_reward = 0.0
        self.frames: Any = None

    def start(self, episode: Episode) -> None:
        """Begin a simulation and warm it up."""
        self.engine.reset(episode)
        self.panel.start()
        for _ in range(self._config.warmup_steps):
            self.engine.step()
            self.panel.read()
            if self.engine.ended:
                raise ConfigError("warmup_steps use up the whole episode")
        self.reward.reset()
        self.observer.reset()
        self.observation = self.observer.observe()

    def state(self) -> dict[str, Any]:
        engine = self.engine
        return {
            "nodes": {node: engine.get_node_state(node) for node in self._nodes},
            "links": {link: engine.get_link_state(link) for link in self._links},
            "rainfall": engine.get_rainfall(self.observer.gage),
            "total_flooding": engine.get_total_flooding(),
            "time": engine.get_current_time(),
            "step": self.steps,
        }

    def bookmark(self) -> Callable[[], None]:
        """For lookahead without fork: return a function that brings all this back to now."""
        elapsed, readings = self.engine.elapsed, (self.panel.before, self.panel.now)
        latest = self.status, self.steps, self.observation, self.last_reward
        memories = copy.deepcopy((self.observer.custom, getattr(self.reward, "function", None)))

        def go_back() -> None:
            self.engine.rewind(elapsed)
            self.panel.start()
            self.panel.before, self.panel.now = readings
            self.status, self.steps, self.observation, self.last_reward = latest
            self.observer.custom, function = memories
            if isinstance(self.reward, UsersReward):
                self.reward.function = function

        return go_back

    def close(self) -> None:
        self.status = "new"
        self.engine.close()
        if self.frames:
            self.frames.close()
            self.frames = None

    def _find_watched(self) -> tuple[list[str], list[str]]:
        config, network, agents = self._config, self.engine.network, self.engine.agents.values()
        nodes = [node.id for agent in agents for node in (agent.upstream, agent.downstream)]
        links = [agent.link.id for agent in agents]
        if config.obs_nodes is not None:
            nodes = [network.nodes.find(name, "obs_nodes").id for name in config.obs_nodes]
        if config.obs_links is not None:
            links = [network.links.find(name, "obs_links").id for name in config.obs_links]
        return nodes, links
