"""A gain counts only if the storms agree on it, and held or lost water cannot explain it."""

import numpy as np
import pytest

from swmm_gym import evaluate
from swmm_gym.config import parse_config
from swmm_gym.studies.stored import INDICATORS
from swmm_gym.studies.table import comparison_table, conclusion
from swmm_gym.studies.verdicts import judge
from tests.networks import POLLUTED, tanks, write

STORMS = {"storms": {"depth_mm": [30, 35], "duration_h": [1, 2], "drain_h": 2}}
REFERENCE = dict.fromkeys(INDICATORS, 0) | {"return": -3000, "flooding_volume": 1000}
REFERENCE |= {"pump_energy": 100, "pump_energies": [100], "pump_volumes": [10_000]}
REFERENCE |= {"outfall_loads": [], "outfall_volumes": []}


def judged(indicator, half_width=0.01, **changes):
    """Judge mean changes on two storms, whose interval is 12.706 times half their difference."""
    reference = {name: np.array([x, x], float) for name, x in REFERENCE.items()}
    own = {name: x + changes.get(name, changes.get(f"{name}_", 0)) for name, x in reference.items()}
    own[indicator] += np.array([-1, 1]) * half_width / 12.706
    config = parse_config({"inp_file": "x.inp", "reward_weights": {"flooding": 3}})
    return judge(own, reference, config)[indicator]


@pytest.mark.parametrize("indicator", ["return", "flooding_volume", "flooding_duration"])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("held", "lost", "clear"),
    [
        (0, 0, True),
        (95, 0, True),
        (101, 0, False),
        (0, 101, False),
        (60, 60, False),
        (-500, 0, True),
    ],
)
def test_a_change_must_exceed_the_water_that_has_not_come_out(indicator, sign, held, lost, clear):
    means = {"return_": 300, "flooding_volume": -100, "flooding_duration": -600}
    means |= {"final_storage": held, "continuity_volume": lost}
    found = judged(indicator, **{key: sign * x for key, x in means.items()})
    assert found == ({1: "better", -1: "worse"}[sign] if clear else "no clear difference")


def test_energy_that_was_saved_by_leaving_water_unpumped_is_no_gain():
    assert judged("pump_energy", pump_energy=-1, pump_energies=-1, final_storage=90) == "better"
    assert (
        judged("pump_energy", pump_energy=-1, pump_energies=-1, final_storage=110)
        == "no clear difference"
    )


def test_an_interval_that_includes_zero_is_no_clear_difference():
    assert judged("return", half_width=299, return_=300) == "better"
    assert judged("return", half_width=301, return_=300) == "no clear difference"


def test_a_policy_that_hoards_is_not_called_better(tmp_path):
    path = write(tmp_path, tanks().replace("0 0 300", "0 0 30000"))
    keys = {"agents": {"Gate": {"link_id": "Gate"}}, "overflow_outfalls": ["Sea"]}
    results = evaluate(path, "0", 6, workers=1, **STORMS, **keys)
    assert results.change("0", "return")["low"] > 0
    assert results.summary("0")["verdicts"]["return"] == "no clear difference"
    assert comparison_table(results)["Overflow, m³"]["0"].verdict == ""
    held = results.change("0", "final_storage")["mean"]
    assert f"water held at the end +{held:.0f}" in conclusion(results, "0")
    results.to_html(tmp_path / "report.html")
    assert "0 shows no clear difference" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"pollutants": ["TSS"]},
        {"flow_limits": {"Gate": 0, "Pump": 0}, "inflow_limits": {"Sea": 0}},
        {"overflow_outfalls": ["Sea"], "inflow_limits": {"Sea": 0}, "pollutants": ["TSS"]},
    ],
)
def test_hoarding_wins_on_no_indicator_whatever_the_costs(tmp_path, keys):
    """A large clean flow elsewhere must not dilute the doubt."""
    clean_stream = f"{POLLUTED}\n[DWF]\nBrook FLOW 5"
    path = write(tmp_path, tanks(extra=clean_stream).replace("0 0 300", "0 0 30000"))
    agents = {"Gate": {"link_id": "Gate"}}
    results = evaluate(path, "0", 6, workers=1, agents=agents, **STORMS, **keys)
    assert results.change("0", "return")["low"] > 0
    assert "better" not in results.verdicts("0").values()


def test_a_policy_that_sends_water_the_right_way_is_better_but_not_on_one_storm(tmp_path):
    path = write(tmp_path, tanks().replace("Brook TRANSVERSE 1.5", "Brook TRANSVERSE 0.1"))
    keys = {"agents": {"Weir": {"link_id": "Weir"}}, "overflow_outfalls": {"Brook": 9}}
    many, one = (evaluate(path, "0", count, workers=1, **STORMS, **keys) for count in (6, 1))
    assert conclusion(many, "0").startswith("0 is better")
    assert conclusion(one, "0").endswith("One storm gives no interval.")
