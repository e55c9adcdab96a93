"""What `train` hands over: in time, confirmed by SWMM, and never worse than the model."""

from contextlib import suppress
from unittest.mock import patch

import numpy as np
import pytest

from swmm_gym import ConfigError, evaluate, load_controller, register_learner, train
from swmm_gym.deadline import at_most, check_deadline
from swmm_gym.policy.actor import Actor
from swmm_gym.policy.folder import TrainingFolder
from swmm_gym.policy.manifest import FinalChoice
from swmm_gym.stack import make_stack
from swmm_gym.training import final_choice, loop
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

    BACKENDS.pop("constant", None)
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


def test_a_resume_keeps_the_verdict_until_swmm_has_judged_a_successor(tmp_path):
    throttled = "[CONTROLS]\nRULE A\nIF SIMULATION TIME >= 0\nTHEN ORIFICE Gate SETTING = 0.2"
    model, run = write(tmp_path, tanks(extra=throttled)), TrainingFolder(tmp_path / "run")

    def resume(action, steps):
        train(
            model,
            run.path,
            storms=STORMS,
            **SPILLS,
            **constant_learner(action) | {"steps": steps},
            **GATE,
        )

    def handed_over():
        return run.handed_over().networks[0][0][1].item()

    resume(0.0, 1)
    with patch.object(loop, "choose", side_effect=KeyboardInterrupt), suppress(KeyboardInterrupt):
        resume(0.5, 2)
    assert handed_over() == 0
    with patch.object(loop, "choose", return_value=FinalChoice(objection="too short")):
        resume(0.5, 2)
    assert handed_over() == 0
    resume(-0.2, 3)
    assert handed_over() == 0.5
    assert not list(run.path.glob("candidate_*"))


def test_a_resume_validates_on_the_same_storms_and_simulator(model, tmp_path):
    keys = {"storms": STORMS, **GATE, **constant_learner(0.3)}
    with patch("swmm_gym.training.preparation._WORK_OF_A_VALIDATION", 600):
        train(model, tmp_path / "run", **keys)
    first, second = train(model, tmp_path / "run", **keys | {"steps": 2})["curve"]
    assert first["return"] == second["return"]
    with pytest.raises(ConfigError, match="a run on swmm"):
        train(model, tmp_path / "run", **keys | {"steps": 3, "simulator": "twin"})


@pytest.mark.parametrize(
    "keys", [{"continuous_control": True, "max_steps": 6}, {"random_start": True}]
)
def test_the_dry_day_suits_every_kind_of_episode(tmp_path, keys):
    inflow = "[INFLOWS]\nManhole FLOW Base\n[TIMESERIES]\nBase 0 0.01 20 0.02"
    model = write(tmp_path, tanks(extra=inflow).replace("END_TIME 03", "END_TIME 20"))
    assert train(model, tmp_path / "run", storms=STORMS, **keys, **constant_learner(1), **GATE)[
        "choice"
    ]


def test_agents_that_all_watch_cannot_be_trained(model, tmp_path):
    agents = {"Gate": {"link_id": "Gate", "watch_only": True}}
    with pytest.raises(ConfigError, match="agents that act"):
        train(model, tmp_path / "run", backend="rules", agents=agents)
