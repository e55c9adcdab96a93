"""What an agent can observe, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import gymnasium as gym
import numpy as np

from swmm_gym.engine.agents import Agent
from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.errors import ConfigError, unknown
from swmm_gym.model.network import Link, Network, Node
from swmm_gym.simulator.readings import Kind, Quantity

HEAVY_RAIN = 20.0  # mm/h
NODE_QUANTITIES = ("depth", "head", "volume", "filling", "inflow", "flooding", "concentration")
LINK_QUANTITIES = ("flow", "depth", "volume", "setting")
SYSTEM_FEATURES = ("rainfall", "total_flooding", "time_of_day")
KINDS = (*NODE_QUANTITIES, "flow", "setting", "rainfall", "time_of_day", "forecast")
NAMES = (
    *(f"{end}_{each}" for end in ("upstream", "downstream", "node") for each in NODE_QUANTITIES),
    *(f"link_{each}" for each in LINK_QUANTITIES),
    *("flow", "setting", *SYSTEM_FEATURES),
)


class Feature:
    """A feature of your own, for `observations` or `observation_fn`.

    Any callable with a `space` will do. Each agent of each env gets its own copy, whose `reset()`
    is called at every episode if it has one.

    Args:
        name: What `feature_names` calls it.
        read: A function of the engine and the agent, which returns a value in `space`.
        space: By default one unbounded number.

    Examples:
        >>> hours = swmm_gym.Feature("hours", lambda engine, agent: engine.elapsed / 3600)
        >>> env = gym.make("SWMM/Ponds-v0", observations={"default": [hours, "setting"]})
        >>> env.reset(seed=0)[0]["north_gate"].tolist()
        [0.0, 1.0]
    """

    def __init__(
        self, name: str, read: Callable[[SWMMEngine, Agent], Any], space: gym.Space | None = None
    ) -> None:
        self.name, self.read = name, read
        self.space = gym.spaces.Box(-np.inf, np.inf, (1,)) if space is None else space

    def __call__(self, engine: SWMMEngine, agent: Agent) -> Any:
        return self.read(engine, agent)

    def reset(self) -> None:
        if hasattr(self.read, "reset"):
            self.read.reset()


@dataclass(frozen=True)
class Column:
    """One number of an observation.

    Args:
        name: What `feature_names` calls it.
        kind: What scales and sensor noise know it as, such as `depth`.
        usual: Its usual range, in its own unit, which the default scaling goes by.
        bounds: Its bounds in the observation space.
        source: What is measured: a quantity, or a system feature with its gage. It is equal for
            a shared sensor, and None for no sensor.

    Examples:
        >>> wrappers.Column("hours", usual=(0, 24)).bounds
        (-inf, inf)
    """

    name: str
    kind: str = "custom"
    usual: tuple[float, float] = (-1.0, 1.0)
    bounds: tuple[float, float] = (-np.inf, np.inf)
    source: Quantity | tuple[str, str | None] | None = None


def default_features(agent: Agent) -> list[str]:
    flow = ["flow"] if agent.type == "pump" else []
    return ["upstream_depth", "downstream_depth", *flow, "setting", "rainfall"]


def column(name: str, agent: Agent, network: Network, gage: str | None) -> Column:
    """Look up a feature such as `upstream_depth`, `link_flow:C1` or `node_concentration:TSS:J1`."""
    where = f"feature {name!r}"
    head, _, argument = (part.strip() for part in name.partition(":"))
    if (head := head.lower()) not in NAMES:
        raise ConfigError(unknown("feature", head, NAMES))
    place, _, quantity = head.rpartition("_")
    if head == "rainfall":
        gage = network.gages.find(argument, where).id if argument else gage
        return Column(name, head, (0, HEAVY_RAIN), source=(head, gage))
    if place == "link":
        return _link_column(name, quantity, network.links.find(argument or agent.link.id, where))
    pollutant = None
    if quantity == "concentration":
        pollutant_id, _, argument = argument.partition(":")
        pollutant = network.pollutants.find(pollutant_id, where)
    if place == "node":
        node = network.nodes.find(argument, where)
    elif argument:
        raise ConfigError(f"{where}: {head} takes no id; use node_... or link_... for that")
    elif head == "time_of_day":
        return Column(name, head, (0, 1), source=(head, None))
    elif head == "total_flooding":
        return Column(name, "flooding", (0, 1), source=(head, None))
    elif not place:
        return _link_column(name, quantity, agent.link)
    else:
        node = getattr(agent, place)
    usual = _usual_at_node(quantity, node, network, where)
    return Column(
        name, quantity, usual, source=Quantity(cast(Kind, f"node_{quantity}"), node, pollutant)
    )


def _link_column(name: str, quantity: str, link: Link) -> Column:
    full = {"flow": link.capacity, "depth": link.full_depth, "volume": 100.0}.get(quantity)
    return Column(
        name, quantity, (0, full or 1), source=Quantity(cast(Kind, f"link_{quantity}"), link)
    )


def _usual_at_node(quantity: str, node: Node, network: Network, where: str) -> tuple[float, float]:
    if quantity == "filling" and not node.full_depth:
        raise ConfigError(f"{where}: node {node.id!r} has no full depth")
    if quantity == "head":
        return node.invert, node.invert + (node.full_depth or 1)
    if quantity in ("inflow", "flooding"):
        ends = (link for link in network.links if node.id in (link.upstream, link.downstream))
        return 0, max((link.capacity for link in ends), default=0) or 1
    full = {"depth": node.full_depth, "volume": node.full_volume, "concentration": 100.0}
    return 0, full.get(quantity) or 1
