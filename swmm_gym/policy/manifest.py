"""`policy.json`: what a training run was, and how far it has come."""

from typing import Any, ClassVar

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from swmm_gym.stored import Record, StoredFile

_AGENT = "agent "


class AgentSpaces(Record):
    link: str
    bounds: list[float]
    features: list[str]
    steps: int | None = None  # stored only for a stepped agent


class Spaces(Record):
    """What a policy sees and steers. In the file each agent has a key of its own, `agent NAME`."""

    agents: dict[str, AgentSpaces]
    actions: str  # continuous or discrete
    decision_interval: int  # s
    forecast_horizon: float | None = Field(default=None, alias="forecast horizon")  # h

    def first_difference(self, other: "Spaces") -> tuple[str, Any, Any] | None:
        """Return what differs, with its value here and in `other`; None stands for a lack."""
        parts: list[tuple[str, Any, Any]] = [
            (_AGENT + name, self.agents.get(name), other.agents.get(name))
            for name in self.agents | other.agents
        ]
        parts += [
            ("actions", self.actions, other.actions),
            ("decision_interval", self.decision_interval, other.decision_interval),
            ("forecast horizon", self.forecast_horizon, other.forecast_horizon),
        ]
        return next(((what, own, theirs) for what, own, theirs in parts if own != theirs), None)

    @model_validator(mode="before")
    @classmethod
    def _gather_agents(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or "agents" in stored:
            return stored
        rest = dict(stored)
        keys = [key for key in stored if key.startswith(_AGENT)]
        agents = {key.removeprefix(_AGENT): rest.pop(key) for key in keys}
        return rest | {"agents": agents}

    @model_serializer(mode="wrap")
    def _spread_agents(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        rest = serialize(self)
        agents = {_AGENT + name: agent for name, agent in rest.pop("agents").items()}
        return agents | rest


class Budget(Record):
    minutes: float | None
    steps: int | None


class CurvePoint(Record):
    """One validation."""

    steps: int
    seconds: float
    return_: float = Field(alias="return")
    final_storage: float | None = None  # m³
    hoarded: float = 0.0  # the share of a storm's water that it keeps for good, beyond a tolerance


class FinalChoice(Record):
    """The best policy against the model's own control, in SWMM."""

    objection: str  # why the model's control is kept; empty if the policy is handed over
    steps: int = 0  # at which the policy was learned
    storms: int = 0
    learned: float | None = None  # mean returns
    model: float | None = None


class RewardIdentity(Record):
    """What tells one Python reward from another of the same name."""

    code: str | None
    sums: list[float]


class Manifest(StoredFile):
    newest_format: ClassVar[int] = 2

    swmm_gym: str = ""
    # What must be the same for the run to resume
    backend: str = ""
    seed: int = 0
    problem: str = ""
    reward: RewardIdentity | None = None
    # What a config must offer for the policy to play on it: the user's, or the folder's own
    spaces: Spaces
    own_spaces: Spaces | None = None
    # The baselines on the validation storms
    validation_storms: int = 48
    baselines: dict[str, float] = {}
    final_storage: dict[str, float] = {}
    untuned: list[str] = []
    # What it learns on, and why
    simulator: str = "swmm"
    simulator_reason: str = ""
    swmm_seconds: float = 0.0  # about what an episode takes it
    # Progress
    budget: Budget | None = None
    steps: int = 0
    seconds: float = 0.0
    curve: list[CurvePoint]
    finished_budget: Budget | None = None
    choice: FinalChoice | None = None  # made when the budget is spent

    @property
    def best(self) -> CurvePoint:
        """The best of those that empty the network, or else the one that hoards least."""
        return max(self.curve, key=lambda point: (-point.hoarded, point.return_))

    @property
    def share_spent(self) -> float:
        """How much of the budget is used, from 0 to 1 and beyond."""
        assert self.budget
        minutes, steps = self.budget.minutes, self.budget.steps
        return max(
            self.seconds / 60 / minutes if minutes else 0, self.steps / steps if steps else 0
        )

    @property
    def is_finished(self) -> bool:
        """Whether its budget has been used. A run of format 1 ended with no final choice."""
        if self.choice:
            return self.budget == self.finished_budget or bool(
                self.finished_budget and self.share_spent >= 1
            )
        return self.format == 1 and self.share_spent >= 1

    def label(self, baseline: str) -> str:
        return f"{baseline} (untuned)" if baseline in self.untuned else baseline
