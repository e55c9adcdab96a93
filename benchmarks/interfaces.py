"""Every way to run swmm_gym, as episodes to time beside those of `rivals`."""

import itertools
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import supersuit

import swmm_gym
from benchmarks.rivals import INTERVAL, SETTINGS, Episode, gymnasium_episode, pettingzoo_episode
from swmm_gym import SWMMMultiAgentEnv
from swmm_gym.vector.sb3 import SB3VecEnv
from swmm_gym.vector.supersuit import SuperSuitVecEnv
from swmm_gym.wrappers import DecisionInterval

ENVS = 16
SCALED = {"normalization": {"obs": {"depth": {"mean": 2.0, "std": 1.5}}}}
WRAPPERS: dict[str, dict[str, Any]] = {
    "`NormalizeObservation`, fixed": SCALED,
    "`NormalizeObservation`, running": {"normalization": {"method": "running"}},
    "`ScaleReward`": {"normalization": {"reward": {"std": 10}}},
    "`DenormalizeAction`": {"normalize_action_space": True},
    "`FlattenSpaces`": {"flatten": True},
    "`RainForecast`, with error": {"forecast": {"error": 0.2}},
    "`SensorNoise`": {"sensor_noise": {"depth": 0.02}},
    "`SensorDelay`": {"sensor_delay": 600},
    "`SensorDropout`": {"sensor_dropout": 0.1},
    "`StuckActuators`": {"stuck_actuators": {}},
    "`RateLimit`": {"rate_limit": 0.2},
    "`SafetyLayer`": {"safety": {"min_run_s": 900}},
    "`RecordHistory`": {"history": True},
}


def by_hand(model: Path) -> Episode:
    return gymnasium_episode(DecisionInterval(swmm_gym.SWMMEnv(model), INTERVAL))


def made(model: Path, keys: dict[str, Any] = SCALED) -> Episode:
    return gymnasium_episode(gym.make("SWMM/Custom-v0", config=model, **keys))


def pettingzoo(model: Path) -> Episode:
    return pettingzoo_episode(swmm_gym.SWMMParallelEnv(model, **SCALED))


def rllib(model: Path) -> Episode:
    return pettingzoo_episode(SWMMMultiAgentEnv({"config_path": model, **SCALED}))


def vector(model: Path) -> Episode:
    return gymnasium_episode(gym.make_vec("SWMM/Custom-v0", ENVS, config=model, **SCALED))


def stable_baselines(model: Path) -> Episode:
    return _vec_env_episode(SB3VecEnv(model, ENVS, **SCALED), ENVS)


def supersuit_in_processes(model: Path, cores: int) -> Episode:
    padded = supersuit.pad_observations_v0(swmm_gym.SWMMParallelEnv(model, **SCALED))
    return _vec_env_episode(SuperSuitVecEnv(padded, 8, cores), 8)


def _vec_env_episode(envs: Any, simulations: int) -> Episode:
    shape = (envs.num_envs, *envs.action_space.shape)
    actions = [np.full(shape, setting, np.float32) for setting in SETTINGS]
    envs.reset()  # from here on it resets itself

    def episode() -> int:
        for count, action in enumerate(itertools.cycle(actions), start=1):
            if envs.step(action)[2][0]:
                return count * simulations
        raise AssertionError

    return episode
