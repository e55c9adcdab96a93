"""Orifices: a weir's flow until the opening is covered, and then an orifice's."""

import math

from swmm_gym.simulator.twin.kernels.gates import drowned_share, flap_loss, root
from swmm_gym.simulator.twin.kernels.jit import kernel
from swmm_gym.simulator.twin.records import GRAVITY, LinkKind, Record

_SHARP_CREST = 0.414  # a weir's coefficient, in the form of an orifice's


@kernel
def _open_area(orifice: Record) -> float:
    if not orifice.circular:
        return orifice.width * orifice.height * orifice.setting
    angle = 2 * math.acos(1 - 2 * orifice.setting)
    return orifice.height**2 / 8 * (angle - math.sin(angle))


@kernel
def orifice_flow(orifice: Record, upper: float, lower: float) -> float:
    """Return the flow from the `upper` head to the `lower`, which is above the crest or not."""
    crest, opening, area = orifice.floor1, orifice.height * orifice.setting, _open_area(orifice)
    if orifice.kind == LinkKind.BOTTOM_ORIFICE:
        width = orifice.width
        radius = opening / 4 if orifice.circular else opening * width / (2 * (opening + width))
        covered_at = head_when_covered = orifice.coefficient / _SHARP_CREST * radius
        head = depth = upper - max(lower, crest)
    else:
        covered_at, head_when_covered = opening, opening / 2
        depth = upper - crest
        head = depth if depth < opening else upper - max(lower, crest + opening / 2)
    if head <= 0 or area <= 0:
        return 0.0
    scale, is_covered = orifice.coefficient * area * math.sqrt(2 * GRAVITY), depth >= covered_at

    flow = loss = 0.0
    for _ in range(2 if orifice.flap else 1):
        loss = flap_loss(flow / area, head) if flow else 0.0
        if is_covered:
            flow = scale * root(max(head - loss, 0.0))
        else:
            filled = max(depth - loss, 0.0) / covered_at
            flow = scale * math.sqrt(head_when_covered * filled) * filled
    return flow if is_covered else flow * drowned_share(upper - crest, lower - crest, 1.5)
