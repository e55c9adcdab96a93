"""Refusing numbers that are readable, but cannot be rain."""

import re
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from swmm_gym.errors import RainError
from swmm_gym.model.clock import DAY
from swmm_gym.model.inp import Row, spell
from swmm_gym.model.rainfall import DAY_ZERO, read_interface
from swmm_gym.model.side_files import file_name
from swmm_gym.model.source import Source
from swmm_gym.model.units import MM_PER_INCH

_EPOCH = datetime(1970, 1, 1)
_DRY_H_BETWEEN_EVENTS = 6
_HUNDREDTH_INCH = MM_PER_INCH / 100
_VALUES_BEYOND_CHANCE = 3
_CLIMBS_OF_A_TOTAL = 8  # rain does not rise this often for each time that it falls
_LONG_HOLD = 12  # readings
_ENOUGH_VALUES = 1_000_000
# Words in a column's name, and the seconds over which they say that its values are summed.
_SUMMED_OVER = {r"(?<!ac)cumulat|so far": np.inf, r"daily|today|24 ?h": DAY, r"[lp]ast hour": 3600}


def check_depths(
    starts: ArrayLike,
    depths: ArrayLike,
    interval: int,
    min_dry_h: float,
    advice: str = "check rain_column, rain_units and rain_values",
) -> None:
    """Refuse an event or an interval that is deeper than any rain ever measured.

    `starts` are those of the wet intervals, in seconds since 1970. `depths` are in mm, with a
    column for each gauge.
    """
    starts, depths = np.asarray(starts), np.nan_to_num(np.asarray(depths))
    if not len(starts):
        return
    firsts = np.flatnonzero(np.r_[True, np.diff(starts) - interval >= min_dry_h * 3600])
    lasts = np.r_[firsts[1:], len(starts)] - 1
    hours = (starts[lasts] + interval - starts[firsts]) / 3600
    totals = np.add.reduceat(depths, firsts).max(axis=1)
    for at in np.flatnonzero(totals > 500 * np.maximum(hours, 4) ** 0.5):
        start = _EPOCH + timedelta(seconds=int(starts[firsts[at]]))
        raise RainError(
            f"the event of {start} has {totals[at]:,.0f} mm in {hours[at]:.3g} h, "
            f"which is not rain; {advice}"
        )
    peaks = depths.max(axis=1)
    for at in np.flatnonzero(peaks > 500 * max(interval / 3600, 1) ** 0.5):
        start = _EPOCH + timedelta(seconds=int(starts[at]))
        raise RainError(
            f"the interval of {start} has {peaks[at]:,.0f} mm, which is not rain; "
            f"replace it if it is a code for a missing value, or {advice}"
        )


def check_no_total(times: np.ndarray, values: np.ndarray, names: list[str]) -> None:
    """Ask about values that climb and hold, where the rain of each interval would fall again.

    `times` are in seconds, and `values` has a column for each of `names`.
    """
    step = np.diff(times[:100]).min(initial=DAY)
    for name, column in zip(names, values.T):
        spans = [span for words, span in _SUMMED_OVER.items() if re.search(words, name.lower())]
        says_so = any(step < span / 2 for span in spans)
        climbs, holds, falls = _count_moves(column)
        keeps_climbing = climbs >= _CLIMBS_OF_A_TOTAL * (falls + 1)
        keeps_level = climbs >= 3 * max(falls, 1) and holds >= max(climbs / 3, 3)
        never_falls = climbs >= 2 and holds >= _LONG_HOLD and not falls
        if says_so or keeps_climbing or keeps_level or never_falls:
            raise RainError(
                f"{name!r} looks like a running total; set rain_values to running_total, or to "
                "interval if each value is its interval's own rain; or choose another rain_column"
            )


def _count_moves(values: np.ndarray) -> tuple[int, int, int]:
    """Count the values that reach a new high, that repeat the one before, and that are well down.

    The high starts again after a fall by half, and a dry spell counts as one value.
    """
    stays_dry = np.r_[False, (values[1:] == 0) & (values[:-1] == 0)]
    levels = values[~stays_dry & ~np.isnan(values)][:_ENOUGH_VALUES].tolist()
    climbs = holds = falls = 0
    highest = levels[0] if levels else 0.0
    for before, level in pairwise(levels):
        restarts = level <= before / 2
        climbs += level > highest
        holds += level == before
        falls += restarts or level < 0.8 * highest
        highest = level if restarts else max(highest, level)
    return climbs, holds, falls


def check_gage_files(source: Source, interface: bytes) -> None:
    """Check what the solver has made of the files that the model's own gages name."""
    stations = read_interface(interface) if interface else {}
    for gage in source.inp.rows("RAINGAGES"):
        if not gage.says(4, "FILE") or spell(gage.word(6)).encode() not in stations:
            continue
        interval, records = stations[spell(gage.word(6)).encode()]
        wet = records[records["inches"] > 0]
        where = f"{source.path}, line {gage.line}: {file_name(gage.word(5))}"
        if b"COOP:" in source.files[gage.word(5)][:4096] and _is_metric(wet["inches"], gage):
            total = wet["inches"].sum()
            raise RainError(
                f"{where} was exported in mm, but SWMM reads NOAA's files as inches, which makes "
                f"{total * MM_PER_INCH:,.0f} mm of {total:,.1f}; export it in inches, "
                "or give it as rain_file with rain_units: mm"
            )
        climbs, holds, falls = _count_moves(wet["inches"])
        # No key can overrule this refusal, so it takes more signs than in `check_no_total`.
        if climbs >= _CLIMBS_OF_A_TOTAL * (falls + 1) and holds >= _LONG_HOLD:
            raise RainError(
                f"{where} looks like a running total; set the gage's format to CUMULATIVE, "
                "or give it as rain_file and set rain_values"
            )
        starts = (wet["day"] * DAY).round() + (DAY_ZERO - _EPOCH).total_seconds()
        depths = wet["inches"][:, None] * MM_PER_INCH
        advice = "check its unit, and that it is no running total"
        try:
            check_depths(starts, depths, interval, _DRY_H_BETWEEN_EVENTS, advice)
        except RainError as error:
            raise RainError(f"{where}: {error}") from None


def _is_metric(values: np.ndarray, gage: Row) -> bool:
    """NOAA measures hundredths of an inch, so all values of an export in mm are their multiples."""
    hundredths = np.maximum((values / _HUNDREDTH_INCH).round(), 1)
    fit = np.abs(values - hundredths * _HUNDREDTH_INCH) < 0.051  # they have one decimal, or two
    enough = 1 if gage.says(7, "MM") else _VALUES_BEYOND_CHANCE
    return len(values) >= enough and bool(fit.all())
