"""The `rules` back end: CMA-ES on level rules, from the model's own control."""

import json
from functools import cache

import numpy as np
from cmaes import CMA

from swmm_gym.engine.agents import find_agents
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError
from swmm_gym.model.own_control import own_control
from swmm_gym.policy.rules import LevelRules, observing_levels, rule_policy
from swmm_gym.training.hoarding import TOLERANCE, hoarded, hoarding_cost, with_a_dry_day
from swmm_gym.training.key_levels import key_levels
from swmm_gym.training.rule_space import RuleSpace
from swmm_gym.training.validation import play_storms, storm_count
from swmm_gym.vector.env import SWMMVectorEnv
from swmm_gym.vector.rollout import Rollouts, roll_out

POPULATION = 20
_FIRST_SIGMA = 0.2
_FIRST_STORMS, _LAST_STORMS = 3, 20  # for each generation: noise matters ever more
_LONG_STORMS = 4  # how many different ones have a dry day after them
_TRIAL_STORMS = 8
_HARMLESS = 0.005  # of the model's cost
_RACE = 0.3  # the share of the budget after which only the best search goes on
_PRICE_OF_A_COORDINATE = 0.001  # of the model's cost; it keeps idle gains at zero


class RuleSearch:
    """One search takes every link. If some do harm at first, another leaves those alone."""

    def __init__(self, scenario: Scenario, seed: int, checkpoint: bytes | None) -> None:
        self._scenario, self._rng = scenario, np.random.default_rng(seed)
        self._levels, self._count = key_levels(scenario), storm_count(scenario)
        self._trial_storms = list(range(min(_TRIAL_STORMS, self._count)))
        self._cost_of_model = self._cost(LevelRules.new(rules={}))
        self._by_model = cache(self._model_after_a_dry_day)
        try:
            starts = (
                json.loads(checkpoint)
                if checkpoint
                else [{"steering": each} for each in self._choices_of_links()]
            )
            self._searches = [self._search(**start) for start in starts]
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError):
            raise ConfigError("the checkpoint is damaged, or is from another back end") from None

    def iterate(self, progress: float) -> int:
        if progress > _RACE and len(self._searches) > 1:
            best = self._best()
            self.close(keep=best)
            self._searches = [best]
        wanted = round(_FIRST_STORMS + (_LAST_STORMS - _FIRST_STORMS) * min(progress, 1) ** 2)
        storms = self._rng.choice(self._count, min(wanted, self._count), replace=False).tolist()
        long_storm = int(self._rng.integers(min(_LONG_STORMS, self._count)))
        by_model = self._by_model(long_storm)
        return sum(
            each.improve(storms, long_storm, by_model, self._cost_of_model)
            for each in self._searches
        )

    def actor(self) -> LevelRules:
        return self._best().rules()

    def checkpoint(self) -> bytes:
        return json.dumps([each.state() for each in self._searches]).encode()

    def close(self, keep: "_Search | None" = None) -> None:
        for each in self._searches:
            if each is not keep:
                each.close()

    def _choices_of_links(self) -> list[list[str]]:
        config, model = self._scenario.config, self._scenario.model
        agents = find_agents(config, model.network)
        every = [name for name in agents if not (config.agents and config.agents[name].watch_only)]
        harmless = []
        for name in every:
            space = RuleSpace(self._scenario, [name], *self._levels)
            is_copied = not own_control(model, agents[name].link).steers
            if is_copied or self._cost(
                space.rules(np.zeros(space.size))
            ) <= self._cost_of_model + _HARMLESS * abs(self._cost_of_model):
                harmless.append(name)
        return [harmless, every] if harmless and harmless != every else [every]

    def _search(self, steering: list[str], mean: list[float] | None = None) -> "_Search":
        space = RuleSpace(self._scenario, steering, *self._levels)
        return _Search(self._scenario, space, mean, seed=int(self._rng.integers(2**31)))

    def _best(self) -> "_Search":
        if len(self._searches) == 1:
            return self._searches[0]
        return min(self._searches, key=lambda each: self._cost(each.rules()))

    def _cost(self, rules: LevelRules) -> float:
        scenario = rules.scenario(self._scenario)
        return -float(
            play_storms(scenario, rules.policy(scenario), self._trial_storms).returns.mean()
        )

    def _model_after_a_dry_day(self, storm: int) -> Rollouts:
        rules = LevelRules.new(rules={})
        scenario = rules.scenario(with_a_dry_day(self._scenario))
        return play_storms(scenario, rules.policy(scenario), [storm])


class _Search:
    """CMA-ES for one choice of links. All candidates of a generation meet the same storms."""

    def __init__(
        self, scenario: Scenario, space: RuleSpace, mean: list[float] | None, seed: int
    ) -> None:
        self._space = space
        self._scenario = observing_levels(scenario, space.steering, space.nodes)
        self._envs = SWMMVectorEnv(POPULATION, self._scenario)
        self._long_envs = SWMMVectorEnv(POPULATION, with_a_dry_day(self._scenario))
        start = np.zeros(space.size) if mean is None else np.array(mean)
        sigma = _FIRST_SIGMA if mean is None else _FIRST_SIGMA / 3
        self._optimizer = CMA(start, sigma, seed=seed, population_size=POPULATION)

    def improve(
        self, storms: list[int], long_storm: int, by_model: Rollouts, cost_of_model: float
    ) -> int:
        """Play one generation, and return its env steps."""
        points = [self._optimizer.ask() for _ in range(POPULATION)]
        policy = rule_policy(
            list(map(self._space.rules, points)), self._scenario, self._space.nodes
        )
        played = [roll_out(self._envs, policy, [storm] * POPULATION) for storm in storms]
        long = roll_out(self._long_envs, policy, [long_storm] * POPULATION)
        costs = -np.mean([each.returns for each in played], axis=0)
        # Half of the tolerance is kept in hand for other storms.
        costs += hoarding_cost(hoarded(long, by_model, TOLERANCE / 2), cost_of_model)
        costs += _PRICE_OF_A_COORDINATE * abs(cost_of_model) * np.abs(points).sum(axis=1)
        self._optimizer.tell(list(zip(points, costs)))
        return long.steps + sum(each.steps for each in played)

    def rules(self) -> LevelRules:
        return self._space.rules(self._optimizer.mean)

    def state(self) -> dict[str, list]:
        return {"steering": self._space.steering, "mean": self._optimizer.mean.tolist()}

    def close(self) -> None:
        self._envs.close()
        self._long_envs.close()
