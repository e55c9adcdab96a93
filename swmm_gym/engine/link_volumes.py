"""The water that has passed through links. SWMM counts it for pumps alone."""

from collections.abc import Iterable

from swmm_gym.engine.meters import Meter, connect
from swmm_gym.engine.run import Run
from swmm_gym.model.network import Link
from swmm_gym.model.units import Units


class LinkVolumes:
    """Keeps running totals in m³, in either direction. Call `add` after each short stride."""

    def __init__(self, links: Iterable[Link]) -> None:
        self.links = list(links)

    def start(self, run: Run, units: Units) -> None:
        self._readers = [connect(Meter("link_flow", link), run, units)[0] for link in self.links]
        self._to_si = units.flow
        self._flows = [abs(read()) for read in self._readers]
        self._totals = [0.0] * len(self.links)

    def passed(self, position: int) -> float:
        return self._totals[position] * self._to_si

    def add(self, seconds: float, settings_changed: bool) -> None:
        """Add the mean of the flows before and after, as the solver moves water."""
        flows = [abs(read()) for read in self._readers]
        if settings_changed:  # a link that has just been shut is not charged for its old flow
            self._flows = list(map(min, self._flows, flows))
        self._totals = [
            total + (before + now) * seconds / 2
            for total, before, now in zip(self._totals, self._flows, flows)
        ]
        self._flows = flows
