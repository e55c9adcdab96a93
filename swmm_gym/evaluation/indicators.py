"""Playing one storm and measuring it. Only the return depends on the reward's weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from swmm_gym.engine.meters import Meter
from swmm_gym.engine.panel import ENERGY, FLOODED, OUTFLOW, RAIN, STORED, TIME, UNACCOUNTED, Panel
from swmm_gym.env.core import SWMMEnv
from swmm_gym.env.terms import Terms, overflow_outfalls
from swmm_gym.evaluation.policies import Contender
from swmm_gym.stack import make_stack

# name: (label, unit)
INDICATORS = {
    "return": ("Return", ""),
    "flooding_volume": ("Flooding", "m³"),
    "flooding_duration": ("Flooding time", "s"),
    "overflow_volume": ("Overflow", "m³"),
    "overflow_duration": ("Overflow time", "s"),
    "excess_volume": ("Flow above limits", "m³"),
    "final_storage": ("Held at the end", "m³"),
    "outflow_volume": ("Outflow", "m³"),
    "peak_outflow": ("Peak outflow", "m³/s"),
    "pump_energy": ("Energy", "kWh"),
    "pump_starts": ("Pump starts", ""),
    "actuator_travel": ("Travel", "strokes"),
    "rainfall_depth": ("Rain", "mm"),
    "continuity_error": ("Continuity error", "%"),
    "continuity_volume": ("Unaccounted water", "m³"),
}
_TRICKLE = 1e-6  # m³/s; less is rounding, not a spill


@dataclass(frozen=True)
class Played:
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


def play(contender: Contender, storm: int, seed: int) -> Played:
    with make_stack(contender.scenario) as env:
        return play_on(env, contender, storm, seed)


def play_on(env: Any, contender: Contender, storm: int, seed: int) -> Played:
    core: SWMMEnv = env.unwrapped
    if core.split == "test":
        core.set_mode("deploy")
    observation, _ = env.reset(seed=seed, options={"storm": storm})
    policy, recorder = contender.begin(env, seed), _Recorder(core)
    while core.running:
        observation, *_ = env.step(policy(observation))
        recorder.record()
    return recorder.result()


class _Recorder:
    def __init__(self, core: SWMMEnv) -> None:
        self._core, self._engine, self._panel = core, core.engine, Panel(core.engine)
        agents, slot = core.engine.agents.values(), self._panel.slot
        self._depths = [slot(Meter("node_depth", agent.upstream)) for agent in agents]
        self._settings = [slot(Meter("link_setting", agent.link)) for agent in agents]
        self._flows = [slot(Meter("link_flow", agent.link)) for agent in agents]
        outfalls = overflow_outfalls(core.scenario.config, core.engine.network)
        self._overflows = [slot(Meter("node_received", node)) for node in outfalls]
        self._excess = Terms(core.scenario.config, self._panel).flow_excess()
        self._panel.start()
        self._states, self._return = [self._panel.now], 0.0
        self._at_start = self._slow_counters()

    def record(self) -> None:
        self._panel.read()
        self._states.append(self._panel.now)
        self._return += self._core.get_reward()

    def result(self) -> Played:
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
        return Played(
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
        starts = sum(read(Meter("pump_starts", k)) for k in network.links if k.kind == "pump")
        return np.array([*(read(Meter("node_flooded", node)) for node in network.nodes), starts])
