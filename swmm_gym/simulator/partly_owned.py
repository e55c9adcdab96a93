"""A simulator in which the model's own control keeps some of the agents' links."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from swmm_gym.model.episode import Episode
from swmm_gym.model.network import Link
from swmm_gym.simulator.protocol import SettingsOverTime, Simulator
from swmm_gym.simulator.readings import TOTALS, Quantity, Readings

T = TypeVar("T")


class PartlyOwned:
    """It takes and reports a setting for each of `links`, but `inner` owns only the `steered`."""

    def __init__(self, inner: Simulator, links: Sequence[Link], steered: Sequence[Link]) -> None:
        self.inner = inner
        self._steered = [links.index(link) for link in steered]
        # The inner simulator has these settings in the same places, but in another order.
        self._places = [inner.watch(Quantity("link_setting", link)) for link in links]

    @property
    def ended(self) -> bool:
        return self.inner.ended

    @property
    def branch_copies_process(self) -> bool:
        return self.inner.branch_copies_process

    def watch(self, quantity: Quantity) -> int:
        place = self.inner.watch(quantity)
        return len(TOTALS) + self._places.index(place) if place in self._places else place

    def reset(self, episode: Episode) -> Readings:
        return self._in_order(self.inner.reset(episode))

    def step(self, settings: list[float], seconds: int) -> Readings:
        return self._in_order(self.inner.step([settings[at] for at in self._steered], seconds))

    def record_settings(self) -> None:
        self.inner.record_settings()

    def applied_settings(self) -> dict[str, SettingsOverTime]:
        return self.inner.applied_settings()

    def read(self, quantity: Quantity) -> float:
        return self.inner.read(quantity)

    def water_balance(self) -> dict[str, dict[str, float]]:
        return self.inner.water_balance()

    def branch(self, trial: Callable[[], T]) -> T:
        return self.inner.branch(trial)

    def close(self) -> None:
        self.inner.close()

    def _in_order(self, readings: Readings) -> Readings:
        first = len(TOTALS)
        readings[first : first + len(self._places)] = [readings[place] for place in self._places]
        return readings
