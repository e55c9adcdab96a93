import copy
import itertools
import json
import pickle

import gymnasium as gym
import numpy as np
import pytest

from swmm_gym import ConfigError, SWMMEnv
from swmm_gym import wrappers as w
from tests.networks import constant, play


@pytest.fixture
def base(model):
    return lambda: w.DecisionInterval(SWMMEnv(model))


def sampled(env, seed=0):
    """Play seeded samples of the env's own action space."""
    env.action_space.seed(seed)
    return play(env, lambda step: env.action_space.sample(), seed=seed)


EVERY_WRAPPER = [
    lambda env: w.DecisionInterval(env, 600),
    lambda env: w.NormalizeObservation(env, obs={"depth": {"mean": 1, "std": 2}}, clip=3),
    lambda env: w.NormalizeObservation(env, "minmax"),
    lambda env: w.ScaleReward(env, std=10),
    w.DenormalizeAction,
    lambda env: w.DiscreteAction(env, {"Gate": 3}),
    w.FlattenSpaces,
    lambda env: w.RainForecast(env, bins=2, error=0.3),
    lambda env: w.SensorNoise(env, {"depth": 0.1}),
    lambda env: w.SensorDelay(env, 600),
    lambda env: w.SensorDropout(env, 0.3),
    lambda env: w.StuckActuators(env, per_day=30),
    lambda env: w.RateLimit(env, 0.02),
    lambda env: w.SafetyLayer(env, min_run_s=900, open_above={"Gate": 1.5}),
    w.RecordHistory,
]


@pytest.mark.parametrize("wrap", EVERY_WRAPPER)
def test_wrappers_survive_pickling_copying_and_their_spec(base, wrap):
    env = wrap(base())
    expected = sampled(env)
    assert all(observation in env.observation_space for observation in expected.observations)
    for twin in (pickle.loads(pickle.dumps(env)), copy.deepcopy(env), gym.make(env.spec)):
        assert type(twin) is type(env)
        np.testing.assert_equal(vars(sampled(twin)), vars(expected))


def test_a_made_stack_survives_its_spec_with_more_wrappers_on_top():
    env = w.ScaleReward(gym.make("SWMM/Ponds-v0", normalize_action_space=True, max_steps=60), std=5)
    np.testing.assert_equal(vars(sampled(gym.make(env.spec))), vars(sampled(env)))


class Bystander(gym.Wrapper):
    """A wrapper of the user's, which changes nothing."""


def test_independent_wrappers_agree_in_any_order_and_round_foreign_ones(base):
    parts = [
        w.NormalizeObservation,
        w.DenormalizeAction,
        lambda env: w.ScaleReward(env, 1, 4),
        Bystander,
    ]
    outcomes = []
    for order in itertools.permutations(parts):
        env = base()
        for wrap in order:
            env = wrap(env)
        outcomes.append(vars(play(env, -0.5)))
    for outcome in outcomes[1:]:
        np.testing.assert_equal(outcome, outcomes[0])


def test_a_subclass_with_its_own_step_is_not_bypassed(model):
    class Generous(SWMMEnv):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + 1, *rest

    assert play(w.DecisionInterval(Generous(model))).rewards[0] == 1


@pytest.mark.parametrize(
    ("inner", "outer"),
    [
        (w.DenormalizeAction, w.DenormalizeAction),
        (w.DiscreteAction, w.DenormalizeAction),
        (w.DenormalizeAction, lambda env: w.RateLimit(env, 0.1)),
        (w.NormalizeObservation, w.NormalizeObservation),
        (w.NormalizeObservation, lambda env: w.SensorNoise(env, {"depth": 1})),
        (w.NormalizeObservation, w.RainForecast),
        (lambda env: gym.wrappers.FrameStackObservation(env, 2), w.NormalizeObservation),
        (w.FlattenSpaces, w.PettingZooSplit),
        (w.PettingZooSplit, w.NormalizeObservation),
    ],
)
def test_a_senseless_order_says_what_to_do(base, inner, outer):
    with pytest.raises(
        ConfigError, match=r"put it inside|already|leave `flatten` off|wraps a SWMMEnv"
    ):
        outer(inner(base()))


def test_gymnasiums_own_wrappers_fit_above_and_below(base):
    env = gym.wrappers.FrameStackObservation(w.NormalizeObservation(base()), 3)
    env = gym.wrappers.RecordEpisodeStatistics(w.FlattenSpaces(w.DenormalizeAction(env)))
    played = play(env, lambda step: np.zeros(3))
    assert played.observations[-1].shape == env.observation_space.shape == (3 * 13,)
    assert played.infos[-1]["episode"]["r"] == pytest.approx(play(base()).rewards.sum())
    flat = w.NormalizeObservation(gym.wrappers.FlattenObservation(base()))
    assert np.array_equal(
        play(flat).observations[9][:4], play(w.NormalizeObservation(base())).of("Gate")[9]
    )


def test_z_scores_by_kind_name_and_agent_and_their_inverse(make):
    figures = {"depth": {"mean": 2, "std": 1.5}, "downstream_depth": {"min": 1, "max": 5}}
    own = {"Pump": {"depth": {"mean": 0, "std": 4}}}
    env = make(normalization={"obs": figures, "agents": own})
    raw, scaled = play(make()), play(env)
    assert scaled.of("Gate") == pytest.approx(
        (raw.of("Gate") - [2, 1, 0, 0]) / [1.5, 4, 1, 1], abs=1e-6
    )
    assert scaled.of("Pump") == pytest.approx(raw.of("Pump") / [4, 4, 1, 1, 1], abs=1e-6)
    assert env.denormalize(scaled.observations[8])["Gate"] == pytest.approx(
        raw.of("Gate")[8], abs=1e-6
    )
    assert np.array_equal(env.normalize(raw.observations[8])["Gate"], scaled.of("Gate")[8])


def test_without_figures_the_models_dimensions_give_the_scale(base):
    raw = play(base()).of("Pump")
    scaled = play(w.NormalizeObservation(base(), "minmax")).of("Pump")
    assert scaled[:, [0, 2, 3]] == pytest.approx(raw[:, [0, 2, 3]] / [2, 0.2, 1], abs=1e-4)
    clipped = play(w.NormalizeObservation(base(), clip=2)).of("Pump")
    assert clipped[:, 0] == pytest.approx(raw[:, 0] - 1, abs=1e-6)
    assert clipped[:, 4].max() == 2


def test_running_statistics_learn_freeze_save_and_load(base, tmp_path):
    env = w.NormalizeObservation(base(), "running")
    play(env)
    depths = np.append([0.0], play(base()).of("Gate")[:, 0])
    env.frozen = True
    frozen = play(env).of("Gate")
    assert frozen[:, 0] == pytest.approx((depths[1:] - depths.mean()) / depths.std(), abs=1e-3)
    env.save(tmp_path / "scales.json")
    loaded = w.NormalizeObservation(base(), "running")
    loaded.load(tmp_path / "scales.json")
    loaded.set_mode("deploy")
    for twin in (env, loaded, copy.deepcopy(loaded)):
        assert np.array_equal(play(twin).of("Gate"), frozen)
    loaded.set_mode("train")
    assert not np.array_equal(play(loaded).of("Gate"), frozen)


def test_statistics_of_format_1_load_and_others_are_refused(make, tmp_path):
    env = make(
        agents={"a": {"link_id": "Gate", "observations": ["setting"]}}, normalization={"clip": 9}
    )
    stored = {"format": 1, "features": {"a": ["setting"]}, "center": [0.25], "spread": [0.5]}
    path = tmp_path / "scales.json"
    path.write_text(json.dumps(stored))
    env.load(path)
    for change, message in (
        ({"format": 2}, "upgrade"),
        ({"features": {}}, "is for"),
        ({"format": None}, "damaged"),
    ):
        path.write_text(json.dumps(stored | change))
        with pytest.raises(ConfigError, match=message):
            env.load(path)
    assert env.reset()[0]["a"] == 1.5


def test_scaled_rewards_have_an_inverse_and_leave_infos_alone(make):
    env = make(normalization={"reward": {"mean": -2, "std": 10}})
    raw, scaled = play(make()), play(env)
    assert scaled.rewards == pytest.approx((raw.rewards + 2) / 10)
    assert env.unscale(scaled.rewards) == pytest.approx(raw.rewards)
    assert scaled.infos == raw.infos
    assert np.array_equal(scaled.of("Gate"), raw.of("Gate"))


NARROW = {"b": {"link_id": "Gate", "low": 0.25, "high": 0.75}, "a": {"link_id": "Pump"}}


@pytest.mark.parametrize(
    ("keys", "action", "settings"),
    [
        ({"normalize_action_space": True}, {"a": -1, "b": 0.5}, [0, 0.625]),
        ({"normalize_action_space": True}, {"a": 9, "b": -9}, [1, 0.25]),
        ({"action_space": {"type": "discrete", "n": 5}}, {"a": 1, "b": np.int64(4)}, [0.25, 0.75]),
        ({"action_space": {"type": "discrete", "n": {"a": 2}}, "flatten": True}, [1, 5], [1, 0.5]),
        ({"flatten": True}, np.array([0.125, 0.5]), [0.125, 0.5]),
    ],
)
def test_actions_reach_each_agents_own_bounds(make, keys, action, settings):
    env = make(agents=NARROW, **keys)
    env.reset()
    env.step(action)
    assert [x["current_setting"] for x in env.unwrapped.get_state()["links"].values()] == settings


def test_flat_spaces_list_agents_by_name_and_refuse_wrong_actions(make):
    env, nested = make(agents=NARROW, flatten=True), make(agents=NARROW)
    assert np.array_equal(
        env.reset()[0], gym.spaces.flatten(nested.observation_space, nested.reset()[0])
    )
    discrete = make(flatten=True, action_space={"type": "discrete", "n": 4})
    assert discrete.action_space == gym.spaces.MultiDiscrete([4, 4, 4])
    discrete.reset()
    for target, action in (
        (env, np.zeros(3)),
        (env, np.array([0, np.nan])),
        (discrete, [0, 0.5, 1]),
    ):
        with pytest.raises(ValueError, match="action"):
            target.step(action)


def test_wrappers_leave_the_callers_action_untouched(make):
    env = make(rate_limit=0.01, normalize_action_space=True)
    env.reset()
    env.step(action := constant(env, -1))
    np.testing.assert_equal(action, constant(env, -1))


@pytest.mark.parametrize("wrap", [w.SensorNoise, w.RainForecast, w.ScaleReward])
def test_the_configs_wrappers_are_not_applied_twice(make, wrap):
    env = make(sensor_noise={"depth": 0.1}, forecast={}, normalization={"reward": {"std": 2}})
    with pytest.raises(ConfigError, match="already"):
        wrap(env)
