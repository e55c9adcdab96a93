"""Weirs. A V-notch is a trapezoid with no bottom, and a setting below 1 raises the crest."""

import math

import numpy as np

from swmm_gym.simulator.twin.kernels.curves import look_up
from swmm_gym.simulator.twin.kernels.gates import drowned_share, flap_loss, root
from swmm_gym.simulator.twin.kernels.jit import kernel
from swmm_gym.simulator.twin.records import NONE, LinkKind, Record


@kernel
def _free_flows(
    weir: Record, curves: np.ndarray, points: np.ndarray, depth: float, sideways: bool
) -> tuple[float, float]:
    """Return the flows over the level part of the crest, and over its sloping sides."""
    coefficient = weir.coefficient
    if weir.curve != NONE:
        coefficient = look_up(curves[weir.curve], points, depth)
    width = weir.width + 2 * weir.side_slope * (1 - weir.setting) * weir.height
    width = max(width - 0.1 * weir.contractions * depth, 0.0)
    if sideways:
        return coefficient * width**0.83 * depth**1.67, 0.0
    is_whole_notch = weir.width == 0 and weir.setting == 1
    side_coefficient = coefficient if is_whole_notch else weir.side_coefficient
    per_width = depth * math.sqrt(depth)
    return coefficient * width * per_width, side_coefficient * weir.side_slope * depth * per_width


@kernel
def _open_area(weir: Record, depth: float) -> float:
    raised = (1 - weir.setting) * weir.height
    return depth * (weir.width + weir.side_slope * (2 * raised + depth))


@kernel
def _road_flow(
    road: Record, curves: np.ndarray, points: np.ndarray, upper: float, lower: float
) -> float:
    depth, coefficient = upper - road.floor1, road.coefficient
    if road.curve != NONE:
        drowned = look_up(curves[road.drowning_curve], points, (lower - road.floor1) / depth)
        coefficient = look_up(curves[road.curve], points, depth) * drowned
    # SWMM's formula does not stop at equal heads.
    return coefficient * road.width * depth**1.5 * min((upper - lower) / 0.01, 1.0)


@kernel
def weir_flow(
    weir: Record, curves: np.ndarray, points: np.ndarray, upper: float, lower: float, forward: bool
) -> float:
    """Return the flow from the `upper` head to the `lower`."""
    if weir.kind == LinkKind.ROADWAY:
        return _road_flow(weir, curves, points, upper, lower)
    opening = weir.setting * weir.height
    crest = weir.floor1 + weir.height - opening
    if upper <= crest:
        return 0.0
    is_side_weir, depth = weir.kind == LinkKind.SIDE_WEIR, min(upper - crest, opening)
    is_orifice = upper - crest >= opening and weir.surcharges
    sideways = is_side_weir and (forward or is_orifice)
    middle, sides = _free_flows(weir, curves, points, depth, sideways)
    if is_orifice:
        head = upper - max(lower, crest + opening / 2)
        scale = (middle + sides) / math.sqrt(opening / 2)
        if weir.flap:
            head -= flap_loss(scale * root(head) / _open_area(weir, depth), opening)
        return scale * root(max(head, 0.0))
    if weir.flap:
        depth -= flap_loss((middle + sides) / _open_area(weir, depth), depth)
        middle, sides = _free_flows(weir, curves, points, max(depth, 0.0), sideways)
    flow = middle * drowned_share(upper - crest, lower - crest, 5 / 3 if is_side_weir else 1.5)
    return flow + sides * drowned_share(upper - crest, lower - crest, 2.5) if sides else flow
