"""The comparison as a table of text, for the terminal and for the report."""

from typing import NamedTuple

from swmm_gym.evaluation.indicators import INDICATORS
from swmm_gym.evaluation.results import REFERENCE, Results
from swmm_gym.evaluation.verdicts import UNCLEAR

_NOT_COMPARED = ("rainfall_depth",)
_ALWAYS = ("return", "flooding_volume", "final_storage", "continuity_error")


class Cell(NamedTuple):
    value: str
    change: str = ""  # against the reference, with the half-width of its interval
    verdict: str = ""  # better or worse, where there is no doubt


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


def conclusion(results: Results, policy: str) -> str:
    """Say in a sentence or two how a policy compares with the model's own control."""
    verdict, change = results.verdicts(policy)["return"], results.change(policy, "return")
    held, lost = (_change_text(results, policy, x) for x in ("final_storage", "continuity_volume"))
    figures = (
        f"return {_change_text(results, policy, 'return')}, "
        f"water held at the end {held} m³, unaccounted water {lost} m³"
    )
    if verdict != UNCLEAR:
        return f"{policy} is {verdict} than the model's own control: {figures}."
    reason = "The water that is held or unaccounted for can explain the change."
    if change["low"] is None:
        reason = "One storm gives no interval."
    elif change["low"] <= 0 <= change["high"]:
        reason = "The interval includes zero."
    return f"{policy} shows {UNCLEAR} from the model's own control: {figures}. {reason}"


def _cell(results: Results, policy: str, indicator: str, factor: float) -> Cell:
    value = number(results.values(policy, indicator).mean() * factor)
    if policy == REFERENCE or indicator == "continuity_error":
        return Cell(value)
    verdict = results.verdicts(policy).get(indicator, UNCLEAR)
    change = _change_text(results, policy, indicator, factor)
    return Cell(value, change, "" if verdict == UNCLEAR else verdict)


def _change_text(results: Results, policy: str, indicator: str, factor: float = 1.0) -> str:
    change = results.change(policy, indicator)
    text = number(change["mean"] * factor, "+")
    if change["low"] is None:
        return text
    return f"{text} ± {number((change['high'] - change['mean']) * factor)}"
