"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])
OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz", "afn"},  # infinities and NaN keep working
    "error_model": "numpy",
    "nogil": True,
    # Kernels make no arrays, and counting references to those they share would double their time.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_INNER = OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that other kernels call."""
    return numba.njit(**_INNER)(function)


def inlined(function: F) -> F:
    """Like `kernel`, for a function in an inner loop."""
    return numba.njit(forceinline=True, **_INNER)(function)
