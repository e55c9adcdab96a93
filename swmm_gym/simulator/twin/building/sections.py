"""The tables of conduits' cross-sections."""

import numpy as np

from swmm_gym.simulator.twin.building.facts import Facts
from swmm_gym.simulator.twin.from_swmm import Section
from swmm_gym.simulator.twin.records import GRAVITY, ROWS, SECTION_ROW
from swmm_gym.simulator.twin.refusal import refuse

LEVELS = np.linspace(0, 1, ROWS + 1)  # the shares of the full depth at a table's rows
_PAST_THE_PEAK = 0.3  # the slope of the normal flow's share against the level, where it would fall
CROWN = 0.96  # SWMM takes a closed conduit to be no narrower than at this share of its height


def section_tables(facts: Facts) -> np.ndarray:
    tables = np.zeros((len(facts.sections), ROWS + 2), SECTION_ROW)
    for table, (section, conduit) in zip(tables, facts.sections):
        critical = critical_flows(section, facts.is_open(conduit))
        normal = _always_rising(section.conveyance)
        columns = {
            "area": section.area,
            "conveyance": section.conveyance,
            "normal_flow": normal,
            "critical_flow": critical,
            "normal_depth": _level_carrying(normal),
            "critical_depth": _level_carrying(critical),
        }
        for name, column in columns.items():
            table[name] = np.append(column, column[-1])
        if not all(np.isfinite(column).all() for column in columns.values()):
            refuse(facts.source, [(f"the cross-section of {conduit.id}", facts.shape(conduit))])
    return tables


def surface_width(section: Section, is_open: bool, level: np.ndarray) -> np.ndarray:
    """Return the water's width in m, at shares of the full depth."""
    level = np.clip(level, LEVELS[1] / 2, 1.0 if is_open else CROWN)
    bottom = max(2 * section.width[1] - section.width[2], 0.0)
    return np.interp(level, LEVELS, np.append(bottom, section.width[1:]))


def critical_flows(section: Section, is_open: bool) -> np.ndarray:
    """Return one barrel's critical flow at each of `LEVELS`."""
    mean_depth = section.area / np.maximum(surface_width(section, is_open, LEVELS), 1e-6)
    return np.maximum.accumulate(section.area * np.sqrt(GRAVITY * mean_depth))


def _level_carrying(flows: np.ndarray) -> np.ndarray:
    """Return the levels at which the squares of `LEVELS` are the shares of the greatest flow."""
    return np.interp(LEVELS, np.sqrt(flows / flows[-1]), LEVELS)


def _always_rising(shares: np.ndarray) -> np.ndarray:
    """A limit on the flow needs a slope everywhere, or Newton's method would leap off it."""
    beyond_peak = np.maximum(LEVELS - LEVELS[np.argmax(shares)], 0)
    return np.maximum.accumulate(shares) + _PAST_THE_PEAK * beyond_peak
