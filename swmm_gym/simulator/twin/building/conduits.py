"""The records of conduits under the dynamic wave."""

import math

from swmm_gym.model.clock import parse_time
from swmm_gym.model.network import Link
from swmm_gym.simulator.twin.building.culverts import culvert_code, inlet_curve
from swmm_gym.simulator.twin.building.curves import CurvePool
from swmm_gym.simulator.twin.building.facts import Facts, number
from swmm_gym.simulator.twin.records import FOOT, GRAVITY, Friction, LinkKind, Record

NARROWEST_SLOT = 0.01  # of a conduit's width
_USUAL_SPEEDS = (0.3, 3.0)  # m/s; bounds on what counts as a conduit's usual flow


def describe_section(element: Record, conduit: Link, facts: Facts) -> None:
    """Fill in what holds under either kind of routing."""
    started, barrels = facts.started_links[conduit.index], facts.barrels(conduit)
    element["section"], element["barrels"] = facts.section_of[conduit.index], barrels
    element["length"], element["root_slope"] = started.length, math.sqrt(started.slope)
    element["conveyance"] = conduit.capacity * barrels / math.sqrt(started.slope)
    slowest, fastest = (speed * facts.section(conduit).area[-1] for speed in _USUAL_SPEEDS)
    element["usual_flow"] = barrels * min(max(conduit.capacity, slowest), fastest)


def describe_conduit(element: Record, conduit: Link, facts: Facts, pool: CurvePool) -> None:
    started, shape, ends = (
        facts.started_links[conduit.index],
        facts.shape(conduit),
        facts.ends(conduit),
    )
    describe_section(element, conduit, facts)
    element["kind"] = LinkKind.CONDUIT
    element["inertial_length"] = started.length
    if (stretch := lengthening(conduit, facts)) > 1:
        element["length"] = started.length / facts.section(conduit).meander
        element["inertial_length"] = stretch * element["length"]
    element["entry_loss"], element["exit_loss"], element["mean_loss"] = started.minor_losses
    element["has_losses"] = any(started.minor_losses)
    if facts.has_slot and not facts.is_open(conduit):
        section = facts.section(conduit)
        element["slot"] = NARROWEST_SLOT * section.width.max() / section.area[-1]
    damping = facts.inp.option("INERTIAL_DAMPING", "PARTIAL")
    element["convection"], element["slow_convection"] = damping == "NONE", damping == "PARTIAL"
    for name, node, offset in zip(("falls1", "falls2"), ends, started.offsets):
        element[name] = offset > 0 or node.kind == "outfall"
    outfalls = [node for node in ends if node.kind == "outfall"]
    element["normal_outfall"] = any(facts.row(node).says(2, "NORMAL") for node in outfalls)

    if code := culvert_code(shape):
        depths, flows = inlet_curve(code, conduit, facts)
        element["curve"] = pool.add(depths, flows * element["barrels"])
    elif (limited := facts.inp.option("NORMAL_FLOW_LIMITED", "BOTH")) != "NONE":
        element["limit_by_slope"] = limited != "FROUDE" or bool(outfalls)
        element["limit_by_froude"] = limited != "SLOPE" and not outfalls
    if shape.says(1, "FORCE"):
        _describe_force_main(element, conduit, facts)


def lengthening(conduit: Link, facts: Facts) -> float:
    """Return by what factor SWMM lengthens a conduit that a wave would cross within a step."""
    option = facts.inp.option("LENGTHENING_STEP", "0")
    step = min(parse_time(option) if ":" in option else float(option), facts.network.routing_step)
    section = facts.section(conduit)
    depth = section.area[-1] / section.width[-1] if facts.is_open(conduit) else conduit.full_depth
    wave_speed = math.sqrt(GRAVITY * depth) + conduit.capacity / section.area[-1]
    length = facts.started_links[conduit.index].length / section.meander
    return max(wave_speed * step / length, 1.0)


def _describe_force_main(element: Record, conduit: Link, facts: Facts) -> None:
    # SWMM gives its full flow by the hydraulic radius to the power 0.63, in feet.
    element["conveyance"] *= (conduit.full_depth / 4 / FOOT) ** (2 / 3 - 0.63)
    element["friction"], element["roughness"] = (
        Friction.HAZEN_WILLIAMS,
        number(facts.shape(conduit), 3),
    )
    if facts.inp.option("FORCE_MAIN_EQUATION").startswith("D"):
        element["friction"] = Friction.DARCY_WEISBACH
        element["roughness"] *= facts.units.rain / 1000  # from inches or mm
