"""The training folder survives what happens to folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from swmm_gym import ConfigError, evaluate, load_policy, train
from swmm_gym.cli import terminal
from swmm_gym.policy.folder import TrainingFolder
from swmm_gym.policy.manifest import Manifest
from tests.networks import write

pytestmark = pytest.mark.trainer
SHORT = {"steps": 1, "max_steps": 2, "progress": False}
RELEASED = Path(__file__).parent / "released"


def print_training(manifest):
    terminal.print_training(Manifest.model_validate(manifest))


def test_any_seed_from_zero_up_trains(model, tmp_path):
    assert train(model, tmp_path / "run", seed=2**70, **SHORT)["steps"] > 0
    with pytest.raises(ConfigError, match="seed"):
        train(model, tmp_path / "other", seed=-1, **SHORT)


def test_a_second_training_is_refused_while_the_first_runs(model, tmp_path):
    with TrainingFolder(tmp_path / "run").claimed(), pytest.raises(ConfigError, match="another"):
        train(model, tmp_path / "run", **SHORT)
    assert train(model, tmp_path / "run", **SHORT)["steps"] > 0


def scaled_depth(factor):
    def reward(engine, config):
        return factor * engine.get_node_state("Tank")["depth"] + factor

    return reward


def with_a_rare_penalty(penalty):
    if penalty == 1:

        def reward(engine, config):
            return -1 if engine.elapsed > 1e9 else 1

    else:

        def reward(engine, config):
            return -2 if engine.elapsed > 1e9 else 1

    return reward


@pytest.mark.parametrize("reward", [scaled_depth, with_a_rare_penalty])
def test_a_run_resumes_with_the_same_reward_alone(model, tmp_path, reward):
    first = train(model, tmp_path / "run", reward_fn=reward(1), **SHORT)
    assert train(model, tmp_path / "run", reward_fn=reward(1), **SHORT)["curve"] == first["curve"]
    with pytest.raises(ConfigError, match="another reward_fn"):
        train(model, tmp_path / "run", reward_fn=reward(2), **SHORT)


def test_a_folder_may_move_alone_or_with_its_model(tmp_path):
    def score(folder):
        load_policy(folder)[0].close()
        return evaluate(folder / "config.yaml", {"x": folder}, workers=1).summary("x")["return"]

    (tmp_path / "here" / "Models").mkdir(parents=True)
    model = write(tmp_path / "here" / "Models")
    train(model, tmp_path / "here" / "run", target_levels={"Tank": 1}, **SHORT)
    expected = score(tmp_path / "here" / "run")
    assert score(shutil.copytree(tmp_path / "here" / "run", tmp_path / "alone")) == expected < 0
    assert score((tmp_path / "here").rename(tmp_path / "there") / "run") == expected


@pytest.mark.parametrize("written", [0, 1, 2])
def test_a_run_that_was_killed_during_its_first_writes_starts_again(model, tmp_path, written):
    whole, run = tmp_path / "whole", tmp_path / "run"
    expected = train(model, whole, **SHORT)
    manifest = expected | {"format": 1, "steps": 0, "curve": [], "choice": None}
    run.mkdir()
    files = {
        "policy.json": json.dumps(manifest),
        "config.yaml": (whole / "config.yaml").read_text(),
    }
    for name, text in list(files.items())[:written]:
        write(run, text, name)
    write(run, "{", ".config.yaml.123.partial")
    with pytest.raises(ConfigError, match="holds no"):
        load_policy(run, model)
    assert train(model, run, **SHORT)["curve"][0]["return"] == expected["curve"][0]["return"]
    assert not list(run.glob("*.partial"))


def test_the_manifest_is_written_before_the_config(model, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("no space left")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space"):
        patch.setattr(TrainingFolder, "save", full_disk)
        train(model, tmp_path / "run", **SHORT)
    assert train(model, tmp_path / "run", **SHORT)["steps"] > 0


def test_a_folder_of_the_first_release_plays_and_resumes_despite_its_idle_keys(tmp_path):
    run = shutil.copytree(RELEASED / "training_folder", tmp_path / "run")
    model = shutil.copy(RELEASED / "model.inp", tmp_path)
    stored = json.loads((run / "policy.json").read_text())
    env, policy = load_policy(run)
    assert policy(env.reset()[0]).shape == (1,)
    assert evaluate(run / "config.yaml", run, workers=1).asked == [str(run)]
    keys = {"agents": {"Gate": {"link_id": "Gate"}}, "max_steps": 2}
    resumed = train(model, run, steps=stored["steps"] + 1, progress=False, **keys)
    assert resumed["curve"][:-1] == stored["curve"]
    print_training(resumed)


def test_train_says_which_baselines_it_left_untuned(tmp_path, model, capsys, monkeypatch):
    print_training(train(model, tmp_path / "small", **SHORT))
    assert "untuned" not in capsys.readouterr().out
    monkeypatch.setattr("swmm_gym.controllers.tuning.MOST_EPISODES", 0)  # as on a large model
    print_training(train(model, tmp_path / "large", **SHORT))
    assert "efd (untuned)" in capsys.readouterr().out


def test_a_table_of_rain_is_kept_in_the_folder(model, tmp_path):
    times = pd.date_range("2024-01-01", periods=100, freq="h")
    table = pd.Series(np.arange(100) % 24 // 22 * 0.3, times, name="=rain (in)")
    keys = {"rain_file": table, "rain_units": "in", **SHORT}
    first = train(model, tmp_path / "run", **keys)
    assert train(model, tmp_path / "run", **keys)["curve"] == first["curve"]
    with pytest.raises(ConfigError, match="or rain"):
        train(model, tmp_path / "run", **keys | {"rain_file": table * 2})
    env, _ = load_policy(tmp_path / "run")
    env.reset(options={"storm": 0})
    storm = env.unwrapped.engine.episode.storm
    assert storm.depths.ravel() == pytest.approx([7.62, 7.62])
    assert storm.recorded_at == times[22]
