"""All that flows into the network from outside, from a run of the solver without the network.

Each node that receives water becomes an outfall, whose counters then tell what it received.
"""

import struct
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from swmm_gym.model.episode import Episode
from swmm_gym.model.inp import Inp, Row, fold
from swmm_gym.model.model import Model
from swmm_gym.model.network import Node
from swmm_gym.model.source import Source
from swmm_gym.model.working_copy import for_episode, working_copy
from swmm_gym.simulator.readings import Quantity
from swmm_gym.simulator.swmm.readers import connect
from swmm_gym.simulator.swmm.simulation import Simulation
from swmm_gym.simulator.swmm.statistics import RUNOFF_TOTALS, system_statistics

ROW_SECONDS = 60
BLOCK_SECONDS = 6 * 3600
SOURCES = (
    *("dry_weather_inflow", "wet_weather_inflow", "groundwater_inflow", "II_inflow"),
    "external_inflow",
)
_NETWORK = (
    *("JUNCTIONS", "OUTFALLS", "STORAGE", "DIVIDERS", "CONDUITS", "PUMPS", "ORIFICES", "WEIRS"),
    *("OUTLETS", "XSECTIONS", "TRANSECTS", "LOSSES", "CONTROLS", "TREATMENT", "STREETS", "INLETS"),
    "INLET_USAGE",
)
_OPTIONS = {"FLOW_ROUTING": "KINWAVE", "ROUTING_STEP": "10", "REPORT_STEP": "24:00:00"}
_PAN, _PAN_DEPTH = "swmm_gym_pan", 1e6  # a storage unit that shows the rates of loss
_HOTSTART_HEADER = struct.Struct("<15s6i")


class Inflows(NamedTuple):
    """Running totals since the start of a block, with a row for every `ROW_SECONDS`, in SI."""

    water: np.ndarray  # m³, with a column for each of the `receiving_nodes`
    loads: np.ndarray  # kg or a count, by node and then by pollutant; no columns unless asked for
    losses: np.ndarray  # m of evaporation, and seconds times the factor on seepage
    totals: np.ndarray  # `SOURCES` in m³, then `RUNOFF_TOTALS`; since the start of the episode


def receiving_nodes(model: Model) -> list[Node]:
    inp = model.source.inp
    named = {fold(row.word(2)) for row in inp.rows("SUBCATCHMENTS", "GROUNDWATER")}
    named |= {fold(row.word(0)) for row in inp.rows("INFLOWS", "DWF", "RDII")}
    named |= {fold(row.word(9)) for row in inp.rows("LID_USAGE")}
    everywhere = model.source.uses("INFLOWS") or model.source.uses("RDII")
    return [node for node in model.network.nodes if everywhere or fold(node.id) in named]


def run_hydrology(
    model: Model, episode: Episode, with_loads: bool
) -> Generator[Inflows, None, None]:
    """Yield the inflows of each `BLOCK_SECONDS` of an episode, as they are asked for."""
    nodes, units = receiving_nodes(model), model.source.units
    rows_left = -(-episode.seconds // ROW_SECONDS)
    # A row more than is read, since the solver's period can fall a second short.
    end = episode.start + timedelta(seconds=(rows_left + 1) * ROW_SECONDS)
    inp = for_episode(
        working_copy(model.source, ()), model.source, replace(episode, end=end, filling=())
    )
    inp, source = _without_network(inp, model, nodes, with_loads)
    with closing(Simulation(inp, source)) as simulation:
        outfalls = [replace(node, index=index) for index, node in enumerate(nodes)]
        quantities = [Quantity("node_received", node) for node in outfalls]
        for node in outfalls if with_loads else ():
            quantities += [
                Quantity("outfall_load", node, each) for each in model.network.pollutants
            ]
        readers = [connect(quantity, simulation, units) for quantity in quantities]
        factors = np.array([factor for _, factor in readers])

        def take_row() -> np.ndarray:
            totals = system_statistics(simulation, units)
            routing, runoff = totals["routing"], totals["runoff"]
            pan = np.array([routing["evaporation_loss"], routing["seepage_loss"]]) / units.length**2
            pan[1] *= 3600 * 1000 / units.rain  # the pan seeps one unit of rain an hour
            sums = [*(routing[name] for name in SOURCES), *(runoff[name] for name in RUNOFF_TOTALS)]
            return np.concatenate([[read() for read, _ in readers] * factors, pan, sums])

        rows, drawn_so_far = [take_row()], 0.0
        while rows_left:
            count = min(rows_left, BLOCK_SECONDS // ROW_SECONDS)
            rows, rows_left = rows[-1:], rows_left - count
            for _ in range(count):
                simulation.stride(ROW_SECONDS)
                rows.append(take_row())
            edges = len(nodes), len(readers), len(readers) + 2
            *counters, totals = np.hsplit(np.array(rows), edges)
            # What is drawn off at an outfall counts as coming in there, too.
            drawn_off = np.maximum(-np.diff(counters[0], axis=0, prepend=counters[0][:1]), 0).sum(
                axis=1
            )
            drawn_off = drawn_so_far + drawn_off.cumsum()
            totals[:, SOURCES.index("external_inflow")] -= drawn_off
            drawn_so_far = drawn_off[-1]
            water, loads, losses = (np.ascontiguousarray(x - x[0], np.float32) for x in counters)
            yield Inflows(water, loads, losses, totals.copy())


def _without_network(
    inp: Inp, model: Model, nodes: list[Node], with_loads: bool
) -> tuple[Inp, Source]:
    length = model.source.units.length
    outfalls = [Row((node.id, repr(node.invert / length), "FREE")) for node in nodes]
    depth = repr(_PAN_DEPTH)
    pan = Row((_PAN, "0", depth, depth, "FUNCTIONAL", "0", "0", "1", "0", "1", "0", "1", "0"))
    # Without any link, the solver would keep no statistics.
    shut = Row((_PAN, _PAN, f"{_PAN}_out", "0", "FUNCTIONAL/DEPTH", "0", "1"))
    inp = inp.without(*_NETWORK).with_rows(
        "OUTFALLS", [*outfalls, Row((f"{_PAN}_out", "0", "FREE"))]
    )
    inp = inp.with_rows("STORAGE", [pan]).with_rows("OUTLETS", [shut])
    inp = inp.with_options(_OPTIONS | ({} if with_loads else {"IGNORE_QUALITY": "YES"}))
    source = model.source
    if name := source.uses("HOTSTART"):
        state = _hotstart_of_runoff(source.files[name], model, outfalls=len(nodes) + 1)
        source = replace(source, files={**source.files, name: state})
    return inp, source


def _hotstart_of_runoff(content: bytes, model: Model, outfalls: int) -> bytes:
    """Keep the state of the subcatchments, and put that of the stand-in network after it."""
    stamp, subcatchments, land_uses, nodes, links, pollutants, units = _HOTSTART_HEADER.unpack_from(
        content
    )
    storage = sum(node.kind == "storage" for node in model.network.nodes)
    has_residence_time = stamp.endswith(b"4")
    floats = nodes * (2 + pollutants) + storage * has_residence_time + links * (3 + pollutants)
    runoff = content[_HOTSTART_HEADER.size : len(content) - 4 * floats]
    header = _HOTSTART_HEADER.pack(
        stamp, subcatchments, land_uses, outfalls + 1, 1, pollutants, units
    )
    state = np.zeros((outfalls + 1) * (2 + pollutants) + has_residence_time + 3 + pollutants, "<f4")
    state[outfalls * (2 + pollutants)] = _PAN_DEPTH
    return header + runoff + state.tobytes()
