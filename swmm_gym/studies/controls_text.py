"""Level rules in the language of SWMM's [CONTROLS]."""

import numpy as np

from swmm_gym.config.wrapping import Safety
from swmm_gym.engine.agents import Agent
from swmm_gym.errors import ConfigError
from swmm_gym.model.clock import format_time
from swmm_gym.model.inp import Inp
from swmm_gym.policy.rules import Rule
from swmm_gym.policy.rules_in_words import thresholds

_PREFIXES = ("rtc", "zz", "q9")
_LONGEST_LINE = 1000  # SWMM reads the rest of a longer one as another


class ControlsText:
    """Collects the lines for [CONTROLS] and [CURVES]. `length` is the model's unit, in m."""

    def __init__(self, inp: Inp, length: float, safety: Safety | None) -> None:
        controls = inp.rows("CONTROLS")
        self._length, self._safety = length, safety
        self._prefix = _free_prefix(inp)
        priorities = (float(row.word(1)) for row in controls if row.says(0, "PRIORITY"))
        self._priority = max([0.0, *priorities]) + 1
        self._levels: dict[str, str] = {}  # each node's variable
        self._count = 0
        self.controls: list[str] = []
        self.curves: list[str] = []

    def add(self, rule: Rule, agent: Agent, explanation: str) -> None:
        self._count += 1
        name = f"{self._prefix}_{self._count:03}"
        self.controls += ["", f";{explanation}"[:_LONGEST_LINE]]
        if not rule.gains:
            setting = agent.nearest(agent.low + rule.base * (agent.high - agent.low))
            self._rule(f"{name}_hold", ["SIMULATION TIME >= 0"], agent, repr(setting))
        elif rule.switches or agent.steps == 2:
            self._add_switch(name, rule, agent)
        else:
            self._add_modulation(name, rule, agent)
        if self._safety and agent.name in self._safety.open_above:
            depth = self._safety.open_above[agent.name] / self._length
            premise = f"NODE {agent.upstream.id} DEPTH > {depth:.6g}"
            self._rule(f"{name}_safety", [premise], agent, repr(agent.high), overrules=True)

    def _add_switch(self, name: str, rule: Rule, agent: Agent) -> None:
        if rule.switches and len(rule.gains) == 1:
            [(node, gain)] = rule.gains.items()
            off, on = (f"{depth / self._length:.6g}" for depth in thresholds(rule, node))
            rises, falls = (">=", "<=") if gain > 0 else ("<=", ">=")
            to_high, to_low = (
                [f"NODE {node} DEPTH {rises} {on}"],
                [f"NODE {node} DEPTH {falls} {off}"],
            )
        else:
            signal = self._signal(name, rule)
            on, off = (">= 1", "<= 0") if rule.switches else (">= 0.5", "< 0.5")
            to_high, to_low = [f"{signal} {on}"], [f"{signal} {off}"]
        if self._has_timers(agent):
            assert self._safety
            # A second less, since rules are looked at just as the time is up.
            for premises, timer, least in (
                (to_high, "TIMECLOSED", self._safety.min_rest_s),
                (to_low, "TIMEOPEN", self._safety.min_run_s),
            ):
                premises += (
                    [f"PUMP {agent.link.id} {timer} > {format_time(least - 1)}"] if least else []
                )
        self._rule(f"{name}_high", to_high, agent, repr(agent.high))
        self._rule(f"{name}_low", to_low, agent, repr(agent.low))

    def _add_modulation(self, name: str, rule: Rule, agent: Agent) -> None:
        if self._has_timers(agent):
            raise ConfigError(
                f"SWMM's rules can keep safety's times only if {agent.name} is on_off"
            )
        signals = np.array([0.0, 1.0])
        if agent.steps:
            middles = (np.arange(agent.steps - 1) + 0.5) * agent.step_share
            signals = np.column_stack([middles - 1e-4, middles]).ravel()
        for number, signal in enumerate(signals):
            setting = agent.nearest(agent.low + signal * (agent.high - agent.low))
            self.curves.append(f"{name} {'' if number else 'CONTROL'} {signal:.6g} {setting:.6g}")
        self._rule(f"{name}_follow", [f"{self._signal(name, rule)} > -1e9"], agent, f"CURVE {name}")

    def _has_timers(self, agent: Agent) -> bool:
        safety = self._safety
        return (
            bool(safety and (safety.min_run_s or safety.min_rest_s))
            and agent.type == "pump"
            and not agent.low
        )

    def _signal(self, name: str, rule: Rule) -> str:
        formula = f"0{rule.base:+.8f}"
        for node, gain in rule.gains.items():
            if node not in self._levels:
                self._levels[node] = f"{self._prefix}_depth_{len(self._levels) + 1:03}"
                self.controls.append(f"VARIABLE {self._levels[node]} = NODE {node} DEPTH")
            formula += f"{gain * self._length:+.8f}*{self._levels[node]}"
        if len(formula) > _LONGEST_LINE:
            raise ConfigError(
                f"a rule reads {len(rule.gains)} levels, more than fit on a line of SWMM"
            )
        self.controls.append(f"EXPRESSION {name}_signal = {formula}")
        return f"{name}_signal"

    def _rule(
        self, name: str, premises: list[str], agent: Agent, setting: str, overrules: bool = False
    ) -> None:
        first, *others = premises
        self.controls += [f"RULE {name}", f"IF {first}", *(f"AND {each}" for each in others)]
        self.controls.append(f"THEN {agent.type.upper()} {agent.link.id} SETTING = {setting}")
        self.controls.append(f"PRIORITY {self._priority + overrules:g}")


def _free_prefix(inp: Inp) -> str:
    """SWMM takes a word for any variable whose name it begins with."""
    declaring = ("VARIABLE", "EXPRESSION", "RULE")
    names = [
        row.word(1) for row in inp.rows("CONTROLS") if row.words[0].upper().startswith(declaring)
    ]
    names = [name.lower() for name in (*names, *(row.words[0] for row in inp.rows("CURVES")))]
    for prefix in _PREFIXES:
        if not any(
            f"{prefix}_".startswith(name) or name.startswith(f"{prefix}_") for name in names
        ):
            return prefix
    raise ConfigError("the model has had rules written into it too often: start from the original")
