"""A link's flow as a linear function of the heads at its ends."""

from swmm_gym.simulator.twin.kernels.jit import inlined
from swmm_gym.simulator.twin.records import Record


@inlined
def set_direct_law(
    link: Record, head1: float, head2: float, flow: float, slope1: float, slope2: float
) -> None:
    """Give a link this flow at these heads, and no inertia."""
    link.inertia, link.resistance = 0.0, 1.0
    link.drive = flow - slope1 * head1 - slope2 * head2
    link.gain1, link.gain2, link.at_flow = slope1, slope2, flow


@inlined
def chord(flow: float, other_flow: float) -> float:
    """Return the slope of flow * |flow| between two flows.

    The tangent would overshoot where a flow nears zero, so laws aim at the last solve's flow too.
    """
    total = abs(flow) + abs(other_flow)
    return total if flow * other_flow >= 0 else (flow**2 + other_flow**2) / total


@inlined
def aim_at_floor(link: Record, depth1: float, depth2: float, per_second: float) -> None:
    """Steepen a law so that its flow ends where the water at its source does.

    The law of a full link is flat. Followed down to a small flow, it would lead far below the link.
    """
    resistance = link.inertia * per_second + link.resistance
    if link.at_flow > 0 and depth1 > 0:
        extra = max(link.at_flow / depth1 * resistance - link.gain1, 0.0)
        link.gain1 += extra
        link.drive -= extra * link.at_head1
    elif link.at_flow < 0 and depth2 > 0:
        extra = min(link.at_flow / depth2 * resistance - link.gain2, 0.0)
        link.gain2 += extra
        link.drive -= extra * link.at_head2


@inlined
def fit_to_step(link: Record, per_second: float) -> None:
    """Solve a link's law for the flow at the end of a step of 1 / `per_second` seconds."""
    stiffness = link.inertia * per_second
    conductance = 1 / (stiffness + link.resistance)
    link.constant = (link.drive + stiffness * link.old_flow) * conductance
    link.slope1, link.slope2 = link.gain1 * conductance, link.gain2 * conductance
