"""What release 0.1.0 wrote opens whole. The files in `released` were written by it."""

import json
from pathlib import Path

import numpy as np
import pytest

from swmm_gym import ConfigError, Scenario, evaluate
from swmm_gym.policy.folder import spaces_of
from swmm_gym.policy.manifest import Manifest, Spaces
from swmm_gym.studies.stored import EvaluationFile

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    ("kind", "name"),
    [(EvaluationFile, "evaluation.json"), (Manifest, "training_folder/policy.json")],
)
def test_nothing_is_lost_between_reading_and_writing(tmp_path, kind, name):
    kind.read(RELEASED / name).write(tmp_path / "again.json")
    stored = json.loads((RELEASED / name).read_text())
    assert json.loads((tmp_path / "again.json").read_text()) == stored
    newer = {"format": kind.newest_format + 1}
    for change, message in ((newer, "upgrade"), ({"curve": 1, "storms": 1}, "damaged")):
        (tmp_path / "other.json").write_text(json.dumps(stored | change))
        with pytest.raises(ConfigError, match=message):
            kind.read(tmp_path / "other.json")


def test_spaces_are_stored_with_a_key_for_each_agent(model):
    scenario = Scenario.load(model, agents={"agent 1": {"link_id": "Gate"}}, forecast={})
    spaces = spaces_of(scenario)
    stored = spaces.to_dict()
    assert list(stored) == ["agent agent 1", "actions", "decision_interval", "forecast horizon"]
    assert Spaces.model_validate(stored).first_difference(spaces) is None
    other = spaces_of(scenario.replace(forecast={"horizon_h": 5}))
    assert spaces.first_difference(other) == ("forecast horizon", 3, 5)


def keys(data, path=""):
    if isinstance(data, list):
        return {key for item in data for key in keys(item, path)}
    if not isinstance(data, dict):
        return {path}
    return {key for name, item in data.items() for key in keys(item, f"{path}/{name}")}


def test_an_evaluation_has_every_key_that_it_had():
    now = evaluate(RELEASED / "model.inp", ["static"], 2, tune=0, workers=1, storms={}).to_dict()
    assert keys(json.loads((RELEASED / "evaluation.json").read_text())) <= keys(now)


def test_normalization_statistics_load(make):
    env = make(normalization={"method": "running"})
    env.load(RELEASED / "statistics.json")
    stored = json.loads((RELEASED / "statistics.json").read_text())
    zeros = {agent: np.zeros(space.shape) for agent, space in env.observation_space.items()}
    assert np.concatenate(list(env.denormalize(zeros).values())).tolist() == stored["center"]
