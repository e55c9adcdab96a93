"""Placing readings on a regular grid, and finding its gaps. Times are seconds since 1970."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from swmm_gym.config.rain import RainRecord
from swmm_gym.errors import RainError
from swmm_gym.model.storm import RainUnit, Storm
from swmm_gym.records.intervals import IF_TIPS, spans_of_intervals, spans_of_totals
from swmm_gym.records.totals import check_no_total, rises

_ASK_FOR_MISSING = "set rain_missing to skip (leave out nearby events) or dry (no rain)"


class Readings(NamedTuple):
    """What a source says."""

    times: np.ndarray
    rain: pd.DataFrame  # a column for each gauge, indexed by line number; NaN where missing
    unit: RainUnit
    at_end: bool = False  # the source says that a stamp ends its interval
    omits_dry: bool = False  # the format defines an omitted interval as dry


class Record(NamedTuple):
    """What a source means. Dry intervals are not stored, so they cost no memory."""

    rain: pd.DataFrame  # indexed by the start of each interval; NaN where missing
    unit: RainUnit  # as measured, so that the solver gets the same numbers
    interval: int
    period: tuple[int, int]
    gaps: np.ndarray  # the start and end of each stretch that the source omits

    @property
    def depths(self) -> pd.DataFrame:
        return Storm(self.rain, self.unit, self.interval).depths


def time_order(times: np.ndarray, rows: pd.Index, may_repeat: bool) -> slice:
    """Return the slice that puts the oldest first. Refuse times that neither order explains."""
    order = slice(None, None, -1 if np.sign(np.diff(times)).sum() < 0 else 1)
    steps, rows = np.diff(times[order]), rows[order]
    advice = "correct it, or set rain_station to one station or rain_time_column to all its parts"
    for wrong, problem in (
        ((steps == 0) & (not may_repeat), f"the time repeats that of {{}}; {advice}; {IF_TIPS}"),
        (steps < 0, f"time runs backwards from {{}}; {advice}"),
        (steps > 50 * 365 * 86400, "time jumps by over 50 years from {}; correct the year"),
    ):
        for at in np.flatnonzero(wrong):
            raise RainError(f"row {rows[at + 1]}: " + problem.format(f"row {rows[at]}"))
    return order


def place_on_grid(readings: Readings, keys: RainRecord) -> Record:
    """Give each reading its intervals, and refuse what is lacking unless `rain_missing` allows."""
    times, rain, unit, at_end, omits_dry = readings
    are_instants = keys.rain_values in ("tips", "running_total")
    if are_instants and "/h" in unit:
        raise RainError(f"rain_values: {keys.rain_values} needs a depth, not {unit}")
    order = time_order(times, rain.index, may_repeat=are_instants)
    times, rain = times[order], rain.iloc[order]
    at_end = keys.rain_stamps == "end" if keys.rain_stamps else at_end
    if keys.rain_values == "running_total":
        times, rain = rises(times, rain, unit)
        interval, starts, lengths = spans_of_totals(times, rain.index, keys)
    elif keys.rain_values == "tips":
        interval, omits_dry = keys.rain_interval or 60, True
        starts, lengths = (times - at_end) // interval * interval, np.full(len(times), interval)
    else:
        if keys.rain_values is None and "/h" not in unit:
            check_no_total(times, rain)
        interval, starts, lengths = spans_of_intervals(times, rain, at_end, omits_dry, keys)

    jumps = (np.diff(times) > 1.5 * interval) & (np.diff(starts) > lengths[:-1])
    before = np.flatnonzero(jumps & (not omits_dry))
    gaps = np.column_stack([starts[before] + lengths[before], starts[before + 1]])
    if keys.rain_missing == "error" and (lost := rain.isna().any(axis=1)).any():
        cause = " (or a total falls, but not to near zero)" if are_instants else ""
        raise RainError(f"row {lost.idxmax()}: a value is missing{cause}; {_ASK_FOR_MISSING}")
    if keys.rain_missing == "error" and len(gaps):
        start, end = gaps[0].astype("datetime64[s]").tolist()
        advice = _ASK_FOR_MISSING + ("" if keys.rain_values else f"; {IF_TIPS}")
        raise RainError(f"row {rain.index[before[0] + 1]}: gap from {start} to {end}; {advice}")

    kept = (rain != 0).any(axis=1).to_numpy()
    rain = _spread(rain[kept].set_axis(starts[kept]), lengths[kept] // interval, interval, unit)
    if are_instants:
        rain = rain.groupby(level=0).sum(min_count=1).round(10)
    return Record(rain, unit, interval, (starts[0], starts[-1] + lengths[-1]), gaps)


def _spread(rain: pd.DataFrame, parts: np.ndarray, interval: int, unit: RainUnit) -> pd.DataFrame:
    """Spread each reading evenly over the `parts` intervals that it spans."""
    reading = np.repeat(np.arange(len(parts)), parts)
    part = np.arange(len(reading)) - reading.searchsorted(reading)
    shares = rain if "/h" in unit else rain.div(parts, axis=0)
    return shares.iloc[reading].set_axis(rain.index[reading] + part * interval)
