"""The exceptions that swmm_gym raises, and the hint that goes with a wrong name."""

import difflib
from collections.abc import Iterable


class ConfigError(ValueError):
    """A config, an id or an argument is wrong."""


class ModelError(ValueError):
    """A model or one of its files cannot be used."""


class RainError(ValueError):
    """A rain record is malformed or ambiguous."""


class SolverError(RuntimeError):
    """The solver failed or went unstable. `reset()` recovers."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Say that there is no `what` called `name`, and offer the nearest names."""
    spellings = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(str(name).casefold(), spellings, n=3, cutoff=0.0)
    hint = ", ".join(spellings[each] for each in nearest)
    return f"no {what} {name!r}; " + (f"nearest: {hint}" if hint else "there are none")
