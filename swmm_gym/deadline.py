"""Ending long work in time, from wherever it happens to be."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline = ContextVar("deadline", default=math.inf)


class OutOfTime(BaseException):
    """Like Ctrl-C, it is no error, and passes through code that catches those."""


@contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """Leave the block, with no error, at the first `check_deadline` after so many seconds.

    An enclosing block that ends sooner is left as well.
    """
    outer, own = _deadline.get(), time.monotonic() + seconds
    token = _deadline.set(min(outer, own))
    try:
        yield
    except OutOfTime:
        if outer < own:
            raise
    finally:
        _deadline.reset(token)


def check_deadline() -> None:
    if time.monotonic() > _deadline.get():
        raise OutOfTime
