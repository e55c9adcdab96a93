import copy
import warnings

import gymnasium as gym
import numpy as np
import pyswmm
import pytest

from swmm_gym import CustomRewardFunction
from swmm_gym.wrappers import DecisionInterval
from tests.networks import POLLUTED, constant, plain_run, play, tanks, write

HALF_OPEN = dict.fromkeys(["Gate", "Pump", "Weir"], 0.5)


def outfall_row(report, name):
    """Flow frequency, mean flow, peak flow, volume, then each pollutant's load."""
    table = report[report.index("Outfall Loading Summary") :]
    return [float(word) for word in table.split(f"  {name} ")[1].splitlines()[0].split()]


def test_default_reward_is_minus_the_weighted_terms(make):
    played = play(make(target_levels={"Well": 0.5}))
    away = np.abs(np.append([0.0], played.of("Pump")[:, 0]) - 0.5)
    metre_hours = np.trapezoid(away, dx=300 / 3600)
    costs = played.total("flooding_volume") + 0.5 * metre_hours + 0.2 * played.total("pump_energy")
    assert played.total("cost_level_deviation") == pytest.approx(0.5 * metre_hours, rel=1e-6)
    assert played.rewards.sum() == pytest.approx(-costs)


def test_the_other_presets(make):
    keys = {"target_levels": {"Well": 0.5}}
    default = play(make(**keys))
    flooded = np.array([info["flooding_volume"] for info in default.infos])
    assert np.array_equal(play(make(reward_fn="flooding_only")).rewards, -flooded)
    normalized = play(make(reward_fn="normalized_flooding", max_flooding=0.5)).rewards
    assert normalized == pytest.approx(-np.minimum(flooded / 150, 1))
    assert (normalized.min(), normalized.max()) == (-1, 0)
    expected = 10 * flooded.sum() + 2 * default.total("cost_level_deviation")
    assert play(make(reward_fn="multi_objective", **keys)).rewards.sum() == pytest.approx(-expected)


@pytest.mark.parametrize("units", ["CMS", "CFS"])
def test_overflow_and_pollutant_load_agree_with_the_report(make, tmp_path, units):
    _, report = plain_run(write(tmp_path, tanks(extra=POLLUTED)), lambda step: HALF_OPEN)
    *_, megalitres, tss, lead, log_coli = outfall_row(report, "Brook")
    text = tanks(units, extra=POLLUTED)
    played = play(make(text, overflow_outfalls={"Brook": 3}, pollutants={"TSS": 1, "Lead": 100}))
    assert played.total("cost_overflow") == pytest.approx(3 * megalitres * 1000, rel=0.01)
    assert played.total("cost_pollutant_load") == pytest.approx(tss + 100 * lead, rel=0.01)
    counted = play(make(text, overflow_outfalls=["Brook"], pollutants=["Coli"]))
    assert counted.total("cost_pollutant_load") == pytest.approx(10**log_coli, rel=0.01)
    everywhere = play(make(text, pollutants=["TSS"])).total("cost_pollutant_load")
    assert everywhere == pytest.approx(tss + outfall_row(report, "Sea")[-3], rel=0.01)


@pytest.mark.parametrize(
    ("keys", "link"),
    [
        ({"inflow_limits": {"Sea": 0.05}}, "Pump"),
        ({"flow_limits": {"Pump": 0.05}}, "Pump"),
        ({"flow_limits": {"Gate": 0.05}}, "Gate"),
    ],
)
def test_flow_excess_approaches_the_integral_over_routing_steps(make, keys, link):
    fine = make(observations={"default": ["flow"]}, time_sync={"decision_interval": 10})
    integral = np.maximum(play(fine).of(link) - 0.05, 0).sum() * 10
    assert integral > 100
    assert play(make(**keys)).total("cost_flow_excess") == pytest.approx(integral, rel=0.02)


def test_movement_counts_strokes(make):
    env = make(reward_weights={"movement": 2})
    played = play(env, lambda step: constant(env, 0.25 if step < 5 else 0.75))
    assert played.total("cost_movement") == 2 * 3 * (0.75 + 0.5)


@pytest.mark.parametrize("name", ["Ponds", "PumpStation", "CombinedSewer", "Coastal"])
def test_returns_do_not_depend_on_the_decision_interval(name):
    reward = (
        "default_reward" if name == "CombinedSewer" else "flooding_only"
    )  # it overflows instead
    returns = []
    for seconds in (60, 300, 900):
        keys = {"time_sync": {"decision_interval": seconds}, "random_start": False}
        env = gym.make(f"SWMM/{name}-v0", reward_fn=reward, **keys)
        returns.append(play(env, 0.15, seed=0).rewards.sum())
    assert returns[0] < -100
    assert returns == pytest.approx([returns[0]] * 3, rel=0.01)


class Countdown(CustomRewardFunction):
    def reset(self):
        self.left = 100

    def __call__(self, engine, config):
        self.left -= 1
        return self.left


def test_each_env_has_its_own_stateful_reward_and_resets_it(make):
    reward = Countdown()
    first, second = make(reward_fn=reward, max_steps=3), make(reward_fn=reward)
    second.reset()
    assert play(first).rewards.tolist() == play(first).rewards.tolist() == [99, 98, 97]
    assert second.step(constant(second))[1] == 99
    assert not hasattr(reward, "left")


def test_a_function_sees_the_engine_pyswmm_and_the_config(make):
    def reward(engine, config):
        return -pyswmm.Nodes(engine.simulation)[config["obs_nodes"][0]].depth

    played = play(make(reward_fn=reward, obs_nodes=["Tank"]))
    assert -played.rewards == pytest.approx(played.of("Gate")[:, 0])


@pytest.mark.parametrize("value", [float("nan"), None, "1"])
def test_a_reward_that_is_no_number_raises(make, value):
    with pytest.raises(ValueError, match="finite number"):
        play(make(reward_fn=lambda engine, config: value))


def test_a_link_that_is_shut_for_a_step_is_not_charged_for_its_earlier_flow(make):
    env = make(flow_limits={"Gate": 0})
    played = play(env, lambda step: constant(env, step != 9))
    assert played.infos[9]["cost_flow_excess"] == 0 < played.infos[8]["cost_flow_excess"]


def test_a_reward_keeps_its_memory_while_the_simulation_carries_on(make):
    env = make(reward_fn=Countdown(), continuous_control=True, max_steps=2)
    assert [*play(env).rewards, *play(env).rewards] == [99, 98, 97, 96]


def test_a_reward_sees_the_true_length_of_a_step(make):
    env = make(reward_fn=lambda engine, config: config["time_sync"]["decision_interval"])
    assert play(copy.deepcopy(DecisionInterval(env, 60))).rewards[0] == 60


def test_weights_that_a_reward_ignores_are_pointed_out(make):
    with pytest.warns(UserWarning, match="flooding_only ignores reward_weights"):
        make(reward_fn="flooding_only", reward_weights={"energy": 1})
    with warnings.catch_warnings(action="error"):
        gym.make("SWMM/Ponds-v0", reward_fn="flooding_only")


def test_stepping_the_engine_between_steps_loses_nothing(make):
    env = make()

    def action(step):
        if 0 < step < 10:
            env.unwrapped.engine.step()
        return constant(env)

    skipping, whole = play(env, action), play(make())
    assert len(skipping.rewards) < len(whole.rewards)
    for key in ("rainfall_depth", "flooding_volume", "pump_energy", "cost_flooding"):
        assert skipping.total(key) == pytest.approx(whole.total(key))
