"""Playing one storm and measuring it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from swmm_gym.controllers.controller import Controller
from swmm_gym.env.core import SWMMEnv
from swmm_gym.env.terms import Terms, overflow_outfalls
from swmm_gym.simulator.readings import (
    ENERGY,
    FLOODED,
    OUTFLOW,
    RAIN,
    STORED,
    TIME,
    UNACCOUNTED,
    Quantity,
)
from swmm_gym.stack import make_stack

_TRICKLE = 1e-6  # m³/s; less is rounding, not a spill


@dataclass(frozen=True)
class PlayedEpisode:
    """One episode. Series have a row for each decision, and a column for each agent."""

    indicators: dict[str, float]
    hours: np.ndarray
    rain: np.ndarray  # mm/h
    outflow: np.ndarray  # m³/s
    spill: np.ndarray  # m³/s flooded or overflowed
    depths: np.ndarray  # m, upstream
    settings: np.ndarray
    flows: np.ndarray  # m³/s
    flooded: dict[str, float]  # m³ by node, where any
    cut_short: bool


def play(controller: Controller, storm: int, seed: int) -> PlayedEpisode:
    with make_stack(controller.scenario) as env:
        return play_on(env, controller, storm, seed)


def play_on(env: Any, controller: Controller, storm: int, seed: int) -> PlayedEpisode:
    core: SWMMEnv = env.unwrapped
    if core.split == "test":
        core.set_mode("deploy")
    recorder = _Recorder(core)
    observation, _ = env.reset(seed=seed, options={"storm": storm})
    recorder.start()
    policy = controller.begin(env, seed)
    while core.running:
        observation, *_ = env.step(policy(observation))
        recorder.record()
    return recorder.result()


class _Recorder:
    def __init__(self, core: SWMMEnv) -> None:
        self._core, self._engine = core, core.engine
        agents, watch = core.engine.agents.values(), core.engine.watch
        self._depths = [watch(Quantity("node_depth", agent.upstream)) for agent in agents]
        self._settings = [watch(Quantity("link_setting", agent.link)) for agent in agents]
        self._flows = [watch(Quantity("link_flow", agent.link)) for agent in agents]
        outfalls = overflow_outfalls(core.scenario.config, core.engine.network)
        self._overflows = [watch(Quantity("node_received", node)) for node in outfalls]
        self._excess = Terms(core.scenario.config, core.engine).flow_excess()

    def start(self) -> None:
        self._states, self._return = [self._engine.now], 0.0
        self._at_start = self._slow_counters()

    def record(self) -> None:
        self._states.append(self._engine.now)
        self._return += self._core.get_reward()

    def result(self) -> PlayedEpisode:
        states = np.array(self._states)
        steps = np.diff(states, axis=0)
        seconds, overflow = steps[:, TIME], steps[:, self._overflows].sum(axis=1)
        rates = steps / np.maximum(seconds, 1)[:, None]
        *flooded, starts = self._slow_counters() - self._at_start
        balance = self._engine.get_system_stats()["routing"]
        indicators = {
            "return": self._return,
            "flooding_volume": steps[:, FLOODED].sum(),
            "flooding_duration": seconds[rates[:, FLOODED] > _TRICKLE].sum(),
            "overflow_volume": overflow.sum(),
            "overflow_duration": seconds[overflow > _TRICKLE * seconds].sum(),
            "excess_volume": sum(map(self._excess, self._states, self._states[1:])),
            "final_storage": states[-1, STORED],
            "outflow_volume": steps[:, OUTFLOW].sum(),
            "peak_outflow": rates[:, OUTFLOW].max(),
            "pump_energy": steps[:, ENERGY].sum(),
            "pump_starts": starts,
            "actuator_travel": np.abs(steps[:, self._settings]).sum(),
            "rainfall_depth": steps[:, RAIN].sum(),
            "continuity_error": balance["routing_error"],
            "continuity_volume": steps[:, UNACCOUNTED].sum(),
        }
        return PlayedEpisode(
            {name: float(value) for name, value in indicators.items()},
            hours=states[1:, TIME] / 3600,
            rain=rates[:, RAIN] * 3600,
            outflow=rates[:, OUTFLOW],
            spill=rates[:, FLOODED] + rates[:, self._overflows].sum(axis=1),
            depths=states[1:, self._depths],
            settings=states[1:, self._settings],
            flows=states[1:, self._flows],
            flooded={n.id: float(v) for n, v in zip(self._engine.network.nodes, flooded) if v > 0},
            cut_short=not self._engine.ended,
        )

    def _slow_counters(self) -> np.ndarray:
        """Each node's flooding and then all pumps' starts: read at both ends, not at every step."""
        network, read = self._engine.network, self._engine.read
        starts = sum(read(Quantity("pump_starts", k)) for k in network.links if k.kind == "pump")
        return np.array([*(read(Quantity("node_flooded", node)) for node in network.nodes), starts])
