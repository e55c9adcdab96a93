"""Whether a change against the model's own control is a real one.

Water that the solver lost, or that is still in the network at the end, has not spilled, but neither
has it been saved. So a gain counts only beyond what that water can explain.
"""

from collections.abc import Mapping
from typing import Any

from swmm_gym.config import Config
from swmm_gym.config.schema import PRESET_WEIGHTS
from swmm_gym.env.rewards import reward_weights
from swmm_gym.studies.episodes import PlayedEpisode
from swmm_gym.studies.statistics import mean_with_interval
from swmm_gym.studies.stored import INDICATORS, Verdict

UNCLEAR: Verdict = "no clear difference"
# The indicators that are neither good nor bad in themselves have no verdict.
JUDGED = (
    *("return", "flooding_volume", "flooding_duration", "overflow_volume", "overflow_duration"),
    *("excess_volume", "peak_outflow", "pump_energy", "pump_starts", "actuator_travel"),
)
_SPILLS = {
    "flooding_volume": "flooding",
    "overflow_volume": "overflow",
    "excess_volume": "flow_excess",
}
_VOLUME_BEHIND = {"flooding_duration": "flooding_volume", "overflow_duration": "overflow_volume"}
_MARGIN = 1.02  # a gain that is all held water equals it only roughly
Changes = Mapping[str, Mapping[str, Any]]  # by indicator: the mean, low and high


def judge(
    own: list[PlayedEpisode], other: list[PlayedEpisode], config: Config
) -> dict[str, Verdict]:
    changes = {
        n: mean_with_interval(
            [a.indicators[n] - b.indicators[n] for a, b in zip(own, other)]
        ).to_dict()
        for n in INDICATORS
    }
    reference = {n: sum(b.indicators[n] for b in other) / len(other) for n in INDICATORS}
    return {name: verdict(name, changes, reference, config) for name in JUDGED}


def verdict(
    indicator: str, changes: Changes, reference: Mapping[str, float], config: Config
) -> Verdict:
    """Judge one of a policy's `changes`; `reference` has the means of the model's own control."""
    change = changes[indicator]
    if change["low"] is None or change["low"] <= 0 <= change["high"]:
        return UNCLEAR
    better = (change["mean"] > 0) == (indicator == "return")
    # A loss is a gain of the reference over the policy, and is doubted in the same way.
    sign = 1 if better else -1
    water = max(sign * unreleased_water(changes), 0.0) * _MARGIN
    saved = {name: max(-sign * changes[name]["mean"], 0.0) for name in _SPILLS}
    if indicator in _VOLUME_BEHIND:
        explained = 0 < saved[_VOLUME_BEHIND[indicator]] <= water
    else:
        explained = abs(change["mean"]) <= _explainable(indicator, water, saved, reference, config)
    return UNCLEAR if explained else "better" if better else "worse"


def unreleased_water(changes: Changes) -> float:
    """Return the m³ more than under the reference that have not come out of the network."""
    return changes["final_storage"]["mean"] + changes["continuity_volume"]["mean"]


def _explainable(
    indicator: str,
    water: float,
    saved: Mapping[str, float],
    reference: Mapping[str, float],
    config: Config,
) -> float:
    """Return the most by which `water` m³ can have changed an indicator."""
    if indicator in _SPILLS:
        return water
    if indicator not in ("return", "pump_energy"):
        return 0.0
    # Energy and loads go roughly with the water that comes out.
    released = reference["outflow_volume"] + reference["flooding_volume"]
    in_proportion = abs(reference[indicator]) * water / released if released else 0.0
    if indicator == "pump_energy":
        return in_proportion
    cost, water_left = 0.0, water
    for price, volume in sorted(zip(_prices(reference, config), saved.values()), reverse=True):
        cost += price * min(volume, water_left)
        water_left = max(water_left - volume, 0.0)
    return max(cost, in_proportion)


def _prices(reference: Mapping[str, float], config: Config) -> list[float]:
    """Return the highest cost of a m³ of each kind of spill."""
    if config.reward_fn not in (*PRESET_WEIGHTS, "flooding_only"):  # it has no weights to go by
        spilled = sum(reference[name] for name in _SPILLS)
        return [abs(reference["return"]) / spilled if spilled else 0.0] * len(_SPILLS)
    weights = reward_weights(config)
    if "overflow" in weights:
        weights["overflow"] *= max(config.overflow_outfalls.values())
    return [weights.get(term, 0.0) for term in _SPILLS.values()]
