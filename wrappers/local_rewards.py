"""Each agent's own part of the costs."""

from collections import defaultdict

from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.env.core import SWMMEnv
from swmm_gym.env.rewards import WeightedReward
from swmm_gym.env.terms import Share
from swmm_gym.model.network import Link, Node


class LocalRewards:
    """Charges each cost to the nearest agents, in equal parts, so that they add up to the whole."""

    def __init__(self, core: SWMMEnv) -> None:
        nearest = nearest_agents(core.engine)
        owners = {agent.link.id: {name} for name, agent in core.engine.agents.items()}

        def share_of(name: str) -> Share:
            def share(element: Node | Link) -> float:
                if isinstance(element, Link):
                    sharers = owners.get(element.id) or nearest[element.upstream]
                else:
                    sharers = nearest[element.id]
                return (name in sharers) / len(sharers)

            return share

        config = core.scenario.config
        self._rewards = {
            a: WeightedReward(config, core.engine, share_of(a)) for a in core.engine.agents
        }

    def read(self) -> dict[str, float]:
        return {name: reward.charge({}) for name, reward in self._rewards.items()}


def nearest_agents(engine: SWMMEngine) -> dict[str, set[str]]:
    """Return, for each node, the agents whose upstream node is the fewest links away."""
    neighbours = engine.network.neighbours()
    nearest: dict[str, set[str]] = {}
    frontier = [(agent.upstream.id, {name}) for name, agent in engine.agents.items()]
    while frontier:
        reached: dict[str, set[str]] = defaultdict(set)
        for node, names in frontier:
            if node not in nearest:
                reached[node] |= names
        nearest |= reached
        frontier = [(other, names) for node, names in reached.items() for other in neighbours[node]]
    return {node.id: nearest.get(node.id, set(engine.agents)) for node in engine.network.nodes}
