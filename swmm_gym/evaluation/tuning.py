"""Tuning `static` and `efd` on the train split, with CMA-ES."""

import itertools
from collections.abc import Callable
from contextlib import closing

import numpy as np
from cmaes import CMA

from swmm_gym.env.scenario import Scenario
from swmm_gym.evaluation.feedback import FULLY_OPEN, UNTUNED, Feedback, for_baselines, uniform
from swmm_gym.vector.env import SWMMVectorEnv
from swmm_gym.vector.rollout import roll_out

POPULATION = 16
MOST_EPISODES = 2000
_FAIR_FINAL = 24  # storms; on fewer, a lucky finalist wins
_LEAST_STORMS = 6  # on which to judge a candidate
_EFFORT = 4e7  # links times routing steps: about half a minute of one core
_GAIN_SCALE = np.array([1.0, 2.0, 2.0, 4.0])[:, None]  # how far to search in each row


def default_budget(scenario: Scenario) -> int:
    """Return a number of episodes that is quick for this model, and the same on every machine."""
    network, config = scenario.model.network, scenario.config
    seconds = scenario.episodes.longest
    if config.step_limit:
        seconds = min(seconds, config.step_limit * config.time_sync.decision_interval)
    return min(int(_EFFORT / (len(network.links) * seconds / network.routing_step)), MOST_EPISODES)


class Tuner:
    """Spends `budget` episodes on `efd` and a third as many on `static`, from which it starts."""

    def __init__(
        self, scenario: Scenario, budget: int, advance: Callable[[int], None] = lambda _: None
    ) -> None:
        self._scenario = for_baselines(scenario, split="train", watch_only=False)
        self._budget, self._advance = budget, advance
        self._count = count = scenario.episodes.count("train")
        # Fresh storms for each generation, so that the parameters fit the climate and not a sample.
        self._storms = (number % count for number in itertools.count())
        self._found: dict[str, np.ndarray] = {}

    def parameters(self, name: str) -> np.ndarray:
        if name not in self._found:
            start = self.parameters("static") if name == "efd" else None
            with closing(SWMMVectorEnv(POPULATION, self._scenario)) as self._envs:
                self._found[name] = self._tune(name, start)
        return self._found[name]

    def affords(self, name: str) -> bool:
        """Tell whether the budget allows a fair trial; if not, the baseline stays untuned."""
        return self._rounds(name) >= min(self._count, _LEAST_STORMS)

    def _rounds(self, name: str) -> int:
        """A round plays one storm with every candidate. Constant settings need fewer of them."""
        return self._budget // POPULATION // (3 if name == "static" else 1)

    def _tune(self, name: str, static: np.ndarray | None) -> np.ndarray:
        agents = len(self._envs.envs[0].actions.agents)
        untuned = uniform(UNTUNED[name], agents)
        if not self.affords(name):
            return untuned
        rounds, least = self._rounds(name), min(self._count, _LEAST_STORMS)
        # Costs are heavy-tailed: ranking on too few storms would tune for the ordinary ones.
        batch = min(self._count, max(least, round(rounds**0.5 / (1.5 if static is None else 2.5))))
        final_batch = min(self._count, max(least, min(rounds // 2, _FAIR_FINAL), rounds // 6))
        start = untuned
        if static is not None:  # from gentle equalizing round the best constants
            start = static + uniform((0, 0, 0, 0.5), agents)
        rows = 1 if static is None else len(start)

        def expand(point: np.ndarray) -> np.ndarray:
            step = np.zeros_like(start)
            step[:rows] = point[: rows * agents].reshape(rows, agents)
            step *= _GAIN_SCALE
            step[0] -= 0.5 * step[1]  # tilt round half full, so that the search can turn freely
            return start + step

        optimizer = CMA(np.zeros(max(rows * agents, 2)), 0.15, seed=0, population_size=POPULATION)
        finalists = []
        for _ in range((rounds - final_batch) // batch):
            points = [optimizer.ask() for _ in range(POPULATION)]
            costs = self._costs([expand(point) for point in points], batch)
            optimizer.tell(list(zip(points, costs)))
            finalists += [expand(points[int(costs.argmin())]), expand(optimizer.mean)]
        even = [uniform((bias, 0, 0, 0), agents) for bias in np.linspace(0.1, 0.9, POPULATION - 3)]
        finalists = [
            start if static is None else static,
            untuned,
            uniform(FULLY_OPEN, agents),
            *finalists[::-1],
            *even,
        ][:POPULATION]
        return finalists[int(self._costs(finalists, final_batch).argmin())]

    def _costs(self, candidates: list[np.ndarray], storms: int) -> np.ndarray:
        """Every candidate meets the same storms."""
        policy = Feedback(self._envs.envs[0].core.engine.agents.values(), np.array(candidates))
        costs = np.zeros(POPULATION)
        for storm in itertools.islice(self._storms, storms):
            costs -= roll_out(self._envs, policy, [storm] * POPULATION).returns
            self._advance(POPULATION)
        return costs
