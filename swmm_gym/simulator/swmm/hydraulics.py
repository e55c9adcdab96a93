"""What the solver has made of a model's nodes and links once it has started it, in SI.

It has by then converted offsets, raised crests, turned uphill conduits round, and read the hotstart
file. Another simulator that starts from here need not repeat any of that.
"""

from contextlib import closing
from typing import NamedTuple

from swmm_gym.model.model import Model
from swmm_gym.model.network import Link, Node
from swmm_gym.model.working_copy import for_episode, working_copy
from swmm_gym.simulator.readings import Kind, Quantity
from swmm_gym.simulator.swmm.readers import connect
from swmm_gym.simulator.swmm.simulation import Simulation

_FIRST_NODE, _SECOND_NODE, _LENGTH, _SLOPE = 401, 402, 403, 404
_SURCHARGE_DEPTH, _PONDED_AREA = 2, 3
_OFFSETS, _FLOW_LIMIT, _LOSSES = (0, 1), 3, (4, 5, 6)


class StartedNode(NamedTuple):
    surcharge_depth: float
    ponded_area: float  # 0 unless it ponds
    depth: float
    concentrations: list[float]


class StartedLink(NamedTuple):
    """The first end is the higher one of a conduit, whichever way the model draws it."""

    ends: tuple[int, int]  # positions among the network's nodes
    direction: int  # -1 if it has been turned round
    offsets: tuple[float, float]
    length: float
    slope: float
    flow_limit: float  # 0 for none
    minor_losses: list[float]  # at the first end, at the second, and on the way
    flow: float  # from the first end to the second
    setting: float


def started_elements(model: Model) -> tuple[list[StartedNode], list[StartedLink]]:
    source, network = model.source, model.network
    inp = for_episode(working_copy(source, owned=()), source, model.own_episode)
    with closing(Simulation(inp, source)) as simulation:
        nodes = [_node(node, simulation, model) for node in network.nodes]
        return nodes, [_link(link, simulation, model) for link in network.links]


def _node(node: Node, simulation: Simulation, model: Model) -> StartedNode:
    length = model.source.units.length
    area = simulation.node_parameter(_PONDED_AREA, node.index) * length**2
    return StartedNode(
        surcharge_depth=simulation.node_parameter(_SURCHARGE_DEPTH, node.index) * length,
        ponded_area=area if node.ponds else 0.0,
        depth=_read(Quantity("node_depth", node), simulation, model),
        concentrations=[
            _read(Quantity("node_concentration", node, pollutant), simulation, model)
            for pollutant in model.network.pollutants
        ],
    )


def _link(link: Link, simulation: Simulation, model: Model) -> StartedLink:
    units, index = model.source.units, link.index
    first, second = (int(simulation.value(code, index)) for code in (_FIRST_NODE, _SECOND_NODE))
    direction = 1 if first == model.network.nodes.find(link.upstream).index else -1
    offset, other_offset = (simulation.link_parameter(code, index) for code in _OFFSETS)

    def read(kind: Kind) -> float:
        return _read(Quantity(kind, link), simulation, model)

    return StartedLink(
        ends=(first, second),
        direction=direction,
        offsets=(offset * units.length, other_offset * units.length),
        length=simulation.value(_LENGTH, index) * units.length,
        slope=abs(simulation.value(_SLOPE, index)),
        flow_limit=simulation.link_parameter(_FLOW_LIMIT, index) * units.flow,
        minor_losses=[simulation.link_parameter(code, index) for code in _LOSSES],
        flow=read("link_flow") * direction,
        setting=read("link_setting"),
    )


def _read(quantity: Quantity, simulation: Simulation, model: Model) -> float:
    read, factor = connect(quantity, simulation, model.source.units)
    return read() * factor
