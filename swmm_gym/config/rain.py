"""Config of the storm generator and of the events in a gauge record."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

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


class RainRecord(Settings):
    """The keys that say how to read `rain_file`."""

    rain_units: Annotated[Literal["mm/h", "mm", "in/h", "in"], AnyCase] | None = None
    rain_day_first: bool | None = None
    rain_missing: Annotated[Literal["error", "skip", "dry"], AnyCase] = "error"
    rain_interval: Seconds | None = None
    events: Events = Field(default_factory=Events)
