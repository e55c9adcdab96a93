"""Trying plans without disturbing the episode."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from swmm_gym.env.core import ResetNeeded, SWMMEnv
from swmm_gym.errors import ConfigError
from swmm_gym.wrappers.adapter import GymAdapter


def lookahead(env: Any, plans: Iterable[Iterable[Any]]) -> np.ndarray:
    """Return what each plan would earn from here, exactly, and leave the episode as it was.

    Args:
        env: Any stack with a running episode, Gymnasium or PettingZoo. Agents' rewards are
            averaged.
        plans: Sequences of actions for `env`. A plan stops where the episode ends. It may be a
            generator, which then sees the state that its actions lead to.

    Returns:
        The sum of each plan's rewards.

    Examples:
        >>> env = gym.make("SWMM/Ponds-v0")
        >>> _ = env.reset(seed=0)
        >>> plans = [[dict.fromkeys(env.action_space, setting)] * 48 for setting in (0.2, 1)]
        >>> returns = swmm_gym.lookahead(env, plans)
        >>> bool(returns[1] == sum(env.step(action)[1] for action in plans[1]))
        True
    """
    stack = list(_stack(env))
    core = stack[-1]
    if not core.running:
        raise ResetNeeded("lookahead needs a running episode: call reset()")
    simulator, returns = core.engine.simulator, []
    for plan in plans:
        with nullcontext() if simulator.branch_copies_process else _restored(stack):
            returns.append(simulator.branch(partial(_earn, env, core, plan)))
    return np.array(returns, float)


def _stack(env: Any) -> Iterator[Any]:
    while not isinstance(env, SWMMEnv):
        yield env
        if (env := getattr(env, "env", None)) is None:
            raise ConfigError("lookahead takes one SWMMEnv, under any wrappers")
    yield env


def _earn(env: Any, core: SWMMEnv, plan: Iterable[Any]) -> float:
    total, shown = 0.0, core.render_mode
    core.render_mode = None if shown == "human" else shown
    try:
        for action in plan:
            _, reward, terminated, truncated, _ = env.step(action)
            if isinstance(reward, Mapping):
                reward = fmean(reward.values())
                terminated, truncated = any(terminated.values()), any(truncated.values())
            total += reward
            if terminated or truncated:
                break
    finally:
        core.render_mode = shown
    return float(total)


@contextmanager
def _restored(stack: list[Any]) -> Iterator[None]:
    """Bring the wrappers and the env back to where they are. The simulator sees to itself."""
    *wrappers, core = stack
    inner_layers = [getattr(wrapper, "inner", None) for wrapper in wrappers]
    wrappers += [layer for layer in inner_layers if isinstance(layer, GymAdapter)]
    local_rewards = [wrapper.local for wrapper in wrappers if getattr(wrapper, "local", None)]
    # The layers are restored in place, so their states must go on referring to the same ones.
    # `deepcopy` leaves alone whatever its memo holds.
    not_copied = (*wrappers, core, core.engine, *local_rewards)
    memo: dict[int, Any] = {id(each): each for each in not_copied}
    states = [{key: _copied(value, memo) for key, value in vars(each).items()} for each in wrappers]
    go_back = core.bookmark()
    try:
        yield
    finally:
        go_back()
        for each, state in zip(wrappers, states):
            vars(each).update(state)


def _copied(value: Any, memo: dict[int, Any]) -> Any:
    """What cannot be copied, such as an open file, is shared, as it is with a forked process."""
    size = len(memo)
    try:
        return copy.deepcopy(value, memo)
    except TypeError:
        while len(memo) > size:  # the copy that failed must leave no halves behind
            memo.popitem()
        return value
