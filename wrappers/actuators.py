"""Imperfect actuators."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from swmm_gym.config.wrapping import Stuck
from swmm_gym.engine.agents import Agent
from swmm_gym.env.flat import Info, Outcome
from swmm_gym.wrappers.base import Wrapper, given

_ROUNDING = 1e-9  # of a step between settings


class ChangeTimes:
    """When a value of each agent last changed, found by looking at every decision.

    It follows what reached the link, which an inner wrapper may have changed.
    """

    def __init__(self, values: Sequence[float], now: int) -> None:
        self._values, self._last_look = values, now
        self.changed_at = [-math.inf] * len(values)  # s

    def look(self, values: Sequence[float], now: int) -> None:
        """Note the present values. Any that is new was set at the decision before."""
        if values != self._values:
            for i, (new, old) in enumerate(zip(values, self._values)):
                if new != old:
                    self.changed_at[i] = self._last_look
        self._values, self._last_look = values, now


class ActuatorWrapper(Wrapper):
    """Changes settings on their way in, and may `report` that in the step's info."""

    def __init__(self, env: gym.Env, **arguments: Any) -> None:
        super().__init__(env, **arguments)
        self._need_settings()
        if self.core.scenario.config.watch_only:
            self._misplaced("has nothing to act on in a watch-only env")
        self.report: dict[str, float] = {}

    def start(self) -> None:
        """Prepare for a new simulation."""

    def adjust(self, wanted: list[float], present: list[float], now: int) -> list[float]:
        """Return the settings to pass on, given those `wanted` and `present` at second `now`.

        What is wanted of a stepped agent has been rounded to one of its settings.
        """
        raise NotImplementedError

    def reset_flat(self, seed: int | None, options: Info | None) -> tuple[np.ndarray, Info]:
        vector, info = self.inner.reset_flat(seed, options)
        if not self.core.resumed:
            self.start()
        return vector, info | dict.fromkeys(self.report, 0.0)

    def step_flat(self, action: list[float]) -> Outcome:
        engine = self.core.engine
        if self.core.running:  # if not, the env says why
            if engine.has_stepped_agents:
                action = engine.rounded(action)
            action = self.adjust(action, engine.targets, engine.elapsed)
        outcome = self.inner.step_flat(action)
        outcome[4].update(self.report)
        return outcome


class RateLimit(ActuatorWrapper):
    """Limit how far a setting can change in one step.

    A stepped agent moves by as many whole steps as the limit allows. If that is none, it moves by
    one, and then stays for as long as that move would have taken.

    Args:
        env: A stack whose actions are settings.
        per_minute: The largest change a minute, where 1 is a full stroke. A mapping limits only
            the agents that it names. The default is the config's `rate_limit`.

    Examples:
        A step of five minutes closes an open gate by a quarter at most:

        >>> env = wrappers.RateLimit(gym.make("SWMM/Ponds-v0"), {"north_gate": 0.05})
        >>> _ = env.reset(seed=0)
        >>> _ = env.step({"north_gate": 0, "south_gate": 0})
        >>> env.unwrapped.engine.targets
        [0.75, 0.0]
    """

    def __init__(self, env: gym.Env, per_minute: float | Mapping[str, float] | None = None) -> None:
        super().__init__(env, per_minute=per_minute)
        if (rates := self._checked("rate_limit", per_minute)) is None:
            self._misplaced("needs a rate, as an argument or in the config's rate_limit")
        self._rates = self._by_agent(rates, default=math.inf)
        agents = self.core.engine.agents.values()
        self._stepped = {
            i: agent
            for i, (agent, rate) in enumerate(zip(agents, self._rates))
            if agent.steps and rate < math.inf
        }

    def start(self) -> None:
        self._moves = ChangeTimes(self.core.engine.targets, self.core.engine.elapsed)

    def adjust(self, wanted: list[float], present: list[float], now: int) -> list[float]:
        minutes = self.core.step_seconds / 60
        settings = [
            min(max(new, old - rate * minutes), old + rate * minutes)
            for new, old, rate in zip(wanted, present, self._rates)
        ]
        if self._stepped:
            self._moves.look(present, now)
            for i, agent in self._stepped.items():
                reach = self._stepped_reach(agent, self._rates[i], now - self._moves.changed_at[i])
                limited = min(max(wanted[i], present[i] - reach), present[i] + reach)
                settings[i] = agent.nearest(limited)
        return settings

    def _stepped_reach(self, agent: Agent, per_minute: float, seconds_still: float) -> float:
        """Return how far a stepped agent may move now, having stood still for so long."""
        gap = agent.step_share * (agent.high - agent.low)
        steps_per_second = per_minute / 60 / gap
        whole_steps = math.floor(steps_per_second * self.core.step_seconds + _ROUNDING)
        has_waited = steps_per_second * seconds_still + _ROUNDING >= 1
        return gap * max(whole_steps, 1 if has_waited else 0)


class StuckActuators(ActuatorWrapper):
    """Freeze links at their present settings, at random. `info["stuck_actuators"]` counts them.

    With no arguments but `env`, it follows the config's `stuck_actuators`.

    Args:
        env: A stack whose actions are settings.
        per_day: The mean number of faults of each link in a day of working; by default 1.
        duration_h: How long a fault lasts, in hours: a number or a range; by default 1 to 6.
        agents: The agents that can fail; by default all.

    Examples:
        >>> env = wrappers.StuckActuators(gym.make("SWMM/Ponds-v0"), per_day=1000, duration_h=2)
        >>> _ = env.reset(seed=0)
        >>> infos = [env.step(env.action_space.sample())[4] for _ in range(6)]
        >>> infos[-1]["stuck_actuators"]
        2.0
    """

    def __init__(
        self,
        env: gym.Env,
        per_day: float | None = None,
        duration_h: float | tuple[float, float] | None = None,
        agents: Sequence[str] | None = None,
    ) -> None:
        arguments = {"per_day": per_day, "duration_h": duration_h, "agents": agents}
        super().__init__(env, **arguments)
        self.settings = self._checked("stuck_actuators", given(**arguments)) or Stuck()
        chosen = self.settings.agents
        self._fallible = self._by_agent(
            True if chosen is None else dict.fromkeys(chosen, True), False
        )
        self.report = {"stuck_actuators": 0.0}

    def start(self) -> None:
        # A stream each, so that the faults do not depend on the length of a step.
        self._streams = self.make_rng().spawn(len(self._fallible))
        self._faults = [
            self._next_fault(i, self.core.engine.elapsed) for i in range(len(self._streams))
        ]

    def adjust(self, wanted: list[float], present: list[float], now: int) -> list[float]:
        settings, stuck = list(wanted), 0
        for i in range(len(settings)):
            while self._faults[i][1] <= now:
                self._faults[i] = self._next_fault(i, self._faults[i][1])
            if self._faults[i][0] <= now:
                settings[i], stuck = present[i], stuck + 1
        self.report["stuck_actuators"] = float(stuck)
        return settings

    def _next_fault(self, agent: int, after: float) -> tuple[float, float]:
        """Return the seconds at which an agent's next fault begins and ends."""
        if not (self._fallible[agent] and self.settings.per_day):
            return math.inf, math.inf
        rng = self._streams[agent]
        onset = after + rng.exponential(86400 / self.settings.per_day)
        return onset, onset + max(rng.uniform(*self.settings.duration_h) * 3600, 1)
