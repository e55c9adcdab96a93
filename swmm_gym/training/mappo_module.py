"""MAPPO's networks and loss, for RLlib.

All agents act at once and share a reward, so one row of a batch holds all of them. That spares
RLlib's bookkeeping by agent, which costs far more than the simulation.
"""

from itertools import accumulate
from typing import Any

import torch
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor, nn
from torch.distributions import Normal

from swmm_gym.policy.actor import Actor

Batch = dict[str, Tensor]

_ACTOR_WIDTH, _CRITIC_WIDTH = 64, 128
_FIRST_LOG_STD = -1.0


class MappoModule(TorchRLModule, ValueFunctionAPI):
    """An actor for each agent, which sees only that agent, and one critic, which sees them all.

    `model_config["widths"]` says how much of the flat observation belongs to each agent. The actors
    share their hidden layers, and each has its own first bias (a one-hot id) and its own output.
    """

    def setup(self) -> None:
        self.widths: list[int] = self.model_config["widths"]
        agents, longest, total = len(self.widths), max(self.widths), sum(self.widths)
        # Each agent's columns of the observation. Padding points at a zero put after the last.
        self.columns = torch.full((agents, longest), total)
        for row, width, end in zip(self.columns, self.widths, accumulate(self.widths)):
            row[:width] = torch.arange(end - width, end)
        self.first = _linear(longest, _ACTOR_WIDTH)
        self.ids = nn.Parameter(torch.zeros(agents, _ACTOR_WIDTH))
        self.second = _linear(_ACTOR_WIDTH, _ACTOR_WIDTH)
        self.heads = _linear(_ACTOR_WIDTH, agents, gain=0.01)
        self.log_std = nn.Parameter(torch.full((agents,), _FIRST_LOG_STD))
        self.critic = nn.Sequential(
            _linear(total, _CRITIC_WIDTH),
            nn.Tanh(),
            _linear(_CRITIC_WIDTH, _CRITIC_WIDTH),
            nn.Tanh(),
            _linear(_CRITIC_WIDTH, 1, gain=0.1),
        )

    def policy(self, observations: Tensor) -> Normal:
        """Return every agent's distribution of actions, with shape (batch, agents)."""
        own = nn.functional.pad(observations, (0, 1))[:, self.columns]
        hidden = self.second((self.first(own) + self.ids).tanh()).tanh()
        mean = (hidden * self.heads.weight).sum(-1) + self.heads.bias
        return Normal(mean, self.log_std.exp(), validate_args=False)

    def compute_values(self, batch: Batch, embeddings: Any = None) -> Tensor:
        return self.critic(batch[Columns.OBS]).squeeze(-1)

    def to_actor(self) -> Actor:
        """Return a separate network for each agent, with no padding and no id among its inputs."""
        networks = [
            [
                (self.first.weight[:, :width], self.first.bias + self.ids[i]),
                (self.second.weight, self.second.bias),
                (self.heads.weight[i : i + 1], self.heads.bias[i : i + 1]),
            ]
            for i, width in enumerate(self.widths)
        ]
        return Actor([[(_copy(w), _copy(b)) for w, b in layers] for layers in networks])

    def _forward_inference(self, batch: Batch, **kwargs: Any) -> Batch:
        return {Columns.ACTIONS: self.policy(batch[Columns.OBS]).mean.clamp(-1, 1)}

    def _forward_exploration(self, batch: Batch, **kwargs: Any) -> Batch:
        policy = self.policy(batch[Columns.OBS])
        actions = policy.sample()
        return {Columns.ACTIONS: actions, Columns.ACTION_LOGP: policy.log_prob(actions)}

    def _forward_train(self, batch: Batch, **kwargs: Any) -> Batch:
        policy = self.policy(batch[Columns.OBS])
        return {Columns.ACTION_LOGP: policy.log_prob(batch[Columns.ACTIONS])}


class MappoTorchLearner(PPOTorchLearner):
    """Clips each agent's own probability ratio, where plain PPO would clip their product."""

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: Batch, fwd_out: Batch
    ) -> Tensor:
        ratios = (fwd_out[Columns.ACTION_LOGP] - batch[Columns.ACTION_LOGP]).exp()
        clipped = ratios.clamp(1 - config.clip_param, 1 + config.clip_param)
        advantages = batch[Columns.ADVANTAGES][:, None]
        gains = torch.minimum(ratios * advantages, clipped * advantages).mean(-1)
        errors = self.module[module_id].compute_values(batch) - batch[Columns.VALUE_TARGETS]
        # RLlib adds a row after each piece of an episode, only to value its last observation.
        return (errors.square() - gains)[batch[Columns.LOSS_MASK]].mean()


def _linear(inputs: int, outputs: int, gain: float = 2**0.5) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def _copy(tensor: Tensor) -> Any:
    return tensor.detach().numpy().copy()
