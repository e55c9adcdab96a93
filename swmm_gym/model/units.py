"""Factors from a model's units to SI."""

from typing import NamedTuple

MM_PER_INCH = 25.4
_FOOT = 0.3048
_GALLON = 3.785411784e-3
_POUND = 0.45359237


class Units(NamedTuple):
    """Multiply a solver value by the factor for its dimension."""

    flow: float  # to m³/s
    length: float = 1.0  # to m
    volume: float = 1.0  # to m³
    rain: float = 1.0  # to mm
    mass: float = 1.0  # to kg
    none: float = 1.0


def _us(flow: float) -> Units:
    return Units(flow, _FOOT, _FOOT**3, MM_PER_INCH, _POUND)


UNITS = {
    "CFS": _us(_FOOT**3),
    "GPM": _us(_GALLON / 60),
    "MGD": _us(_GALLON * 1e6 / 86400),
    "CMS": Units(1.0),
    "LPS": Units(1e-3),
    "MLD": Units(1e3 / 86400),
}
