"""Conduits: the momentum equation with inertia, losses and SWMM's limits on the flow."""

import math

import numpy as np

from swmm_gym.simulator.twin.kernels.curves import look_up
from swmm_gym.simulator.twin.kernels.jit import inlined, kernel
from swmm_gym.simulator.twin.kernels.laws import chord, set_direct_law
from swmm_gym.simulator.twin.kernels.sections import (
    brink_depth,
    conveyance_at,
    critical_flow_at,
    flow_limit,
    row_of_depth,
    wetted_area,
)
from swmm_gym.simulator.twin.records import GRAVITY, NONE, ROWS, Friction, Record

_VISCOSITY = 1.022e-6  # m²/s
_MOST_REGAINED = 0.5  # of the other losses, by water that slows down; more would be unstable
_SPARE = 3.0  # where SWMM sets no limit, a nearly dry end still gives at most this many times it
# A law is trusted while the depth at each end changes by less than this share, plus this many m.
_DEPTH_SHARE, _LEAST_REACH = 0.25, 0.004


@inlined
def end_depths(
    conduit: Record, table: np.ndarray, head1: float, head2: float, flow: float
) -> tuple[float, float]:
    """Return the water's depth above each end, which may be more than the conduit's height."""
    depth1, depth2 = max(head1 - conduit.floor1, 0.0), max(head2 - conduit.floor2, 0.0)
    drop = conduit.floor1 - conduit.floor2
    if flow > 0 and conduit.falls2 and depth2 < conduit.height:
        depth2 = max(depth2, min(brink_depth(conduit, table, flow), depth1 + drop))
    elif flow < 0 and conduit.falls1 and depth1 < conduit.height:
        depth1 = max(depth1, min(brink_depth(conduit, table, -flow), depth2 - drop))
    return depth1, depth2


@inlined
def renew_conduit(
    link: Record,
    conduit: Record,
    table: np.ndarray,
    curves: np.ndarray,
    points: np.ndarray,
    head1: float,
    head2: float,
    per_second: float,
) -> None:
    """Make a conduit's law anew, at these heads and for a step of 1 / `per_second` seconds."""
    height, per_metre = conduit.height, ROWS / conduit.height
    depth1, depth2 = end_depths(conduit, table, head1, head2, link.flow)
    # An end that is dry, or from which water falls, does not feel its node until that has risen.
    gap1, gap2 = conduit.floor1 + depth1 - head1, conduit.floor2 + depth2 - head2
    feels1, feels2 = gap1 < 1e-9, gap2 < 1e-9
    fall = conduit.floor1 + depth1 - conduit.floor2 - depth2
    inertia, loss, loss_by_row1, loss_by_row2 = _resistances(
        conduit, table, depth1, depth2, fall, link.flow
    )

    # inertia * (flow - old flow) / seconds + loss * flow * |flow| = fall
    stiffness = inertia * per_second
    push = fall + stiffness * link.old_flow
    flow = 2 * push / (stiffness + math.sqrt(stiffness**2 + 4 * loss * abs(push)))

    link.reach1 = _DEPTH_SHARE * min(depth1, height) + max(depth1 - height, gap1) + _LEAST_REACH
    link.reach2 = _DEPTH_SHARE * min(depth2, height) + max(depth2 - height, gap2) + _LEAST_REACH
    if flow >= 0:
        limit, slope = _most_inflow(conduit, table, curves, points, depth1, depth2)
        if limit < flow or depth1 == 0:
            set_direct_law(link, head1, head2, limit, slope * feels1, 0.0)
            link.reach1 = min(link.reach1, _DEPTH_SHARE * depth1 + gap1 + _LEAST_REACH)
            link.reach2 += max(fall - loss * limit**2, 0.0) / 2
            return
    else:
        limit, slope = flow_limit(conduit, table, depth2, 0.0, _SPARE)
        if limit < -flow:
            set_direct_law(link, head1, head2, -limit, 0.0, -slope * feels2)
            return

    # Deeper water has less friction, which adds to what the upper head drives.
    squared = flow * abs(flow) * per_metre
    link.gain1 = max(1 - loss_by_row1 * squared, 0.0) * feels1
    link.gain2 = min(-1 - loss_by_row2 * squared, 0.0) * feels2
    link.inertia, link.resistance, link.at_flow = inertia, loss * chord(flow, link.flow), flow
    link.drive = (
        fall + (link.resistance - loss * abs(flow)) * flow - link.gain1 * head1 - link.gain2 * head2
    )


@inlined
def _resistances(
    conduit: Record, table: np.ndarray, depth1: float, depth2: float, fall: float, flow: float
) -> tuple[float, float, float, float]:
    """Return the inertia, the loss of head over the flow squared, and its slopes by both rows."""
    row1, row2 = row_of_depth(conduit, depth1), row_of_depth(conduit, depth2)
    is_full, mean_depth = row1 == ROWS and row2 == ROWS, (depth1 + depth2) / 2
    middle = row_of_depth(conduit, mean_depth) if conduit.slot else (row1 + row2) / 2
    # Fast flow takes its section from the upper end, and slow flow from the middle.
    froude = abs(flow) / (critical_flow_at(table, middle)[0] * conduit.barrels + 1e-9)
    slowness = min(max(2 - 2 * froude, 0.0), 1.0)
    weight = slowness if fall >= 0 and flow > 0 and not is_full else 1.0  # of the middle
    area1, area2 = wetted_area(conduit, table, row1), wetted_area(conduit, table, row2)
    middle_area = wetted_area(conduit, table, middle)
    area = area1 + weight * (middle_area - area1)
    share1, slope1 = conveyance_at(table, row1)
    middle_share, middle_slope = conveyance_at(table, middle)
    share = share1 + weight * (middle_share - share1)
    per_share, per_area, per_middle_area = 1 / (share + 1e-6), 1 / area, 1 / middle_area

    friction = conduit.length * (per_share / conduit.conveyance) ** 2 * area * per_middle_area
    if is_full and conduit.friction != Friction.MANNING:
        friction = _force_main_friction(conduit, flow)
    if conduit.slot:  # SWMM lets water flow in its slot as well
        friction /= (1 + conduit.slot * max(mean_depth - conduit.height, 0.0)) ** 2
    loss = friction
    if conduit.has_losses:
        local = (
            conduit.entry_loss / area1
            + conduit.exit_loss / area2
            + conduit.mean_loss * per_middle_area
        )
        loss += local * per_area / (2 * GRAVITY)
    # Water that speeds up along the conduit costs head, and water that slows down gives it back.
    speeding_up = (
        math.copysign(1.0, flow) * (area1 - area2) * per_area * per_middle_area**2 / GRAVITY
    )
    convection = conduit.convection + conduit.slow_convection * slowness
    loss += max(convection * speeding_up, -_MOST_REGAINED * loss)

    by_share, by_either = -2 * friction * per_share, weight * middle_slope / 2
    by_row1 = by_share * ((1 - weight) * slope1 + by_either) * (row1 < ROWS)
    inertia = conduit.inertial_length / GRAVITY * per_area
    return inertia, loss, by_row1, by_share * by_either * (row2 < ROWS)


@inlined
def _most_inflow(
    conduit: Record,
    table: np.ndarray,
    curves: np.ndarray,
    points: np.ndarray,
    depth1: float,
    depth2: float,
) -> tuple[float, float]:
    """Return the most that the upper end lets in, and its slope by the depth there."""
    if conduit.limit_by_slope and depth1 < min(depth2, conduit.height):
        return flow_limit(conduit, table, depth1, 1.0, 0.0)
    multiple = 1.0 if conduit.limit_by_froude else _SPARE
    limit, slope = flow_limit(conduit, table, depth1, multiple, multiple)
    if conduit.curve != NONE and min(depth1, depth2) < conduit.height:  # a culvert's inlet
        inlet = look_up(curves[conduit.curve], points, depth1)
        if inlet < limit:
            return inlet, (look_up(curves[conduit.curve], points, depth1 + 1e-3) - inlet) / 1e-3
    return limit, slope


@kernel
def _force_main_friction(conduit: Record, flow: float) -> float:
    """Return the loss of head over the flow squared."""
    diameter = conduit.height
    area = conduit.barrels * math.pi / 4 * diameter**2
    speed = max(abs(flow) / area, 0.01)
    if conduit.friction == Friction.HAZEN_WILLIAMS:
        gradient = (speed / (0.849 * conduit.roughness)) ** 1.852 / (diameter / 4) ** 1.1667
    else:
        reynolds = max(speed * diameter / _VISCOSITY, 4000.0)
        factor = 0.25 / math.log10(conduit.roughness / 3.7 / diameter + 5.74 / reynolds**0.9) ** 2
        gradient = factor * speed**2 / (2 * GRAVITY * diameter)
    return gradient * conduit.length / (speed * area) ** 2
