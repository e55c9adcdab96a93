"""The dry-running cut-out. Expected volumes are the inflow, by arithmetic."""

import numpy as np
import pytest

from swmm_gym import export_episode
from tests.networks import FLOW_UNITS, plain_run, play, pumped_well, reported, write

JUNCTION, STORAGE = "[JUNCTIONS]\nWell 0 3", "[STORAGE]\nWell 0 3 0 FUNCTIONAL 0 0 10"
INFLOW, SECONDS = 0.005, 12 * 3600  # m³/s


def station(well=JUNCTION, curve="PUMP2 9 {q}", units="CMS", routing="DYNWAVE", pumps=2):
    """Pumps that can each lift three times the steady inflow, to an outfall each."""
    q = 1 / FLOW_UNITS[units]
    rows = ("Duty Well Works Lift OFF 1 0.4", "Assist Well River Lift OFF 1.4 0.4")[:pumps]
    return f"""[OPTIONS]
FLOW_UNITS {units}
FLOW_ROUTING {routing}
START_DATE 06/01/2026
END_DATE 06/01/2026
END_TIME 12:00
ROUTING_STEP 2
VARIABLE_STEP 0
{well}
[OUTFALLS]
Works 4 FREE NO
River 4 FREE NO
[PUMPS]
{chr(10).join(rows)}
[DWF]
Well FLOW {INFLOW * q}
[CURVES]
Lift {curve.format(q=3 * INFLOW * q)}
"""


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"well": STORAGE},
        {"well": STORAGE, "units": "GPM"},
        {"well": STORAGE, "routing": "KINWAVE"},
        {"curve": "PUMP1 5 {q}", "units": "LPS"},
        {"curve": "PUMP3 0 {q} 30 0"},
        {"curve": "PUMP5 0 {q} 30 0"},
        {"curve": "PUMP5 0 {q} 30 0", "pumps": 1},
    ],
    ids=str,
)
def test_pumps_lift_what_flows_into_their_well_and_no_more(make, keys):
    played = play(make(station(**keys)), 1)
    assert played.total("outflow_volume") == pytest.approx(INFLOW * SECONDS, rel=0.01)
    assert played.total("flooding_volume") == 0
    assert (played.of("Duty")[:, 3] == 1).all()  # the setting that it observes


def test_water_in_a_pipe_above_the_wells_level_is_not_counted_on(make):
    sewer = "[JUNCTIONS]\nInlet 1.5 2\n[CONDUITS]\nSewer Inlet Well 100 0.013 0 1\n"
    sewer += "[XSECTIONS]\nSewer CIRCULAR 0.6 0 0 0\n[DWF]\nInlet FLOW 0.045\n"
    text = station(curve="PUMP5 0 0.2 4 0.15 8 0").replace("STEP 2", "STEP 10") + sewer
    assert play(make(text), 1).total("outflow_volume") == pytest.approx(0.05 * SECONDS, rel=0.02)


def test_a_pump_of_the_models_own_counts_against_the_water(make):
    text = station(STORAGE).replace("OFF 1.4 0.4", "ON 0 0")
    played = play(make(text, agents={"Duty": {"link_id": "Duty"}}), 1)
    assert played.total("outflow_volume") == pytest.approx(INFLOW * SECONDS, rel=0.01)


def test_pumps_share_the_water_by_their_settings(make):
    env = make(station(STORAGE), overflow_outfalls=["River"])
    played = play(env, lambda step: {"Duty": 1, "Assist": 0.5})
    assert played.total("cost_overflow") == pytest.approx(INFLOW * SECONDS / 3, rel=0.03)


def test_a_setting_applies_again_within_the_decision_in_which_water_comes(make):
    """The wave needs both pumps, and would fill the well in two minutes with one."""
    wave = "[INFLOWS]\nWell FLOW Wave\n[TIMESERIES]\nWave 0 0 0:20 0 0:21 0.022 0:50 0.022 0:51 0"
    played = play(make(station() + wave, time_sync={"decision_interval": 3600}), 1)
    assert played.total("flooding_volume") == 0
    assert played.infos[0]["outflow_volume"] == pytest.approx(18 + 0.022 * 1800, rel=0.02)


def test_while_there_is_water_the_solver_runs_as_it_does_alone(make, tmp_path):
    text = station("[STORAGE]\nWell 0 3 3 FUNCTIONAL 0 0 400")
    bare = text.replace("OFF 1 0.4", "ON").replace("OFF 1.4 0.4", "ON")
    depths, _ = plain_run(write(tmp_path, bare))
    assert 0 < depths[-1, 0] < 0.5
    assert np.array_equal(play(make(text), 1).depths, depths)


@pytest.mark.parametrize("seed", range(12))
def test_random_settings_keep_the_balance_of_the_models_own_control(make, seed):
    rng = np.random.default_rng(seed)
    text, errors = pumped_well(rng, pumps=2 + seed % 2), []
    for watch_only in (True, False):
        env = make(text, watch_only=watch_only)
        play(env, lambda step, env=env: {agent: rng.uniform() for agent in env.action_space})
        errors.append(abs(env.unwrapped.engine.get_system_stats()["routing"]["routing_error"]))
    assert errors[1] < errors[0] + 2


def test_an_exported_episode_has_the_cut_outs(make, tmp_path):
    env = make(station(STORAGE), history=True)
    play(env, 1)
    export_episode(env, tmp_path / "episode.inp")
    _, report = plain_run(tmp_path / "episode.inp")
    assert reported(report, "External Outflow") * 1000 == pytest.approx(INFLOW * SECONDS, rel=0.01)


def test_applied_settings_are_kept_by_link_id_once_asked_for(make):
    env = make(station(STORAGE))
    simulator = env.unwrapped.engine.simulator
    play(env, 1)
    assert simulator.applied_settings() == {}
    simulator.record_settings()
    play(env, 1)
    applied = simulator.applied_settings()
    assert sorted(applied) == ["Assist", "Duty"]
    assert min(applied["Duty"].values()) < 1
    env.reset()
    assert simulator.applied_settings() == {}
