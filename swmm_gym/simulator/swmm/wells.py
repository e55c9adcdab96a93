"""The dry-running cut-out of owned pumps.

SWMM lets each pump lift all the water in its well, so pumps that share one lift it twice. A model's
shutoff depths prevent that, but an owned pump has none. So a pump is cut out while its well lacks
the water for it. One may stay on, since SWMM holds a lone pump to what there is; they take turns.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from swmm_gym.model.network import Link, Network, Node
from swmm_gym.model.units import Units
from swmm_gym.simulator.readings import Quantity
from swmm_gym.simulator.swmm.readers import connect, water_in_end
from swmm_gym.simulator.swmm.simulation import Simulation

# SWMM averages the flows at both ends of a step, so a pump draws for half a step after it stops.
_RUN_ON = 1.5
_NEVER_ABOVE = 0.5  # of a well's depth: a cut-out must not flood a well that is small for its pumps


def wells_to_guard(
    network: Network, owned: Sequence[Link], simulation: Simulation, units: Units
) -> list["Well"]:
    """Return the wells of owned pumps that SWMM would overdraw."""
    pumps: dict[str, list[Link]] = defaultdict(list)
    for link in network.links:
        if link.kind == "pump":
            pumps[link.upstream].append(link)
    wells = []
    for name, links in pumps.items():
        node = network.nodes.find(name)
        at_risk = len(links) > 1 or not _is_limited(node, links)
        if at_risk and any(pump in owned for pump in links):
            wells.append(Well(node, links, owned, network, simulation, units))
    return wells


def _is_limited(node: Node, pumps: list[Link]) -> bool:
    """At a junction, SWMM puts no limit at all on a pump of type 5."""
    return node.kind == "storage" or all(pump.subtype != "PUMP5" for pump in pumps)


class Well:
    """A node with its pumps. Owned ones are known by their position in the settings."""

    def __init__(
        self,
        node: Node,
        pumps: list[Link],
        owned: Sequence[Link],
        network: Network,
        simulation: Simulation,
        units: Units,
    ) -> None:
        self._node, self._least_area = node, network.least_area
        self.pumps = {owned.index(pump): pump for pump in pumps if pump in owned}
        self._others = [pump for pump in pumps if pump not in owned]
        self._limited = _is_limited(node, pumps)
        conduits = [
            link
            for link in network.links
            if link.kind == "conduit" and node.id in (link.upstream, link.downstream)
        ]
        read = partial(_reader, simulation, units)
        self._depth = read(Quantity("node_depth", self._node))
        self._volume = read(Quantity("node_volume", self._node))
        self._inflow = read(Quantity("node_inflow", self._node))
        self._other_flows = [read(Quantity("link_flow", pump)) for pump in self._others]
        self._conduit_ends = [water_in_end(link, node, simulation, units) for link in conduits]
        self._capacity_of_others = sum(pump.capacity for pump in self._others)
        self._turns = dict.fromkeys(self.pumps, 0.0)  # each pump's time as the first, by its size
        self._order: list[int] = []

    def begin_step(self, settings: list[float]) -> None:
        """Choose the order of the pumps that are on, so that their sizes set their shares."""
        on = [at for at, pump in self.pumps.items() if settings[at] * pump.capacity > 0]
        self._order = sorted(on, key=self._turns.__getitem__)
        self._draws = {at: settings[at] * self.pumps[at].capacity for at in on}
        self._fastest = sum(self._draws.values()) + self._capacity_of_others
        if on:  # a pump that has been off has no turns to catch up on
            least = self._turns[self._order[0]]
            self._turns = {at: max(turns, least) for at, turns in self._turns.items()}

    def safe_seconds(self) -> float:
        """Return for how long the pumps surely have water, even if nothing more flows in."""
        if not self._order or (self._limited and len(self._order) + len(self._others) == 1):
            return math.inf
        return self._volume() / self._fastest / _RUN_ON

    def cut_out(self, settings: list[float], seconds: int) -> None:
        """Set to zero the `settings` of pumps that would lack water within `seconds`."""
        depth = self._depth()
        if depth > _NEVER_ABOVE * (self._node.full_depth or math.inf):
            return
        others = sum([flow() for flow in self._other_flows])
        spare = self._water(depth) / (_RUN_ON * seconds) - others
        # A junction that SWMM finds about to run dry gives its whole inflow to each pump.
        spare += self._inflow() if self._node.kind == "storage" else 0
        first = self._order[0]
        for at in self._order:
            spare -= self._draws[at]
            runs_alone = at == first and self._limited and not others
            if spare < 0 and not runs_alone:
                settings[at] = 0.0
        if spare < 0:
            self._turns[first] += seconds / self._draws[first]

    def _water(self, depth: float) -> float:
        """Return the m³ that the pumps can draw on, with those in the ends of the conduits."""
        in_conduits = sum([water(depth) for water in self._conduit_ends])
        return max(self._volume() + in_conduits, self._least_area * depth)


def _reader(simulation: Simulation, units: Units, quantity: Quantity) -> Callable[[], float]:
    read, factor = connect(quantity, simulation, units)
    return lambda: read() * factor
