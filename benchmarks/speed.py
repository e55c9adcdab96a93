"""Measure speed beside the alternatives, and write docs/speed.md. Needs an idle Linux machine."""

import multiprocessing
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from benchmarks import footprint, interfaces, page, rivals
from benchmarks.city import City
from swmm_gym import load_config
from swmm_gym.model.inp import Inp
from swmm_gym.model.ownership import release
from swmm_gym.pictures.style import PALETTE, house_style, png
from swmm_gym.simulator.swmm.fork import in_child
from swmm_gym.vector.workers import available_cores

ROUNDS, LEAST_SECONDS = 3, 0.5
PYSTORMS = ("theta", "zeta", "gamma")
CORES = available_cores()
FLOOR, ONE, MANY = "bare solver", "**`gym.make`**", f"**`gym.make_vec`, {interfaces.ENVS} envs**"
PROCESSES = f"hand-written PySWMM env, {CORES} processes"
IMPLEMENTATIONS: dict[str, Callable[[Path], rivals.Episode]] = {
    FLOOR: rivals.bare_solver,
    "pystorms": lambda model: rivals.pystorms(model.stem),
    "swmmenv": rivals.swmmenv,
    "hand-written PySWMM env": rivals.plain_pyswmm,
    PROCESSES: partial(rivals.plain_pyswmm_in_processes, cores=CORES),
    "**`SWMMEnv` under `DecisionInterval`**": interfaces.by_hand,
    ONE: interfaces.made,
    "**PettingZoo**": interfaces.pettingzoo,
    "**RLlib adapter**": interfaces.rllib,
    f"**SuperSuit, 8 copies in {CORES} processes**": partial(
        interfaces.supersuit_in_processes, cores=CORES
    ),
    f"**`SB3VecEnv`, {interfaces.ENVS} envs**": interfaces.stable_baselines,
    MANY: interfaces.vector,
}


def write_models(folder: Path) -> dict[str, Path]:
    """Write each model so that nothing in it overrules a setting: all get the same physics."""
    configs = {"Ponds": "ponds", "Sewer": "combined_sewer"} | {x: f"pystorms_{x}" for x in PYSTORMS}
    models = {name: folder / f"{name}.inp" for name in (*configs, "City", "City, ponding")}
    for name, config in configs.items():
        shutil.copyfile(load_config(config)["inp_file"], models[name])
    for name in ("Ponds", "Sewer"):
        models[name].write_text(Inp.parse(models[name].read_text()).without("CONTROLS").text)
    for name, ponding in (("City", False), ("City, ponding", True)):
        inp = Inp.parse(str(City(ponding=ponding))).with_options({"END_TIME": "04:00:00"})
        models[name].write_text(release(inp, [row.words[0] for row in inp.rows("PUMPS")]).text)
    return models


def rate(prepare: Callable[[], rivals.Episode]) -> float:
    """Return decisions a second, in a process of its own: PySWMM allows one simulation."""

    def measure() -> float:
        episode, decisions = prepare(), 0
        began = time.perf_counter()
        while (seconds := time.perf_counter() - began) < LEAST_SECONDS:
            decisions += episode()
        for worker in multiprocessing.active_children():
            worker.kill()
        return decisions / seconds

    return in_child(measure)


def best_rates(setups: dict[str, Callable[[], rivals.Episode]], rounds: int) -> dict[str, float]:
    """Interleave the rounds, so that a slow minute hits everyone."""
    measured = [{name: rate(each) for name, each in setups.items()} for _ in range(rounds)]
    return {name: max(rates[name] for rates in measured) for name in setups}


def throughput(models: dict[str, Path]) -> dict[str, dict[str, float]]:
    rates = {}
    for name, model in models.items():
        able = (each for each in IMPLEMENTATIONS if each != "pystorms" or name in PYSTORMS)
        setups = {each: partial(IMPLEMENTATIONS[each], model) for each in able}
        rates[name] = best_rates(setups, 1 if name.startswith("City") else ROUNDS)
        print(name, {each: round(value) for each, value in rates[name].items()}, flush=True)
    return rates


def mean_ratio(rates: dict[str, dict[str, float]], ours: str, theirs: str) -> float:
    return geometric_mean(rates[model][ours] / rates[model][theirs] for model in PYSTORMS)


def throughput_tables(rates: dict[str, dict[str, float]]) -> dict[str, str]:
    rows = [[f"{FLOOR}, decisions/s", *(f"{each[FLOOR]:,.0f}" for each in rates.values())]]
    rows += (
        [
            name,
            *(f"{each[name] / each[FLOOR]:.2f}" if name in each else "" for each in rates.values()),
        ]
        for name in IMPLEMENTATIONS
        if name != FLOOR
    )
    pairs = [(ONE, x) for x in (FLOOR, "swmmenv", "pystorms")] + [(MANY, FLOOR), (MANY, PROCESSES)]
    ratios = ([f"{a} against {b}", f"{mean_ratio(rates, a, b):.2f}"] for a, b in pairs)
    return {
        "throughput": page.table(["", *rates], rows),
        "ratios": page.table(
            ["Geometric mean over theta, zeta and gamma", "times as fast"], ratios
        ),
    }


def wrapper_table(model: Path) -> str:
    stacks = {"none": {}} | interfaces.WRAPPERS
    rates = best_rates(
        {name: partial(interfaces.made, model, keys) for name, keys in stacks.items()}, ROUNDS
    )
    plain = rates.pop("none")
    rows = ([name, f"{value / plain:.2f}"] for name, value in rates.items())
    return page.table(["On Ponds", "speed against no wrapper"], rows)


def footprint_table(folder: Path, ponds: Path) -> str:
    models = {"Ponds": (ponds, 256)}
    for name, districts in (("City", 32), ("City, ten times the size", 320)):
        for ponding in (False, True):
            path = folder / f"city_{districts}_{ponding}.inp"
            path.write_text(str(City(districts, ponding)))
            models[name + ", ponding" * ponding] = (path, 16)
    rows = []
    for name, (model, count) in models.items():
        built, reset = in_child(partial(footprint.construction_and_reset, model))
        own, share = in_child(partial(footprint.own_time, model))
        memory = in_child(partial(footprint.megabytes, model, count))
        rows.append(
            [
                name,
                f"{built:.0f}",
                f"{reset:.1f}",
                f"{own:.0f} ({share:.1%})",
                f"{memory:.0f} for {count}",
            ]
        )
    headings = ["", "construction, ms", "reset, ms", "our part of a step, µs", "MB for many envs"]
    imported, loaded = (
        footprint.import_milliseconds(),
        footprint.import_milliseconds("swmm_gym.SWMMEnv"),
    )
    return (
        f"{page.table(headings, rows)}\n\n`import swmm_gym` adds {imported:.0f} ms to importing "
        f"its required packages, and the first use of an env {loaded - imported:.0f} ms more."
    )


def chart(rates: dict[str, dict[str, float]]) -> bytes:
    with house_style():
        figure = Figure((8, 3.8))
        axes = figure.add_subplot()
        names = sorted(IMPLEMENTATIONS, key=lambda name: mean_ratio(rates, name, FLOOR))
        colours = [PALETTE[4] if name.startswith("**") else PALETTE[0] for name in names]
        labels = [name.replace("*", "").replace("`", "") for name in names]
        bars = axes.barh(labels, [mean_ratio(rates, name, FLOOR) for name in names], color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.set_xlabel(
            "speed against the bare solver on one core (theta, zeta, gamma); ours in blue"
        )
        return png(figure)


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        models = write_models(Path(folder))
        blocks = {"footprint": footprint_table(Path(folder), models["Ponds"])}
        blocks["wrappers"] = wrapper_table(models["Ponds"])
        rates = throughput(models)
    blocks |= throughput_tables(rates) | {
        "machine": f"Measured by `make bench` on {page.machine()}."
    }
    page.fill("speed.md", **blocks)
    (page.DOCS / "speed.png").write_bytes(chart(rates))
    print(*blocks.values(), sep="\n\n")


if __name__ == "__main__":
    main()
