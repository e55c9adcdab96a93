"""Scoring policies during training, on storms of the train split: the test split stays unseen."""

from contextlib import closing
from typing import NamedTuple

from swmm_gym.controllers.controller import Controller, Policy
from swmm_gym.env.scenario import Scenario
from swmm_gym.vector.env import SWMMVectorEnv
from swmm_gym.vector.rollout import roll_out

STORMS = 48
_FIRST = 10**6  # clear of the storms that the baselines are tuned on


class Score(NamedTuple):
    """Means over the validation storms."""

    return_: float  # unscaled
    final_storage: float  # m³


class Validation:
    """Plays all validation storms at once, so its policies act on batches of observations."""

    def __init__(self, scenario: Scenario) -> None:
        unscaled = scenario.config.normalization.model_dump(exclude_unset=True, exclude={"reward"})
        scenario = scenario.replace(normalization=unscaled, flatten=True)
        count = scenario.episodes.count("train")
        self._storms = [(_FIRST + number) % count for number in range(min(STORMS, count))]
        self.envs = SWMMVectorEnv(len(self._storms), scenario)

    def score(self, policy: Policy) -> Score:
        played = roll_out(self.envs, policy, self._storms)
        return Score(float(played.returns.mean()), float(played.final_storage.mean()))

    def close(self) -> None:
        self.envs.close()


def validate_baseline(baseline: Controller) -> Score:
    with closing(Validation(baseline.scenario)) as validation:
        return validation.score(baseline.begin(validation.envs.envs[0], seed=0))
