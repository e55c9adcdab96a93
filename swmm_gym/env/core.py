"""The one env that owns the simulation. Everything else wraps it."""

import math
import zlib
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from swmm_gym.config import Config, ConfigSource
from swmm_gym.config.schema import Split
from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.engine.panel import ENERGY, FLOODED, OUTFLOW, RAIN, TIME, UNACCOUNTED
from swmm_gym.env.layouts import ActionLayout, ObservationLayout
from swmm_gym.env.runtime import Runtime
from swmm_gym.env.scenario import Scenario
from swmm_gym.env.stage import Info, Outcome, Stage
from swmm_gym.errors import ConfigError, unknown
from swmm_gym.pictures.text import describe
from swmm_gym.storms.episodes import UNLIMITED

Mode = Literal["train", "deploy"]
RENDER_MODES = ["human", "rgb_array", "ansi"]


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
        self._runtime = Runtime(self.scenario)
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
        self._highest_low = max(self.actions.low, default=0)
        self._lowest_high = min(self.actions.high, default=1)
        self.observations = ObservationLayout(self._runtime.observer.columns)
        self._size = len(self.observations.all_columns)
        self.action_space = self.actions.space()
        self.observation_space = self.observations.space()
        routing_step = max(1, round(self.engine.network.routing_step))
        self.set_step_seconds(settings.time_sync.swmm_step or routing_step)
        self.max_steps = settings.step_limit
        self.mode: Mode = "train"
        self.resumed = False  # whether the last reset carried the simulation on
        self.storm = self._entropy = 0
        kwargs = {"config": self.scenario, "render_mode": render_mode}
        self.spec = EnvSpec(
            "SWMM/Bare-v0", type(self), order_enforce=False, disable_env_checker=True, kwargs=kwargs
        )

    def __getstate__(self) -> dict[str, Any]:
        fresh = ("_runtime", "_np_random", "_np_random_seed")
        return {key: value for key, value in vars(self).items() if key not in fresh}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._runtime = Runtime(self.scenario)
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
    def steps(self) -> int:
        """The number of steps since the last reset."""
        return self._runtime.steps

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
        runtime.steps, runtime.last_reward = 0, 0.0
        info = runtime.blank_info | {"elapsed_time": runtime.panel.now[TIME]}
        runtime.status = "ready"
        if self.render_mode == "human":
            self.render()
        return np.fromiter(runtime.observation, np.float32, self._size), info

    def before_solver(self, action: list[float]) -> None:
        runtime, bounds = self._runtime, self.actions
        if runtime.status != "ready":
            self._refuse_step()
        runtime.status = "stepping"
        if not bounds.optional:
            runtime.engine.targets = action
            if action and not self._highest_low <= min(action) <= max(action) <= self._lowest_high:
                runtime.engine.targets = list(map(min, map(max, action, bounds.low), bounds.high))

    def run_solver(self) -> None:
        self._runtime.engine.advance(self.step_seconds)

    def after_solver(self) -> Outcome:
        runtime = self._runtime
        panel = runtime.panel
        panel.read()
        before, now, info = panel.before, panel.now, runtime.blank_info.copy()
        info["elapsed_time"] = now[TIME]
        info["flooding_volume"] = now[FLOODED] - before[FLOODED]
        info["outflow_volume"] = now[OUTFLOW] - before[OUTFLOW]
        info["pump_energy"] = now[ENERGY] - before[ENERGY]
        info["rainfall_depth"] = now[RAIN] - before[RAIN]
        info["continuity_volume"] = now[UNACCOUNTED] - before[UNACCOUNTED]
        runtime.last_reward = reward = runtime.reward.charge(info)
        runtime.observation = observation = runtime.observer.observe()
        runtime.steps += 1
        terminated, truncated = runtime.engine.ended, runtime.steps == self.max_steps
        runtime.status = "terminated" if terminated else "truncated" if truncated else "ready"
        if self.render_mode == "human":
            self.render()
        return np.fromiter(observation, np.float32, self._size), reward, terminated, truncated, info

    def get_observation(self, agent: str) -> np.ndarray:
        """Return an agent's latest observation, in SI."""
        if agent not in self.engine.agents:
            raise ConfigError(unknown("agent", agent, self.engine.agents))
        if self._runtime.status == "new":
            self._refuse_step()
        return self.observations.pack(np.array(self._runtime.observation, np.float32))[agent]

    def get_reward(self) -> float:
        """Return the last step's reward."""
        return self._runtime.last_reward

    def get_state(self) -> dict[str, Any]:
        """Return the state of `obs_nodes` and `obs_links`, by default those of the agents."""
        return self._runtime.state()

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

    def close(self) -> None:
        self._runtime.close()

    def _start_simulation(self, storm: int | None) -> None:
        runtime, episodes = self._runtime, self.scenario.episodes
        self._entropy = int(self.np_random.integers(2**63))
        count = episodes.count(self.split)
        number = self._entropy % count if storm is None else storm
        # A record has few storms, so in training each meets ever new starts and levels.
        varied = storm is None and self.split == "train" and count < UNLIMITED
        variant = self._entropy if varied else 0
        runtime.start(episodes.get(self.split, number, variant))
        self.storm, runtime.split = int(number), self.split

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
