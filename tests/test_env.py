import copy
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from swmm_gym import ConfigError, SWMMEnv
from swmm_gym.wrappers import DecisionInterval, NormalizeObservation
from tests.networks import FLOW_UNITS, constant, plain_run, play, reported, tanks, write

AGENTS = ["Gate", "Pump", "Weir"]


def schedule(seed):
    table = np.random.default_rng(seed).random((200, 3)).astype(np.float32)
    return lambda step: dict(zip(AGENTS, table[step, :, None]))


@pytest.mark.filterwarnings("ignore:.*(infinity|unwrapped|different from)")
@pytest.mark.parametrize("name", ["Ponds", "PumpStation"])
def test_gymnasium_accepts_the_env_bare_and_made(name):
    check_env(SWMMEnv(name))
    check_env(gym.make(f"SWMM/{name}-v0"))


def test_every_actuator_is_an_agent_with_the_default_features(make):
    env = make()
    assert list(env.action_space) == list(env.observation_space) == AGENTS
    assert env.action_space["Gate"] == gym.spaces.Box(0, 1, (1,))
    depths = ["upstream_depth", "downstream_depth"]
    assert env.feature_names["Pump"] == [*depths, "flow", "setting", "rainfall"]
    assert env.feature_names["Weir"] == [*depths, "setting", "rainfall"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", ["", "VARIABLE_STEP 0.75"])
def test_random_control_is_bit_identical_to_plain_pyswmm(make, tmp_path, seed, options):
    actions, text = schedule(seed), tanks(options=options)
    expected, _ = plain_run(
        write(tmp_path, text), lambda i: {k: v.item() for k, v in actions(i).items()}
    )
    assert np.array_equal(play(make(text), actions).depths, expected)


@pytest.mark.parametrize("units", FLOW_UNITS)
def test_one_network_gives_the_same_si_results_in_any_units(make, units):
    metric, other = play(make(), 0.6), play(make(tanks(units)), 0.6)
    for key in ("flooding_volume", "outflow_volume", "pump_energy", "rainfall_depth"):
        assert metric.total(key) > 0
        assert other.total(key) == pytest.approx(metric.total(key), rel=2e-3)
    for agent in AGENTS:
        assert other.of(agent) == pytest.approx(metric.of(agent), abs=5e-3)


def test_flooding_and_energy_agree_with_the_report(make, model):
    _, report = plain_run(model, lambda step: dict.fromkeys(AGENTS, 0.5))
    played = play(make())
    assert played.total("flooding_volume") == pytest.approx(
        reported(report, "Flooding Loss") * 1e3, abs=1
    )
    pump_row = report[report.index("Pumping Summary") :].split("\n  Pump  ")[-1].split()
    assert played.total("pump_energy") == pytest.approx(float(pump_row[6]), abs=0.006)
    assert played.total("pump_energy") > 5


def test_64_interleaved_envs_each_match_a_run_alone(model):
    envs = [gym.make("SWMM/Custom-v0", config=model) for _ in range(64)]
    plans, seen = [schedule(seed) for seed in range(64)], [[] for _ in envs]
    for env in envs:
        env.reset()
    for step in range(36):
        for env, plan, observations in zip(envs, plans, seen):
            observations.append(env.step(plan(step))[0]["Pump"])
    for env in envs[1:]:
        env.close()
    for plan, observations in zip(plans, seen):
        assert np.array_equal(play(envs[0], plan).of("Pump"), observations)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda action: action | {"Weir": np.float32([np.nan])},
        lambda action: action | {"Weir": np.inf},
        lambda action: action | {"Weir": "half"},
        lambda action: action | {"Weir": None},
        lambda action: action | {"Weir": [0.1, 0.2]},
        lambda action: action | {"Wier": np.float32([1])},
        lambda action: {"Gate": action["Gate"]},
        lambda action: [0.5] * 3,
        lambda action: None,
    ],
)
def test_a_bad_action_raises_and_the_episode_goes_on_unharmed(make, spoil):
    env = make()

    def act(step):
        if step == 5:
            with pytest.raises(ValueError, match=r"action|agent"):
                env.step(spoil(constant(env, 0)))
        return constant(env)

    assert np.array_equal(play(env, act).depths, play(make()).depths)


def test_actions_may_be_numbers_or_lists_and_are_clipped_to_each_agents_bounds(make):
    agents = {"a": {"link_id": "Gate", "low": 0.25, "high": 0.75}, "b": {"link_id": "Pump"}}
    env = make(agents=agents)
    assert env.action_space["a"] == gym.spaces.Box(0.25, 0.75, (1,))
    env.reset()
    for action, expected in (({"a": -3, "b": [7.0]}, [0.25, 1]), ({"a": 0.9, "b": -1}, [0.75, 0])):
        env.step(action)
        links = env.unwrapped.get_state()["links"].values()
        assert [link["current_setting"] for link in links] == expected


def test_a_bare_step_is_one_routing_step_and_swmm_step_sets_it(model, tmp_path):
    for keys, seconds in (({}, 10), ({"time_sync": {"swmm_step": 30}}, 30)):
        env = SWMMEnv(model, **keys)
        assert env.reset()[1]["elapsed_time"] == 0
        assert env.step(constant(env))[4]["elapsed_time"] == seconds
    expected, _ = plain_run(write(tmp_path, tanks(options="ROUTING_STEP 30"), "coarse.inp"))
    assert np.array_equal(play(DecisionInterval(env), 1).depths, expected)
    with pytest.raises(ConfigError, match="divisible"):
        DecisionInterval(env, 100)


def test_the_last_decision_interval_built_wins_at_any_depth(model):
    env = DecisionInterval(NormalizeObservation(DecisionInterval(SWMMEnv(model), 60)), 700)
    times = [info["elapsed_time"] for info in play(env).infos]
    assert times == [*range(700, 10800, 700), 10800]


def test_endings(make):
    env = make(max_steps=3)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(constant(env))
    env.reset()
    assert [env.step(constant(env))[2:4] for _ in range(3)] == [(False, False)] * 2 + [
        (False, True)
    ]
    with pytest.raises(RuntimeError, match="truncated"):
        env.step(constant(env))
    env = make()
    env.reset()
    assert [env.step(constant(env))[2:4] for _ in range(36)] == [(False, False)] * 35 + [
        (True, False)
    ]
    with pytest.raises(RuntimeError, match="terminated"):
        env.step(constant(env))


def test_warmup_counts_decisions_and_its_costs_are_not_charged(make):
    whole, warmed = play(make(), 1), play(make(warmup_steps=10, max_steps=20), 1)
    assert np.array_equal(warmed.depths, whole.depths[10:30])
    assert np.array_equal(warmed.rewards, whole.rewards[10:30])
    with pytest.raises(ConfigError, match="warmup_steps"):
        make(warmup_steps=36).reset()


def test_info_is_flat_and_numeric_with_the_same_keys_throughout(make):
    env = make(overflow_outfalls=["Brook"], safety={"min_run_s": 600}, stuck_actuators={})
    _, first = env.reset()
    info = env.step(constant(env))[4]
    assert list(first) == list(info)
    assert all(type(value) is float for value in (*first.values(), *info.values()))
    assert {"cost_flooding", "cost_level_deviation", "cost_energy", "cost_overflow"} < set(info)


def test_state_observation_reward_and_text(make):
    env = make(obs_nodes=["tank"], obs_links=["Pipe"], render_mode="ansi")
    env.reset()
    for _ in range(9):
        observation, reward, *_ = env.step(constant(env))
    core, depth = env.unwrapped, observation["Gate"][0]
    observation["Gate"][:] = 0
    state = core.get_state()
    assert (list(state["nodes"]), list(state["links"])) == (["Tank"], ["Pipe"])
    assert (
        state["nodes"]["Tank"]["depth"] == pytest.approx(depth) == core.get_observation("Gate")[0]
    )
    assert state["rainfall"] == pytest.approx(60)
    assert core.get_reward() == reward < 0
    assert "2026-06-01 00:45:00" in env.render()
    assert f"{depth:.3f}" in env.render()


def test_watch_only_leaves_the_models_rules_in_charge(make, tmp_path):
    text = tanks(
        extra="[CONTROLS]\nRULE R\nIF NODE Well DEPTH > 1\nTHEN ORIFICE Gate SETTING = 0.2"
    )
    expected, _ = plain_run(write(tmp_path, text))
    assert np.array_equal(play(make(text, watch_only=True), 0).depths, expected)
    assert np.array_equal(play(make(text, watch_only=True), lambda step: None).depths, expected)
    assert not np.array_equal(play(make(text), 1).depths, expected)


FINGERPRINT = """
import gymnasium as gym, swmm_gym, hashlib
env = gym.make("SWMM/Coastal-v0", flatten=True, sensor_noise={"head": 0.1}, stuck_actuators={})
def fingerprint(seed):
    digest = hashlib.sha256(env.reset(seed=seed)[0])
    env.action_space.seed(0)
    while env.unwrapped.running:
        digest.update(env.step(env.action_space.sample())[0])
    return digest.hexdigest()
"""


def test_a_seed_gives_the_same_episode_in_any_process_after_any_history():
    scope, state = {}, np.random.get_state()[1].copy()
    exec(FINGERPRINT, scope)
    other, here = scope["fingerprint"](1), scope["fingerprint"](7)
    script = FINGERPRINT + "print(fingerprint(7))"
    assert (
        other != here == subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    )
    assert np.array_equal(np.random.get_state()[1], state)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_is_fresh_and_unseeded_with_the_same_settings_and_mode(duplicate):
    env = DecisionInterval(SWMMEnv("ponds", max_steps=4), 600)
    env.set_mode("deploy")
    env.reset(seed=3)
    twins = duplicate(env), duplicate(env)
    with pytest.raises(RuntimeError, match="reset"):
        twins[0].step(constant(env))
    for twin in twins:
        twin.reset()
    assert twins[0].unwrapped.storm != twins[1].unwrapped.storm
    assert np.array_equal(play(twins[0], seed=5).depths, play(env, seed=5).depths)


def test_nothing_is_written_and_closing_twice_is_safe(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = make()
    first = play(env)
    env.close()
    env.close()
    assert [path.name for path in tmp_path.iterdir()] == ["model_0.inp"]
    assert np.array_equal(play(env).depths, first.depths)


def test_an_edited_model_is_read_again_while_an_older_env_is_open(model):
    old = gym.make("SWMM/Custom-v0", config=model)
    model.write_text(tanks().replace("END_TIME 03", "END_TIME 02"))
    assert len(play(gym.make("SWMM/Custom-v0", config=model)).rewards) == 24
    assert len(play(old).rewards) == 36
