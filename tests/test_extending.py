"""A baseline, a learner and a wrapper, each added from outside the package."""

import copy
import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import swmm_gym
from swmm_gym.controllers.baselines import EqualFilling
from swmm_gym.controllers.registry import BASELINES
from swmm_gym.simulator.readings import Quantity
from swmm_gym.training.registry import BACKENDS
from swmm_gym.vector.env import SWMMVectorEnv
from tests.networks import constant, play


@pytest.fixture(autouse=True)
def clean_registries():
    yield
    BASELINES.pop("switch", None)
    BACKENDS.pop("sweep", None)


class LevelSwitch(swmm_gym.Controller):
    description = "open above one metre"
    knows_future = True  # it does not, but the results must take its word

    def begin(self, env, seed):
        return lambda depths: (depths[::2] > 1).astype(float)


def test_a_baseline(model):
    swmm_gym.register_baseline("switch", LevelSwitch)

    def by_hand(observation):
        return {agent: float(own[0] > 1) for agent, own in observation.items()}

    policies = {"renamed": "SWITCH", "unregistered": LevelSwitch, "by hand": by_hand}
    results = swmm_gym.evaluate(model, policies, workers=2)
    assert len({results.summary(name)["return"] for name in policies}) == 1
    assert results.summary("renamed")["description"] == "open above one metre"
    assert results.caveats[0].startswith("renamed knows the future")
    with pytest.raises(swmm_gym.ConfigError, match="already"):
        swmm_gym.register_baseline("EFD", LevelSwitch)


@pytest.mark.parametrize("given", [lambda x: x, lambda x: [x], lambda x: {"mine": x}])
def test_an_instance_of_a_controller_is_refused_with_advice(model, given):
    instance = LevelSwitch(swmm_gym.Scenario.load(model))
    with pytest.raises(swmm_gym.ConfigError, match="pass the class LevelSwitch"):
        swmm_gym.evaluate(model, given(instance), workers=1)


@pytest.mark.parametrize(
    ("details", "message"),
    [({"gains": np.ones(2)}, "'gains' cannot be stored"), ({"change": 1}, "already"), (1, "dict")],
)
def test_details_that_cannot_be_stored_fail_before_any_episode(model, details, message):
    class Unplayed(swmm_gym.Controller):
        def details(self):
            return details

    with pytest.raises(swmm_gym.ConfigError, match=message):
        swmm_gym.evaluate(model, Unplayed, workers=1)


def test_a_subclass_of_a_baseline_keeps_the_caveat_about_the_future(model):
    class Foreseeing(EqualFilling):
        knows_future = True

    caveats = Foreseeing(swmm_gym.Scenario.load(model, sensor_noise={"flow": 1})).caveats("x")
    assert [caveat.split()[1] for caveat in caveats] == ["knows", "reads"]


class Sweep:
    """Offers constant settings from shut to open, and leaves the choice to validation."""

    def __init__(self, scenario, seed, checkpoint):
        with gym.make("SWMM/Custom-v0", config=scenario) as env:
            self.shape = (*env.action_space.shape, *env.observation_space.shape)
        self.action = float(checkpoint or -1.5)

    def iterate(self, progress):
        self.action += 0.5
        return 1

    def actor(self):
        return swmm_gym.Actor([[(np.zeros(self.shape), np.full(self.shape[0], self.action))]])

    def checkpoint(self):
        return str(self.action).encode()

    def close(self):
        pass


def test_a_learner(model, tmp_path):
    swmm_gym.register_learner("sweep", Sweep)
    keys = {"backend": "sweep", "overflow_outfalls": {"Brook": 5}, "progress": False}
    swmm_gym.train(model, tmp_path / "run", steps=2, **keys)
    curve = swmm_gym.train(model, tmp_path / "run", steps=5, **keys)["curve"]
    settings = ["0", "0.25", "0.5", "0.75", "1"]
    policies = [*settings, tmp_path / "run"]
    results = swmm_gym.evaluate(model, policies, workers=1, overflow_outfalls={"Brook": 5})
    *constants, learned = (results.summary(name)["return"] for name in results.asked)
    assert [point["return"] for point in curve] == pytest.approx(constants)
    assert learned == pytest.approx(max(constants[1:]))  # with all shut, the tank never empties


class CapOpening(swmm_gym.wrappers.Wrapper):
    def __init__(self, env, cap=0.3):
        super().__init__(env, cap=cap)
        self.cap = cap

    def step_flat(self, action):
        outcome = self.inner.step_flat([min(setting, self.cap) for setting in action])
        if max(action) > self.cap:
            outcome[4]["capped"] = True
        return outcome


def test_a_wrapper_runs_alone_and_in_the_vector_env(model, make):
    expected = play(make(), lambda step: dict.fromkeys(("Gate", "Pump", "Weir"), 0.3)).rewards
    assert np.array_equal(play(CapOpening(make()), 1).rewards, expected)
    envs = gym.make_vec("SWMM/Custom-v0", 2, config=model, env_wrappers=[CapOpening])
    assert isinstance(envs, SWMMVectorEnv)
    envs.reset()
    steps = [envs.step(dict.fromkeys(envs.action_space, np.array([1, 0.3]))) for _ in expected]
    assert np.array_equal([step[1] for step in steps], np.column_stack([expected] * 2))
    assert steps[0][4]["_capped"].tolist() == [True, False]


def test_gymnasiums_wrappers_run_in_the_vector_env_unless_they_reshape(model, make):
    doubled = [lambda env: gym.wrappers.TransformReward(env, lambda reward: 2 * reward)]
    envs, single = SWMMVectorEnv(1, model, env_wrappers=doubled), make()
    envs.reset()
    rewards = [envs.step(constant(single))[1][0] for _ in range(36)]
    assert np.array_equal(rewards, 2 * play(single).rewards)
    stacked = [lambda env: gym.wrappers.FrameStackObservation(env, 2)]
    with pytest.raises(swmm_gym.ConfigError, match="vectorization_mode"):
        SWMMVectorEnv(1, model, env_wrappers=stacked)


class ReportHead(swmm_gym.wrappers.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        engine = self.core.engine
        self.place = engine.watch(Quantity("node_head", engine.network.nodes.find("Tank")))

    def step_flat(self, action):
        outcome = self.inner.step_flat(action)
        outcome[4]["head"] = self.core.engine.now[self.place]
        return outcome


@pytest.mark.parametrize("local_reward", [0, 1])
@pytest.mark.parametrize("copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_watches_what_a_wrapper_watched(make, copied, local_reward):
    env = copied(copied(swmm_gym.wrappers.PettingZooSplit(ReportHead(make()), local_reward)))
    env.reset()
    for _ in range(5):
        infos = env.step(dict.fromkeys(env.agents, 0.5))[4]
    assert infos["Gate"]["head"] == env.core_env.engine.get_node_state("Tank")["head"] > 0


class AddHours(swmm_gym.wrappers.ObservationWrapper):
    def __init__(self, env, declare=True):
        super().__init__(env, declare=declare)
        inner, hours = self.observations, swmm_gym.wrappers.Column("hours")
        self.ends = [part.stop for _, part in inner.slices]
        if declare:
            columns = {agent: (*own, hours) for agent, own in inner.columns.items()}
            self.set_observations(replace(inner, columns=columns))

    def transform(self, vector):
        return np.insert(vector, self.ends, self.core.engine.elapsed / 3600)


def test_a_wrapper_adds_a_feature_alone_and_in_the_vector_env(model, make):
    env, plain = AddHours(make()), play(make())
    assert env.feature_names["Weir"][-1] == "hours"
    played = play(env)
    assert played.observations[11] in env.observation_space
    assert played.of("Weir")[11].tolist() == [*plain.of("Weir")[11], 1]
    envs = SWMMVectorEnv(2, model, env_wrappers=[AddHours])
    assert envs.reset()[0] in envs.observation_space


@pytest.mark.parametrize(
    "outer", [lambda env: env, swmm_gym.wrappers.FlattenSpaces, swmm_gym.wrappers.RainForecast]
)
def test_a_feature_that_is_not_declared_is_refused_at_reset(model, make, outer):
    def wrap(env):
        return outer(AddHours(env, declare=False))

    for env in (wrap(make()), SWMMVectorEnv(2, model, env_wrappers=[wrap])):
        with pytest.raises(swmm_gym.ConfigError, match="set_observations"):
            env.reset()


class KeepOptions(swmm_gym.wrappers.Wrapper):
    def reset_flat(self, seed, options):
        self.options = options
        return self.inner.reset_flat(seed, options)


def test_the_vector_env_passes_reset_options_on(model):
    envs = SWMMVectorEnv(2, model, env_wrappers=[KeepOptions], storms={})
    envs.reset(options={"wind": [1, 2, 3]})
    assert envs.call("options") == ({"wind": [1, 2, 3]},) * 2
    envs.reset(options={"wind": 4, "storm": [5, 6], "reset_mask": np.array([False, True])})
    assert envs.call("options") == ({"wind": [1, 2, 3]}, {"wind": 4, "storm": 6})
