"""The training run: a budget, validation, checkpoints and resuming."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from swmm_gym import __version__
from swmm_gym.config import ConfigSource
from swmm_gym.controllers.registry import find_controller
from swmm_gym.controllers.tuning import Tuner
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError
from swmm_gym.policy.curves import save_learning_curve
from swmm_gym.policy.env_wiring import save_wiring
from swmm_gym.policy.folder import TrainingFolder, spaces_of
from swmm_gym.policy.manifest import Budget, CurvePoint, Manifest
from swmm_gym.progress import progress_bars
from swmm_gym.training.defaults import for_training
from swmm_gym.training.identity import check_same_run, describe_reward, fingerprint
from swmm_gym.training.learner import Learner
from swmm_gym.training.registry import check_backend, learner_class
from swmm_gym.training.validation import Validation, validate_baseline

DEFAULT_MINUTES = 5
_BASELINES = ("model", "open", "static", "efd")
_CHECKPOINTS = 20  # over the budget
_LONGEST_UNSAVED = 60  # s
_SEEDS = 2**32 - 5  # trainers take 32 bits; this is a prime, so that seeds stay apart


def train(
    config: ConfigSource | Scenario,
    out: str | os.PathLike[str],
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    backend: str = "sb3",
    address: str | None = None,
    progress: bool = True,
    **overrides: Any,
) -> dict[str, Any]:
    """Train a policy into a folder, or resume the run there. It keeps the best one validated.

    The budget includes what a resumed run has spent, and ends at the first of its limits. With
    neither, it is that of the run being resumed, or 5 minutes.

    Args:
        config: A .inp file, a .yaml file, a dict, a bundled name or a `Scenario`.
        out: A new or empty folder, or that of the same run.
        minutes: The limit on learning and validating, by the clock.
        steps: The limit in env steps; the last batch is finished. Only a run limited by this
            alone is reproducible.
        seed: Any whole number from 0 up.
        backend: `sb3` for PPO, `rllib` for MAPPO, or a name given to `register_learner`.
        address: The `HOST:PORT` of a Ray cluster, for `rllib`.
        progress: Whether to show a progress bar.
        **overrides: Config keys that replace those of `config`.

    Returns:
        What the folder's `policy.json` holds, such as `steps`, `curve` and `baselines`.

    Examples:
        One batch of very short episodes:

        >>> run = swmm_gym.train("ponds", "policy", steps=1, max_steps=2, progress=False)
        >>> run["steps"], list(run["baselines"])
        (2048, ['model', 'open', 'static', 'efd'])
    """
    check_backend(backend, address)
    _check_numbers(minutes, steps, seed)
    base, folder = Scenario.load(config, **overrides), TrainingFolder(out)
    with folder.claimed(), progress_bars(progress) as bars:
        task = bars.add_task("Measuring scales and baselines", total=None)
        manifest = _open_run(folder, base, backend, seed)
        if minutes or steps:
            manifest.budget = Budget(minutes=minutes, steps=steps)
        manifest.budget = manifest.budget or Budget(minutes=DEFAULT_MINUTES, steps=None)
        scenario = folder.fitted_to(base).replace(split="train")
        save_wiring(scenario, folder.path)
        if manifest.share_spent >= 1:
            return manifest.to_dict()
        # A resumed run must not meet the storms that it began with again.
        learner_seed = (seed * 1000 + manifest.steps) % _SEEDS
        options = {"address": address} if address else {}
        learner = learner_class(backend)(scenario, learner_seed, folder.checkpoint(), **options)
        with closing(learner), closing(Validation(scenario)) as validation:
            while manifest.share_spent < 1:
                _train_a_while(learner, manifest, lambda x: bars.update(task, completed=x, total=1))
                _checkpoint(learner, validation, folder, manifest)
                so_far = f"{manifest.steps:,} steps, best return {manifest.best.return_:.4g}"
                bars.update(task, description=so_far)
    return manifest.to_dict()


def _check_numbers(minutes: float | None, steps: int | None, seed: int) -> None:
    if seed < 0:
        raise ConfigError(f"the seed must be 0 or more, not {seed}")
    if any(limit is not None and not limit > 0 for limit in (minutes, steps)):
        raise ConfigError("minutes and steps must be above 0")


def _open_run(folder: TrainingFolder, base: Scenario, backend: str, seed: int) -> Manifest:
    """Return the manifest of the run in the folder, or begin one there."""
    manifest = Manifest.new(
        swmm_gym=__version__,
        backend=backend,
        seed=seed,
        problem=fingerprint(base, base.plain_config),
        reward=describe_reward(base),
        spaces=spaces_of(base),
        steps=0,
        seconds=0.0,
        curve=[],
    )
    if folder.started:
        stored = folder.manifest()
        check_same_run(stored, manifest, folder, base)
        if folder.has_config:
            return stored
        if stored.steps:
            raise ConfigError(f"{folder.path} has lost its config.yaml: choose a new folder")
    scenario = for_training(base)
    manifest.own_spaces = spaces_of(scenario)
    _score_baselines(scenario, manifest)
    folder.save(manifest, None, None)
    folder.save_config(scenario)
    return manifest


def _score_baselines(scenario: Scenario, manifest: Manifest) -> None:
    """Enter them in the manifest, tuned as `evaluate` tunes them by default."""
    baselines = {name: find_controller(name, scenario) for name in _BASELINES}
    tuner = Tuner(scenario)
    for baseline in baselines.values():
        baseline.tune(tuner)
    scores = {name: validate_baseline(baseline) for name, baseline in baselines.items()}
    manifest.baselines = {name: score.return_ for name, score in scores.items()}
    manifest.final_storage = {name: score.final_storage for name, score in scores.items()}
    manifest.untuned = [name for name, baseline in baselines.items() if baseline.tuned is False]


def _train_a_while(learner: Learner, manifest: Manifest, show: Callable[[float], None]) -> None:
    until = min(manifest.share_spent + 1 / _CHECKPOINTS, 1)
    save_by = manifest.seconds + _LONGEST_UNSAVED
    while manifest.share_spent < until and manifest.seconds < save_by:
        began = time.monotonic()
        manifest.steps += learner.iterate(manifest.share_spent)
        manifest.seconds += time.monotonic() - began
        show(manifest.share_spent)


def _checkpoint(
    learner: Learner, validation: Validation, folder: TrainingFolder, manifest: Manifest
) -> None:
    """Validate and save. The actor is kept only if it is the best so far."""
    began, actor = time.monotonic(), learner.actor()
    score = validation.score(actor)
    manifest.seconds += time.monotonic() - began
    point = CurvePoint(steps=manifest.steps, seconds=manifest.seconds, **score._asdict())
    manifest.curve.append(point)
    is_best = point.return_ == manifest.best.return_
    folder.save(manifest, actor if is_best else None, learner.checkpoint())
    save_learning_curve(manifest, folder.path / "curve.png")
