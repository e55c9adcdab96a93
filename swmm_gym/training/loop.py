"""The training run: a budget, validation, checkpoints and resuming."""

import os
import time
from contextlib import closing
from importlib.util import find_spec
from typing import Any

from swmm_gym.config import ConfigSource
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError, unknown
from swmm_gym.pictures.curves import save_learning_curve
from swmm_gym.policy.folder import TrainingFolder, spaces_of
from swmm_gym.progress import progress_bars
from swmm_gym.training.defaults import for_training
from swmm_gym.training.identity import (
    describe_reward,
    fingerprint,
    fingerprints_of_0_1,
    same_reward,
)
from swmm_gym.training.learner import Learner
from swmm_gym.training.validation import Validation

BACKENDS = {"sb3": "stable_baselines3", "rllib": "ray"}  # each is also the name of an extra
DEFAULT_MINUTES = 5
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
    """Train a policy into the folder `out`, or resume the run there, and return its manifest.

    The budget is `minutes` or `steps`, whichever ends first, over all sittings; only a run limited
    by `steps` alone is reproducible. The folder keeps the policy that validated best.
    """
    _check(backend, address, minutes, steps, seed)
    base, folder = Scenario.load(config, **overrides), TrainingFolder(out)
    with folder.claimed(), progress_bars(progress) as bars:
        task = bars.add_task("Measuring scales and baselines", total=None)
        identity = {"backend": backend, "seed": seed, "reward": describe_reward(base)}
        identity["problem"] = fingerprint(base, base.plain_config)
        if folder.started:
            _check_same_run(folder, base, identity)
        resumed = folder.started and folder.has_config
        manifest = folder.manifest() if resumed else _start(folder, base, identity)
        if minutes or steps or "budget" not in manifest:
            manifest["budget"] = {
                "minutes": minutes or (None if steps else DEFAULT_MINUTES),
                "steps": steps,
            }
        scenario = Scenario.load(folder.fitted_to(base), split="train")
        if _spent(manifest) >= 1:
            return manifest
        # A resumed run must not meet the storms of its first sitting again.
        sitting_seed = (seed * 1000 + manifest["steps"]) % _SEEDS
        learner = _learner(backend, scenario, sitting_seed, folder, address)
        with closing(learner), closing(Validation(scenario)) as validation:
            while _spent(manifest) < 1:
                _train_a_while(learner, manifest, lambda x: bars.update(task, completed=x, total=1))
                best = _checkpoint(learner, validation, folder, manifest)
                bars.update(
                    task, description=f"{manifest['steps']:,} steps, best return {best:.4g}"
                )
    return manifest


def _check(
    backend: str, address: str | None, minutes: float | None, steps: int | None, seed: int
) -> None:
    if seed < 0:
        raise ConfigError(f"the seed must be 0 or more, not {seed}")
    if backend not in BACKENDS:
        raise ConfigError(unknown("backend", backend, BACKENDS))
    if not find_spec(BACKENDS[backend]):
        raise ConfigError(f"the {backend} backend needs the extra swmm_gym[{backend}]")
    if address and backend != "rllib":
        raise ConfigError("an address needs the rllib backend")
    if any(limit is not None and not limit > 0 for limit in (minutes, steps)):
        raise ConfigError("minutes and steps must be above 0")


def _start(folder: TrainingFolder, base: Scenario, identity: dict[str, Any]) -> dict[str, Any]:
    scenario = for_training(base)
    with closing(Validation(scenario)) as validation:
        manifest = identity | {"spaces": spaces_of(base)} | validation.baselines()
    manifest |= {"own_spaces": spaces_of(scenario), "steps": 0, "seconds": 0.0, "curve": []}
    if folder.started and folder.manifest()["steps"]:
        raise ConfigError(f"{folder.path} has lost its config.yaml: choose a new folder")
    folder.save(manifest, None, None)
    folder.save_config(scenario)
    return manifest


def _check_same_run(folder: TrainingFolder, base: Scenario, identity: dict[str, Any]) -> None:
    manifest = folder.manifest()
    other = next((key for key in ("backend", "seed") if manifest[key] != identity[key]), None)
    if manifest["problem"] != identity["problem"]:
        if not folder.has_config or manifest["problem"] not in fingerprints_of_0_1(base, folder):
            other = "config, model or rain"
    elif manifest.get("reward") and not same_reward(manifest["reward"], identity["reward"]):
        other = "reward_fn"
    if other:
        raise ConfigError(f"{folder.path} holds a run with another {other}: choose a new folder")


def _learner(
    backend: str, scenario: Scenario, seed: int, folder: TrainingFolder, address: str | None
) -> Learner:
    if backend == "rllib":
        from swmm_gym.training.mappo import MappoLearner

        return MappoLearner(scenario, seed, folder.checkpoint(), address)
    from swmm_gym.training.ppo import PpoLearner

    return PpoLearner(scenario, seed, folder.checkpoint())


def _spent(manifest: dict[str, Any]) -> float:
    """Return the share of the budget that is used."""
    minutes, steps = manifest["budget"]["minutes"], manifest["budget"]["steps"]
    return max(
        manifest["seconds"] / 60 / minutes if minutes else 0,
        manifest["steps"] / steps if steps else 0,
    )


def _train_a_while(learner: Learner, manifest: dict[str, Any], show: Any) -> None:
    until = min(_spent(manifest) + 1 / _CHECKPOINTS, 1)
    save_by = manifest["seconds"] + _LONGEST_UNSAVED
    while _spent(manifest) < until and manifest["seconds"] < save_by:
        began = time.monotonic()
        manifest["steps"] += learner.iterate(_spent(manifest))
        manifest["seconds"] += time.monotonic() - began
        show(_spent(manifest))


def _checkpoint(
    learner: Learner, validation: Validation, folder: TrainingFolder, manifest: dict[str, Any]
) -> float:
    """Validate and save, and return the best score so far."""
    began, actor, curve = time.monotonic(), learner.actor(), manifest["curve"]
    score = validation.score(actor)
    manifest["seconds"] += time.monotonic() - began
    curve.append({"steps": manifest["steps"], "seconds": manifest["seconds"], **score})
    best = max(point["return"] for point in curve)
    folder.save(manifest, actor if score["return"] == best else None, learner.checkpoint())
    save_learning_curve(manifest, folder.path / "curve.png")
    return best
