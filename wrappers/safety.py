"""Rules that no policy may break."""

import math
from collections.abc import Mapping

import gymnasium as gym

from swmm_gym.simulator.readings import Quantity
from swmm_gym.wrappers.actuators import ActuatorWrapper, ChangeTimes
from swmm_gym.wrappers.base import given

NONE, KEPT_RUNNING, KEPT_RESTING, FORCED_OPEN = 0.0, 1.0, 2.0, 3.0


class SafetyLayer(ActuatorWrapper):
    """Overrule actions that would switch a pump too soon, or hold water above a level.

    `info["intervention_<agent>"]` tells which rule acted: 0 none, 1 kept running, 2 kept resting,
    3 forced open. `info["interventions"]` counts them. With no arguments but `env`, it follows the
    config's `safety`.

    Args:
        env: A stack whose actions are settings.
        min_run_s: The least time for which a pump stays on, in s.
        min_rest_s: The least time for which a pump stays off, in s.
        open_above: By agent, the upstream depth in m above which its link goes to its `high`.
            This overrules a rest.

    Examples:
        >>> env = wrappers.SafetyLayer(gym.make("SWMM/PumpStation-v0"), min_run_s=900)
        >>> _ = env.reset(seed=0)
        >>> _ = env.step({"pump_1": 1, "gate_1": 1})
        >>> env.step({"pump_1": 0, "gate_1": 1})[4]["intervention_pump_1"]
        1.0
    """

    def __init__(
        self,
        env: gym.Env,
        min_run_s: float | None = None,
        min_rest_s: float | None = None,
        open_above: Mapping[str, float] | None = None,
    ) -> None:
        arguments = {"min_run_s": min_run_s, "min_rest_s": min_rest_s, "open_above": open_above}
        super().__init__(env, **arguments)
        if not (settings := self._checked("safety", given(**arguments))):
            self._misplaced("needs a rule, as an argument or in the config's safety")
        self.settings = settings
        self._agents = list(self.core.engine.agents.values())
        self._levels = self._by_agent(settings.open_above, default=math.inf)
        for agent, level in zip(self._agents, self._levels):
            agent.upstream.checked_depth(level, "safety.open_above")
        self._keys = [f"intervention_{agent.name}" for agent in self._agents]
        self.report = dict.fromkeys(["interventions", *self._keys], NONE)

    def start(self) -> None:
        engine = self.core.engine
        self._switches = ChangeTimes(_are_on(engine.targets), engine.elapsed)

    def adjust(self, wanted: list[float], present: list[float], now: int) -> list[float]:
        settings, acted = list(wanted), 0
        self._switches.look(_are_on(present), now)
        for i, agent in enumerate(self._agents):
            settings[i], rule = self._guard(i, max(wanted[i], agent.low), present[i], now)
            self.report[self._keys[i]] = rule
            acted += rule != NONE
        self.report["interventions"] = float(acted)
        return settings

    def _guard(self, i: int, wanted: float, present: float, now: int) -> tuple[float, float]:
        """Return the setting that agent `i` gets, and the rule that acted."""
        agent, level = self._agents[i], self._levels[i]
        if (
            level < math.inf
            and self.core.engine.read(Quantity("node_depth", agent.upstream)) > level
        ):
            return agent.high, FORCED_OPEN if wanted < agent.high else NONE
        if agent.type == "pump" and (wanted > 0) != (present > 0):
            least = self.settings.min_run_s if present > 0 else self.settings.min_rest_s
            if now - self._switches.changed_at[i] < least:
                return present, KEPT_RUNNING if present > 0 else KEPT_RESTING
        return wanted, NONE


def _are_on(settings: list[float]) -> list[bool]:
    return [setting > 0 for setting in settings]
