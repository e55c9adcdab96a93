"""Running a function in a forked copy of this process, which can crash or wander unharmed."""

import faulthandler
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import NoReturn, TypeVar

import cloudpickle
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


class ChildDied(RuntimeError):
    """The copy ended without an answer."""


def can_fork() -> bool:
    return hasattr(os, "fork")


def in_child(function: Callable[[], T]) -> T:
    """Return what `function` returns in the copy, or raise what it raises."""
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as answers:
        with os.fdopen(writer, "wb"), warnings.catch_warnings():
            # Python warns of other threads' locks; the copy needs none that they hold.
            warnings.simplefilter("ignore", DeprecationWarning)
            if not (pid := os.fork()):
                _answer(function, writer)
        try:
            succeeded, outcome = cloudpickle.load(answers)
        except EOFError:
            raise ChildDied("a forked process died") from None
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    if succeeded:
        return outcome
    raise outcome


def on_one_thread(function: Callable[[], T]) -> Callable[[], T]:
    """Make users' code safe in a copy, where libraries would wait for threads left behind."""
    pools = _thread_pools(len(sys.modules))

    def limited() -> T:
        pools.limit(limits=1)
        if torch := sys.modules.get("torch"):  # it also has pools that only it can reach
            torch.set_num_threads(1)
        return function()

    return limited


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController().select(user_api="openmp")


def _answer(function: Callable[[], object], descriptor: int) -> NoReturn:
    try:
        faulthandler.disable()
        try:
            answer = cloudpickle.dumps((True, function()))
        except Exception as error:
            if not isinstance(error, ValueError):
                error.add_note(traceback.format_exc())
            answer = cloudpickle.dumps((False, error))
        with os.fdopen(descriptor, "wb") as pipe:
            pipe.write(answer)
    finally:
        os._exit(0)
