"""The PettingZoo env as an RLlib `MultiAgentEnv`."""

from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from swmm_gym.errors import ConfigError

if find_spec("ray"):
    from ray.rllib.env.multi_agent_env import MultiAgentEnv
else:

    class MultiAgentEnv:  # type: ignore[no-redef]
        def __init__(self) -> None:
            raise ImportError("RLlib is not installed: it comes with the extra swmm_gym[rllib]")


ByAgent = dict[str, Any]


class RLlibAdapter(MultiAgentEnv, gym.utils.RecordConstructorArgs):
    """Make a PettingZoo env an RLlib `MultiAgentEnv`, with its `__all__` flags.

    Args:
        env: A `PettingZooSplit`.
        pad: Whether zeros fill every observation to the longest, so that a pump and a weir can
            share a policy.

    Examples:
        >>> env = wrappers.RLlibAdapter(swmm_gym.SWMMParallelEnv("pump_station"), pad=False)
        >>> {agent: space.shape for agent, space in env.observation_spaces.items()}
        {'gate_1': (4,), 'pump_1': (5,)}
    """

    def __init__(self, env: ParallelEnv, pad: bool = True) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, pad=pad)
        if not isinstance(env, ParallelEnv):
            raise ConfigError(f"RLlibAdapter wraps a PettingZooSplit, not {type(env).__name__}")
        self.env = env
        self.possible_agents = list(env.possible_agents)
        self.agents = self.possible_agents.copy()
        self.action_spaces = {agent: env.action_space(agent) for agent in self.agents}
        spaces: ByAgent = {agent: env.observation_space(agent) for agent in self.agents}
        self._padding = {}
        if pad and len({space.shape for space in spaces.values()}) > 1:
            *leading, width = max(space.shape for space in spaces.values())
            self._padding = {
                agent: np.zeros((*leading, width - space.shape[-1]), np.float32)
                for agent, space in spaces.items()
            }
            spaces = dict.fromkeys(spaces, gym.spaces.Box(-np.inf, np.inf, (*leading, width)))
        self.observation_spaces = spaces
        self.observation_space = gym.spaces.Dict(spaces)
        self.action_space = gym.spaces.Dict(self.action_spaces)
        self.metadata, self.render_mode = env.metadata, env.render_mode
        super().__init__()

    def reset(
        self, *, seed: int | None = None, options: ByAgent | None = None
    ) -> tuple[ByAgent, ByAgent]:
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._padded(observations), infos

    def step(self, action_dict: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        observations, rewards, terminated, truncated, infos = self.env.step(action_dict)
        terminated["__all__"] = all(terminated.values())
        truncated["__all__"] = all(truncated.values())
        return self._padded(observations), rewards, terminated, truncated, infos

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _padded(self, observations: ByAgent) -> ByAgent:
        for agent, zeros in self._padding.items():
            if zeros.size:
                observations[agent] = np.concatenate((observations[agent], zeros), axis=-1)
        return observations
