"""What `train` hands over: in time, confirmed by SWMM, and never worse than the model."""

from unittest.mock import patch

import numpy as np
import pytest

from swmm_gym import ConfigError, evaluate, load_controller, register_learner, train
from swmm_gym.deadline import at_most, check_deadline
from swmm_gym.policy.actor import Actor
from swmm_gym.stack import make_stack
from swmm_gym.training import final_choice
from swmm_gym.training.registry import BACKENDS
from tests.networks import tanks, write
from tests.test_twin_water import INLET

STORMS = {"depth_mm": [15, 25], "duration_h": 1, "drain_h": 1}
GATE = {"agents": {"Gate": {"link_id": "Gate"}}, "progress": False}
# The wider the gate, the less spills to the brook.
SPILLS = {"overflow_outfalls": ["Brook"], "reward_weights": {"flooding": 0, "energy": 0}}


@pytest.fixture(autouse=True)
def quick():
    with patch.dict(BACKENDS), patch("swmm_gym.controllers.tuning.MOST_EPISODES", 0):
        yield


def constant_learner(action):
    """Register a back end that always offers one action, from -1 to 1."""

    class Constant:
        def __init__(self, scenario, seed, checkpoint):
            self.size = make_stack(scenario).observation_space.shape[0]

        def iterate(self, progress):
            return 1

        def actor(self):
            return Actor([[(np.zeros((1, self.size)), np.array([action]))]])

        def checkpoint(self):
            return b"-"

        def close(self):
            pass

    register_learner("constant", Constant)
    return {"backend": "constant", "steps": 1}


def test_a_worse_policy_gives_way_to_the_models_control(model, tmp_path):
    run = tmp_path / "run"
    manifest = train(model, run, storms=STORMS, **SPILLS, **constant_learner(-0.5), **GATE)
    assert manifest["choice"]["objection"] == "it is no better in SWMM"
    results = evaluate(model, run, 2, storms=STORMS, workers=1, **SPILLS, **GATE)
    assert results.change(str(run), "return")["mean"] == 0
    assert "is the model's own control" in results.caveats[0]
    with pytest.raises(ConfigError, match="kept the model's own control"):
        load_controller(run)


def test_a_better_policy_is_handed_over(tmp_path):
    throttled = "[CONTROLS]\nRULE A\nIF SIMULATION TIME >= 0\nTHEN ORIFICE Gate SETTING = 0.2"
    model = write(tmp_path, tanks(extra=throttled))
    choice = train(
        model, tmp_path / "run", storms=STORMS, **SPILLS, **constant_learner(0.5), **GATE
    )["choice"]
    assert (choice["objection"], choice["storms"]) == ("", 48)
    assert choice["learned"] > choice["model"]


def test_a_policy_cannot_win_by_keeping_the_water(model, tmp_path):
    """A shut gate spares all pumping, and the tank spills for free."""
    keys = {"storms": STORMS, "reward_weights": {"flooding": 0, "energy": 1}}
    manifest = train(model, tmp_path / "run", **keys, **constant_learner(-1), **GATE)
    assert manifest["curve"][0]["return"] > manifest["baselines"]["model"]
    assert "does not empty" in manifest["choice"]["objection"]


@pytest.mark.parametrize(
    ("gains", "lost", "objection"),
    [([5, 6], 0, ""), ([50, -40], 0, "chance"), ([5, 6], 6, "SWMM loses"), ([0], 0, "no better")],
)
def test_a_gain_must_be_more_than_chance_and_lost_water(gains, lost, objection):
    found = final_choice._objection(np.array(gains, float), lost)
    assert objection in found
    assert bool(found) == bool(objection)


@pytest.mark.parametrize(
    ("text", "keys", "simulator", "reason"),
    [
        (tanks(), {"backend": "rules"}, "twin", "agrees"),
        (tanks(), {"backend": "rules", "simulator": "swmm"}, "swmm", "asked for"),
        (tanks(extra=INLET), {"backend": "rules"}, "swmm", "street inlets"),
        (tanks(), {"backend": "constant"}, "swmm", "too small"),
        (tanks(), {"backend": "constant", "simulator": "twin"}, "twin", "asked for"),
    ],
)
def test_it_says_which_simulator_it_chose_and_why(tmp_path, text, keys, simulator, reason):
    manifest = train(write(tmp_path, text), tmp_path / "run", **constant_learner(0) | keys | GATE)
    assert manifest["simulator"] == simulator
    assert reason in manifest["simulator_reason"]


def test_a_model_that_is_far_too_slow_still_ends_and_hands_over_its_own_control(tmp_path):
    """On this clock a minute passes in 300 looks at it, while one episode has 4,000 decisions."""
    model = write(tmp_path, tanks().replace("END_DATE 06/01", "END_DATE 06/15"))
    ticks = iter(np.arange(0, 600, 0.2).tolist())
    with patch("time.monotonic", lambda: next(ticks)):
        manifest = train(
            model, tmp_path / "run", minutes=1, backend="rules", simulator="swmm", **GATE
        )
    assert manifest["seconds"] <= 60
    assert "too short" in manifest["choice"]["objection"]
    assert evaluate(model, tmp_path / "run", max_steps=3, workers=1, **GATE).caveats


def test_a_block_is_left_when_its_own_time_or_an_outer_one_is_up():
    reached = []
    with at_most(3600):
        with at_most(-1):
            with at_most(3600):
                check_deadline()
            reached.append("middle")
        check_deadline()
        reached.append("outer")
    assert reached == ["outer"]
