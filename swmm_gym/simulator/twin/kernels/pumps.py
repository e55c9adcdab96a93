"""Pumps, and links that pass on all that they get."""

import numpy as np

from swmm_gym.simulator.twin.kernels.curves import look_up
from swmm_gym.simulator.twin.kernels.jit import kernel
from swmm_gym.simulator.twin.records import GRAVITY, LONGEST_STEP, LinkKind, Record

_CUT_OUT_DEPTH = 0.02  # m, below which a pump gives less and less
_PASSING = 100.0  # m³/s for each m of depth
_LEAST_FLOW = 2.8e-5  # m³/s; with less, SWMM takes a pump to be at rest


@kernel
def pump_flow(pump: Record, curve: Record, points: np.ndarray, head1: float, head2: float) -> float:
    depth = max(head1 - pump.floor1, 0.0)
    if pump.kind == LinkKind.DEPTH_PUMP:
        flow = look_up(curve, points, depth)
    else:
        speed = pump.setting if pump.kind == LinkKind.SPEED_PUMP else 1.0
        flow = look_up(curve, points, max(head2 - head1, 0.0) / speed**2)
    return max(flow, 0.0) * pump.setting * min(depth / _CUT_OUT_DEPTH, 1.0)


@kernel
def passed_on(link: Record, head1: float, inflow: float) -> float:
    """Return the flow of a dummy conduit or an ideal pump, whose node gets `inflow`."""
    flow = max(head1 - link.floor1, 0.0) * _PASSING
    if link.setting >= 1 and not link.leaves_storage:
        return flow
    return min(flow, max(link.setting * inflow + link.owed / LONGEST_STEP, 0.0))


@kernel
def book_passing(link: Record, flow: float, inflow: float, seconds: float) -> None:
    """Its flow follows the last step's inflow, so it makes up later for what that missed."""
    owed = link.owed + (link.setting * inflow - flow) * seconds
    link.owed = min(owed, link.setting * inflow * LONGEST_STEP)


@kernel
def book_pumping(pump: Record, flow: float, lift: float, seconds: float) -> float:
    """Count a step's start and energy, and return the latter in kWh."""
    was_running, pump.is_running = pump.is_running, flow > _LEAST_FLOW
    pump.starts += pump.is_running and not was_running
    energy = GRAVITY * flow * abs(lift) * seconds / 3600
    pump.energy += energy
    return energy
