"""Solving the network's linear equations, in time proportional to its size."""

import numpy as np

from swmm_gym.simulator.twin.kernels.jit import kernel

FIXED = 1e30  # on the diagonal, it holds an unknown at a given value


@kernel
def solve(
    first_entry: np.ndarray,
    neighbours: np.ndarray,
    fill: np.ndarray,
    diagonal: np.ndarray,
    off_diagonal: np.ndarray,
    values: np.ndarray,
) -> None:
    """Turn `values` from the right-hand side into the solution, by Gaussian elimination.

    The matrix is diagonally dominant, so it needs no pivoting, and it is used up.
    """
    filled = 0
    for node in range(len(diagonal)):
        first, end = first_entry[node], first_entry[node + 1]
        inverse = 1 / diagonal[node]
        values[node] *= inverse
        if end == first + 1:  # a branch of a tree, as most of a sewer is
            off_diagonal[2 * first] *= inverse
            other, below = neighbours[first], off_diagonal[2 * first + 1]
            diagonal[other] -= below * off_diagonal[2 * first]
            values[other] -= below * values[node]
            continue
        for entry in range(first, end):
            off_diagonal[2 * entry] *= inverse
        for entry in range(first, end):
            other, below = neighbours[entry], off_diagonal[2 * entry + 1]
            diagonal[other] -= below * off_diagonal[2 * entry]
            values[other] -= below * values[node]
            for across in range(first, end):
                if across != entry:
                    off_diagonal[fill[filled]] -= below * off_diagonal[2 * across]
                    filled += 1
    for node in range(len(diagonal) - 1, -1, -1):
        first, end = first_entry[node], first_entry[node + 1]
        if end == first + 1:
            values[node] -= off_diagonal[2 * first] * values[neighbours[first]]
            continue
        for entry in range(first, end):
            values[node] -= off_diagonal[2 * entry] * values[neighbours[entry]]
