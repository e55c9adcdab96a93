"""All curves and time series that the kernels look up, in one array."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from swmm_gym.simulator.twin.records import CURVE, POINT


class CurvePool:
    def __init__(self, curves: Iterable[np.ndarray] = ()) -> None:
        self.curves = list(curves)

    def add(self, x: ArrayLike, y: ArrayLike) -> int:
        """Add a curve whose `x` does not fall, and return its number."""
        points = np.zeros(np.size(x), POINT)
        points["x"], points["y"] = x, y
        self.curves.append(points)
        return len(self.curves) - 1

    def copy(self) -> "CurvePool":
        return CurvePool(self.curves)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the `curves` and `points` of a `System`."""
        edges = np.cumsum([0, *map(len, self.curves)])
        curves = np.zeros(len(self.curves), CURVE)
        curves["first"], curves["last"] = edges[:-1], edges[1:] - 1
        return {"curves": curves, "points": np.concatenate([np.zeros(0, POINT), *self.curves])}
