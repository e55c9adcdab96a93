"""Telling from a header which columns hold rain, and in which unit."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, cast

import pandas as pd

from swmm_gym.errors import RainError
from swmm_gym.model.storm import RainUnit
from swmm_gym.records.cells import holds_numbers, shown

ASK_FOR_UNITS = "set rain_units to mm/h, mm, in/h or in"

_UNIT = re.compile(
    r"""(?:(?P<bracket>[(\[])\s*|(?:^|[\s_,:-])(?:in[\ _])?)
    (?:(?P<mm>mm|millimet(?:er|re)s?)|in|inch|inches)\.?
    (?P<rate>(?:\s*/\s*|[\ _]per[\ _]|[\ _·.]?)(?:h|hr|hour)(?:\^?[-\u2212]1)?\.?)?
    (?(bracket)\s*[)\]])$""",
    re.VERBOSE,
)
# Headers such as "rain (cm)", "mm/day" and "0.1 mm", which rain_units must not paper over.
_OTHER_UNIT = re.compile(
    r"(?<![a-z])([cm]m|inch(es)?|in ?/ ?\w+|0[.,]0*1|1/100?|cumul\w*)(?![a-z])"
)
_RAIN = re.compile(r"rain|precip|prcp|intensit|niederschlag|regen|pluie|lluvia|chuva|neerslag")
_OTHER_QUANTITY = re.compile(r"(?<![a-z])(level|stage|flow|evap\w*|temp|temperature)(?![a-z])")
_NOT_RAIN = re.compile(
    r"(?<![a-z])(flags?|quality|qc|qa|status|code|id|index|notes?|comments?|remarks?)(?![a-z])"
    r"|^(station|site|gage|gauge|record|row)?[ _]?(name|no\.?|nr\.?|number|#)?$"
)


class Column(NamedTuple):
    position: int
    header: str
    name: str  # the header in lower case, without its unit
    unit: RainUnit | None


def _split_unit(header: str) -> tuple[str, RainUnit | None]:
    """Return a header's name, in lower case, and the unit that ends it."""
    header = " ".join(unicodedata.normalize("NFKC", header).casefold().split())
    found = _UNIT.search(header)
    if not found:
        return header, None
    unit = ("mm" if found["mm"] else "in") + ("/h" if found["rate"] else "")
    return header[: found.start()].rstrip(" _,:-"), cast(RainUnit, unit)


def add_unit(header: str, below: str) -> str:
    """Join a header with the cell below it, if that gives a unit which the header lacks."""
    unit = _split_unit(below)[1]
    is_news = unit != _split_unit(header)[1] if unit else _OTHER_UNIT.search(below.casefold())
    return f"{header} {below}" if is_news else header


def rain_columns(
    headers: dict[int, str], cells: pd.DataFrame, gages: Sequence[str]
) -> list[Column]:
    """Return the column that feeds each gage."""
    ids = [gage.casefold() for gage in gages]
    columns = [
        Column(position, header, header.casefold(), None)
        if header.casefold() in ids  # an id such as "North_in" only looks as if it had a unit
        else Column(position, header, *_split_unit(header))
        for position, header in headers.items()
    ]
    matches = [[column for column in columns if column.name == gage] for gage in ids]
    for gage, found in zip(gages, matches):
        if len(found) > 1:
            raise RainError(f"{len(found)} columns are named after gage {gage!r}; keep one")
    if all(matches):
        return [found[0] for found in matches]

    def is_marked(column: Column) -> bool:
        return column.name in ids or column.unit is not None

    def may_be_rain(column: Column) -> bool:
        if _RAIN.search(column.name) and not _NOT_RAIN.search(column.name):
            return True  # even if empty, or another column would take its place
        return is_marked(column) or holds_numbers(cells[column.position])

    numeric = list(filter(may_be_rain, columns))
    candidates = [each for each in numeric if is_marked(each) or not _NOT_RAIN.search(each.name)]
    if not any(headers.values()):
        candidates = numeric
    if any(_RAIN.search(each.name) for each in candidates):
        candidates = [each for each in candidates if is_marked(each) or _RAIN.search(each.name)]
    if not candidates and len(columns) == 1:
        candidates = columns
    if len(candidates) == 1:
        if candidates[0].name not in ids and _OTHER_UNIT.search(candidates[0].name):
            header = shown(candidates[0].header)
            raise RainError(f"column {header} is not plain mm/h, mm, in/h or in; convert it")
        name = candidates[0].name
        if name not in ids and _OTHER_QUANTITY.search(name) and not _RAIN.search(name):
            raise RainError(f"column {shown(candidates[0].header)} is not rain; add one that is")
        return candidates * len(gages)
    if not columns:
        raise RainError("there is no column of rain beside the time; add one")
    unfed = next(gage for gage, found in zip(gages, matches) if not found)
    names = ", ".join(shown(each.header) for each in (candidates or columns)[:6])
    raise RainError(
        f"no column for gage {unfed!r} among {names}; "
        "name a column after each gage, or keep one rain column for all"
    )


def rain_unit(columns: Sequence[Column], units: RainUnit | None) -> RainUnit:
    """Return the one unit on which the headers and `units` agree."""
    unit, source = units, "rain_units"
    for column in columns:
        header = f"column {shown(column.header)}"
        if column.unit is None and units is None:
            raise RainError(f"{header} names no unit; {ASK_FOR_UNITS}")
        if unit and column.unit and column.unit != unit:
            raise RainError(f"{header} is in {column.unit} but {source} says {unit}; correct one")
        if unit is None:
            unit, source = column.unit, header
    assert unit is not None
    return unit
