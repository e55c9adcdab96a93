"""The order in which to eliminate the nodes' equations, so that few new entries arise."""

import heapq
from collections.abc import Sequence

import numpy as np


class Ordering:
    """Always takes a node with the fewest neighbours left. On a tree that makes no new entry."""

    def __init__(self, count: int, pairs: Sequence[tuple[int, int]]) -> None:
        order, later_neighbours = _eliminate(count, pairs)
        self.position = np.argsort(order)  # of each of the model's nodes
        rows = [sorted(self.position[list(near)].tolist()) for near in later_neighbours]
        self.first_entry = np.cumsum([0, *map(len, rows)])
        self.neighbours = [other for row in rows for other in row]
        entries = ((node, other) for node, row in enumerate(rows) for other in row)
        self._entries = {pair: number for number, pair in enumerate(entries)}
        self.fill = [
            self.slot(one, other) for row in rows for one in row for other in row if one != other
        ]
        self.slots = 2 * len(self._entries)

    def slot(self, row: int, column: int) -> int:
        """Return where the matrix keeps an entry off its diagonal, by the nodes' positions."""
        if row < column:
            return 2 * self._entries[row, column]
        return 2 * self._entries[column, row] + 1


def _eliminate(count: int, pairs: Sequence[tuple[int, int]]) -> tuple[list[int], list[set[int]]]:
    near: list[set[int]] = [set() for _ in range(count)]
    for one, other in pairs:
        if one != other:
            near[one].add(other)
            near[other].add(one)
    # Among equals the oldest goes first, so that successive eliminations do not wait on each other.
    queue = sorted((len(near[node]), 0, node) for node in range(count))
    done: dict[int, set[int]] = {}
    while queue:
        degree, _, node = heapq.heappop(queue)
        if node in done or degree != len(near[node]):
            continue
        done[node] = near[node]
        for other in near[node]:
            near[other] |= near[node]
            near[other] -= {other, node}
            heapq.heappush(queue, (len(near[other]), len(done), other))
    return list(done), list(done.values())
