"""Ids that SWMM allows, and that a trainer might take for something else."""

import re

import pytest

from swmm_gym import SWMMParallelEnv
from tests.networks import tanks, write
from tests.test_examples import load, weights

pytestmark = pytest.mark.trainer
ODD_IDS = {
    "numbers": {"Gate": "1", "Pump": "02", "Weir": "3.5", "Tank": "1", "Well": "10"},
    "marks": {"Gate": "G.1", "Pump": "P/1", "Weir": "W@1", "Tank": "T.a/n@k"},
    "shared": {"Gate": "Tank", "Pump": "Well", "Weir": "Brook"},
}


def renamed(folder, ids):
    """Write the `tanks` model with other ids, and return its path."""
    path = write(folder, re.sub(r"\w+", lambda word: ids.get(word[0], word[0]), tanks()))
    env = SWMMParallelEnv(path)
    assert env.possible_agents == sorted(ids[link] for link in ("Gate", "Pump", "Weir"))
    env.close()
    return str(path)


@pytest.fixture(params=ODD_IDS)
def odd_model(request, tmp_path):
    return renamed(tmp_path, ODD_IDS[request.param])


@pytest.mark.parametrize("example", ["train_sb3.py", "supersuit_sb3.py"])
def test_stable_baselines3(odd_model, example):
    ppo = load(example)["build"](odd_model, 1)
    before = weights(ppo.policy)
    ppo.learn(1)
    ppo.env.close()
    assert {episode["l"] for episode in ppo.ep_info_buffer} == {36}
    assert weights(ppo.policy) != before


def test_tianshou(odd_model):
    example = load("train_tianshou.py")
    algorithm = example["build"](odd_model)
    before = {agent: weights(policy) for agent, policy in algorithm.policy.policies.items()}
    example["train"](algorithm, odd_model, 300)
    changed = [weights(algorithm.policy.policies[agent]) != before[agent] for agent in before]
    assert changed == [True] * 3
