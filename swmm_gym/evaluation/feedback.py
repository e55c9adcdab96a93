"""The `static` and `efd` baselines: settings from a few parameters and the water levels."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from swmm_gym.engine.agents import Agent
from swmm_gym.env.scenario import Scenario
from swmm_gym.stack import PHYSICAL

# A row of parameters for each of: bias, own filling, downstream filling, filling above the mean.
UNTUNED = {"static": (0.5, 0, 0, 0), "efd": (0.25, 0.75, 0, 2)}
DEPTHS = ("upstream_depth", "downstream_depth")
FULLY_OPEN = (1, 0, 0, 0)


def for_baselines(scenario: Scenario, **overrides: Any) -> Scenario:
    """Return the same problem with flat, physical spaces and the two depths as the observation.

    Faults of sensors and actuators stay, so that baselines meet what other policies meet.
    """
    config = scenario.config
    listed = (config.agents or {}).items()
    agents = {name: agent.model_dump(exclude={"observations"}) for name, agent in listed} or None
    noise = {key: std for key, std in config.sensor_noise.items() if key in ("depth", *DEPTHS)}
    keys = {"agents": agents, "observations": {"default": list(DEPTHS)}, "sensor_noise": noise}
    unused = {"observation_fn": None, "forecast": None}
    return Scenario.load(scenario, **PHYSICAL | unused | keys | overrides)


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


def uniform(row: Iterable[float], agents: int) -> np.ndarray:
    """Return parameters that are the same for every agent."""
    return np.array(list(row), float)[:, None].repeat(agents, axis=1)
