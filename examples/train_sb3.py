"""Train one policy that sets every actuator, with Stable-Baselines3."""

import argparse

from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

from swmm_gym.vector.sb3 import SB3VecEnv


def build(config: str, num_envs: int = 8) -> PPO:
    envs = SB3VecEnv(
        config,
        num_envs,
        normalization={"method": "zscore", "reward": {"std": 100}},
        normalize_action_space=True,
    )
    return PPO("MlpPolicy", VecMonitor(envs), n_steps=128, seed=0, verbose=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="ponds", help=".yaml, .inp or a bundled name")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--envs", type=int, default=8)
    args = parser.parse_args()
    model = build(args.config, args.envs)
    model.learn(args.steps)
    model.env.close()
