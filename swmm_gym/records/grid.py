"""Placing readings on a regular grid, and finding its gaps. Times are seconds since 1970."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from swmm_gym.config.rain import RainRecord
from swmm_gym.errors import RainError
from swmm_gym.model.clock import DAY
from swmm_gym.model.real_rain import check_no_total
from swmm_gym.model.storm import RainUnit, Storm
from swmm_gym.records.totals import rises

Spans = tuple[int, np.ndarray, np.ndarray]  # the interval; each reading's start and length
_ASK_FOR_MISSING = "set rain_missing to skip (leave out nearby events) or dry (no rain)"
_STEPS_TO_TRUST = 3
_IF_TIPS = "if rows are tips or counts, set rain_values to tips or running_total"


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
    at_end: bool  # whether the stamps were taken to end their intervals

    @property
    def depths(self) -> pd.DataFrame:
        return Storm(self.rain, self.unit, self.interval).depths


def time_order(times: np.ndarray, rows: pd.Index, may_repeat: bool) -> slice:
    """Return the slice that puts the oldest first. Refuse times that neither order explains."""
    order = slice(None, None, -1 if np.sign(np.diff(times)).sum() < 0 else 1)
    steps, rows = np.diff(times[order]), rows[order]
    advice = "correct it, or set rain_station to one station or rain_time_column to all its parts"
    for wrong, problem in (
        ((steps == 0) & (not may_repeat), f"the time repeats that of {{}}; {advice}; {_IF_TIPS}"),
        (steps < 0, f"time runs backwards from {{}}; {advice}"),
        (steps > 50 * 365 * DAY, "time jumps by over 50 years from {}; correct the year"),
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
    if keys.rain_values in (None, "tips") and "/h" not in unit:
        check_no_total(times, rain.to_numpy(), list(rain.columns))
    if keys.rain_values == "running_total":
        times, rain = rises(times, rain, unit)
        interval, starts, lengths = _spans_of_totals(times, rain.index, keys)
    elif keys.rain_values == "tips":
        interval, omits_dry = keys.rain_interval or 60, True
        starts, lengths = (times - at_end) // interval * interval, np.full(len(times), interval)
    else:
        interval, starts, lengths = _spans_of_intervals(times, rain, at_end, omits_dry, keys)

    jumps = (np.diff(times) > 1.5 * interval) & (np.diff(starts) > lengths[:-1])
    before = np.flatnonzero(jumps & (not omits_dry))
    gaps = np.column_stack([starts[before] + lengths[before], starts[before + 1]])
    if keys.rain_missing == "error" and (lost := rain.isna().any(axis=1)).any():
        cause = " (or a total falls, but not to near zero)" if are_instants else ""
        raise RainError(f"row {lost.idxmax()}: a value is missing{cause}; {_ASK_FOR_MISSING}")
    if keys.rain_missing == "error" and len(gaps):
        start, end = gaps[0].astype("datetime64[s]").tolist()
        advice = _ASK_FOR_MISSING + ("" if keys.rain_values else f"; {_IF_TIPS}")
        raise RainError(f"row {rain.index[before[0] + 1]}: gap from {start} to {end}; {advice}")

    kept = (rain != 0).any(axis=1).to_numpy()
    rain = _spread(rain[kept].set_axis(starts[kept]), lengths[kept] // interval, interval, unit)
    if are_instants:
        rain = rain.groupby(level=0).sum(min_count=1).round(10)
    return Record(rain, unit, interval, (starts[0], starts[-1] + lengths[-1]), gaps, at_end)


def _spread(rain: pd.DataFrame, parts: np.ndarray, interval: int, unit: RainUnit) -> pd.DataFrame:
    """Spread each reading evenly over the `parts` intervals that it spans."""
    reading = np.repeat(np.arange(len(parts)), parts)
    part = np.arange(len(reading)) - reading.searchsorted(reading)
    shares = rain if "/h" in unit else rain.div(parts, axis=0)
    return shares.iloc[reading].set_axis(rain.index[reading] + part * interval)


def _spans_of_totals(times: np.ndarray, rows: pd.Index, keys: RainRecord) -> Spans:
    """A rise belongs to the interval that ends at or next after its stamp."""
    interval = keys.rain_interval or _find_interval(times, rows, False, keys)
    is_regular = not (np.diff(times) % interval).any()
    starts = times - interval if is_regular else (times - 1) // interval * interval
    starts[0] += interval * (starts[-1] > starts[0])  # the first reading only sets the level
    return interval, starts, np.full(len(times), interval)


def _spans_of_intervals(
    times: np.ndarray, rain: pd.DataFrame, at_end: bool, omits_dry: bool, keys: RainRecord
) -> Spans:
    """A reading spans one interval, or its whole step where a longer step keeps recurring."""
    if (given := keys.rain_interval) and (np.diff(times) % given).any():
        nearest = (times + given // 2) // given * given  # a logger may be a little early or late
        if abs(times - nearest).max() <= given / 10 and np.diff(nearest).all():
            times = nearest
    dry = (rain == 0).all(axis=1).to_numpy()
    wet_only = omits_dry or (keys.rain_missing == "dry" and not dry.any())
    interval = _find_interval(times, rain.index, wet_only, keys)
    lengths = np.full(len(times), interval, dtype=np.int32)
    for step, run in [] if wet_only else _runs_of_equal_steps(times, at_end):
        # Where dry rows are omitted, wet ones may be evenly spaced by chance.
        by_chance = keys.rain_missing == "dry" and not dry[run].any()
        if interval < step <= DAY and not by_chance:
            if not (keys.rain_interval or dry[run].all()):
                problem = f"readings are {step} s apart here; set rain_interval: {interval}"
                raise RainError(f"row {rain.index[run.start]}: {problem} to spread them")
            lengths[run] = step
    return interval, times - lengths if at_end else times, lengths


def _runs_of_equal_steps(times: np.ndarray, at_end: bool) -> Iterator[tuple[int, slice]]:
    """Yield each step that keeps recurring, and the readings that span it."""
    steps = np.diff(times)
    edges = np.r_[0, np.flatnonzero(steps[1:] != steps[:-1]) + 1, len(steps)]
    is_long = np.diff(edges) > _STEPS_TO_TRUST
    for first, last in zip(edges[:-1][is_long], edges[1:][is_long]):
        # A step belongs to the reading that starts or ends it. The outermost follow suit.
        start = first + 1 if at_end and first > 0 else first
        stop = last + 1 if at_end or last == len(steps) else last
        yield steps[first], slice(start, stop)


def _find_interval(times: np.ndarray, rows: pd.Index, wet_only: bool, keys: RainRecord) -> int:
    """Return `rain_interval` or the commonest step, if every step is a multiple of it."""
    steps = np.diff(times)
    counts = pd.Series(steps).value_counts().drop(0, errors="ignore").sort_index()
    if not (keys.rain_interval or len(counts)):
        raise RainError("one reading does not show the interval; set rain_interval, in seconds")
    interval = keys.rain_interval or int(counts.idxmax())
    divisor = np.gcd.reduce(counts.index.to_numpy())
    advice = f"set rain_interval, in seconds (all steps are multiples of {divisor}); {_IF_TIPS}"
    if len(steps) >= 5 and divisor >= 30 * interval:
        raise RainError(f"readings are far more than {interval} s apart; {advice}")
    # Without the dry intervals, any step may span several. Believe only a step that recurs and
    # that every reading keeps to on the clock: 00:05, 00:15, 00:25 may well be 5-minute rain.
    is_guess = wet_only and not keys.rain_interval
    if is_guess and (counts.max() < _STEPS_TO_TRUST or DAY % interval or (times % interval).any()):
        raise RainError(f"the wet readings alone do not show the interval; {advice}")
    if divisor % interval:
        at = (steps % interval != 0).argmax()
        problem = f"the time is {steps[at]} s after row {rows[at]}, off an interval of {interval} s"
        raise RainError(f"row {rows[at + 1]}: {problem}; correct it or {advice}")
    return interval
