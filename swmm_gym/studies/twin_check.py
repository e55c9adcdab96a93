"""Holding the twin against SWMM on a user's own problem."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from swmm_gym.config import ConfigSource
from swmm_gym.engine.agents import find_agents
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError
from swmm_gym.progress import ShowShare, progress_bars, results_in_order, shown_task
from swmm_gym.stack import make_stack
from swmm_gym.studies.twin_plays import PairedPlay, play_on_both
from swmm_gym.vector.workers import available_cores

VOLUME_TOLERANCE = 0.03  # of the water, on top of SWMM's own continuity error
LEVEL_TOLERANCE = 0.1  # m
MAX_STORMS = 1000
_LISTED = 5
_UNSOUND = 0.1  # with a larger continuity error, SWMM is no judge
_NOTABLE_COST_ERROR, _FAIR_COST_ERROR = 0.1, 0.15


class Pair(NamedTuple):
    swmm: float
    twin: float


@dataclass(frozen=True)
class TwinCheck:
    """How the twin compares with SWMM. `check_twin` returns it.

    Args:
        scenario: What was played.
        plays: Each storm on both simulators, under the model's own control and random settings.

    Examples:
        >>> check = swmm_gym.check_twin("ponds", storms=1, progress=False)
        >>> check.agrees, check.volume_error < 0.01, "flooding" in check.costs
        (True, True, True)
    """

    scenario: Scenario
    plays: list[PairedPlay]

    @property
    def speed_up(self) -> float:
        """SWMM's CPU time over the twin's, on storms whose inflows are in the cache."""
        return sum(play.swmm.cpu_seconds for play in self.plays) / max(
            sum(play.twin.cpu_seconds for play in self.plays), 1e-6
        )

    @property
    def volume_error(self) -> float:
        """The worst play's differences in flooding and at each outfall, as a share of its water."""
        return max(play.volume_error for play in self._judged or self.plays)

    @property
    def level_error(self) -> float:
        """The worst play's median difference in the agents' hourly upstream depths, in m."""
        return max(self.level_error_of(play) for play in self._judged or self.plays)

    @property
    def agrees(self) -> bool:
        """Whether every play is within the tolerances, of those in which SWMM itself is sound."""
        return bool(self._judged) and all(map(self.is_within_tolerance, self._judged))

    @property
    def is_a_fair_guide(self) -> bool:
        """Whether it agrees, or does so under the model's control and has nearly SWMM's cost."""
        own = [play for play in self._judged if play.own_control]
        swmm, twin = self.costs["total"]
        costs_are_close = abs(twin - swmm) < _FAIR_COST_ERROR * abs(swmm)
        return self.agrees or (
            bool(own) and all(map(self.is_within_tolerance, own)) and costs_are_close
        )

    @property
    def costs(self) -> dict[str, Pair]:
        """Each weighted cost term, and their `total`: means on SWMM and on the twin."""
        means = {}
        for term in self.plays[0].swmm.costs:
            pairs = [(play.swmm.costs[term], play.twin.costs[term]) for play in self.plays]
            means[term] = Pair(*np.mean(pairs, axis=0).tolist())
        return means

    @property
    def verdict(self) -> str:
        """A sentence or two on whether to trust the twin here."""
        if not self._judged:
            return "No verdict: SWMM's own continuity error is above 10% in every play."
        volumes, levels = f"{self.volume_error:.1%}", f"{self.level_error * 100:.1f} cm"
        errors = f"volumes differ by up to {volumes}, and levels by {levels}"
        if self.is_a_fair_guide and not self.agrees:
            return (
                f"The twin agrees with SWMM under the model's own control, but not under random "
                f"settings: {errors}. Its cost is within {_FAIR_COST_ERROR:.0%}, so it can guide a "
                "search whose result SWMM confirms."
            )
        if not self.agrees:
            return f"The twin differs from SWMM: {errors}. Do not rely on it for this problem."
        verdict, (swmm, twin) = f"The twin agrees with SWMM: {errors}.", self.costs["total"]
        if swmm and abs(twin / swmm - 1) > _NOTABLE_COST_ERROR:
            verdict += f" But its cost is {twin / swmm - 1:+.0%} off, so confirm any gain in SWMM."
        return verdict

    def level_error_of(self, play: PairedPlay) -> float:
        agents = find_agents(self.scenario.config, self.scenario.model.network).values()
        upstream = [agent.upstream.index for agent in agents]
        return float(np.median(play.level_errors[upstream] if upstream else play.level_errors))

    def is_within_tolerance(self, play: PairedPlay) -> bool:
        volumes_agree = play.volume_error <= VOLUME_TOLERANCE + play.swmm.continuity_error
        return volumes_agree and self.level_error_of(play) <= LEVEL_TOLERANCE

    def is_judged(self, play: PairedPlay) -> bool:
        return play.swmm.continuity_error <= _UNSOUND

    @property
    def worst_nodes(self) -> dict[str, float]:
        """The five nodes whose hourly depths differ most, with the mean difference in m."""
        errors = np.mean([play.level_errors for play in self.plays], axis=0)
        return {name: float(errors[index]) for index, name in self._largest(errors)}

    @property
    def worst_outfalls(self) -> dict[str, Pair]:
        """The five outfalls whose volumes differ most, with their mean m³ on both."""
        return self._worst_volumes(
            np.array([(play.swmm.let_out, play.twin.let_out) for play in self.plays])
        )

    @property
    def worst_flooding(self) -> dict[str, Pair]:
        """The five nodes whose flooding differs most, with their mean m³ on both."""
        return self._worst_volumes(
            np.array([(play.swmm.flooded, play.twin.flooded) for play in self.plays])
        )

    @property
    def _judged(self) -> list[PairedPlay]:
        return list(filter(self.is_judged, self.plays))

    def _worst_volumes(self, volumes: np.ndarray) -> dict[str, Pair]:
        errors = np.abs(volumes[:, 1] - volumes[:, 0]).mean(axis=0)
        means = volumes.mean(axis=0)
        return {name: Pair(*means[:, index].tolist()) for index, name in self._largest(errors)}

    def _largest(self, errors: np.ndarray) -> list[tuple[int, str]]:
        nodes = list(self.scenario.model.network.nodes)
        worst = np.argsort(-errors, kind="stable")[:_LISTED].tolist()
        return [(index, nodes[index].id) for index in worst if errors[index] > 0]


def check_twin(
    config: ConfigSource | Scenario,
    storms: int = 2,
    *,
    seconds: float = math.inf,
    progress: bool = True,
    **overrides: Any,
) -> TwinCheck:
    """Play the same storms on SWMM and on the twin, and compare them.

    Each storm is played under the model's own control, and under random settings that are held for
    half an hour. They are storms of the train split, since the result may steer a training.

    Args:
        config: A .inp file, a .yaml file, a dict, a bundled name or a `Scenario`.
        storms: How many, from the first on. A smaller split is played once.
        seconds: Each play on SWMM is cut short after so long by the clock.
        progress: Whether to show progress: as a bar on a terminal, and elsewhere as lines.
        **overrides: Config keys that replace those of `config`, such as `max_steps`.

    Raises:
        TwinError: If the twin cannot simulate the model.

    Examples:
        >>> check = swmm_gym.check_twin("pump_station", storms=1, progress=False)
        >>> print(check.verdict)
        The twin agrees with SWMM: ...
    """
    if not 1 <= storms <= MAX_STORMS:
        raise ConfigError(f"storms must be from 1 to {MAX_STORMS:,}, not {storms}")
    scenario = Scenario.load(config, **{"split": "train"} | overrides)
    has_agents = bool(find_agents(scenario.config, scenario.model.network))
    numbers = range(min(storms, scenario.episodes.count(scenario.config.split)))
    jobs = [(storm, own) for storm in numbers for own in (True, False) if own or has_agents]
    with progress_bars(progress) as bars:
        with (
            shown_task(bars, "Building the twin"),
            make_stack(scenario, simulator="twin", watch_only=not has_agents) as env,
        ):
            env.reset(options={"storm": 0})  # any refusal comes before SWMM's long runs
        with shown_task(bars, "Comparing") as show:
            return TwinCheck(scenario, _play_all(scenario, jobs, seconds, show))


def _play_all(
    scenario: Scenario, jobs: list[tuple[int, bool]], seconds: float, show: ShowShare
) -> list[PairedPlay]:
    """Each job is a storm, and whether the model's own control plays it."""
    shares, pool = np.zeros(len(jobs)), ThreadPoolExecutor(available_cores())
    try:
        futures = [
            pool.submit(play_on_both, scenario, *job, seconds, partial(shares.put, number))
            for number, job in enumerate(jobs)
        ]
        return list(results_in_order(futures, lambda: show(float(shares.mean()))))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
