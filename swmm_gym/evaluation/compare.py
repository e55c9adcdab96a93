"""Comparing policies on the same storms."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

import loky

from swmm_gym.config import ConfigSource
from swmm_gym.engine.agents import find_agents
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError, SolverError
from swmm_gym.evaluation.indicators import Played, play
from swmm_gym.evaluation.policies import BASELINES, Contender, Policy, contender
from swmm_gym.evaluation.results import REFERENCE, Results
from swmm_gym.evaluation.tuning import Tuner, default_budget
from swmm_gym.progress import progress_bars
from swmm_gym.stack import make_stack
from swmm_gym.vector.crew import available_cores

MAX_EPISODES = 100_000
PolicySource = str | Path | Policy
Job = tuple[Contender, int, int]  # with the storm and the seed


def evaluate(
    config: ConfigSource | Scenario,
    policies: PolicySource | Iterable[PolicySource] | Mapping[str, PolicySource],
    episodes: int = 20,
    *,
    seed: int = 0,
    tune: int | None = None,
    workers: int | None = None,
    progress: bool = True,
    **overrides: Any,
) -> Results:
    """Play each policy, and `model` as the reference, on the first `episodes` test storms.

    A policy is a baseline's name, a training folder, `module:callable`, or a callable from the
    configured stack's observation to its action; a mapping gives them names. `tune` is the number
    of train episodes for tuning `efd` (`static` gets a third): by default, what is quick here.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise ConfigError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}")
    scenario = Scenario.load(config, **{"split": "test"} | overrides)
    if scenario.config.watch_only and find_agents(scenario.config, scenario.model.network):
        scenario = Scenario.load(scenario, watch_only=False)  # that is what `model` is for
    make_stack(scenario).close()  # a wrong config should fail before any tuning
    named = _named(policies)
    storms = list(range(min(episodes, scenario.episodes.count(scenario.config.split))))
    seeds = [seed + storm for storm in storms]
    budget = default_budget(scenario) if tune is None else tune
    wanted: dict[str, PolicySource] = {REFERENCE: REFERENCE} | named
    with progress_bars(progress) as bars:
        tuned = {"static": 1 / 3, "efd": 4 / 3, "mpc": 4 / 3}  # times the budget
        effort = {name: tuned.get(str(policy).lower(), 0) for name, policy in wanted.items()}
        rounds = max(effort.values())
        tuning = bars.add_task("Tuning", total=budget * rounds, visible=bool(rounds))
        tuner = Tuner(scenario, budget, lambda count: bars.advance(tuning, count))
        # Baselines come last: they may take a while to tune, and cannot be misspelt by now.
        order = sorted(wanted, key=lambda name: effort[name] > 0)
        contenders = {name: contender(wanted[name], scenario, tuner) for name in order}
        bars.update(tuning, visible=False)
        jobs = [(contenders[name], *episode) for name in wanted for episode in zip(storms, seeds)]
        done = dict(bars.track(play_all(jobs, workers), len(jobs), description="Evaluating"))
    outcomes = (done[number] for number in range(len(jobs)))
    played = {name: [next(outcomes) for _ in storms] for name in wanted}
    return Results(
        scenario, list(named), contenders, played, storms, seeds, budget if rounds else 0
    )


def _named(policies: Any) -> dict[str, PolicySource]:
    if isinstance(policies, str | Path) or callable(policies):
        policies = [policies]
    pairs = policies.items() if isinstance(policies, Mapping) else ((_name(p), p) for p in policies)
    named: dict[str, PolicySource] = {}
    for name, policy in pairs:
        if named.get(name, policy) != policy or (name == REFERENCE and policy != REFERENCE):
            raise ConfigError(f"two policies are called {name!r}: name them in a dict")
        named[name] = policy
    if not named:
        raise ConfigError(f"give at least one policy, such as {', '.join(BASELINES)}")
    return named


def _name(policy: PolicySource) -> str:
    return getattr(policy, "__name__", type(policy).__name__) if callable(policy) else str(policy)


def play_all(jobs: list[Job], workers: int | None) -> Iterator[tuple[int, Played]]:
    """Policies are Python and may hold the GIL, so each core gets a process."""
    workers = min(workers or available_cores(), len(jobs))
    if workers == 1:
        yield from enumerate(play(*job) for job in jobs)
        return
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pool = loky.ProcessPoolExecutor(workers, env=one_thread)
    try:
        numbers = {pool.submit(play, *job): number for number, job in enumerate(jobs)}
        for future in as_completed(numbers):
            yield numbers[future], future.result()
    except loky.process_executor.TerminatedWorkerError as error:
        raise SolverError("a worker process was killed, perhaps for want of memory") from error
    finally:
        pool.shutdown(kill_workers=True)
