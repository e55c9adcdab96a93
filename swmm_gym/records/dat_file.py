"""Reading SWMM's user-prepared rain format: station year month day hour minute value."""

import re

import numpy as np
import pandas as pd

from swmm_gym.config.rain import RainRecord
from swmm_gym.records.cells import read_cells, refuse
from swmm_gym.records.columns import Column, find_column, fold, named_columns, read_values
from swmm_gym.records.grid import Readings, time_order
from swmm_gym.records.times import parse_clocks, parse_dates

DAT_ROW = re.compile(r"\s*[^\s;]+\s+\d{4}(\s+\d\d?){4}\s+[^\s;]+\s*(;.*)?")


def read_dat(text: bytes, lines: list[str], keys: RainRecord, gages: list[str]) -> Readings:
    # Lines above the first that is mostly numbers are titles.
    numbers = [sum(map(str.isdigit, line.partition(";")[0].split())) for line in lines]
    first_row = 1 + next(at for at, count in enumerate(numbers) if count >= 4)
    cells = read_cells(re.sub(rb";.*", b"", text), first_row, r"\s+", 7, stamp=None)
    refuse(cells[0], (cells[6] == "").to_numpy(), "too few fields; SWMM's rain format has seven")
    names = {fold(name): name for name in cells[0].unique()}
    stations = [Column(6, name, name, None) for name in names.values()]
    if keys.rain_station:
        stations = [find_column(keys.rain_station, stations, "rain_station")]

    series, rows = [], []
    for station in named_columns(stations, keys, gages) or stations:
        own = cells[cells[0].map(fold) == fold(station.header)]
        times = parse_dates([own[1], own[2], own[3]], None) + parse_clocks([own[4], own[5]])
        time_order(times, own.index, may_repeat=False)
        values, unit = read_values(own, [station], keys.rain_units)
        series.append(values.set_axis(times))
        rows.append(pd.DataFrame({"row": own.index, "value": values.iloc[:, 0].to_numpy()}, times))
    # Where a value is missing, a message must point at that station's line.
    row = pd.concat(rows).sort_values("value", na_position="first")["row"].groupby(level=0).first()
    absent = np.nan if keys.rain_values == "running_total" else 0.0
    rain = pd.concat([each.reindex(row.index, fill_value=absent) for each in series], axis=1)
    return Readings(row.index.to_numpy(), rain.set_axis(row), unit, omits_dry=True)
