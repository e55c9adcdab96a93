"""Reading a policy's wiring off its env. This is the part of deployment that needs the model."""

from pathlib import Path
from typing import Any

import numpy as np

from swmm_gym.config.wrapping import Forecast
from swmm_gym.env.features import Column
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError
from swmm_gym.policy.wiring import WIRING_FILE, Actuator, Input, Sensor, Wiring
from swmm_gym.simulator.readings import Quantity
from swmm_gym.stack import make_stack
from swmm_gym.wrappers.adapter import layers
from swmm_gym.wrappers.normalize import NormalizeObservation

_OVERRULING_KEYS = ("safety", "rate_limit")
# The unit and the meaning of each quantity, with a place for its node or link.
_QUANTITIES = {
    "node_depth": ("m", "water depth above the invert of {}"),
    "node_head": ("m", "water level at {}, above the model's datum"),
    "node_volume": ("m³", "water held in {}"),
    "node_filling": ("fraction", "filling of {}: by volume for storage, and otherwise by depth"),
    "node_inflow": ("m³/s", "total inflow to {}"),
    "node_flooding": ("m³/s", "flooding at {}"),
    "link_flow": ("m³/s", "flow through {}"),
    "link_depth": ("m", "water depth in {}"),
    "link_volume": ("m³", "water held in {}"),
    "link_setting": ("fraction", "present setting of {}"),
}
_CONCENTRATION_UNITS = {"MG/L": "mg/L", "UG/L": "µg/L", "#/L": "count/L"}


def save_wiring(scenario: Scenario, folder: Path) -> None:
    """Write the wiring of a policy that trains on `scenario`."""
    with make_stack(scenario) as env:
        wiring_of(env).write(folder / WIRING_FILE)


def wiring_of(env: Any) -> Wiring:
    """Return the wiring of a policy that plays on the stack `env`."""
    core = env.unwrapped
    if not core.scenario.config.normalize_action_space:
        raise ConfigError("a trained network acts in [-1, 1]: it needs normalize_action_space")
    columns = env.observations.all_columns
    named_sensors = [_sensor(column, core.scenario) for column in columns]
    centers, spreads, clip = _scaling(env)
    inputs = [
        Input(sensor=name, center=center, spread=spread)
        for (name, _), center, spread in zip(named_sensors, centers.tolist(), spreads.tolist())
    ]
    actuators = {
        name: Actuator(link=agent.link.id, low=agent.low, high=agent.high, steps=agent.steps)
        for name, agent in core.engine.agents.items()
    }
    keys = core.scenario.plain_config
    return Wiring.new(
        decision_interval=core.step_seconds,
        sensors=dict(named_sensors),
        inputs=inputs,
        clip=clip,
        actuators=actuators,
        not_applied={key: keys[key] for key in _OVERRULING_KEYS if keys.get(key)},
    )


def _scaling(env: Any) -> tuple[np.ndarray, np.ndarray, float | None]:
    """Return each column's center and spread, and the clip."""
    for layer in layers(env):
        if isinstance(layer, NormalizeObservation):
            return *layer.scales, layer.clip
    count = len(env.observations.all_columns)
    return np.zeros(count), np.ones(count), None


def _sensor(column: Column, scenario: Scenario) -> tuple[str, Sensor]:
    """Name what a column measures, in the same way whichever agent observes it."""
    if isinstance(column.source, Quantity):
        return _element_sensor(column.source)
    if column.source:
        return _system_sensor(*column.source)
    if column.kind == "forecast" and scenario.config.forecast:
        return _forecast_sensor(column.name, scenario.config.forecast, scenario)
    raise ConfigError(f"the feature {column.name!r} is a Python object, which no sensor measures")


def _element_sensor(quantity: Quantity) -> tuple[str, Sensor]:
    kind, element, pollutant = quantity
    if pollutant:
        unit = _CONCENTRATION_UNITS[pollutant.unit]
        meaning = f"concentration of {pollutant.id} at {element.id}"
        return f"{kind}:{pollutant.id}:{element.id}", Sensor(unit=unit, meaning=meaning)
    unit, meaning = _QUANTITIES[kind]
    return f"{kind}:{element.id}", Sensor(unit=unit, meaning=meaning.format(element.id))


def _system_sensor(feature: str, gage: str | None) -> tuple[str, Sensor]:
    if feature == "rainfall":
        return _rain_sensor(feature, gage, "since the last decision")
    if feature == "total_flooding":
        return feature, Sensor(unit="m³/s", meaning="mean of all flooding since the last decision")
    return feature, Sensor(unit="fraction", meaning="time on the model's clock: 0.5 is noon")


def _forecast_sensor(name: str, forecast: Forecast, scenario: Scenario) -> tuple[str, Sensor]:
    """The column's `name` is such as `forecast_2`, or `forecast_2:GAGE`."""
    feature, _, named_gage = name.partition(":")
    gage = named_gage or scenario.config.obs_raingage
    if gage:
        gage = scenario.model.network.gages.find(gage).id  # as the model spells it
    number = int(feature.removeprefix("forecast_"))
    minutes = forecast.horizon_h * 60 / forecast.bins
    period = f"from {number * minutes:g} to {(number + 1) * minutes:g} min ahead"
    return _rain_sensor(feature, gage, period)


def _rain_sensor(feature: str, gage: str | None, period: str) -> tuple[str, Sensor]:
    name = f"{feature}:{gage}" if gage else feature
    place = f"at {gage}" if gage else "over all gages, by the area they drain"
    return name, Sensor(unit="mm/h", meaning=f"mean rain {period}, {place}")
