"""Playing one storm with the same settings on both simulators."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from swmm_gym.controllers.feedback import for_baselines
from swmm_gym.env.scenario import Scenario
from swmm_gym.progress import ShowShare, show_nothing, show_part
from swmm_gym.simulator.readings import FLOODED, OUTFLOW, TIME, Quantity
from swmm_gym.stack import make_stack

_HELD_SECONDS = 1800  # how long random settings stay
_LEVEL_SECONDS = 3600  # levels are compared as means, since pumps' cycles drift apart by chance
_LEAST_WATER = 50.0  # m³; errors are measured against no less
_SWMM_SHARE = 0.8  # of the time that a storm takes on both, roughly


@dataclass(frozen=True)
class Trace:
    """One episode on one simulator. Columns follow the network's nodes."""

    hours: np.ndarray
    depths: np.ndarray  # m, with a row for each decision
    outflow: np.ndarray  # m³/s
    flooding: np.ndarray  # m³/s
    flooded: np.ndarray  # m³
    let_out: np.ndarray  # m³; 0 but at outfalls
    costs: dict[str, float]  # each weighted term, and their `total`
    water: float  # m³ that came in, or that went out if that is more
    continuity_error: float  # as a share
    cpu_seconds: float


@dataclass(frozen=True)
class PairedPlay:
    storm: int
    own_control: bool  # or else random settings
    swmm: Trace
    twin: Trace

    @property
    def volume_error(self) -> float:
        """The differences in flooding and at each outfall, summed, as a share of the water."""
        flooding = abs(self.twin.flooded.sum() - self.swmm.flooded.sum())
        return (
            float(flooding + np.abs(self.twin.let_out - self.swmm.let_out).sum()) / self.swmm.water
        )

    @property
    def level_errors(self) -> np.ndarray:
        """For each node, the mean difference in m between the two hourly mean depths."""
        hour = np.ceil(self.swmm.hours * 3600 / _LEVEL_SECONDS)
        gaps = self.twin.depths - self.swmm.depths
        return np.mean(
            [np.abs(gaps[hour == each].mean(axis=0)) for each in np.unique(hour)], axis=0
        )


def play_on_both(
    scenario: Scenario, storm: int, own_control: bool, seconds: float, show: ShowShare
) -> PairedPlay:
    """The play ends early if SWMM takes more than `seconds` by the clock."""
    on_twin, on_swmm = (
        for_baselines(scenario, watch_only=own_control, simulator=name) for name in ("twin", "swmm")
    )
    swmm = _trace(on_swmm, storm, None, show_part(show, 0, _SWMM_SHARE), seconds)
    # SWMM's period can fall a second short, which must not give the twin a step more.
    twin = _trace(on_twin, storm, len(swmm.hours), show_part(show, _SWMM_SHARE, 1 - _SWMM_SHARE))
    return PairedPlay(storm, own_control, swmm, twin)


def _trace(
    scenario: Scenario,
    storm: int,
    steps: int | None,
    show: ShowShare,
    most_seconds: float = math.inf,
) -> Trace:
    nodes = list(scenario.model.network.nodes)
    outfalls = [node for node in nodes if node.kind == "outfall"]
    with make_stack(scenario) as env:
        engine = env.unwrapped.engine
        if scenario.config.simulator == "twin":
            # The first play runs the hydrology, which later ones find in the cache.
            _play(env, storm, steps, show_part(show, 0, 0.7))
            cpu_seconds = _play(env, storm, steps, show_nothing)[2]
            show = show_part(show, 0.7, 0.3)
        depths = [engine.watch(Quantity("node_depth", node)) for node in nodes]
        flooded = [engine.watch(Quantity("node_flooded", node)) for node in nodes]
        received = [engine.watch(Quantity("node_received", node)) for node in outfalls]
        states, costs, seconds = _play(env, storm, steps, show, most_seconds)
        balance = engine.get_system_stats()["routing"]
    totals, let_out = states[-1] - states[0], np.zeros(len(nodes))
    let_out[[node.index for node in outfalls]] = totals[received]
    rates = np.diff(states, axis=0) / np.maximum(np.diff(states[:, TIME]), 1)[:, None]
    came_in = sum(volume for name, volume in balance.items() if name.endswith("_inflow"))
    return Trace(
        hours=states[1:, TIME] / 3600,
        depths=states[1:, depths],
        outflow=rates[:, OUTFLOW],
        flooding=rates[:, FLOODED],
        flooded=totals[flooded],
        let_out=let_out,
        costs=costs,
        water=max(came_in, totals[OUTFLOW] + totals[FLOODED], _LEAST_WATER),
        continuity_error=abs(balance["routing_error"]) / 100,
        cpu_seconds=cpu_seconds if scenario.config.simulator == "twin" else seconds,
    )


def _play(
    env: Any, storm: int, steps: int | None, show: ShowShare, most_seconds: float = math.inf
) -> tuple[np.ndarray, dict[str, float], float]:
    """Return the readings at the start and after each decision, the costs, and the CPU time."""
    core, rng = env.unwrapped, np.random.default_rng(storm)
    held = max(_HELD_SECONDS // core.step_seconds, 1)
    began, end = time.thread_time(), time.monotonic() + most_seconds
    env.reset(seed=storm, options={"storm": storm})
    states, infos, total = [core.engine.now], [], 0.0
    while core.running and core.steps != steps:
        if core.steps % held == 0:
            show(core.share_played)  # not at every step, since this loop is timed
            settings = rng.uniform(env.actions.low, env.actions.high)
        infos.append(env.step(settings)[4])
        states.append(core.engine.now)
        total -= core.get_reward()
        if time.monotonic() > end:
            break
    seconds = time.thread_time() - began
    show(1.0)
    terms = (key for key in infos[0] if key.startswith("cost_"))
    costs = {key.removeprefix("cost_"): sum(info[key] for info in infos) for key in terms}
    return np.array(states), costs | {"total": total}, seconds
