"""Reading the events of a rain record."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from swmm_gym.errors import RainError, unknown
from swmm_gym.files import decode, read_bytes
from swmm_gym.model.storm import RainUnit, Storm
from swmm_gym.storms.record_csv import read_csv
from swmm_gym.storms.record_dat import is_dat, read_dat
from swmm_gym.storms.record_events import split_events
from swmm_gym.storms.record_grid import Missing, place_on_grid

_CACHED_RECORDS = 2  # one for training and one for evaluation
_cache: dict[tuple, tuple[Storm, ...]] = {}


def read_events(
    path: Path,
    gages: Sequence[str],
    *,
    units: RainUnit | None = None,
    day_first: bool | None = None,
    missing: Missing = "error",
    interval: int | None = None,
    min_dry_h: float = 6,
    min_depth_mm: float = 2,
) -> tuple[Storm, ...]:
    """Return the events of a CSV or SWMM rain file in time order, with a column for each gage.

    An event runs from a wet interval to the last wet one before `min_dry_h` dry hours, and counts
    if its mean depth over the gages reaches `min_depth_mm`. `interval` is in seconds.
    Callers share the returned events, so their values are read-only.
    """
    _check_arguments(gages, units, missing, interval, min_dry_h, min_depth_mm)
    data = read_bytes(path)
    digest = hashlib.sha256(data).digest()
    key = (digest, tuple(gages), units, day_first, missing, interval, min_dry_h, min_depth_mm)
    events = _cache.pop(key, None)
    if events is None:
        text = decode(data).replace("\r\n", "\n").replace("\r", "\n")
        try:
            if is_dat(text):
                readings = read_dat(text, gages, units)
            else:
                readings = read_csv(text, gages, units, day_first)
            grid = place_on_grid(readings, interval, missing)
            events = split_events(grid, min_dry_h, min_depth_mm)
        except RainError as error:
            raise RainError(f"{path}: {error}") from None
    _cache[key] = events
    for stale in list(_cache)[:-_CACHED_RECORDS]:
        _cache.pop(stale, None)
    return events


def _check_arguments(
    gages: Sequence[str],
    units: str | None,
    missing: str,
    interval: int | None,
    min_dry_h: float,
    min_depth_mm: float,
) -> None:
    if not gages:
        raise RainError("the model has no rain gage to feed")
    if units is not None and units not in get_args(RainUnit):
        raise RainError(f"rain_units: {unknown('unit', units, get_args(RainUnit))}")
    if missing not in get_args(Missing):
        raise RainError(f"rain_missing: {unknown('choice', missing, get_args(Missing))}")
    if interval is not None and not (isinstance(interval, int) and 0 < interval < 2**31):
        raise RainError(f"rain_interval must be a positive whole number of seconds: {interval!r}")
    for name, value in (("min_dry_h", min_dry_h), ("min_depth_mm", min_depth_mm)):
        if not 0 <= value < math.inf:
            raise RainError(f"events.{name} must be finite and 0 or more: {value!r}")
