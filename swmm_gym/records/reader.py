"""Reading a rain record from a file or from pandas."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from swmm_gym.config.rain import RainRecord
from swmm_gym.errors import RainError
from swmm_gym.files import decode, read_bytes
from swmm_gym.model.real_rain import check_depths
from swmm_gym.records.columns import describe, named_columns, read_values
from swmm_gym.records.csv_file import read_csv
from swmm_gym.records.dat_file import DAT_ROW, read_dat
from swmm_gym.records.grid import Readings, Record, place_on_grid

RainSource: TypeAlias = str | Path | pd.DataFrame | pd.Series
MAX_VALUES = 50_000_000  # 400 MB


def read_rain(source: RainSource, **keys: Any) -> pd.DataFrame:
    """Return a record's depths in mm: a column for each gauge, indexed by each interval's start.

    Args:
        source: A file, or a DataFrame or Series of mm per interval that is indexed by time.
        **keys: A config's `rain_*` keys, such as `rain_units="0.1 mm"` or `rain_interval=300`
            (seconds). With `rain_missing="skip"`, what was not measured is NaN.

    >>> total = pd.Series([7.0, 7.5, 9.0], pd.date_range("2024-06-30", periods=3, freq="h"))
    >>> read_rain(total, rain_values="running_total")["rain"].tolist()
    [0.5, 1.5]
    """
    settings = RainRecord.of(keys)
    return every_interval(read_record(source, settings, gages=[]), settings)


def every_interval(record: Record, settings: RainRecord) -> pd.DataFrame:
    starts = pd.RangeIndex(*record.period, record.interval)
    if len(starts) * record.rain.shape[1] > MAX_VALUES:
        raise RainError(f"{len(starts):,} intervals are too many to hold; check rain_interval")
    depths = record.depths.reindex(starts, fill_value=0.0)
    for start, end in record.gaps:
        depths.loc[start : end - 1] = np.nan
    depths.index = pd.DatetimeIndex(starts.to_numpy().view("datetime64[s]"), name="time")
    return depths.fillna(0.0) if settings.rain_missing == "dry" else depths


def read_record(source: RainSource, keys: RainRecord, gages: list[str]) -> Record:
    """Read a record. If each of `gages` has a column named after it, only those are read."""
    is_frame = isinstance(source, pd.DataFrame | pd.Series)
    try:
        record = place_on_grid((_read_frame if is_frame else _read_file)(source, keys, gages), keys)
        check_depths(record.rain.index, record.depths, record.interval, keys.events.min_dry_h)
    except RainError as error:
        prefix = "the rain table: " if is_frame else f"{source}: "
        raise RainError(prefix + str(error).removeprefix(prefix)) from None
    return record


def _read_file(path: Any, keys: RainRecord, gages: list[str]) -> Readings:
    text = decode(read_bytes(Path(path).expanduser()), path, RainError).encode()
    text = text.replace(b"\r\n", b"\n")
    text = text.replace(b"\r", b"\n").replace(b"\0", b"\x7f")  # pandas cuts a cell short at a NUL
    lines = text[:200_000].decode(errors="ignore").split("\n")[:500]
    is_dat = not keys.rain_time_column and any(map(DAT_ROW.fullmatch, lines))
    return (read_dat if is_dat else read_csv)(text, lines, keys, gages)


def _read_frame(source: Any, keys: RainRecord, gages: list[str]) -> Readings:
    frame = source.to_frame(source.name or "rain") if isinstance(source, pd.Series) else source
    if not isinstance(frame.index, pd.DatetimeIndex) or frame.index.hasnans or frame.empty:
        raise RainError("it needs rows, and the time of each as its index; see set_index")
    if keys.rain_time_column or keys.rain_station or keys.rain_day_first is not None:
        raise RainError("rain_time_column, rain_station and rain_day_first are only for files")
    index = frame.index
    if index.tz:  # as in a file, times keep the first row's offset from UTC
        index = index.tz_convert(None) + index[0].utcoffset()
    columns = [describe(at, str(label), []) for at, label in enumerate(frame.columns)]
    columns = named_columns(columns, keys, gages) or columns
    columns = [x if x.unit or keys.rain_units else x._replace(unit="mm") for x in columns]
    cells = pd.DataFrame(frame.to_numpy(), index=range(1, len(frame) + 1))
    rain, unit = read_values(cells, columns, keys.rain_units)
    return Readings(index.round("s").as_unit("s").asi8, rain, unit)
