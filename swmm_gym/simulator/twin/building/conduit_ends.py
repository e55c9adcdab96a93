"""The water surface that a conduit adds to the node at one of its ends.

SWMM gives each end half of the length, at the mean of the widths there and in the middle. That
needs the level at the far end, which a node's own table cannot know, so it is estimated.
"""

from typing import NamedTuple

import numpy as np

from swmm_gym.model.network import Link
from swmm_gym.simulator.twin.building.conduits import NARROWEST_SLOT, lengthening
from swmm_gym.simulator.twin.building.facts import Facts, number
from swmm_gym.simulator.twin.building.sections import surface_width

# Levels are shares of the conduit's height.
_FLOWING = 0.65  # that of water which flows freely in a storm
_FALLING = 0.3  # that of water which falls from the lower end
_SLOT_FROM, _NARROWEST_SLOT_FROM = 0.985, 1.78


class Areas(NamedTuple):
    """At some depths of a node."""

    surface: np.ndarray  # m²
    evaporating: np.ndarray  # m²
    seepage: np.ndarray  # m³/s


def seepage_rate(conduit: Link, facts: Facts) -> float:
    """Return it in m/s."""
    return number(facts.losses(conduit), 5) * facts.units.rain / 1000 / 3600


class ConduitEnd:
    def __init__(self, conduit: Link, end: int, facts: Facts) -> None:
        self._conduit, self._facts, self._is_lower = conduit, facts, end == 1
        self._started, self._section = facts.started_links[conduit.index], facts.section(conduit)
        self._is_open = facts.is_open(conduit)
        self.offset, self.height = self._started.offsets[end], conduit.full_depth

    def areas(self, depths: np.ndarray) -> Areas:
        """`depths` are the node's, in rising order."""
        level = (depths - self.offset) / self.height
        top = np.inf if self._facts.has_slot else 1.0
        middle = (np.minimum(level, top) + np.minimum(self._far_level(level), top)) / 2
        width = np.where(level > 0, (self._width(level) + self._width(middle)) / 2, 0)

        # While water falls from the lower end, the upper node holds all of the conduit.
        falls = level < min(self._started.offsets[1] / self.height, _FALLING)
        share = np.where(falls, 0.0 if self._is_lower else 1.0, 0.5)
        length = share * self._started.length * self._facts.barrels(self._conduit)
        stretch = lengthening(self._conduit, self._facts)
        widest = np.maximum.accumulate(width.ravel()).reshape(width.shape)
        return Areas(
            surface=width * length * (stretch / self._section.meander if stretch > 1 else 1),
            evaporating=width * length * self._is_open,
            seepage=widest * length * seepage_rate(self._conduit, self._facts),
        )

    def _far_level(self, level: np.ndarray) -> np.ndarray:
        flowing = np.minimum(level, _FLOWING)
        if self._is_lower:  # a pool may reach up to the far end
            return np.maximum(
                level - self._started.slope * self._started.length / self.height, flowing
            )
        upper, lower = self._facts.ends(self._conduit)
        throttles_a_tank = upper.kind == "storage" and lower in self._facts.drain_freely
        return flowing if throttles_a_tank else level

    def _width(self, level: np.ndarray) -> np.ndarray:
        width = surface_width(self._section, self._is_open, level)
        if self._is_open or not self._facts.has_slot:
            return width
        sjoberg = 0.5423 * np.exp(-(np.maximum(level, 0) ** 2.4))
        slot = (
            np.where(level > _NARROWEST_SLOT_FROM, NARROWEST_SLOT, sjoberg)
            * self._section.width.max()
        )
        return np.where(level > _SLOT_FROM, slot, width)
