"""`policy.json`: what a training run was, and how far it has come."""

from typing import Any, ClassVar

from pydantic import Field

from swmm_gym.stored import Record, StoredFile

Spaces = dict[str, Any]  # as `spaces_of` describes them


class Budget(Record):
    minutes: float | None
    steps: int | None


class CurvePoint(Record):
    """One validation."""

    steps: int
    seconds: float
    return_: float = Field(alias="return")
    final_storage: float | None = None  # m³


class RewardIdentity(Record):
    """What tells one Python reward from another of the same name."""

    code: str | None
    sums: list[float]


class Manifest(StoredFile):
    newest_format: ClassVar[int] = 1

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
    baselines: dict[str, float] = {}
    final_storage: dict[str, float] = {}
    untuned: list[str] = []
    # Progress
    budget: Budget | None = None
    steps: int = 0
    seconds: float = 0.0
    curve: list[CurvePoint]

    @property
    def best(self) -> CurvePoint:
        return max(self.curve, key=lambda point: point.return_)

    @property
    def share_spent(self) -> float:
        """How much of the budget is used, from 0 to 1 and beyond."""
        assert self.budget
        minutes, steps = self.budget.minutes, self.budget.steps
        return max(
            self.seconds / 60 / minutes if minutes else 0, self.steps / steps if steps else 0
        )

    def label(self, baseline: str) -> str:
        return f"{baseline} (untuned)" if baseline in self.untuned else baseline
