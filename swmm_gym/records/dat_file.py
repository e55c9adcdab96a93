"""Reading SWMM's user-prepared rain format: station year month day hour minute value."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from swmm_gym.errors import RainError, unknown
from swmm_gym.model.storm import RainUnit
from swmm_gym.records.cells import first_lines, parse_rain, read_cells, row_error
from swmm_gym.records.columns import ASK_FOR_UNITS
from swmm_gym.records.grid import Readings, check_order
from swmm_gym.records.times import parse_clocks, parse_dates

_FIELDS = ["station", "year", "month", "day", "hour", "minute", "value"]
_READING = re.compile(r"\s*[^\s;]+\s+\d{4}(\s+\d\d?){4}\s+[^\s;]+\s*(;.*)?")


def is_dat(text: str) -> bool:
    return any(_READING.fullmatch(line) for line in first_lines(text))


def read_dat(text: str, gages: Sequence[str], units: RainUnit | None) -> Readings:
    """Return the readings of the only station, or of the station named after each gage."""
    if units is None:
        raise RainError(f"SWMM's rain format names no unit; {ASK_FOR_UNITS}")
    cells = _data_cells(text)
    codes, spellings = pd.factorize(cells["station"].to_numpy())
    stations = np.array([each.casefold() for each in spellings])
    sources = [gage.casefold() for gage in gages]
    if len(set(stations)) == 1:
        sources = [stations[0]] * len(gages)
    for gage, source in zip(gages, sources):
        if source not in stations:
            problem = unknown("station for gage", gage, (each[:40] for each in spellings))
            raise RainError(f"{problem}; name a station after each gage, or keep one for all")

    series = {
        each: _read_station(cells[(stations == each)[codes]]) for each in dict.fromkeys(sources)
    }
    every = pd.concat(series.values())
    times, first = np.unique(every.index, return_index=True)
    rain = [series[each]["rain"].reindex(times, fill_value=0.0) for each in sources]
    rows = every["row"].to_numpy()[first]
    # Where a value is missing, a message must point at that station's line.
    lost = every[every["rain"].isna()]
    rows[times.searchsorted(lost.index)] = lost["row"]
    return Readings(times, np.column_stack(rain), rows, units, omits_dry=True)


def _data_cells(text: str) -> pd.DataFrame:
    text = re.sub(r";.*", "", text)
    # Lines above the first that is mostly numbers are titles.
    numbers = [sum(map(str.isdigit, line.split())) for line in first_lines(text)]
    first_row = 1 + next((at for at, count in enumerate(numbers) if count >= 4), 0)
    cells = read_cells(text, first_row, r"\s+", len(_FIELDS)).set_axis(_FIELDS, axis=1)
    short = cells["value"].to_numpy() == ""
    if cells.empty or short.any():
        row = cells.index[short.argmax()] if len(cells) else first_row
        raise row_error(row, f"too few fields; write '{' '.join(_FIELDS)}'")
    return cells


def _read_station(cells: pd.DataFrame) -> pd.DataFrame:
    minutes = cells["minute"].map({each: each.zfill(2) for each in cells["minute"].unique()})
    times = parse_dates(cells["year"] + "-" + cells["month"] + "-" + cells["day"], None)
    times += parse_clocks(cells["hour"] + ":" + minutes)
    rows = cells.index.to_numpy()
    check_order(times, rows)
    return pd.DataFrame({"rain": parse_rain(cells["value"]), "row": rows}, index=times)
