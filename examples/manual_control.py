"""Play episodes with random settings, or type the settings yourself."""

import argparse
import contextlib

import numpy as np

from swmm_gym import SWMMParallelEnv


def ask(env: SWMMParallelEnv, agent: str) -> np.ndarray:
    space = env.action_space(agent)
    while True:
        with contextlib.suppress(ValueError):
            action = np.array(input(f"{agent}: "), space.dtype).reshape(space.shape)
            if space.contains(action):
                return action
        print(f"Give a number in {space}, or press Ctrl-D to stop.")


def play(env: SWMMParallelEnv, seed: int, interactive: bool) -> None:
    env.reset(seed=seed)
    first, steps, total, flooded = env.agents[0], 0, 0.0, 0.0
    while env.agents:
        if interactive:
            env.render()
            actions = {agent: ask(env, agent) for agent in env.agents}
        else:
            actions = {agent: env.action_space(agent).sample() for agent in env.agents}
        _, rewards, _, _, infos = env.step(actions)
        steps += 1
        total += rewards[first]
        flooded += infos[first]["flooding_volume"]
    print(f"Episode {seed + 1}: {steps} steps, return {total:.1f}, {flooded:.1f} m3 flooded")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="pump_station", help=".yaml, .inp or a bundled name")
    parser.add_argument("--episodes", type=int, default=1)
    parser.add_argument("--interactive", action="store_true", help="ask for every setting")
    args = parser.parse_args()
    with (
        contextlib.closing(SWMMParallelEnv(args.config)) as env,
        contextlib.suppress(EOFError, KeyboardInterrupt),
    ):
        for seed in range(args.episodes):
            play(env, seed, args.interactive)
