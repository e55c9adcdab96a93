"""A trained network at work: named readings in, named settings out. It loads no simulator."""

import math
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from swmm_gym.errors import ConfigError, unknown
from swmm_gym.files import write_atomically
from swmm_gym.policy.actor import Actor
from swmm_gym.policy.manifest import Manifest
from swmm_gym.policy.wiring import WIRING_FILE, Actuator, Sensor, Wiring

_LARGEST_READING = float(np.finfo(np.float32).max)  # the network takes float32


class MissingReadingError(RuntimeError):
    """A `DeployedController` lacks a reading, and has neither a recent one nor a fallback.

    The controller works again as soon as the reading is back.

    Examples:
        >>> _ = swmm_gym.train("ponds", "policy", steps=1, max_steps=2, progress=False)
        >>> swmm_gym.load_controller("policy", force=True)({})
        Traceback (most recent call last):
        swmm_gym.policy.deployed.MissingReadingError: no recent reading of node_depth:...
    """


class DeployedController:
    """A trained network that turns readings in SI into settings. `load_controller` makes it.

    Call it once in each decision interval, with a dict of readings by sensor. It returns a dict of
    settings by agent. A reading is missing if it is left out, None, NaN or infinite.

    Args:
        wiring: What a training folder's `wiring.json` holds.
        actor: The network.
        hold: As for `load_controller`.
        fallback: As for `load_controller`.

    Attributes:
        sensors: Each reading's `unit` and `meaning`, by name.
        actuators: Each agent's `link`, `low`, `high` and `steps`, by name.
        decision_interval: The time between calls that it was trained for, in s.
        not_applied: The config's `safety` and `rate_limit`, if it had them. The plant's own
            control must enforce these.
        missing: For each sensor that the last call lacked, the number of such calls in a row.

    Examples:
        >>> _ = swmm_gym.train("ponds", "policy", steps=1, max_steps=2, progress=False)
        >>> controller = swmm_gym.load_controller("policy", force=True)
        >>> readings = dict.fromkeys(controller.sensors, 0.0)
        >>> settings = controller(readings)
        >>> controller(readings | {"rainfall": None}) == settings
        True
        >>> controller.missing
        {'rainfall': 1}
        >>> controller.reset()
        >>> controller.to_onnx("policy.onnx")
    """

    def __init__(
        self, wiring: Wiring, actor: Actor, hold: int, fallback: Mapping[str, float]
    ) -> None:
        if not isinstance(hold, int | np.integer) or hold < 0:
            raise ConfigError(f"hold is a whole number of calls, from 0 up, not {hold!r}")
        self.sensors: dict[str, Sensor] = wiring.sensors
        self.actuators: dict[str, Actuator] = wiring.actuators
        self.decision_interval: int = wiring.decision_interval
        self.not_applied: dict[str, Any] = wiring.not_applied
        self._wiring = wiring
        self._actor = actor
        self._hold = hold
        self._fallback = {agent: self._checked_fallback(agent, x) for agent, x in fallback.items()}
        self._needs = wiring.needs(actor)
        self.reset()

    def reset(self) -> None:
        """Forget all readings, so that none from before a pause can stand in for a missing one."""
        self._held: dict[str, float] = {}
        self.missing: dict[str, int] = {}

    def __call__(self, readings: Mapping[str, float | None]) -> dict[str, float]:
        """Return each agent's setting, given `readings` by sensor, in the units of `sensors`."""
        self._remember(self._usable(readings))
        # The zeros reach only the networks whose actions are discarded below.
        values = np.array([self._held.get(name, 0.0) for name in self.sensors], np.float32)
        actions = self._actor(self._scaled(values)).tolist()
        lost = np.array([name not in self._held for name in self.sensors])
        settings = {}
        for (agent, actuator), action, needs in zip(self.actuators.items(), actions, self._needs):
            if not lost[needs].any():
                settings[agent] = actuator.setting(action)
            elif agent in self._fallback:
                settings[agent] = self._fallback[agent]
            else:
                names = ", ".join(name for name in self.sensors if name not in self._held)
                raise MissingReadingError(
                    f"no recent reading of {names} (hold={self._hold}), "
                    f"and no fallback for {agent!r}"
                )
        return settings

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the controller as an ONNX model. It needs the `onnx` extra.

        The model has no memory, so `hold` and `fallback` are no part of it: an agent that lacks
        a reading gets NaN.

        Args:
            path: A file whose name ends in `.onnx`. It is replaced if it exists.
        """
        path = Path(path)
        if path.suffix.lower() != ".onnx":
            raise ConfigError(f"cannot write {path}: the name of an ONNX file ends in .onnx")
        try:
            from swmm_gym.policy.onnx_model import onnx_model
        except ModuleNotFoundError as error:
            raise ConfigError(f'{error}: install the extra, pip install "swmm_gym[onnx]"') from None
        write_atomically(path, onnx_model(self._wiring, self._actor).SerializeToString())

    def _checked_fallback(self, agent: str, given: Any) -> float:
        if agent not in self.actuators:
            raise ConfigError(f"fallback: {unknown('agent', agent, self.actuators)}")
        actuator = self.actuators[agent]
        setting = _number(given, f"the fallback of {agent!r}")
        if not actuator.allows(setting):
            kind = f"{actuator.steps} evenly spaced settings" if actuator.steps else "settings"
            raise ConfigError(
                f"fallback: {agent!r} takes {kind} from {actuator.low:g} to {actuator.high:g}, "
                f"not {given!r}"
            )
        return setting

    def _usable(self, readings: Mapping[str, float | None]) -> dict[str, float]:
        """Return the readings that are not missing."""
        if not hasattr(readings, "items"):
            raise ConfigError(f"readings are a dict by sensor, not {readings!r:.60}")
        usable = {}
        for name, given in readings.items():
            if name not in self.sensors:
                raise ConfigError(unknown("sensor", name, self.sensors))
            value = math.nan if given is None else _number(given, f"the reading of {name!r}")
            if abs(value) <= _LARGEST_READING:  # false for NaN
                usable[name] = value
        return usable

    def _remember(self, usable: dict[str, float]) -> None:
        """Hold the new readings, and drop those that have been missing for too long."""
        self._held |= usable
        absent = [name for name in self.sensors if name not in usable]
        self.missing = {name: self.missing.get(name, 0) + 1 for name in absent}
        for name, calls in self.missing.items():
            if calls > self._hold:
                self._held.pop(name, None)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        """Return the actor's inputs, given a value for each sensor."""
        wiring = self._wiring
        scaled = (values[wiring.input_sensors] - wiring.centers) / wiring.spreads
        return scaled.clip(-wiring.clip, wiring.clip) if wiring.clip else scaled


def load_controller(
    path: str | os.PathLike[str],
    *,
    hold: int = 3,
    fallback: Mapping[str, float] | None = None,
    force: bool = False,
) -> DeployedController:
    """Return a trained network that runs on sensor readings, without a model or a simulator.

    It warns if the policy was trained under `safety` or `rate_limit`, which it does not apply.

    Args:
        path: A folder that `train` wrote. It needs only `wiring.json` and `actor.npz`. A folder
            of release 0.1.0 has no `wiring.json`, and needs its model.
        hold: For how many calls in a row the last reading stands in for a missing one.
        fallback: By agent, the setting from 0 to 1 that it gets once a reading that it needs is
            missing for longer. For an agent without one, the call raises `MissingReadingError`.
        force: Load it even if training found it no better than the model's own control.

    Examples:
        >>> _ = swmm_gym.train("ponds", "policy", steps=1, max_steps=2, progress=False)
        >>> controller = swmm_gym.load_controller("policy", force=True)
        >>> controller.sensors["link_flow:NorthGate"].unit
        'm³/s'
        >>> list(controller(dict.fromkeys(controller.sensors, 0.0)))
        ['north_gate', 'south_gate']
    """
    folder = Path(path)
    if not (folder / "actor.npz").is_file():
        raise ConfigError(f"{folder} holds no trained network: it has no actor.npz")
    choice = (
        Manifest.read(folder / "policy.json").choice if (folder / "policy.json").exists() else None
    )
    if choice and choice.objection and not force:
        raise ConfigError(
            f"training kept the model's own control, not the network in {folder}: "
            f"{choice.objection}. Train for longer, or force it"
        )
    actor = Actor.read(folder / "actor.npz")
    stored = folder / WIRING_FILE
    wiring = Wiring.read(stored) if stored.exists() else _wiring_from_model(folder)
    if not wiring.fits(actor):
        raise ConfigError(f"{folder}: actor.npz is for other sensors or agents than its wiring")
    controller = DeployedController(wiring, actor, hold, fallback or {})
    if wiring.not_applied:
        warnings.warn(
            f"the policy was trained under {wiring.not_applied}, which the controller does not "
            "apply: the plant's own control must",
            stacklevel=2,
        )
    return controller


def _wiring_from_model(folder: Path) -> Wiring:
    try:
        # These load the solver.
        from swmm_gym.policy.env_wiring import wiring_of
        from swmm_gym.policy.folder import load_policy

        env, _ = load_policy(folder)
    except (ImportError, OSError, ValueError) as error:
        raise ConfigError(
            f"{folder} has no {WIRING_FILE}, and its model cannot be loaded instead: {error}. "
            "To add the file, run the same `swmm-gym train` command again where the model is."
        ) from None
    with env:
        return wiring_of(env)


def _number(given: Any, what: str) -> float:
    try:
        return float(given)
    except (TypeError, ValueError, OverflowError):
        raise ConfigError(f"{what} must be a number, not {given!r:.60}") from None
