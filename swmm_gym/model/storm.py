"""Rain that replaces a model's own."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from swmm_gym.model.units import MM_PER_INCH

RainUnit = Literal["mm/h", "mm", "in/h", "in"]


@dataclass(frozen=True, eq=False)
class Storm:
    """Rain on a regular grid: a row for each interval and a column for each of a model's gages.

    Values keep the unit of their source, so that the solver gets the numbers that were measured.
    """

    values: np.ndarray
    unit: RainUnit
    interval: int  # s
    recorded_at: datetime | None = None

    @property
    def seconds(self) -> int:
        return len(self.values) * self.interval

    @property
    def depths(self) -> np.ndarray:
        """The rain of each interval at each gage, in mm."""
        hours = self.interval / 3600 if self.unit.endswith("/h") else 1.0
        return self.values * hours * (MM_PER_INCH if self.unit.startswith("in") else 1.0)
