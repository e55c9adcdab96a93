"""Wrappers that each add one thing to `SWMMEnv`."""

from typing import Any

from swmm_gym.lazy import exporter
from swmm_gym.wrappers.actions import DenormalizeAction, DiscreteAction
from swmm_gym.wrappers.actuators import RateLimit, StuckActuators
from swmm_gym.wrappers.decision_interval import DecisionInterval
from swmm_gym.wrappers.flatten import FlattenSpaces
from swmm_gym.wrappers.forecast import RainForecast
from swmm_gym.wrappers.history import RecordHistory
from swmm_gym.wrappers.normalize import NormalizeObservation
from swmm_gym.wrappers.parallel import PettingZooSplit
from swmm_gym.wrappers.safety import SafetyLayer
from swmm_gym.wrappers.scale_reward import ScaleReward
from swmm_gym.wrappers.sensors import SensorDelay, SensorDropout, SensorNoise

__all__ = [
    "DecisionInterval",
    "DenormalizeAction",
    "DiscreteAction",
    "FlattenSpaces",
    "NormalizeObservation",
    "PettingZooSplit",
    "RLlibAdapter",
    "RainForecast",
    "RateLimit",
    "RecordHistory",
    "SafetyLayer",
    "ScaleReward",
    "SensorDelay",
    "SensorDropout",
    "SensorNoise",
    "StuckActuators",
]
RLlibAdapter: Any  # loads Ray, so it waits until it is asked for
__getattr__ = exporter(__name__, {"RLlibAdapter": "rllib"})
