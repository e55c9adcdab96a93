"""Reading a rain record's timestamps as seconds since `EPOCH`.

A million rows hold only a few thousand dates and times of day, so each is parsed once.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from swmm_gym.records.cells import row_error, shown

EPOCH = datetime(1970, 1, 1)
DAY = 86400  # s

_YEAR_FIRST = ("%Y %m %d", "%Y %b %d")
_NAMED_MONTH = ("%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_DATE = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,\ ]+)?
    (?: (\d{4})(\d\d)(\d\d)
      | (\d{1,4}|[a-z]{3})(?:(?<=[a-z])[a-z]*|st|nd|rd|th)? [-/.\ 年]+
        (\d{1,2}|[a-z]{3})(?:(?<=[a-z])[a-z]*|st|nd|rd|th)? (?:[-/.\ 月]+|,\ ) (\d{1,4})[.日]? )""",
    re.VERBOSE | re.ASCII,
)
_CLOCK = re.compile(
    r"""(?P<hour>\d\d?) (?: [:.h]?(?P<minute>[0-5]\d) (?:[:.]?(?P<second>[0-5]\d(?:[.,]\d+)?))? )?
    \ ?(?:(?P<half>[ap])\.?\ ?m\.?)?
    \ ?(?P<zone>(?:z|utc|gmt)?\ ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)""",
    re.VERBOSE | re.ASCII,
)
_WITHOUT_COLON = re.compile(
    r"(\d{8})[ Tt_]?(\d\d.*)|(.{6,30}?)[ Tt](\d\d?[.h]\d\d.*|\d\d? ?[AaPp][Mm]|(?<=\d[Tt])\d.*)"
)


def is_timestamp(cell: str) -> bool:
    """Tell whether a cell is shaped like a date, with or without a time of day."""
    date, clock = _cut(cell)
    return bool(_date_fields(date)) and (not clock or bool(_CLOCK.fullmatch(_tidy(clock))))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(_tidy(cell)))


def parse_timestamps(stamps: pd.Series, day_first: bool | None) -> np.ndarray:
    """Parse a column that holds both date and time. A date alone means midnight."""
    dates, clocks = [], []
    shared: dict[str, str] = {}  # one string for each spelling saves memory and hashing
    for stamp in stamps.to_numpy():
        date, clock = _cut(stamp)
        dates.append(shared.setdefault(date, date))
        clocks.append(shared.setdefault(clock, clock or "0:00"))
    days = parse_dates(pd.Series(dates, stamps.index, dtype=object), day_first)
    return days + parse_clocks(pd.Series(clocks, stamps.index, dtype=object))


def parse_dates(cells: pd.Series, day_first: bool | None) -> np.ndarray:
    """Return the midnight that starts each date."""
    codes, spellings = pd.factorize(cells.to_numpy())
    fields = [_date_fields(each) for each in spellings]
    orders = {True: [_DAY_FIRST], False: [_MONTH_FIRST], None: [_DAY_FIRST, _MONTH_FIRST]}
    readings = [_midnights(fields, _YEAR_FIRST + each + _NAMED_MONTH) for each in orders[day_first]]
    readings.sort(key=lambda reading: np.isnan(reading).sum())
    best, other = readings[0], readings[-1]

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            at = wrong[codes].argmax()
            raise row_error(cells.index[at], f"{shown(cells.iloc[at].strip())} {problem}")

    order = "" if day_first is None else f" with rain_day_first: {str(day_first).lower()}"
    refuse(np.isnan(best), f"is not a date{order}; write it like 2024-06-30")
    if not np.isnan(other).any():
        refuse(best != other, "can be day/month or month/day; set rain_day_first to true or false")
    # Read with the year last, consecutive days written as yy-mm-dd would lie years apart.
    if np.ptp(_midnights(fields, ("%y %m %d",))) < np.ptp(best):
        refuse(~np.isnan(best), "may start with the year; write four-digit years")
    return best.astype(np.int64)[codes]


def parse_clocks(cells: pd.Series) -> np.ndarray:
    """Return the seconds since midnight, in the time zone of the first row."""
    codes, spellings = pd.factorize(cells.to_numpy())
    seconds, offsets = np.array([_clock(each) for each in spellings]).T
    zoned = ~np.isnan(offsets)
    for wrong, problem in (
        (np.isnan(seconds), "is not a time of day; write it like 14:05"),
        (zoned != zoned[0], "breaks the pattern; give a time zone in every row or in none"),
    ):
        if wrong.any():
            at = wrong[codes].argmax()
            raise row_error(cells.index[at], f"{shown(cells.iloc[at].strip())} {problem}")
    return (seconds - np.nan_to_num(offsets - offsets[0])).astype(np.int64)[codes]


def to_datetime(seconds: int) -> datetime:
    return EPOCH + timedelta(seconds=int(seconds))


def _cut(stamp: str) -> tuple[str, str]:
    """Split a timestamp into its date and its time of day."""
    hour = stamp.find(":") - 2
    if hour > 0:
        return stamp[:hour], stamp[hour:]
    if found := _WITHOUT_COLON.fullmatch(stamp.strip()):
        return found[1] or found[3], found[2] or found[4]
    return stamp, ""


def _tidy(text: str) -> str:
    return " ".join(text.lower().split())


def _date_fields(date: str) -> str:
    """Return a date's three fields with spaces between them, or "" if it is not one."""
    found = _DATE.fullmatch(_tidy(date[:60]).removesuffix(" at").rstrip("t,_ ").lstrip("'"))
    return " ".join(filter(None, found.groups())) if found else ""


def _midnights(dates: list[str], formats: tuple[str, ...]) -> np.ndarray:
    """Parse each date with the first format that fits, giving NaN if none does."""
    seconds = np.full(len(dates), np.nan)
    for layout in formats:
        for at in np.flatnonzero(np.isnan(seconds)):
            with suppress(ValueError):
                day = datetime.strptime(dates[at], layout)
                if 1800 <= day.year < 2500:  # anything else is a typo
                    seconds[at] = (day - EPOCH).total_seconds()
    return seconds


def _clock(text: str) -> tuple[float, float]:
    """Return the seconds since midnight and the offset from UTC, or NaN for either."""
    found = _CLOCK.fullmatch(_tidy(text))
    if not found:
        return np.nan, np.nan
    hour = int(found["hour"])
    if found["half"]:
        if hour > 12:
            return np.nan, np.nan
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    second = round(float((found["second"] or "0").replace(",", ".")))
    seconds = hour * 3600 + int(found["minute"] or 0) * 60 + second
    offset = int(found["hours"] or 0) * 3600 + int(found["minutes"] or 0) * 60
    return (
        seconds if seconds <= DAY else np.nan,
        (-offset if found["sign"] == "-" else offset) if found["zone"] else np.nan,
    )
