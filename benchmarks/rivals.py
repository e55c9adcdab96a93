"""What users run without swmm_gym. Each function returns one that plays a whole episode, with its
reset, and returns how many decisions that took."""

import ctypes
import itertools
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pyswmm
from swmm.toolkit import solver

INTERVAL = 300
SETTINGS = (0.5, 0.55)  # taken in turn, so that nobody can skip setting them
Episode = Callable[[], int]


def bare_solver(model: Path) -> Episode:
    """The C library alone: it sets the links and strides, and observes and saves nothing."""
    library = ctypes.CDLL(str(Path(solver.__file__).with_name("libswmm5.so")))
    paths = [str(model.with_suffix(suffix)).encode() for suffix in (".inp", ".rpt", ".out")]
    with pyswmm.Simulation(str(model)) as simulation:
        links = [i for i, link in enumerate(pyswmm.Links(simulation)) if not link.is_conduit()]
    days = ctypes.c_double()

    def episode() -> int:
        library.swmm_open(*paths)
        library.swmm_start(0)
        count = 0
        for setting in itertools.cycle(map(ctypes.c_double, SETTINGS)):
            count += 1
            for link in links:
                library.swmm_setLinkSetting(link, setting)
            if library.swmm_stride(INTERVAL, ctypes.byref(days)):
                raise RuntimeError(f"SWMM failed on {model}")
            if not days.value:
                break
        library.swmm_end()
        library.swmm_close()
        return count

    return episode


class PlainEnv(gym.Env):
    """A careful PySWMM env: one stride a decision, and elements looked up once an episode."""

    def __init__(self, model: Path) -> None:
        self._files = [str(model), *(tempfile.mktemp(dir=model.parent) for _ in range(2))]
        self._simulation: Any = None
        with pyswmm.Simulation(*self._files) as simulation:  # listing is slow, so do it once
            self._node_ids = [node.nodeid for node in pyswmm.Nodes(simulation)]
            self._link_ids = [k.linkid for k in pyswmm.Links(simulation) if not k.is_conduit()]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.reset()[0].shape)
        self.action_space = gym.spaces.Box(0, 1, (len(self._actuators),))
        self.close()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        self.close()
        self._simulation = simulation = pyswmm.Simulation(*self._files).__enter__()
        nodes, links = pyswmm.Nodes(simulation), pyswmm.Links(simulation)
        self._nodes = {name: nodes[name] for name in self._node_ids}
        self._actuators = [links[name] for name in self._link_ids]
        self._watched = [self._nodes[end] for link in self._actuators for end in link.connections]
        self._gage = next(iter(pyswmm.RainGages(simulation)))
        simulation.step_advance(INTERVAL)
        simulation.start()
        return self._observation(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        for link, setting in zip(self._actuators, action.tolist()):
            link.target_setting = setting
        over = not next(self._simulation, False)
        flooding = sum([node.flooding for node in self._nodes.values()])
        return self._observation(), -flooding * INTERVAL, over, False, {}

    def close(self) -> None:
        if self._simulation:
            self._simulation.close()

    def _observation(self) -> np.ndarray:
        depths = [node.depth for node in self._watched]
        settings = [link.current_setting for link in self._actuators]
        return np.array([*depths, *settings, self._gage.rainfall], np.float32)


def gymnasium_episode(env: Any) -> Episode:
    """For an env or a vector env with Box or Dict actions."""
    actions = [_filled(env.action_space, setting) for setting in SETTINGS]
    width = getattr(env, "num_envs", 0)

    def episode() -> int:
        env.reset()
        for count, action in enumerate(itertools.cycle(actions), start=1):
            terminated = env.step(action)[2]
            if terminated[0] if width else terminated:
                return count * (width or 1)
        raise AssertionError

    return episode


def pettingzoo_episode(env: Any) -> Episode:
    agents = env.possible_agents
    actions = [{agent: np.float32([setting]) for agent in agents} for setting in SETTINGS]

    def episode() -> int:
        env.reset()
        for count, action in enumerate(itertools.cycle(actions), start=1):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated[agents[0]] or truncated[agents[0]]:
                return count
        raise AssertionError

    return episode


def _filled(space: gym.Space, setting: float) -> Any:
    if isinstance(space, gym.spaces.Dict):
        return {name: _filled(part, setting) for name, part in space.items()}
    return np.full(space.shape or (), setting, np.float32)


def plain_pyswmm(model: Path) -> Episode:
    return gymnasium_episode(PlainEnv(model))


def plain_pyswmm_in_processes(model: Path, cores: int) -> Episode:
    return gymnasium_episode(gym.vector.AsyncVectorEnv([partial(PlainEnv, model)] * cores))


def swmmenv(model: Path) -> Episode:
    from swmmEnv import SWMMParallelEnv

    with pyswmm.Simulation(str(model)) as simulation:
        agents = {
            link.linkid: {
                "type": "pump" if link.is_pump() else "gate",
                "link_id": link.linkid,
                "upstream_node": link.inlet_node,
                "downstream_node": link.outlet_node,
            }
            for link in pyswmm.Links(simulation)
            if not link.is_conduit()
        }
        gage = next(iter(pyswmm.RainGages(simulation))).raingageid
        seconds = (simulation.end_time - simulation.start_time).total_seconds()
    config = {
        "inp_file": str(model),
        "agents": agents,
        "obs_raingage": gage,
        # With a shorter swmm_step its steps last far longer than they say.
        "time_sync": {"decision_interval": INTERVAL, "swmm_step": INTERVAL},
        "normalization": {"obs": {"depth": {"mean": 2.0, "std": 1.5}}},
        "reward_fn": "default_reward",
        "max_steps": int(seconds // INTERVAL) - 3,  # it fails at the end of the period
    }
    return pettingzoo_episode(SWMMParallelEnv(config))


def pystorms(name: str) -> Episode:
    """Its scenarios advance one routing step a call, so a decision is several calls."""
    from pystorms import scenarios

    def episode() -> int:
        scenario = getattr(scenarios, name)()
        simulation, width = scenario.env.sim, len(scenario.config["action_space"])
        decisions = int((simulation.end_time - simulation.start_time).total_seconds() // INTERVAL)
        calls = round(INTERVAL / solver.simulation_get_parameter(0))
        for setting in itertools.cycle(SETTINGS):
            scenario.state()
            actions = ([setting] * width, *[None] * (calls - 1))
            if any(scenario.step(action, log=False) for action in actions):
                break
        pyswmm.simulation._sim_state_instance.sim_is_instantiated = False  # it closed the solver
        return decisions

    return episode
