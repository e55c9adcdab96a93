"""Serve an env to `marllib_client.py`, as a line of JSON for each request and each reply.

With `--client`, print that file's source instead.
"""

import json
import os
import sys
from contextlib import ExitStack
from importlib import resources
from typing import Any

import gymnasium as gym
import numpy as np

from swmm_gym.errors import ConfigError
from swmm_gym.stack import make_env


class Server(ExitStack):
    """Each public method is a request. Lists follow the order of the agents."""

    def make(self, config: Any, map_name: str, overrides: dict[str, Any]) -> dict[str, Any]:
        self._env = env = make_env(config, None if config else map_name, **overrides)
        self.callback(env.close)
        spaces = list(env.action_spaces.values())
        if not spaces or any(space != spaces[0] for space in spaces):
            raise ConfigError(
                "MARLlib needs one action space for all agents: set normalize_action_space, "
                "or a discrete action_space with one n"
            )
        action: Any = spaces[0]
        discrete = isinstance(action, gym.spaces.Discrete)
        self._width = max(map(gym.spaces.flatdim, env.observation_spaces.values()))
        info = env.get_env_info()
        return {
            "agents": env.possible_agents,
            "observation_size": self._width,
            "state_size": gym.spaces.flatdim(env.state_space),
            "action": {"n": action.n} if discrete else {"low": action.low, "high": action.high},
            "info": {k: info[k] for k in ("num_agents", "episode_limit", "policy_mapping_info")},
        }

    def reset(self, seed: int | None) -> dict[str, Any]:
        return self._view(self._env.reset(seed=seed)[0])

    def step(self, actions: list[Any]) -> dict[str, Any]:
        env, agents = self._env, self._env.possible_agents
        observations, rewards, _, _, infos = env.step(dict(zip(agents, map(np.asarray, actions))))
        return self._view(observations) | {
            "rewards": [rewards[agent] for agent in agents],
            "infos": [infos[agent] for agent in agents],
            "done": not env.agents,
        }

    def _view(self, observations: dict[str, np.ndarray]) -> dict[str, Any]:
        vectors = (observations[agent] for agent in self._env.possible_agents)
        padded = [np.pad(vector, (0, self._width - vector.size)) for vector in vectors]
        return {"observations": padded, "state": self._env.state()}


def serve() -> None:
    """Answer until the client closes the pipe or dies."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever else prints must not end up among the replies
    with Server() as server:
        for line in sys.stdin:
            method, arguments = json.loads(line)
            try:
                reply = {"result": getattr(server, method)(**arguments)}
            except Exception as error:  # the client raises it
                reply = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(reply, default=lambda x: x.tolist()), file=replies, flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--client"]:
        client = resources.files("swmm_gym.wrappers") / "marllib_client.py"
        print(client.read_text(encoding="utf-8"), end="")
    else:
        serve()
