"""Saying what the twin cannot do."""

from typing import NoReturn

from swmm_gym.errors import TwinError
from swmm_gym.model.inp import Row
from swmm_gym.model.source import Source

Obstacle = tuple[str, Row]  # a feature, and a row that uses it


def refuse(source: Source, obstacles: list[Obstacle]) -> NoReturn:
    first_lines: dict[str, int] = {}
    for feature, row in obstacles:
        first_lines.setdefault(feature, row.line)
    named = "; ".join(
        f"{feature} (line {line})" if line else feature for feature, line in first_lines.items()
    )
    raise TwinError(f"{source.path}: the twin cannot simulate {named}. Use `simulator: swmm`")
