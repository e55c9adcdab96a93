"""PPO from Stable-Baselines3, as one central controller on the vector env."""

import io
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnvWrapper

from swmm_gym.env.scenario import Scenario
from swmm_gym.policy.actor import Actor
from swmm_gym.training.critic_features import CriticFeatures
from swmm_gym.training.learner import read_checkpoint
from swmm_gym.vector.sb3 import SB3VecEnv

ENVS, STEPS = 32, 64
LEARNING_RATE = 1.5e-3
# Exploration follows a schedule. Storage smooths out small noise, so it starts large.
FIRST_LOG_STD, LAST_LOG_STD = -0.3, -1.7
_PULL_BACK = 0.5


class PpoLearner:
    def __init__(self, scenario: Scenario, seed: int, checkpoint: bytes | None) -> None:
        torch.set_num_threads(1)  # the networks are tiny, and the solvers need the cores
        envs = SB3VecEnv(scenario, ENVS)
        self._seen = gym.spaces.flatdim(envs.observation_space)
        self.model = PPO(
            "MlpPolicy",
            _WithCriticFeatures(envs),
            n_steps=STEPS,
            batch_size=256,
            n_epochs=4,
            gae_lambda=0.65,  # low, since a critic that knows the storm can be trusted
            clip_range=0.4,
            max_grad_norm=100,  # it is shared, so the critic's errors would stall the actor
            policy_kwargs={
                "net_arch": {"pi": [64, 64], "vf": [128, 128]},
                "optimizer_kwargs": {"eps": 1e-8, "fused": True},
            },
            seed=seed,
            device="cpu",
        )
        self._adapt(self.model.policy)
        if checkpoint:
            state = read_checkpoint(checkpoint, ("policy", "optimizer"))
            self.model.policy.load_state_dict(state["policy"])
            self.model.policy.optimizer.load_state_dict(state["optimizer"])

    def iterate(self, progress: float) -> int:
        model: Any = self.model
        model.lr_schedule = lambda _: LEARNING_RATE * max(1 - progress, 0.03)
        model.policy.log_std.fill_(FIRST_LOG_STD + (LAST_LOG_STD - FIRST_LOG_STD) * progress)
        model.learn(ENVS * STEPS, reset_num_timesteps=False, log_interval=None)
        return ENVS * STEPS

    def actor(self) -> Actor:
        policy = self.model.policy
        linear = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
        (weights, biases), *rest = (
            (layer.weight.detach().numpy().copy(), layer.bias.detach().numpy().copy())
            for layer in linear
        )
        return Actor([[(weights[:, : self._seen], biases), *rest]])

    def checkpoint(self) -> bytes:
        policy, buffer = self.model.policy, io.BytesIO()
        state = {"policy": policy.state_dict(), "optimizer": policy.optimizer.state_dict()}
        torch.save(state, buffer)
        return buffer.getvalue()

    def close(self) -> None:
        self.model.get_env().close()  # type: ignore[union-attr]

    def _adapt(self, policy: Any) -> None:
        policy.log_std.requires_grad_(False)
        # The actor's weights on the critic's features start at zero and get no gradient.
        weights = policy.mlp_extractor.policy_net[0].weight
        visible = torch.arange(weights.shape[1]) < self._seen
        weights.data *= visible
        weights.register_hook(lambda gradient: gradient * visible)
        policy.action_net.register_forward_hook(_keep_in_range)
        critic = policy.mlp_extractor.value_net
        critic[1], critic[3] = torch.nn.SiLU(), torch.nn.SiLU()  # costs grow without bound


def _keep_in_range(layer: Any, inputs: Any, means: torch.Tensor) -> None:
    """Pull mean actions back into [-1, 1]: beyond it all samples are clipped and learning stops."""
    if means.requires_grad:
        beyond = means.detach() - means.detach().clamp(-1, 1)
        means.register_hook(lambda gradient: gradient + _PULL_BACK * beyond / len(beyond))


class _WithCriticFeatures(VecEnvWrapper):
    """Appends the critic's extra knowledge to each observation."""

    def __init__(self, envs: SB3VecEnv) -> None:
        self._features = [CriticFeatures(env.core) for env in envs.vector.envs]
        size = gym.spaces.flatdim(envs.observation_space) + self._features[0].size
        super().__init__(envs, gym.spaces.Box(-np.inf, np.inf, (size,)))

    def reset(self) -> np.ndarray:
        return self._extended(self.venv.reset())

    def step_wait(self) -> Any:
        observations, rewards, ended, infos = self.venv.step_wait()
        for i in np.flatnonzero(ended):  # that env has moved on, so its last knowledge stands in
            last = infos[i]["terminal_observation"]
            infos[i]["terminal_observation"] = np.append(last, self._known[i])
        return self._extended(observations), rewards, ended, infos

    def _extended(self, observations: Any) -> np.ndarray:
        self._known = np.array([features.read() for features in self._features])
        return np.hstack([observations, self._known])
