from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pyswmm
import pytest

from swmm_gym import Feature
from tests.networks import FOOT, POLLUTED, RAIN, constant, play, tanks


def test_every_feature_agrees_with_pyswmm_in_si(make):
    features = {
        "upstream_depth": lambda n, k: n["Tank"].depth * FOOT,
        "downstream_head": lambda n, k: n["Manhole"].head * FOOT,
        "upstream_volume": lambda n, k: n["Tank"].volume * FOOT**3,
        "node_filling:well": lambda n, k: n["Well"].volume * FOOT**3 / 200,
        "downstream_filling": lambda n, k: n["Manhole"].depth * FOOT / 2,
        "node_inflow:Sea": lambda n, k: n["Sea"].total_inflow * FOOT**3,
        "upstream_flooding": lambda n, k: n["Tank"].flooding * FOOT**3,
        "upstream_concentration:TSS": lambda n, k: n["Tank"].pollut_quality["TSS"],
        "node_concentration:Lead:Well": lambda n, k: n["Well"].pollut_quality["Lead"],
        "flow": lambda n, k: k["Gate"].flow * FOOT**3,
        "link_flow:Pipe": lambda n, k: k["Pipe"].flow * FOOT**3,
        "link_depth:Pipe": lambda n, k: k["Pipe"].depth * FOOT,
        "link_volume:Pipe": lambda n, k: k["Pipe"].volume * FOOT**3,
        "link_setting:Weir": lambda n, k: k["Weir"].current_setting,
        "rainfall:Gage": lambda n, k: 60,
        "time_of_day": lambda n, k: 0.75 / 24,
    }
    env = make(tanks("CFS", extra=POLLUTED), observations={"orifice": list(features)})
    env.reset()
    for _ in range(9):
        observation = env.step(constant(env, 0.1))[0]["Gate"]
    simulation = env.unwrapped.engine.simulation
    expected = [
        read(pyswmm.Nodes(simulation), pyswmm.Links(simulation)) for read in features.values()
    ]
    assert min(expected) > 0
    assert observation == pytest.approx(expected, rel=1e-5)


def test_rates_are_means_over_the_step(make):
    features = {"default": ["rainfall", "total_flooding"]}
    played = play(make(observations=features, time_sync={"decision_interval": 1800}))
    assert played.of("Gate")[:3, 0] == pytest.approx(np.reshape(RAIN, (3, 2)).mean(axis=1))
    assert played.of("Gate")[:, 1].sum() * 1800 == pytest.approx(played.total("flooding_volume"))


def test_the_most_particular_choice_of_features_wins(make):
    agents = {name: {"link_id": name} for name in ("Gate", "Pump", "Weir")}
    agents["Gate"]["observations"] = ["setting"]
    env = make(agents=agents, observations={"default": ["flow"], "gate": ["rainfall"]})
    assert env.feature_names == {"Gate": ["setting"], "Pump": ["flow"], "Weir": ["rainfall"]}


@dataclass
class Calls:
    count: int = 0
    space = gym.spaces.Box(0, 100, (2,))

    def reset(self):
        self.count = 0

    def __call__(self, engine, agent):
        self.count += 1
        return [self.count, len(agent.link.id) + engine.elapsed / 300]


def test_a_users_feature_is_copied_for_each_agent_and_reset_each_episode(make):
    hour = Feature("hour", lambda engine, agent: engine.elapsed / 3600)
    env = make(observations={"default": [hour, "setting", Calls(), "rainfall"]})
    assert env.feature_names["Pump"] == ["hour", "setting", "Calls_0", "Calls_1", "rainfall"]
    assert env.observation_space["Pump"].high.tolist() == [np.inf, np.inf, 100, 100, np.inf]
    for _ in range(2):
        played = play(env)
        assert played.of("Pump")[5] == pytest.approx([0.5, 0.5, 7, 10, 20])
        assert np.array_equal(played.of("Pump"), played.of("Weir"))


def test_an_observation_function_replaces_all_features(make):
    env = make(observation_fn=Calls())
    assert env.observation_space["Gate"] == Calls.space
    assert env.reset()[0]["Gate"].tolist() == [1, 4]


@pytest.mark.parametrize("value", [np.nan, [1.0, 2.0]])
def test_a_feature_outside_its_space_raises(make, value):
    with pytest.raises(ValueError, match="feature 'bad'"):
        make(observation_fn=Feature("bad", lambda engine, agent: value)).reset()
