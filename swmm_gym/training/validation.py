"""Scoring policies during training, on storms of the train split: the test split stays unseen."""

from contextlib import closing
from typing import Any

from swmm_gym.env.scenario import Scenario
from swmm_gym.evaluation.feedback import FULLY_OPEN, Feedback, for_baselines, uniform
from swmm_gym.evaluation.tuning import Tuner, default_budget
from swmm_gym.policy.actor import Actor
from swmm_gym.vector.env import SWMMVectorEnv
from swmm_gym.vector.rollout import Rollouts, roll_out

STORMS = 48
_FIRST = 10**6  # clear of the storms that the baselines are tuned on


class Validation:
    def __init__(self, scenario: Scenario) -> None:
        normalization = scenario.plain_config["normalization"] | {"reward": None}
        self._scenario = Scenario.load(scenario, normalization=normalization, flatten=True)
        count = scenario.episodes.count("train")
        self._storms = [(_FIRST + number) % count for number in range(min(STORMS, count))]
        self._envs = SWMMVectorEnv(len(self._storms), self._scenario)

    def score(self, actor: Actor) -> dict[str, float]:
        """Return the mean unscaled return, and the mean m³ held at the end."""
        return _means(roll_out(self._envs, actor, self._storms))

    def baselines(self) -> dict[str, Any]:
        """Return the manifest's entries on the baselines, tuned as `evaluate` does by default."""
        agents = list(self._envs.envs[0].core.engine.agents.values())
        tuner = Tuner(self._scenario, default_budget(self._scenario))
        parameters = dict.fromkeys(("model", "open"), uniform(FULLY_OPEN, len(agents)))
        parameters |= {name: tuner.parameters(name) for name in ("static", "efd")}
        scores = {}
        for name, values in parameters.items():
            scenario = for_baselines(self._scenario, watch_only=name == "model")
            with closing(SWMMVectorEnv(len(self._storms), scenario)) as envs:
                scores[name] = _means(roll_out(envs, Feedback(agents, values), self._storms))
        return {
            "baselines": {name: score["return"] for name, score in scores.items()},
            "final_storage": {name: score["final_storage"] for name, score in scores.items()},
            "untuned": [name for name in ("static", "efd") if not tuner.affords(name)],
        }

    def close(self) -> None:
        self._envs.close()


def _means(played: Rollouts) -> dict[str, float]:
    return {
        "return": float(played.returns.mean()),
        "final_storage": float(played.final_storage.mean()),
    }
