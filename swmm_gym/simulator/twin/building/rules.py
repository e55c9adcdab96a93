"""The model's own control as records: its pumps' startup and shutoff depths, and its rules."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta

import numpy as np

from swmm_gym.model.clock import DAY, parse_date, parse_time
from swmm_gym.model.episode import Episode
from swmm_gym.model.inp import Row, fold
from swmm_gym.model.network import Link
from swmm_gym.model.own_control import split_rules
from swmm_gym.model.rainfall import DAY_ZERO, hyetographs
from swmm_gym.simulator.twin.building.blueprint import Blueprint
from swmm_gym.simulator.twin.building.facts import Facts, number
from swmm_gym.simulator.twin.building.formulas import Program, UnknownFormula, constant
from swmm_gym.simulator.twin.building.variables import Values
from swmm_gym.simulator.twin.kernels.rules import ActionKind, Relation
from swmm_gym.simulator.twin.records import ACTION, INSTRUCTION, PREMISE, RULE, Record
from swmm_gym.simulator.twin.refusal import refuse

_RELATIONS = dict(zip(("=", "<>", "<", "<=", ">", ">="), Relation))
_TIMERS = ("TIMEOPEN", "TIMECLOSED")
_TIMES = ("TIME", "CLOCKTIME", *_TIMERS)


class Control:
    """All that steers links, but for the `owned` ones."""

    def __init__(self, plan: Blueprint, owned: Sequence[Link]) -> None:
        self._plan, self._facts, self._owned = plan, plan.facts, set(owned)
        self._pool = plan.pool.copy()
        self._rules: list[tuple[int, ...]] = []
        self._premises: list[Record] = []
        self._actions: list[Record] = []
        self._instructions: Program = []
        rows = self._facts.inp.rows("CONTROLS")
        self.rule_step = parse_time(self._facts.inp.option("RULE_STEP", "0"))
        self._curves = {row.words[5:7]: self._add_curve(row) for row in rows if _follows_curve(row)}

        # Named variables could shadow the words of our own rules, so those do without them.
        self._values = Values(plan, [], len(self._pool.curves))
        for rule in _depth_switches(self._facts):
            self._add_rule(rule, at_rule_steps=False)
        self.depth_switches = len(self._rules)
        self._values = Values(plan, rows, len(self._pool.curves))
        for rule in split_rules(rows):
            self._add_rule(rule[1:], at_rule_steps=bool(self.rule_step))

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "rules": np.array(self._rules, RULE),
            "premises": np.array(self._premises, PREMISE),
            "actions": np.array(self._actions, ACTION),
            "instructions": np.array(self._instructions, INSTRUCTION),
            **self._pool.arrays(),
        }

    def episode_arrays(self, episode: Episode) -> dict[str, np.ndarray]:
        """Return what replaces some of `arrays` if rules read the rain or the calendar."""
        if not self._values.episode_curves:
            return {}
        pool, facts = self._pool.copy(), self._facts
        days = [episode.start + timedelta(days=day) for day in range(episode.seconds // DAY + 2)]
        dates = [(day - DAY_ZERO).days for day in days]
        for name in self._values.episode_curves:
            if name == "MONTH":
                pool.add(dates, [day.month for day in days])
            elif name == "DAYOFYEAR":
                pool.add(dates, [day.timetuple().tm_yday for day in days])
            else:
                rain = hyetographs(facts.source, facts.network, episode)[name.removeprefix("GAGE ")]
                pool.add(rain.times, rain.depths / facts.units.rain)
        return pool.arrays()

    def _add_curve(self, action: Row) -> int:
        if action.says(5, "CURVE"):
            return self._pool.add(*self._facts.curve(action.word(6), 1, 1))
        series = self._facts.source.series[fold(action.word(6))]
        return self._pool.add(series.times, series.values)

    def _add_rule(self, rows: list[Row], at_rule_steps: bool) -> None:
        clauses: dict[str, list[Row]] = {"IF": [], "THEN": [], "ELSE": [], "PRIORITY": []}
        part = "IF"
        for row in rows:
            part = next((keyword for keyword in clauses if row.says(0, keyword)), part)
            clauses[part].append(row)
        priority = number(clauses["PRIORITY"][0], 1) if clauses["PRIORITY"] else 0.0
        # Of a rule's two actions on one link, SWMM follows the later.
        then, otherwise = (
            [row for row in reversed(clauses[part]) if self._acts(row)] for part in ("THEN", "ELSE")
        )
        if not then and not otherwise:
            return
        first_premise, first_then = len(self._premises), len(self._actions)
        self._premises += [self._premise(row, at_rule_steps) for row in clauses["IF"]]
        self._actions += [self._action(row, priority) for row in (*then, *otherwise)]
        self._rules.append(
            (
                first_premise,
                len(self._premises),
                first_then,
                first_then + len(then),
                len(self._actions),
            )
        )

    def _acts(self, action: Row) -> bool:
        link = self._facts.network.links.find(action.word(2))
        can_move = link.kind != "conduit" or self._facts.network.is_dynamic
        return can_move and link not in self._owned

    def _premise(self, row: Row, at_rule_steps: bool) -> Record:
        words, premise = list(row.words[1:]), np.zeros((), PREMISE)
        try:
            left, attribute = self._values.take_left(words)
        except UnknownFormula as error:
            refuse(self._facts.source, [(f"{error} in the expression {row.word(1)}", row)])
        premise["relation"] = _RELATIONS[words.pop(0)]
        if self._values.starts_variable(words[0]):
            right = self._values.take_variable(words)[0]
        else:
            right = [constant(_value(words[0], attribute))]
        premise["first_left"] = len(self._instructions)
        premise["first_right"] = len(self._instructions) + len(left)
        self._instructions += left + right
        premise["end"], premise["seen_at"] = len(self._instructions), -np.inf
        premise["is_or"], premise["at_rule_steps"] = row.says(0, "OR"), at_rule_steps
        premise["is_time"], premise["in_hours"] = attribute in _TIMES, attribute in _TIMERS
        return premise

    def _action(self, row: Row, priority: float) -> Record:
        action = np.zeros((), ACTION)
        action["link"] = self._plan.link_position[self._facts.network.links.find(row.word(2)).index]
        action["priority"] = priority
        if _follows_curve(row):
            action["kind"] = ActionKind.CURVE if row.says(5, "CURVE") else ActionKind.TIMESERIES
            action["curve"] = self._curves[row.words[5:7]]
        elif row.says(5, "PID"):
            action["kind"] = ActionKind.PID
            action["gain"], action["integral_time"], action["derivative_time"] = map(
                float, row.words[6:9]
            )
        else:
            action["value"] = _value(row.word(5), "STATUS" if row.says(3, "STATUS") else "")
        return action


def _follows_curve(row: Row) -> bool:
    return row.says(3, "SETTING") and (row.says(5, "CURVE") or row.says(5, "TIMESERIES"))


def _depth_switches(facts: Facts) -> Iterator[list[Row]]:
    for pump in (link for link in facts.links if link.kind == "pump"):
        row = facts.row(pump)
        for column, now, relation, then in ((5, "=", ">", "1"), (6, ">", "<", "0")):
            if number(row, column) > 0:
                yield [
                    Row(("IF", "PUMP", pump.id, "SETTING", now, "0")),
                    Row(("AND", "NODE", pump.upstream, "DEPTH", relation, row.word(column))),
                    Row(("THEN", "PUMP", pump.id, "SETTING", "=", then)),
                ]


def _value(word: str, attribute: str) -> float:
    """Read what an attribute is compared with, in the units of its program."""
    if attribute == "STATUS":
        return float(word.upper().startswith(("ON", "OPEN")))
    if attribute in _TIMES:
        return parse_time(word) / DAY
    if attribute == "DATE":
        return (parse_date(word) - DAY_ZERO).days
    if attribute == "DAYOFYEAR" and re.search("[/-]", word):
        return parse_date(f"{word}/1947").timetuple().tm_yday  # as SWMM does: no leap year
    return float(word)
