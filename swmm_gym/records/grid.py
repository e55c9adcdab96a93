"""Finding a rain record's interval and its gaps."""

from typing import Literal, NamedTuple

import numpy as np

from swmm_gym.errors import RainError
from swmm_gym.model.storm import RainUnit
from swmm_gym.records.cells import row_error
from swmm_gym.records.times import DAY, to_datetime

Missing = Literal["error", "skip", "dry"]

_LONGEST_JUMP_YEARS = 50
_STEPS_TO_TRUST = 3
_STEPS_TO_DOUBT = 5
_ASK_FOR_INTERVAL = "set rain_interval, in seconds"
_ASK_FOR_MISSING = "set rain_missing to skip (leave out nearby events) or dry (no rain)"


class Readings(NamedTuple):
    """What a file says, in time order."""

    times: np.ndarray  # s since EPOCH
    values: np.ndarray  # a column for each gage; NaN where missing
    rows: np.ndarray  # line numbers
    unit: RainUnit
    omits_dry: bool = False  # the format defines an omitted interval as dry


class Grid(NamedTuple):
    """A record's wet intervals and gaps. Dry weather is not stored, so it costs no memory."""

    times: np.ndarray
    values: np.ndarray
    unit: RainUnit
    interval: int
    gap_starts: np.ndarray  # sorted, as are the ends, since gaps do not overlap
    gap_ends: np.ndarray


def check_order(times: np.ndarray, rows: np.ndarray) -> None:
    """Refuse times that repeat, run backwards or jump as only a mistyped year does."""
    steps = np.diff(times)
    wrong = (steps <= 0) | (steps > _LONGEST_JUMP_YEARS * 365 * DAY)
    if not wrong.any():
        return
    at = wrong.argmax()
    before, now = f"{to_datetime(times[at])} (row {rows[at]})", to_datetime(times[at + 1])
    if steps[at] == 0:
        problem = f"the time repeats {before}; keep one row for each time"
    elif steps[at] < 0:
        problem = f"time runs backwards from {before} to {now}; correct it or sort the rows"
    else:
        problem = f"time jumps from {before} to {now}; correct the year"
    raise row_error(rows[at + 1], problem)


def place_on_grid(readings: Readings, interval: int | None, missing: Missing) -> Grid:
    """Check that the readings are regular, and treat what they lack as `missing` says."""
    times, values, rows, unit, omits_dry = readings
    steps = np.diff(times)
    wet = (values > 0).any(axis=1)
    lost = np.isnan(values).any(axis=1)
    if interval is None:
        wet_only = omits_dry or (missing == "dry" and (wet | lost).all())
        interval = _infer_interval(times, wet_only)
    elif len(steps) >= _STEPS_TO_DOUBT and (common := int(np.gcd.reduce(steps))) >= 30 * interval:
        raise RainError(
            f"all readings are multiples of {common} s apart; rain_interval is in seconds"
        )
    if (off_grid := steps % interval != 0).any():
        at = off_grid.argmax()
        raise row_error(
            rows[at + 1],
            f"{to_datetime(times[at + 1])} is {steps[at]} s after row {rows[at]}, which does not "
            f"fit an interval of {interval} s; correct the time or {_ASK_FOR_INTERVAL}",
        )

    jumps = np.flatnonzero((steps > interval) & (not omits_dry))
    if missing == "error" and lost.any():
        raise row_error(rows[lost.argmax()], f"a value is missing; {_ASK_FOR_MISSING}")
    if missing == "error" and len(jumps):
        at = jumps[0]
        gap = f"gap from {to_datetime(times[at] + interval)} to {to_datetime(times[at + 1])}"
        raise row_error(rows[at + 1], f"{gap}; {_ASK_FOR_MISSING}")
    starts = np.sort(np.concatenate([times[lost], times[jumps] + interval]))
    ends = np.sort(np.concatenate([times[lost] + interval, times[jumps + 1]]))
    if missing == "dry":
        starts, ends = starts[:0], ends[:0]
    return Grid(times[wet], np.nan_to_num(values[wet]), unit, interval, starts, ends)


def _infer_interval(times: np.ndarray, wet_only: bool) -> int:
    """Return the commonest step between readings."""
    steps, counts = np.unique(np.diff(times), return_counts=True)
    if not len(steps):
        raise RainError(f"one reading does not show the interval; {_ASK_FOR_INTERVAL}")
    interval = int(steps[counts.argmax()])
    # Without the dry intervals, any step may span several. Believe only a step that recurs and
    # that every reading keeps to on the clock: 00:05, 00:15, 00:25 may well be 5-minute rain.
    if wet_only and (counts.max() < _STEPS_TO_TRUST or DAY % interval or (times % interval).any()):
        raise RainError(f"the wet readings alone do not show the interval; {_ASK_FOR_INTERVAL}")
    return interval
