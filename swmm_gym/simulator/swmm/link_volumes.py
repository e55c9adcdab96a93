"""The water that has passed through links. SWMM counts it for pumps alone."""

from swmm_gym.model.network import Link
from swmm_gym.model.units import Units
from swmm_gym.simulator.readings import Quantity
from swmm_gym.simulator.swmm.readers import connect
from swmm_gym.simulator.swmm.simulation import Simulation


class LinkVolumes:
    """Keeps running totals in m³, in either direction. Call `add` after each short stride."""

    def __init__(self, links: list[Link], simulation: Simulation, units: Units) -> None:
        self.links = links
        self._readers = [
            connect(Quantity("link_flow", link), simulation, units)[0] for link in self.links
        ]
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
