"""What the env needs from a simulator."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from swmm_gym.model.episode import Episode
from swmm_gym.simulator.readings import Quantity, Readings

T = TypeVar("T")
SettingsOverTime = dict[int, float]  # by the second of the episode from which each holds


class Simulator(Protocol):
    """Moves the water of one model. It is built as `Simulator(model, owned)`.

    `owned` are the links that agents steer; the model's own control keeps the others. Everything is
    in SI, and no handle, index or unit of the solver leaves a simulator.
    """

    @property
    def ended(self) -> bool:
        """Whether the episode's period is over."""

    def watch(self, quantity: Quantity) -> int:
        """Return a quantity's place in the readings, which hold it from the next reset on."""

    def reset(self, episode: Episode) -> Readings:
        """Begin an episode, with results that do not depend on any earlier one."""

    def step(self, settings: list[float], seconds: int) -> Readings:
        """Give the owned links these settings, and advance by `seconds` or to the end.

        Return a new list each time, as `reset` must too: the engine keeps it, and mutates it.
        Leave its `RAIN` slot at 0 for the engine to fill in.
        """

    def record_settings(self) -> None:
        """Keep what `applied_settings` returns, in every episode from the next reset on."""

    def applied_settings(self) -> dict[str, SettingsOverTime]:
        """Return, by link id, this episode's settings of links that may change within a step.

        These are the pumps that a dry-running cut-out guards. An export gives any other link its
        setting in the readings, for the whole step. Without `record_settings` it is empty.
        """

    def read(self, quantity: Quantity) -> float:
        """Return a quantity's present value. It is slower than watching it.

        Raise RuntimeError for a running total that is not kept because nothing watches it.
        """

    def water_balance(self) -> dict[str, dict[str, float]]:
        """Return the totals that `SWMMEngine.get_system_stats` documents."""

    @property
    def branch_copies_process(self) -> bool:
        """Whether `branch` also undoes what its trial does to Python objects."""

    def branch(self, trial: Callable[[], T]) -> T:
        """Return what `trial` returns, and undo the steps that it takes."""

    def close(self) -> None:
        """Free what the episode holds. A reset may follow."""
