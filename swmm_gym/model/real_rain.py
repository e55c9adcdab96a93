"""Refusing numbers that are readable, but cannot be rain."""

from datetime import timedelta

import numpy as np

from swmm_gym.errors import RainError
from swmm_gym.model.clock import DAY
from swmm_gym.model.inp import Row, spell
from swmm_gym.model.rainfall import DAY_ZERO, read_interface
from swmm_gym.model.side_files import file_name
from swmm_gym.model.source import Source
from swmm_gym.model.units import MM_PER_INCH

_DRY_BETWEEN_EVENTS = 6 * 3600
_HUNDREDTH_INCH = MM_PER_INCH / 100
_VALUES_BEYOND_CHANCE = 3


def most_rain_mm(hours: np.ndarray | float) -> np.ndarray:
    """Return a depth above that of any event of this length that has been measured."""
    return 500 * np.maximum(hours, 4) ** 0.5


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
        seconds = (wet["day"] * DAY).round()
        breaks = np.flatnonzero(np.diff(seconds) - interval >= _DRY_BETWEEN_EVENTS) + 1
        for times, inches in zip(np.split(seconds, breaks), np.split(wet["inches"], breaks)):
            depth = float(inches.sum()) * MM_PER_INCH
            if depth and depth > most_rain_mm(hours := (np.ptp(times) + interval) / 3600):
                raise RainError(
                    f"{where}: the event of {DAY_ZERO + timedelta(seconds=times[0])} has "
                    f"{depth:,.0f} mm in {hours:.3g} h, which is not rain; check its unit, "
                    "and that it is no running total"
                )


def _is_metric(values: np.ndarray, gage: Row) -> bool:
    """NOAA measures hundredths of an inch, so all values of an export in mm are their multiples."""
    hundredths = np.maximum((values / _HUNDREDTH_INCH).round(), 1)
    fit = np.abs(values - hundredths * _HUNDREDTH_INCH) < 0.051  # they have one decimal, or two
    enough = 1 if gage.says(7, "MM") else _VALUES_BEYOND_CHANCE
    return len(values) >= enough and bool(fit.all())
