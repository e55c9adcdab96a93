"""Pollutants: each node mixes its water completely, and links carry it on."""

import numpy as np

from swmm_gym.simulator.twin.kernels.inflows import increase
from swmm_gym.simulator.twin.kernels.jit import kernel
from swmm_gym.simulator.twin.kernels.linear import FIXED, solve
from swmm_gym.simulator.twin.kernels.treatment import treated
from swmm_gym.simulator.twin.records import Record, System

_FILM = 1e-6  # m³ in every node, so that a dry one has a concentration


@kernel
def mix(system: System, loads: np.ndarray, begin: float, end: float, seconds: float) -> None:
    """Mix a step's water, once its flows are known and before it has moved."""
    count, mixed = len(system.decay), system.solution
    for pollutant in range(count):
        for at in range(len(mixed)):
            system.washed_in[at], mixed[at] = 0.0, system.concentrations[pollutant, at]
        for column in range(len(system.receiving)):
            system.washed_in[system.receiving[column]] = increase(
                loads, column * count + pollutant, begin, end
            )
        # Treatment depends on what flows in, so it is worked out again once that is known.
        for _ in range(2 if len(system.treatments) else 1):
            for treatment in system.treatments:
                if treatment.pollutant == pollutant:
                    _treat(system, treatment, seconds)
            _solve_mixing(system, pollutant, seconds)
        for at in range(len(mixed)):
            system.concentrations[pollutant, at] = mixed[at]
    for treatment in system.treatments:
        treatment.age = treatment.next_age


@kernel
def _treat(system: System, treatment: Record, seconds: float) -> None:
    inflow = max(system.nodes[treatment.node].lateral, 0.0)
    load = system.washed_in[treatment.node] / seconds
    for link in system.links:
        source, target = (link.node1, link.node2) if link.flow > 0 else (link.node2, link.node1)
        if target == treatment.node:
            inflow += abs(link.flow)
            load += abs(link.flow) * system.solution[source]
    entering = load / inflow if inflow else 0.0
    treatment.result, treatment.next_age = treated(system, treatment, inflow, entering, seconds)


@kernel
def _solve_mixing(system: System, pollutant: int, seconds: float) -> None:
    """All that a node held and all that it gets end up with one concentration."""
    nodes, diagonal, off_diagonal, masses = (
        system.nodes,
        system.diagonal,
        system.off_diagonal,
        system.solution,
    )
    kept = np.exp(-system.decay[pollutant] * seconds)
    for at in range(len(nodes)):
        held = max(nodes[at].volume, 0.0) + _FILM
        diagonal[at] = held + max(nodes[at].lateral, 0.0) * seconds
        masses[at] = held * system.concentrations[pollutant, at] * kept + system.washed_in[at]
    for at in range(len(off_diagonal)):
        off_diagonal[at] = 0.0
    for link in system.links:
        volume = link.flow * seconds
        diagonal[link.node2 if volume > 0 else link.node1] += abs(volume)
        off_diagonal[link.slot21 if volume > 0 else link.slot12] -= abs(volume)
        if (
            volume and nodes[link.node1 if volume > 0 else link.node2].is_outfall
        ):  # the tide is clean
            masses[link.node1 if volume > 0 else link.node2] = 0.0
    for treatment in system.treatments:
        if treatment.pollutant == pollutant:
            diagonal[treatment.node], masses[treatment.node] = FIXED, FIXED * treatment.result
    solve(system.first_entry, system.neighbours, system.fill, diagonal, off_diagonal, masses)
