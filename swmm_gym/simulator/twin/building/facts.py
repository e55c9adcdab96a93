"""What is known of a model's elements: their rows, and what the solver has made of them."""

import re
from functools import cached_property

import numpy as np

from swmm_gym.model.curves import read_curves
from swmm_gym.model.inp import Row, fold
from swmm_gym.model.model import Model
from swmm_gym.model.network import Link, Node
from swmm_gym.simulator.twin.from_swmm import Section, measure_sections, started_elements
from swmm_gym.simulator.twin.records import ROWS

_NO_ROW = Row(())
_OPEN_SHAPES = (
    "RECT_OPEN",
    "TRAPEZOIDAL",
    "TRIANGULAR",
    "PARABOLIC",
    "POWER",
    "IRREGULAR",
    "STREET",
)


class Facts:
    """Lists are in the model's order, so an element's `index` finds it in them."""

    def __init__(self, model: Model) -> None:
        self.source, self.network, self.units = model.source, model.network, model.source.units
        self.inp = model.source.inp
        self.nodes, self.links = list(model.network.nodes), list(model.network.links)
        self.started_nodes, self.started_links = started_elements(model)
        self.has_slot = self.inp.option("SURCHARGE_METHOD") == "SLOT"
        self.curves = read_curves(self.inp)
        self._node_rows = self._by_id("JUNCTIONS", "OUTFALLS", "STORAGE", "DIVIDERS")
        self._link_rows = self._by_id("CONDUITS", "PUMPS", "ORIFICES", "WEIRS", "OUTLETS")
        self._shapes, self._losses = self._by_id("XSECTIONS"), self._by_id("LOSSES")
        self.sections, self.section_of = self._measure_sections()
        self.links_at: list[list[tuple[Link, int]]] = [[] for _ in self.nodes]  # with which end
        for link, started in zip(self.links, self.started_links):
            for end, node in enumerate(started.ends):
                self.links_at[node].append((link, end))

    @cached_property
    def drain_freely(self) -> set[Node]:
        """The nodes from which water runs to an outfall through conduits and junctions alone."""
        waiting = [node for node in self.nodes if node.kind == "outfall"]
        found = set(waiting)
        while waiting:
            for link, end in self.links_at[waiting.pop().index]:
                above = self.ends(link)[0]
                if (
                    end
                    and link.kind == "conduit"
                    and above.kind != "storage"
                    and above not in found
                ):
                    found.add(above)
                    waiting.append(above)
        return found

    def row(self, element: Node | Link) -> Row:
        rows = self._node_rows if isinstance(element, Node) else self._link_rows
        return rows[fold(element.id)]

    def shape(self, link: Link) -> Row:
        return self._shapes.get(fold(link.id), _NO_ROW)

    def losses(self, link: Link) -> Row:
        return self._losses.get(fold(link.id), _NO_ROW)

    def section(self, conduit: Link) -> Section:
        return self.sections[self.section_of[conduit.index]][0]

    def ends(self, link: Link) -> tuple[Node, Node]:
        first, second = self.started_links[link.index].ends
        return self.nodes[first], self.nodes[second]

    def has_section(self, link: Link) -> bool:
        """Tell a true conduit from a dummy one, and from any other link."""
        return link.kind == "conduit" and not self.shape(link).says(1, "DUMMY")

    def is_open(self, conduit: Link) -> bool:
        return self.shape(conduit).word(1).upper().startswith(_OPEN_SHAPES)

    def barrels(self, conduit: Link) -> float:
        shape = self.shape(conduit)
        return (
            1.0
            if shape.says(1, "IRREGULAR") or shape.says(1, "STREET")
            else whole_number(shape, 6) or 1.0
        )

    def curve(self, name: str, x_unit: float, y_unit: float) -> tuple[np.ndarray, np.ndarray]:
        curve = self.curves[fold(name)]
        return curve.x * x_unit, curve.y * y_unit

    def _by_id(self, *sections: str) -> dict[bytes, Row]:
        return {fold(row.words[0]): row for row in self.inp.rows(*sections)}

    def _measure_sections(self) -> tuple[list[tuple[Section, Link]], dict[int, int]]:
        """Return each different section with a conduit that has it, and each conduit's section."""
        numbers: dict[tuple[str, ...], int] = {}
        examples: list[Link] = []
        section_of = {}
        for conduit in filter(self.has_section, self.links):
            geometry = self.shape(conduit).words[1:6]
            if geometry not in numbers:
                numbers[geometry] = len(examples)
                examples.append(conduit)
            section_of[conduit.index] = numbers[geometry]
        shapes = [(self.shape(conduit), conduit.full_depth) for conduit in examples]
        return list(zip(measure_sections(self.source, shapes, ROWS), examples)), section_of


def number(row: Row, position: int, default: float = 0.0) -> float:
    """Read an optional number of a row that the solver has accepted."""
    word = row.word(position)
    return float(word) if word and not word.startswith("*") else default


def whole_number(row: Row, position: int) -> int:
    """Read the digits with which a word begins, as SWMM does, or else 0."""
    digits = re.match(r"\+?\d+", row.word(position))
    return int(digits[0]) if digits else 0
