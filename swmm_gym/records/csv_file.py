"""Reading a table. Titles can be anything, so its dates show where its header is."""

import csv
import re
from collections import Counter

import pandas as pd

from swmm_gym.config.rain import RainRecord
from swmm_gym.errors import RainError
from swmm_gym.records.cells import TOO_MANY_CELLS, read_cells, refuse, shown, split_stamp
from swmm_gym.records.choices import choose_rain, choose_station
from swmm_gym.records.columns import Column, describe, find_column, named_columns, read_values
from swmm_gym.records.grid import Readings
from swmm_gym.records.times import CLOCK, DATE, parse_clocks, parse_dates

_END_NAME = re.compile(r"(?i)\b(end(s|ed?|ing|time|date)?|stop|until|bis|fin|to$)\b")
_SPAN = r"(interval|period|hour|minute)s?"
_END_NOTE = re.compile(rf"(?i){_SPAN} ending|end of (\w+ ){{0,2}}{_SPAN}|interval+ ?end|preceding")
_MIDNIGHT = r"\s*(0?0:00(:00)?|12:00(:00)? AM)?\s*"
_NUMBER = re.compile(r"-?\d[\d.,]*")
_WORD = re.compile(r"\D(?!.?\d+:\d\d)")  # but not what is left of a damaged stamp
_DATE_START = re.compile(r"\d{4}|\d\d?[-/.]\d\d?[-/.]")
_TIME_NAME = re.compile(r"(?i)time|date|datum|zeit|fecha|tijd|^(data|hour|heure|h?ora|tid|hhmm)\b")


def read_csv(text: bytes, lines: list[str], keys: RainRecord, gages: list[str]) -> Readings:
    names = keys.rain_time_column or []
    separator, columns, date, first_row = _find_layout(lines, {*names, *(keys.rain_column or [])})
    time = [find_column(name, columns, "rain_time_column") for name in names] or [date]
    width = max(line.count(separator) for line in lines) + 2
    cells = _data_cells(text, first_row, separator, width, time[0].position)
    for spare in range(len(columns), width):  # such as the halves of unquoted decimal commas
        refuse(cells[spare], (cells[spare] != "").to_numpy(), TOO_MANY_CELLS)
    is_split = max(map(_dateness, cells[time[0].position].head(20))) <= 1
    headers = shown(*(each.header for each in columns))
    if is_split and len(time) < 3:
        raise RainError(f"set rain_time_column to the date's parts, year first, from {headers}")
    time += [] if names else _find_clock(cells, columns, date)

    others = [each for each in columns if each not in time]
    gauges = named_columns(others, keys, gages) or choose_rain(cells, others)
    if not gauges and keys.rain_values == "tips" and (keys.rain_units or "1")[0].isdigit():
        cells[-1], gauges = "1", [Column(-1, "tips", "tips", None)]
    elif not gauges and len(others) != 1:
        advice = "if each row is a tip, set rain_values to tips and rain_units to one like 0.2 mm"
        raise RainError(f"no column is rain; set rain_column from {headers}; {advice}")
    gauges = gauges or others
    labels = [x for x in others if x.position not in [each.position for each in gauges]]
    cells = choose_station(cells, labels, keys.rain_station)

    fields = [cells[each.position] for each in time]
    dates = fields[:3] if is_split else fields[:1]
    clocks = fields[len(dates) :] or [cells["clock"]]
    times = parse_dates(dates, keys.rain_day_first) + parse_clocks(clocks)
    at_end = any(map(_names_end, time))
    if not (at_end or keys.rain_stamps or keys.rain_values in ("tips", "running_total")):
        at_24 = clocks[0].str.match(r"\s*24")
        if "24" in clocks[0].cat.categories or at_24.iloc[-1] or at_24.sum() > 1:
            raise RainError("hours run to 24, as end stamps do; set rain_stamps to end or start")
        note = _END_NOTE.search(" ".join(lines[: first_row - 1]))
        if note and not any(map(_names_end, columns)):
            raise RainError(f"it says {note[0].strip()!r}; set rain_stamps to end or start")
    return Readings(times, *read_values(cells, gauges, keys.rain_units), at_end)


def _names_end(column: Column) -> bool:
    return bool(_END_NAME.search(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", column.header)))


def _data_cells(text: bytes, row: int, separator: str, width: int, date: int) -> pd.DataFrame:
    """Return the rows of readings, without comments and closing notes."""
    cells = read_cells(re.sub(rb"\n# .*", b"\n", text), row, separator, width, date)
    # Closing notes such as "Total" are words, where even a damaged date has digits.
    while len(cells) > 1 and (word := cells[0].iloc[-1])[:3].isalpha():
        if _dateness(last := cells[date].iloc[-1]) or (last[:1].isdigit() and word != "Total"):
            break
        cells = cells.iloc[:-1]
    if cells.empty:
        raise RainError("has no rows of rain below its header")
    return cells


def _find_clock(cells: pd.DataFrame, columns: list[Column], date: Column) -> list[Column]:
    """Return the columns with the time of day, if the dates have none or only their midnight."""
    if not cells["clock"].head(500).str.fullmatch(_MIDNIGHT).all():
        return []
    for column in sorted(columns, key=_names_end):
        clocks = list(filter(CLOCK.fullmatch, cells[column.position].head(500)))
        # "1405" is a time only if the header says so.
        is_time = _TIME_NAME.search(column.header) or any(":" in each for each in clocks)
        if clocks and is_time and column != date:
            return [column, *(x for x in columns if re.fullmatch(r"(?i)min(ute)?s?", x.header))]
    return []


def _find_layout(lines: list[str], known: set[str]) -> tuple[str, list[Column], Column, int]:
    """Return the separator, the columns, the dates' column, and the first reading's line."""
    separator, date = _find_dates(lines)
    table = [_split(line, separator) for line in lines]
    dates = [row[date] if date < len(row) else "" for row in table]
    dated = [at for at, cell in enumerate(dates) if _dateness(cell)]
    # A title may hold a date too, but seldom a number beside it.
    numeric = [at for at, row in enumerate(table) if any(map(_NUMBER.fullmatch, row))]
    readings = ([at for at in dated if at in numeric] or dated)[:5]

    def rank_as_header(at: int) -> tuple[bool, bool, bool, int]:
        has_known = not known.isdisjoint(table[at])  # a name that the keys give
        is_wide = len(table[at]) >= min(len(table[each]) for each in readings[-2:])
        # The lowest row wins a tie, but of a header that is repeated the first counts.
        return has_known, is_wide, bool(_TIME_NAME.search(dates[at])), table.index(table[at])

    worded = [at for at in range(readings[-1]) if _WORD.match(dates[at])]
    headers = [at for at in worded if at < readings[0] or _TIME_NAME.search(dates[at])]
    header = max(headers, key=rank_as_header, default=-1)
    # A reading with a damaged date must be refused, and not passed over as a title.
    damaged = numeric + [at for at, cell in enumerate(dates) if _DATE_START.match(cell)]
    first = min(at for at in readings + damaged if at > header)
    numbered = [f"column {at + 1}" for at in range(max(len(table[at]) for at in readings))]
    names = table[header] if headers else numbered
    if separator == " " and len(names) > len(numbered):
        raise RainError("spaces part both the columns and their names; save it with commas")
    columns = [describe(at, name, table[header + 1 : first]) for at, name in enumerate(names)]
    return separator, columns, columns[date], first + 1


def _find_dates(lines: list[str]) -> tuple[str, int]:
    """Return the separator and the column with which the most cells are dates."""
    scores: Counter[tuple[str, int]] = Counter()
    for separator in "\t;,| ":
        for row in (_split(line, separator) for line in lines):
            # Any line is one cell, and most hold spaces, so those splits count for less.
            weight = 2 if len(row) > 1 and separator != " " else 1
            scores.update({(separator, at): weight * _dateness(x) for at, x in enumerate(row)})
    if not any(scores.values()):
        raise RainError("has no row with a date like 2024-06-30 14:05; serial numbers are not read")
    return scores.most_common(1)[0][0]


def _dateness(cell: str) -> int:
    """Rank a timestamp above a date, and that above a year or what may be a station's number."""
    date, clock = split_stamp(cell.removesuffix(".0"))
    if DATE.fullmatch(date) and CLOCK.fullmatch(clock or "0"):
        return 6 if clock else 4 if date.isdigit() else 5
    return 1 if re.fullmatch(r"(18|19|20|21)\d\d", date) else 0


def _split(line: str, separator: str) -> list[str]:
    """Return a line's cells, without a comment's mark or the empty cells at its end."""
    line = line[:20_000].removeprefix("# ").rstrip(separator + " ")
    if separator == " ":  # a unit stays with its name
        line = re.sub(r"(?<=\w) (?=[(\[])", "\N{NO-BREAK SPACE}", line)
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]
