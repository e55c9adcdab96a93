import shutil

import gymnasium as gym
import numpy as np
import pytest

from swmm_gym import ConfigError, export_episode
from tests.networks import RDII, plain_run, play, reported, tanks, write

RULES = """[CONTROLS]
RULE R
IF NODE Well DEPTH > 1
THEN ORIFICE Gate SETTING = 0.2
AND WEIR Weir SETTING = 0.1
PRIORITY 5
"""
AGENTS = {"agents": {"Gate": {"link_id": "Gate"}, "Pump": {"link_id": "Pump"}}}


def replayed(env, folder):
    """Play random actions, and return that with plain PySWMM's run of the exported file alone."""
    env.action_space.seed(0)
    played = play(env, lambda step: env.action_space.sample(), seed=3)
    export_episode(env, folder / "episode.inp")
    (folder / "elsewhere").mkdir()
    depths, report = plain_run(shutil.move(folder / "episode.inp", folder / "elsewhere"))
    return played, depths, reported(report, "Flooding Loss") * 1000


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (tanks(extra=RULES), AGENTS),
        (tanks(extra=RULES, options="RULE_STEP 00:15:00"), {}),
        (tanks(extra=RULES), {"watch_only": True}),
        (
            tanks(extra=RDII),
            {"storms": {"depth_mm": 60, "duration_h": 2}, "initial_filling": [0, 1]},
        ),
        (tanks(), {"fixed_start": "2026-06-01 00:20", "warmup_steps": 1, "max_steps": 20}),
        (tanks().replace("0.65 NO 0", "0.65 NO 0.3"), {"rate_limit": 0.05}),
    ],
    ids=["rules", "rule step", "watch only", "storm", "late and short", "slow gate"],
)
def test_swmm_replays_an_exported_episode(make, tmp_path, text, keys):
    played, depths, flooded = replayed(make(text, history=True, **keys), tmp_path)
    assert flooded > 50
    assert played.total("flooding_volume") == pytest.approx(flooded, rel=0.01)
    assert played.depths[-2] == pytest.approx(depths[-2], abs=1e-3)


def test_file_rain_goes_inside_the_export(make, tmp_path):
    write(tmp_path, "".join(f"S 2026 6 1 0 {5 * i} {20 + i * 7}\n" for i in range(9)), "rain.dat")
    env = make(tanks().replace("0:15 1 TIMESERIES Rain", "0:05 1 FILE rain.dat S MM"), history=True)
    played, _, flooded = replayed(env, tmp_path)
    assert played.total("flooding_volume") == pytest.approx(flooded, rel=0.01)


def test_a_tidal_scenario_with_a_random_start_replays(tmp_path):
    played, _, flooded = replayed(
        gym.make("SWMM/Coastal-v0", history=True, storms={"depth_mm": 70}), tmp_path
    )
    assert played.total("flooding_volume") == pytest.approx(flooded, rel=0.01)
    assert flooded > 500


def test_a_hotstart_file_is_written_beside_the_export(make, tmp_path):
    warm = make(max_steps=9)
    play(warm)
    warm.unwrapped.engine.save_hotstart(tmp_path / "warm.hsf")
    env = make(history=True, hotstart_file=tmp_path / "warm.hsf")
    played = play(env)
    (tmp_path / "out").mkdir()
    export_episode(env, tmp_path / "out" / "episode.inp")
    assert np.allclose(plain_run(tmp_path / "out" / "episode.inp")[0][:-1], played.depths[:-1])


def test_export_needs_history_and_replaces_nothing(make, model):
    with pytest.raises(ConfigError, match="history=True"):
        export_episode(make(), "unwritten.inp")
    play(env := make(history=True))
    with pytest.raises(FileExistsError):
        export_episode(env, model)
    assert model.read_text() == tanks()
