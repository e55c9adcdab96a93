"""Treatment at a node. Its formula is meant for SWMM's short steps, so it is applied in those."""

import math
from enum import IntEnum

from swmm_gym.simulator.twin.kernels.expressions import evaluate
from swmm_gym.simulator.twin.kernels.jit import kernel
from swmm_gym.simulator.twin.kernels.nodes import own_volume
from swmm_gym.simulator.twin.records import Record, System


class Variable(IntEnum):
    """Places in `System.variables`."""

    HRT = 0
    DT = 1
    FLOW = 2
    DEPTH = 3
    AREA = 4
    CONCENTRATION = 5  # of the first pollutant; the others follow


@kernel
def treated(
    system: System, treatment: Record, inflow: float, entering: float, seconds: float
) -> tuple[float, float]:
    """Return a node's concentration and its water's age, after `inflow` has entered for a while."""
    node, variables = system.nodes[treatment.node], system.variables
    steps = math.ceil(seconds / system.totals[0].routing_step)
    held, added = own_volume(node, system.knots), inflow * seconds / steps
    kept = held / (held + added) if added else 1.0
    variables[Variable.DT.value], variables[Variable.FLOW.value] = seconds / steps, inflow
    variables[Variable.DEPTH.value] = node.head - node.invert
    variables[Variable.AREA.value] = system.knots[node.knot].bed_area
    first = Variable.CONCENTRATION.value
    for other in range(len(system.decay)):
        variables[first + other] = system.concentrations[other, treatment.node]

    decay = math.exp(-system.decay[treatment.pollutant] * seconds / steps)
    concentration, age = system.concentrations[treatment.pollutant, treatment.node], treatment.age
    for _ in range(steps):
        concentration = kept * concentration * decay + (1 - kept) * entering
        variables[Variable.HRT.value] = age = (age + seconds / steps) * kept * (held > 0)
        variables[first + treatment.pollutant] = entering if treatment.is_removal else concentration
        result = max(evaluate(system, treatment.first, treatment.end), 0.0)
        if not treatment.is_removal:
            concentration = min(concentration, result * treatment.unit)
        elif result and entering:
            concentration = min(concentration, max(1 - result, 0.0) * entering)
    return concentration, age
