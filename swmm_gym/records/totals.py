"""Recognising a running total, and turning it into the rain between its readings."""

import re

import numpy as np
import pandas as pd

from swmm_gym.errors import RainError
from swmm_gym.model.units import MM_PER_INCH
from swmm_gym.records.times import DAY

_NEAR_ZERO_MM = 25.0  # the most that is believed to fall between a reset and the next reading
# Words in a column's name, and the seconds over which they say that its values are summed.
_SPANS = {r"(?<!ac)cumulat|so far": np.inf, r"daily|today|24 ?h": DAY, r"[lp]ast hour": 3600}


def rises(times: np.ndarray, totals: pd.DataFrame, unit: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the times of the readings and the rain before each; NaN at an unexplained jump."""
    if (has_total := totals.notna().any(axis=1).to_numpy()).any():  # service rows have none
        times, totals = times[has_total], totals[has_total]
    mm = 1 / MM_PER_INCH if unit == "in" else 1.0
    level = totals.ffill().bfill()
    before = level.shift().fillna(level)
    new_day = (times // DAY > np.roll(times - 1, 1) // DAY)[:, None]
    starts_over = (level <= before / 2) | (new_day & (level < 0.85 * before))
    falls_far = before - level > np.maximum(mm, 0.02 * before)
    restarts = starts_over | falls_far
    resets = (level <= _NEAR_ZERO_MM * mm) & (starts_over | (falls_far & new_day))
    # Measured from the highest level so far, a dip's recovery is not rain.
    highest = level.apply(lambda each: each.groupby(restarts[each.name].cumsum()).cummax())
    rain = highest.diff().fillna(0.0).mask(restarts).mask(resets, level)
    comes_back = (before == 0) & (rain > _NEAR_ZERO_MM * mm) & (level >= level.cummax().shift())
    return times, rain.mask(comes_back | totals.isna())


def check_no_total(times: np.ndarray, rain: pd.DataFrame) -> None:
    """Ask about values that climb and hold, where the rain of each interval would fall again."""
    step = np.diff(times[:100]).min(initial=DAY)
    for name, values in rain.items():
        level = values[(values > 0) | (values.diff() != 0)].dropna()
        restarts = level <= level.shift() / 2
        highest = level.groupby(restarts.cumsum()).cummax()
        climbs, holds = (highest.diff() > 0).sum(), (level.diff() == 0).sum()
        falls = (restarts | (level < 0.8 * highest)).sum()
        keeps_level = climbs >= 3 * max(falls, 1) and holds >= max(climbs / 3, 3)
        says_so = any(re.search(x, name.lower()) and step < span / 2 for x, span in _SPANS.items())
        if says_so or keeps_level or climbs >= 8 * (falls + 1):
            raise RainError(
                f"{name!r} looks like a running total; set rain_values to running_total, or to "
                "interval if each value is its interval's own rain; or choose another rain_column"
            )
