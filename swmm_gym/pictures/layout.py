"""Where each node goes on a map."""

import itertools
from collections import deque

import numpy as np

from swmm_gym.model.network import Network, Point


def positions(network: Network) -> dict[str, Point]:
    """Return the model's coordinates, or a schematic if it has too few of them."""
    known = {node.id: node.position for node in network.nodes if node.position}
    neighbours = network.neighbours()
    if len(set(known.values())) < max(2, len(network.nodes) / 2):
        return _schematic(network, neighbours)
    corners = np.array(list(known.values()))
    nudge = np.ptp(corners, axis=0).max() / 25
    queue, turns = deque(known), itertools.count()
    while queue:  # a node without coordinates goes beside a neighbour that has them
        x, y = known[here := queue.popleft()]
        for other in (each for each in neighbours[here] if each not in known):
            angle = 2.4 * next(turns)
            known[other] = (x + nudge * np.cos(angle), y + nudge * np.sin(angle))
            queue.append(other)
    left, bottom = corners.min(axis=0)
    strays = (node.id for node in network.nodes if node.id not in known)
    return known | {name: (left + i * nudge, bottom - nudge) for i, name in enumerate(strays)}


def _schematic(network: Network, neighbours: dict[str, list[str]]) -> dict[str, Point]:
    """Lay the network out as trees that flow from left to right into their lowest outfalls."""
    column: dict[str, int] = {}
    children: dict[str, list[str]] = {node.id: [] for node in network.nodes}
    roots = []
    for root in sorted(network.nodes, key=lambda node: (node.kind != "outfall", node.invert)):
        if root.id in column:
            continue
        roots.append(root.id)
        column[root.id], queue = 0, deque([root.id])
        while queue:
            for other in neighbours[here := queue.popleft()]:
                if other not in column:
                    column[other] = column[here] - 1
                    children[here].append(other)
                    queue.append(other)
    row: dict[str, float] = {}
    leaves, stack = itertools.count(), roots[::-1]
    while stack:
        stack += children[here := stack.pop()][::-1]
        if not children[here]:
            row[here] = next(leaves)
    for name in reversed(column):  # children come before their parents
        if children[name]:
            row[name] = float(np.mean([row[child] for child in children[name]]))
    width, height = max(-min(column.values()), 1), max(*row.values(), 1)
    return {name: (1.5 * column[name] / width, row[name] / height) for name in column}
