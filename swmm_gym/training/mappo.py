"""MAPPO on RLlib, on this machine or on a Ray cluster."""

import io
import tempfile
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.tune import register_env

from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError
from swmm_gym.policy.actor import Actor
from swmm_gym.stack import make_stack
from swmm_gym.training.learner import read_checkpoint
from swmm_gym.training.mappo_cluster import connected
from swmm_gym.training.mappo_envs import GROUP_SIZE, StormGroups
from swmm_gym.training.mappo_module import MappoModule, MappoTorchLearner

_STEPS = 128  # of each env, in one batch
_LEARNING_RATE = 1e-3
_ENV_ID = "swmm_gym_mappo"


class MappoLearner:
    """MAPPO on RLlib, as a `Learner`.

    The networks learn in this process. Runners are sent the scenario, so they read no files.

    Args:
        scenario: It needs `normalize_action_space`, and fixed normalization that brings
            observations and rewards to about unit size.
        seed: Fixes the first weights and the storms.
        checkpoint: What `checkpoint()` returned, to resume from.
        address: The `HOST:PORT` of a Ray cluster. By default it uses the Ray that this process is
            connected to, or starts a private one.
        gamma: The discount for each step.
        envs: A multiple of 4. They are spread evenly over as many runners as there are CPUs for.

    Examples:
        >>> import swmm_gym
        >>> from swmm_gym.training.mappo import MappoLearner
        >>> scales = {"method": "zscore", "reward": {"std": 100}}
        >>> scenario = swmm_gym.Scenario.load(
        ...     "ponds", normalization=scales, normalize_action_space=True
        ... )
        >>> learner = MappoLearner(scenario, seed=0, envs=4)
        >>> learner.iterate(progress=0.0)
        512
        >>> policy, saved = learner.actor(), learner.checkpoint()
        >>> learner.close()
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        checkpoint: bytes | None = None,
        address: str | None = None,
        gamma: float = 0.99,
        envs: int = 32,
    ) -> None:
        if envs < GROUP_SIZE or envs % GROUP_SIZE:
            raise ConfigError(f"envs must be a positive multiple of {GROUP_SIZE}, not {envs}")
        scenario = scenario.replace(flatten=True)
        widths = _widths(scenario)
        saved = None if checkpoint is None else _read(checkpoint, widths)
        self._iterations: int = saved["iterations"] if saved else 0
        # A resumed run must not replay the storms that it began with.
        seed = int(np.random.default_rng([seed, self._iterations]).integers(2**31))
        with ExitStack() as stack:
            cpus = stack.enter_context(connected(address))
            runners = max(n for n in range(1, cpus + 1) if envs % (n * GROUP_SIZE) == 0)
            # The networks are too small for threads, which would only crowd out the runners.
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
            register_env(_ENV_ID, StormGroups)
            self.algorithm = _Mappo(_config(scenario, widths, runners, envs, seed, gamma))
            stack.callback(self.algorithm.stop)
            self.module, self._optimizer = _parts(self.algorithm)
            if saved:
                self.module.load_state_dict(saved["module"])
                self._optimizer.load_state_dict(saved["optimizer"])
                self.algorithm.env_runner_group.sync_weights(
                    from_worker_or_learner_group=self.algorithm.learner_group,
                    inference_only=True,
                    timeout_seconds=None,
                )
            self._resources = stack.pop_all()

    def iterate(self, progress: float) -> int:
        """Learn from 128 steps of each env, and return how many steps that is in all.

        Args:
            progress: The share of the budget that is spent, from 0 to 1. The learning rate falls
                with it.
        """
        for group in self._optimizer.param_groups:
            group["lr"] = _LEARNING_RATE * max(1 - progress, 0.02)
        result = self.algorithm.train()
        self._iterations += 1
        return int(result["env_runners"]["num_env_steps_sampled"])

    def actor(self) -> Actor:
        """Return a NumPy network for each agent, without exploration, padding or id."""
        return self.module.to_actor()

    def checkpoint(self) -> bytes:
        """Return the weights and the optimizer's state. A run resumed from it draws new storms."""
        saved = {"module": self.module.state_dict(), "optimizer": self._optimizer.state_dict()}
        buffer = io.BytesIO()
        torch.save(saved | {"widths": self.module.widths, "iterations": self._iterations}, buffer)
        return buffer.getvalue()

    def close(self) -> None:
        """Stop the runners, and Ray if this learner started it."""
        self._resources.close()


class _Mappo(PPO):
    def _setup_logdir(self) -> None:
        """Leave no empty folder in ~/ray_results for each run."""
        self._logdir = tempfile.gettempdir()


def _config(
    scenario: Scenario, widths: list[int], runners: int, envs: int, seed: int, gamma: float
) -> PPOConfig:
    return (
        PPOConfig()
        .environment(
            _ENV_ID,
            env_config={"scenario": scenario},
            normalize_actions=False,
            disable_env_checking=True,
        )
        .env_runners(
            num_env_runners=runners,
            num_envs_per_env_runner=envs // runners,
            gym_env_vectorize_mode="vector_entry_point",
            sample_timeout_s=None,  # a large model is slow, not lost
        )
        .fault_tolerance(restart_failed_env_runners=False)  # let a solver's error be seen
        .rl_module(rl_module_spec=RLModuleSpec(MappoModule, model_config={"widths": widths}))
        .learners(learner_class=MappoTorchLearner)
        .training(
            gamma=gamma,
            lambda_=0.98,  # high, since water that is let go can take many steps to do harm
            train_batch_size_per_learner=envs * _STEPS,
            minibatch_size=512,
            num_epochs=5,
            clip_param=0.2,
            use_kl_loss=False,
            grad_clip=0.5,
            grad_clip_by="norm",  # tensor by tensor, so the critic's errors cannot stall the actors
        )
        .debugging(seed=seed, log_sys_usage=False)
    )


def _parts(algorithm: PPO) -> tuple[MappoModule, torch.optim.Optimizer]:
    [result] = algorithm.learner_group.foreach_learner(lambda learner: learner)
    learner = result.get()
    return learner.module[DEFAULT_MODULE_ID], learner.get_optimizer()


def _widths(scenario: Scenario) -> list[int]:
    """Check that the scenario suits MAPPO, and return the length of each agent's observation."""
    if scenario.config.normalization.method == "running":
        raise ConfigError("MAPPO needs fixed normalization: running statistics stay on the runners")
    with closing(make_stack(scenario)) as env:
        if scenario.config.watch_only or env.actions.physical or env.actions.discrete:
            raise ConfigError("MAPPO needs continuous actions, with normalize_action_space: true")
        return [len(columns) for columns in env.observations.columns.values()]


def _read(checkpoint: bytes, widths: list[int]) -> dict[str, Any]:
    saved = read_checkpoint(checkpoint, ("module", "optimizer", "widths", "iterations"))
    if (found := saved["widths"]) != widths:
        raise ConfigError(f"the checkpoint is for observations of lengths {found}, not {widths}")
    return saved
