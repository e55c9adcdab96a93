"""The working copy behaves as the user's file does in plain PySWMM, but for the agents' links."""

import re
from datetime import datetime, timedelta

import numpy as np
import pyswmm
import pytest

from swmm_gym import SWMMEngine
from swmm_gym.model.episode import Episode
from swmm_gym.model.working_copy import working_copy
from tests.networks import constant, plain_run, play, tanks, write

START = datetime(2026, 6, 1)
KINDS = {"Gate": "ORIFICE", "Pump": "PUMP", "Weir": "WEIR", "Valve": "OUTLET"}
RULED = """[OUTLETS]
Valve Tank Well 0 FUNCTIONAL/DEPTH 0.05 0.5 NO
[CURVES]
Opening CONTROL 0 0.1 1 0.6 2 0.9
[TIMESERIES]
Plan 0 0.2 1 0.9 2 0.1 3 0.7
[CONTROLS]
VARIABLE Level = NODE Tank DEPTH
VARIABLE Sump = NODE Well DEPTH
EXPRESSION Gap = Level - Sump / 2
"""


def owning(path, *links, **keys):
    return SWMMEngine(path, {"agents": {link: {"link_id": link} for link in links}, **keys})


def depths(engine):
    return [node.depth for node in pyswmm.Nodes(engine.simulation)]


def random_rules(rng):
    """Return a few rules that use every kind of premise and action."""

    def premise():
        link = rng.choice(["ORIFICE Gate", "PUMP Pump", "WEIR Weir"])
        subject = rng.choice(["NODE Tank DEPTH", "Level", "Sump", "Gap", "SIMULATION TIME"])
        subject = subject if rng.random() < 0.8 else f"{link} SETTING"
        return f"{subject} {rng.choice(['<', '>'])} {rng.uniform(0.1, 1.5):.2f}"

    def actions(first):
        for number, link in enumerate(rng.choice(list(KINDS), rng.integers(1, 4))):
            how = [f"{rng.random():.2f}", "CURVE Opening", "TIMESERIES Plan", "PID -0.2 5 0"]
            action = f"SETTING = {rng.choice(how)}"
            if link == "Pump" and rng.random() < 0.5:
                action = f"STATUS = {rng.choice(['ON', 'OFF'])}"
            yield f"{'AND' if number else first} {KINDS[link]} {link} {action}"

    lines = []
    for number in range(rng.integers(2, 6)):
        lines += [f"RULE R{number}", f"IF {premise()}"]
        lines += [f"{rng.choice(['AND', 'OR'])} {premise()}" for _ in range(rng.integers(3))]
        lines += actions("THEN")
        lines += actions("ELSE") if rng.random() < 0.6 else []
        lines += [f"PRIORITY {rng.integers(5)}"] if rng.random() < 0.6 else []
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(40))
def test_owning_a_link_leaves_the_others_to_their_rules(tmp_path, seed):
    """The reference is the same rules with each action on the link replaced by the agent's."""
    rng = np.random.default_rng(seed)
    rules, link, setting = random_rules(rng), str(rng.choice(list(KINDS))), rng.integers(9) / 8
    text = tanks(extra=RULED + (rules.lower() if seed % 4 == 0 else rules))
    own_depths = text.replace("Lift ON 0 0", "Lift ON 1 0.4")
    same = re.sub(rf"(?im)^(\w+ \w+ {link}) \w+ = .*", rf"\1 SETTING = {setting}", rules)
    reference = tanks(extra=RULED + same)
    if link != "Pump":
        reference = reference.replace("Lift ON 0 0", "Lift ON 1 0.4")
    with pyswmm.Simulation(str(write(tmp_path, reference, "plain.inp"))) as plain:
        # Both begin at the setting, or premises would see it one routing step apart.
        links, nodes = pyswmm.Links(plain), list(pyswmm.Nodes(plain))
        plain.step_advance(300)
        plain.start()
        links[link].target_setting = setting
        with owning(write(tmp_path, own_depths), link) as engine:
            engine.apply_action(link, setting)
            for _ in plain:
                engine.step()
                assert depths(engine) == [node.depth for node in nodes]
                ours = {name: engine.get_link_state(name)["current_setting"] for name in KINDS}
                assert ours == {name: links[name].current_setting for name in KINDS}
                assert ours[link] == setting
            assert engine.elapsed == 10500


@pytest.mark.parametrize("seed", range(10))
def test_owned_links_obey_whatever_the_rules_say(tmp_path, seed):
    rng = np.random.default_rng([1, seed])
    text = tanks(options=f"RULE_STEP 0:0{seed % 3}:00", extra=RULED + random_rules(rng))
    with owning(write(tmp_path, text.replace("Lift ON 0 0", "Lift OFF 1 0.4")), *KINDS) as engine:
        while not engine.is_ended():
            wanted = dict(zip(KINDS, rng.integers(5, size=4) / 4))
            for link, setting in wanted.items():
                engine.apply_action(link, setting)
            engine.step()
            assert {k: engine.get_link_state(k)["current_setting"] for k in KINDS} == wanted


def test_a_premise_that_divides_by_zero_spares_an_owned_link(tmp_path):
    rules = """[CONTROLS]
VARIABLE S = WEIR Weir FLOW
EXPRESSION Ratio = 1 / S
RULE R
IF Ratio > 2
THEN PUMP Pump STATUS = OFF
"""
    expected = plain_run(write(tmp_path, name="plain.inp"), lambda _: {"Pump": 0.5})[0]
    with owning(write(tmp_path, tanks(extra=rules)), "Pump") as engine:
        engine.apply_action("Pump", 0.5)
        engine.step(3600)
        assert depths(engine) == expected[11].tolist()


def test_a_working_copy_can_be_a_model_itself(tmp_path):
    rule = "RULE R\nIF Level >= 0\nTHEN PUMP Pump STATUS = OFF\nPRIORITY 1e18"
    source = owning(write(tmp_path, tanks(extra=RULED + rule)), "Pump").model.source
    copy = working_copy(source, ["Pump"]).text
    with owning(write(tmp_path, copy + "[TIMESERIES]\nRain 0 1", "copy.inp"), "Pump") as engine:
        engine.apply_action("Pump", 0.5)
        engine.step()
        assert engine.get_link_state("Pump")["current_setting"] == 0.5


def series(rng, name, form, values, step):
    """Write points from a day before the start; undated ones cannot, and begin with it."""
    rows = []
    for number, value in enumerate(values):
        minutes = number * step
        moment = START + timedelta(days=-1, minutes=minutes)
        new_day = not rows or moment.hour * 60 + moment.minute < step
        time = {
            "dated": f"{moment:%m/%d/%Y %H:%M}",
            "dated once a day": f"{moment:%m/%d/%Y %H:%M}" if new_day else f"{moment:%H:%M}",
            "undated": f"{minutes // 60}:{minutes % 60:02}",
            "hours": f"{minutes / 60}",
        }[form]
        joined = rows and len(rows[-1]) < 100 and rng.random() < 0.5
        rows.append(f"{rows.pop() if joined else name} {time} {value:.3f}")
    return "\n".join(rows) + "\n"


USES = """[INFLOWS]
Well FLOW Inflow
[TEMPERATURE]
TIMESERIES Air
[EVAPORATION]
TIMESERIES Drying
[SNOWPACKS]
Pack IMPERVIOUS 0.1 0.2 0 0.1 20 0 0
Pack PERVIOUS 0.1 0.2 0 0.1 20 0 0
[CONTROLS]
RULE Planned
IF NODE Tank DEPTH >= 0
THEN ORIFICE Gate SETTING = TIMESERIES Plan
"""
EXTRAS = (
    "",
    "[HYDROGRAPHS]\nUH Gage\nUH ALL SHORT 0.2 0.5 2\n[RDII]\nWell UH 5\n",
    "[ADJUSTMENTS]\nRAINFALL 1 1 1 1 0.5 1.5 1 1 1 1 1 1\n",
)


@pytest.mark.parametrize("extra", EXTRAS, ids=["plain", "RDII", "adjusted"])
@pytest.mark.parametrize("form", ["dated", "dated once a day", "undated", "hours"])
@pytest.mark.parametrize("kind", ["INTENSITY", "VOLUME", "CUMULATIVE"])
def test_trimmed_series_equal_whole_ones(tmp_path, kind, form, extra):
    rng = np.random.default_rng(list(f"{kind}{form}{extra}".encode()))
    rain = rng.uniform(1, 8, 240) * (rng.random(240) < 0.3)
    rain[[6, 102]] = 5
    points = series(rng, "Own", form, rain.cumsum() % 40 if kind[0] == "C" else rain, 15)
    ranges = {"Inflow": (0, 0.1), "Stage": (8, 11), "Air": (-5, 9), "Drying": (0, 9)}
    for name, (low, high) in (ranges | {"Plan": (0, 1)}).items():
        points += series(rng, name, form, rng.uniform(low, high, 80), int(rng.choice([45, 60])))
    options = f"START_TIME 00:{rng.choice([0, 7, 15]):02}\nEND_TIME 06:00\nDRY_STEP 04:00:00"
    text = tanks(options=options, extra=points + USES + extra)
    text = text.replace("INTENSITY 0:15 1 TIMESERIES Rain", f"{kind} 0:15 1 TIMESERIES Own")
    text = text.replace("Brook 8 FREE", "Brook 8 TIMESERIES Stage")
    path = write(tmp_path, text.replace("70 400 1 0", "70 400 1 0 Pack"))
    with SWMMEngine(path, {"watch_only": True}) as engine:
        ours = []
        while not engine.is_ended():
            engine.step()
            ours.append(depths(engine))
        fallen = engine.get_system_stats()["runoff"]["rainfall"]
        assert engine.rain[None].depth(engine.elapsed) == pytest.approx(fallen, abs=0.01)
    assert np.array_equal(ours, plain_run(path)[0])


TIMED = {
    "tide": ("Brook", "[CURVES]\nTide TIDAL 1 8.2 7 9.5\nTide 13 8.4 19 9.9 24 8.6"),
    "undated stage": ("Brook", "Stage 0 8.1 10 9.9\nStage 30:00 8.3 60 9"),
    "premise": ("Gate", "RULE R\nIF SIMULATION TIME > {}"),
    "named premise": ("Gate", "VARIABLE Clock = SIMULATION TIME\nRULE R\nIF clock > {}"),
    "expression": (
        "Gate",
        "VARIABLE Clock = SIMULATION TIME\nEXPRESSION Hours = 24*Clock\nRULE R\nIF Hours > {}",
    ),
}


@pytest.mark.parametrize("hours", [0.25, 5.5, 26])
@pytest.mark.parametrize("timed", TIMED)
def test_a_moved_start_keeps_in_step(tmp_path, make, timed, hours):
    """What depends on time alone must equal the whole run's at the same moment."""
    element, rows = TIMED[timed]
    if element == "Gate":
        actions = "THEN ORIFICE Gate SETTING = 0.2\nELSE ORIFICE Gate SETTING = 0.7"
        moment = f"{hours + 0.53}".removeprefix("0")
        rows = f"[CONTROLS]\n{rows.format(moment)}\n{actions}"
    text = tanks(options="START_TIME 02:00\nEND_DATE 06/03/2026\nROUTING_STEP 30", extra=rows)
    boundary = {"tide": "TIDAL Tide", "undated stage": "TIMESERIES Stage"}.get(timed, "FREE")
    text = text.replace("Brook 8 FREE", f"Brook 8 {boundary}")

    def reading(simulation):
        if element == "Gate":
            return pyswmm.Links(simulation)["Gate"].current_setting
        return pyswmm.Nodes(simulation)["Brook"].depth

    with pyswmm.Simulation(str(write(tmp_path, text))) as plain:
        plain.step_advance(900)
        whole = [reading(plain) for _ in plain][round(hours * 4) :]
    start = START + timedelta(hours=2 + hours)
    env = make(text, watch_only=True, fixed_start=start, time_sync={"decision_interval": 900})
    env.reset()
    moved = []
    for _ in whole:
        env.step(constant(env))
        moved.append(reading(env.unwrapped.engine.simulation))
    assert np.ptp(whole) > 0.1
    assert moved == pytest.approx(whole, abs=1e-6)


def test_a_moved_start_keeps_the_climate_file_in_step(tmp_path):
    write(tmp_path, "".join(f"S 2020 1 {day} 20 10 {day}\n" for day in range(1, 9)), "climate.dat")
    extra = "[TEMPERATURE]\nFILE climate.dat 01/02/2020\n[EVAPORATION]\nFILE" + " 1" * 12
    text = tanks(
        options="END_DATE 06/05/2026", extra=extra + "\n[TIMESERIES]\nRain 06/03/2026 0:00 10"
    )

    def evaporated(text, episode=None):
        engine = SWMMEngine(write(tmp_path, text), {"watch_only": True})
        with engine:
            engine.reset(episode)
            engine.step(3600)
            return engine.get_system_stats()["runoff"]["evaporation"]

    by_hand = text.replace("01/02/2020", "01/04/2020").replace(
        "START_DATE 06/01", "START_DATE 06/03"
    )
    expected = evaporated(re.sub(r"Rain \d:.*", "", by_hand))
    moved = evaporated(text, Episode(datetime(2026, 6, 3), datetime(2026, 6, 5, 3)))
    assert moved == pytest.approx(expected) != 0


def test_a_moved_start_meets_the_rain_of_its_time(make):
    played = play(make(fixed_start=START + timedelta(minutes=35)))
    assert played.total("rainfall_depth") == pytest.approx(60 / 6 + 40 / 4 + 10 / 4)
    assert played.infos[-1]["elapsed_time"] == 145 * 60


@pytest.mark.parametrize("close_hours", [0.02, 0.25, 0.9])
def test_an_orifice_travels_as_under_a_rule(tmp_path, make, close_hours):
    text = tanks().replace("0.65 NO 0", f"0.65 NO {close_hours}")
    rule = """[CONTROLS]
RULE Shut
IF SIMULATION TIME > 0:29:55
AND SIMULATION TIME < 1:04:55
THEN ORIFICE Gate SETTING = 0.125
ELSE ORIFICE Gate SETTING = 1
"""
    env = make(text, agents={"Gate": {"link_id": "Gate"}})
    played = play(env, lambda step: {"Gate": np.float32([0.125 if 6 <= step < 13 else 1])})
    assert played.depths == pytest.approx(plain_run(write(tmp_path, text + rule))[0], abs=1e-6)
    assert played.of("Gate")[6, 2] == pytest.approx(max(1 - 300 / 3600 / close_hours, 0.125))
