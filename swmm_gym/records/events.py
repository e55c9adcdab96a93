"""Cutting a rain record into events."""

import numpy as np

from swmm_gym.errors import RainError
from swmm_gym.model.storm import Storm
from swmm_gym.records.grid import Grid
from swmm_gym.records.times import to_datetime

_MAX_VALUES = 50_000_000  # 400 MB
_ROUNDING_MM = 1e-9  # ten tips of 0.2 mm must reach 2 mm


def split_events(grid: Grid, min_dry_h: float, min_depth_mm: float) -> tuple[Storm, ...]:
    """Return the events that are deep enough and clear of gaps."""
    times, interval = grid.times, grid.interval
    if not len(times):
        raise RainError("no event, as no value is above zero")
    min_dry = max(round(min_dry_h * 3600.0, 3), 1.0)  # adjacent wet intervals always stay together
    firsts = np.flatnonzero(np.r_[True, np.diff(times) - interval >= min_dry])
    lasts = np.r_[firsts[1:], len(times)] - 1
    starts, ends = times[firsts], times[lasts] + interval

    wet_depths = Storm(grid.values, grid.unit, interval).depths.mean(axis=1)
    depths = np.add.reduceat(wet_depths, firsts)
    deep = depths >= min_depth_mm - _ROUNDING_MM
    if not deep.any():
        raise RainError(
            f"no event reaches {min_depth_mm:g} mm, the deepest has {depths.max():.3g} mm; "
            "lower events.min_depth_mm or check the unit"
        )
    gaps_begun = grid.gap_starts.searchsorted(ends + min_dry, side="left")
    gaps_over = grid.gap_ends.searchsorted(starts - min_dry, side="right")
    kept = deep & (gaps_begun == gaps_over)
    if not kept.any():
        raise RainError(
            f"no event is {min_dry_h:g} h clear of gaps and missing values; "
            "lower events.min_dry_h, or set rain_missing to dry if they mean no rain"
        )
    intervals = ((ends - starts)[kept] // interval).sum()
    if intervals * grid.values.shape[1] > _MAX_VALUES:
        raise RainError(
            f"the events span {intervals:,} intervals of {interval} s, too many to hold; "
            "check the dates, rain_interval and events.min_dry_h"
        )
    return tuple(_storm(grid, slice(a, b + 1)) for a, b in zip(firsts[kept], lasts[kept]))


def _storm(grid: Grid, wet: slice) -> Storm:
    start = grid.times[wet.start]
    positions = (grid.times[wet] - start) // grid.interval
    values = np.zeros((positions[-1] + 1, grid.values.shape[1]))
    values[positions] = grid.values[wet]
    values.flags.writeable = False
    return Storm(values, grid.unit, grid.interval, to_datetime(start))
