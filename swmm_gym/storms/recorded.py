"""Cutting a rain record into storms for a model's gages. Importing this loads pandas."""

import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swmm_gym.config import Config
from swmm_gym.config.rain import Events, RainRecord, RainTable
from swmm_gym.errors import RainError, unknown
from swmm_gym.files import read_bytes, write_atomically
from swmm_gym.model.storm import Storm
from swmm_gym.records.cells import shown
from swmm_gym.records.columns import fold
from swmm_gym.records.grid import Record
from swmm_gym.records.reader import MAX_VALUES, RainSource, every_interval, read_record

_ROUNDING_MM = 1e-9  # ten tips of 0.2 mm must reach 2 mm
_CACHED_RECORDS = 2  # one for training and one for evaluation


class RecordedRain(NamedTuple):
    record: Record
    columns: list[int]  # the record's column for each gage
    events: tuple[Storm, ...]


_cache: dict[tuple, RecordedRain] = {}


def recorded_events(config: Config, gage_ids: Sequence[str]) -> tuple[Storm, ...]:
    """Return the events of `config.rain_file` in time order, with a column for each gage.

    Callers share the events, so their values are read-only.
    """
    assert config.rain_file is not None
    return load_rain(config.rain_file, config, gage_ids).events


def save_table(config: Config, gage_ids: Sequence[str], path: Path) -> dict[str, Any]:
    """Write the config's record as a plain CSV file, and return the keys that read it back."""
    assert config.rain_file is not None
    record, columns, _ = load_rain(config.rain_file, config, gage_ids)
    depths = every_interval(record, config).iloc[:, columns]
    depths.columns = [f"gage {number}" for number in range(1, len(columns) + 1)]
    write_atomically(path, depths.to_csv().encode())
    return {
        "rain_file": str(path),
        "rain_column": dict(zip(gage_ids, depths.columns)),
        "rain_units": "mm",
        "rain_values": "interval",
        "rain_interval": int(record.interval),
        "rain_stamps": "start",
    }


def load_rain(
    source: RainSource | RainTable, keys: RainRecord, gage_ids: Sequence[str]
) -> RecordedRain:
    """Read a record and cut it into events, unless this process has just done so."""
    source = source.table if isinstance(source, RainTable) else source
    settings = [repr(getattr(keys, name)) for name in RainRecord.model_fields]
    key = (digest(source), tuple(gage_ids), *settings)
    rain = _cache.pop(key, None)
    if rain is None:
        record = read_record(source, keys, list(gage_ids))
        try:
            columns = _columns_of_gages(list(record.rain.columns), gage_ids, keys)
            events = cut_events(record, columns, keys)
        except RainError as error:
            name = "the rain table" if isinstance(source, pd.DataFrame | pd.Series) else source
            raise RainError(f"{name}: {error}") from None
        rain = RecordedRain(record, columns, events)
    _cache[key] = rain
    for stale in list(_cache)[:-_CACHED_RECORDS]:
        _cache.pop(stale, None)
    return rain


def digest(source: RainSource) -> bytes:
    if not isinstance(source, pd.DataFrame | pd.Series):
        return hashlib.sha256(read_bytes(Path(source).expanduser())).digest()
    frame = pd.DataFrame(source)
    labels = repr((list(frame.columns), frame.index.dtype)).encode()
    rows = pd.util.hash_pandas_object(frame).to_numpy().tobytes()
    return hashlib.sha256(labels + rows).digest()


def _columns_of_gages(names: list[str], gage_ids: Sequence[str], keys: RainRecord) -> list[int]:
    """Match by name. Failing that, one column feeds all gages, or a list feeds them in order."""
    folded = [fold(name) for name in names]
    unfed = [gage for gage in gage_ids if folded.count(fold(gage)) != 1]
    if isinstance(keys.rain_column, dict):
        for name in names:
            if fold(name) not in map(fold, gage_ids):
                raise RainError(f"rain_column: {unknown('gage', name, gage_ids)}")
    elif len(names) == 1:
        return [0] * len(gage_ids)
    elif keys.rain_column and len(names) == len(gage_ids) == len(unfed):
        return list(range(len(names)))
    if unfed:
        raise RainError(
            f"no column or station for gage {unfed[0]!r} among {shown(*names)}; set rain_column "
            "to one of them for all gages, or to a mapping from every gage to its own"
        )
    return [folded.index(fold(gage)) for gage in gage_ids]


def cut_events(record: Record, columns: list[int], keys: RainRecord) -> tuple[Storm, ...]:
    """Return the events that are deep enough and, unless gaps count as dry, clear of them."""
    rain = record.rain.iloc[:, columns].fillna(0.0)
    rain = rain[(rain > 0).any(axis=1)]
    if rain.empty:
        raise RainError("no event, as no value is above zero")
    times, values, interval = rain.index.to_numpy(), rain.to_numpy(), record.interval
    min_dry = _min_dry_seconds(keys.events)
    firsts = np.flatnonzero(np.r_[True, np.diff(times) - interval >= min_dry])
    lasts = np.r_[firsts[1:], len(times)] - 1
    starts, ends = times[firsts], times[lasts] + interval

    wet_depths = Storm(values, record.unit, interval).depths.mean(axis=1)
    depths = np.add.reduceat(wet_depths, firsts)
    kept = depths >= keys.events.min_depth_mm - _ROUNDING_MM
    if not kept.any():
        raise RainError(
            f"no event reaches {keys.events.min_depth_mm:g} mm, the deepest has "
            f"{depths.max():.3g} mm; lower events.min_depth_mm or check the unit"
        )
    if keys.rain_missing == "skip":
        gaps = unmeasured(record)
        gaps_begun = gaps[:, 0].searchsorted(ends + min_dry, side="left")
        gaps_over = gaps[:, 1].searchsorted(starts - min_dry, side="right")
        kept &= gaps_begun == gaps_over
    if not kept.any():
        raise RainError(
            f"no event is {keys.events.min_dry_h:g} h clear of gaps and missing values; "
            "lower events.min_dry_h, or set rain_missing to dry if they mean no rain"
        )
    intervals = ((ends - starts)[kept] // interval).sum()
    if intervals * len(columns) > MAX_VALUES:
        raise RainError(
            f"the events span {intervals:,} intervals of {interval} s, too many to hold; "
            "check the dates, rain_interval and events.min_dry_h"
        )
    spans = (slice(first, last + 1) for first, last in zip(firsts[kept], lasts[kept]))
    return tuple(_storm(times[span], values[span], record) for span in spans)


def unmeasured(record: Record) -> np.ndarray:
    """Return the start and end of each stretch of gaps and missing values, in time order."""
    lost = record.rain.index[record.rain.isna().any(axis=1)].to_numpy()
    starts = np.sort(np.r_[record.gaps[:, 0], lost])
    ends = np.sort(np.r_[record.gaps[:, 1], lost + record.interval])
    apart = starts[1:] > ends[:-1]
    return np.column_stack(
        [np.r_[starts[:1], starts[1:][apart]], np.r_[ends[:-1][apart], ends[-1:]]]
    )


def to_datetime(seconds: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=int(seconds))


def _min_dry_seconds(events: Events) -> float:
    # Adjacent wet intervals always stay together.
    return max(round(events.min_dry_h * 3600.0, 3), 1.0)


def _storm(times: np.ndarray, wet_values: np.ndarray, record: Record) -> Storm:
    positions = (times - times[0]) // record.interval
    values = np.zeros((positions[-1] + 1, wet_values.shape[1]))
    values[positions] = wet_values
    values.flags.writeable = False
    return Storm(values, record.unit, record.interval, to_datetime(times[0]))
