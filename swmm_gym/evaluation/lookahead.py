"""Trying plans without disturbing the episode."""

import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from statistics import fmean
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from swmm_gym.engine.child import can_fork, in_child
from swmm_gym.env.core import ResetNeeded, SWMMEnv
from swmm_gym.errors import ConfigError
from swmm_gym.wrappers.foreign import Foreign


def lookahead(env: Any, plans: Iterable[Iterable[Any]]) -> np.ndarray:
    """Return what each plan, a sequence of actions for `env`, would earn from here, exactly.

    `env` is any stack, Gymnasium or PettingZoo; agents' rewards are averaged. A plan stops where
    the episode ends. It may be a generator, which then sees the state that its actions lead to.
    """
    stack = list(_stack(env))
    core = stack[-1]
    if not core.running:
        raise ResetNeeded("lookahead needs a running episode: call reset()")
    trial = _in_a_fork if can_fork() else _by_replay
    return np.array([trial(partial(_earn, env, core, plan), stack) for plan in plans], float)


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


def _in_a_fork(earn: Callable[[], float], stack: list[Any]) -> float:
    pools = _thread_pools(len(sys.modules))

    def earn_on_one_thread() -> float:
        # A fork leaves a library's threads behind, and it would wait for them for ever.
        pools.limit(limits=1)
        if torch := sys.modules.get("torch"):  # it also has pools that only it can reach
            torch.set_num_threads(1)
        return earn()

    with stack[-1].engine.run.file_positions_kept():
        return in_child(earn_on_one_thread)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController().select(user_api="openmp")


def _by_replay(earn: Callable[[], float], stack: list[Any]) -> float:
    """Play the plan for real, then restore the wrappers and simulate the episode up to here."""
    *wrappers, core = stack
    wrappers += [x.inner for x in wrappers if isinstance(getattr(x, "inner", None), Foreign)]
    kept: dict[int, Any] = {id(each): each for each in (*wrappers, core)}
    locals_ = [x.local for x in wrappers if getattr(x, "local", None)]
    kept |= {id(each): each for each in locals_}
    states = [copy.deepcopy(vars(each), kept) for each in wrappers]
    go_back = core._runtime.bookmark()
    try:
        return earn()
    finally:
        go_back()
        for each, state in zip(wrappers, states):
            vars(each).update(state)
        for each in locals_:
            each.panel.start()
