"""Everything above the simulator works on the twin, and its caches keep their promises."""

import copy
import os
import pickle
import subprocess
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

import swmm_gym
from swmm_gym.simulator.twin import inflow_cache, inflows
from swmm_gym.storms.episodes import TWIN_POOL
from tests.networks import tanks, write
from tests.twins import HEADER, steps

BUNDLED = ["ponds", "pump_station", "combined_sewer", "coastal", "city"]
WRAPPED = {
    "rate_limit": 0.3,
    "sensor_noise": {"upstream_head": 0.02},
    "sensor_delay": 300,
    "forecast": {},
    "history": True,
    "initial_filling": [0, 0.5],
    "normalization": {"method": "running"},
    "flatten": True,
}


def twin(name="pump_station", **keys):
    return gym.make("SWMM/Custom-v0", config=name, simulator="twin", **keys)


def rewards(env, steps=70, **reset):
    env.reset(**reset)
    env.action_space.seed(0)
    return [env.step(env.action_space.sample())[1] for _ in range(steps)]


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """Start with empty caches, and list the runs of the hydrology."""
    started, run = [], inflows.run_hydrology
    monkeypatch.setenv("SWMM_GYM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(inflows, "CACHE", inflow_cache.InflowCache())
    monkeypatch.setattr(inflows, "run_hydrology", lambda *args: started.append(args) or run(*args))
    return started


@pytest.mark.parametrize("name", BUNDLED)
def test_it_agrees_with_swmm_on_the_bundled_scenarios(name):
    check = swmm_gym.check_twin(name, storms=1, progress=False)
    assert check.agrees
    swmm_cost, twin_cost = check.costs["total"]
    assert twin_cost == pytest.approx(swmm_cost, rel=0.1, abs=0.005 * check.plays[0].swmm.water)
    assert check.plays[0].twin.depths.tolist() != check.plays[0].swmm.depths.tolist()


@pytest.mark.parametrize("name", ["ponds", "combined_sewer", "coastal"])
def test_every_depth_that_a_policy_could_read_agrees_also_at_outfalls(name):
    check = swmm_gym.check_twin(name, storms=1, progress=False)
    assert max(check.worst_nodes.values()) < 0.03


def test_the_checkers_of_gymnasium_and_pettingzoo_pass():
    check_env(twin(flatten=True).unwrapped, skip_render_check=True)
    parallel_api_test(swmm_gym.wrappers.PettingZooSplit(twin(), local_reward=1), 200)


@pytest.mark.parametrize("name", ["coastal", "combined_sewer"])
def test_episodes_are_the_same_after_any_history_in_a_copy_and_from_the_disk(
    name, runs, monkeypatch
):
    env = twin(name)
    first = rewards(env, seed=3)
    assert any(first)
    assert rewards(env, seed=4) != first
    assert rewards(env, seed=3) == first
    assert rewards(copy.deepcopy(env), seed=3) == first
    monkeypatch.setattr(inflows, "CACHE", inflow_cache.InflowCache())
    assert rewards(pickle.loads(pickle.dumps(env)), seed=3) == first
    assert len(runs) == 2


def test_another_process_gives_the_same_episode_and_neither_compiles_nor_runs_the_hydrology(runs):
    here = rewards(twin(), seed=3)
    script = """
from swmm_gym.simulator.twin import inflows
from tests.test_twin_env import rewards, twin
inflows.run_hydrology = None
print(rewards(twin(), seed=3))
"""
    there = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert there.stdout.strip() == str(here)
    assert "Compiling" not in there.stderr


def test_the_vector_env_equals_separate_envs():
    envs = gym.make_vec("SWMM/Coastal-v0", 3, simulator="twin", flatten=True)
    envs.reset(seed=5)
    actions = np.random.default_rng(0).random((60, *envs.action_space.shape), np.float32)
    together = np.array([envs.step(action)[1] for action in actions])
    for number in range(3):
        env = twin("coastal", flatten=True)
        env.reset(seed=5 + number)
        assert [env.step(action[number])[1] for action in actions] == together[:, number].tolist()
    assert together.any()


@pytest.mark.parametrize("keys", [{"flatten": True}, WRAPPED], ids=["plain", "wrapped"])
def test_lookahead_is_exact_without_a_fork_also_across_blocks_of_inflows(keys, runs, monkeypatch):
    env = twin("coastal", **keys)
    rewards(env, 60, seed=1)
    monkeypatch.delattr(os, "fork", raising=False)
    plans = np.random.default_rng(0).random((2, 30, *env.action_space.shape), np.float32)
    foreseen = swmm_gym.lookahead(env, plans)
    assert foreseen[0] != foreseen[1]
    assert sum(env.step(action)[1] for action in plans[0]) == foreseen[0]


def test_pictures_and_an_export_that_swmm_replays(tmp_path):
    env = twin(render_mode="rgb_array", history=True)
    total = sum(rewards(env, 60, seed=0))
    assert env.render().std() > 0
    swmm_gym.export_episode(env, tmp_path / "episode.inp")
    replay = gym.make(
        "SWMM/PumpStation-v0", inp_file=tmp_path / "episode.inp", storms=None, watch_only=True
    )
    assert sum(rewards(replay, 60)) == pytest.approx(total, rel=0.1)


def test_what_only_swmm_has_says_so(tmp_path):
    env = twin()
    env.reset()
    with pytest.raises(NotImplementedError, match="needs SWMM"):
        env.unwrapped.engine.save_hotstart(tmp_path / "state.hsf")


def test_evaluate_is_judged_by_swmm_unless_told_otherwise():
    config = swmm_gym.load_config("ponds") | {"simulator": "twin"}
    keys = {"policies": "open", "episodes": 1, "workers": 1, "progress": False}
    judged = swmm_gym.evaluate(config, **keys)
    assert judged.summary("open") == swmm_gym.evaluate("ponds", **keys).summary("open")
    assert "from the twin" in swmm_gym.evaluate(config, simulator="twin", **keys).caveats[0]


@pytest.mark.parametrize(("keys", "most"), [({}, TWIN_POOL), ({"storm_pool": 5}, 5)])
def test_episodes_drawn_without_limit_cost_a_bounded_number_of_runs(runs, keys, most):
    env = twin("ponds", initial_filling=[0, 0.5], **keys)
    for seed in range(300):
        env.reset(seed=seed)
    assert 0.9 * most < len(runs) <= most
    env.reset(options={"storm": 10**6})
    assert env.unwrapped.storm == 10**6


def test_a_pool_also_limits_swmm_and_is_refused_where_it_does_nothing(make):
    env = gym.make("SWMM/Ponds-v0", storm_pool=3)
    assert {(env.reset(seed=seed), env.unwrapped.storm)[1] for seed in range(30)} == {0, 1, 2}
    with pytest.raises(swmm_gym.ConfigError, match="storm_pool would do nothing"):
        make(storm_pool=3)


def test_the_hydrology_runs_only_as_far_as_the_episode_goes(runs, make, tmp_path):
    rewards(make(tanks().replace("END_DATE 06/01", "END_DATE 12/01"), simulator="twin"), 100)
    assert len(runs) == 1
    assert len(list((tmp_path / "cache").rglob("*.npz"))) == 2


def test_an_edited_model_does_not_get_the_old_inflows(runs, tmp_path):
    before = rewards(twin(write(tmp_path)), 30)
    after = rewards(twin(write(tmp_path, tanks().replace("Rain 0:30 60", "Rain 0:30 90"))), 30)
    assert sum(after) < 1.2 * sum(before) < 0


def test_both_caches_are_bounded(runs, monkeypatch, tmp_path):
    monkeypatch.setattr(inflow_cache, "DISK_BYTES", 400_000)
    monkeypatch.setattr(inflow_cache, "MEMORY_BYTES", 200_000)
    env = twin()
    first = rewards(env, options={"storm": 0})
    for storm in range(1, 20):
        env.reset(options={"storm": storm})
    assert 200_000 < sum(path.stat().st_size for path in tmp_path.rglob("*.npz")) <= 400_000
    assert rewards(env, options={"storm": 0}) == first
    assert len(runs) == 21


@pytest.mark.parametrize("damage", [b"", b"PK\x03\x04 cut short", b"text"])
def test_a_damaged_cache_is_made_anew(runs, monkeypatch, tmp_path, damage):
    first = rewards(twin(), seed=0)
    for path in tmp_path.rglob("*.npz"):
        path.write_bytes(damage)
    monkeypatch.setattr(inflows, "CACHE", inflow_cache.InflowCache())
    assert rewards(twin(), seed=0) == first


def test_it_works_where_the_cache_cannot_be_written(runs, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    env = twin()
    assert rewards(env, seed=0) == rewards(env, seed=0)
    assert len(runs) == 1


def test_the_command_reports_and_keeps_ids_as_text(tmp_path):
    path = write(tmp_path, tanks().replace("Tank", "<b>T$nk$"))
    command = [sys.executable, "-m", "swmm_gym", "twin", path, "--report", tmp_path / "twin.html"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for part in ("The twin agrees", "times the speed", "flooding", "worst outfalls", "<b>T$nk$"):
        assert part in printed
    page = (tmp_path / "twin.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 2
    assert "&lt;b&gt;T$nk$" in page
    assert "<b>T" not in page


def test_the_check_fails_a_twin_that_is_wrong(monkeypatch, tmp_path):
    from swmm_gym.simulator.twin.building import links

    describe = links.describe_orifice

    def too_narrow(element, *rest):
        describe(element, *rest)
        element["coefficient"] /= 2

    monkeypatch.setattr(links, "describe_orifice", too_narrow)
    check = swmm_gym.check_twin(write(tmp_path), progress=False)
    assert not check.agrees
    assert check.verdict.startswith("The twin differs")
    assert next(iter(check.worst_outfalls)) in ("Sea", "Brook")


def test_lookahead_passes_through_a_wrapper_that_holds_a_file(tmp_path):
    class Logged(gym.RewardWrapper):
        count = 0

        def reward(self, reward):
            self.count += 1
            return reward - self.count

    env = Logged(twin(flatten=True))
    with (tmp_path / "log").open("w") as env.file:
        rewards(env, 5, seed=0)
        first, second = swmm_gym.lookahead(env, [[np.ones(2)] * 9] * 2)
    assert (first, env.count) == (second, 5)


def test_each_event_of_a_record_is_drawn_equally_often(model):
    times = pd.date_range("2020-01-01", periods=55 * 24, freq="h")
    rain = pd.Series(np.where(times.hour == 3, 9.0, 0), times)
    episodes = swmm_gym.Scenario.load(model, rain_file=rain, simulator="twin").episodes
    drawn = Counter(episodes.draw("train", entropy)[0] for entropy in range(88 * 64))
    assert (len(drawn), len(set(drawn.values()))) == (44, 1)


def test_a_model_without_links_can_be_checked(tmp_path):
    text = f"{HEADER}[OUTFALLS]\nUp 0 FREE\n{steps(1, 2)}"
    assert swmm_gym.check_twin(write(tmp_path, text), progress=False).volume_error < 0.01
