"""Reading a rain record laid out as a table with a header."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from swmm_gym.errors import RainError
from swmm_gym.model.storm import RainUnit
from swmm_gym.records.cells import (
    TOO_MANY_CELLS,
    first_lines,
    parse_rain,
    read_cells,
    row_error,
)
from swmm_gym.records.columns import add_unit, rain_columns, rain_unit
from swmm_gym.records.grid import Readings, check_order
from swmm_gym.records.times import is_clock, is_timestamp, parse_clocks, parse_timestamps

_TIME_NAME = re.compile(r"time|date|datum|zeit|fecha|tijd|^(hour|heure|hora|hhmm)$", re.IGNORECASE)
_END_NAME = re.compile(r"(?<![a-z])(end|to|until)(?![a-z])", re.IGNORECASE)
_MIDNIGHT = re.compile(r"[ T](0?0:00(:00)?|12:00(:00)? AM)$")
_DIGIT = re.compile(r"\d")


class _Layout(NamedTuple):
    separator: str
    width: int
    headers: list[str]
    header_row: int  # 0 if there is none
    first_row: int
    date_column: int
    clock_column: int | None


def read_csv(
    text: str, gages: Sequence[str], units: RainUnit | None, day_first: bool | None
) -> Readings:
    """Return the readings of a table with one rain column, or one for each gage."""
    layout = _find_layout(first_lines(text))
    cells = _data_cells(text, layout)
    time_columns = (layout.date_column, layout.clock_column)
    headers = {at: name for at, name in enumerate(layout.headers) if at not in time_columns}
    try:
        columns = rain_columns(headers, cells, gages)
        unit = rain_unit(columns, units)
    except RainError as error:
        raise row_error(layout.header_row or layout.first_row, str(error)) from None

    times = parse_timestamps(cells[layout.date_column], day_first)
    if layout.clock_column is not None:
        times += parse_clocks(cells[layout.clock_column])
    rows = cells.index.to_numpy()
    check_order(times, rows)
    rain = {column: parse_rain(cells[column.position]) for column in dict.fromkeys(columns)}
    return Readings(times, np.column_stack([rain[each] for each in columns]), rows, unit)


def _data_cells(text: str, layout: _Layout) -> pd.DataFrame:
    """Return the rows below the header, without comments and closing notes such as "Total"."""
    text = re.sub(r"\n# .*", "\n", text)
    cells = read_cells(text, layout.first_row, layout.separator, layout.width)
    end = len(cells)
    while end and _is_note(cells.iloc[end - 1].tolist(), layout.date_column):
        end -= 1
    cells = cells.iloc[:end]
    if cells.empty:
        raise RainError("has no rows of rain below its header")
    # Unquoted decimal commas in a comma-separated file show as cells without a header.
    surplus = (cells.iloc[:, len(layout.headers) :].to_numpy() != "").any(axis=1)
    if surplus.any():
        raise row_error(cells.index[surplus.argmax()], TOO_MANY_CELLS)
    return cells


def _is_note(row: list[str], date_column: int) -> bool:
    """Tell a line of words from a reading, even one with a damaged date."""
    date = row[date_column]
    return row[0][:3].isalpha() and not (_DIGIT.match(date) or is_timestamp(date))


def _find_layout(lines: list[str]) -> _Layout:
    """Find the separator and the header from where the dates are, since titles can be anything."""
    tables = {each: [_split(line, each) for line in lines] for each in "\t;,|"}
    dated = [
        (separator, column, at)
        for separator, table in tables.items()
        for at, row in enumerate(table)
        for column, cell in enumerate(row)
        if len(row) > 1 and is_timestamp(cell)
    ]
    if not dated:
        raise RainError(
            "has no row with a date (not a serial number) and a value; write rows like "
            "'2024-06-30 14:05,0.2' or 'station year month day hour minute value'"
        )
    places: Counter[tuple[str, int]] = Counter()
    for separator, column, at in dated:
        # A station number can pass for a date without separators, so those count for less.
        places[separator, column] += 1 if tables[separator][at][column].isdigit() else 2
    separator, column = places.most_common(1)[0][0]
    table = tables[separator]
    data_rows = [at for *place, at in dated if place == [separator, column]]
    headers, header_row, first_row = _find_header(table, data_rows, column)
    headers = headers or [""] * max(len(table[at]) for at in data_rows)
    width = max(len(headers), *map(len, table)) + 1  # room for a trailing separator
    sample = [table[at] for at in data_rows if at >= first_row - 1]
    clock = _find_clock(headers, sample, column)
    return _Layout(separator, width, headers, header_row, first_row, column, clock)


def _find_header(
    table: list[list[str]], data_rows: list[int], column: int
) -> tuple[list[str], int, int]:
    """Return the column names, their line number, and that of the first line below them."""
    # A title can hold a date too, but no number beside it.
    with_values = (
        at
        for at in data_rows
        if any(_DIGIT.match(cell) for cell in table[at][:column] + table[at][column + 1 :])
    )
    start = next(with_values, data_rows[0])
    above = [at for at in range(start) if len(table[at]) > max(column, 1)]
    named = [at for at in above if _TIME_NAME.search(table[at][column])]
    wordy = [at for at in above if not _DIGIT.search(table[at][column])]
    if not (named or wordy):
        damaged = [at for at in above if _DIGIT.match(table[at][column])]
        return [], 0, min(damaged, default=start) + 1
    at = (named or wordy)[-1]
    headers, below = table[at], at + 1
    # Loggers write the units in a row of their own.
    while below not in data_rows and not any(_DIGIT.match(cell) for cell in table[below]):
        headers = [add_unit(*pair) for pair in zip_longest(headers, table[below], fillvalue="")]
        below += 1
    return headers, at + 1, below + 1


def _find_clock(headers: list[str], sample: list[list[str]], date_column: int) -> int | None:
    """Return the column with the time of day, if the dates do not include it."""
    # Spreadsheets write a date alone as its midnight.
    if any(":" in _MIDNIGHT.sub("", row[date_column]) for row in sample):
        return None
    for at, header in enumerate(headers):
        clocks = [row[at] for row in sample if at < len(row) and is_clock(row[at])]
        # "1405" is a time only if the header says so.
        is_time = _TIME_NAME.search(header) or any(":" in each for each in clocks)
        if at != date_column and clocks and is_time and not _END_NAME.search(header):
            return at
    return None


def _split(line: str, separator: str) -> list[str]:
    """Return a line's cells without the empty ones at its end."""
    reader = csv.reader([line[:20_000]], delimiter=separator, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader, [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells
