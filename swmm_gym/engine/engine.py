"""A SWMM simulation that agents steer, in SI. It knows nothing of rewards or observations."""

import math
import os
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from fractions import Fraction
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import pyswmm

from swmm_gym.config import Config, merge, parse_config
from swmm_gym.engine.agents import find_agents
from swmm_gym.engine.child import can_fork
from swmm_gym.engine.link_volumes import LinkVolumes
from swmm_gym.engine.meters import SETTING, Meter, connect
from swmm_gym.engine.outfalls import TwoWayOutfalls
from swmm_gym.engine.ponds import Ponds
from swmm_gym.engine.run import Run
from swmm_gym.engine.statistics import system_statistics
from swmm_gym.engine.survey import Model, load_model
from swmm_gym.engine.wells import wells_to_guard
from swmm_gym.errors import ModelError, unknown
from swmm_gym.model.episode import Episode
from swmm_gym.model.network import Link, Node
from swmm_gym.model.rainfall import hyetographs, with_readable_rain
from swmm_gym.model.working_copy import for_episode, working_copy

_NODE_STATE = {name: f"node_{name}" for name in ("depth", "head", "volume", "flooding")}
_NODE_STATE |= {"total_inflow": "node_inflow", "lateral_inflow": "node_lateral_inflow"}
_LINK_STATE = {name: f"link_{name}" for name in ("flow", "depth", "volume")}
_LINK_STATE |= {"current_setting": "link_setting"}
_SHORT_STRIDE = 5  # s; more often than this, a look at wells and flows costs more than it gains


class SWMMEngine:
    """Runs one model on a solver of its own; any number can be open at once.

    Units are m, m³, m³/s, mm/h and s, whatever the model uses.
    """

    def __init__(
        self,
        inp_file: str | os.PathLike[str] | Model,
        config: Mapping[str, Any] | Config | None = None,
    ) -> None:
        if not isinstance(config, Config):
            config = parse_config(merge(config or {}, {"inp_file": inp_file}))
        self.model = inp_file if isinstance(inp_file, Model) else load_model(config, own_rain=True)
        self.network = self.model.network
        self.agents = find_agents(config, self.network)
        self.decision_interval = config.time_sync.decision_interval
        self.owned = [] if config.watch_only else [agent.link for agent in self.agents.values()]
        self.inp = working_copy(self.model.source, [link.id for link in self.owned])
        self.targets: list[float] = []  # the settings asked of the owned links, in agent order
        self.settings: list[float] = []  # those that they have
        # Where a process cannot fork, the way back to an earlier moment is to replay the steps.
        self._journal: list[tuple[int, list[float]]] | None = None
        self.elapsed = 0
        self.ended = False
        self._run: Run | None = None
        self._indexes = [link.index for link in self.owned]
        self._slow = [(i, link.close_time) for i, link in enumerate(self.owned) if link.close_time]
        self.wells = wells_to_guard(self.network, self.owned)
        # If it is a list, it gets the time and the settings of each stride that a cut-out shaped.
        self.cut_out_log: list[tuple[int, list[float]]] | None = None
        self._set_up_accounts(config)
        self._in_parts = bool(self._slow or self.wells or self._link_volumes.links)
        self._whole_steps = _whole_seconds(self.network.routing_step)
        self._short_stride = math.ceil(_SHORT_STRIDE / self._whole_steps) * self._whole_steps
        self._prepare(self.model.own_episode)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def run(self) -> Run:
        if self._run is None:
            raise RuntimeError("the simulation is not running: call reset() or start() first")
        return self._run

    @property
    def simulation(self) -> pyswmm.Simulation:
        """PySWMM's view of the run: for reading, in the model's units, until the next reset."""
        return self.run.simulation

    def start(self) -> None:
        """Begin the simulation, unless it is running."""
        if self._run is None:
            self.reset()

    def reset(self, episode: Episode | None = None) -> None:
        """Begin again, exactly as in a new process; by default with the same rain and period."""
        self.close()
        if episode and episode != self.episode:
            self._prepare(episode)
        self._run = run = Run(self._episode_inp, self.model.source)
        self._set_value = run.api.swmm_setValue
        self.settings = [run.api.swmm_getValue(SETTING, index) for index in self._indexes]
        self.targets = self._written = self.settings
        self.elapsed, self.ended, self._last_change = 0, False, 0
        if self.cut_out_log is not None:
            self.cut_out_log = []
        for part in (*self._accounts, *self.wells, self._link_volumes):
            part.start(run, self.model.source.units)
        self._journal = None if can_fork() else []

    def close(self) -> None:
        if self._run:
            run, self._run = self._run, None
            run.close()

    def apply_action(self, agent_id: str, setting: float) -> None:
        """Queue a setting for the next step. It is clipped to the agent's bounds, and stays."""
        if agent_id not in self.agents:
            raise ValueError(unknown("agent", agent_id, self.agents))
        if not math.isfinite(setting := float(getattr(setting, "item", lambda: setting)())):
            raise ValueError(f"the setting for {agent_id!r} is {setting}")
        if self.run and not self.owned:
            raise ValueError("a watch-only engine takes no actions")
        agent = self.agents[agent_id]
        self.targets = self.targets.copy()
        self.targets[list(self.agents).index(agent_id)] = min(max(setting, agent.low), agent.high)

    def step(self, seconds: int | None = None) -> None:
        """Advance by `seconds`, by default the decision interval, or to the end of the period."""
        seconds = self.decision_interval if seconds is None else seconds
        if not isinstance(seconds, Integral) or not 0 < seconds < 2**31:
            raise ValueError(f"a step lasts a positive whole number of seconds, not {seconds!r}")
        if self.run and self.ended:
            raise RuntimeError("the simulation is over: call reset()")
        self.advance(int(seconds))

    def advance(self, seconds: int) -> None:
        """`step` without its checks, for a caller that has made them."""
        if self._journal is not None:
            self._journal.append((seconds, self.targets))
        if self._in_parts:
            self._advance_in_parts(seconds)
        else:
            self.settings = self.targets
            self._stride(self.targets, seconds)
        for account in self._accounts:
            account.update()

    def rewind(self, elapsed: int) -> None:
        """Return to an earlier time of this episode, exactly, by replaying it."""
        journal = self._journal
        if journal is None:
            raise RuntimeError("steps are kept for replay only where a process cannot fork")
        self.reset()
        for seconds, targets in journal:
            if self.elapsed >= elapsed:
                break
            self.targets = targets
            self.advance(seconds)

    def is_ended(self) -> bool:
        return self.ended

    def get_current_time(self) -> datetime:
        return self.episode.start + timedelta(seconds=self.elapsed)

    def get_node_state(self, node_id: str) -> dict[str, float]:
        """Return depth, head, volume, flooding, total_inflow and lateral_inflow."""
        return self._state(self.network.nodes.find(node_id), _NODE_STATE)

    def get_link_state(self, link_id: str) -> dict[str, float]:
        """Return flow, depth, volume and current_setting."""
        return self._state(self.network.links.find(link_id), _LINK_STATE)

    def get_rainfall(self, gage_id: str | None = None) -> float:
        """Return the intensity just simulated at a gage, or its mean over the drained area."""
        gage = None if gage_id is None else self.network.gages.find(gage_id).id
        return self.rain[gage].intensity(self.elapsed)

    def get_total_flooding(self) -> float:
        """Return the rate at which water leaves the network at all nodes, at this moment."""
        return sum(self.read(Meter("node_flooding", node)) for node in self.network.nodes)

    def get_system_stats(self) -> dict[str, dict[str, float]]:
        """Return totals so far: `routing` in m³, `runoff` in mm, continuity errors in percent."""
        return system_statistics(self.run, self.model.source.units)

    def read(self, meter: Meter) -> float:
        read, factor = self.connect(meter)
        return read() * factor

    def connect(self, meter: Meter) -> tuple[Callable[[], float], float]:
        """Return a function that reads `meter` until the next reset, and the factor to SI.

        Where the solver's own counter would mislead, the reading comes from our accounts.
        """
        quantity, element, _ = meter
        if isinstance(element, Link) and quantity == "link_passed":
            return partial(self._link_volumes.passed, self._link_volumes.links.index(element)), 1.0
        if isinstance(element, Node) and quantity == "node_flooded" and element.ponds:
            return partial(self.ponds.flooded, element), 1.0
        if quantity in ("node_received", "outfall_discharged") and element in self._two_way:
            return partial(self._outfalls.outgoing, meter), 1.0
        return connect(meter, self.run, self.model.source.units)

    def save_hotstart(self, filepath: str | os.PathLike[str]) -> None:
        """Save the state for `hotstart_file`. SWMM restores it only approximately."""
        if self.model.source.corrupts_hotstarts:
            raise ModelError("SWMM corrupts hotstart files with land uses and several pollutants")
        Path(filepath).write_bytes(self.run.hotstart())

    def _set_up_accounts(self, config: Config) -> None:
        """Keep those that the config's places need, whatever its reward makes of them."""
        network = self.network
        limited = (network.links.find(name, "flow_limits") for name in config.flow_limits)
        self._link_volumes = LinkVolumes(link for link in limited if link.kind != "pump")
        pollutants = [network.pollutants.find(name, "pollutants") for name in config.pollutants]
        self._outfalls = TwoWayOutfalls(network, pollutants)
        places = {"overflow_outfalls": config.overflow_outfalls}
        places["inflow_limits"] = config.inflow_limits
        counted = {network.nodes.find(name, key) for key in places for name in places[key]}
        self._two_way = [node for node in self._outfalls.nodes if pollutants or node in counted]
        self.ponds = Ponds(network)
        self._accounts: list[Ponds | TwoWayOutfalls] = [self.ponds] if self.ponds.nodes else []
        if self._two_way:
            self._accounts.append(self._outfalls)

    def _prepare(self, episode: Episode) -> None:
        episode = with_readable_rain(self.model.source, episode)
        self._episode_inp = for_episode(self.inp, self.model.source, episode)
        self.rain = hyetographs(self.model.source, self.network, episode)
        self.episode, self._duration = episode, episode.seconds

    def _stride(self, settings: list[float], seconds: int) -> None:
        run = self._run or self.run
        if settings != self._written:
            self._write(settings)
        self.elapsed += seconds
        if run.stride(seconds) or self.elapsed >= self._duration:
            # The solver's period can fall a second short of the file's.
            simulated = run.simulation.current_time - self.episode.start
            self.elapsed, self.ended = round(simulated.total_seconds()), True

    def _write(self, settings: list[float]) -> None:
        for index, setting in zip(self._indexes, settings):
            self._set_value(SETTING, index, setting)
        self._written = settings

    def _advance_in_parts(self, seconds: int) -> None:
        """Take short strides while orifices travel, wells are low or flows are being summed."""
        end = self.elapsed + seconds
        if self.targets != self.settings:
            self._last_change = self.elapsed
        for well in self.wells:
            well.begin_step(self.targets)
        while self.elapsed < end and not self.ended:
            began = self.elapsed
            stride = int(min(end - began, self._longest_stride()))
            self.settings = self._settings_after(stride)
            settings = self.settings.copy()
            for well in self.wells:
                if well.safe_seconds() < stride:
                    well.cut_out(settings, stride)
            if self.cut_out_log is not None and self.wells:
                self.cut_out_log.append((began, settings))
            self._stride(settings, stride)
            self._link_volumes.add(self.elapsed - began, began == self._last_change)
        if self.settings != self._written:  # what a cut-out takes off is not a change of setting
            self._write(self.settings)

    def _longest_stride(self) -> float:
        longest, short = math.inf, self._short_stride
        if any(self.targets[i] != self.settings[i] for i, _ in self._slow):
            longest = math.ceil(self.network.routing_step)
        if self._link_volumes.links:
            # Flows change fastest just after a gate has moved, so the strides start small.
            least = 1 if self.network.step_varies else self._whole_steps
            longest = min(longest, short, max(self.elapsed - self._last_change, least))
        for well in self.wells:
            if (safe := well.safe_seconds()) < longest:
                longest = min(longest, max(safe // self._whole_steps, 1) * self._whole_steps)
        return longest

    def _settings_after(self, seconds: int) -> list[float]:
        """Return the targets, but for orifices on their way: the solver's API would snap those."""
        settings = self.targets.copy()
        for i, close_time in self._slow:
            reach, gap = seconds / close_time, settings[i] - self.settings[i]
            if abs(gap) > reach + 1e-9:
                settings[i] = self.settings[i] + math.copysign(reach, gap)
        return settings

    def _state(self, element: Node | Link, quantities: Mapping[str, str]) -> dict[str, float]:
        return {key: self.read(Meter(quantity, element)) for key, quantity in quantities.items()}


def _whole_seconds(routing_step: float) -> int:
    """Return the shortest stride that cuts no routing step, or else one just over a step."""
    whole = Fraction(routing_step).limit_denominator(1000).numerator
    return whole if whole <= 10 * max(routing_step, 1) else math.ceil(routing_step)
