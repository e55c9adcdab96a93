"""Running a function in a forked copy of this process, which can crash or wander unharmed."""

import faulthandler
import os
import signal
import traceback
import warnings
from collections.abc import Callable
from typing import NoReturn, TypeVar

import cloudpickle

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
