"""Single quantities read from a running solver through ctypes, which is ten times quicker than
PySWMM and, unlike its statistics, leaks no memory."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from swmm_gym.engine.run import Run
from swmm_gym.model.network import Link, Node, Pollutant
from swmm_gym.model.units import UNITS, Units

SETTING, NODE_VOLUME = 407, 305
# quantity: (code of swmm_getValue, dimension)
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
# quantity: (function that fills an array of doubles, position in it, dimension)
_COUNTERS = {
    "node_flooded": ("swmm_getNodeStats", 4, "volume"),
    "node_received": ("swmm_getNodeTotalInflow", 0, "volume"),
    "pump_volume": ("swmm_getPumpStats", 4, "volume"),
    "pump_energy": ("swmm_getPumpStats", 5, "none"),
}
_LINK_VOLUME, _NODE_QUALITY, _POLLUTANTS = 2, 0, 4
_FIRST_NODE, _SURFACE_AT_FIRST_NODE, _SURFACE_AT_SECOND_NODE = 401, 3, 4
_PUMP_STARTS_OFFSET = 64  # bytes
Statistics = ctypes.c_double * 32  # room for the largest of the solver's structs


class Meter(NamedTuple):
    """A quantity of one element. Past participles and pump figures count from the start."""

    quantity: str
    element: Node | Link
    pollutant: Pollutant | None = None


class _OutfallStatistics(ctypes.Structure):
    _fields_ = (
        ("flows", ctypes.c_double * 2),
        ("loads", ctypes.POINTER(ctypes.c_double)),
        ("periods", ctypes.c_int),
    )


def connect(meter: Meter, run: Run, units: Units) -> tuple[Callable[[], float], float]:
    """Return a function that reads `meter` while `run` lasts, and the factor from it to SI."""
    quantity, element, pollutant = meter
    if quantity in ("node_flooding", "node_flooded") and getattr(element, "under_inlet", False):
        return float, 1.0
    if quantity in _VALUES:
        code, dimension = _VALUES[quantity]
        return partial(run.api.swmm_getValue, code, element.index), getattr(units, dimension)
    if quantity in _COUNTERS:
        return connect_total(quantity, [element], run, units)
    if quantity == "node_filling" and isinstance(element, Node):
        measure = "node_volume" if element.full_volume else "node_depth"
        read, factor = connect(Meter(measure, element), run, units)
        return read, factor / (element.full_volume or element.full_depth)
    if quantity == "pump_starts":
        return partial(_pump_starts, run.api, element.index), 1.0
    if quantity == "link_volume":
        return _result(run.api.swmm_getLinkResult, element.index, _LINK_VOLUME), units.volume
    assert pollutant is not None
    if quantity == "node_concentration":
        return partial(_concentration, run.api, element.index, pollutant.index), 1.0
    if pollutant.unit.startswith("#"):  # as the logarithm of count per litre times ft³
        litres = UNITS["CFS"].volume * 1000
        return lambda: 10 ** _load(run.api, element.index, pollutant.index) - 1, litres
    return partial(_load, run.api, element.index, pollutant.index), units.mass


def connect_total(
    quantity: str, elements: Sequence[Node | Link], run: Run, units: Units
) -> tuple[Callable[[], float], float]:
    """Like `connect`, for a counter summed over elements."""
    name, position, dimension = _COUNTERS[quantity]
    fill, statistics = getattr(run.api, name), Statistics()
    indexes, pointer = [element.index for element in elements], ctypes.byref(statistics)

    def read() -> float:
        total = 0.0
        for index in indexes:
            fill(index, pointer)
            total += statistics[position]
        return total

    return read, getattr(units, dimension)


def surface_at(node: Node, conduit: Link, run: Run, units: Units) -> Callable[[], float]:
    """Return a function that reads the water surface, in m², that a conduit adds to a node."""
    # The solver turns a conduit round if it runs uphill.
    is_first = run.api.swmm_getValue(_FIRST_NODE, conduit.index) == node.index
    code = _SURFACE_AT_FIRST_NODE if is_first else _SURFACE_AT_SECOND_NODE
    read = _result(run.api.swmm_getLinkResult, conduit.index, code)
    return lambda: read() * units.length**2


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
