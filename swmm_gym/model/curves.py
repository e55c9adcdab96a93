"""The [CURVES] of a model that the solver has accepted."""

from typing import NamedTuple

import numpy as np

from swmm_gym.model.inp import Inp, fold


class Curve(NamedTuple):
    """Points in the model's own units."""

    kind: str  # in capitals, such as PUMP2 or STORAGE
    x: np.ndarray
    y: np.ndarray


def read_curves(inp: Inp) -> dict[bytes, Curve]:
    """Return the curves by their folded names."""
    words: dict[bytes, list[str]] = {}
    for row in inp.rows("CURVES"):
        words.setdefault(fold(row.words[0]), []).extend(row.words[1:])
    curves = {}
    for name, (kind, *numbers) in words.items():
        x, y = np.array([number or 0 for number in numbers], float).reshape(-1, 2).T
        curves[name] = Curve(kind.upper(), x, y)
    return curves
