import gymnasium as gym
import numpy as np
import pytest

from tests.networks import RAIN, RDII, constant, play, tanks

SETTING = {"default": ["setting"]}


def ponds(**keys):
    return gym.make("SWMM/Ponds-v0", **keys)


@pytest.mark.parametrize("seed", range(3))
def test_a_perfect_forecast_is_the_rain_that_then_falls(seed):
    played = play(ponds(forecast={"horizon_h": 1, "bins": 4}), seed=seed)
    fallen = np.array([info["rainfall_depth"] for info in played.infos] + [0] * 12)
    for step, observation in enumerate(played.of("south_gate")):
        coming = fallen[step + 1 : step + 13].reshape(4, 3).sum(axis=1) * 4
        assert observation[4:] == pytest.approx(coming, abs=1e-4)


def test_the_models_own_rain_is_forecast_by_gage(make):
    env = make(tanks(extra=RDII), forecast={"horizon_h": 1.5, "gages": ["second"]})
    assert env.feature_names["Gate"][4] == "forecast_0:Second"
    assert env.reset()[0]["Gate"][4:] == pytest.approx(RAIN)


def test_no_other_observation_reveals_rain_to_come(make):
    features = ["rainfall", "rainfall:Gage", "upstream_inflow", "upstream_depth", "total_flooding"]
    keys = {"observations": {"default": features}, "time_sync": {"decision_interval": 60}}
    usual = play(make(**keys))
    wetter = play(make(tanks().replace("Rain 0:30 60", "Rain 0:30 99"), **keys))
    assert np.array_equal(usual.of("Gate")[:30], wetter.of("Gate")[:30])
    assert usual.infos[:30] == wetter.infos[:30]
    assert wetter.of("Gate")[30, 0] == 99


def test_forecast_error_is_unbiased_and_grows_with_lead(make):
    steady = tanks().replace("INTENSITY 0:15", "INTENSITY 3:00").split("[TIMESERIES]")[0]
    env = make(steady + "[TIMESERIES]\nRain 0:00 10", forecast={"bins": 3, "error": 0.2})
    ratios = np.array([env.reset(seed=seed)[0]["Gate"][4:] / 10 for seed in range(300)])
    assert np.log(ratios).std(axis=0) == pytest.approx([0.1, 0.3, 0.5], rel=0.15)
    assert ratios.mean(axis=0) == pytest.approx(1, abs=0.1)


def test_timing_error_moves_the_rain(make):
    env = make(forecast={"horizon_h": 3, "bins": 36, "timing_error": 0.3})
    peaks = [env.reset(seed=seed)[0]["Gate"][4:].argmax() for seed in range(40)]
    assert min(peaks) < 6 < max(peaks)


def test_noise_has_the_given_size_and_agents_share_a_sensor(make):
    keys = {"time_sync": {"decision_interval": 10}}
    true, noisy = play(make(**keys)), play(make(sensor_noise={"depth": 0.05}, **keys), seed=0)
    errors = noisy.of("Gate") - true.of("Gate")
    assert errors.std(axis=0) == pytest.approx([0.05, 0.05, 0, 0], abs=0.004)
    assert abs(np.corrcoef(errors[:, 0], errors[:, 1])[0, 1]) < 0.1
    assert np.array_equal(noisy.of("Gate")[:, 0], noisy.of("Weir")[:, 0])
    assert np.array_equal(noisy.rewards, true.rewards)


def test_delay_is_in_seconds_and_spares_the_agents_own_setting(make):
    true, late = play(make()), play(make(sensor_delay=700))
    assert np.array_equal(late.of("Gate")[3:, 0], true.of("Gate")[:-3, 0])
    assert late.of("Gate")[0].tolist() == [0, 0, 0.5, 0]


def test_dropout_holds_the_last_reading(make):
    keys = {"time_sync": {"decision_interval": 10}}
    true = play(make(**keys)).of("Gate")[:, 1]
    seen = play(make(sensor_dropout=0.25, **keys), seed=0).of("Gate")[:, 1]
    lost = np.flatnonzero(seen != true)
    assert np.array_equal(seen[lost[lost > 0]], seen[lost[lost > 0] - 1])
    assert len(lost) / np.count_nonzero(np.diff(true)) == pytest.approx(0.25, abs=0.06)


def test_each_source_of_randomness_has_its_own_stream():
    noise, stuck = {"sensor_noise": {"depth": 0.1}}, {"stuck_actuators": {"per_day": 20}}
    both = play(ponds(**noise, **stuck, forecast={"error": 0.5}), seed=4)
    only_stuck = play(ponds(**stuck), seed=4)
    assert np.array_equal(both.depths, only_stuck.depths)
    errors = play(ponds(**noise), seed=4).of("north_gate") - play(ponds(), seed=4).of("north_gate")
    assert both.of("north_gate")[:, :4] - only_stuck.of("north_gate") == pytest.approx(
        errors, abs=1e-6
    )


@pytest.mark.parametrize("seconds", [60, 300])
def test_a_rate_limit_is_per_minute_at_any_interval(make, seconds):
    keys = {"observations": SETTING, "time_sync": {"decision_interval": seconds}}
    played = play(make(rate_limit={"Gate": 0.02}, **keys), 0)
    minutes = np.arange(1, len(played.rewards) + 1) * seconds / 60
    assert played.of("Gate")[:, 0] == pytest.approx(np.maximum(1 - 0.02 * minutes, 0), abs=1e-6)
    assert not played.of("Weir").any()


def test_a_stuck_actuator_keeps_its_setting_for_the_stated_share_of_time(make):
    faults = {"per_day": 48, "duration_h": 0.5, "agents": ["Gate"]}
    env, shares = make(stuck_actuators=faults, observations=SETTING), []
    for seed in range(30):
        played = play(env, lambda step: constant(env, step / 64), seed=seed)
        stuck = np.array([info["stuck_actuators"] for info in played.infos], bool)
        assert np.array_equal(np.diff(played.of("Gate")[:, 0], prepend=1) == 0, stuck)
        assert np.array_equal(played.of("Weir")[:, 0], np.arange(36) / 64)
        shares.append(stuck[12:].mean())
    assert np.mean(shares) == pytest.approx(0.5, abs=0.08)


def test_pumps_run_and_rest_for_their_least_times(make):
    env = make(safety={"min_run_s": 900, "min_rest_s": 600}, observations=SETTING, max_steps=8)
    played = play(env, lambda step: constant(env, [0, 1, 1, 0, 0, 0, 1, 1][step]))
    assert played.of("Pump")[:, 0].tolist() == [0, 0, 1, 1, 1, 0, 0, 1]
    assert [info["intervention_Pump"] for info in played.infos] == [0, 2, 0, 1, 1, 0, 2, 0]
    assert played.total("interventions") == 4


def test_a_high_level_forces_a_link_open(make):
    played = play(make(safety={"open_above": {"Gate": 1.0}}), 0.25)
    high = np.append([0.0], played.of("Gate")[:-1, 0]) > 1
    assert 0 < high.sum() < len(high)
    assert np.array_equal(played.of("Gate")[:, 2], np.where(high, 1, 0.25))
    assert [info["intervention_Gate"] for info in played.infos] == (3 * high).tolist()
