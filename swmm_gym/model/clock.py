"""Dates and times as SWMM spells them, whatever the process's locale."""

import re
from datetime import datetime
from functools import lru_cache

DAY = 86400
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_DATE = re.compile(r"([A-Za-z]+|\d+)[/-](\d+)[/-](\d+)")


def is_date(word: str) -> bool:
    return _DATE.match(word) is not None


@lru_cache(maxsize=1024)
def parse_date(word: str) -> datetime:
    """Read month/day/year, with slashes or dashes and the month as a number or a name."""
    if not (parts := _DATE.match(word)):
        raise ValueError(f"{word!r} is not a date")
    month, day, year = parts.groups()
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3].upper()) + 1
    return datetime(int(year), number, int(day))


@lru_cache(maxsize=4096)
def parse_time(word: str) -> float:
    """Read h:mm[:ss] or decimal hours, as seconds."""
    if ":" not in word:
        return float(word) * 3600
    parts = [int(float(part or 0)) for part in word.split(":")]
    return float(sum(part * unit for part, unit in zip(parts, (3600, 60, 1))))


def format_date(moment: datetime) -> str:
    return f"{moment.month:02}/{moment.day:02}/{moment.year:04}"


def format_time(seconds: float) -> str:
    """Write whole seconds as h:mm:ss, and others as decimal hours."""
    if seconds % 1 or seconds < 0:
        return repr(seconds / 3600)
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{second:02}"


def time_of_day(moment: datetime) -> int:
    return moment.hour * 3600 + moment.minute * 60 + moment.second
