"""Compiling the kernels, once on each machine."""

import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from swmm_gym.simulator import ponding, readings
from swmm_gym.simulator.twin import records
from swmm_gym.simulator.twin.kernels import advance as advance_module
from swmm_gym.simulator.twin.kernels.advance import advance
from swmm_gym.simulator.twin.kernels.jit import OPTIONS

_lock = threading.Lock()
_compiled: list[Callable[..., None]] = []


def compiled_advance(*example_arguments: Any) -> Callable[..., None]:
    """Return `advance` as machine code. It does not check the types of its arguments again."""
    with _lock:
        if not _compiled:
            dispatcher = numba.njit(**OPTIONS)(_entry_point(_source_digest()))
            with suppress(RuntimeError):  # no folder can be written, so each process compiles
                dispatcher.enable_caching()
            with event.install_listener("numba:compile", _Notice()):
                _compiled.append(dispatcher.compile(tuple(map(numba.typeof, example_arguments))))
    return _compiled[0]


def _entry_point(digest: int) -> Callable[..., int]:
    """Numba's cache watches one file, and what a function closes over. So this closes over all."""

    def advance_twin(system: Any, inflows: Any, end: float, requests: Any, values: Any) -> int:
        advance(system, inflows, end, requests, values)
        return digest

    return advance_twin


def _source_digest() -> int:
    kernels = sorted(Path(advance_module.__file__).parent.glob("*.py"))
    others = [Path(str(module.__file__)) for module in (records, ponding, readings)]
    source = b"".join(path.read_bytes() for path in (*kernels, *others))
    return int.from_bytes(hashlib.sha256(source).digest()[:7])


class _Notice(event.Listener):
    """Tells the user why nothing happens, if the cache does not have the code."""

    def __init__(self) -> None:
        self._given = False

    def on_start(self, event: event.Event) -> None:
        if not self._given:
            print(
                "Compiling the twin. This takes a minute at most, and only once.", file=sys.stderr
            )
        self._given = True

    def on_end(self, event: event.Event) -> None:
        pass
