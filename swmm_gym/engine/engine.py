"""A simulation that agents steer, in SI. It knows nothing of rewards or observations."""

import math
import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from swmm_gym.config import Config, merge, parse_config
from swmm_gym.engine.agents import find_agents
from swmm_gym.errors import unknown
from swmm_gym.model.episode import Episode
from swmm_gym.model.model import Model
from swmm_gym.model.network import Link, Node
from swmm_gym.model.rainfall import hyetographs, with_readable_rain
from swmm_gym.simulator.choice import load_model, make_simulator, swmm_only
from swmm_gym.simulator.partly_owned import PartlyOwned
from swmm_gym.simulator.protocol import Simulator
from swmm_gym.simulator.readings import RAIN, TIME, TOTALS, Kind, Quantity, Readings

_NODE_STATE: dict[str, Kind] = {
    "depth": "node_depth",
    "head": "node_head",
    "volume": "node_volume",
    "flooding": "node_flooding",
    "total_inflow": "node_inflow",
    "lateral_inflow": "node_lateral_inflow",
}
_LINK_STATE: dict[str, Kind] = {
    "flow": "link_flow",
    "depth": "link_depth",
    "volume": "link_volume",
    "current_setting": "link_setting",
}


class SWMMEngine:
    """Runs one model on a simulator of its own; any number can be open at once.

    Units are m, m³, m³/s, mm/h and s, whatever the model uses. As a context manager it starts
    and closes itself.

    Args:
        inp_file: The model's .inp file.
        config: Config keys, such as `agents` and `time_sync`. Without `agents`, each pump,
            orifice, weir and outlet is an agent, named by its id.

    Attributes:
        agents: Each agent's `link`, `type`, `upstream`, `downstream`, `low`, `high` and `steps`,
            by name. Its `nearest(setting)` is the closest setting that it can take.
        network: All `nodes`, `links` and `gages`.
        targets: The settings last asked of the agents' links, sorted by the agents' names.

    Examples:
        >>> engine = swmm_gym.SWMMEngine(swmm_gym.load_config("pump_station")["inp_file"])
        >>> engine.start()
        >>> began = engine.get_current_time()
        >>> engine.apply_action("P1", 0.8)
        >>> engine.step(600)
        >>> print(engine.get_current_time() - began, engine.is_ended())
        0:10:00 False
        >>> engine.get_link_state("P1")["current_setting"]
        0.8
        >>> engine.get_total_flooding(), engine.get_system_stats()["routing"]["flooding"]
        (0.0, 0.0)
        >>> engine.save_hotstart("state.hsf")
        >>> engine.reset()
        >>> round(engine.get_node_state("J1")["depth"], 3), engine.get_rainfall()
        (0.5, 0.0)
        >>> engine.close()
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
        self.has_stepped_agents = bool(self.owned) and any(a.steps for a in self.agents.values())
        watching = {name for name, agent in (config.agents or {}).items() if agent.watch_only}
        left_to_model = {self.agents[name].link for name in watching}
        self.steered = [link for link in self.owned if link not in left_to_model]
        self.simulator = make_simulator(config, self.model, self.steered)
        if self.steered != self.owned:
            self.simulator = PartlyOwned(self.simulator, self.owned, self.steered)
        self.targets: list[float] = []  # the settings asked of the owned links, in agent order
        # The readings at the start and at the end of the last step. An env's step starts where its
        # previous one ended, even if `step` was called between them.
        self.before: Readings = []
        self.now: Readings = []
        self._running = False
        self._watched: dict[Quantity, int] = {}
        self._prepare(self.model.own_episode)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def elapsed(self) -> int:
        """The seconds simulated since the last reset."""
        return int(self.now[TIME]) if self.now else 0

    @property
    def ended(self) -> bool:
        return self.simulator.ended

    @property
    def simulation(self) -> Any:
        """PySWMM's `Simulation`: for reading, in the model's units, until the next reset."""
        return swmm_only(self._active_simulator(), "engine.simulation").pyswmm

    def start(self) -> None:
        """Begin the simulation, unless it is running."""
        if not self._running:
            self.reset()

    def reset(self, episode: Episode | None = None) -> None:
        """Begin again, exactly as in a new process.

        Args:
            episode: Another period, storm and initial levels, from a scenario's `episodes`.
                By default they stay as they were.
        """
        self.close()
        if episode and episode != self.episode:
            self._prepare(episode)
        self.before = self.now = self.simulator.reset(self.episode)
        self.targets = self.rounded(self.now[len(TOTALS) : len(TOTALS) + len(self.owned)])
        self._running = True

    def close(self) -> None:
        """End the simulation and free its files. It may be started again."""
        self._running = False
        self.simulator.close()

    def apply_action(self, agent_id: str, setting: float) -> None:
        """Queue a setting for the next step. It stays until another is given.

        Args:
            agent_id: The agent's name.
            setting: From 0 to 1. It is clipped to the agent's `low` and `high`, and rounded to
                the nearest of its `steps` if it has any.
        """
        if agent_id not in self.agents:
            raise ValueError(unknown("agent", agent_id, self.agents))
        setting = float(setting.item() if hasattr(setting, "item") else setting)
        if not math.isfinite(setting):
            raise ValueError(f"the setting for {agent_id!r} is {setting}")
        self._active_simulator()
        if not self.owned:
            raise ValueError("a watch-only engine takes no actions")
        agent, position = self.agents[agent_id], list(self.agents).index(agent_id)
        self.targets = self.targets.copy()
        self.targets[position] = agent.nearest(setting)

    def rounded(self, settings: list[float]) -> list[float]:
        """Return `settings`, one for each agent, with those of stepped agents at their nearest."""
        if not self.has_stepped_agents:
            return settings
        return [
            agent.nearest(setting) if agent.steps else setting
            for agent, setting in zip(self.agents.values(), settings)
        ]

    def step(self, seconds: int | None = None) -> None:
        """Advance the simulation, no further than the end of its period.

        Args:
            seconds: A whole number of seconds; by default the decision interval.
        """
        seconds = self.decision_interval if seconds is None else seconds
        if not isinstance(seconds, Integral) or not 0 < seconds < 2**31:
            raise ValueError(f"a step lasts a positive whole number of seconds, not {seconds!r}")
        if self._active_simulator().ended:
            raise RuntimeError("the simulation is over: call reset()")
        self.advance(int(seconds))

    def advance(self, seconds: int) -> None:
        """`step` without its checks, for a caller that has made them."""
        if not self._running:
            self._active_simulator()
        if self.has_stepped_agents:
            self.targets = self.rounded(self.targets)
        now = self.simulator.step(self.targets, seconds)
        now[RAIN] = self._rain_so_far(now[TIME])
        self.before, self.now = self.now, now

    def watch(self, quantity: Quantity) -> int:
        """Return a quantity's place in `before` and `now`, which hold it from the next reset on."""
        place = self._watched[quantity] = self.simulator.watch(quantity)
        return place

    @property
    def watched(self) -> list[Quantity]:
        """All that was watched. Watched in this order, each gets the same place in a new engine."""
        return list(self._watched)

    @property
    def reads_all_watched(self) -> bool:
        """Whether nothing new has been watched since the last reset."""
        return max(self._watched.values(), default=0) < len(self.now)

    def read(self, quantity: Quantity) -> float:
        """Return the present value of a quantity. For one that each step needs, use `watch`.

        Raises:
            RuntimeError: It is a running total that is kept only if watched before the reset:
                `link_passed` but for a pump, or a total at an outfall that admits backflow.
        """
        return self._active_simulator().read(quantity)

    def is_ended(self) -> bool:
        """Tell whether the period is over."""
        return self.ended

    def get_current_time(self) -> datetime:
        """Return the date and time in the simulation."""
        return self.episode.start + timedelta(seconds=self.elapsed)

    def get_node_state(self, node_id: str) -> dict[str, float]:
        """Return a node's present state.

        Args:
            node_id: Its id in the model, in any letter case.

        Returns:
            `depth` and `head` in m, `volume` in m³, and `flooding`, `total_inflow` and
                `lateral_inflow` in m³/s.
        """
        return self._state(self.network.nodes.find(node_id), _NODE_STATE)

    def get_link_state(self, link_id: str) -> dict[str, float]:
        """Return a link's present state.

        Args:
            link_id: Its id in the model, in any letter case.

        Returns:
            `flow` in m³/s, `depth` in m, `volume` in m³, and `current_setting`.
        """
        return self._state(self.network.links.find(link_id), _LINK_STATE)

    def get_rainfall(self, gage_id: str | None = None) -> float:
        """Return the intensity of the rain just simulated, in mm/h.

        Args:
            gage_id: A gage. By default it is the mean over gages, by the area that they drain.
        """
        gage = None if gage_id is None else self.network.gages.find(gage_id).id
        return self.rain[gage].intensity(self.elapsed)

    def get_total_flooding(self) -> float:
        """Return the present rate of flooding at all nodes, in m³/s."""
        return sum(self.read(Quantity("node_flooding", node)) for node in self.network.nodes)

    def get_system_stats(self) -> dict[str, dict[str, float]]:
        """Return totals so far: `routing` in m³, `runoff` in mm, continuity errors in percent."""
        return self._active_simulator().water_balance()

    def save_hotstart(self, filepath: str | os.PathLike[str]) -> None:
        """Save the state for `hotstart_file`. SWMM restores it only approximately.

        Args:
            filepath: The file, which is replaced if it exists.
        """
        state = swmm_only(self._active_simulator(), "save_hotstart").hotstart()
        Path(filepath).write_bytes(state)

    def _active_simulator(self) -> Simulator:
        if not self._running:
            raise RuntimeError("the simulation is not running: call reset() or start() first")
        return self.simulator

    def _prepare(self, episode: Episode) -> None:
        self.episode = with_readable_rain(self.model.source, episode)
        self.rain = hyetographs(self.model.source, self.network, self.episode)
        self._rain_so_far = self.rain[None].depth

    def _state(self, element: Node | Link, kinds: Mapping[str, Kind]) -> dict[str, float]:
        return {key: self.read(Quantity(kind, element)) for key, kind in kinds.items()}
