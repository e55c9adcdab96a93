"""The network of a model, from its file and from what the solver has made of it."""

import ctypes
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from swmm_gym.model.curves import read_curves
from swmm_gym.model.inp import Inp, Row, fold, spell
from swmm_gym.model.network import Catalog, Gage, Link, Network, Node, Point, Pollutant
from swmm_gym.model.source import Source
from swmm_gym.simulator.swmm.simulation import Simulation

# Codes of swmm_getValue and swmm_getIndex.
_ROUTING_STEP, _NODE, _LINK = 3, 2, 3
_INVERT, _NODE_DEPTH, _VOLUME, _LINK_DEPTH, _FULL_FLOW = 301, 302, 305, 405, 406
_PONDED_AREA, _NUMBER_OF_INLETS = 3, 0  # codes of a node's and an inlet's parameters
_DEFAULT_LEAST_AREA = 1.167  # m²
_NODE_KINDS = {"JUNCTIONS": "junction", "OUTFALLS": "outfall", "STORAGE": "storage"}
_NODE_KINDS |= {"DIVIDERS": "divider"}
_LINK_KINDS = {
    f"{kind.upper()}S": kind for kind in ("conduit", "pump", "orifice", "weir", "outlet")
}


def inspect_network(simulation: Simulation, source: Source) -> Network:
    """Describe the network of a run that has started with every storage unit full."""
    inp, advice, by_index = source.inp, source.id_advice, attrgetter("index")
    nodes = Catalog("node", sorted(_nodes(simulation, source), key=by_index), advice)
    links = Catalog("link", sorted(_links(simulation, source, nodes), key=by_index), advice)
    dynamic = inp.option("FLOW_ROUTING", "DYNWAVE").startswith(("DYNWAVE", "DW"))
    two_way = set(_two_way_outfalls(inp, nodes, links)) if dynamic else set()
    nodes = Catalog("node", (replace(n, admits_backflow=n in two_way) for n in nodes), advice)
    pollutants = [
        Pollutant(row.words[0], index, row.word(1).upper()[:4])
        for index, row in enumerate(inp.rows("POLLUTANTS"))
    ]
    least_area = float(inp.option("MIN_SURFAREA", "0")) * source.units.length**2
    return Network(
        nodes,
        links,
        Catalog("rain gage", _gages(inp), advice),
        Catalog("pollutant", pollutants, advice),
        routing_step=simulation.api.swmm_getValue(_ROUTING_STEP, 0),
        step_varies=dynamic and float(inp.option("VARIABLE_STEP", "0.75")) > 0,
        is_dynamic=dynamic,
        least_area=(least_area or _DEFAULT_LEAST_AREA) if dynamic else 0.0,
        withdraws=any(_can_be_negative(row, source) for row in inp.rows("INFLOWS")),
    )


def _nodes(simulation: Simulation, source: Source) -> Iterator[Node]:
    inp, units, value = source.inp, source.units, simulation.api.swmm_getValue
    positions = _points(inp, "COORDINATES")
    ponding = inp.option("ALLOW_PONDING").startswith("Y")
    wet_wells, under_inlets = _wet_wells(inp), set(_under_inlets(simulation, inp))
    for section, kind in _NODE_KINDS.items():
        for name, *_ in (row.words for row in inp.rows(section)):
            index = simulation.api.swmm_getIndex(_NODE, spell(name).encode())
            yield Node(
                name,
                index,
                kind,
                invert=value(_INVERT, index) * units.length,
                full_depth=value(_NODE_DEPTH, index) * units.length,
                full_volume=value(_VOLUME, index) * units.volume if kind == "storage" else 0.0,
                ponds=ponding and simulation.node_parameter(_PONDED_AREA, index) > 0,
                position=positions[fold(name)][0] if positions[fold(name)] else None,
                wet_well_volume=wet_wells[fold(name)] * units.volume if kind != "storage" else 0.0,
                under_inlet=fold(name) in under_inlets,
            )


def _wet_wells(inp: Inp) -> dict[bytes, float]:
    curves, volumes = read_curves(inp), defaultdict[bytes, float](float)
    for row in inp.rows("PUMPS"):
        well, curve = fold(row.words[1]), curves.get(fold(row.word(3)))
        if curve and curve.kind == "PUMP1":
            volumes[well] = float(curve.x.max(initial=volumes[well]))
    return volumes


def _under_inlets(simulation: Simulation, inp: Inp) -> Iterator[bytes]:
    """The solver drops an inlet that does not suit its conduit."""
    count = ctypes.c_double()
    for row in inp.rows("INLET_USAGE"):
        link = simulation.api.swmm_getIndex(_LINK, spell(row.words[0]).encode())
        simulation.api.swmm_getInletParam(link, _NUMBER_OF_INLETS, ctypes.byref(count))
        if count.value:
            yield fold(row.words[2])


def _links(simulation: Simulation, source: Source, nodes: Catalog[Node]) -> Iterator[Link]:
    inp, units, value = source.inp, source.units, simulation.api.swmm_getValue
    vertices, curves = _points(inp, "VERTICES"), read_curves(inp)
    for section, kind in _LINK_KINDS.items():
        for row in inp.rows(section):
            index = simulation.api.swmm_getIndex(_LINK, spell(row.words[0]).encode())
            upstream, downstream = nodes.find(row.words[1]), nodes.find(row.words[2])
            depth = value(_LINK_DEPTH, index) * units.length
            capacity = value(_FULL_FLOW, index) * units.flow
            if kind in ("orifice", "weir"):  # a square opening under a full upstream node
                capacity = 0.6 * depth**2 * math.sqrt(2 * 9.81 * max(upstream.full_depth, depth))
            subtype = row.word(3).upper() if kind == "weir" else ""
            if kind == "pump" and (curve := curves.get(fold(row.word(3)))):
                subtype = curve.kind
            yield Link(
                row.words[0],
                index,
                kind,
                upstream.id,
                downstream.id,
                full_depth=depth,
                capacity=capacity,
                close_time=float(row.word(7) or 0) * 3600 if kind == "orifice" else 0.0,
                vertices=tuple(vertices[fold(row.words[0])]),
                subtype=subtype,
            )


def _two_way_outfalls(inp: Inp, nodes: Catalog[Node], links: Catalog[Link]) -> Iterator[Node]:
    """Water can come in at an outfall that has a stage, lies high, or begins a link."""
    ends = {link.downstream: link for link in links} | {link.upstream: link for link in links}
    for row in inp.rows("OUTFALLS"):
        outfall = nodes.find(row.words[0])
        if not (link := ends.get(outfall.id)):
            continue
        has_stage = not (row.says(2, "FREE") or row.says(2, "NORMAL"))
        has_flap = row.says(4 if has_stage else 3, "YES")
        lies_high = link.kind == "conduit" and outfall.invert >= nodes.find(link.upstream).invert
        can_reverse = (has_stage or lies_high) and link.kind != "pump" and not has_flap
        if can_reverse or link.upstream == outfall.id:
            yield outfall


def _can_be_negative(inflow: Row, source: Source) -> bool:
    if not inflow.says(1, "FLOW"):
        return False
    series = source.series.get(fold(inflow.word(2)))
    scale, baseline = float(inflow.word(5) or 1), float(inflow.word(6) or 0)
    return baseline < 0 or bool(series and (series.values * scale < 0).any())


def _points(inp: Inp, section: str) -> dict[bytes, list[Point]]:
    points = defaultdict(list)
    for row in inp.rows(section):
        try:
            x, y = float(row.word(1)), float(row.word(2))
        except ValueError:
            continue  # SWMM does not read the map, so a slip in it must not stop a run
        if math.isfinite(x + y):
            points[fold(row.words[0])].append((x, y))
    return points


def _gages(inp: Inp) -> list[Gage]:
    areas: Counter[bytes] = Counter()
    for row in inp.rows("SUBCATCHMENTS"):
        areas[fold(row.word(1))] += float(row.word(3))  # type: ignore[assignment]
    names = [row.words[0] for row in inp.rows("RAINGAGES")]
    if not areas.total():  # rain reaches the network by RDII alone, or not at all
        used = {fold(row.word(1)) for row in inp.rows("HYDROGRAPHS") if len(row.words) == 2}
        areas = Counter(used or map(fold, names))
    return [Gage(name, areas[fold(name)] / areas.total()) for name in names]
