"""Making any link's linear law anew."""

import numpy as np

from swmm_gym.simulator.twin.kernels.conduits import renew_conduit
from swmm_gym.simulator.twin.kernels.jit import inlined, kernel
from swmm_gym.simulator.twin.kernels.laws import aim_at_floor, chord, fit_to_step, set_direct_law
from swmm_gym.simulator.twin.kernels.orifices import orifice_flow
from swmm_gym.simulator.twin.kernels.outlets import outlet_flow
from swmm_gym.simulator.twin.kernels.pumps import passed_on, pump_flow
from swmm_gym.simulator.twin.kernels.weirs import weir_flow
from swmm_gym.simulator.twin.records import LinkKind, Record

# A law is trusted while the flow changes by less than these shares of itself and of a usual flow.
_FLOW_SHARE, _USUAL_FLOW_SHARE = 0.25, 0.002
_ACTUATOR_REACH = 0.005  # m
_FAR_LESS = 0.85  # of what the heads give: a solve that wants less flow is about to overshoot
_NUDGE = 1e-5  # m


@inlined
def renew(
    link: Record,
    element: Record,
    node1: Record,
    node2: Record,
    sections: np.ndarray,
    curves: np.ndarray,
    points: np.ndarray,
    per_second: float,
) -> None:
    """Make a link's law anew at its nodes' heads, for a step of 1 / `per_second` seconds."""
    head1, head2 = node1.head, node2.head
    if element.setting == 0:
        set_direct_law(link, head1, head2, 0.0, 0.0, 0.0)
        link.reach1 = link.reach2 = np.inf
    elif element.kind == LinkKind.CONDUIT:
        table = sections[element.section]
        renew_conduit(link, element, table, curves, points, head1, head2, per_second)
    else:
        _renew_actuator(link, element, node1, node2, curves, points)
    if not link.least_flow <= link.at_flow <= link.most_flow:  # a flap gate or a flow limit
        limit = min(max(link.at_flow, link.least_flow), link.most_flow)
        set_direct_law(link, head1, head2, limit, 0.0, 0.0)
        link.reach1 = link.reach2 = min(link.reach1, link.reach2, abs(head1 - head2) / 4)
    link.at_head1, link.at_head2, link.trust = head1, head2, 1.0
    if abs(link.flow) < _FAR_LESS * abs(link.at_flow) and not element.is_pump:
        aim_at_floor(link, head1 - element.floor1, head2 - element.floor2, per_second)
    link.flow_reach = _FLOW_SHARE * abs(link.at_flow) + _USUAL_FLOW_SHARE * element.usual_flow
    fit_to_step(link, per_second)


@kernel
def _renew_actuator(
    link: Record,
    element: Record,
    node1: Record,
    node2: Record,
    curves: np.ndarray,
    points: np.ndarray,
) -> None:
    head1, head2, inflow = node1.head, node2.head, node1.inflow + node1.flooding
    flow = _flow(element, curves, points, head1, head2, inflow)
    slope1 = max(_flow(element, curves, points, head1 + _NUDGE, head2, inflow) - flow, 0.0) / _NUDGE
    slope2 = min(_flow(element, curves, points, head1, head2 + _NUDGE, inflow) - flow, 0.0) / _NUDGE
    if element.kind == LinkKind.DEPTH_PUMP and head1 != link.at_head1:
        # Its curve may have steps, over which only a secant finds the way.
        slope1 = max(
            slope1,
            (flow - _flow(element, curves, points, link.at_head1, head2, inflow))
            / (head1 - link.at_head1),
        )
    if not element.is_pump and flow:
        # What the two heads have in common is the square root of their difference.
        extra = min(slope1, -slope2) * max(2 * abs(flow) / chord(flow, link.flow) - 1, 0.0)
        slope1, slope2 = slope1 + extra, slope2 - extra
    set_direct_law(link, head1, head2, flow, slope1, slope2)
    # Far below its crest it stays dry. Otherwise any move is worth a look.
    is_gate = element.kind >= LinkKind.SIDE_ORIFICE
    link.reach1 = link.reach2 = (
        max(element.floor1 - max(head1, head2), 0.0) * is_gate + _ACTUATOR_REACH
    )
    if is_gate:
        link.reach2 = max(link.reach2, element.floor1 - head2)


@kernel
def _flow(
    element: Record,
    curves: np.ndarray,
    points: np.ndarray,
    head1: float,
    head2: float,
    inflow: float,
) -> float:
    kind = element.kind
    if kind == LinkKind.PASS_THROUGH:
        return passed_on(element, head1, inflow)
    if element.is_pump:
        return pump_flow(element, curves[element.curve], points, head1, head2)
    if element.free_discharge:
        head2 = -np.inf
    upper, lower, forward = max(head1, head2), min(head1, head2), head1 >= head2
    if upper <= element.floor1:
        return 0.0
    if kind <= LinkKind.BOTTOM_ORIFICE:
        flow = orifice_flow(element, upper, lower)
    elif kind <= LinkKind.ROADWAY:
        flow = weir_flow(element, curves, points, upper, lower, forward)
    else:
        flow = outlet_flow(element, curves, points, upper, lower)
    return flow if forward else -flow
