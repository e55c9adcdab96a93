"""Flooding at nodes where water ponds.

SWMM counts every rise of a pond, so one that ripples floods the same water again and again. Here a
flood lasts until its pond is empty, and counts for the most water that the pond has held.
"""

import ctypes
from dataclasses import dataclass

from swmm_gym.model.network import Network, Node
from swmm_gym.model.units import Units
from swmm_gym.simulator.swmm.readers import NODE_VOLUME, Statistics
from swmm_gym.simulator.swmm.simulation import Simulation

_RISES, _RECORD = 4, 12  # positions in a node's statistics: all rises, and the fullest pond ever
_EMPTY = 1e-6  # m³ or ft³


@dataclass(slots=True)
class _Pond:
    """Volumes are in the model's units."""

    node: Node
    rim: float  # the node's volume when it begins to pond
    rises: float = 0.0
    held: float = 0.0
    high_water: float = 0.0  # of the present flood
    flooded: float = 0.0


class Ponds:
    """Keeps running totals in m³. Call `update` after each step."""

    def __init__(self, network: Network, simulation: Simulation, units: Units) -> None:
        self.nodes = [node for node in network.nodes if node.ponds]
        self._api, self._to_m3 = simulation.api, units.volume
        self._statistics = Statistics()
        self._ponds = {
            node.index: _Pond(node, node.wet_well_volume / units.volume) for node in self.nodes
        }
        for pond in self._ponds.values():
            pond.held = pond.high_water = self._held(pond)
        self.total = 0.0  # what to add to the solver's own total, which leaves ponds out

    def flooded(self, node: Node) -> float:
        return self._ponds[node.index].flooded * self._to_m3

    def update(self) -> None:
        fill, statistics = self._api.swmm_getNodeStats, self._statistics
        pointer = ctypes.byref(statistics)
        for index, pond in self._ponds.items():
            fill(index, pointer)
            if pond.high_water or statistics[_RISES] != pond.rises:
                self._follow(pond, statistics[_RISES], statistics[_RECORD])

    def _follow(self, pond: _Pond, rises: float, record: float) -> None:
        risen, pond.rises = rises - pond.rises, rises
        if pond.node.under_inlet:  # the solver has taken this off its total, to which it never went
            self.total += risen * self._to_m3
            return
        # A pond may come and go between two decisions, so its peak is bounded by the counters.
        peak = min(pond.held + risen, record)
        new_water = max(peak - pond.high_water, 0.0)
        pond.flooded += new_water
        self.total += new_water * self._to_m3
        pond.held = self._held(pond)
        pond.high_water = pond.high_water + new_water if pond.held else 0.0

    def _held(self, pond: _Pond) -> float:
        above_rim = self._api.swmm_getValue(NODE_VOLUME, pond.node.index) - pond.rim
        return above_rim if above_rim > _EMPTY else 0.0
