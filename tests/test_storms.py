from datetime import datetime, timedelta

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from swmm_gym import ConfigError, SWMMEnv
from swmm_gym.config.rain import Storms
from swmm_gym.storms.generator import generate, longest
from swmm_gym.storms.starts import split_starts
from tests.networks import RDII, constant, plain_run, play, tanks, write


def typed_in(text, form, columns, end):
    """Give each gage a five-minute series of its own, as a user would type it."""
    text = text.replace("END_TIME 03:00:00", f"END_TIME {end:%H:%M:%S}") + "\n[TIMESERIES]\n"
    for gage, values in zip(("Gage", "Second"), columns):
        text = text.replace(
            f"{gage} INTENSITY 0:15 1 TIMESERIES Rain", f"{gage} {form} 0:05 1 TIMESERIES S{gage}"
        )
        text += "".join(
            f"S{gage} 06/01/2026 {i // 12}:{i % 12 * 5:02} {x!r}\n" for i, x in enumerate(values)
        )
    return text


def record(folder, events, header="time,Gage (mm),Second (mm)"):
    """Write a five-minute record with an event at noon of each day."""
    rows = [[0.0] * header.count(",") for _ in range(288 * len(events))]
    for day, event in enumerate(events):
        rows[288 * day + 144 : 288 * day + 144 + len(event)] = event
    times = (datetime(2020, 3, 1) + timedelta(minutes=5 * i) for i in range(len(rows)))
    lines = (",".join(map(str, (time, *row))) for time, row in zip(times, rows))
    return write(folder, "\n".join([header, *lines]), "rain.csv")


@pytest.mark.parametrize("seed", range(3))
def test_a_generated_storm_is_bit_identical_to_one_typed_in(make, tmp_path, seed):
    env = make(tanks(extra=RDII), storms={"duration_h": [1, 3], "lead_h": [0, 1], "drain_h": 2})
    played, episode = play(env, 1, seed=seed), env.unwrapped.engine.episode
    text = typed_in(tanks(extra=RDII), "INTENSITY", episode.storm.values.T.tolist(), episode.end)
    expected, _ = plain_run(write(tmp_path, text))
    # Plain SWMM may round the period a second short, which shows in the last row alone.
    assert np.array_equal(played.depths[:-1], expected[:-1])
    assert played.infos[-1]["elapsed_time"] == 300 * len(expected)


@pytest.mark.parametrize(
    ("units", "unit", "form"),
    [("CMS", "mm", "VOLUME"), ("CMS", "mm/h", "INTENSITY"), ("CFS", "in", "VOLUME")],
)
def test_a_recorded_storm_is_bit_identical_to_one_typed_in(make, tmp_path, units, unit, form):
    scale = {"mm": 1, "mm/h": 12, "in": 0.04}[unit]
    event = (np.array([[1.3, 0], [4.1, 0.7], [0, 0], [2.9, 3.3], [0.1, 1.7]]) * scale).round(3)
    rain = record(tmp_path, [event.tolist()], f"time,Gage ({unit}),Second ({unit})")
    env = make(tanks(units, extra=RDII), rain_file=rain, events={"drain_h": 2})
    text = typed_in(tanks(units, extra=RDII), form, event.T.tolist(), datetime(2026, 6, 1, 2, 25))
    assert np.array_equal(play(env, 1).depths[:-1], plain_run(write(tmp_path, text))[0][:-1])


@pytest.mark.parametrize("units", ["CMS", "CFS"])
def test_rainfall_depth_sums_to_the_storms_depth_and_the_solvers(make, units):
    env = make(
        tanks(units, extra=RDII), storms={"depth_mm": 37, "duration_h": [1, 4], "drain_h": 1}
    )
    assert play(env, seed=1).total("rainfall_depth") == pytest.approx(37)
    assert env.unwrapped.engine.get_system_stats()["runoff"]["rainfall"] == pytest.approx(37)


def test_generated_storms_keep_to_their_ranges_and_vary():
    settings = Storms(depth_mm=(10, 60), duration_h=(1, 12), lead_h=(0, 2))
    shares, rng = np.array([0.7, 0.3]), np.random.default_rng(0)
    storms = [generate(settings, shares, rng) for _ in range(200)]
    depths = np.array([storm.depths.sum(axis=0) for storm in storms])
    assert 10 <= (depths @ shares).min() < 13 < 57 < (depths @ shares).max() <= 60
    wet_hours = [np.count_nonzero(storm.values[:, 0]) / 12 for storm in storms]
    assert 1 <= min(wet_hours) < 1.5 < 11.5 < max(wet_hours) <= 12
    assert np.log(depths[:, 0] / depths[:, 1]).std() == pytest.approx(0.3 * 2**0.5, rel=0.15)
    assert all(storm.values.min() >= 0 and storm.seconds <= longest(settings) for storm in storms)
    peaks = [storm.values[storm.values[:, 0] > 0, 0] for storm in storms]
    assert np.std([values.argmax() / len(values) for values in peaks]) > 0.2


def test_a_chicago_storm_holds_the_idf_depth_in_every_window_round_its_peak():
    settings = Storms(duration_h=4, idf={"a": 900, "b": 8, "c": 0.8, "peak_position": 0.25})
    depths = generate(settings, np.array([0.5, 0.5]), np.random.default_rng(0)).depths
    assert np.array_equal(depths[:, 0], depths[:, 1])
    for before in (1, 3, 12):
        minutes = 20 * before
        window = depths[12 - before : 12 + 3 * before, 0].sum()
        assert window == pytest.approx(900 / (minutes + 8) ** 0.8 * minutes / 60)


def storm_of(env, **reset):
    env.reset(**reset)
    return env.unwrapped.engine.episode.storm.values.tobytes()


def test_splits_are_disjoint_and_a_number_always_means_the_same_storm():
    train, test = SWMMEnv("ponds"), SWMMEnv("ponds", split="test")
    storms = [
        storm_of(env, seed=9, options={"storm": k}) for env in (train, test) for k in range(30)
    ]
    assert len(set(storms)) == 60
    varied = SWMMEnv("ponds", initial_filling=[0, 1], random_start=True)
    assert storm_of(varied, seed=1, options={"storm": 7}) == storms[7]
    varied.set_mode("deploy")
    assert storm_of(varied, options={"storm": 7}) == storms[37]
    assert storm_of(train, seed=3) == storm_of(train, seed=3) != storm_of(train)


def test_the_first_test_storm_of_ponds_never_changes():
    """Scores compare between releases only while this holds; if not, bump the env's version."""
    played = play(gym.make("SWMM/Ponds-v0", split="test"), options={"storm": 0})
    assert (len(played.rewards), played.total("rainfall_depth")) == pytest.approx((122, 25.2300656))


def test_a_record_splits_into_events_that_stay_in_their_split_as_it_grows(make, tmp_path):
    def depths(days, split):
        events = [[[day + 3.0] * 2] for day in range(days)]
        env = make(
            tanks(extra=RDII),
            rain_file=record(tmp_path, events),
            split=split,
            events={"drain_h": 1},
        )
        count = env.unwrapped.scenario.episodes.count(split)
        episodes = [play(env, options={"storm": k}) for k in range(count)]
        assert {len(episode.rewards) for episode in episodes} == {13}
        with pytest.raises(ConfigError, match="no storm"):
            env.reset(options={"storm": count})
        return [round(episode.total("rainfall_depth")) for episode in episodes]

    assert (depths(4, "train"), depths(4, "test")) == ([3, 5, 6], [4])
    assert (depths(8, "train"), depths(8, "test")) == ([3, 5, 6, 7, 8, 10], [4, 9])
    with pytest.raises(ConfigError, match="none for the test split"):
        depths(1, "test")


def test_an_event_inside_the_models_period_is_played_on_its_own_date(make, tmp_path):
    rain = record(tmp_path, [[[5.0, 5.0]]])
    text = tanks(extra=RDII).replace("START_DATE 06/01/2026", "START_DATE 01/01/2020")
    for model, start in (
        (text, datetime(2020, 3, 1, 12)),
        (tanks(extra=RDII), datetime(2026, 6, 1)),
    ):
        env = make(model, rain_file=rain)
        env.reset()
        assert env.unwrapped.engine.get_current_time() == start


def test_rain_that_the_model_would_ignore_is_refused(make):
    with pytest.raises(ConfigError, match="IGNORE_RAINFALL"):
        make(tanks(options="IGNORE_RAINFALL YES"), storms={})


def test_initial_filling_is_drawn_for_each_storage_unit(make):
    env = make(
        initial_filling=[0.2, 0.6], observations={"default": ["upstream_depth"]}, flatten=True
    )
    depths = np.array([env.reset(seed=seed)[0][:2] for seed in range(60)])
    assert 0.4 <= depths.min() < 0.5 < 1.1 < depths.max() <= 1.2
    assert (depths[:, 0] != depths[:, 1]).all()


def test_a_random_start_leaves_room_for_the_episode_and_keeps_undated_rain_in_step(make):
    whole, env, starts = play(make()), make(random_start=True, episode_length=30), set()
    for seed in range(40):
        env.unwrapped.set_mode("deploy" if seed % 4 == 0 else "train")
        played = play(env, seed=seed)
        start = (env.unwrapped.engine.episode.start - datetime(2026, 6, 1)).seconds // 300
        assert played.of("Gate")[:, 3] == pytest.approx(whole.of("Gate")[start : start + 30, 3])
        starts.add(start)
    assert starts == set(range(7))


@pytest.mark.parametrize("seed", range(30))
def test_random_starts_of_the_two_splits_share_no_time_or_say_so(seed):
    rng = np.random.default_rng(seed)
    steps, grid = int(rng.integers(1, 30)), 300
    period = grid * int(rng.integers(steps + 1, 40 * steps + 2))
    starts, apart = split_starts(period, steps * grid, grid)
    train, test = ({x + grid * k for x in starts[s] for k in range(steps)} for s in starts)
    assert train and test and max(train | test) < period
    assert not set(starts["train"]) & set(starts["test"])
    assert not (apart and train & test)
    assert apart or period < 6 * (steps + 3) * grid


@pytest.mark.parametrize(("max_steps", "apart"), [(2, True), (20, False), (None, False)])
def test_random_starts_on_the_models_own_rain_are_split(make, max_steps, apart):
    def starts(split):
        env = make(random_start=True, max_steps=max_steps, split=split).unwrapped
        assert env.scenario.episodes.test_is_unseen == apart
        return {env.reset(seed=seed) and env.engine.get_current_time() for seed in range(40)}

    train, test = starts("train"), starts("test")
    assert min(len(train), len(test)) > 2
    assert not train & test


@pytest.mark.parametrize(
    ("points", "keys", "hours_of_inflow"),
    [
        ("0:00 0.5 3:00 0.5", {}, 12),
        ("06/01/2026 0:00 0.5 2:59 0.5", {}, 12),
        ("0:00 0.5 3:00 0.5", {"fixed_start": "2026-05-31 20:00"}, 12),
        ("0:00 0.5 3:00 0.5", {"fixed_start": "2026-07-01 00:00"}, 12),
        ("0:00 0.5 2:00 0.5", {}, 2),  # it stops in the model's own run as well
    ],
)
def test_an_inflow_series_that_a_storm_outlasts_goes_on(make, points, keys, hours_of_inflow):
    text = tanks(extra=f"Base {points}\n[INFLOWS]\nTank FLOW Base")
    env = make(text, storms={"duration_h": 6, "drain_h": 6}, **keys)
    play(env, seed=0)
    inflow = env.unwrapped.engine.get_system_stats()["routing"]["external_inflow"]
    assert inflow == pytest.approx(0.5 * 3600 * hours_of_inflow, rel=0.005)


def test_a_random_start_goes_by_the_envs_own_step(model):
    env = SWMMEnv(model, random_start=True, max_steps=100)  # of 10 s each
    assert len({env.reset(seed=seed) and env.engine.get_current_time() for seed in range(20)}) > 5


def test_continuous_control_carries_the_simulation_and_its_wrappers_on(make):
    field = {
        "sensor_delay": 600,
        "sensor_noise": {"depth": 0.1},
        "stuck_actuators": {"per_day": 30},
    }
    whole = play(make(**field), seed=2)
    env = make(continuous_control=True, max_steps=12, **field)
    parts = [play(env, seed=2), play(env), play(env)]
    assert np.array_equal(np.concatenate([part.of("Gate") for part in parts]), whole.of("Gate"))
    assert env.reset()[1]["elapsed_time"] == 0  # the period was over
    last = play(env, seed=2).of("Gate")[-1]
    observation, info = env.reset()
    assert (info["elapsed_time"], observation["Gate"].tolist()) == (3600, last.tolist())
    for _ in range(12):
        env.step(constant(env))
    assert env.reset(seed=2)[1]["elapsed_time"] == 0


def test_history_records_every_step_as_a_frame_or_csv(make, tmp_path):
    env = make(tanks().replace("Gate", "=Gate"), history=True, rate_limit=0.05, max_steps=10)
    play(env)
    played, history = play(env), env.get_wrapper_attr("history")
    history.to_csv(tmp_path / "history.csv")
    frame = pd.read_csv(tmp_path / "history.csv")
    assert frame.shape == history.to_frame().shape
    assert not any(column.startswith("=") for column in frame)
    second = frame[(frame.episode == 1) & (frame.step > 0)]
    assert second.reward.to_numpy() == pytest.approx(played.rewards)
    assert second["setting:=Gate"].tolist()[:3] == [0.75, 0.5, 0.5]
    assert second["obs:Pump:flow"].to_numpy() == pytest.approx(played.of("Pump")[:, 2])
    history.clear()
    assert history.to_frame().empty


def test_a_change_of_mode_in_mid_episode_ends_the_carrying_on(make):
    env = make(storms={}, continuous_control=True, max_steps=1)
    env.reset()
    env.set_mode("deploy")
    env.step(constant(env))
    assert env.reset()[1]["elapsed_time"] == 0


def test_a_recorded_storm_meets_new_levels_in_training_but_not_in_tests(make, tmp_path):
    rain = record(tmp_path, [[[5.0, 5.0]]] * 2)
    for split, distinct in (("train", 9), ("test", 1)):
        env = make(tanks(extra=RDII), rain_file=rain, initial_filling=[0, 1], split=split)
        assert len({env.reset(seed=seed)[0]["Gate"][0] for seed in range(9)}) == distinct
    assert SWMMEnv(env.unwrapped.config, storms={}).scenario.config.rain_file is None


@pytest.mark.parametrize("options", [{"Storm": 3}, {"storms": 3}, {"storm": 3, "split": "test"}])
def test_a_slip_in_resets_options_is_refused(options):
    for env in (gym.make("SWMM/Ponds-v0"), gym.make_vec("SWMM/Ponds-v0", 2)):
        with pytest.raises(ConfigError, match="takes the option 'storm'"):
            env.reset(options=options)
