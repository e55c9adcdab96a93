"""The vector env as a Stable-Baselines3 `VecEnv`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from swmm_gym.config import ConfigSource
from swmm_gym.env.scenario import Scenario
from swmm_gym.vector.env import SWMMVectorEnv
from swmm_gym.wrappers.adapter import layers


class SB3VecEnv(VecEnv):
    """Flat envs on all cores of one process, as a Stable-Baselines3 `VecEnv`.

    Args:
        config: A .inp file, a .yaml file, a dict, a bundled name or a `Scenario`.
        num_envs: How many copies.
        **keywords: Config keys, and the arguments of `SWMMVectorEnv`, such as `threads`.
            It sets `flatten` and `autoreset_mode` itself.

    Examples:
        >>> from swmm_gym.vector.sb3 import SB3VecEnv
        >>> envs = SB3VecEnv("ponds", num_envs=4, normalize_action_space=True)
        >>> envs.reset().shape
        (4, 8)
        >>> envs.close()
    """

    def __init__(self, config: ConfigSource | Scenario, num_envs: int, **keywords: Any) -> None:
        keywords |= {"flatten": True, "autoreset_mode": AutoresetMode.SAME_STEP}
        self.vector = vector = SWMMVectorEnv(num_envs, config, **keywords)
        super().__init__(num_envs, vector.single_observation_space, vector.single_action_space)

    def reset(self) -> np.ndarray:
        storms = [options.get("storm") for options in self._options]
        observations, _ = self.vector.reset(seed=self._seeds, options={"storm": storms})
        self.reset_infos = list(self.vector.infos)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, batch = self.vector.step(self._actions)
        infos, ended = list(self.vector.infos), terminated | truncated
        for i in np.flatnonzero(ended):
            self.reset_infos[i] = infos[i]
            final = batch["final_info"]
            infos[i] = {
                key: final[key][i] for key in final if f"_{key}" in final and final[f"_{key}"][i]
            }
            infos[i]["terminal_observation"] = batch["final_obs"][i]
            infos[i]["TimeLimit.truncated"] = bool(truncated[i] and not terminated[i])
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.vector.close()

    def get_images(self) -> list[np.ndarray | None]:
        return list(self.vector.render())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [env.get_wrapper_attr(attr_name) for env in self._envs(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for env in self._envs(indices):
            env.set_wrapper_attr(attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [
            any(isinstance(x, wrapper_class) for x in layers(env)) for env in self._envs(indices)
        ]

    def _envs(self, indices: VecEnvIndices) -> list[gym.Env]:
        return [self.vector.envs[i] for i in self._get_indices(indices)]
