"""Reading a rain record laid out as a table."""

import re

import pandas as pd

from swmm_gym.config.rain import RainRecord
from swmm_gym.errors import RainError
from swmm_gym.records.cells import TOO_MANY_CELLS, read_cells, refuse, shown
from swmm_gym.records.choices import choose_rain, choose_station
from swmm_gym.records.columns import Column, find_column, named_columns, read_values
from swmm_gym.records.grid import Readings
from swmm_gym.records.layout import TIME_NAME, dateness, find_layout
from swmm_gym.records.times import CLOCK, parse_clocks, parse_dates

_END_NAME = re.compile(r"(?i)(?<![a-z])(end|ending|ende|until|bis|fin|to$)(?![a-z])")
_MIDNIGHT = r"\s*(0?0:00(:00)?|12:00(:00)? AM)?\s*"


def read_csv(text: bytes, lines: list[str], keys: RainRecord, gages: list[str]) -> Readings:
    names = keys.rain_time_column or []
    separator, columns, date, first_row = find_layout(lines, {*names, *(keys.rain_column or [])})
    time = [find_column(name, columns, "rain_time_column") for name in names] or [date]
    width = max(line.count(separator) for line in lines) + 2
    cells = _data_cells(text, first_row, separator, width, time[0].position)
    for spare in range(len(columns), width):  # such as the halves of unquoted decimal commas
        refuse(cells[spare], (cells[spare] != "").to_numpy(), TOO_MANY_CELLS)
    is_split = max(map(dateness, cells[time[0].position].head(20))) <= 1
    if is_split and len(time) < 3:
        headers = shown(*(each.header for each in columns))
        raise RainError(f"set rain_time_column to the date's parts, year first, from {headers}")
    time += [] if names else _find_clock(cells, columns, date)

    others = [each for each in columns if each not in time]
    if not others:
        if keys.rain_values != "tips":
            raise RainError("has no column of rain; if each time is a tip, set rain_values to tips")
        cells[-1], others = "1", [Column(-1, "tips", "tips", None)]
    gauges = named_columns(others, keys, gages) or choose_rain(cells, others, gages)
    labels = [x for x in others if x.position not in [each.position for each in gauges]]
    cells = choose_station(cells, labels, keys.rain_station)

    fields = [cells[each.position] for each in time]
    dates = fields[:3] if is_split else fields[:1]
    clocks = fields[len(dates) :] or [cells["clock"]]
    times = parse_dates(dates, keys.rain_day_first) + parse_clocks(clocks)
    at_end = any(_END_NAME.search(each.header) for each in time)
    runs_to_24 = "24" in clocks[0].cat.categories or clocks[0].iloc[-1].startswith("24")
    if runs_to_24 and not (at_end or keys.rain_stamps or keys.rain_values == "running_total"):
        raise RainError("hours run to 24, as end stamps do; set rain_stamps to end or start")
    return Readings(times, *read_values(cells, gauges, keys.rain_units), at_end)


def _data_cells(text: bytes, row: int, separator: str, width: int, date: int) -> pd.DataFrame:
    """Return the rows of readings, without comments and closing notes."""
    cells = read_cells(re.sub(rb"\n# .*", b"\n", text), row, separator, width, date)
    # Closing notes such as "Total" are words, where even a damaged date has digits.
    while len(cells) > 1 and (word := cells[0].iloc[-1])[:3].isalpha():
        if dateness(last := cells[date].iloc[-1]) or (last[:1].isdigit() and word != "Total"):
            break
        cells = cells.iloc[:-1]
    if cells.empty:
        raise RainError("has no rows of rain below its header")
    return cells


def _find_clock(cells: pd.DataFrame, columns: list[Column], date: Column) -> list[Column]:
    """Return the column with the time of day, if the dates have none or only their midnight."""
    if not cells["clock"].head(500).str.fullmatch(_MIDNIGHT).all():
        return []
    for column in sorted(columns, key=lambda each: bool(_END_NAME.search(each.header))):
        clocks = list(filter(CLOCK.fullmatch, cells[column.position].head(500)))
        # "1405" is a time only if the header says so.
        is_time = TIME_NAME.search(column.header) or any(":" in each for each in clocks)
        if clocks and is_time and column != date:
            return [column]
    return []
