"""BenchMARL trains on our env. Run by `make benchmarl`; the name keeps plain pytest away."""

import subprocess
import sys

import pytest

from examples.train_benchmarl import SWMMTask, build
from tests.test_examples import EXAMPLES, weights
from tests.test_trainer_ids import ODD_IDS, renamed


def assert_updates(algorithm, config, folder):
    experiment = build(algorithm, config, steps=80, out=folder, batch=80)
    before = weights(experiment.policy)
    experiment.run()
    after = weights(experiment.policy)
    assert after != before
    assert after == pytest.approx(before, abs=0.1)  # small steps, and no NaN


@pytest.mark.parametrize("algorithm", ["mappo", "qmix"])
def test_the_policy_is_updated(algorithm, tmp_path):
    assert_updates(algorithm, "pump_station", tmp_path)


@pytest.mark.parametrize("ids", ODD_IDS)
def test_odd_ids(ids, tmp_path):
    assert_updates("mappo", renamed(tmp_path, ODD_IDS[ids]), tmp_path)


def test_each_copy_has_its_own_storms():
    from torchrl.envs import SerialEnv

    envs = SerialEnv(3, SWMMTask("ponds", {"config": "ponds"}).get_env_fun(3, True, 0, "cpu"))
    rain = envs.rollout(24)["next", "agents", "info", "rainfall_depth"].sum(dim=(1, 2))
    envs.close()
    assert len(set(rain.tolist())) == 3


def test_the_script_logs_returns(model, tmp_path):
    arguments = ["qmix", "--config", model, "--steps", "1000", "--out", tmp_path]
    subprocess.run([sys.executable, EXAMPLES / "train_benchmarl.py", *arguments], check=True)
    (log,) = tmp_path.rglob("collection_reward_episode_reward_mean.csv")
    assert float(log.read_text().split(",")[-1]) < 0
