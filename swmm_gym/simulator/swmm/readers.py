"""Single quantities read from a running solver through ctypes, which is ten times quicker than
PySWMM and, unlike its statistics, leaks no memory."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial

from swmm_gym.model.network import Link, Node
from swmm_gym.model.units import UNITS, Units
from swmm_gym.simulator.readings import Kind, Quantity
from swmm_gym.simulator.swmm.simulation import Simulation

SETTING, NODE_VOLUME = 407, 305
# kind: (code of swmm_getValue, dimension)
_VALUES = {
    "node_depth": (303, "length"),
    "node_head": (304, "length"),
    "node_volume": (NODE_VOLUME, "volume"),
    "node_lateral_inflow": (306, "flow"),
    "node_inflow": (307, "flow"),
    "node_flooding": (308, "flow"),
    "link_setting": (SETTING, "none"),
    "link_flow": (410, "flow"),
    "link_depth": (411, "length"),
}
# kind: (function that fills an array of doubles, position in it, dimension)
_COUNTERS = {
    "node_flooded": ("swmm_getNodeStats", 4, "volume"),
    "node_received": ("swmm_getNodeTotalInflow", 0, "volume"),
    "link_passed": ("swmm_getPumpStats", 4, "volume"),  # the solver counts it for pumps alone
    "pump_energy": ("swmm_getPumpStats", 5, "none"),
}
_LINK_VOLUME, _NODE_QUALITY, _POLLUTANTS = 2, 0, 4
_FIRST_NODE, _LINKS = 401, 3
_OFFSETS, _SURFACES = (0, 1), (3, 4)  # at a conduit's first node, and at its second
_PUMP_STARTS_OFFSET = 64  # bytes
Statistics = ctypes.c_double * 32  # room for the largest of the solver's structs
Reader = tuple[Callable[[], float], float]  # a function that reads a value, and its factor to SI


class _OutfallStatistics(ctypes.Structure):
    _fields_ = (
        ("flows", ctypes.c_double * 2),
        ("loads", ctypes.POINTER(ctypes.c_double)),
        ("periods", ctypes.c_int),
    )


def zero() -> float:
    """Read a quantity that is always nothing."""
    return 0.0


def connect(quantity: Quantity, simulation: Simulation, units: Units) -> Reader:
    """Return a reader of the solver's own figure, for as long as `simulation` lasts."""
    kind, element, pollutant = quantity
    api, index = simulation.api, element.index
    if kind in ("node_flooding", "node_flooded") and getattr(element, "under_inlet", False):
        return zero, 1.0
    if kind in _VALUES:
        code, dimension = _VALUES[kind]
        return partial(api.swmm_getValue, code, index), getattr(units, dimension)
    if kind in _COUNTERS:
        return connect_total(kind, [element], simulation, units)
    if kind == "node_filling" and isinstance(element, Node):
        measure: Kind = "node_volume" if element.full_volume else "node_depth"
        read, factor = connect(Quantity(measure, element), simulation, units)
        return read, factor / (element.full_volume or element.full_depth)
    if kind == "pump_starts":
        return partial(_pump_starts, api, index), 1.0
    if kind == "link_volume":
        return _result(api.swmm_getLinkResult, index, _LINK_VOLUME), units.volume
    assert pollutant is not None
    if kind == "node_concentration":
        return partial(_concentration, api, index, pollutant.index), 1.0
    if pollutant.unit.startswith("#"):  # as the logarithm of count per litre times ft³
        litres = UNITS["CFS"].volume * 1000
        return lambda: 10 ** _load(api, index, pollutant.index) - 1, litres
    return partial(_load, api, index, pollutant.index), units.mass


def connect_total(
    kind: Kind, elements: Sequence[Node | Link], simulation: Simulation, units: Units
) -> Reader:
    """Like `connect`, for a counter summed over elements."""
    name, position, dimension = _COUNTERS[kind]
    if name == "swmm_getNodeStats" and not simulation.api.swmm_getCount(_LINKS):
        return zero, 1.0  # the solver keeps no such statistics, and would crash
    fill, statistics = getattr(simulation.api, name), Statistics()
    indexes, pointer = [element.index for element in elements], ctypes.byref(statistics)

    def read() -> float:
        total = 0.0
        for index in indexes:
            fill(index, pointer)
            total += statistics[position]
        return total

    return read, getattr(units, dimension)


def water_in_end(
    conduit: Link, node: Node, simulation: Simulation, units: Units
) -> Callable[[float], float]:
    """Return a function from a node's depth to the m³, at least, that a conduit holds for it."""
    # The solver turns a conduit round if it runs uphill.
    end = 0 if simulation.api.swmm_getValue(_FIRST_NODE, conduit.index) == node.index else 1
    offset = simulation.link_parameter(_OFFSETS[end], conduit.index) * units.length
    surface = _result(simulation.api.swmm_getLinkResult, conduit.index, _SURFACES[end])
    return lambda depth: surface() * units.length**2 * max(depth - offset, 0) / 2


def _result(function: Callable[..., int], index: int, code: int) -> Callable[[], float]:
    value = ctypes.c_double()
    pointer = ctypes.byref(value)

    def read() -> float:
        function(index, code, pointer)
        return value.value

    return read


def _pump_starts(api: ctypes.PyDLL, pump: int) -> float:
    statistics = Statistics()
    api.swmm_getPumpStats(pump, statistics)
    return ctypes.c_int.from_buffer(statistics, _PUMP_STARTS_OFFSET).value


def _concentration(api: ctypes.PyDLL, node: int, pollutant: int) -> float:
    values, count = ctypes.POINTER(ctypes.c_double)(), ctypes.c_int()
    api.swmm_getNodePollut(node, _NODE_QUALITY, ctypes.byref(values), ctypes.byref(count))
    value = values[pollutant]
    api.swmm_freeMemory(values)
    return value


def _load(api: ctypes.PyDLL, outfall: int, pollutant: int) -> float:
    count = ctypes.c_int()
    api.swmm_countObjects(_POLLUTANTS, ctypes.byref(count))
    loads = (ctypes.c_double * count.value)()  # the solver crashes unless it is given the room
    api.swmm_getOutfallStats(outfall, ctypes.byref(_OutfallStatistics(loads=loads)))
    return loads[pollutant]
