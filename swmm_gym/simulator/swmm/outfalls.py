"""What flows out at outfalls through which water can also flow in.

SWMM's counters for an outfall add up both directions. Its total for the system counts outflow
alone, so the difference between the two is the backflow.
"""

import ctypes
from collections.abc import Sequence

from swmm_gym.model.network import Network, Node, Pollutant
from swmm_gym.model.units import Units
from swmm_gym.simulator.readings import Quantity
from swmm_gym.simulator.swmm.readers import Statistics, connect, connect_total
from swmm_gym.simulator.swmm.simulation import Simulation
from swmm_gym.simulator.swmm.statistics import OUTFLOW

_ROUNDING = 1e-9  # relative to the totals whose difference is taken


class _Outfall:
    """Follows one outfall. Volumes are in m³, and loads in kg or as a count."""

    def __init__(
        self,
        node: Node,
        network: Network,
        pollutants: Sequence[Pollutant],
        simulation: Simulation,
        units: Units,
    ) -> None:
        link = next(each for each in network.links if node.id in (each.upstream, each.downstream))
        self._flow = connect(Quantity("link_flow", link), simulation, units)[0]
        self._outwards = 1 if link.downstream == node.id else -1
        quantities = [Quantity("node_received", node)]
        quantities += [Quantity("outfall_load", node, pollutant) for pollutant in pollutants]
        self._counters = {quantity: connect(quantity, simulation, units) for quantity in quantities}
        self._both_ways = dict.fromkeys(quantities, 0.0)
        self._steps = dict.fromkeys(quantities, 0.0)
        self._volume = quantities[0]
        self._last_flow = self._flow() * self._outwards
        self.outgoing = dict.fromkeys(quantities, 0.0)
        self.crossed = self.seen_backflow = 0.0

    def measure(self) -> None:
        """Find what crossed in the step, and how much of it the flows at its ends show going in."""
        for quantity, (read, factor) in self._counters.items():
            total = read() * factor
            self._steps[quantity], self._both_ways[quantity] = (
                total - self._both_ways[quantity],
                total,
            )
        self.crossed = self._steps[self._volume]
        ends = self._last_flow, self._flow() * self._outwards
        self._last_flow = ends[1]
        # Where a steadily changing flow turns, each part's volume goes with its end flow squared.
        inwards = sum([flow * flow for flow in ends if flow < 0])
        self.seen_backflow = inwards and self.crossed * inwards / (ends[0] ** 2 + ends[1] ** 2)

    def book(self, backflow: float) -> None:
        share_out = max(1 - backflow / self.crossed, 0.0) if self.crossed else 1.0
        for quantity, step in self._steps.items():
            self.outgoing[quantity] += share_out * step


class TwoWayOutfalls:
    """Keeps running totals of what went out. Call `update` after each step."""

    def __init__(
        self,
        network: Network,
        pollutants: Sequence[Pollutant],
        simulation: Simulation,
        units: Units,
    ) -> None:
        self._network = network
        self._outfalls = {
            node.index: _Outfall(node, network, pollutants, simulation, units)
            for node in network.nodes
            if node.admits_backflow
        }
        everywhere = [node for node in network.nodes if node.kind == "outfall"]
        self._both_ways, self._to_m3 = connect_total("node_received", everywhere, simulation, units)
        self._api, self._totals = simulation.api, Statistics()
        self._backflow = 0.0

    def outgoing(self, quantity: Quantity) -> float:
        return self._outfalls[quantity.element.index].outgoing[quantity]

    def update(self) -> None:
        outfalls = list(self._outfalls.values())
        for outfall in outfalls:
            outfall.measure()
        backflows = [outfall.seen_backflow for outfall in outfalls]
        if not self._network.withdraws:  # which the system's total would count as outflow
            backflows = _share_out(self._system_backflow(), outfalls)
        for outfall, backflow in zip(outfalls, backflows):
            outfall.book(backflow)

    def _system_backflow(self) -> float:
        """Return the m³ that came in at all outfalls since the last call."""
        self._api.swmm_getSystemRoutingTotals(ctypes.byref(self._totals))
        both_ways = self._both_ways() * self._to_m3
        total = both_ways - self._totals[OUTFLOW] * self._to_m3
        step, self._backflow = total - self._backflow, total
        return step if step > _ROUNDING * both_ways else 0.0


def _share_out(backflow: float, outfalls: list[_Outfall]) -> list[float]:
    """Give the backflow first to the outfalls where it was seen, and then to any that ran."""
    seen = [outfall.seen_backflow for outfall in outfalls]
    if backflow <= sum(seen):
        return [each and each * backflow / sum(seen) for each in seen]
    rests = [outfall.crossed - outfall.seen_backflow for outfall in outfalls]
    unseen = backflow - sum(seen)
    return [each + (rest and rest * unseen / sum(rests)) for each, rest in zip(seen, rests)]
