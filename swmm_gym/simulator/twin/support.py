"""What the twin cannot do. It says so before the first step, and never guesses."""

from collections.abc import Iterator

from swmm_gym.model.inp import Row, fold
from swmm_gym.model.model import Model
from swmm_gym.model.network import Pollutant
from swmm_gym.simulator.twin.building.facts import number
from swmm_gym.simulator.twin.building.links import has_stage
from swmm_gym.simulator.twin.refusal import Obstacle, refuse

_A2, _A3, _SURFACE_DEPTH = 6, 8, 9  # columns of [GROUNDWATER]


def check_hydraulics(model: Model) -> None:
    if obstacles := list(_hydraulic_obstacles(model)):
        refuse(model.source, obstacles)


def check_pollutant(model: Model, pollutant: Pollutant) -> None:
    if obstacles := list(_pollutant_obstacles(model, pollutant)):
        refuse(model.source, obstacles)


def _hydraulic_obstacles(model: Model) -> Iterator[Obstacle]:
    inp = model.source.inp
    if inp.option("FLOW_ROUTING").startswith(("STEADY", "NF")):
        yield "steady-flow routing", inp.option_row("FLOW_ROUTING")
    if any(node.under_inlet for node in model.network.nodes):
        yield "street inlets", inp.rows("INLET_USAGE")[0]
    outfalls = {fold(row.words[0]) for row in inp.rows("OUTFALLS")}
    for row in inp.rows("PUMPS"):
        if fold(row.words[1]) in outfalls:
            yield "a pump that draws from an outfall", row
    for row in inp.rows("CONDUITS", "ORIFICES", "WEIRS", "OUTLETS"):
        if {fold(row.words[1]), fold(row.words[2])} <= outfalls:
            yield "a link between two outfalls", row
    for row in inp.rows("OUTFALLS"):
        if row.word(5 if has_stage(row) else 4):
            yield "an outfall that drains onto a subcatchment", row
    if not inp.option("IGNORE_GROUNDWATER").startswith("Y"):
        formulas = {
            fold(row.words[0]) for row in inp.rows("GWF") if "HSW" in "".join(row.words[2:]).upper()
        }
        for row in inp.rows("GROUNDWATER"):
            feels_water = number(row, _A2) or number(row, _A3) or fold(row.words[0]) in formulas
            if feels_water and not number(row, _SURFACE_DEPTH):
                yield "groundwater that depends on the depth at its node", row
    name = model.source.uses("HOTSTART")
    if name and not model.source.files[name].startswith((b"SWMM5-HOTSTART3", b"SWMM5-HOTSTART4")):
        yield "a hotstart file from before SWMM 5.1", Row(())


def _pollutant_obstacles(model: Model, pollutant: Pollutant) -> Iterator[Obstacle]:
    inp, name = model.source.inp, fold(pollutant.id)
    for row in inp.rows("INFLOWS"):
        if fold(row.word(1)) != name:
            continue
        if row.says(3, "MASS"):
            yield f"an inflow of {pollutant.id} by mass", row
        elif model.network.nodes.find(row.words[0]).admits_backflow:
            yield f"{pollutant.id} that comes in with the tide", row
