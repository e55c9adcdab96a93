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

    # Whether the episode's period is over.
    ended: bool
    # If it is a dict, it collects the settings of pumps that the dry-running cut-out acts on, by
    # their position among the owned links.
    cut_outs: dict[int, SettingsOverTime] | None

    def watch(self, quantity: Quantity) -> int:
        """Return a quantity's place in the readings, which hold it from the next reset on."""

    def reset(self, episode: Episode) -> Readings:
        """Begin an episode, with results that do not depend on any earlier one."""

    def step(self, settings: list[float], seconds: int) -> Readings:
        """Give the owned links these settings, and advance by `seconds` or to the end."""

    def read(self, quantity: Quantity) -> float:
        """Return any quantity's present value. It is slower than watching it."""

    def water_balance(self) -> dict[str, dict[str, float]]:
        """Return the totals that `SWMMEngine.get_system_stats` documents."""

    @property
    def branch_copies_process(self) -> bool:
        """Whether `branch` also undoes what its trial does to Python objects."""

    def branch(self, trial: Callable[[], T]) -> T:
        """Return what `trial` returns, and undo the steps that it takes."""

    def close(self) -> None:
        """Free what the episode holds. A reset may follow."""
