"""Finding columns by name, and the unit that their headers give."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from swmm_gym.config.rain import RainRecord, split_rain_unit
from swmm_gym.errors import RainError
from swmm_gym.model.storm import RainUnit
from swmm_gym.records.cells import parse_rain, shown

_UNIT = re.compile(
    r"""(?ix) (?:(?P<bracket>[(\[])\s*|(?:^|[\s_,:-])(?:in[\ _])?)
    (?:(?P<mm>mm|millimet(?:er|re)s?)|(?P<cm>cm)|in|inch|inches)\.?
    (?P<rate>(?:\s*/\s*|[\ _]per[\ _]|[\ _·.]?)(?:h|hr|hour)(?:\^?[-\u2212]1)?\.?)?
    (?(bracket)\s*[)\]])$"""
)
_FRACTION = re.compile(r"(?i)tenth|hundredth|1/10|10th|[x*] ?10|\b0[.,]\d")  # of the unit


class Column(NamedTuple):
    position: int
    header: str
    name: str  # the header without its unit
    unit: str | None


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def describe(position: int, header: str, rows_below: list[list[str]]) -> Column:
    """Take a column's unit from the end of its header, or else from a row below that."""
    for text in [header, *(row[position] for row in rows_below if position < len(row))]:
        found = _UNIT.search(unicodedata.normalize("NFKC", text))
        if found and not _FRACTION.search(text[: found.start()]):
            name = found.string[: found.start()].rstrip(" _,:-") if text is header else header
            length = "mm" if found["mm"] else "cm" if found["cm"] else "in"
            return Column(position, header, name, length + ("/h" if found["rate"] else ""))
    return Column(position, header, header, None)


def find_column(name: str, columns: list[Column], key: str) -> Column:
    found = [each for each in columns if each.header == name]  # "MM" beside "mm"
    found = found or [each for each in columns if fold(each.header) == fold(name)]
    found = found or [each for each in columns if fold(each.name.lstrip("#")) == fold(name)]
    if len(found) != 1:
        headers = shown(*(each.header for each in found or columns))
        raise RainError(f"{len(found)} columns are called {name!r}; set {key} from {headers}")
    return found[0]


def named_columns(columns: list[Column], keys: RainRecord, gages: list[str]) -> list[Column]:
    """Return the columns that `rain_column` names, or else those named after all the gages."""
    if isinstance(names := keys.rain_column, dict):
        return [find_column(names[x], columns, "rain_column")._replace(name=x) for x in names]
    ids = set(map(fold, gages))
    if not names and not ids <= {fold(x) for each in columns for x in (each.name, each.header)}:
        return []
    found = [find_column(name, columns, "rain_column") for name in names or gages]
    # An id such as "North_in" only looks as if it had a unit.
    return [x if names or fold(x.name) in ids else Column(*x[:2], x.header, None) for x in found]


def read_values(
    cells: pd.DataFrame, columns: list[Column], units: str | None
) -> tuple[pd.DataFrame, RainUnit]:
    """Return the columns' values, and the one unit on which their headers and `units` agree."""
    unit, source = (units, "rain_units") if units else (columns[0].unit, shown(columns[0].header))
    for column, own in ((shown(each.header), each.unit) for each in columns):
        if not (own or units):
            choices = "mm, cm, in, mm/h, in/h or a multiple such as 0.1 mm, or 60 mm/h for mm/min"
            raise RainError(f"{column} has no unit to be read; set rain_units to {choices}")
        if own and split_rain_unit(own) != split_rain_unit(str(unit)):
            raise RainError(f"{column} is in {own} but {source} says {unit}; correct one")
    multiple, base = split_rain_unit(str(unit))
    values = np.column_stack([parse_rain(cells[each.position], multiple) for each in columns])
    names = [each.name or "rain" for each in columns]
    if len(set(names)) < len(names):
        raise RainError(f"the columns {shown(*names)} share a name; set rain_column to one of them")
    return pd.DataFrame(values, cells.index, names), base
