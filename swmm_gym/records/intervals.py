"""Telling which stretch of time each reading stands for."""

import numpy as np
import pandas as pd

from swmm_gym.config.rain import RainRecord
from swmm_gym.errors import RainError
from swmm_gym.records.times import DAY

Spans = tuple[int, np.ndarray, np.ndarray]  # the interval; each reading's start and length
_STEPS_TO_TRUST = 3
IF_TIPS = "if rows are tips or counts, set rain_values to tips or running_total"


def spans_of_totals(times: np.ndarray, rows: pd.Index, keys: RainRecord) -> Spans:
    """A rise belongs to the interval that ends at or next after its stamp."""
    interval = keys.rain_interval or _find_interval(times, rows, False, keys)
    is_regular = not (np.diff(times) % interval).any()
    starts = times - interval if is_regular else (times - 1) // interval * interval
    starts[0] += interval * (starts[-1] > starts[0])  # the first reading only sets the level
    return interval, starts, np.full(len(times), interval)


def spans_of_intervals(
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
    steps = np.diff(times)
    edges = np.r_[0, np.flatnonzero(np.diff(steps)) + 1, len(steps)]
    recurs = (np.diff(edges) > _STEPS_TO_TRUST) & (not wet_only)
    for first, last in zip(edges[:-1][recurs], edges[1:][recurs]):
        run = slice(first + (at_end and first > 0), last + (at_end or last == len(steps)))
        # Where dry rows are omitted, wet ones may be evenly spaced by chance.
        if interval < steps[first] <= DAY and (dry[run].any() or keys.rain_missing != "dry"):
            if not (keys.rain_interval or dry[run].all()):
                problem = f"readings are {steps[first]} s apart here; set rain_interval: {interval}"
                raise RainError(f"row {rain.index[first]}: {problem} to spread them")
            lengths[run] = steps[first]
    return interval, times - lengths if at_end else times, lengths


def _find_interval(times: np.ndarray, rows: pd.Index, wet_only: bool, keys: RainRecord) -> int:
    """Return `rain_interval` or the commonest step, if every step is a multiple of it."""
    steps = np.diff(times)
    counts = pd.Series(steps).value_counts().drop(0, errors="ignore").sort_index()
    if not (keys.rain_interval or len(counts)):
        raise RainError("one reading does not show the interval; set rain_interval, in seconds")
    interval = keys.rain_interval or int(counts.idxmax())
    divisor = np.gcd.reduce(counts.index.to_numpy())
    advice = f"set rain_interval, in seconds (all steps are multiples of {divisor}); {IF_TIPS}"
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
