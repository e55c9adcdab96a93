"""Refusing numbers that are readable, but cannot be rain."""

from datetime import datetime, timedelta

import numpy as np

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


def check_depths(
    starts: np.ndarray,
    depths: np.ndarray,
    interval: int,
    min_dry_h: float,
    advice: str = "check rain_column, rain_units and rain_values",
) -> None:
    """Refuse an event that is deeper than any rain ever measured.

    `starts` are those of the wet intervals, in seconds since 1970. `depths` are in mm, with a
    column for each gauge.
    """
    if not len(starts):
        return
    firsts = np.flatnonzero(np.r_[True, np.diff(starts) - interval >= min_dry_h * 3600])
    lasts = np.r_[firsts[1:], len(starts)] - 1
    hours = (starts[lasts] + interval - starts[firsts]) / 3600
    totals = np.add.reduceat(np.nan_to_num(depths), firsts).max(axis=1)
    for at in np.flatnonzero(totals > 500 * np.maximum(hours, 4) ** 0.5):
        start = _EPOCH + timedelta(seconds=int(starts[firsts[at]]))
        raise RainError(
            f"the event of {start} has {totals[at]:,.0f} mm in {hours[at]:.3g} h, "
            f"which is not rain; {advice}"
        )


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
