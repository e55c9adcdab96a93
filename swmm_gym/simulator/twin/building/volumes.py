"""How much water a node holds at each depth: its own, and that in the near ends of its conduits.

This follows the surface areas by which SWMM moves a node's level, also where they hold more water
than there is room for, since the twin is to agree with SWMM.
"""

from typing import NamedTuple

import numpy as np

from swmm_gym.model.network import Node
from swmm_gym.simulator.twin.building.conduit_ends import Areas, ConduitEnd, seepage_rate
from swmm_gym.simulator.twin.building.facts import Facts, number
from swmm_gym.simulator.twin.building.kinematic import ratings
from swmm_gym.simulator.twin.from_swmm import measure_storage
from swmm_gym.simulator.twin.records import KNOT

Table = tuple[np.ndarray, np.ndarray]  # depths, and the volumes at them
OwnVolumes = list[Table]  # for each node

_STORAGE_LEVELS = np.linspace(0, 1, 25) ** 1.5
_STORAGE_DEPTHS = np.geomspace(0.02, 50, 36)  # m, for a unit that is far deeper than its water
_CONDUIT_LEVELS = np.array([0, 0.03, 0.08, 0.16, 0.3, 0.5, 0.7, 0.85, 0.95, 1])
_SLOT_LEVELS = np.array([1.2, 1.45, 1.78])
_SAMPLES = np.array([0.125, 0.375, 0.625, 0.875])  # where between two knots the area is taken
_CLOSEST_KNOTS = 0.004  # m
_SHALLOWEST = 0.03  # m; a node with no depth could feed no link
_FLOOD_AREA = 1e5  # m², which keeps a flooding node at its rim
_KINEMATIC_AREA = 0.1  # m² of a junction, which holds nothing in SWMM
_SURCHARGED_AREA = 0.012  # m², where SWMM has none
# SWMM eases into that: as if this share of the area went on for this share of the depth.
_EASING_SHARE, _EASING_DEPTH = 0.3, 0.12


class StorageLosses(NamedTuple):
    """In the model's units."""

    evaporation_factor: float = 0.0
    suction: float = 0.0
    conductivity: float = 0.0
    moisture_deficit: float = 0.0


def own_volumes(facts: Facts) -> OwnVolumes:
    """Return what SWMM reports as each node's volume."""
    found = []
    for node in facts.nodes:
        depth = max(node.full_depth, _SHALLOWEST)
        found.append((np.array([0, depth]), np.array([0, node.wet_well_volume])))
    units = [node for node in facts.nodes if node.kind == "storage" and node.full_depth > 0]
    depths = [_storage_depths(node, facts) for node in units]
    volumes = measure_storage(
        facts.source, [(facts.row(node), each) for node, each in zip(units, depths)]
    )
    for node, table in zip(units, zip(depths, volumes)):
        found[node.index] = table
    return found


def storage_losses(node: Node, facts: Facts) -> StorageLosses:
    row = facts.row(node)
    given = [number(row, at) for at in range(7 if row.says(4, "TABULAR") else 9, len(row.words))]
    if len(given) == 2:
        return StorageLosses(evaporation_factor=given[0], conductivity=given[1])
    return StorageLosses(*given[:4])


def knots(node: Node, facts: Facts, own: Table) -> np.ndarray:
    """Return a node's knots. The last is at its rim."""
    build = _dynamic_areas if facts.network.is_dynamic else _kinematic_areas
    depths, areas = build(node, facts, own)
    found = np.zeros(len(depths), KNOT)
    found["head"], found["own_volume"] = node.invert + depths, np.interp(depths, *own)
    found["volume"][1:] = np.cumsum(areas.surface * np.diff(depths))
    found["area"] = np.append(
        areas.surface, facts.started_nodes[node.index].ponded_area or _FLOOD_AREA
    )
    columns = {"evaporating_area": areas.evaporating, "seepage": areas.seepage}
    if node.kind == "storage":
        columns["bed_area"] = _slopes(depths, *own)
        columns["evaporating_area"] += (
            columns["bed_area"] * storage_losses(node, facts).evaporation_factor
        )
    for name, column in columns.items():
        found[name] = np.append(column, column[-1])
    return found


def _storage_depths(node: Node, facts: Facts) -> np.ndarray:
    row, depths = facts.row(node), np.append(_STORAGE_LEVELS * node.full_depth, _STORAGE_DEPTHS)
    if row.says(4, "TABULAR"):
        depths = np.append(depths, facts.curve(row.word(5), facts.units.length, 1)[0])
    return _spaced(depths, node.full_depth)


def _dynamic_areas(node: Node, facts: Facts, own: Table) -> tuple[np.ndarray, Areas]:
    surcharge = 0 if node.ponds else facts.started_nodes[node.index].surcharge_depth
    rim = max(node.full_depth + surcharge, _SHALLOWEST)
    crown = _surcharged_from(node, facts) or rim
    eased = crown if node.kind == "storage" else crown * (1 + _EASING_DEPTH)
    conduits = [
        ConduitEnd(link, end, facts)
        for link, end in facts.links_at[node.index]
        if facts.has_section(link)
    ]
    levels = np.append(_CONDUIT_LEVELS, _SLOT_LEVELS) if facts.has_slot else _CONDUIT_LEVELS
    corners = [
        own[0],
        np.array([crown, eased]),
        *(each.offset + levels * each.height for each in conduits),
    ]
    depths = _spaced(np.concatenate(corners), rim)

    samples = depths[:-1, None] + np.diff(depths)[:, None] * _SAMPLES
    totals = np.zeros((len(Areas._fields), *samples.shape))
    for conduit in conduits:
        totals += conduit.areas(np.minimum(samples, crown))
    areas = Areas(*totals.mean(axis=2))
    own_area = _slopes(depths, *own) if node.kind == "storage" else 0
    surface = np.maximum(areas.surface + own_area, facts.network.least_area)
    middles = samples.mean(axis=1)
    surcharged = np.where(middles < eased, _EASING_SHARE * surface, _SURCHARGED_AREA)
    return depths, areas._replace(surface=np.where(middles > crown, surcharged, surface))


def _surcharged_from(node: Node, facts: Facts) -> float:
    """Return the depth above which SWMM gives a node no more room, or 0 if there is none."""
    if facts.has_slot:
        return 0.0
    if node.kind == "storage":
        return node.full_depth
    ends = facts.links_at[node.index]
    return max(
        (facts.started_links[link.index].offsets[end] + link.full_depth for link, end in ends),
        default=0.0,
    )


def _kinematic_areas(node: Node, facts: Facts, own: Table) -> tuple[np.ndarray, Areas]:
    leaving = ratings(node, facts)
    rim = node.full_depth
    if leaving and node.kind != "storage":
        rim = max(rating.depths[-1] for rating in leaving.values())
    corners = [
        own[0],
        *(rating.depths[:: 1 if len(leaving) > 1 else 2] for rating in leaving.values()),
    ]
    depths = _spaced(np.concatenate(corners), max(rim, _SHALLOWEST))
    surface = _slopes(depths, *own)
    evaporating, seepage = np.zeros((2, len(surface)))
    for link, rating in leaving.items():
        area = _slopes(depths, rating.depths, rating.volumes)
        surface += area
        evaporating += area * facts.is_open(link)
        seepage += np.maximum.accumulate(area) * seepage_rate(link, facts)
    return depths, Areas(np.maximum(surface, _KINEMATIC_AREA), evaporating, seepage)


def _slopes(depths: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.diff(np.interp(depths, x, y)) / np.diff(depths)


def _spaced(depths: np.ndarray, top: float) -> np.ndarray:
    """Return depths from 0 to `top`, in order, without those that nearly repeat another."""
    kept = [0.0]
    for depth in np.sort(depths).tolist():
        if kept[-1] + _CLOSEST_KNOTS < depth < top - _CLOSEST_KNOTS:
            kept.append(depth)
    return np.array([*kept, top])
