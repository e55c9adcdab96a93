"""Train and evaluate on every scenario, and write docs/results.md.

Finished work is kept in runs/results, so an interrupted run resumes; delete it to start afresh.
`python -m benchmarks.results NAME ...` does the work of some scenarios alone.
"""

import json
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks import page
from swmm_gym import train
from swmm_gym.env.scenario import Scenario
from swmm_gym.evaluation.compare import play_all
from swmm_gym.evaluation.policies import contender
from swmm_gym.evaluation.results import mean_with_interval
from swmm_gym.evaluation.tuning import Tuner
from swmm_gym.pictures.curves import draw_curves
from swmm_gym.pictures.style import house_style, png

RUNS = Path("runs/results")
SCENARIOS = {
    "ponds": "Ponds",
    "pump_station": "PumpStation",
    "combined_sewer": "CombinedSewer",
    "coastal": "Coastal",
    "astlingen": "Astlingen",
}
BASELINES = {name: name for name in ("model", "open", "random", "static", "efd")}
BASE_CASE = {"base case": "V2=0.2366,V3=0.6508,V4=0.3523,V6=0.4303"}
STORMS, MPC_STORMS, TUNING_EPISODES, SEEDS = 100, 12, 8000, (0, 1, 2)
LEARNERS = {"PPO": {"steps": 800_000}, "MAPPO": {"steps": 300_000, "backend": "rllib"}}


def learners(name: str) -> list[str]:
    return list(LEARNERS) if name == "combined_sewer" else ["PPO"]


def kept(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


@cache
def on_test_split(name: str) -> tuple[Scenario, Tuner]:
    scenario = Scenario.load(name, split="test")
    return scenario, Tuner(scenario, TUNING_EPISODES)


def costs(name: str, label: str, policy: str, storms: int = STORMS) -> np.ndarray:
    def compute() -> list[float]:
        player = contender(policy, *on_test_split(name))
        played = dict(play_all([(player, storm, storm) for storm in range(storms)], None))
        return [-played[storm].indicators["return"] for storm in range(storms)]

    return np.array(kept(RUNS / name / f"{label}.json", compute))


def baselines(name: str) -> dict[str, np.ndarray]:
    policies = BASELINES | (BASE_CASE if name == "astlingen" else {})
    found = {label: costs(name, label, policy) for label, policy in policies.items()}
    return found | {"mpc": costs(name, "mpc", "mpc", MPC_STORMS)}


def learned(name: str, learner: str) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """Return the costs by seed and storm, and each seed's manifest."""
    rows, manifests = [], []
    for seed in SEEDS:
        folder = RUNS / name / f"{learner}_{seed}"
        run = partial(train, name, folder, seed=seed, minutes=None, **LEARNERS[learner])
        manifests.append(kept(folder.with_name(f"{folder.name}_manifest.json"), run))
        rows.append(costs(name, folder.name, str(folder)))
    return np.array(rows), manifests


def with_interval(values: np.ndarray, scale: float = 1.0, unit: str = "", sign: str = "") -> str:
    figures = mean_with_interval(values * scale)
    digits = 1 if unit else 0
    half = figures["high"] - figures["mean"]
    return f"{figures['mean']:{sign},.{digits}f}{unit} ± {half:,.{digits}f}"


def tables() -> dict[str, str]:
    fixed = {name: baselines(name) for name in SCENARIOS}
    runs = {(name, x): learned(name, x) for name in SCENARIOS for x in learners(name)}
    labels = ["model", "open", "random", "base case", "static", "efd", *LEARNERS]
    every = {name: dict(fixed[name]) for name in SCENARIOS}
    for (name, learner), (by_seed, _) in runs.items():
        every[name][learner] = by_seed.mean(axis=0)
    cost_rows = (
        [label, *(with_interval(x[label]) if label in x else "" for x in every.values())]
        for label in labels
    )
    change_rows, seed_rows, mpc_rows = [], [], []
    for (name, learner), (by_seed, manifests) in runs.items():
        title, own, base = f"{SCENARIOS[name]}, {learner}", by_seed.mean(axis=0), fixed[name]
        changes = (
            with_interval(own - base[x], 100 / base[x].mean(), "%", "+") if x in base else ""
            for x in ("open", "static", "efd", "base case")
        )
        change_rows.append([title, *changes])
        means = ", ".join(f"{cost:,.0f}" for cost in by_seed.mean(axis=1))
        minutes = ", ".join(f"{manifest['seconds'] / 60:.1f}" for manifest in manifests)
        seed_rows.append([title, means, f"{LEARNERS[learner]['steps']:,}", minutes])
        few = [x[:MPC_STORMS].mean() for x in (base["open"], base["efd"], own, base["mpc"])]
        share = (few[0] - few[2]) / (few[0] - few[3])
        mpc_rows.append([title, *(f"{cost:,.0f}" for cost in few), f"{share:.0%}"])
    return {
        "costs": page.table(["", *SCENARIOS.values()], cost_rows),
        "changes": page.table(["against", "open", "static", "efd", "base case"], change_rows),
        "seeds": page.table(["", "cost of each seed", "steps", "minutes of each"], seed_rows),
        "mpc": page.table(["", "open", "efd", "learned", "mpc", "share of mpc's gain"], mpc_rows),
        "machine": f"Measured by `make results` on {page.machine()}.",
    }


def curves() -> bytes:
    with house_style():
        figure = Figure((10, 5.6))
        pairs = ((name, learner) for name in SCENARIOS for learner in learners(name))
        for axes, (name, learner) in zip(figure.subplots(2, 3).flat, pairs):
            manifests = learned(name, learner)[1]
            # A run's own static and efd are tuned less than those in the tables, so they stay out.
            draw_curves(
                axes, manifests, {x: manifests[0]["baselines"][x] for x in ("model", "open")}
            )
            axes.set_title(f"{SCENARIOS[name]}, {learner}")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
        return png(figure)


if __name__ == "__main__":
    for scenario in sys.argv[1:] or SCENARIOS:
        baselines(scenario)
        for each in learners(scenario):
            learned(scenario, each)
    if not sys.argv[1:]:
        page.fill("results.md", **tables())
        (page.DOCS / "results.png").write_bytes(curves())
