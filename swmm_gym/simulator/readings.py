"""What a simulator reports after each step: one flat list of numbers, in SI."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from swmm_gym.model.network import Link, Node, Pollutant

# The system's totals come first, then the settings of the owned links, then watched quantities.
Readings = list[float]
TOTALS = range(7)
(
    TIME,  # s since the start of the episode
    FLOODED,  # m³ so far
    OUTFLOW,  # m³ so far, through all outfalls
    ENERGY,  # kWh so far, of all pumps
    RAIN,  # mm so far; the engine fills it in, since rain is known without a simulator
    STORED,  # m³ now in nodes and links
    UNACCOUNTED,  # m³ that the solver has lost so far
) = TOTALS

Kind = Literal[
    # At this moment
    "node_depth",
    "node_head",
    "node_volume",
    "node_filling",
    "node_inflow",
    "node_lateral_inflow",
    "node_flooding",
    "node_concentration",
    "link_setting",
    "link_flow",
    "link_depth",
    "link_volume",
    # Running totals, of which only differences mean anything
    "node_flooded",
    "node_received",  # at an outfall, only what goes out
    "outfall_load",
    "link_passed",  # in either direction
    "pump_energy",
    "pump_starts",
]


class Quantity(NamedTuple):
    """Something to read at one node or link."""

    kind: Kind
    element: Node | Link
    pollutant: Pollutant | None = None


class WatchList:
    """Gives each quantity its place in the readings."""

    def __init__(self, owned: Sequence[Link]) -> None:
        self._places: dict[Quantity, int] = {}
        self._owned = len(owned)
        for link in owned:
            self.add(Quantity("link_setting", link))

    def add(self, quantity: Quantity) -> int:
        return self._places.setdefault(quantity, len(TOTALS) + len(self._places))

    @property
    def quantities(self) -> list[Quantity]:
        """Those that follow the settings, in order."""
        return list(self._places)[self._owned :]
