"""Finding a table's separator and header from where its dates are, since titles can be anything."""

import csv
import re
from collections import Counter

from swmm_gym.errors import RainError
from swmm_gym.records.cells import date_length
from swmm_gym.records.columns import Column, describe_column
from swmm_gym.records.times import CLOCK, DATE

_NUMBER = re.compile(r"-?\d[\d.,]*")
_DATE_START = re.compile(r"\d{4}|\d\d?[-/.]\d\d?[-/.]")
TIME_NAME = re.compile(r"(?i)time|date|datum|zeit|fecha|tijd|^(data|hour|heure|h?ora|tid|hhmm)\b")


def find_layout(lines: list[str], known: set[str]) -> tuple[str, list[Column], Column, int]:
    """Return the separator, the columns, the dates' column, and the first reading's line."""
    tables = {each: [_split(line, each) for line in lines] for each in "\t;,| "}
    scores: Counter[tuple[str, int]] = Counter()
    for separator, table in tables.items():
        for row in table:
            # Any line is one cell, and most hold spaces, so those splits count for less.
            weight = 2 if len(row) > 1 and separator != " " else 1
            scores.update({(separator, at): weight * dateness(cell) for at, cell in enumerate(row)})
    if not any(scores.values()):
        raise RainError("has no row with a date like 2024-06-30 14:05; serial numbers are not read")
    separator, date = scores.most_common(1)[0][0]
    table = tables[separator]
    dates = ["".join(row[date : date + 1]) for row in table]
    dated = [at for at, cell in enumerate(dates) if dateness(cell)]
    # A title may hold a date too, but seldom a number beside it.
    numeric = [at for at, row in enumerate(table) if any(map(_NUMBER.fullmatch, row))]
    dated = (sorted(set(dated) & set(numeric)) or dated)[:5]

    def likeness(at: int) -> tuple[bool, bool, bool, int]:
        has_known = not known.isdisjoint(table[at])  # a name that the keys give
        is_wide = len(table[at]) >= min(len(table[each]) for each in dated[-2:])
        # The lowest row wins a tie, but of a header that is repeated the first counts.
        return has_known, is_wide, bool(TIME_NAME.search(dates[at])), table.index(table[at])

    words = [at for at in range(dated[-1]) if re.match(r"\D(?!.?\d+:\d\d)", dates[at])]
    header = max((at for at in words if at < dated[0] or likeness(at)[2]), key=likeness, default=-1)
    damaged = [at for at, x in enumerate(dates) if at in numeric or _DATE_START.match(x)]
    first = min(at for at in dated + damaged if at > header)
    names = table[header] if header >= 0 else [""] * max(len(table[at]) for at in dated)
    # Loggers write the units in a row of their own.
    columns = [describe_column(at, x, table[header + 1 : first]) for at, x in enumerate(names)]
    columns = [each._replace(place=f"row {header + 1 or first + 1}: ") for each in columns]
    return separator, columns, columns[date], first + 1


def dateness(cell: str) -> int:
    """Rank a timestamp above a date, and that above a year or what may be a station's number."""
    date, clock = cell[: date_length(cell)], cell[date_length(cell) :]
    if DATE.fullmatch(date) and CLOCK.fullmatch(clock or "0"):
        return 6 if clock else 4 if cell.isdigit() else 5
    return 1 if re.fullmatch(r"(18|19|20|21)\d\d", cell) else 0


def _split(line: str, separator: str) -> list[str]:
    """Return a line's cells, without a comment's mark or the empty cells at its end."""
    line = line[:20_000].removeprefix("# ").rstrip(separator + " ")
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]
