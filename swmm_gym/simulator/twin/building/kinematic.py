"""Kinematic-wave routing: a conduit's flow follows the water at its upper node alone.

That node holds the conduit's water, and floods when the conduit can take no more.
"""

from typing import NamedTuple

import numpy as np

from swmm_gym.model.inp import Row, fold
from swmm_gym.model.network import Link, Node
from swmm_gym.simulator.twin.building.facts import Facts, number
from swmm_gym.simulator.twin.building.sections import LEVELS

_SHARES = np.append(0, np.geomspace(1e-7, 1, 400))  # of the greatest inflow to a divider
_DUMMY_DEPTH = 5.0  # m, at which a dummy link carries its capacity
_DUMMY_CAPACITY = 1000.0  # m³/s


class Rating(NamedTuple):
    """A conduit at several depths of its upper node, up to where it takes no more."""

    depths: np.ndarray
    flows: np.ndarray
    volumes: np.ndarray


def ratings(node: Node, facts: Facts) -> dict[Link, Rating]:
    """Return the rating of each link from a node that has one."""
    leaving = [link for link, end in facts.links_at[node.index] if end == 0]
    if node.kind == "divider" and len(leaving) == 2:
        return _divided(facts.row(node), leaving, facts)
    found = {}
    for conduit in filter(facts.has_section, leaving):
        rating = _uniform_flow(conduit, facts)
        if node.kind == "storage":
            offset = facts.started_links[conduit.index].offsets[0]
            rating = rating._replace(depths=rating.depths + offset)
        found[conduit] = rating
    return found


def _uniform_flow(link: Link, facts: Facts) -> Rating:
    if not facts.has_section(link):
        return Rating(LEVELS * _DUMMY_DEPTH, LEVELS**2.5 * _DUMMY_CAPACITY, np.zeros_like(LEVELS))
    section, barrels = facts.section(link), facts.barrels(link)
    rising = slice(0, int(np.argmax(section.conveyance >= 1 - 1e-6)) + 1)
    length = facts.started_links[link.index].length / section.meander
    return Rating(
        LEVELS[rising] * link.full_depth,
        np.maximum.accumulate(section.conveyance[rising]).clip(max=1) * link.capacity * barrels,
        section.area[rising] * length * barrels,
    )


def _divided(divider: Row, leaving: list[Link], facts: Facts) -> dict[Link, Rating]:
    """The divider's depth is the sum of those in its two links, kept from falling."""
    main, side = sorted(leaving, key=lambda link: fold(link.id) == fold(divider.word(2)))
    in_main, in_side = _uniform_flow(main, facts), _uniform_flow(side, facts)
    capacities = in_main.flows[-1], in_side.flows[-1]
    cutoff = capacities[0] if divider.says(3, "OVERFLOW") else None
    if divider.says(3, "CUTOFF"):
        cutoff = number(divider, 4) * facts.units.flow
    inflows = np.union1d(_SHARES * sum(capacities), [*in_main.flows, *in_side.flows, cutoff or 0])
    if cutoff is None:
        diverted = np.minimum(_diverted(divider, inflows, facts), inflows)
    else:
        diverted = np.maximum(inflows - cutoff, 0)
    flows = np.array([inflows - diverted, diverted])
    fits = (np.multiply(capacities, 1 + 1e-9) >= flows.T).all(axis=1)
    flows = flows[:, : np.argmin(np.append(fits, False)) + 1]
    pairs = list(zip(flows, (in_main, in_side)))
    highest = [
        np.interp(np.maximum.accumulate(flow), alone.flows, alone.depths) for flow, alone in pairs
    ]
    depths = np.sum(highest, axis=0)
    return {
        link: Rating(
            depths, np.minimum(flow, alone.flows[-1]), np.interp(flow, alone.flows, alone.volumes)
        )
        for link, (flow, alone) in zip((main, side), pairs)
    }


def _diverted(divider: Row, inflows: np.ndarray, facts: Facts) -> np.ndarray:
    unit = facts.units.flow
    if divider.says(3, "TABULAR"):
        return np.interp(inflows, *facts.curve(divider.word(4), unit, unit))
    least = number(divider, 4) * unit
    most = number(divider, 6) * number(divider, 5) ** 1.5 * unit
    filled = np.maximum(inflows - least, 0) / (most - least)
    return most * np.where(filled > 1, np.sqrt(filled), filled**1.5)
