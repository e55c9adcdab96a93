"""The rain that the solver gets is the rain that we report, and is real."""

from datetime import datetime, timedelta

import gymnasium as gym
import numpy as np
import pytest

from swmm_gym import ModelError, RainError, SWMMEngine
from swmm_gym.model.episode import Episode
from swmm_gym.model.storm import Storm
from tests.networks import RDII, play, tanks, write

OWN_GAGE = "INTENSITY 0:15 1 TIMESERIES Rain"


def received(engine):
    return engine.get_system_stats()["runoff"]["rainfall"]


@pytest.mark.parametrize("interval", [1, 2, 7, 60, 3600])
@pytest.mark.parametrize("seed", range(3))
def test_the_solver_receives_a_storm_at_any_interval(tmp_path, interval, seed):
    rng = np.random.default_rng(seed)
    depths = rng.random((int(rng.integers(5, 40)), 1))
    depths[1:] *= rng.random(depths[1:].shape) < 0.5
    storm = Storm(np.tile(depths, 2), "mm", interval)
    start = datetime(2026, 6, 1) + timedelta(seconds=int(rng.integers(86400)))
    with SWMMEngine(write(tmp_path, tanks(extra=RDII))) as engine:
        engine.reset(Episode(start, start + timedelta(seconds=storm.seconds + 600), storm))
        engine.step(10**6)
        assert received(engine) == pytest.approx(depths.sum())
        assert engine.rain[None].depth(engine.elapsed) == pytest.approx(depths.sum())


def test_the_solver_receives_the_models_own_rain_of_one_second(make):
    tips = "\n".join(f"Tips 0:{minute}:{minute + 1} 0.2" for minute in range(30))
    env = make(tanks(extra=tips).replace(OWN_GAGE, "VOLUME 0:00:01 1 TIMESERIES Tips"))
    assert play(env).total("rainfall_depth") == pytest.approx(6)
    assert received(env.unwrapped.engine) == pytest.approx(6)


@pytest.mark.parametrize(
    ("gage", "extra"),
    [
        ("VOLUME 0:15 1 FILE gone.dat S1 MM", ""),
        ("VOLUME 0:15 1 FILE gone.dat S1 MM", "[FILES]\nUSE RAINFALL gone.rff"),
        ("VOLUME 0:15 1 TIMESERIES Gone", "Gone FILE gone.dat"),
    ],
)
def test_a_missing_rain_file_matters_only_if_its_rain_is_used(make, tmp_path, gage, extra):
    text = tanks(extra=extra).replace(OWN_GAGE, gage)
    record = write(tmp_path, "time,mm\n2024-01-01 00:00,9\n2024-01-01 01:00,3\n", "record.csv")
    for keys in ({"storms": {}}, {"rain_file": record, "rain_units": "mm"}):
        depths = play(make(text, **keys), seed=0).depths
        assert np.array_equal(depths, play(make(**keys), seed=0).depths)
    with pytest.raises(ModelError, match="cannot find the file 'gone"):
        make(text)


def with_noaa_file(folder, values, unit="IN"):
    lines = [f"{'STATION':18}{'DATE':15}HPCP", f"{'-' * 17} {'-' * 14} {'-' * 8}"]
    lines += [f"{'COOP:990417':18}20260601 {i + 1:02}:00 {x:20}" for i, x in enumerate(values)]
    write(folder, "\n".join(lines) + "\n", "noaa.txt")
    return write(folder, tanks().replace(OWN_GAGE, f"VOLUME 1:00 1 FILE noaa.txt 990417 {unit}"))


def test_a_noaa_file_in_inches_is_read(tmp_path):
    env = gym.make("SWMM/Custom-v0", config=with_noaa_file(tmp_path, ["0.10", "0.30", "0.08"]))
    assert play(env).total("rainfall_depth") == pytest.approx(0.48 * 25.4)


@pytest.mark.parametrize(
    ("values", "unit"),
    [(["2.54", "7.62", "2.03"], "IN"), (["2.5", "7.6", "2.0"], "IN"), (["12.19"], "MM")],
)
def test_a_noaa_file_in_mm_is_refused_unless_storms_replace_it(tmp_path, values, unit):
    path = with_noaa_file(tmp_path, values, unit)
    with pytest.raises(RainError, match=r"noaa\.txt was exported in mm.* 3\d\d mm of 12\.\d"):
        gym.make("SWMM/Custom-v0", config=path)
    gym.make("SWMM/Custom-v0", config=path, storms={})


def test_a_gages_file_with_more_than_ever_fell_is_refused(tmp_path):
    write(tmp_path, "S1 2026 6 1 0 0 20\nS1 2026 6 1 1 0 30\n", "rain.dat")
    path = write(tmp_path, tanks().replace(OWN_GAGE, "VOLUME 1:00 1 FILE rain.dat S1 IN"))
    with pytest.raises(
        RainError, match=r"line \d+: rain\.dat: .* 1,270 mm in 2 h, which is not rain"
    ):
        gym.make("SWMM/Custom-v0", config=path)


def test_a_gages_running_total_needs_the_cumulative_format(tmp_path):
    totals = [*range(1, 11), *[10] * 13]
    rows = [f"S1 2026 6 1 {hour} 0 {total}" for hour, total in enumerate(totals)]
    write(tmp_path, "\n".join(rows) + "\n", "rain.dat")
    text = tanks().replace(OWN_GAGE, "VOLUME 1:00 1 FILE rain.dat S1 MM")
    with pytest.raises(RainError, match=r"rain\.dat looks like a running total.*CUMULATIVE"):
        gym.make("SWMM/Custom-v0", config=write(tmp_path, text))
    text = text.replace("VOLUME 1:00", "CUMULATIVE 1:00")
    gym.make("SWMM/Custom-v0", config=write(tmp_path, text)).close()
