"""The water that has passed through links. SWMM counts it for pumps alone."""

from swmm_gym.model.network import Link
from swmm_gym.model.units import Units
from swmm_gym.simulator.readings import Quantity
from swmm_gym.simulator.swmm.readers import connect
from swmm_gym.simulator.swmm.simulation import Simulation


class LinkVolumes:
    """Keeps running totals in m³, in either direction. Call `add` after each short stride."""

    def __init__(
        self, links: list[Link], simulation: Simulation, units: Units, routing_step: float
    ) -> None:
        self.links, self._routing_step = links, routing_step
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
        before, span = self._flows, seconds
        if settings_changed:
            # The old flow lingers for one routing step, and a link just shut is not charged for it.
            before, span = list(map(min, before, flows)), min(seconds, self._routing_step)
        self._totals = [
            total + new * seconds + (old - new) * span / 2
            for total, old, new in zip(self._totals, before, flows)
        ]
        self._flows = flows
