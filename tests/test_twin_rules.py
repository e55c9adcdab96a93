"""The model's own rules on the twin, against SWMM."""

import gymnasium as gym
import numpy as np
import pytest

from swmm_gym import TwinError
from tests.networks import tanks, write
from tests.twins import on_both, run

THROTTLE = "THEN ORIFICE Gate SETTING = 0.3\nELSE ORIFICE Gate SETTING = 1"
PREMISES = [
    "IF SIMULATION TIME > 0:52",
    "IF SIMULATION TIME >= 0.7\nAND SIMULATION CLOCKTIME < 01:52:00",
    "IF SIMULATION TIME < 0.3\nOR SIMULATION TIME > 2.1\nAND SIMULATION DAY = 2",
    "IF SIMULATION MONTH = 6\nAND SIMULATION DAYOFYEAR = 06/01\n"
    "AND SIMULATION DATE = 06/01/2026\nAND SIMULATION TIME > 1.1",
    "IF NODE Tank DEPTH > 1.2",
    "IF NODE Tank HEAD >= 11.2",
    "IF NODE Tank VOLUME > 400",
    "IF NODE Tank INFLOW > 0.5",
    "IF WEIR Weir FLOW > 0.02",
    "IF NODE Tank DEPTH > NODE Manhole DEPTH\nAND LINK Weir DEPTH > 0.1",
    "IF GAGE Gage INTENSITY > 30",
    "IF GAGE Gage 2 > 20",
    "IF Filled > 0.6",
    "IF Level > 1.2",
]
NAMED = """VARIABLE Level = NODE Tank DEPTH
VARIABLE Top = NODE Tank MAXDEPTH
EXPRESSION Filled = SQRT(ABS(-Level)^2) / Top * STEP(01) + 0e0
"""


def with_rules(rules, extra="", units="CMS"):
    return tanks(units, extra=f"[CONTROLS]\n{rules}\n{extra}").replace(
        "ROUTING_STEP 10", "ROUTING_STEP 2"
    )


def assert_same_settings(swmm, twin, link="Gate", tolerance=0.02, exceptions=1):
    ours, theirs = twin.link(link, "current_setting"), swmm.link(link, "current_setting")
    assert np.ptp(theirs) > 0.1
    assert (np.abs(ours - theirs) > tolerance).sum() <= exceptions
    water = swmm.balance["wet_weather_inflow"]
    assert twin.flooded[-1] == pytest.approx(swmm.flooded[-1], abs=0.02 * water)


@pytest.mark.parametrize("premise", PREMISES)
def test_premises(tmp_path, premise):
    assert_same_settings(*on_both(tmp_path, with_rules(f"{NAMED}RULE A\n{premise}\n{THROTTLE}")))


def test_premises_are_in_the_models_units(tmp_path):
    premises = "IF NODE Tank DEPTH > 4\nAND NODE Tank VOLUME > 14000\nAND LINK Weir FLOW < 9"
    rules = f"RULE A\n{premises}\n{THROTTLE}"
    assert_same_settings(*on_both(tmp_path, with_rules(rules, units="CFS")))


def test_a_moment_is_met_once_and_the_higher_priority_wins(tmp_path):
    rules = """RULE Low
IF SIMULATION TIME = 0:47
THEN ORIFICE Gate SETTING = 0.8
AND WEIR Weir SETTING = 0.5
PRIORITY 1
RULE High
IF SIMULATION TIME = 0:47
THEN ORIFICE Gate SETTING = 0.4
PRIORITY 2"""
    swmm, twin = on_both(tmp_path, with_rules(rules))
    assert_same_settings(swmm, twin, exceptions=0)
    assert_same_settings(swmm, twin, "Weir", exceptions=0)


def test_timers(tmp_path):
    rules = """RULE Rest
IF PUMP Pump TIMEOPEN > 0:17
THEN PUMP Pump STATUS = OFF
RULE Work
IF PUMP Pump TIMECLOSED > 0:11
THEN PUMP Pump STATUS = ON"""
    assert_same_settings(*on_both(tmp_path, with_rules(rules)), "Pump")


@pytest.mark.parametrize(
    ("action", "extra"),
    [
        ("CURVE C", "[CURVES]\nC CONTROL 0 0.2 2 0.9"),
        ("CURVE C", "[CURVES]\nC CONTROL 0 0.2 2 0.9\n[OPTIONS]\nRULE_STEP 00:07:00"),
        ("TIMESERIES S", "[TIMESERIES]\nS 0 1 1 0.2 3 0.8"),
        ("PID -0.5 30 0", ""),
        ("PID -0.5 1 0", "[OPTIONS]\nRULE_STEP 00:05:00"),
    ],
)
def test_modulated_settings(tmp_path, action, extra):
    rules = f"RULE A\nIF NODE Tank DEPTH <> 1.2\nTHEN ORIFICE Gate SETTING = {action}"
    assert_same_settings(*on_both(tmp_path, with_rules(rules, extra)), tolerance=0.06)


def test_a_rule_shuts_a_conduit(tmp_path):
    rules = "RULE A\nIF SIMULATION TIME > 1.1\nTHEN CONDUIT Pipe STATUS = CLOSED"
    swmm, twin = on_both(tmp_path, with_rules(rules))
    assert_same_settings(swmm, twin, "Pipe")
    assert twin.link("Pipe")[-1] == 0


def test_an_owned_link_is_left_alone_and_the_others_are_not(tmp_path):
    rules = (
        "RULE A\nIF SIMULATION TIME > 1\nTHEN ORIFICE Gate SETTING = 0\nAND WEIR Weir SETTING = 0.5"
    )
    twin = run(write(tmp_path, with_rules(rules)), "twin", {"Gate": 0.7})
    assert twin.link("Gate", "current_setting")[-1] == 0.7
    assert twin.link("Weir", "current_setting")[-1] == 0.5


def test_rules_keep_their_time_after_a_late_start(tmp_path):
    path = write(tmp_path, with_rules(f"RULE A\nIF SIMULATION TIME > 1:42\n{THROTTLE}"))
    env = gym.make(
        "SWMM/Custom-v0",
        config=path,
        simulator="twin",
        watch_only=True,
        fixed_start="2026-06-01 01:00",
    )
    env.reset()
    settings = []
    for _ in range(10):
        env.step(env.action_space.sample())
        settings.append(env.unwrapped.engine.get_link_state("Gate")["current_setting"])
    assert settings == [1] * 8 + [0.3] * 2


def test_a_function_that_it_lacks_is_refused_by_name(tmp_path):
    rules = f"{NAMED}EXPRESSION Odd = ACOT(Level)\nRULE A\nIF Odd > 1\n{THROTTLE}"
    with pytest.raises(TwinError, match=r"the function ACOT in the expression Odd \(line \d+\)"):
        run(write(tmp_path, with_rules(rules)), "twin")


def test_a_gage_that_nothing_uses_stays_dry_for_rules(tmp_path):
    idle = "[RAINGAGES]\nIdle INTENSITY 0:15 1 TIMESERIES Rain"
    text = with_rules(f"RULE A\nIF GAGE Idle INTENSITY > 30\n{THROTTLE}", idle)
    for played in on_both(tmp_path, text):
        assert played.link("Gate", "current_setting").min() == 1
