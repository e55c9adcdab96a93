"""The price of water that a controller keeps for good.

An episode ends a few hours after the rain, when water may well be held. So a controller also plays
storms with a dry day after them, and must by then have emptied the network as the model does.
"""

from datetime import timedelta

import numpy as np

from swmm_gym.env.scenario import Scenario
from swmm_gym.model.clock import format_date, format_time, time_of_day
from swmm_gym.vector.rollout import Rollouts

DRY_HOURS = 24
TOLERANCE = 0.03  # of the storm's water
_PRICE = 10.0  # times the model's cost, for all of the storm's water


def with_a_dry_day(scenario: Scenario) -> Scenario:
    """Episodes that `max_steps` cuts out of the model's own period stay as they are."""
    config = scenario.config
    if config.has_own_rain and config.step_limit:
        return scenario
    if config.has_own_rain:
        end = scenario.model.source.end + timedelta(hours=DRY_HOURS)
        later = {"END_DATE": format_date(end), "END_TIME": format_time(time_of_day(end))}
        others = {
            key: value for key, value in config.solver_options.items() if key.upper() not in later
        }
        return scenario.replace(solver_options=others | later)
    key, rain = ("storms", config.storms) if config.storms else ("events", config.events)
    longer = rain.model_dump(exclude_unset=True) | {"drain_h": max(rain.drain_h, DRY_HOURS)}
    # The longer episode may leave these no room, or nothing to do.
    dropped = dict.fromkeys(("max_steps", "episode_length", "continuous_control", "random_start"))
    return scenario.replace(**{key: longer}, **dropped)


def hoarded(played: Rollouts, by_model: Rollouts, tolerance: float = TOLERANCE) -> np.ndarray:
    """Return the share of each storm's water that is held beyond the model's and the tolerance."""
    more = played.final_storage - by_model.final_storage
    return np.maximum(more / np.maximum(by_model.water, 1) - tolerance, 0)


def hoarding_cost(shares: np.ndarray, cost_of_model: float) -> np.ndarray:
    return _PRICE * abs(cost_of_model) * shares
