import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from swmm_gym import ConfigError, SWMMParallelEnv, load_config
from swmm_gym.config.schema import RewardWeights
from swmm_gym.env.terms import Terms
from swmm_gym.simulator.readings import OUTFLOW
from swmm_gym.wrappers import PettingZooSplit
from tests.networks import POLLUTED, play, tanks

STACKS = [
    {},
    {"normalization": {"clip": 5, "reward": {"std": 9}}, "normalize_action_space": True},
    {"action_space": {"type": "discrete"}, "local_reward": 0.5, "max_steps": 20, "forecast": {}},
]


def returns(env, setting=0.5):
    env.reset(seed=0)
    totals = dict.fromkeys(env.agents, 0.0)
    while env.agents:
        for agent, reward in env.step(dict.fromkeys(env.agents, setting))[1].items():
            totals[agent] += reward
    return totals


@pytest.mark.parametrize("keys", STACKS)
def test_pettingzoo_accepts_whole_episodes(keys):
    parallel_api_test(SWMMParallelEnv("pump_station", **keys), num_cycles=1000)
    parallel_seed_test(lambda: SWMMParallelEnv("pump_station", **keys), num_cycles=1000)


def test_agents_see_their_part_of_the_centralized_env():
    central, env = play(gym.make("SWMM/PumpStation-v0"), seed=0), SWMMParallelEnv(load_config())
    assert returns(env) == pytest.approx(dict.fromkeys(["gate_1", "pump_1"], central.rewards.sum()))
    assert np.array_equal(env.observe("pump_1"), central.of("pump_1")[-1])
    assert np.array_equal(env.state(), [*central.of("gate_1")[-1], *central.of("pump_1")[-1]])
    assert env.state() in env.state_space
    assert list(env.core_env.get_state()["nodes"]) == ["J1", "J2", "J3", "J4"]
    assert env.get_env_info()["num_agents"] == 2
    assert env.get_env_info()["episode_limit"] >= 144 >= len(central.rewards)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(dict.fromkeys(env.possible_agents, 0.5))


def test_local_costs_go_to_the_nearest_agents_and_add_up(model):
    keys = {"overflow_outfalls": ["Brook"], "target_levels": {"Well": 1}, "history": True}
    shared = SWMMParallelEnv(model, **keys)
    whole, local = returns(shared)["Gate"], returns(SWMMParallelEnv(model, local_reward=1, **keys))
    assert sum(local.values()) == pytest.approx(whole, rel=1e-3)
    totals = shared.env.history.to_frame().sum()
    well = shared.core_env.engine.simulation._model.node_statistics("Well")["flooding_volume"]
    assert -local["Pump"] == pytest.approx(well + totals.cost_energy + totals.cost_level_deviation)
    assert local["Gate"] == local["Weir"]
    mixed = SWMMParallelEnv(model, local_reward=0.25, normalization={"reward": {"std": 10}}, **keys)
    expected = {agent: (0.25 * own + 0.75 * whole) / 10 for agent, own in local.items()}
    assert returns(mixed) == pytest.approx(expected)
    assert returns(pickle.loads(pickle.dumps(mixed))) == pytest.approx(expected)


# What makes every term count on `tanks`
COSTLY = {
    "target_levels": {"Well": 1},
    "overflow_outfalls": ["Brook"],
    "inflow_limits": {"Sea": 0.05},
    "flow_limits": {"Gate": 0.05},
    "pollutants": ["TSS"],
}


@pytest.mark.parametrize("term", RewardWeights.model_fields)
def test_the_local_parts_of_each_term_add_up(make, term):
    weights = dict.fromkeys(RewardWeights.model_fields, 0) | {term: 1}
    env = make(tanks(extra=POLLUTED), reward_weights=weights, **COSTLY)
    whole = play(env, seed=0).rewards.sum()
    assert whole < 0
    local = returns(PettingZooSplit(env, local_reward=1))
    assert sum(local.values()) == pytest.approx(whole, rel=1e-3)


def test_a_term_that_has_no_place_is_split_equally(make, monkeypatch):
    def outflow(self):
        return lambda before, now: now[OUTFLOW] - before[OUTFLOW]

    monkeypatch.setattr(Terms, "movement", outflow)
    env = make(reward_weights={"flooding": 0, "energy": 0, "movement": 1})
    third = -play(env, seed=0).total("outflow_volume") / 3
    local = returns(PettingZooSplit(env, local_reward=1))
    assert list(local.values()) == pytest.approx([third] * 3)


def test_a_simulation_that_cannot_carry_on_says_so(make):
    env = make(continuous_control=True, max_steps=2)
    play(env)
    split = PettingZooSplit(env, local_reward=1)
    with pytest.warns(UserWarning, match="starts a new simulation"):
        assert split.reset()[1]["Gate"]["elapsed_time"] == 0
    while split.agents:
        split.step(dict.fromkeys(split.agents, 0.5))
    assert split.reset()[1]["Gate"]["elapsed_time"] == 600


def test_a_users_reward_has_no_local_part(make):
    with pytest.raises(ConfigError, match="built-in"):
        PettingZooSplit(make(reward_fn=lambda engine, config: 0.0), local_reward=1)


def test_the_rllib_env_imports_without_ray_and_then_says_what_is_missing():
    script = """
import sys
sys.modules["ray"] = None
from swmm_gym import SWMMMultiAgentEnv
print("imported")
SWMMMultiAgentEnv({})
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "imported\n"
    assert "swmm_gym[rllib]" in run.stderr.splitlines()[-1]


@pytest.mark.trainer
@pytest.mark.filterwarnings("ignore:We recommend")
@pytest.mark.parametrize("keys", STACKS)
def test_stable_baselines_accepts_the_flat_env(keys):
    from stable_baselines3.common.env_checker import check_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.ppo import PPO

    env = gym.make("SWMM/PumpStation-v0", flatten=True, **keys)
    check_env(env)
    assert evaluate_policy(PPO("MlpPolicy", env, seed=0), Monitor(env), 2)[0] < 0
