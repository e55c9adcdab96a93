"""Refusing numbers that are readable but cannot be rain."""

from collections.abc import Iterable

import numpy as np

from swmm_gym.errors import RainError
from swmm_gym.model.storm import Storm
from swmm_gym.records.grid import Readings

_RISES_OF_A_TOTAL = 8  # real rain does not rise this often without once falling


def check_plausible(readings: Readings, events: Iterable[Storm]) -> None:
    for column in readings.values.T:
        changes = np.diff(column[~np.isnan(column)])
        if (changes > 0).sum() >= _RISES_OF_A_TOTAL and not (changes < 0).any():
            raise RainError(
                "the values never fall, as in a running total; give each interval's own rain "
                "(if they are that, end the file with a dry row)"
            )
    for event in events:
        depth, hours = event.depths.sum(axis=0).max(), event.seconds / 3600
        if depth > 500 * max(hours, 4) ** 0.5:  # above any rain ever measured
            raise RainError(
                f"the event of {event.recorded_at} has {depth:,.0f} mm in {hours:.3g} h, which is "
                "not rain; check the column and its unit, and that it is no running total"
            )
