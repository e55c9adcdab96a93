"""Reading the events of a rain record."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from swmm_gym.errors import RainError
from swmm_gym.files import decode, read_bytes
from swmm_gym.model.storm import RainUnit, Storm
from swmm_gym.records.csv_file import read_csv
from swmm_gym.records.dat_file import is_dat, read_dat
from swmm_gym.records.events import split_events
from swmm_gym.records.grid import Missing, place_on_grid
from swmm_gym.records.plausibility import check_plausible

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
    data = read_bytes(path)
    digest = hashlib.sha256(data).digest()
    key = (digest, tuple(gages), units, day_first, missing, interval, min_dry_h, min_depth_mm)
    events = _cache.pop(key, None)
    if events is None:
        text = decode(data, path, RainError).replace("\r\n", "\n").replace("\r", "\n")
        try:
            if is_dat(text):
                readings = read_dat(text, gages, units)
            else:
                readings = read_csv(text, gages, units, day_first)
            grid = place_on_grid(readings, interval, missing)
            events = split_events(grid, min_dry_h, min_depth_mm)
            check_plausible(readings, events)
        except RainError as error:
            raise RainError(f"{path}: {error}") from None
    _cache[key] = events
    for stale in list(_cache)[:-_CACHED_RECORDS]:
        _cache.pop(stale, None)
    return events
