"""Loading a model: the solver checks it once, and tells what its file leaves implicit."""

import math
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from operator import attrgetter

from swmm_gym.config import Config
from swmm_gym.engine.child import ChildDied, can_fork, in_child
from swmm_gym.engine.run import Run
from swmm_gym.errors import ModelError, SolverError
from swmm_gym.model.checks import check_source
from swmm_gym.model.episode import Episode
from swmm_gym.model.inp import Inp, Row, fold, spell
from swmm_gym.model.network import Catalog, Gage, Link, Network, Node, Point, Pollutant
from swmm_gym.model.options import solver_options
from swmm_gym.model.side_files import file_name, placeholder
from swmm_gym.model.source import Source, read_source
from swmm_gym.model.working_copy import for_episode, working_copy

# Codes of swmm_getValue and swmm_getIndex.
_ROUTING_STEP, _NODE, _LINK = 3, 2, 3
_INVERT, _NODE_DEPTH, _VOLUME, _LINK_DEPTH, _FULL_FLOW = 301, 302, 305, 405, 406
_HOTSTART_STAMP = len("SWMM5-HOTSTART4")  # older versions hold less
_NODE_KINDS = {"JUNCTIONS": "junction", "OUTFALLS": "outfall", "STORAGE": "storage"}
_NODE_KINDS |= {"DIVIDERS": "divider"}
_LINK_KINDS = {
    f"{kind.upper()}S": kind for kind in ("conduit", "pump", "orifice", "weir", "outlet")
}


@dataclass(frozen=True, eq=False)
class Model:
    """A checked model. It is immutable, so envs share it, and it pickles with all its files."""

    source: Source
    network: Network

    @property
    def own_episode(self) -> Episode:
        return Episode(self.source.start, self.source.end)


_in_use: weakref.WeakValueDictionary[object, Model] = weakref.WeakValueDictionary()


def load_model(config: Config) -> Model:
    options = solver_options(config.solver_options, config.time_sync.swmm_step)
    key = (config.inp_file, config.encoding, config.hotstart_file, *options.items())
    if (model := _in_use.get(key)) and model.source.is_current():
        return model
    source = read_source(config.inp_file, options, config.hotstart_file, config.encoding)
    check_source(source)
    network, rain = _survey_in_child(source) if can_fork() else _survey(source)
    _in_use[key] = model = Model(_with_rainfall(source, rain), network)
    return model


def _survey_in_child(source: Source) -> tuple[Network, bytes]:
    """Some malformed files crash the solver, which must not take the user's process along."""
    with suppress(ChildDied):
        return in_child(lambda: _survey(source))
    with suppress(ChildDied):
        # Rules with named variables make it crash on an unrelated mistake before it can name it.
        in_child(lambda: _survey(replace(source, inp=source.inp.without("CONTROLS"))))
    raise ModelError(f"{source.path}: SWMM crashes on this model or one of its files")


def _with_rainfall(source: Source, interface: bytes) -> Source:
    """Reuse the solver's conversion of rain files, which it would repeat at every reset."""
    if not interface:
        return source
    name = placeholder(len(source.files), "rainfall.rff")
    converted = {row.word(5) for row in source.inp.rows("RAINGAGES") if row.says(4, "FILE")}
    inp = source.inp.edit("RAINGAGES", lambda r: r.with_word(5, "-") if r.says(4, "FILE") else r)
    files = {key: content for key, content in source.files.items() if key not in converted}
    inp = inp.with_rows("FILES", [Row(("USE", "RAINFALL", name))])
    return replace(source, inp=inp, files=files | {name: interface})


def _survey(source: Source) -> tuple[Network, bytes]:
    inp, episode = working_copy(source, owned=()), Episode(source.start, source.end)
    trial = Run(for_episode(inp, source, episode), source)
    with closing(trial):
        _check_hotstart(trial, source)
        try:
            trial.stride(1)
        except SolverError as error:
            raise ModelError(f"{source.path}: {error}") from None
    # Starting with every storage unit full makes the solver compute their volumes.
    full = tuple((row.words[0], 1.0) for row in inp.rows("STORAGE"))
    cold = inp.edit("FILES", lambda row: None if row.says(1, "HOTSTART") else row)
    run = Run(for_episode(cold, source, replace(episode, filling=full)), source)
    advice, by_index = source.id_advice, attrgetter("index")
    nodes = Catalog("node", sorted(_nodes(run, source), key=by_index), advice)
    links = Catalog("link", sorted(_links(run, source, nodes), key=by_index), advice)
    pollutants = [
        Pollutant(row.words[0], index, row.word(1).upper()[:4])
        for index, row in enumerate(inp.rows("POLLUTANTS"))
    ]
    step = run.api.swmm_getValue(_ROUTING_STEP, 0)
    run.close()
    gages = Catalog("rain gage", _gages(inp), advice)
    network = Network(nodes, links, gages, Catalog("pollutant", pollutants, advice), step)
    return network, trial.rainfall_interface


def _check_hotstart(run: Run, source: Source) -> None:
    """SWMM fills in for a file that ends early with whatever it read last."""
    if name := source.uses("HOTSTART"):
        given, whole = source.files[name], run.hotstart()
        alike = given[:_HOTSTART_STAMP] == whole[:_HOTSTART_STAMP]
        if alike and len(given) < len(whole) and not source.corrupts_hotstarts:
            raise ModelError(f"{source.path}: the hotstart file {file_name(name)} is cut short")
        if source.corrupts_hotstarts and len(given) == len(whole):
            raise ModelError(
                f"{source.path}: SWMM corrupts hotstart files, such as {file_name(name)}, of a "
                "model with land uses and several pollutants; use warmup_steps instead"
            )


def _nodes(run: Run, source: Source) -> Iterator[Node]:
    inp, units, value = source.inp, source.units, run.api.swmm_getValue
    positions = _points(inp, "COORDINATES")
    ponding = inp.option("ALLOW_PONDING").startswith("Y")
    for section, kind in _NODE_KINDS.items():
        for name, *_ in (row.words for row in inp.rows(section)):
            index = run.api.swmm_getIndex(_NODE, spell(name).encode())
            yield Node(
                name,
                index,
                kind,
                invert=value(_INVERT, index) * units.length,
                full_depth=value(_NODE_DEPTH, index) * units.length,
                full_volume=value(_VOLUME, index) * units.volume if kind == "storage" else 0.0,
                ponds=ponding and run.simulation._model.getNodeParam(spell(name), 3) > 0,
                position=positions[fold(name)][0] if positions[fold(name)] else None,
            )


def _links(run: Run, source: Source, nodes: Catalog[Node]) -> Iterator[Link]:
    inp, units, value = source.inp, source.units, run.api.swmm_getValue
    vertices = _points(inp, "VERTICES")
    for section, kind in _LINK_KINDS.items():
        for row in inp.rows(section):
            index = run.api.swmm_getIndex(_LINK, spell(row.words[0]).encode())
            upstream, downstream = nodes.find(row.words[1]), nodes.find(row.words[2])
            depth = value(_LINK_DEPTH, index) * units.length
            capacity = value(_FULL_FLOW, index) * units.flow
            if kind in ("orifice", "weir"):  # a square opening under a full upstream node
                capacity = 0.6 * depth**2 * math.sqrt(2 * 9.81 * max(upstream.full_depth, depth))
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
            )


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
