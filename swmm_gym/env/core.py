"""The one env that owns the simulation. Everything else wraps it."""

import copy
import math
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from swmm_gym.config import Config, ConfigSource
from swmm_gym.config.schema import Split
from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.engine.panel import ENERGY, FLOODED, OUTFLOW, RAIN, TIME, Panel
from swmm_gym.env.layouts import ActionLayout, ObservationLayout
from swmm_gym.env.observer import Observer
from swmm_gym.env.rewards import UsersReward, WeightedReward, check_reward_keys
from swmm_gym.env.scenario import Scenario
from swmm_gym.env.stage import Info, Outcome, Stage
from swmm_gym.errors import ConfigError, unknown
from swmm_gym.pictures.text import describe
from swmm_gym.storms.episodes import UNLIMITED

if TYPE_CHECKING:
    from swmm_gym.pictures.frames import Frames

Mode = Literal["train", "deploy"]
RENDER_MODES = ["human", "rgb_array", "ansi"]


class _Runtime:
    """What a copy of an env builds afresh."""

    def __init__(self, scenario: Scenario) -> None:
        config = scenario.config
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
        self.status = "new"  # then: ready, stepping, terminated or truncated
        self.split = config.split  # that of the running storm
        self.observation = np.zeros(0, np.float32)
        self.last_reward = 0.0
        self.frames: Frames | None = None


class SWMMEnv(Stage, gym.Env):
    """A SWMM model with one agent for each actuator. Spaces are Dicts by agent; units are SI.

    `config` is a .inp file, a .yaml file, a dict or a bundled name; keywords override its keys.
    A step lasts `step_seconds`: one routing step, unless a `DecisionInterval` says otherwise.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 12}

    def __init__(
        self,
        config: ConfigSource | Scenario | None = None,
        render_mode: str | None = None,
        **overrides: Any,
    ) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise ConfigError(unknown("render_mode", render_mode, RENDER_MODES))
        self.render_mode = render_mode
        self.scenario = Scenario.load(config, **overrides)
        self._runtime = _Runtime(self.scenario)
        settings, agents = self.scenario.config, self.engine.agents
        if not agents and not settings.watch_only:
            raise ConfigError(
                f"there is no agent: {settings.inp_file.name} has no actuator, "
                "or `agents` is empty; `watch_only: true` runs a model without any"
            )
        self.actions = ActionLayout(
            tuple(agents),
            low=tuple(agent.low for agent in agents.values()),
            high=tuple(agent.high for agent in agents.values()),
            optional=settings.watch_only,
        )
        self.observations = ObservationLayout(self._runtime.observer.columns)
        self.action_space = self.actions.space()
        self.observation_space = self.observations.space()
        self._watched = self._find_watched()
        routing_step = max(1, round(self.engine.network.routing_step))
        self.set_step_seconds(settings.time_sync.swmm_step or routing_step)
        self.max_steps = settings.step_limit
        self.mode: Mode = "train"
        self.resumed = False  # whether the last reset carried the simulation on
        self.steps = self.storm = self._entropy = 0
        kwargs = {"config": self.scenario, "render_mode": render_mode}
        self.spec = EnvSpec(
            "SWMM/Bare-v0", type(self), order_enforce=False, disable_env_checker=True, kwargs=kwargs
        )

    def __getstate__(self) -> dict[str, Any]:
        fresh = ("_runtime", "_np_random", "_np_random_seed")
        return {key: value for key, value in vars(self).items() if key not in fresh}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._runtime = _Runtime(self.scenario)
        self.set_step_seconds(self.step_seconds)

    @property
    def engine(self) -> SWMMEngine:
        return self._runtime.engine

    @property
    def config(self) -> dict[str, Any]:
        """The plain config that a custom reward is given."""
        return self._runtime.plain_config

    @property
    def split(self) -> Split:
        return "test" if self.mode == "deploy" else self.scenario.config.split

    @property
    def running(self) -> bool:
        """Whether the env can take a step."""
        return self._runtime.status == "ready"

    def set_step_seconds(self, seconds: int) -> None:
        """Set the length of a step, also where a user's reward may look it up."""
        self.step_seconds: int = seconds
        self.engine.decision_interval = self.config["time_sync"]["decision_interval"] = seconds

    def steps_in(self, seconds: int) -> int:
        """Return how many steps an episode has whose simulation lasts `seconds`."""
        steps = math.ceil(seconds / self.step_seconds) - self.scenario.config.warmup_steps
        return min(steps, self.max_steps or steps)

    def set_mode(self, mode: Mode) -> None:
        """`deploy` draws test storms from the next reset on, and freezes running statistics."""
        if mode not in ("train", "deploy"):
            raise ConfigError(unknown("mode", mode, ("train", "deploy")))
        self.mode = mode

    def random_stream(self, name: str) -> np.random.Generator:
        """Return this episode's generator for one purpose; drawing from it disturbs no other."""
        return np.random.default_rng([self._entropy, zlib.crc32(name.encode())])

    def begin(self, seed: int | None, options: Info | None) -> tuple[np.ndarray, Info]:
        runtime, storm = self._runtime, storm_option(options or {})
        self.resumed = (
            self.scenario.config.continuous_control
            and runtime.status == "truncated"
            and (seed, storm) == (None, None)
            and runtime.split == self.split
        )
        runtime.status = "stepping"
        if not self.resumed:
            gym.Env.reset(self, seed=seed)
            self._start_simulation(storm)
            runtime.reward.reset()
            runtime.observation = runtime.observer.observe()
        self.steps, runtime.last_reward = 0, 0.0
        info = self._info(runtime.panel.now, runtime.panel.now)
        info |= dict.fromkeys(runtime.reward.keys, 0.0)
        runtime.status = "ready"
        if self.render_mode == "human":
            self.render()
        return runtime.observation.copy(), info

    def before_solver(self, action: list[float]) -> None:
        runtime, bounds = self._runtime, self.actions
        if runtime.status != "ready":
            self._refuse_step()
        runtime.status = "stepping"
        if not bounds.optional:
            runtime.engine.targets = [
                low if setting < low else high if setting > high else setting
                for setting, low, high in zip(action, bounds.low, bounds.high)
            ]

    def run_solver(self) -> None:
        self._runtime.engine.advance(self.step_seconds)

    def after_solver(self) -> Outcome:
        runtime = self._runtime
        panel = runtime.panel
        panel.read()
        info = self._info(panel.before, panel.now)
        runtime.last_reward = reward = runtime.reward(info)
        runtime.observation = observation = runtime.observer.observe()
        self.steps += 1
        terminated, truncated = runtime.engine.ended, self.steps == self.max_steps
        runtime.status = "terminated" if terminated else "truncated" if truncated else "ready"
        if self.render_mode == "human":
            self.render()
        return observation.copy(), reward, terminated, truncated, info

    def get_observation(self, agent: str) -> np.ndarray:
        """Return an agent's latest observation, in SI."""
        if agent not in self.engine.agents:
            raise ConfigError(unknown("agent", agent, self.engine.agents))
        if self._runtime.status == "new":
            self._refuse_step()
        return self.observations.pack(self._runtime.observation.copy())[agent]

    def get_reward(self) -> float:
        """Return the last step's reward."""
        return self._runtime.last_reward

    def get_state(self) -> dict[str, Any]:
        """Return the state of `obs_nodes` and `obs_links`, by default those of the agents."""
        engine, (nodes, links) = self.engine, self._watched
        return {
            "nodes": {node: engine.get_node_state(node) for node in nodes},
            "links": {link: engine.get_link_state(link) for link in links},
            "rainfall": engine.get_rainfall(self._runtime.observer.gage),
            "total_flooding": engine.get_total_flooding(),
            "time": engine.get_current_time(),
            "step": self.steps,
        }

    def render(self) -> Any:
        """Draw the network map, or give a table as text; with no `render_mode`, print that."""
        runtime = self._runtime
        if self.render_mode == "ansi":
            return describe(runtime.panel)
        if self.render_mode is None:
            return print(describe(runtime.panel))
        from swmm_gym.pictures.frames import Frames  # loads matplotlib

        runtime.frames = runtime.frames or Frames(self.engine, window=self.render_mode == "human")
        return runtime.frames.draw()

    def _bookmark(self) -> Callable[[], None]:
        """For lookahead without fork: return a function that brings this env back to now."""
        runtime, steps, elapsed = self._runtime, self.steps, self.engine.elapsed
        readings = runtime.panel.before, runtime.panel.now
        latest = runtime.status, runtime.observation, runtime.last_reward
        memories = copy.deepcopy(
            (runtime.observer.custom, getattr(runtime.reward, "function", None))
        )

        def go_back() -> None:
            runtime.engine.rewind(elapsed)
            runtime.panel.start()
            runtime.panel.before, runtime.panel.now = readings
            runtime.status, runtime.observation, runtime.last_reward = latest
            runtime.observer.custom, function = copy.deepcopy(memories)
            if isinstance(runtime.reward, UsersReward):
                runtime.reward.function = function
            self.steps = steps

        return go_back

    def close(self) -> None:
        runtime = self._runtime
        runtime.status = "new"
        runtime.engine.close()
        if runtime.frames:
            runtime.frames.close()
            runtime.frames = None

    def _start_simulation(self, storm: int | None) -> None:
        runtime, episodes = self._runtime, self.scenario.episodes
        self._entropy = int(self.np_random.integers(2**63))
        count = episodes.count(self.split)
        number = self._entropy % count if storm is None else storm
        # A record has few storms, so in training each meets ever new starts and levels.
        varied = storm is None and self.split == "train" and count < UNLIMITED
        variant = self._entropy if varied else 0
        runtime.engine.reset(episodes.get(self.split, number, self.step_seconds, variant))
        self.storm, runtime.split = int(number), self.split
        runtime.panel.start()
        runtime.observer.reset()
        for _ in range(self.scenario.config.warmup_steps):
            runtime.engine.step(self.step_seconds)
            runtime.panel.read()
            if runtime.engine.ended:
                raise ConfigError("warmup_steps use up the whole episode")

    def _info(self, before: list[float], now: list[float]) -> Info:
        return {
            "elapsed_time": now[TIME],
            "flooding_volume": now[FLOODED] - before[FLOODED],
            "outflow_volume": now[OUTFLOW] - before[OUTFLOW],
            "pump_energy": now[ENERGY] - before[ENERGY],
            "rainfall_depth": now[RAIN] - before[RAIN],
        }

    def _find_watched(self) -> tuple[list[str], list[str]]:
        config, network, agents = self.scenario.config, self.engine.network, self.engine.agents
        nodes = [
            node.id for agent in agents.values() for node in (agent.upstream, agent.downstream)
        ]
        links = [agent.link.id for agent in agents.values()]
        if config.obs_nodes is not None:
            nodes = [network.nodes.find(name, "obs_nodes").id for name in config.obs_nodes]
        if config.obs_links is not None:
            links = [network.links.find(name, "obs_links").id for name in config.obs_links]
        return nodes, links

    def _refuse_step(self) -> None:
        status = self._runtime.status
        cause = {"new": "there is no episode yet", "stepping": "the last call failed"}
        raise ResetNeeded(f"{cause.get(status, 'the episode has ' + status)}: call reset()")


class ResetNeeded(gym.error.ResetNeeded, RuntimeError):
    """The env has no running episode."""


def storm_option(options: Info) -> Any:
    """Other options may be meant for a wrapper, so only those that are surely slips are refused."""
    for key in map(str, options):
        if key != "storm" and (key.lower().startswith("storm") or key in Config.model_fields):
            raise ConfigError(f"reset takes the option 'storm', not {key!r}")
    return options.get("storm")
