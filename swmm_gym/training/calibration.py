"""Measuring the size of observations and rewards on sample episodes."""

import math
from typing import Any, NamedTuple

import numpy as np

from swmm_gym.deadline import at_most, check_deadline
from swmm_gym.env.features import Column
from swmm_gym.env.layouts import ObservationLayout
from swmm_gym.env.scenario import Scenario
from swmm_gym.progress import ShowShare, show_nothing
from swmm_gym.stack import PHYSICAL, make_stack
from swmm_gym.wrappers.normalize import figures_for

_LEAST_STD = 0.02  # of a feature's usual range, for those that barely moved
_MOST_STEPS = 2000
_RUN = 4  # costs come in runs of about this many steps, and their sums should be near 1
_HOLD = 12  # mean number of decisions for which a random setting is held


class Samples(NamedTuple):
    layout: ObservationLayout
    observations: np.ndarray  # in SI, with a row for each step
    rewards: np.ndarray


def sample_steps(
    scenario: Scenario, episodes: int, show: ShowShare = show_nothing, seconds: float = math.inf
) -> Samples:
    """Play episodes of the train split under seeded random settings, for at most `seconds`."""
    rng, observations, rewards = np.random.default_rng(0), [], []
    with make_stack(scenario, **PHYSICAL, split="train") as env, at_most(seconds):
        low, high = env.actions.low, env.actions.high
        for episode in range(episodes):
            env.reset(seed=episode)
            action = rng.uniform(low, high)
            while env.core.running and env.core.steps < _MOST_STEPS:
                action = np.where(rng.random(len(low)) < 1 / _HOLD, rng.uniform(low, high), action)
                observation, reward, *_ = env.step(action)
                observations.append(observation)
                rewards.append(reward)
                share = max(env.core.share_played, env.core.steps / _MOST_STEPS)
                show((episode + share) / episodes)
                check_deadline()
    return Samples(env.observations, np.array(observations, float), np.array(rewards))


def calibrate(
    scenario: Scenario,
    episodes: int = 12,
    show: ShowShare = show_nothing,
    seconds: float = math.inf,
) -> dict[str, Any]:
    """Return a `normalization` config: the scenario's own figures, and for the rest those measured
    on the train split under random settings."""
    given = scenario.config.normalization
    layout, table, rewards = sample_steps(scenario, episodes, show, seconds)
    agents = {}
    for agent, part in layout.slices:
        agents[agent] = {
            column.name: _figures(values, column)
            for column, values in zip(layout.columns[agent], table[:, part].T)
            if not figures_for(given, agent, column)
        } | given.model_dump(exclude_unset=True).get("agents", {}).get(agent, {})
    # Shifting rewards would change which of two episodes of different lengths is better.
    size = np.sqrt(np.mean(np.square(rewards))) * _RUN
    measured = {"reward": {"mean": 0.0, "std": _short(size) or 1.0}}
    return measured | given.model_dump(exclude_unset=True, exclude={"method"}) | {"agents": agents}


def _figures(values: np.ndarray, column: Column) -> dict[str, float]:
    std = max(values.std(), _LEAST_STD * np.ptp(column.usual))
    return {"mean": _short(values.mean()), "std": _short(std or 1)}


def _short(number: float) -> float:
    return float(f"{number:.5g}")
