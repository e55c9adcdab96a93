"""Measuring the size of observations and rewards on sample episodes."""

from typing import Any

import numpy as np

from swmm_gym.env.scenario import Scenario
from swmm_gym.stack import make_stack

_LEAST_STD = 0.02  # of a feature's usual range, for those that barely moved
_MOST_STEPS = 2000
_HOLD = 12  # mean number of decisions for which a random setting is held


def calibrate(scenario: Scenario, episodes: int = 12) -> dict[str, Any]:
    """Return a `normalization` config, measured on the train split under random settings."""
    raw = dict.fromkeys(("normalization", "action_space", "normalize_action_space", "history"))
    rng, observations, rewards = np.random.default_rng(0), [], []
    with make_stack(scenario, **raw, flatten=True, split="train") as env:
        low, high = env.actions.low, env.actions.high
        for episode in range(episodes):
            env.reset(seed=episode)
            action = rng.uniform(low, high)
            while env.core.running and env.core.steps < _MOST_STEPS:
                action = np.where(rng.random(len(low)) < 1 / _HOLD, rng.uniform(low, high), action)
                observation, reward, *_ = env.step(action)
                observations.append(observation)
                rewards.append(reward)
    table = np.array(observations, float)
    figures = {
        agent: {
            column.name: {
                "mean": _short(values.mean()),
                "std": _short(max(values.std(), _LEAST_STD * np.ptp(column.usual)) or 1),
            }
            for column, values in zip(env.observations.columns[agent], table[:, part].T)
        }
        for agent, part in env.observations.slices
    }
    # Shifting rewards would change which of two episodes of different lengths is better.
    size = np.sqrt(np.mean(np.square(rewards)))
    return {"agents": figures, "reward": {"mean": 0.0, "std": _short(size) or 1.0}}


def _short(number: float) -> float:
    return float(f"{number:.5g}")
