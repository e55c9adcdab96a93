"""`wiring.json`: how sensors feed a trained network, and how its outputs become settings."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from swmm_gym.policy.actor import Actor
from swmm_gym.stored import Record, StoredFile

WIRING_FILE = "wiring.json"
TIE = 1e-6  # of a step; an action halfway between two may have lost this much as a float32


class Sensor(Record):
    """One reading, however many agents observe it."""

    unit: str
    meaning: str


class Input(Record):
    """One number that the network takes: (reading - center) / spread."""

    sensor: str
    center: FiniteFloat
    spread: FiniteFloat = Field(gt=0)


class Actuator(Record):
    """The link that an agent steers, and the settings that it may have."""

    link: str
    low: FiniteFloat
    high: FiniteFloat
    steps: int | None = Field(default=None, ge=2)  # evenly spaced settings; None allows any

    def setting(self, action: float) -> float:
        """Return the setting for an action in [-1, 1]. A tie between two steps goes up."""
        share = (action + 1) / 2
        if self.steps:
            gaps = self.steps - 1
            share = math.floor(share * gaps + 0.5 + TIE) / gaps
        setting = self.low + (self.high - self.low) * share
        return min(setting, self.high)  # the sum may have been rounded up

    def allows(self, setting: float) -> bool:
        if not self.low <= setting <= self.high:
            return False
        action = 2 * (setting - self.low) / (self.high - self.low) - 1
        return math.isclose(self.setting(action), setting, abs_tol=1e-6)


class Wiring(StoredFile):
    """All that an actor needs in order to run without its model."""

    newest_format: ClassVar[int] = 1

    decision_interval: int  # s
    sensors: dict[str, Sensor]
    inputs: list[Input]  # in the order of the actor's inputs
    clip: FiniteFloat | None  # the largest size of a scaled input
    actuators: dict[str, Actuator]  # by agent, in the order of the actor's outputs
    not_applied: dict[str, Any]  # the config keys that overruled the actor in training

    @property
    def input_sensors(self) -> np.ndarray:
        """For each input, the position of its sensor."""
        positions = {name: position for position, name in enumerate(self.sensors)}
        return np.array([positions[each.sensor] for each in self.inputs], np.int64)

    @property
    def centers(self) -> np.ndarray:
        return np.array([each.center for each in self.inputs], np.float32)

    @property
    def spreads(self) -> np.ndarray:
        return np.array([each.spread for each in self.inputs], np.float32)

    def fits(self, actor: Actor) -> bool:
        inputs = sum(len(part) for part in actor.input_positions)
        outputs = sum(actor.output_counts)
        return (inputs, outputs) == (len(self.inputs), len(self.actuators))

    def needs(self, actor: Actor) -> np.ndarray:
        """Return whether each agent (a row) depends on each sensor (a column)."""
        input_sensors = self.input_sensors
        by_network = np.zeros((len(actor.networks), len(self.sensors)), bool)
        for network, inputs in enumerate(actor.input_positions):
            by_network[network, input_sensors[inputs]] = True
        return by_network.repeat(actor.output_counts, axis=0)

    @model_validator(mode="after")
    def _inputs_have_sensors(self) -> Self:
        if {each.sensor for each in self.inputs} != self.sensors.keys():
            raise ValueError("the inputs and the sensors differ")
        return self
