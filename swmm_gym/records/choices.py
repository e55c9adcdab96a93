"""Choosing a table's rain and its station where only one choice fits, and asking otherwise."""

import re

import numpy as np
import pandas as pd

from swmm_gym.errors import RainError
from swmm_gym.records.cells import convert, number, shown
from swmm_gym.records.columns import Column, fold

_RAIN = re.compile(r"(?i)rain|precip|prcp|intensit|niederschlag|regen|pluie|lluvia|chuva|neerslag")
_NOT_RAIN = re.compile(r"(?i)(?<![a-z])(level|stage|flow|evap\w*|eto|temp(erature)?|snow\w*)\b")
_DERIVED = re.compile(r"(?i)(?<![a-z])(sum|total|rolling|mean|max|(ac)?cum\w*|\d+ ?h)(?![a-z])")
_FLAG = re.compile(r"(?i)(?<![a-z])(flags?|quality|q[ac]|status|(note|comment|remark)s?)(?![a-z])")
_SERIAL = r"(stations?|site|gau?ge|record|row)?[ _]?(name|n[or]\.?|number|nummer|#)?"
_LABEL = re.compile(rf"(?i)(?<![a-z])(code|id|index|type|duration|prob\w*)(?![a-z])|^{_SERIAL}$")
_PLACE = r"station|stn|site|(rain.?)?gau?ge|sensor|logger|device|location|.*poste|esta[cç]\w+"
_STATION = re.compile(rf"(?i)({_PLACE})s?.?(id|name|n[or]\.?|code|num\w*)?|id|name")


def choose_rain(cells: pd.DataFrame, columns: list[Column]) -> list[Column]:
    """Return the only column that can be rain, several gauges that are headed alike, or none."""
    quantities = [x for x in columns if not (_FLAG.search(x.name) or _LABEL.search(x.name))]
    called_rain = [each for each in quantities if _RAIN.search(each.name)]
    marked = [each for each in columns if each.unit or each in called_rain]
    rivals = [each for each in quantities if each not in marked]
    rivals = [x for x in rivals if np.isfinite(convert(cells[x.position], number)).any()]
    if called_rain:  # it wins, unless it may be a sum of another column
        rivals = [x for x in rivals if _may_sum(cells[called_rain[0].position], cells[x.position])]
    found = marked + rivals
    advice = f"set rain_column from {shown(*(each.header for each in found))}"
    for each in found:
        if _NOT_RAIN.search(each.name) and each not in called_rain:
            raise RainError(f"{shown(each.header)} is not rain; {advice}")
    headed_alike = all(x.unit and x.unit == found[0].unit for x in found) and not called_rain
    if len(found) <= 1 or (headed_alike and not any(_DERIVED.search(x.name) for x in found)):
        return found
    raise RainError(f"several columns may be rain; {advice}")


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
    names = sorted({fold(name) for name in cells.unique()} - {""})
    if not 1 < len(names) <= len(cells) / 2:
        return False
    changes, comes_round = cells != cells.shift(), cells == cells.shift(len(names))
    take_turns = changes.mean() > 0.8 and comes_round.iloc[len(names) :].mean() > 0.7
    is_name = re.search(r"[^\W\d]|^\d{3,}$", names[0]) and not _FLAG.search(header)
    return bool(_STATION.fullmatch(header) or (take_turns and is_name))
