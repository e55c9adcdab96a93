"""Flooding at nodes where water ponds. SWMM's own counter takes every rise for new water."""

import ctypes
from dataclasses import dataclass

from swmm_gym.model.network import Network, Node
from swmm_gym.model.units import Units
from swmm_gym.simulator.ponding import lowered_mark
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
    peak: float = 0.0  # of the latest flood
    exchanged_at_peak: float = 0.0
    mark: float = 0.0  # above which water is new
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
            pond.held = pond.peak = pond.mark = self._held(pond)
        self.total = 0.0  # what to add to the solver's own total, which leaves ponds out

    def flooded(self, node: Node) -> float:
        return self._ponds[node.index].flooded * self._to_m3

    def update(self, exchanged: float) -> None:
        """`exchanged` is all that has entered or left the network so far, in the model's units."""
        fill, statistics = self._api.swmm_getNodeStats, self._statistics
        pointer = ctypes.byref(statistics)
        for index, pond in self._ponds.items():
            fill(index, pointer)
            if pond.mark or statistics[_RISES] != pond.rises:
                renewed = exchanged - pond.exchanged_at_peak
                pond.mark = lowered_mark(pond.mark, pond.peak, pond.held, renewed)
                self._follow(pond, statistics[_RISES], statistics[_RECORD], exchanged)

    def _follow(self, pond: _Pond, rises: float, record: float, exchanged: float) -> None:
        risen, pond.rises = rises - pond.rises, rises
        if pond.node.under_inlet:  # the solver has taken this off its total, to which it never went
            self.total += risen * self._to_m3
            return
        # A pond may come and go between two decisions, so its peak is bounded by the counters.
        peak = min(pond.held + risen, record)
        if (new_water := peak - pond.mark) > 0:
            pond.flooded += new_water
            self.total += new_water * self._to_m3
            pond.peak = pond.mark = peak
            pond.exchanged_at_peak = exchanged
        pond.held = self._held(pond)

    def _held(self, pond: _Pond) -> float:
        above_rim = self._api.swmm_getValue(NODE_VOLUME, pond.node.index) - pond.rim
        return above_rim if above_rim > _EMPTY else 0.0
