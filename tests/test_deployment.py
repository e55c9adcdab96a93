"""A trained network runs on named readings as it does in its env, in Python and as ONNX."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from swmm_gym import (
    Actor,
    ConfigError,
    Feature,
    MissingReadingError,
    Scenario,
    load_controller,
    load_policy,
    train,
)
from swmm_gym.policy.env_wiring import save_wiring
from swmm_gym.policy.folder import TrainingFolder, spaces_of
from swmm_gym.policy.manifest import Manifest
from swmm_gym.stack import PHYSICAL, make_stack
from tests.networks import POLLUTED, RDII, tanks, write

RELEASED = Path(__file__).parent / "released"
AGENTS = {
    "gate": {
        "link_id": "Gate",
        "low": 0.2,
        "high": 0.9,
        "observations": ["upstream_depth", "setting", "rainfall"],
    },
    "pump": {"link_id": "Pump", "observations": ["upstream_depth", "node_depth:tank"]},
}
READINGS = {
    "node_depth:Tank": 1.2,
    "link_setting:Gate": 0.5,
    "rainfall": 8.0,
    "node_depth:Well": 0.7,
}
# Every sort of feature, and the sensor that it is for the agent of Gate.
SENSORS = {
    "upstream_depth": ("node_depth:Tank", "m"),
    "downstream_head": ("node_head:Manhole", "m"),
    "upstream_volume": ("node_volume:Tank", "m³"),
    "node_filling:well": ("node_filling:Well", "fraction"),
    "upstream_inflow": ("node_inflow:Tank", "m³/s"),
    "upstream_flooding": ("node_flooding:Tank", "m³/s"),
    "upstream_concentration:tss": ("node_concentration:TSS:Tank", "mg/L"),
    "node_concentration:Lead:Well": ("node_concentration:Lead:Well", "µg/L"),
    "node_concentration:Coli:Well": ("node_concentration:Coli:Well", "count/L"),
    "flow": ("link_flow:Gate", "m³/s"),
    "link_depth:Pipe": ("link_depth:Pipe", "m"),
    "link_volume:Pipe": ("link_volume:Pipe", "m³"),
    "setting": ("link_setting:Gate", "fraction"),
    "rainfall": ("rainfall", "mm/h"),
    "rainfall:second": ("rainfall:Second", "mm/h"),
    "total_flooding": ("total_flooding", "m³/s"),
    "time_of_day": ("time_of_day", "fraction"),
}


def random_network(rng, inputs, outputs):
    shapes = [(8, inputs), (8, 8), (outputs, 8)]
    return [
        (np.float32(rng.normal(0, 0.25, shape)), np.float32(rng.normal(0, 0.1, shape[0])))
        for shape in shapes
    ]


@pytest.fixture
def make_folder(tmp_path):
    """Write a training folder with random networks, which needs no trainer."""

    def make_folder(central=True, text=None, **keys):
        keys = {"agents": AGENTS, "normalization": {"clip": 10}} | keys
        model = write(tmp_path, text)
        scenario = Scenario.load(model, normalize_action_space=True, flatten=True, **keys)
        spaces, rng = spaces_of(scenario), np.random.default_rng(0)
        sizes = [len(agent.features) for agent in spaces.agents.values()]
        shapes = [(sum(sizes), len(sizes))] if central else [(size, 1) for size in sizes]
        actor = Actor([random_network(rng, *shape) for shape in shapes])
        folder = TrainingFolder(tmp_path / "run")
        with folder.claimed():
            folder.save(Manifest.new(spaces=spaces, curve=[]), actor, None)
            folder.save_config(scenario)
            save_wiring(scenario, folder.path)
        return folder.path

    return make_folder


def edit_wiring(folder, change):
    stored = json.loads((folder / "wiring.json").read_text())
    change(stored)
    (folder / "wiring.json").write_text(json.dumps(stored))


def exported(controller, folder):
    """Return a function that runs the ONNX file on a list of readings, by its own metadata."""
    path = folder / "controller.onnx"
    controller.to_onnx(path)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    sensors = [column["name"] for column in json.loads(metadata["readings"])]
    agents = [column["name"] for column in json.loads(metadata["settings"])]

    def run(cases):
        table = np.float32([[readings[name] for name in sensors] for readings in cases])
        (settings,) = session.run(["settings"], {"readings": table})
        return [dict(zip(agents, row)) for row in settings.tolist()]

    return run


def check_against_the_env(folder, controller, **overrides):
    """Play the policy in its env, and give both runtimes what a second env reads by sensor name."""
    env, policy = load_policy(folder, **overrides)
    env.set_mode("deploy")
    scenario = env.unwrapped.scenario
    features = [name for name in controller.sensors if not name.startswith("forecast")]
    agents = {
        name: {"link_id": actuator.link, "observations": features}
        for name, actuator in controller.actuators.items()
    }
    plant = make_stack(scenario, **PHYSICAL, agents=agents, split="test")
    names = next(iter(plant.feature_names.values()))
    cases, expected = [], []
    with env, plant:
        observation, measured = env.reset(seed=0)[0], plant.reset(seed=0)[0]
        while env.unwrapped.running:
            cases.append(dict(zip(names, measured.tolist())))
            observation = env.step(policy(observation))[0]
            targets = env.unwrapped.engine.targets
            expected.append(dict(zip(env.unwrapped.engine.agents, targets)))
            measured = plant.step(np.array(targets))[0]
    for readings, settings, from_onnx in zip(cases, expected, exported(controller, folder)(cases)):
        assert controller(readings) == pytest.approx(settings, abs=1e-12)
        assert from_onnx == pytest.approx(settings, abs=1e-5)
    assert len({tuple(settings.values()) for settings in expected}) > 1


@pytest.mark.parametrize("central", [True, False])
@pytest.mark.parametrize(
    "normalization",
    [
        None,
        {"clip": 0.5},
        {"method": "minmax"},
        {"method": "running"},
        {"obs": {"depth": {"min": 0, "max": 3}}, "clip": 4},
        {"agents": {"pump": {"depth": {"mean": 1, "std": 0.3}}}},  # two scales for one sensor
    ],
    ids=str,
)
def test_settings_are_those_of_the_policy_in_its_env(make_folder, central, normalization):
    folder = make_folder(central, normalization=normalization)
    controller = load_controller(folder)
    assert list(controller.sensors) == list(READINGS)
    check_against_the_env(folder, controller)


def test_every_feature_has_a_sensor_in_si_also_in_a_model_in_feet(make_folder):
    agents = {"gate": {"link_id": "Gate", "observations": list(SENSORS)}}
    text = tanks("GPM", extra=f"{POLLUTED}\n{RDII}")
    folder = make_folder(text=text, agents=agents, time_sync={"decision_interval": 600})
    controller = load_controller(folder)
    assert [(name, x.unit) for name, x in controller.sensors.items()] == list(SENSORS.values())
    assert controller.decision_interval == 600
    check_against_the_env(folder, controller)


@pytest.mark.parametrize(
    ("gages", "last"), [([], "forecast_1"), (["gage", "Second"], "forecast_1:Second")]
)
def test_each_bin_of_a_forecast_is_one_sensor(make_folder, gages, last):
    forecast = {"horizon_h": 1, "bins": 2, "gages": gages}
    folder = make_folder(False, tanks(extra=RDII), forecast=forecast)
    controller = load_controller(folder)
    assert len(controller.sensors) == len(READINGS) + 2 * (len(gages) or 1)
    assert "from 30 to 60 min ahead" in controller.sensors[last].meaning
    check_against_the_env(folder, controller)


def test_rain_is_named_after_obs_raingage(make_folder):
    folder = make_folder(text=tanks(extra=RDII), obs_raingage="second", forecast={"bins": 1})
    assert {"rainfall:Second", "forecast_0:Second"} < load_controller(folder).sensors.keys()


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (None, [0.2, 0.2, 0.3715, 0.375, 0.5465, 0.55, 0.9, 0.9]),
        (2, [0.2, 0.2, 0.2, 0.2, 0.2, 0.9, 0.9, 0.9]),
        (3, [0.2, 0.2, 0.2, 0.55, 0.55, 0.55, 0.9, 0.9]),
    ],
)
def test_settings_keep_to_bounds_and_to_the_nearest_step_with_ties_up(make_folder, steps, expected):
    folder = make_folder(normalization=None)
    passes_on_first_input = [(np.eye(2, 5), np.zeros(2))]
    (folder / "actor.npz").write_bytes(Actor([passes_on_first_input]).to_bytes())
    edit_wiring(folder, lambda stored: stored["actuators"]["gate"].update(steps=steps))
    controller = load_controller(folder)
    actions = (-9, -1, -0.51, -0.5, -0.01, -2e-7, 1, 9)  # -2e-7 is a tie but for rounding
    cases = [READINGS | {"node_depth:Tank": action} for action in actions]
    for results in (list(map(controller, cases)), exported(controller, folder)(cases)):
        gates = np.float32([settings["gate"] for settings in results])
        assert gates == pytest.approx(expected)
        assert np.float32(0.2) <= gates.min() and gates.max() <= np.float32(0.9)
        assert {settings["pump"] for settings in results} == {0.75}


@pytest.mark.parametrize("gap", ["left out", None, np.nan, -np.inf, 1e300])
def test_a_missing_reading_is_held_for_three_calls_and_then_raises_until_back(make_folder, gap):
    controller = load_controller(make_folder())
    expected = controller(READINGS | {"node_depth:Well": 1.5})
    controller(READINGS)
    without = READINGS | {"node_depth:Well": 1.5, "rainfall": gap}
    if gap == "left out":
        del without["rainfall"]
    for _ in range(2):
        for calls in (1, 2, 3):
            assert controller(without) == expected
            assert controller.missing == {"rainfall": calls}
        for _ in range(2):
            with pytest.raises(MissingReadingError, match="no recent reading of rainfall "):
                controller(without)
        assert controller(READINGS) != expected
        assert controller.missing == {}


def test_nothing_stands_in_at_first_after_a_reset_or_with_a_hold_of_zero(make_folder):
    folder = make_folder()
    new, reset, strict = (load_controller(folder, hold=hold) for hold in (3, 3, 0))
    reset(READINGS)
    reset.reset()
    strict(READINGS)
    for controller in (new, reset, strict):
        with pytest.raises(MissingReadingError):
            controller(READINGS | {"rainfall": None})


@pytest.mark.parametrize("central", [True, False])
@pytest.mark.parametrize("gap", [np.nan, np.inf])
def test_only_agents_that_need_a_lost_reading_fall_back_or_get_nan(make_folder, central, gap):
    folder = make_folder(central)
    controller = load_controller(folder, hold=0, fallback={"gate": 0.9, "pump": 1})
    whole, without = controller(READINGS), READINGS | {"node_depth:Well": gap}
    assert controller(without) == {"gate": 0.9 if central else whole["gate"], "pump": 1}
    lacking, complete = exported(controller, folder)([without, READINGS])
    expected = {"gate": np.nan if central else whole["gate"], "pump": np.nan}
    assert lacking == pytest.approx(expected, abs=1e-5, nan_ok=True)
    assert complete == pytest.approx(whole, abs=1e-5)
    with pytest.raises(MissingReadingError, match="no fallback for 'pump'"):
        load_controller(folder, fallback={"gate": 0.9})(without)


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ({"node_depth:Tnak": 1}, "no sensor 'node_depth:Tnak'; nearest: node_depth:Tank"),
        ({"node_depth:Tank": 0, "rainfall": "heavy"}, "'rainfall' must be a number"),
        ([1, 2, 3, 4], "a dict by sensor"),
    ],
)
def test_a_wrong_call_is_refused_and_does_not_count(make_folder, readings, message):
    controller = load_controller(make_folder(), hold=1)
    expected = controller(READINGS)
    with pytest.raises(ConfigError, match=message):
        controller(readings)
    assert controller({}) == expected


def test_wrong_options_are_refused(make_folder):
    folder = make_folder()
    edit_wiring(folder, lambda stored: stored["actuators"]["pump"].update(steps=2))
    for options, message in (
        ({"hold": -1}, "hold is a whole number"),
        ({"hold": 1.5}, "hold is a whole number"),
        ({"fallback": {"gaet": 0.5}}, "nearest: gate"),
        ({"fallback": {"gate": 1}}, "from 0.2 to 0.9, not 1"),
        ({"fallback": {"gate": np.nan}}, "not nan"),
        ({"fallback": {"pump": 0.5}}, "2 evenly spaced settings"),
    ):
        with pytest.raises(ConfigError, match=message):
            load_controller(folder, **options)


def test_safety_and_rate_limit_are_not_applied_and_it_says_so(make_folder):
    free = load_controller(make_folder())
    keys = {"safety": {"open_above": {"gate": 1.0}}, "rate_limit": 0.001}
    folder = make_folder(**keys)
    with pytest.warns(UserWarning, match="open_above.*rate_limit.*does not apply"):
        limited = load_controller(folder)
    assert (limited.not_applied, free.not_applied) == (keys, {})
    assert limited(READINGS) == free(READINGS)
    limited.to_onnx(folder / "limited.onnx")
    metadata = {each.key: each.value for each in onnx.load(folder / "limited.onnx").metadata_props}
    assert json.loads(metadata["not_applied"]) == keys


def test_two_files_run_without_the_model_a_simulator_or_a_trainer(make_folder, tmp_path):
    folder = make_folder()
    expected = load_controller(folder)(READINGS)
    for path in [tmp_path / "model.inp", *folder.iterdir()]:
        if path.name not in ("wiring.json", "actor.npz"):
            path.unlink()
    script = f"""
import sys, swmm_gym
controller = swmm_gym.load_controller(sys.argv[1])
print(controller({READINGS}))
heavy = {{"pyswmm", "swmm", "numba", "torch", "onnx", "pandas", "matplotlib"}}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script, folder], text=True)
    assert printed.strip() == str(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored.update(format=2), "upgrade"),
        (lambda stored: stored["sensors"].pop("rainfall"), "damaged"),
        (lambda stored: stored["inputs"][0].update(spread=0), "damaged"),
        (lambda stored: stored["inputs"].pop(), "other sensors or agents"),
        (lambda stored: stored["actuators"].pop("pump"), "other sensors or agents"),
    ],
)
def test_wrong_wiring_is_refused(make_folder, change, message):
    folder = make_folder()
    edit_wiring(folder, change)
    with pytest.raises(ConfigError, match=message):
        load_controller(folder)


def test_a_folder_without_a_whole_actor_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="holds no trained network"):
        load_controller(tmp_path)
    (tmp_path / "actor.npz").write_bytes(b"PK")
    with pytest.raises(ConfigError, match="damaged"):
        load_controller(tmp_path)


def test_an_env_that_train_would_not_make_has_no_wiring(model, tmp_path):
    with pytest.raises(ConfigError, match="normalize_action_space"):
        save_wiring(Scenario.load(model), tmp_path)
    own = Feature("hours", lambda engine, agent: engine.elapsed / 3600)
    with pytest.raises(ConfigError, match="'hours' is a Python object"):
        save_wiring(Scenario.load(model, observation_fn=own, normalize_action_space=True), tmp_path)


@pytest.fixture
def released(tmp_path):
    shutil.copy(RELEASED / "model.inp", tmp_path)
    return shutil.copytree(RELEASED / "training_folder", tmp_path / "run")


def test_a_folder_of_the_first_release_works_while_its_model_is_there(released, tmp_path):
    controller = load_controller(released)
    assert not (released / "wiring.json").exists()
    check_against_the_env(released, controller, max_steps=20)
    (tmp_path / "model.inp").unlink()
    with pytest.raises(ConfigError, match=r"no wiring\.json.*model\.inp.*swmm-gym train"):
        load_controller(released)


@pytest.mark.trainer
def test_training_again_frees_a_folder_of_the_first_release_of_its_model(released, tmp_path):
    derived, actor = load_controller(released), (released / "actor.npz").read_bytes()
    keys = {"agents": {"Gate": {"link_id": "Gate"}}, "max_steps": 2}
    train(tmp_path / "model.inp", released, progress=False, **keys)
    (tmp_path / "model.inp").unlink()
    readings = dict.fromkeys(derived.sensors, 0.01)
    assert load_controller(released)(readings) == derived(readings)
    assert (released / "actor.npz").read_bytes() == actor


@pytest.mark.trainer
def test_train_writes_the_wiring_of_its_policy(model, tmp_path):
    folder = tmp_path / "run"
    train(model, folder, steps=1, max_steps=2, forecast={"bins": 2}, progress=False)
    assert (folder / "wiring.json").is_file()
    manifest = json.loads((folder / "policy.json").read_text()) | {"choice": None}
    (folder / "policy.json").write_text(json.dumps(manifest))  # so that the env plays the network
    check_against_the_env(folder, load_controller(folder), max_steps=30)


def test_export_says_which_extra_it_needs(make_folder, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "swmm_gym.policy.onnx_model", raising=False)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ConfigError, match=r"swmm_gym\[onnx\]"):
        load_controller(make_folder()).to_onnx(tmp_path / "new.onnx")


def test_the_command_lists_the_columns_and_replaces_only_an_onnx_file(make_folder, tmp_path):
    folder = make_folder(rate_limit=0.1)

    def export(out):
        command = [sys.executable, "-m", "swmm_gym", "onnx", folder, "--out", out]
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    out = write(tmp_path, "old", "out.onnx")
    printed = export(out).stdout
    assert all(text in printed for text in [*READINGS, "Gate", "Note: ", "rate_limit", "Wrote"])
    onnx.checker.check_model(out)
    assert "exists already" in export(tmp_path / "model.inp").stderr
    assert (tmp_path / "model.inp").read_text() == tanks()
    assert "ends in .onnx" in export(tmp_path / "new.txt").stderr
    assert not (tmp_path / "new.txt").exists()
