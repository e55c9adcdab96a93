"""The guard round everything the solver reads as text."""

import locale
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()  # Ctrl-C at the wrong moment must not lock its own thread out
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextmanager
def parsing() -> Iterator[None]:
    """All solver copies share the C library's tokenizer, and its idea of a decimal point."""
    with _lock:
        previous = locale.setlocale(locale.LC_NUMERIC)
        if previous == "C":
            yield
            return
        locale.setlocale(locale.LC_NUMERIC, "C")
        try:
            yield
        finally:
            locale.setlocale(locale.LC_NUMERIC, previous)
