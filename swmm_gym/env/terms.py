"""The costs that rewards are made of. Each is non-negative and accumulated over one step."""

from collections.abc import Callable, Iterable

from swmm_gym.config import Config
from swmm_gym.engine.meters import Meter
from swmm_gym.engine.panel import ENERGY, FLOODED, TIME, Panel, State
from swmm_gym.errors import ConfigError
from swmm_gym.model.network import Link, Network, Node

Term = Callable[[State, State], float]
# The part of an element's cost that counts. None counts everything.
Share = Callable[[Node | Link], float] | None


def nothing(before: State, now: State) -> float:
    """A term with nothing to count, which a step need not call."""
    return 0.0


class Terms:
    """Builds each term by its name in `reward_weights`."""

    def __init__(self, config: Config, panel: Panel, share: Share = None) -> None:
        self._config, self._panel, self._share = config, panel, share
        self._network = panel.engine.network

    def flooding(self) -> Term:
        """m³ that left the network at nodes."""
        if not self._share:
            return lambda before, now: now[FLOODED] - before[FLOODED]
        return self._increase((Meter("node_flooded", node), 1) for node in self._network.nodes)

    def energy(self) -> Term:
        """kWh used by pumps."""
        if not (pumps := [link for link in self._network.links if link.kind == "pump"]):
            return nothing
        if not self._share:
            return lambda before, now: now[ENERGY] - before[ENERGY]
        return self._increase((Meter("pump_energy", pump), 1) for pump in pumps)

    def overflow(self) -> Term:
        """m³ through the chosen outfalls, each with its weight."""
        outfalls = overflow_outfalls(self._config, self._network)
        return self._increase((Meter("node_received", n), weight) for n, weight in outfalls.items())

    def pollutant_load(self) -> Term:
        """kg through the overflow outfalls, or through all outfalls if none are chosen."""
        everywhere = [node for node in self._network.nodes if node.kind == "outfall"]
        return self._increase(
            (
                Meter(
                    "outfall_discharged", node, self._network.pollutants.find(name, "pollutants")
                ),
                w,
            )
            for name, w in self._config.pollutants.items()
            for node in overflow_outfalls(self._config, self._network) or everywhere
        )

    def level_deviation(self) -> Term:
        """Metre-hours between depths and their targets."""
        find, where = self._network.nodes.find, "target_levels"
        targets = {find(name, where): depth for name, depth in self._config.target_levels.items()}
        levels = self._slots(
            (Meter("node_depth", node), node.checked_depth(targets[node], where))
            for node in targets
        )

        def cost(before: State, now: State) -> float:
            ends = 0.0
            for slot, target, share in levels:
                ends += share * (abs(before[slot] - target) + abs(now[slot] - target))
            return ends * (now[TIME] - before[TIME]) / 7200

        return cost if levels else nothing

    def flow_excess(self) -> Term:
        """m³ by which the step's mean flows exceed their limits."""
        network, config = self._network, self._config
        links = {network.links.find(k, "flow_limits"): v for k, v in config.flow_limits.items()}
        nodes = {network.nodes.find(k, "inflow_limits"): v for k, v in config.inflow_limits.items()}
        counted = self._slots((Meter("node_received", node), nodes[node]) for node in nodes)
        counted += self._slots(
            (Meter("pump_volume" if link.kind == "pump" else "link_passed", link), limit)
            for link, limit in links.items()
        )

        def cost(before: State, now: State) -> float:
            seconds, excess = now[TIME] - before[TIME], 0.0
            for slot, limit, share in counted:
                excess += share * max(now[slot] - before[slot] - limit * seconds, 0)
            return excess

        return cost

    def movement(self) -> Term:
        """Changes of setting, where 1 is a full stroke."""
        agents = self._panel.engine.agents.values()
        links = self._slots((Meter("link_setting", agent.link), 1) for agent in agents)
        return lambda before, now: sum([share * abs(now[i] - before[i]) for i, _, share in links])

    def _increase(self, weighted: Iterable[tuple[Meter, float]]) -> Term:
        counters = [(slot, weight * share) for slot, weight, share in self._slots(weighted)]
        return lambda before, now: sum([weight * (now[i] - before[i]) for i, weight in counters])

    def _slots(self, items: Iterable[tuple[Meter, float]]) -> list[tuple[int, float, float]]:
        """Give each meter that counts its slot, its figure and its share."""
        shared = ((*item, self._share(item[0].element) if self._share else 1) for item in items)
        return [
            (self._panel.slot(meter), figure, share) for meter, figure, share in shared if share
        ]


def overflow_outfalls(config: Config, network: Network) -> dict[Node, float]:
    find = network.nodes.find
    outfalls = {find(name, "overflow_outfalls"): w for name, w in config.overflow_outfalls.items()}
    for node in outfalls:
        if node.kind != "outfall":
            raise ConfigError(f"overflow_outfalls: {node.id!r} is a {node.kind}, not an outfall")
    return outfalls
