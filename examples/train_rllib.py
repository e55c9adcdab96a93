"""PPO in RLlib, with one policy shared by a pump and a weir."""

import argparse

import ray
from ray.rllib.algorithms import Algorithm
from ray.rllib.algorithms.ppo import PPOConfig

from swmm_gym import SWMMMultiAgentEnv


def build(config: str) -> Algorithm:
    # The weir has no flow to observe; the env pads its observation to the pump's length.
    env_config = {
        "config_path": config,
        "normalization": {"method": "zscore", "clip": 10, "reward": {"std": 100}},
    }
    return (
        PPOConfig()
        .environment(SWMMMultiAgentEnv, env_config=env_config)
        .env_runners(num_env_runners=2, num_envs_per_env_runner=4)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *args, **kwargs: "shared")
        .training(train_batch_size_per_learner=2000, minibatch_size=500, num_epochs=5, lr=3e-4)
        .build_algo()
    )


def train(algorithm: Algorithm, steps: int) -> None:
    done = 0
    while done < steps:
        sampled = algorithm.train()["env_runners"]
        done = sampled["num_env_steps_sampled_lifetime"]
        # RLlib sums the return over agents, and has none until an episode has ended.
        print(f"{done:.0f} steps: return {sampled.get('episode_return_mean', float('nan')):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="pump_station")
    parser.add_argument("--steps", type=int, default=50_000)
    args = parser.parse_args()
    ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    algorithm = build(args.config)
    train(algorithm, args.steps)
    algorithm.stop()
