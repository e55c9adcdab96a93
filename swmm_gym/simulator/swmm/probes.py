"""The shapes of conduits and storage units, measured by the solver itself.

A probe is a throwaway model that holds each shape many times over, each copy filled to another
depth. Starting it makes the solver work out areas, volumes and friction, for every shape that
it knows and with its own tables.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from swmm_gym.model.inp import Inp, Row
from swmm_gym.model.source import Source
from swmm_gym.simulator.swmm.simulation import Simulation

_AT_ONCE = 100  # shapes in one probe: the solver is slow to find ids among very many
_LENGTH, _DROP, _WATER = 1000.0, 1.0, 10_000.0  # of every conduit in a probe, in the model's units
_SPEED = 0.01  # m/s
_BRIMFUL = 1 + 1e-7  # so that rounding cannot leave a full conduit with a free surface
_NODE_VOLUME, _SLOPE, _FLOW, _TOP_WIDTH, _LINK_VOLUME = 305, 404, 410, 413, 2
# One plain step of the momentum equation
_OPTIONS = {
    "END_TIME": "1:00",
    "FLOW_ROUTING": "DYNWAVE",
    "ROUTING_STEP": "1",
    "VARIABLE_STEP": "0",
}
_OPTIONS |= {"MAX_TRIALS": "1", "INERTIAL_DAMPING": "FULL", "NORMAL_FLOW_LIMITED": "NONE"}


class Section(NamedTuple):
    """One barrel of a conduit at equal steps of depth from empty to full, in SI."""

    area: np.ndarray
    width: np.ndarray
    conveyance: np.ndarray  # as a share of the full one
    meander: float  # how many times longer the channel is than its flood plain


def measure_sections(
    source: Source, shapes: Sequence[tuple[Row, float]], steps: int
) -> list[Section]:
    """Measure rows of [XSECTIONS], each given with its full depth in m."""
    batches = (shapes[at : at + _AT_ONCE] for at in range(0, len(shapes), _AT_ONCE))
    return [section for batch in batches for section in _measure_sections(source, batch, steps)]


def measure_storage(source: Source, units: Sequence[tuple[Row, np.ndarray]]) -> list[np.ndarray]:
    """Return the volumes in m³ of rows of [STORAGE], each at the depths in m given with it."""
    volumes = []
    for at in range(0, len(units), _AT_ONCE):
        batch = units[at : at + _AT_ONCE]
        fillings = [(row, depth / source.units.length) for row, each in batch for depth in each]
        rows = [
            Row((f"S{number}", "0", row.words[2], _at_most(depth, row.words[2]), *row.words[4:]))
            for number, (row, depth) in enumerate(fillings)
        ]
        with _probe(source, Inp(()).with_rows("STORAGE", rows)) as simulation:
            found = [simulation.value(_NODE_VOLUME, index) for index in range(len(rows))]
        ends = np.cumsum([len(depths) for _, depths in batch])
        volumes += np.split(np.array(found) * source.units.volume, ends[:-1])
    return volumes


def _measure_sections(
    source: Source, shapes: Sequence[tuple[Row, float]], steps: int
) -> list[Section]:
    unit, levels = source.units.length, np.linspace(0, 1, steps + 1)[1:]
    depths = np.array([height for _, height in shapes])[:, None] / unit * levels

    def table(read: Callable[[int, int], float], code: int) -> np.ndarray:
        return np.reshape([read(code, index) for index in range(depths.size)], depths.shape)

    with _probe(source, _conduits(shapes, depths, np.zeros_like(depths), _DROP)) as run:
        meanders = np.round(table(run.value, _SLOPE)[:, :1] * _LENGTH / _DROP, 4)
        areas = table(run.link_result, _LINK_VOLUME) * meanders / _LENGTH * unit**2
        widths = table(run.value, _TOP_WIDTH) * unit
    # In level water, a step slows each flow by a share that goes with its speed over R^(4/3).
    with _probe(source, _conduits(shapes, depths, areas * _SPEED / source.units.flow, 0.0)) as run:
        before = table(run.value, _FLOW)
        run.stride(1)
        after = table(run.value, _FLOW)
    flows = (after > 0) & (before > after)  # SWMM takes a tiny area for dry
    conveyances = np.where(flows, areas * np.sqrt(after / np.where(flows, before - after, 1)), 0)
    conveyances = np.where(flows[:, -1:], conveyances, areas ** (5 / 3))
    shares = conveyances / conveyances[:, -1:]
    from_empty = (np.pad(each, ((0, 0), (1, 0))) for each in (areas, widths, shares))
    return list(map(Section, *from_empty, meanders.ravel().tolist()))


def _conduits(
    shapes: Sequence[tuple[Row, float]], depths: np.ndarray, flows: np.ndarray, drop: float
) -> Inp:
    """Lay all conduits between two nodes under deep water, each as high as gives it its depth."""
    conduits: list[Row] = []
    sections = []
    for (shape, _), own_depths, own_flows in zip(shapes, depths.tolist(), flows.tolist()):
        # The solver raises a filled pipe by its sediment.
        sediment = float(shape.word(3)) if shape.says(1, "FILLED") else 0.0
        geometry = ("CIRCULAR", *shape.words[2:6]) if shape.says(1, "FORCE") else shape.words[1:6]
        for depth, flow in zip(own_depths, own_flows):
            name, offset = f"C{len(conduits)}", repr(_WATER - depth * _BRIMFUL - sediment)
            conduits.append(
                Row((name, "High", "Low", repr(_LENGTH), "0.01", offset, offset, repr(flow)))
            )
            sections.append(Row((name, *geometry)))
    water = repr(_WATER), repr(_WATER)
    nodes = [Row(("High", repr(drop), *water)), Row(("Low", "0", *water))]
    inp = Inp(()).with_rows("JUNCTIONS", nodes).with_rows("CONDUITS", conduits)
    return inp.with_rows("XSECTIONS", sections)


@contextmanager
def _probe(source: Source, elements: Inp) -> Iterator[Simulation]:
    inp = elements.with_rows("OUTFALLS", [Row(("Out", "0", "FREE"))])
    for name in ("CURVES", "TRANSECTS", "STREETS"):
        inp = inp.with_rows(name, source.inp.rows(name))
    options = _OPTIONS | {"FLOW_UNITS": source.inp.option("FLOW_UNITS", "CFS")}
    with closing(Simulation(inp.with_options(options), source)) as simulation:
        yield simulation


def _at_most(depth: float, limit: str) -> str:
    return repr(min(float(depth), float(limit)))
