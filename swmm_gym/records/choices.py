"""Choosing a table's rain and its station where only one choice fits, and asking otherwise."""

import re

import numpy as np
import pandas as pd

from swmm_gym.errors import RainError
from swmm_gym.records.cells import convert, number, shown
from swmm_gym.records.columns import Column, fold

_RAIN = re.compile(r"(?i)rain|precip|prcp|intensit|niederschlag|regen|pluie|lluvia|chuva|neerslag")
_NOT_RAIN = re.compile(r"(?i)(?<![a-z])(level|stage|flow|evap\w*|temp(erature)?|snow\w*)\b")
_STATION = re.compile(r"(?i)(station|stn|site|gau?ge|sensor|\w*poste)s?.?(id|name|no|code|number)?")
_FLAG = re.compile(r"(?i)(?<![a-z])(flags?|quality|q[ac]|status|(note|comment|remark)s?)(?![a-z])")
_ID = re.compile(
    r"(?i)(?<![a-z])(code|id|index)(?![a-z])"
    r"|^(station|site|gau?ge|record|row)?[ _]?(name|n[or]\.?|number|#)?$"
)


def choose_rain(cells: pd.DataFrame, columns: list[Column], gages: list[str]) -> list[Column]:
    """Return the only column that can be rain, or several gauges that are headed alike."""
    plain = [each for each in columns if not (_FLAG.search(each.name) or _ID.search(each.name))]
    plain = plain if any(each.header for each in columns) else columns
    called_rain = [each for each in plain if _RAIN.search(each.name)]
    marked = [each for each in columns if each.unit or each in called_rain]
    unmarked = [each for each in plain if each not in marked]
    rivals = [each for each in unmarked if np.isfinite(convert(cells[each.position], number)).any()]
    if called_rain:  # it wins, unless it may be a sum of another column
        rivals = [x for x in rivals if _may_sum(cells[called_rain[0].position], cells[x.position])]
    found = marked + rivals or columns
    other = [each for each in found if _NOT_RAIN.search(each.name) and each not in called_rain]
    are_gauges = not called_rain and all(each.unit for each in found)
    if not other and (len(found) == 1 or are_gauges):
        return found
    unfed = [gage for gage in gages if fold(gage) not in [fold(each.name) for each in columns]]
    problem = f"no column for gage {unfed[0]!r}" if unfed else "several columns may be rain"
    problem = f"{shown(other[0].header)} is not rain" if other else problem
    raise RainError(f"{problem}; set rain_column from {shown(*(each.header for each in found))}")


def _may_sum(total: pd.Series, part: pd.Series) -> bool:
    """Tell whether one column stays wet after the other, as a rolling or daily sum of it does."""
    total_wet, part_wet = convert(total, number) > 0, convert(part, number) > 0
    return 0 < part_wet.sum() < total_wet.sum() and all(total_wet[part_wet])


def choose_station(cells: pd.DataFrame, labels: list[Column], station: str | None) -> pd.DataFrame:
    """Return the rows of `station`, or all rows if they are of one station."""
    stations = [each for each in labels if _names_stations(each.header, cells[each.position])]
    if not (station or stations):
        return cells
    wanted = station and fold(station).lstrip("0")  # spreadsheets drop leading zeros
    for column in stations + labels:
        rows = convert(cells[column.position], lambda name: fold(name).lstrip("0") == wanted, bool)
        if rows.any():
            return cells[rows]
    problem = f"has no station {station!r}" if station else "holds several stations"
    names = [name for each in stations[:1] or labels for name in cells[each.position].unique()]
    raise RainError(f"{problem}; set rain_station to one of {shown(*names)}")


def _names_stations(header: str, cells: pd.Series) -> bool:
    """Tell whether a column holds several stations: by its header, or as names that take turns."""
    names = [name for name in cells.unique() if name]
    if not 1 < len(names) <= len(cells) / 2:
        return False
    take_turns = (cells != cells.shift()).mean() > 0.8 and not _FLAG.search(header)
    is_name = re.search(r"[^\W\d]{2}|^\w+\d{3}$|^\D\d+$", names[0])
    return bool(_STATION.fullmatch(header) or (take_turns and is_name and len(names) < 6))
