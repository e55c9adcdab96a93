"""From a policy's name to something that can play."""

import copy
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from swmm_gym.engine.agents import find_agents
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError, unknown
from swmm_gym.evaluation.feedback import Feedback, for_baselines
from swmm_gym.evaluation.mpc import ModelPredictive
from swmm_gym.evaluation.tuning import Tuner
from swmm_gym.policy.folder import TrainingFolder

Policy = Callable[[Any], Any]  # from an observation to an action
BASELINES = {
    "model": "the model's own rules and pump depths",
    "open": "every link fully open, every pump on",
    "random": "a random setting at every decision",
    "static": "constant settings",
    "efd": "equal filling degree",
    "mpc": "model predictive control that knows the future rain",
}


@dataclass(frozen=True)
class Contender:
    """A policy with the stack that it plays on."""

    description: str
    scenario: Scenario
    begin: Callable[[Any, int], Policy]  # given the env after its reset, and the episode's seed
    details: dict[str, Any] = field(default_factory=dict)


def contender(policy: str | Path | Policy, scenario: Scenario, tuner: Tuner) -> Contender:
    """`policy` is a baseline, settings, a training folder, `module:callable` or a callable."""
    if callable(policy):
        return Contender("your policy", scenario, partial(_users, policy))
    if isinstance(policy, str) and policy.lower() in BASELINES:
        return _baseline(policy.lower(), scenario, tuner)
    if Path(policy).is_dir():
        folder = TrainingFolder(Path(policy))
        return Contender(
            "a trained policy", folder.fitted_to(scenario), partial(_users, folder.actor())
        )
    if "=" in str(policy) or str(policy).replace(".", "", 1).isdigit():
        return _fixed(str(policy), scenario)
    if ":" in str(policy) and not Path(policy).anchor:
        return contender(_imported(str(policy)), scenario, tuner)
    raise ConfigError(
        unknown("training folder, module:callable or baseline", str(policy), BASELINES)
    )


def _baseline(name: str, scenario: Scenario, tuner: Tuner) -> Contender:
    physical = for_baselines(scenario, watch_only=name == "model")
    if name in ("model", "open", "random"):
        return Contender(BASELINES[name], physical, _random if name == "random" else _open)
    base = "static" if name == "static" else "efd"
    parameters = tuner.parameters(base)
    begin = partial(_predictive if name == "mpc" else _feedback, parameters)
    details = {"parameters": parameters.tolist(), "tuned": tuner.affords(base)}
    return Contender(BASELINES[name], physical, begin, details)


def _fixed(settings: str, scenario: Scenario) -> Contender:
    """`0.4` holds every link there; `A=0.2,B=0.7` holds those two, and leaves the rest open."""
    agents = find_agents(scenario.config, scenario.model.network)
    held = {name: agent.high for name, agent in agents.items()}
    for pair in settings.split(","):
        name, _, value = (part.strip() for part in pair.rpartition("="))
        if name and name not in held:
            raise ConfigError(f"policy {settings}: {unknown('agent', name, held)}")
        if not value.replace(".", "", 1).isdigit() or float(value) > 1:
            raise ConfigError(f"policy {settings}: a setting is from 0 to 1, not {value!r}")
        held |= dict.fromkeys([name] if name else held, float(value))
    action = np.array(list(held.values()))
    return Contender(
        "fixed settings", for_baselines(scenario, watch_only=False), lambda *_: lambda _: action
    )


def _open(env: Any, seed: int) -> Policy:
    return lambda _: np.array(env.actions.high)


def _random(env: Any, seed: int) -> Policy:
    rng = np.random.default_rng(seed)
    return lambda _: rng.uniform(env.actions.low, env.actions.high)


def _feedback(parameters: np.ndarray, env: Any, seed: int) -> Feedback:
    return Feedback(env.unwrapped.engine.agents.values(), parameters)


def _predictive(parameters: np.ndarray, env: Any, seed: int) -> Policy:
    return ModelPredictive(env, _feedback(parameters, env, seed), seed=seed)


def _users(policy: Policy, env: Any, seed: int) -> Policy:
    """Each episode gets a fresh copy, so the order of episodes cannot matter."""
    policy = policy() if isinstance(policy, type) else copy.deepcopy(policy)
    if hasattr(policy, "reset"):
        policy.reset()
    return policy


def _imported(name: str) -> Policy:
    if (here := str(Path.cwd())) not in sys.path:  # a console script does not look there
        sys.path.append(here)
    try:
        policy = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"cannot load the policy {name}: {error}") from error
    if not callable(policy):
        raise ConfigError(f"the policy {name} is not callable")
    return policy
