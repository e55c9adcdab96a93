"""PPO from Stable-Baselines3, as one central controller on the vector env."""

import io
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnvWrapper

from swmm_gym.env.scenario import Scenario
from swmm_gym.training.actor import Actor
from swmm_gym.training.hindsight import Hindsight
from swmm_gym.vector.sb3 import SB3VecEnv

ENVS, STEPS = 32, 64
LEARNING_RATE = 2e-3
BATCH=512; EPOCHS=6; LAM=0.6; GAMMA=0.99; PI=[64,64]; VF=[128,128]; CLIP=0.2; GN=0.5; RS=1; VFC=0.5; SPLIT=1; BOUND=0.5
# Exploration is a schedule and not learned: its noise spills water, and must be gone by the end.
FIRST_LOG_STD, LAST_LOG_STD = -0.3, -1.3


class _WithHindsight(VecEnvWrapper):
    """Appends the critic's extra knowledge to each observation."""

    def __init__(self, envs: SB3VecEnv) -> None:
        self._hindsights = [Hindsight(env.core) for env in envs.vector.envs]
        size = gym.spaces.flatdim(envs.observation_space) + self._hindsights[0].size
        super().__init__(envs, gym.spaces.Box(-np.inf, np.inf, (size,)))

    def reset(self) -> np.ndarray:
        return self._extended(self.venv.reset())

    def step_wait(self) -> Any:
        before = self._known
        observations, rewards, ended, infos = self.venv.step_wait()
        for i in np.flatnonzero(ended):  # that env has moved on, so its last knowledge stands in
            infos[i]["terminal_observation"] = np.append(infos[i]["terminal_observation"], before[i])
        return self._extended(observations), rewards*RS, ended, infos

    def _extended(self, observations: Any) -> np.ndarray:
        self._known = np.array([hindsight.read() for hindsight in self._hindsights])
        return np.hstack([observations, self._known])


def _keep_in_range(layer: Any, inputs: Any, means: torch.Tensor) -> None:
    """Pull mean actions back into [-1, 1]: beyond it every sample is clipped, and learning stops."""
    if means.requires_grad:
        beyond = means.detach() - means.detach().clamp(-1, 1)
        means.register_hook(lambda gradient: gradient + BOUND * beyond / len(beyond))


class PpoLearner:
    def __init__(self, scenario: Scenario, seed: int, checkpoint: bytes | None) -> None:
        torch.set_num_threads(1)  # the network is tiny, and the solvers need the cores
        self._envs = SB3VecEnv(scenario, ENVS)
        self._model = model = PPO(
            "MlpPolicy",
            _WithHindsight(self._envs),
            n_steps=STEPS,
            batch_size=BATCH,
            n_epochs=EPOCHS,
            gamma=GAMMA,
            gae_lambda=LAM, clip_range=CLIP, max_grad_norm=GN, vf_coef=VFC,
            policy_kwargs={"net_arch": {"pi": PI, "vf": VF}, "optimizer_kwargs": {"eps":1e-8,"fused":True}},
            seed=seed,
            device="cpu",
        )
        model.policy.log_std.requires_grad_(False)
        # The actor's weights on hindsight start at zero and get no gradient, so it never sees any.
        self._seen = gym.spaces.flatdim(self._envs.observation_space)
        weights = model.policy.mlp_extractor.policy_net[0].weight
        visible = torch.arange(weights.shape[1]) < self._seen
        weights.data *= visible
        weights.register_hook(lambda gradient: gradient * visible)
        model.policy.action_net.register_forward_hook(_keep_in_range)
        if SPLIT:
            vf=model.policy.mlp_extractor.value_net
            for i in (1,3): vf[i]=torch.nn.SiLU()
        if checkpoint:
            state = torch.load(io.BytesIO(checkpoint), weights_only=True)
            model.policy.load_state_dict(state["policy"])
            model.policy.optimizer.load_state_dict(state["optimizer"])

    def iterate(self, progress: float) -> int:
        model = self._model
        model.lr_schedule = lambda _: LEARNING_RATE * max(1 - progress, 0.03)
        model.policy.log_std.fill_(FIRST_LOG_STD + (LAST_LOG_STD - FIRST_LOG_STD) * progress)
        model.learn(ENVS * STEPS, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        return ENVS * STEPS

    def actor(self) -> Actor:
        policy = self._model.policy
        linear = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
        (first, biases), *rest = [(x.weight.detach().numpy().copy(), x.bias.detach().numpy().copy()) for x in linear]
        return Actor([[(first[:, : self._seen], biases), *rest]])

    def checkpoint(self) -> bytes:
        policy, buffer = self._model.policy, io.BytesIO()
        torch.save({"policy": policy.state_dict(), "optimizer": policy.optimizer.state_dict()}, buffer)
        return buffer.getvalue()

    def close(self) -> None:
        self._envs.close()
