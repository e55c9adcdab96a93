"""Outlets: a rating of the depth above the crest, or of the difference in head."""

import numpy as np

from swmm_gym.simulator.twin.kernels.curves import look_up
from swmm_gym.simulator.twin.kernels.jit import kernel
from swmm_gym.simulator.twin.records import NONE, LinkKind, Record

_ONSET = 0.005  # m over which the flow sets in, as a rating need not start at zero


@kernel
def outlet_flow(
    outlet: Record, curves: np.ndarray, points: np.ndarray, upper: float, lower: float
) -> float:
    """Return the flow from the `upper` head to the `lower`."""
    drop = upper - max(lower, outlet.floor1)
    head = drop if outlet.kind == LinkKind.HEAD_OUTLET else upper - outlet.floor1
    if outlet.curve == NONE:
        flow = outlet.coefficient * head**outlet.exponent
    else:
        flow = look_up(curves[outlet.curve], points, head)
    return outlet.setting * flow * min(drop / _ONSET, 1.0)
