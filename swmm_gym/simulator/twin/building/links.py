"""The records of all links, in the model's order."""

import numpy as np

from swmm_gym.model.inp import Row
from swmm_gym.model.network import Link, Node
from swmm_gym.simulator.twin.building.conduits import describe_conduit, describe_section
from swmm_gym.simulator.twin.building.curves import CurvePool
from swmm_gym.simulator.twin.building.facts import Facts
from swmm_gym.simulator.twin.building.kinematic import Rating, ratings
from swmm_gym.simulator.twin.building.pumps import describe_pump
from swmm_gym.simulator.twin.building.regulators import (
    describe_orifice,
    describe_outlet,
    describe_weir,
)
from swmm_gym.simulator.twin.building.volumes import OwnVolumes
from swmm_gym.simulator.twin.records import ELEMENT, LINK, NONE, LinkKind, Record

_USUAL_FLOW = 0.1  # m³/s, of a link that gives no other clue


def link_records(
    facts: Facts, pool: CurvePool, own_volumes: OwnVolumes
) -> tuple[np.ndarray, np.ndarray]:
    """Return `LINK` and `ELEMENT` records. The former still lack their place in the matrix."""
    links, elements = np.zeros(len(facts.links), LINK), np.zeros(len(facts.links), ELEMENT)
    elements["curve"] = elements["drowning_curve"] = NONE
    elements["free_discharge"] = not facts.network.is_dynamic
    rated: dict[Link, Rating] = {}
    for node in () if facts.network.is_dynamic else facts.nodes:
        rated |= ratings(node, facts)
    for link, record, element in zip(facts.links, links, elements):
        _place(element, link, facts)
        if link in rated:
            _describe_rated(element, link, facts, pool, rated[link])
        elif facts.has_section(link):
            describe_conduit(element, link, facts, pool)
        elif link.kind == "conduit":
            element["kind"] = LinkKind.PASS_THROUGH
        elif link.kind == "pump":
            describe_pump(element, link, facts, pool, own_volumes)
        elif link.kind == "orifice":
            describe_orifice(element, link, facts)
        elif link.kind == "weir":
            describe_weir(element, link, facts, pool)
        else:
            describe_outlet(element, link, facts, pool)
        record["flow"] = facts.started_links[link.index].flow
        record["least_flow"], record["most_flow"] = _flow_bounds(element, link, facts)
    _guess_usual_flows(elements, facts)
    return links, elements


def has_stage(outfall: Row) -> bool:
    return not (outfall.says(2, "FREE") or outfall.says(2, "NORMAL"))


def _place(element: Record, link: Link, facts: Facts) -> None:
    started, (first, second) = facts.started_links[link.index], facts.ends(link)
    element["floor1"] = element["floor2"] = first.invert
    if facts.has_section(link):
        element["floor1"] += started.offsets[0]
        element["floor2"] = second.invert + started.offsets[1]
    elif link.kind in ("orifice", "weir", "outlet"):
        element["floor1"] = element["floor2"] = first.invert + started.offsets[0]
    element["height"], element["direction"] = link.full_depth, started.direction
    element["setting"] = element["target"] = started.setting


def _describe_rated(
    element: Record, link: Link, facts: Facts, pool: CurvePool, rating: Rating
) -> None:
    element["kind"] = LinkKind.DEPTH_OUTLET
    element["floor1"], element["curve"] = (
        facts.ends(link)[0].invert,
        pool.add(rating.depths, rating.flows),
    )
    if facts.has_section(link):
        describe_section(element, link, facts)
        element["kind"], element["normal_outfall"] = LinkKind.KINEMATIC_CONDUIT, True


def _flow_bounds(element: Record, link: Link, facts: Facts) -> tuple[float, float]:
    """Return the least and the most flow, by flaps, limits, and outfalls that give no water."""
    started, (first, second) = facts.started_links[link.index], facts.ends(link)
    limit = started.flow_limit or np.inf
    forward, backward = not _gives_nothing(first, facts), not _gives_nothing(second, facts)
    if element["flap"] or facts.losses(link).says(4, "YES"):
        forward &= started.direction > 0
        backward &= started.direction < 0
    if link.kind == "pump" or element["kind"] == LinkKind.PASS_THROUGH or element["free_discharge"]:
        backward = False
    return -limit if backward else 0.0, limit if forward else 0.0


def _gives_nothing(node: Node, facts: Facts) -> bool:
    row = facts.row(node)
    return node.kind == "outfall" and (not has_stage(row) or row.says(4, "YES"))


def _guess_usual_flows(elements: np.ndarray, facts: Facts) -> None:
    """Errors in a link's flow are weighed against this. Conduits have theirs already."""
    of_conduits = elements["usual_flow"].tolist()
    for link in facts.links:
        if not of_conduits[link.index]:
            ends = facts.started_links[link.index].ends
            around = max(
                of_conduits[other.index] for end in ends for other, _ in facts.links_at[end]
            )
            clues = [flow for flow in (around, link.capacity) if flow > 0]
            elements["usual_flow"][link.index] = min(clues, default=_USUAL_FLOW)
