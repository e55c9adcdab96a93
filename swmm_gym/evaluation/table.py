"""The comparison as a table of text, for the terminal and for the report."""

from typing import NamedTuple

from swmm_gym.evaluation.indicators import INDICATORS
from swmm_gym.evaluation.results import REFERENCE, Results

_NOT_COMPARED = ("rainfall_depth", "continuity_volume")
_NEITHER_GOOD_NOR_BAD = ("outflow_volume", "continuity_error")
_ALWAYS = ("return", "flooding_volume", "continuity_error")


class Cell(NamedTuple):
    value: str
    change: str = ""  # against the reference, with the half-width of its interval
    verdict: str = ""  # better or worse, where the interval leaves no doubt


def comparison_table(results: Results) -> dict[str, dict[str, Cell]]:
    """Return cells by row heading and policy. Indicators that are zero for all are left out."""
    table = {}
    for indicator, (label, unit) in INDICATORS.items():
        nothing = not any(results.values(policy, indicator).any() for policy in results.played)
        if indicator not in _NOT_COMPARED and (indicator in _ALWAYS or not nothing):
            unit, factor = ("h", 1 / 3600) if unit == "s" else (unit, 1.0)
            row = {policy: _cell(results, policy, indicator, factor) for policy in results.played}
            table[f"{label}, {unit}" if unit else label] = row
    worst = {policy: results.summary(policy)["worst_storm"] for policy in results.played}
    table["Worst storm's return"] = {
        policy: Cell(number(storm["return"]), f"storm {storm['storm']}")
        for policy, storm in worst.items()
    }
    return table


def number(value: float, sign: str = "-") -> str:
    decimals = 0 if abs(value) >= 100 or not value else 1 if abs(value) >= 10 else 2
    return f"{value:{sign}z,.{decimals}f}"


def _cell(results: Results, policy: str, indicator: str, factor: float) -> Cell:
    value = number(results.values(policy, indicator).mean() * factor)
    if policy == REFERENCE or indicator == "continuity_error":
        return Cell(value)
    change = results.change(policy, indicator)
    text = number(change["mean"] * factor, "+")
    if change["low"] is None:
        return Cell(value, text)
    text += f" ± {number((change['high'] - change['mean']) * factor)}"
    if change["low"] <= 0 <= change["high"] or indicator in _NEITHER_GOOD_NOR_BAD:
        return Cell(value, text)
    return Cell(
        value, text, "better" if (change["mean"] > 0) == (indicator == "return") else "worse"
    )
