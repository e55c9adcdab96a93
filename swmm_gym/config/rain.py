"""Config of the storm generator and of the events in a gauge record."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from swmm_gym.config.base import (
    AnyCase,
    Fraction,
    Hours,
    NonNegative,
    Positive,
    Range,
    Seconds,
    Settings,
)
from swmm_gym.model.storm import RainUnit


class Idf(Settings):
    """The mean intensity over t minutes is a / (t + b) ** c, in mm/h."""

    a: Range[Positive]
    b: NonNegative
    c: Annotated[float, Field(gt=0, le=1)]
    peak_position: Range[Annotated[float, Field(gt=0, lt=1)]] = (0.3, 0.5)


class Storms(Settings):
    depth_mm: Range[NonNegative] = (10, 60)
    duration_h: Range[Annotated[Hours, Field(gt=0)]] = (1, 12)
    peaks: Range[Annotated[int, Field(ge=1, le=100)]] = (1, 3)
    idf: Idf | None = None
    gage_spread: Fraction = 0.3
    gage_lag_h: Hours = 0.25
    lead_h: Range[Hours] = (0, 0)
    drain_h: Hours = 6
    interval: Annotated[Seconds, Field(ge=60)] = 300

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.idf and (extra := self.model_fields_set & {"depth_mm", "peaks"}):
            raise ValueError(f"idf sets the depth and the shape; remove {', '.join(sorted(extra))}")
        return self


class Events(Settings):
    min_dry_h: Annotated[Hours, Field(gt=0)] = 6
    min_depth_mm: NonNegative = 2
    drain_h: Hours = 6
    test_every: Annotated[int, Field(ge=2)] = 5


def split_rain_unit(text: str) -> tuple[float, RainUnit]:
    """Return a unit as a multiple of mm, mm/h, in or in/h, which are the units that SWMM has."""
    found = re.fullmatch(r"(\d*\.?\d+)? ?(mm|cm|in)(/h)?", text.strip().lower())
    if not found or float(found[1] or 1) == 0:
        raise ValueError(
            f"expected mm, cm, in, mm/h, cm/h, in/h or a multiple such as 0.1 mm, not {text!r:.60}"
        )
    multiple, length, rate = float(found[1] or 1), found[2], found[3] or ""
    if length == "cm":
        multiple, length = multiple * 10, "mm"
    return multiple, cast(RainUnit, length + rate)


def _rain_unit(text: str) -> str:
    split_rain_unit(text)
    return text.strip().lower()


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str | int) else names


Names = Annotated[list[str], Field(min_length=1), BeforeValidator(_listed)]
ColumnOfGage = Annotated[dict[str, str], Field(min_length=1)]


class RainTable:
    """A pandas DataFrame or Series as `rain_file`: a snapshot, which copies of a config share."""

    def __init__(self, table: Any) -> None:
        self.table = table.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __str__(self) -> str:
        return "the rain table"


def _file_or_table(given: Any) -> Any:
    if isinstance(given, str | os.PathLike):
        return Path(given)
    pandas = sys.modules.get("pandas")  # whoever has a table has loaded it
    if pandas and isinstance(given, pandas.DataFrame | pandas.Series):
        return RainTable(given)
    if not isinstance(given, RainTable):
        raise ValueError(f"expected a path, a DataFrame or a Series, not {given!r:.60}")
    return given


RainFile = Annotated[Path | RainTable, PlainValidator(_file_or_table)]


class RainRecord(Settings):
    """The keys that say how to read `rain_file`."""

    rain_column: Names | ColumnOfGage | None = None
    rain_time_column: Names | None = None
    rain_station: str | None = None
    rain_units: Annotated[str, AfterValidator(_rain_unit)] | None = None
    rain_values: Annotated[Literal["interval", "running_total", "tips"], AnyCase] | None = None
    rain_stamps: Annotated[Literal["start", "end"], AnyCase] | None = None
    rain_day_first: bool | None = None
    rain_missing: Annotated[Literal["error", "skip", "dry"], AnyCase] = "error"
    rain_interval: Seconds | None = None
    events: Events = Field(default_factory=Events)

    @model_validator(mode="after")
    def _total_looks_back(self) -> Self:
        if self.rain_values == "running_total" and self.rain_stamps == "start":
            raise ValueError("rain_stamps: a running total holds the rain before its stamp")
        return self
