import gymnasium as gym
import pytest

from swmm_gym import ConfigError, Scenario, SWMMEnv, load_config, make_env, validate_config
from swmm_gym.config import merge
from tests.networks import CONFIGS, plain_run, play, tanks, write

FULL = """
inp_file: "data/model.inp"
rain_file: null
hotstart_file: auto
obs_raingage: RG1
agents:
  pump_1: {type: pump, link_id: P1, upstream_node: J1, downstream_node: J2}
  gate_1: {type: weir, link_id: W1, upstream_node: J3, downstream_node: J4}
time_sync: {decision_interval: 300, swmm_step: 10}
normalization:
  obs: {depth: {mean: 2.0, std: 1.5}, flow: {mean: 0.5, std: 0.3}}
  reward: {mean: 0.0, std: 10.0}
reward_fn: "default_reward"
reward_weights: {flooding: 1.0, level_deviation: 0.5, energy: 0.2}
target_levels: {J1: 1.5}
max_flooding: 10
obs_nodes: [J1]
obs_links: [P1]
action_space: {type: discrete, n: 11}
warmup_steps: 2
max_steps: 1000
"""


def test_paths_resolve_against_the_yamls_folder_and_the_result_is_plain(tmp_path):
    (tmp_path / "data").mkdir()
    write(tmp_path / "data", (CONFIGS / "pump_station.inp").read_text())
    config = load_config(write(tmp_path, FULL, "config.yaml"))
    assert config["inp_file"] == str(tmp_path / "data" / "model.inp")
    assert config["normalization"]["obs"]["depth"] == {"mean": 2.0, "std": 1.5}
    config["max_steps"] = 2
    validate_config(config)
    env = gym.make("SWMM/Custom-v0", config=config)
    assert play(env, lambda step: {"pump_1": 3, "gate_1": 10}).infos[-1]["elapsed_time"] == 1200


def test_defaults_add_no_agents_nodes_or_targets(model):
    assert load_config(model, merge_defaults=False) == {"inp_file": str(model)}
    assert not {"agents", "obs_nodes", "target_levels", "storms"} & set(load_config(model))
    assert load_config(model)["time_sync"] == {"decision_interval": 300}
    assert list(load_config()["agents"]) == ["pump_1", "gate_1"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"max_step": 3}, "no key 'max_step'; nearest: max_steps"),
        ({"time_sync": {"decision_intervall": 3}}, "time_sync: no key .* decision_interval"),
        ({"time_sync": {"swmm_step": 7}}, "divisible"),
        ({"max_steps": 0}, "max_steps: .* greater"),
        ({"agents": {"a": {}}}, "agents.a.link_id: Field required"),
        ({"agents": {"a": {"link_id": "Gaet"}}}, "agents.a: no link 'Gaet'; nearest: Gate"),
        ({"agents": {"a": {"link_id": "Pipe"}}}, "conduit"),
        ({"agents": {"a": {"link_id": "Pump", "type": "gate"}}}, "is pump, not gate"),
        ({"agents": {"a": {"link_id": "Gate", "low": 0.6, "high": 0.5}}}, "low must be below"),
        ({"agents": {"a": {"link_id": "Gate"}, "b": {"link_id": "gate"}}}, "both steer"),
        ({"agents": {}}, "no agent"),
        ({"obs_nodes": ["Tnak"]}, "obs_nodes: no node 'Tnak'; nearest: Tank"),
        ({"obs_raingage": "G"}, "obs_raingage: no rain gage"),
        ({"target_levels": {"X": 1}, "reward_fn": lambda *_: 0}, "target_levels: no node"),
        ({"overflow_outfalls": ["Tank"]}, "not an outfall"),
        ({"reward_fn": "flooding"}, "nearest: flooding_only"),
        ({"reward_weights": {"overflow": 2}}, "needs overflow_outfalls"),
        ({"reward_weights": {"flooding": float("nan")}}, "finite"),
        ({"observations": {"pump": ["upstream_dept"]}}, "nearest: upstream_depth"),
        ({"normalization": {"obs": {"dept": {"mean": 0, "std": 1}}}}, "nearest: depth"),
        ({"normalization": {"obs": {"depth": {"mean": 0}}}}, "mean and std"),
        ({"sensor_noise": {"volume": 1}}, "no feature 'volume'"),
        ({"rain_file": "r.csv", "rain_units": "ft"}, "rain_units"),
        ({"rain_file": "r.csv", "rain_missing": "zero"}, "rain_missing"),
        ({"rain_file": "r.csv", "rain_interval": 0}, "rain_interval"),
        ({"rain_file": "r.csv", "events": {"min_dry_h": -1}}, "events.min_dry_h"),
        ({"rain_file": "r.csv", "events": {"min_depth_mm": "nan"}}, "events.min_depth_mm"),
        ({"depth_mm": 5}, "indent it under storms"),
        ({"storms": True}, "{} for the defaults"),
        ({"storms": {"depth_mm": "20-50"}}, "low, high"),
        ({"overflow_outfalls": "Brok"}, "nearest: Brook"),
        ({"target_levels": {"Tank": 11}}, "looks like an elevation"),
        ({"safety": {"open_above": {"Gate": 11}}}, "looks like an elevation"),
        ({"action_space": {"n": 5}}, "needs type: discrete"),
        ({"storms": {"depth_mm": [60, 10]}}, "low, high"),
        ({"rain_units": "mm"}, "no rain_file"),
        ({"continuous_control": True}, "needs max_steps"),
        ({"fixed_start": "2030-01-01"}, "outside the model's"),
        ({"solver_options": {"THREADS": 4}}, "no option"),
        ({"solver_options": {"MAX_TRIALS": "4\n[JUNCTIONS]"}}, "one word"),
        ({"inp_file": "absent.inp"}, "absent.inp"),
    ],
)
def test_mistakes_are_named(model, keys, message):
    with pytest.raises(ValueError, match=message):
        validate_config({"inp_file": model} | keys)


def test_a_gate_is_an_orifice_or_a_weir(make):
    agents = {name: {"link_id": name, "type": "gate"} for name in ("Weir", "Gate")}
    assert [a.type for a in make(agents=agents).unwrapped.engine.agents.values()] == [
        "orifice",
        "weir",
    ]


def test_numbers_are_ids(make):
    env = make(tanks().replace("Gate", "12"), agents={7: {"link_id": 12}}, obs_links=[12])
    assert list(env.action_space) == ["7"]


def test_an_override_displaces_the_keys_that_it_excludes():
    assert SWMMEnv("coastal", fixed_start="2026-06-01 04:00").scenario.config.random_start is False
    assert SWMMEnv({**load_config("ponds"), "max_steps": 9}, episode_length=3).max_steps == 3


def test_solver_options_equal_editing_the_file(make, tmp_path):
    edited = write(tmp_path, tanks(options="ROUTING_STEP 60\nALLOW_PONDING YES"))
    played = play(make(solver_options={"routing_step": 60, "ALLOW_PONDING": True}), 1)
    assert (
        played.depths.tolist() == plain_run(edited)[0].tolist() != play(make(), 1).depths.tolist()
    )


def test_make_env_finds_a_map_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs").mkdir()
    write(tmp_path)
    write(tmp_path / "configs", "inp_file: ../model.inp", "mine.yaml")
    assert make_env(map_name="mine").possible_agents == ["Gate", "Pump", "Weir"]
    assert make_env(map_name="ponds").possible_agents == ["north_gate", "south_gate"]
    with pytest.raises(FileNotFoundError, match="nearest: ponds"):
        make_env(map_name="pond")
    with pytest.raises(ConfigError, match="give config="):
        gym.make("SWMM/Custom-v0")


@pytest.mark.parametrize(
    ("name", "keys", "named"),
    [
        ("ponds", {"max_flooding": 2}, "max_flooding"),
        ("ponds", {"reward_weights": {"level_deviation": 2}}, "reward_weights.level_deviation"),
        ("ponds", {"reward_weights": {"energy": 2}}, "reward_weights.energy"),
        ("ponds", {"safety": {"min_run_s": 600}}, "safety.min_run_s"),
        ("ponds", {"safety": {"min_rest_s": 600}}, "safety.min_rest_s"),
        ("ponds", {"observations": {"pump": ["flow"]}}, "observations.pump"),
        ("ponds", {"solver_options": {"end_time": "2:00"}}, "solver_options.end_time"),
        ("ponds", {"storms": None, "random_start": True, "max_steps": 999}, "random_start"),
        ("coastal", {"solver_options": {"IGNORE_QUALITY": True}}, "pollutants"),
    ],
)
def test_a_key_that_could_do_nothing_is_refused(name, keys, named):
    with pytest.raises(ConfigError, match=f"{named} would do nothing"):
        validate_config(load_config(name) | keys)


def test_defaults_may_be_spelled_out_where_they_do_nothing():
    weights = {"flooding": 1, "level_deviation": 0.5, "energy": 0.2}
    validate_config(load_config("ponds") | {"max_flooding": 10, "reward_weights": weights})
    normalized = load_config("pump_station") | {"max_flooding": 2, "target_levels": None}
    config = merge(
        normalized | {"reward_fn": "normalized_flooding"}, {"reward_fn": "flooding_only"}
    )
    validate_config(config)


def test_replacing_a_scenarios_keys_reads_no_file_and_checks_them(tmp_path):
    record = write(tmp_path, "time,rain (mm)\n2024-01-01 00:00,9\n2024-01-01 01:00,3", "r.csv")
    path = write(tmp_path)
    scenario = Scenario.load(path, rain_file=record, max_steps=9)
    keys = {"episode_length": 3, "reward_weights": {"energy": 1}}
    expected = Scenario.load(path, rain_file=record, **keys).plain_config
    path.unlink(), record.unlink()
    changed = scenario.replace(**keys)
    assert changed.plain_config == expected
    assert changed.model is scenario.model
    assert scenario.config.max_steps == 9
    with pytest.raises(ConfigError, match="max_steps"):
        scenario.replace(max_steps=-1)
    with pytest.raises(FileNotFoundError):
        scenario.replace(solver_options={"ROUTING_STEP": 5})
