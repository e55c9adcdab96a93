"""Looking up curves and time series."""

import numpy as np

from swmm_gym.simulator.twin.kernels.jit import kernel
from swmm_gym.simulator.twin.records import Record


@kernel
def look_up(curve: Record, points: np.ndarray, x: float) -> float:
    """Interpolate between a curve's points, and hold its values beyond its ends."""
    low, high = curve.first, curve.last
    if x <= points[low].x:
        return points[low].y
    if x >= points[high].x:
        return points[high].y
    while high - low > 1:
        middle = (low + high) // 2
        if points[middle].x <= x:
            low = middle
        else:
            high = middle
    share = (x - points[low].x) / (points[high].x - points[low].x)
    return points[low].y + share * (points[high].y - points[low].y)
