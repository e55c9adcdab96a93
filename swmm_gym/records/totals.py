"""Turning a running total into the rain between its readings."""

import numpy as np
import pandas as pd

from swmm_gym.model.clock import DAY
from swmm_gym.model.units import MM_PER_INCH

_NEAR_ZERO_MM = 25.0  # the most that is believed to fall between a reset and the next reading


def rises(times: np.ndarray, totals: pd.DataFrame, unit: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the times of the readings and the rain before each; NaN at an unexplained jump."""
    if (has_total := totals.notna().any(axis=1).to_numpy()).any():  # service rows have none
        times, totals = times[has_total], totals[has_total]
    mm = 1 / MM_PER_INCH if unit == "in" else 1.0
    changes = (totals != totals.shift()).any(axis=1).to_numpy()
    moving = changes | np.roll(changes, -1)  # the rest is dry, and would only fill memory
    level = totals[moving].ffill().bfill()
    before = level.shift().fillna(level)
    new_day = (times[moving] // DAY > np.roll(times[moving] - 1, 1) // DAY)[:, None]
    starts_over = (level <= before / 2) | (new_day & (level < 0.85 * before))
    falls_far = before - level > np.maximum(mm, 0.02 * before)
    restarts = starts_over | falls_far
    resets = (level <= _NEAR_ZERO_MM * mm) & (starts_over | (falls_far & new_day))
    # Measured from the highest level so far, a dip's recovery is not rain.
    highest = level.apply(lambda each: each.groupby(restarts[each.name].cumsum()).cummax())
    rain = highest.diff().fillna(0.0).mask(restarts).mask(resets, level)
    # A total that drops to zero and is back at once was not read, and its return is not rain.
    leaps = (rain > _NEAR_ZERO_MM * mm) & (level >= level.cummax().shift())
    comes_back = (before == 0) & (rain > 2 * mm) & (leaps | (level == level.shift(2)))
    return times, rain.mask(comes_back).reindex(totals.index, fill_value=0.0).mask(totals.isna())
