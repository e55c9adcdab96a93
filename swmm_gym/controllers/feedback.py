"""The `static` and `efd` baselines: settings from a few parameters and the water levels."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from swmm_gym.engine.agents import Agent
from swmm_gym.env.scenario import Scenario
from swmm_gym.policy.rules import LevelRules, Rule
from swmm_gym.stack import PHYSICAL

DEPTHS = ("upstream_depth", "downstream_depth")
# A rule has a row of parameters, with a column for each agent, for each of: the bias, its own
# filling, the filling downstream, and its filling above the mean of all.
FULLY_OPEN = (1, 0, 0, 0)


class Family(NamedTuple):
    """The rules among which the tuner searches."""

    untuned: tuple[float, ...]
    free_rows: int  # how many rows it may change
    budget_divisor: int  # it gets the tuner's budget over this
    batch_divisor: float  # the larger, the fewer storms for each generation
    grows_from: "Family | None" = None


CONSTANT = Family((0.5, 0, 0, 0), free_rows=1, budget_divisor=3, batch_divisor=1.5)
EQUAL_FILLING = Family((0.25, 0.75, 0, 2), 4, 1, 2.5, grows_from=CONSTANT)


def for_baselines(scenario: Scenario, **overrides: Any) -> Scenario:
    """Return the same problem with flat, physical spaces and the two depths as the observation.

    Faults of sensors and actuators stay, so that baselines meet what other policies meet.
    """
    config = scenario.config
    keys: dict[str, Any] = {"observations": {"default": list(DEPTHS)}}
    keys |= {"observation_fn": None, "forecast": None}
    if config.agents:
        keys["agents"] = {
            name: agent.model_dump(exclude={"observations"})
            for name, agent in config.agents.items()
        }
    keys["sensor_noise"] = {
        feature: std
        for feature, std in config.sensor_noise.items()
        if feature in ("depth", *DEPTHS)
    }
    return scenario.replace(**PHYSICAL | keys | overrides)


class Feedback:
    """Equal filling degree: open a link further the fuller its storage is than the others.

    It also weighs the link's own two levels, and with those weights at zero it is constant.
    Parameters and observations may have a leading axis, for many envs at once.
    """

    def __init__(self, agents: Iterable[Agent], parameters: np.ndarray) -> None:
        agents = list(agents)
        self.parameters = parameters
        self._full = np.array(
            [(a.upstream.full_depth or 1, a.downstream.full_depth or 1) for a in agents]
        )
        self._low = np.array([agent.low for agent in agents])
        self._range = np.array([agent.high for agent in agents]) - self._low

    def __call__(self, observation: np.ndarray, offset: np.ndarray | float = 0.0) -> np.ndarray:
        filling = observation.reshape(*observation.shape[:-1], -1, 2) / self._full
        own, downstream = filling[..., 0], filling[..., 1]
        bias, *gains = (self.parameters[..., row, :] for row in range(4))
        above_mean = own - own.mean(axis=-1, keepdims=True)
        opening = bias + gains[0] * own + gains[1] * downstream + gains[2] * above_mean + offset
        return self._low + self._range * opening.clip(0, 1)


def feedback_as_rules(agents: list[Agent], parameters: np.ndarray) -> LevelRules:
    """`Feedback` is linear in the depths, so it is a set of level rules."""
    rules = {}
    for agent, (bias, own, downstream, above_mean) in zip(agents, parameters.T.tolist()):
        by_filling = [(agent.upstream, own + above_mean), (agent.downstream, downstream)]
        by_filling += [(other.upstream, -above_mean / len(agents)) for other in agents]
        gains: dict[str, float] = defaultdict(float)
        for node, gain in by_filling:
            gains[node.id] += gain / (node.full_depth or 1)
        gains = {node: gain for node, gain in gains.items() if abs(gain) > 1e-9}
        rules[agent.name] = Rule(base=bias, gains=gains, switches=False)
    return LevelRules.new(rules=rules)


def uniform(row: Iterable[float], agents: int) -> np.ndarray:
    """Return parameters that are the same for every agent."""
    return np.array(list(row), float)[:, None].repeat(agents, axis=1)
