"""The values that rules compare, as instructions for `kernels/expressions.py`."""

import re
from collections.abc import Iterable, Sequence

from swmm_gym.model.inp import Row, fold
from swmm_gym.model.network import Link
from swmm_gym.simulator.twin.building.blueprint import Blueprint
from swmm_gym.simulator.twin.building.formulas import (
    Instruction,
    Program,
    compile_formula,
    constant,
)
from swmm_gym.simulator.twin.kernels.expressions import MISSING, READ, Operation
from swmm_gym.simulator.twin.kernels.readings import Reading

OBJECTS = ("GAGE", "NODE", "LINK", "CONDUIT", "PUMP", "ORIFICE", "WEIR", "OUTLET", "SIMULATION")
# SWMM matches a word by its start, so the order matters.
_ATTRIBUTES = (
    *("DEPTH", "MAXDEPTH", "HEAD", "VOLUME", "INFLOW", "FLOW", "FULLFLOW", "FULLDEPTH", "STATUS"),
    *("SETTING", "LENGTH", "SLOPE", "VELOCITY", "TIMEOPEN", "TIMECLOSED", "TIME", "DATE"),
    *("CLOCKTIME", "DAYOFYEAR", "DAY", "MONTH"),
)


class Values:
    """Compiles variables, and expressions of the named ones."""

    def __init__(self, plan: Blueprint, controls: Sequence[Row], first_curve: int) -> None:
        self._plan, self._network, self._units = plan, plan.facts.network, plan.facts.units
        self._first_curve = first_curve
        # MONTH, DAYOFYEAR or a gage's id after "GAGE ", numbered from `first_curve` on.
        self.episode_curves: list[str] = []
        self._variables = {
            row.word(1): row.words[3:] for row in controls if row.says(0, "VARIABLE")
        }
        self._formulas = {
            row.word(1): " ".join(row.words[3:]) for row in controls if row.says(0, "EXPRESSION")
        }

    def take_left(self, words: list[str]) -> tuple[Program, str]:
        """Take a premise's left side off `words`. Return its program, and its attribute if any."""
        if name := first_match(words[0], self._formulas):
            del words[0]
            return compile_formula(
                self._formulas[name], lambda name: self.take_variable([name])[0]
            ), ""
        return self.take_variable(words)

    def starts_variable(self, word: str) -> bool:
        return bool(first_match(word, self._variables) or first_match(word, OBJECTS))

    def take_variable(self, words: list[str]) -> tuple[Program, str]:
        first = words.pop(0)
        if name := first_match(first, self._variables):
            first, *words = self._variables[name]
        kind = first_match(first, OBJECTS)
        name = "" if kind == "SIMULATION" else words.pop(0)
        word = words.pop(0)
        if kind == "GAGE":
            return [self._of_gage(name, word)], ""
        attribute = first_match(word, _ATTRIBUTES)
        if kind == "SIMULATION":
            return [self._of_clock(attribute)], attribute
        if kind == "NODE":
            return [self._of_node(name, attribute)], attribute
        return [self._of_link(self._network.links.find(name), attribute)], attribute

    def _episode_curve(self, name: str) -> int:
        if name not in self.episode_curves:
            self.episode_curves.append(name)
        return self._first_curve + self.episode_curves.index(name)

    def _of_gage(self, name: str, word: str) -> Instruction:
        users = self._plan.facts.inp.rows("SUBCATCHMENTS", "HYDROGRAPHS")
        if all(fold(row.word(1)) != fold(name) for row in users):  # SWMM then never reads it
            return constant(0.0)
        curve = self._episode_curve(f"GAGE {self._network.gages.find(name).id}")
        if hours := re.match(r"\d+", word):
            return float(hours[0]), Operation.PAST_RAIN, curve
        return 0.0, Operation.RAIN_INTENSITY, curve

    def _of_clock(self, attribute: str) -> Instruction:
        if attribute in ("MONTH", "DAYOFYEAR"):
            return 0.0, Operation.CALENDAR, self._episode_curve(attribute)
        return 0.0, Operation[attribute], 0

    def _of_node(self, name: str, attribute: str) -> Instruction:
        node, units = self._network.nodes.find(name), self._units
        if attribute == "MAXDEPTH":
            return constant(node.full_depth / units.length)
        reading, unit = {
            "DEPTH": (Reading.NODE_DEPTH, units.length),
            "HEAD": (Reading.NODE_HEAD, units.length),
            "VOLUME": (Reading.NODE_VOLUME, units.volume),
            "INFLOW": (Reading.NODE_LATERAL_INFLOW, units.flow),
        }[attribute]
        return 1 / unit, READ + reading, self._plan.node_position[node.index]

    def _of_link(self, link: Link, attribute: str) -> Instruction:
        units, position = self._units, self._plan.link_position[link.index]
        started = self._plan.facts.started_links[link.index]
        if attribute in ("TIMEOPEN", "TIMECLOSED"):
            return 0.0, Operation[attribute], position
        readings = {
            "FLOW": (Reading.LINK_FLOW, units.flow),
            "DEPTH": (Reading.LINK_DEPTH, units.length),
        }
        if link.kind in ("conduit", "pump"):
            readings["STATUS"] = Reading.LINK_SETTING, 1.0
        if link.kind in ("pump", "orifice", "weir"):
            readings["SETTING"] = Reading.LINK_SETTING, 1.0
        constants = {}
        if link.kind == "conduit":
            readings["VELOCITY"] = Reading.LINK_VELOCITY, units.length
            constants = {
                "FULLFLOW": link.capacity / units.flow,
                "FULLDEPTH": link.full_depth / units.length,
                "LENGTH": started.length / units.length,
                "SLOPE": started.slope,
            }
        if attribute not in readings:
            return constant(constants.get(attribute, MISSING))
        reading, unit = readings[attribute]
        return 1 / unit, READ + reading, position


def first_match(word: str, names: Iterable[str]) -> str:
    """Return the first name with which a word starts, in any letter case, or an empty one."""
    return next((name for name in names if word.upper().startswith(name.upper())), "")
