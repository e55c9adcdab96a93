"""The centralized env as a PettingZoo `ParallelEnv`."""

from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from swmm_gym.config import Config
from swmm_gym.env.core import Mode
from swmm_gym.env.flat import Info
from swmm_gym.errors import ConfigError, unknown
from swmm_gym.wrappers.adapter import layers
from swmm_gym.wrappers.base import core_of
from swmm_gym.wrappers.local_rewards import LocalRewards
from swmm_gym.wrappers.scale_reward import ScaleReward

ByAgent = dict[str, Any]


class PettingZooSplit(ParallelEnv, gym.utils.RecordConstructorArgs):
    """Give each agent its own observation, action, reward and info, as a PettingZoo `ParallelEnv`.

    Args:
        env: A stack with Dict spaces by agent.
        local_reward: 0 for the shared reward, 1 for each agent's own costs, or a mix between.
            The default is the config's.

    Attributes:
        core_env: The `SWMMEnv` at the bottom of the stack.
        state_space: The space of `state()`.

    Examples:
        >>> env = wrappers.PettingZooSplit(gym.make("SWMM/Ponds-v0"), local_reward=1)
        >>> observations, infos = env.reset(seed=0)
        >>> rewards = env.step(dict.fromkeys(env.agents, 0.5))[1]
        >>> list(rewards)
        ['north_gate', 'south_gate']
        >>> env.observe("north_gate").shape, env.state().shape, env.get_env_info()["num_agents"]
        ((4,), (8,), 2)
    """

    def __init__(self, env: gym.Env, local_reward: float | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, local_reward=local_reward)
        self.env, self.core_env = env, core_of(env, self)
        self.possible_agents = list(self.core_env.engine.agents)
        self.observation_spaces = self._split(env.observation_space)
        self.action_spaces = self._split(env.action_space)
        self._joint_space = gym.spaces.Dict(list(self.observation_spaces.items()))
        self.state_space = gym.spaces.flatten_space(self._joint_space)
        self.metadata = {**env.metadata, "name": "swmm_gym_v0", "is_parallelizable": True}
        self.render_mode = env.render_mode
        config = self.core_env.scenario.config
        if local_reward is not None:
            config = Config.of({"inp_file": config.inp_file, "local_reward": local_reward})
        self.local_reward = config.local_reward
        if self.local_reward and callable(self.core_env.scenario.config.reward_fn):
            raise ConfigError("local_reward needs a built-in reward_fn, whose costs have a place")
        self._scalers = [x for x in layers(env) if isinstance(x, ScaleReward)][::-1]
        self.agents: list[str] = []
        self._observations: ByAgent = {}
        self.local: LocalRewards | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"agents": [], "_observations": {}, "local": None}

    def observation_space(self, agent: str) -> gym.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[ByAgent, ByAgent]:
        if self.local_reward and not self.local:
            self.local = LocalRewards(self.core_env)
        self._observations, info = self.env.reset(seed=seed, options=options)
        self.agents = self.possible_agents.copy()
        return dict(self._observations), {agent: info.copy() for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._observations, reward, terminated, truncated, info = self.env.step(actions)
        agents = self.possible_agents
        if terminated or truncated:
            self.agents = []
        return (
            self._observations.copy(),
            self._mix(float(reward), self.local) if self.local else dict.fromkeys(agents, reward),
            dict.fromkeys(agents, terminated),
            dict.fromkeys(agents, truncated),
            {agent: info.copy() for agent in agents},
        )

    def observe(self, agent: str) -> np.ndarray:
        """Return the latest observation of the agent named `agent`."""
        if agent not in self.possible_agents:
            raise ConfigError(unknown("agent", agent, self.possible_agents))
        return self._latest()[agent]

    def state(self) -> np.ndarray:
        """Return all observations as one vector, for a centralized critic."""
        return np.asarray(gym.spaces.flatten(self._joint_space, self._latest()))

    def get_env_info(self) -> Info:
        """Return the spaces, the number of agents and the most steps of an episode, for MARLlib."""
        core = self.core_env
        return {
            "space_obs": self.observation_spaces,
            "space_act": self.action_spaces,
            "space_state": self.state_space,
            "num_agents": len(self.possible_agents),
            "episode_limit": core.steps_in(core.scenario.episodes.longest),
            "policy_mapping_info": {
                "all_scenario": {
                    "description": "SWMM drainage control",
                    "team_prefix": ("agent_",),
                    "all_agents_one_policy": True,
                    "one_agent_one_policy": True,
                }
            },
        }

    def set_mode(self, mode: Mode) -> None:
        self.core_env.set_mode(mode)

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _latest(self) -> ByAgent:
        if not self._observations:
            raise gym.error.ResetNeeded("there is no episode yet: call reset()")
        return self._observations

    def _split(self, space: gym.Space) -> dict[str, gym.Space]:
        if not isinstance(space, gym.spaces.Dict) or set(space) != set(self.possible_agents):
            raise ConfigError("PettingZooSplit needs Dict spaces by agent: leave `flatten` off")
        return {agent: space[agent] for agent in self.possible_agents}

    def _mix(self, shared: float, local: LocalRewards) -> dict[str, float]:
        rewards = local.read()
        for scaler in self._scalers:
            rewards = {agent: scaler.scale(own) for agent, own in rewards.items()}
        part = self.local_reward
        return {agent: part * own + (1 - part) * shared for agent, own in rewards.items()}
