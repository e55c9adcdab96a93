"""Telling whether a run in a folder is of the problem at hand, so that it may be resumed."""

import ast
import hashlib
import inspect
import json
import textwrap
from typing import Any, NoReturn

import numpy as np

from swmm_gym.config.loading import PATH_KEYS, load_config, merge
from swmm_gym.config.rain import RainTable
from swmm_gym.config.schema import UNWEIGHTED
from swmm_gym.env.idle_keys import without_idle_keys
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError
from swmm_gym.files import read_bytes
from swmm_gym.policy.folder import TrainingFolder
from swmm_gym.policy.manifest import Manifest, RewardIdentity
from swmm_gym.training.calibration import sample_steps

_PROBE_EPISODES = 2


def check_same_run(
    stored: Manifest, present: Manifest, folder: TrainingFolder, scenario: Scenario
) -> None:
    """Refuse to resume the `stored` run unless it is the one that the `present` call describes."""

    def refuse(what: str) -> NoReturn:
        raise ConfigError(f"{folder.path} holds a run with another {what}: choose a new folder")

    if stored.backend != present.backend:
        refuse("backend")
    if stored.seed != present.seed:
        refuse("seed")
    same_problem = stored.problem == present.problem or (
        folder.has_config and stored.problem in _fingerprints_of_0_1(scenario, folder)
    )
    if not same_problem:
        refuse("config, model or rain")
    if stored.reward and present.reward and not _same_reward(stored.reward, present.reward):
        refuse("reward_fn")


def fingerprint(scenario: Scenario, plain_config: dict[str, Any]) -> str:
    """Identify a problem by what its files hold, not by where they are."""
    left_out = (*PATH_KEYS, "simulator")  # either solves the same problem
    config = {key: value for key, value in plain_config.items() if key not in left_out}
    if callable(reward := config["reward_fn"]):
        config["reward_fn"] = getattr(reward, "__qualname__", type(reward).__qualname__)
    parts = [json.dumps(config, sort_keys=True, default=str).encode()]
    parts += sorted(scenario.model.source.digests.values())
    if isinstance(rain := scenario.config.rain_file, RainTable):
        from swmm_gym.storms.recorded import digest  # loads pandas

        parts.append(digest(rain.table))
    elif rain:
        parts.append(read_bytes(rain))
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _fingerprints_of_0_1(scenario: Scenario, folder: TrainingFolder) -> set[str]:
    """Return what release 0.1.0 may have made of this problem.

    It kept idle keys and had no `encoding`, and an unweighted `reward_fn=` dropped the limits.
    """
    present = {key: value for key, value in scenario.plain_config.items() if key != "encoding"}
    files = {key: scenario.plain_config.get(key) for key in (*PATH_KEYS, "encoding")}
    stored = load_config(merge(folder.path / "config.yaml", files))
    usable = without_idle_keys(stored)
    former = dict(present)
    for key, value in stored.items():
        was_idle = value != usable.get(key)
        is_otherwise_unchanged = usable.get(key) == present.get(key)
        if was_idle and is_otherwise_unchanged:
            former[key] = value
    dropped = ("flow_limits", "inflow_limits") if scenario.config.reward_fn in UNWEIGHTED else ()
    unlimited = {key: value for key, value in former.items() if key not in dropped}
    return {fingerprint(scenario, config) for config in (former, unlimited)}


def describe_reward(scenario: Scenario) -> RewardIdentity | None:
    """Describe a Python reward by its code, and by what it pays on sample episodes.

    The code misses what it calls or closes over, and the samples miss what seldom happens.
    """
    if not callable(reward := scenario.config.reward_fn):
        return None
    rewards = sample_steps(scenario, _PROBE_EPISODES).rewards
    return RewardIdentity(code=_code_digest(reward), sums=[rewards.sum(), np.abs(rewards).sum()])


def _same_reward(stored: RewardIdentity, present: RewardIdentity) -> bool:
    # The sums may come from another machine, whose solver rounds differently.
    pays_the_same = np.allclose(stored.sums, present.sums, rtol=1e-6, atol=0)
    codes = {stored.code, present.code} - {None}
    return pays_the_same and len(codes) < 2


def _code_digest(reward: Any) -> str | None:
    """Comments and layout do not count. A lambda has no source of its own, only its line's."""
    defined = reward if inspect.isroutine(reward) else type(reward)
    if defined.__name__ == "<lambda>":
        return None
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(defined)))
    except (OSError, TypeError, SyntaxError):  # typed at a prompt, or built in
        return None
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest()
