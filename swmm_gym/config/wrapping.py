"""Config of the wrappers. Each wrapper checks its own arguments with these too."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from swmm_gym.config.base import AnyCase, Hours, NonNegative, Positive, Range, Settings

DEFAULT_LEVELS = 11
Levels = Annotated[int, Field(ge=2, le=10_000)]


class ZScore(Settings):
    mean: float = 0.0
    std: Positive = 1.0


class Figures(Settings):
    """Either `mean` and `std`, or `min` and `max`."""

    mean: float | None = None
    std: Positive | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _one_pair(self) -> Self:
        if self.model_fields_set not in ({"mean", "std"}, {"min", "max"}):
            raise ValueError("give mean and std, or min and max")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("min must be below max")
        return self


class Normalization(Settings):
    method: Annotated[Literal["zscore", "minmax", "running"], AnyCase] = "zscore"
    obs: dict[str, Figures] = {}
    agents: dict[str, dict[str, Figures]] = {}
    clip: Positive | None = None
    reward: ZScore | None = None

    @model_validator(mode="after")
    def _running_has_no_figures(self) -> Self:
        if self.method == "running" and (self.obs or self.agents):
            raise ValueError("method: running learns its own figures; remove obs and agents")
        return self


class ActionSpace(Settings):
    type: Annotated[Literal["continuous", "discrete"], AnyCase] = "continuous"
    n: Levels | dict[str, Levels] = DEFAULT_LEVELS

    @model_validator(mode="after")
    def _n_is_discrete(self) -> Self:
        if self.type == "continuous" and "n" in self.model_fields_set:
            raise ValueError("n needs type: discrete")
        return self


class Forecast(Settings):
    horizon_h: Annotated[Hours, Field(gt=0)] = 3
    bins: Annotated[int, Field(ge=1, le=1000)] = 6
    error: Annotated[float, Field(ge=0, le=10)] = 0
    timing_error: Annotated[float, Field(ge=0, le=1)] = 0
    gages: list[str] = []


class Stuck(Settings):
    per_day: NonNegative = 1
    duration_h: Range[Annotated[Hours, Field(gt=0)]] = (1, 6)
    agents: list[str] | None = None


class Safety(Settings):
    min_run_s: NonNegative = 0
    min_rest_s: NonNegative = 0
    open_above: dict[str, NonNegative] = {}
