"""What orifices and weirs have in common."""

import math

from swmm_gym.simulator.twin.kernels.jit import inlined, kernel
from swmm_gym.simulator.twin.records import FOOT, GRAVITY

_SMOOTH = 1e-3  # where a root would have an infinite slope, it turns straight within this of zero


@inlined
def root(head: float) -> float:
    return head / math.sqrt(head + _SMOOTH)


@kernel
def drowned_share(upper_depth: float, lower_depth: float, power: float) -> float:
    """Return Villemonte's factor on the flow over a crest that has water on both sides."""
    if lower_depth <= 0:
        return 1.0
    free = 1 - (lower_depth / upper_depth) ** power
    return free / (free + _SMOOTH) ** 0.615


@kernel
def flap_loss(speed: float, head: float) -> float:
    """Return the head that a flap gate costs. The formula is in feet."""
    return 4 / GRAVITY * speed**2 * math.exp(-1.15 * speed / math.sqrt(head * FOOT))
