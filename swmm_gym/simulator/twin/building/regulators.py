"""The records of orifices, weirs and outlets."""

import math

import numpy as np

from swmm_gym.model.network import Link
from swmm_gym.simulator.twin.building.curves import CurvePool
from swmm_gym.simulator.twin.building.facts import Facts, number
from swmm_gym.simulator.twin.records import FOOT, LinkKind, Record

# The FHWA's charts for water over a road, in feet: the coefficient by the depth, the same by the
# depth over the road's width where that exceeds 0.15, and its factor by the share that is drowned.
_ROADS = {
    "PAVED": (
        ([0, 0.2, 0.7, 4], [2.85, 2.95, 3.03, 3.05]),
        ([0.15, 0.25], [3.05, 3.1]),
        ([0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 1], [1, 0.98, 0.92, 0.85, 0.8, 0.7, 0.4]),
    ),
    "GRAVEL": (
        ([0, 0.5, 1.5, 2, 2.5, 4], [2.5, 2.7, 2.9, 2.98, 3.02, 3.05]),
        ([0.15, 0.3], [2.95, 3.1]),
        ([0.75, 0.8, 0.86, 0.9, 0.94, 0.98, 1], [1, 0.985, 0.93, 0.87, 0.7, 0.5, 0.24]),
    ),
}


def describe_orifice(element: Record, orifice: Link, facts: Facts) -> None:
    row, shape = facts.row(orifice), facts.shape(orifice)
    element["kind"] = LinkKind.BOTTOM_ORIFICE if row.says(3, "BOTTOM") else LinkKind.SIDE_ORIFICE
    element["coefficient"], element["flap"] = number(row, 5), row.says(6, "YES")
    element["circular"], element["width"] = (
        shape.says(1, "CIRC"),
        number(shape, 3) * facts.units.length,
    )
    element["close_time"] = orifice.close_time


def describe_weir(element: Record, weir: Link, facts: Facts, pool: CurvePool) -> None:
    row, shape, length = facts.row(weir), facts.shape(weir), facts.units.length
    to_si = math.sqrt(length)
    element["kind"] = LinkKind.SIDE_WEIR if row.says(3, "SIDE") else LinkKind.WEIR
    element["coefficient"], element["side_coefficient"] = (
        number(row, 5) * to_si,
        number(row, 8) * to_si,
    )
    element["flap"], element["surcharges"] = row.says(6, "YES"), not row.says(9, "NO")
    width = number(shape, 3) * length
    if row.says(3, "V-NOTCH"):
        element["side_slope"] = width / weir.full_depth / 2
    elif row.says(3, "TRAPEZOIDAL"):
        element["width"], element["side_slope"] = width, (number(shape, 4) + number(shape, 5)) / 2
    else:
        element["width"], element["contractions"] = width, number(row, 7)
    if row.says(3, "ROADWAY"):
        _describe_road(element, row.word(11).upper(), number(row, 10) * length, pool)
    elif row.word(12) and not row.says(12, "*"):
        element["curve"] = pool.add(*facts.curve(row.word(12), length, to_si))


def describe_outlet(element: Record, outlet: Link, facts: Facts, pool: CurvePool) -> None:
    row, units = facts.row(outlet), facts.units
    by_head = row.word(4).upper().endswith("/HEAD")
    element["kind"] = LinkKind.HEAD_OUTLET if by_head else LinkKind.DEPTH_OUTLET
    if row.says(4, "TABULAR"):
        element["curve"] = pool.add(*facts.curve(row.word(5), units.length, units.flow))
        element["flap"] = row.says(6, "YES")
    else:
        element["exponent"] = number(row, 6)
        element["coefficient"] = number(row, 5) * units.flow / units.length ** number(row, 6)
        element["flap"] = row.says(7, "YES")


def _describe_road(element: Record, surface: str, road_width: float, pool: CurvePool) -> None:
    element["kind"] = LinkKind.ROADWAY
    if surface in _ROADS and road_width:
        shallow, deep, drowned = _ROADS[surface]
        depths = np.linspace(0, 3, 61)
        ratios = depths / road_width
        coefficients = np.where(
            ratios > 0.15, np.interp(ratios, *deep), np.interp(depths / FOOT, *shallow)
        )
        element["curve"] = pool.add(depths, coefficients * math.sqrt(FOOT))
        element["drowning_curve"] = pool.add(*drowned)
