"""SWMM envs for MARLlib, whose Python is too old to import swmm_gym.

This file stands alone and runs on Python 3.9: copy it beside your training script. Each env runs
in a child process of a Python that has swmm_gym.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import gym
import numpy as np
from marllib.envs import base_env, global_reward_env
from ray.rllib.env.multi_agent_env import MultiAgentEnv

ByAgent = dict[str, Any]


def register_with_marllib(
    config: str | os.PathLike[str] | dict[str, Any] | None = None,
    python: str | os.PathLike[str] | None = None,
    **overrides: Any,
) -> str:
    """Register the env as `swmm`, and return the `environment_name` for `marl.make_env`.

    `config` is a .yaml file, a .inp file, a dict or a bundled name; without it, `map_name` is
    looked up. Keywords override its keys. `python` is an interpreter that has swmm_gym, by default
    the one that the variable SWMM_GYM_PYTHON names.
    """
    python = python or os.environ.get("SWMM_GYM_PYTHON", "")
    found = shutil.which(python)
    if not found:
        raise ValueError(
            f"python= or SWMM_GYM_PYTHON must name a Python that has swmm_gym, not {str(python)!r}"
        )
    base_env.ENV_REGISTRY["swmm"] = global_reward_env.COOP_ENV_REGISTRY["swmm"] = SWMMClient
    settings = {
        "env": "swmm",
        "env_args": {
            "map_name": "",
            # Ray's workers change folder, so relative paths need this one.
            "folder": str(Path.cwd()),
            "python": str(Path(found).absolute()),
            "request": json.dumps({"config": config, "overrides": overrides}, default=os.fspath),
        },
        "mask_flag": False,
        "global_state_flag": True,
        "opp_action_in_cc": False,
    }
    # MARLlib takes settings only from a YAML file, named relative to a folder of its own.
    folder = Path(tempfile.mkdtemp(prefix="swmm_gym_")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "swmm.yaml").write_text(json.dumps(settings, ensure_ascii=False))
    return os.path.relpath(folder / "swmm", (Path(base_env.__path__[0]) / "config").resolve())


class SWMMClient(MultiAgentEnv):
    """The env as MARLlib wants it: agents `agent_0`, `agent_1`, ... with equal spaces.

    `names` holds their names in the config. Shorter observations are padded with zeros.
    """

    def __init__(self, env_args: dict[str, str]) -> None:
        self._python = env_args["python"]
        # -E and -P keep this Python's search path and the working folder's modules out.
        self._child: Any = subprocess.Popen(
            [self._python, "-E", "-P", "-m", "swmm_gym.cli.marllib_server"],
            cwd=env_args["folder"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            facts = self._ask(
                "make", map_name=env_args["map_name"], **json.loads(env_args["request"])
            )
        except RuntimeError:
            self.close()
            raise
        self.names, self._info, action = facts["agents"], facts["info"], facts["action"]
        self.num_agents = len(self.names)
        self.agents = [f"agent_{i}" for i in range(self.num_agents)]
        self.observation_space = gym.spaces.Dict(
            obs=gym.spaces.Box(-np.inf, np.inf, (facts["observation_size"],)),
            state=gym.spaces.Box(-np.inf, np.inf, (facts["state_size"],)),
        )
        if "n" in action:
            self.action_space = gym.spaces.Discrete(action["n"])
        else:
            self.action_space = gym.spaces.Box(*np.array([action["low"], action["high"]], "f4"))
        self._seed: int | None = None

    def seed(self, seed: int | None = None) -> None:
        """Seed the next reset."""
        self._seed = seed

    def reset(self) -> ByAgent:
        seed, self._seed = self._seed, None
        return self._observations(self._ask("reset", seed=seed))

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent]:
        reply = self._ask("step", actions=[actions[agent] for agent in self.agents])
        return (
            self._observations(reply),
            dict(zip(self.agents, reply["rewards"])),
            {"__all__": reply["done"]},
            dict(zip(self.agents, reply["infos"])),
        )

    def get_env_info(self) -> dict[str, Any]:
        return {"space_obs": self.observation_space, "space_act": self.action_space, **self._info}

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.close()
        self._child.stdout.close()
        self._child.wait()

    def _observations(self, reply: dict[str, Any]) -> ByAgent:
        return {
            agent: {"obs": np.array(own, np.float32), "state": np.array(reply["state"], np.float32)}
            for agent, own in zip(self.agents, reply["observations"])
        }

    def _ask(self, method: str, **arguments: Any) -> Any:
        request = json.dumps([method, arguments], default=lambda array: array.tolist())
        with contextlib.suppress(BrokenPipeError):  # then there is no reply either
            print(request, file=self._child.stdin, flush=True)
        line = self._child.stdout.readline()
        if not line:
            raise RuntimeError(f"the env's process ended; does {self._python} have swmm_gym?")
        reply = json.loads(line)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]
