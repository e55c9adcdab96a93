"""Taking one simulation's readings. Where a counter of the solver would mislead, ours stands in."""

import ctypes
import struct
from collections.abc import Sequence
from functools import partial

from swmm_gym.errors import SolverError
from swmm_gym.model.model import Model
from swmm_gym.model.network import Link, Node
from swmm_gym.simulator.readings import UNACCOUNTED, Quantity, Readings
from swmm_gym.simulator.swmm.link_volumes import LinkVolumes
from swmm_gym.simulator.swmm.outfalls import TwoWayOutfalls
from swmm_gym.simulator.swmm.ponds import Ponds
from swmm_gym.simulator.swmm.readers import Reader, Statistics, connect, connect_total, zero
from swmm_gym.simulator.swmm.simulation import Simulation
from swmm_gym.simulator.swmm.statistics import storage_factor

_ROUTING_TOTALS = struct.Struct("9d8x2d")
_ABSURD = 1e30  # not far beyond it, float32 overflows


class Accounts:
    """Keeps only the accounts that the `watched` quantities need."""

    def __init__(self, simulation: Simulation, model: Model, watched: Sequence[Quantity]) -> None:
        network, units = model.network, model.source.units
        self._simulation, self._units = simulation, units
        self._kept = {each for each in watched if _needs_watching(each)}
        passed = [element for kind, element, _ in watched if kind == "link_passed"]
        uncounted = [link for link in passed if isinstance(link, Link) and link.kind != "pump"]
        self.link_volumes = LinkVolumes(uncounted, simulation, units, network.routing_step)
        self._ponds = Ponds(network, simulation, units)
        self._two_way = [quantity for quantity in watched if _may_count_backflow(quantity)]
        if self._two_way:
            pollutants = {each.pollutant: None for each in self._two_way if each.pollutant}
            self._outfalls = TwoWayOutfalls(network, list(pollutants), simulation, units)
        self._readers = [self.connect(quantity) for quantity in watched]

        pumps = [link for link in network.links if link.kind == "pump"]
        self._energy = connect_total("pump_energy", pumps, simulation, units)[0] if pumps else zero
        self._to_m3, self._stored_to_m3 = units.volume, storage_factor(units)
        totals = Statistics()
        self._fill_totals = partial(
            simulation.api.swmm_getSystemRoutingTotals, ctypes.byref(totals)
        )
        self._unpack_totals = partial(_ROUTING_TOTALS.unpack_from, totals)

    def connect(self, quantity: Quantity) -> Reader:
        kind, element, _ = quantity
        if _needs_watching(quantity) and quantity not in self._kept:
            raise RuntimeError(f"{kind} of {element.id!r} is not being kept: watch it before reset")
        if kind == "link_passed" and element in self.link_volumes.links:
            position = self.link_volumes.links.index(element)
            return partial(self.link_volumes.passed, position), 1.0
        if kind == "node_flooded" and isinstance(element, Node) and element.ponds:
            return partial(self._ponds.flooded, element), 1.0
        if quantity in self._two_way:
            return partial(self._outfalls.outgoing, quantity), 1.0
        return connect(quantity, self._simulation, self._units)

    def take_readings(self, elapsed: int, settings: list[float]) -> Readings:
        """Bring the accounts up to date, and read everything. Call it once after each step."""
        if self._two_way:
            self._outfalls.update()
        self._fill_totals()
        dry, wet, ground, rdii, external, lost, outflow, evaporated, seeped, at_first, stored = (
            self._unpack_totals()
        )
        inflow = dry + wet + ground + rdii + external
        if self._ponds.nodes:
            self._ponds.update(inflow + outflow)
        net_inflow = inflow - lost - outflow - evaporated - seeped
        to_m3, stored_to_m3 = self._to_m3, self._stored_to_m3
        readings = [
            float(elapsed),
            lost * to_m3 + self._ponds.total,
            outflow * to_m3,
            self._energy(),
            0.0,
            stored * stored_to_m3,
            net_inflow * to_m3 - (stored - at_first) * stored_to_m3,
            *settings,
        ]
        for read, factor in self._readers:
            readings.append(read() * factor)
        # The unaccounted water is left out, since it would cancel the rest.
        if not -_ABSURD < sum(readings) - readings[UNACCOUNTED] < _ABSURD:
            raise SolverError(
                f"the solver went unstable by {elapsed} s; try a shorter ROUTING_STEP"
            )
        return readings


def _needs_watching(quantity: Quantity) -> bool:
    """Whether it is a running total that we add up step by step, as the solver has no true one."""
    if quantity.kind == "link_passed":
        return quantity.element.kind != "pump"
    return _may_count_backflow(quantity)


def _may_count_backflow(quantity: Quantity) -> bool:
    kind, element, _ = quantity
    is_two_way = isinstance(element, Node) and element.admits_backflow
    return is_two_way and kind in ("node_received", "outfall_load")
