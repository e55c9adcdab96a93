"""MARLlib trains on our env. Run by `make marllib`, on Python 3.9 and without swmm_gym."""

import importlib
import os
import pickle
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from marllib import marl

ROOT = Path(__file__).parents[2]
# Ray 1.8 has no switch for looking up its address, and MARLlib passes no options to ray.init.
ON_LOOPBACK = """
import functools, ray
ray._private.services.node_ip_address_from_perspective = lambda address: "127.0.0.1"
ray.init = functools.partial(
    ray.init, include_dashboard=False, _node_ip_address="127.0.0.1", num_cpus=2
)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A user's folder, with the client fetched as the docs say."""
    folder = tmp_path_factory.mktemp("user")
    command = [os.environ["SWMM_GYM_PYTHON"], "-m", "swmm_gym.cli.marllib_server", "--client"]
    (folder / "marllib_client.py").write_bytes(subprocess.check_output(command))
    for name in ("examples/train_marllib.py", "configs/pump_station.inp"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def make(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    register, envs = importlib.import_module("marllib_client").register_with_marllib, []

    def make(map_name="pump_station", force_coop=False, **keys):
        envs.append(marl.make_env(register(**keys), map_name, force_coop)[0])
        return envs[-1]

    yield make
    for env in envs:
        env.close()


def test_mappo_updates_its_policy(folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through .ci/loopback"
    (folder / "sitecustomize.py").write_text(ON_LOOPBACK)
    subprocess.run(
        [sys.executable, "train_marllib.py", "--config", "pump_station.inp", "--iterations", "2"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(folder)},
        check=True,
        timeout=600,
    )
    first, second = (
        pickle.loads(pickle.loads(path.read_bytes())["worker"])["state"]["shared_policy"]["weights"]
        for path in sorted(folder.rglob("checkpoint-?"))
    )
    actor = [name for name in first if name.startswith("p_")]
    assert actor
    for name in actor:
        assert np.isfinite(second[name]).all()
        assert not np.array_equal(first[name], second[name])


@pytest.mark.parametrize(
    ("keys", "action", "setting"),
    [
        ({}, np.float32([0.25]), 0.25),
        ({"action_space": {"type": "discrete", "n": 3}, "force_coop": True}, np.int64(1), 0.5),
    ],
)
def test_an_episode(make, keys, action, setting):
    env = make(max_steps=3, **keys)
    assert env.names == ["gate_1", "pump_1"]
    assert env.get_env_info()["episode_limit"] == 3
    assert env.action_space.contains(action)
    env.reset()
    steps = [env.step(dict.fromkeys(env.agents, action)) for _ in range(3)]
    assert [done["__all__"] for _, _, done, _ in steps] == [False, False, True]
    observations, _, _, infos = steps[-1]
    gate, pump = observations.values()
    assert env.observation_space.contains(gate)
    assert (gate["obs"][2], gate["obs"][4], pump["obs"][3]) == (setting, 0, setting)
    assert list(gate["state"]) == [*gate["obs"][:4], *pump["obs"]]
    assert infos["agent_0"]["elapsed_time"] == 900


def test_a_seed_repeats_an_episode(make):
    env = make(time_sync={"decision_interval": 7200})

    def first_reward(seed):
        env.seed(seed)
        env.reset()
        return env.step({agent: [0.5] for agent in env.agents})[1]["agent_0"]

    assert first_reward(1) == first_reward(1) != first_reward(2)


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"max_step": 3}, RuntimeError, "max_steps"),
        ({"action_space": {"type": "discrete", "n": {"pump_1": 2}}}, RuntimeError, "one action"),
        ({"python": sys.executable}, RuntimeError, "have swmm_gym"),
        ({"python": "no/such/python"}, ValueError, "SWMM_GYM_PYTHON"),
    ],
)
def test_mistakes_are_explained(make, keys, error, message):
    with pytest.raises(error, match=message):
        make(**keys)
