"""Looking up a conduit's cross-section. A `row` is a depth in steps of its table, whole or not."""

import math

import numpy as np

from swmm_gym.simulator.twin.kernels.jit import inlined
from swmm_gym.simulator.twin.records import ROWS, Record

# SWMM lifts its limit on the flow once the upper end is full. Here the limit rises this many times
# the full flow for each further height of the conduit, so that Newton's method meets no jump.
_RELEASE = 8.0


@inlined
def _between(low: float, high: float, share: float) -> tuple[float, float]:
    """Return the value at a share of the way, and the difference between the two."""
    return low + share * (high - low), high - low


@inlined
def wetted_area(conduit: Record, table: np.ndarray, row: float) -> float:
    """Return that of all barrels. It is never quite zero."""
    at = int(row)
    return _between(table[at].area, table[at + 1].area, row - at)[0] * conduit.barrels + 1e-6


@inlined
def conveyance_at(table: np.ndarray, row: float) -> tuple[float, float]:
    at = int(row)
    return _between(table[at].conveyance, table[at + 1].conveyance, row - at)


@inlined
def critical_flow_at(table: np.ndarray, row: float) -> tuple[float, float]:
    at = int(row)
    return _between(table[at].critical_flow, table[at + 1].critical_flow, row - at)


@inlined
def brink_depth(conduit: Record, table: np.ndarray, flow: float) -> float:
    """Return the depth at an end from which water falls: the lesser of normal and critical."""
    row = _row_of_flow(flow, conduit.conveyance * conduit.root_slope * table[ROWS].normal_flow)
    at = int(row)
    level = _between(table[at].normal_depth, table[at + 1].normal_depth, row - at)[0]
    if not conduit.normal_outfall:
        row = _row_of_flow(flow, conduit.barrels * table[ROWS].critical_flow)
        at = int(row)
        level = min(
            level, _between(table[at].critical_depth, table[at + 1].critical_depth, row - at)[0]
        )
    return level * conduit.height


@inlined
def _row_of_flow(flow: float, greatest: float) -> float:
    return math.sqrt(flow / greatest) * ROWS if 0 <= flow < greatest else ROWS


@inlined
def row_of_depth(conduit: Record, depth: float) -> float:
    """Written so that not even a depth that is no number leads outside the table."""
    return depth * ROWS / conduit.height if 0 <= depth < conduit.height else ROWS


@inlined
def flow_limit(
    conduit: Record, table: np.ndarray, depth: float, normal: float, critical: float
) -> tuple[float, float]:
    """Return the greater of these multiples of the normal and the critical flow, and its slope."""
    row = row_of_depth(conduit, depth)
    at, scale = int(row), normal * conduit.conveyance * conduit.root_slope
    flow, slope = _between(
        table[at].normal_flow * scale, table[at + 1].normal_flow * scale, row - at
    )
    if critical:
        other, other_slope = critical_flow_at(table, row)
        scale = critical * conduit.barrels
        if (other + 1e-9 * other_slope) * scale > flow + 1e-9 * slope:  # when dry, the steeper
            flow, slope = other * scale, other_slope * scale
    if row < ROWS:
        return flow, slope * ROWS / conduit.height
    slope = flow * _RELEASE / conduit.height
    return flow + slope * (depth - conduit.height), slope
