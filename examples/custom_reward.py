"""A reward that remembers: pay for each new highest water level at a node."""

from typing import Any

import gymnasium as gym
import numpy as np

from swmm_gym import CustomRewardFunction, SWMMEngine


class PeakDepth(CustomRewardFunction):
    """An episode's return is minus the greatest depth seen at `node`, in metres."""

    def __init__(self, node: str) -> None:
        self.node = node
        self.reset()

    def reset(self) -> None:  # the env calls this at the start of each episode
        self.peak = 0.0

    def __call__(self, engine: SWMMEngine, config: dict[str, Any]) -> float:
        rise = max(engine.get_node_state(self.node)["depth"] - self.peak, 0.0)
        self.peak += rise
        return -rise


if __name__ == "__main__":
    with gym.make("SWMM/PumpStation-v0", reward_fn=PeakDepth("J1")) as env:
        for speed in (0.0, 1.0):
            env.reset(seed=0)
            action = {"pump_1": np.float32([speed]), "gate_1": np.float32([0.5])}
            total, ended = 0.0, False
            while not ended:
                _, reward, terminated, truncated, _ = env.step(action)
                total, ended = total + reward, terminated or truncated
            print(f"pump at {speed}: return {total:.3f}")
