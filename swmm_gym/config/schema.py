"""Every key that a config may hold. `docs/config.md` explains them."""

import codecs
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from swmm_gym.config.base import AnyCase, Fraction, NonNegative, Positive, Range, Seconds, Settings
from swmm_gym.config.rain import RainFile, RainRecord, Storms
from swmm_gym.config.wrapping import ActionSpace, Forecast, Levels, Normalization, Safety, Stuck
from swmm_gym.errors import unknown

AgentType = Annotated[Literal["pump", "gate", "orifice", "weir", "outlet"], AnyCase]
Split = Literal["train", "test"]
REWARDS = ("default_reward", "flooding_only", "normalized_flooding", "multi_objective")
UNWEIGHTED = ("flooding_only", "normalized_flooding")
PRESET_WEIGHTS = {
    "default_reward": {"flooding": 1.0, "level_deviation": 0.5, "energy": 0.2},
    "multi_objective": {"flooding": 10.0, "level_deviation": 1.0},
}
# The keys that serve a weighted reward alone. Limits and overflows are indicators as well.
WEIGHT_KEYS = {"reward_weights", "target_levels", "pollutants"}
RECORD_KEYS = set(RainRecord.model_fields)


def _reward(given: Any) -> Any:
    if isinstance(given, type):
        raise ValueError(f"pass an instance, {given.__name__}(), not the class")
    if not callable(given) and given not in REWARDS:
        raise ValueError(unknown("reward", given, REWARDS))
    return given


def _feature(given: Any) -> Any:
    if not isinstance(given, str) and not (callable(given) and hasattr(given, "space")):
        raise ValueError("a feature is a name, or a callable with a space: see swmm_gym.Feature")
    return given


def _weight_one(ids: Any) -> Any:
    """An id, or a list of them, stands for a weight of 1 on each."""
    if isinstance(ids, Mapping):
        return ids
    return dict.fromkeys(map(str, ids if isinstance(ids, list | tuple) else [ids]), 1)


def _on_off_is_two(steps: Any) -> Any:
    word = str(steps).lower()
    if word == "on_off":
        return 2
    if not word.isdecimal() or int(word) < 2:
        raise ValueError(f"expected on_off, or a whole number of settings from 2 up, not {steps!r}")
    return steps


def _encoding(name: str) -> str:
    try:
        "".encode(name)  # also refuses codecs that are not for text, such as base64
    except LookupError:
        raise ValueError(f"no encoding {name!r}; examples are utf-8, cp1252 and gbk") from None
    return codecs.lookup(name).name


def _model_time(moment: date) -> datetime:
    return datetime.fromisoformat(moment.isoformat()).replace(tzinfo=None, microsecond=0)


FeatureSpec = Annotated[Any, AfterValidator(_feature)]
Features = Annotated[list[FeatureSpec], Field(min_length=1)]
Weighted = Annotated[dict[str, NonNegative], BeforeValidator(_weight_one)]


class AgentSettings(Settings):
    link_id: str
    type: AgentType | None = None
    upstream_node: str | None = None
    downstream_node: str | None = None
    low: Fraction = 0.0
    high: Fraction = 1.0
    steps: Annotated[Levels, BeforeValidator(_on_off_is_two)] | None = None
    observations: Features | None = None
    watch_only: bool = False  # the model's own control keeps its link

    @model_validator(mode="after")
    def _room_to_act(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        return self


class TimeSync(Settings):
    decision_interval: Seconds = 300
    swmm_step: Seconds | None = None

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.swmm_step and self.decision_interval % self.swmm_step:
            raise ValueError(
                f"decision_interval ({self.decision_interval}) must be divisible by "
                f"swmm_step ({self.swmm_step})"
            )
        return self


class RewardWeights(Settings):
    flooding: NonNegative | None = None
    level_deviation: NonNegative | None = None
    energy: NonNegative | None = None
    overflow: NonNegative | None = None
    flow_excess: NonNegative | None = None
    pollutant_load: NonNegative | None = None
    movement: NonNegative | None = None


class Config(RainRecord):
    # The model
    inp_file: Path
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    hotstart_file: Path | None = None
    solver_options: dict[str, str | bool] = {}
    simulator: Annotated[Literal["swmm", "twin"], AnyCase] = "swmm"
    # Agents and what they see
    agents: dict[str, AgentSettings] | None = None
    watch_only: bool = False
    observations: dict[AgentType | Literal["default"], Features] = {}
    observation_fn: FeatureSpec = None
    obs_raingage: str | None = None
    obs_nodes: list[str] | None = None
    obs_links: list[str] | None = None
    # Reward
    reward_fn: Annotated[Any, AfterValidator(_reward)] = "default_reward"
    reward_weights: RewardWeights = Field(default_factory=RewardWeights)
    target_levels: dict[str, NonNegative] = {}
    overflow_outfalls: Weighted = {}
    flow_limits: dict[str, NonNegative] = {}
    inflow_limits: dict[str, NonNegative] = {}
    pollutants: Weighted = {}
    max_flooding: Positive = 10.0
    local_reward: Fraction = 0.0
    # Episodes
    time_sync: TimeSync = Field(default_factory=TimeSync)
    max_steps: Annotated[int, Field(ge=1)] | None = None
    episode_length: Annotated[int, Field(ge=1)] | None = None
    warmup_steps: Annotated[int, Field(ge=0)] = 0
    fixed_start: Annotated[datetime, AfterValidator(_model_time)] | None = None
    random_start: bool = False
    continuous_control: bool = False
    initial_filling: Range[Fraction] | None = None
    # Rain
    split: Annotated[Split, AnyCase] = "train"
    storms: Storms | None = None
    rain_file: RainFile | None = None
    storm_pool: Annotated[int, Field(ge=1)] | None = None
    # Wrappers
    stuck_actuators: Stuck | None = None
    rate_limit: Positive | dict[str, Positive] | None = None
    safety: Safety | None = None
    history: bool = False
    sensor_noise: dict[str, NonNegative] = {}
    sensor_dropout: Fraction = 0.0
    sensor_delay: NonNegative = 0.0
    forecast: Forecast | None = None
    normalization: Normalization = Field(default_factory=Normalization)
    action_space: ActionSpace = Field(default_factory=ActionSpace)
    normalize_action_space: bool = False
    flatten: bool = False

    @property
    def step_limit(self) -> int | None:
        return self.max_steps or self.episode_length

    @property
    def has_own_rain(self) -> bool:
        """Whether episodes have the model's own rain."""
        return self.storms is None and self.rain_file is None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        rivals = {
            "storms and rain_file": self.storms and self.rain_file,
            "fixed_start and random_start": self.fixed_start and self.random_start,
            "max_steps and episode_length": self.max_steps and self.episode_length,
            "hotstart_file and initial_filling": self.hotstart_file and self.initial_filling,
            "observations and observation_fn": self.observations and self.observation_fn,
            "a discrete action_space and normalize_action_space": self.normalize_action_space
            and self.action_space.type == "discrete",
        }
        for keys, both_set in rivals.items():
            if both_set:
                raise ValueError(f"{keys} exclude each other")
        if not self.rain_file and (idle := self.model_fields_set & RECORD_KEYS):
            raise ValueError(f"{', '.join(sorted(idle))}: there is no rain_file")
        if self.continuous_control and not self.step_limit:
            raise ValueError("continuous_control needs max_steps")
        return self
