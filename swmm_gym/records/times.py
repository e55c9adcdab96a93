"""Reading times as seconds since 1970. Each spelling of a date or a time of day is parsed once."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from swmm_gym.model.clock import DAY
from swmm_gym.records.cells import refuse

_UNAMBIGUOUS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y", *_UNAMBIGUOUS)
_MONTH_FIRST = ("%m %d %Y", "%m %d %y", *_UNAMBIGUOUS)
DATE = re.compile(
    r"""(?aix) \s*'? (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,\s]+)?
    (?: ([12]\d{3})([01]\d)([0-3]\d)
      | (\d{1,4}|MONTH)[a-z]* (?:[-/.\s年]+|(?=MONTH)) (\d\d?|MONTH)[a-z]*
        (?:[-/.\s月]+|,\s|(?<=MONTH)) (\d{1,4}) )
    (?:\sat)?[-.:日t,_\s]*""".replace("MONTH", "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
)
CLOCK = re.compile(
    r"""(?ix) \s* (?P<hour>\d\d?) (?: [:.h]?(?P<minute>[0-5]\d|(?<=:)\d)
    (?:[:.]?(?P<second>(?:[0-5]\d|(?<=:)\d)(?:[.,]\d+)?))? )? \s* (?:(?P<half>[ap])\.?\s?m?\.?)? \s*
    (?P<zone>(?:z|utc|gmt)?\s?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?) \s*
    (?:\b(?:utc|uhr|[a-z]{1,3}t))?"""  # a zone's name, such as EST, changes nothing
)


def parse_dates(fields: list[pd.Series], day_first: bool | None) -> np.ndarray:
    """Return the midnight that starts each date, which is one field or three."""
    cells, codes, spellings = _join(fields, "-")
    matches = [DATE.fullmatch(each) for each in spellings]
    dates = [" ".join(filter(None, found.groups())) if found else "" for found in matches]
    orders = {True: [_DAY_FIRST], False: [_MONTH_FIRST], None: [_DAY_FIRST, _MONTH_FIRST]}
    readings = [np.array([_midnight(date, each) for date in dates]) for each in orders[day_first]]
    readings.sort(key=lambda reading: np.isnan(reading).sum())
    best, other = readings[0], readings[-1]
    order = "" if day_first is None else f" with rain_day_first: {str(day_first).lower()}"
    advice = "write it like 2024-06-30, or check rain_time_column"
    refuse(cells, np.isnan(best)[codes], "{} is not a date" + f"{order}; {advice}")
    two_ways = (best != other) & ~np.isnan(other).any()
    refuse(cells, two_ways[codes], "{} is d/m or m/d; set rain_day_first to true or false")
    # Read with the year last, consecutive days written as yy-mm-dd would lie years apart.
    if np.ptp([_midnight(date, ("%y %m %d",)) for date in dates]) < np.ptp(best):
        refuse(cells, codes >= 0, "{} may start with the year; write four-digit years")
    return best.astype(np.int64)[codes]


def parse_clocks(fields: list[pd.Series]) -> np.ndarray:
    """Return the seconds since midnight, in the time zone of the first row."""
    cells, codes, spellings = _join(fields, ":")
    # Beside 1405, a 5 is five past midnight, and not five o'clock.
    digits = max(len(each) if each.isdecimal() else 1 for each in spellings)
    seconds, offsets = np.array([_clock(each.zfill(digits)) for each in spellings], float).T
    refuse(cells, np.isnan(seconds)[codes], "{} is not a time of day; write it like 14:05")
    if len(np.unique(offsets)) > 4:  # no zones, but spans such as 14:00-15:00
        offsets[:] = np.nan
    zoned = ~np.isnan(offsets)[codes]
    refuse(cells, zoned != zoned[0], "{} breaks the pattern; give a time zone in all rows or none")
    return (seconds - np.nan_to_num(offsets - offsets[codes[0]])).astype(np.int64)[codes]


def _join(fields: list[pd.Series], separator: str) -> tuple[pd.Series, np.ndarray, list[str]]:
    """Join columns such as year, month and day. Return the cells, and them as codes into a list."""
    cells = fields[0]
    if len(fields) > 1:
        groups = cells.groupby(fields, observed=True)
        parts = [[x.strip().removesuffix(".0") for x in each] for each in groups.size().index]
        cells = groups.ngroup().astype("category").map(lambda at: separator.join(parts[at]))
    codes, spellings = pd.factorize(cells)
    return cells, codes, [each.strip().removesuffix(".0") for each in spellings]


def _midnight(date: str, formats: tuple[str, ...]) -> float:
    """Parse a date with the first format that fits, giving NaN if none does."""
    for layout in formats:
        with suppress(ValueError):
            day = datetime.strptime(date, layout).replace(tzinfo=UTC)
            return day.timestamp() if 1800 <= day.year < 2500 else np.nan  # or else a typo
    return np.nan


def _clock(text: str) -> tuple[float, float]:
    """Return the seconds since midnight and the offset from UTC, or NaN for either."""
    found = CLOCK.fullmatch(text.lower())
    if not found or (found["half"] and int(found["hour"]) > 12):
        return np.nan, np.nan
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    second = round(float((found["second"] or "0").replace(",", ".")))
    seconds = hour * 3600 + int(found["minute"] or 0) * 60 + second
    offset = int(found["hours"] or 0) * 3600 + int(found["minutes"] or 0) * 60
    offset *= -1 if found["sign"] == "-" else 1
    return seconds if seconds <= DAY else np.nan, offset if found["zone"] else np.nan
