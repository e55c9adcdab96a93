"""The records of pollutants and their treatment."""

from collections.abc import Sequence

import numpy as np

from swmm_gym.model.clock import DAY
from swmm_gym.model.inp import Row, fold
from swmm_gym.model.network import Pollutant
from swmm_gym.simulator.twin.building.blueprint import Blueprint
from swmm_gym.simulator.twin.building.facts import Facts, number
from swmm_gym.simulator.twin.building.formulas import Program, UnknownFormula, compile_formula
from swmm_gym.simulator.twin.building.variables import first_match
from swmm_gym.simulator.twin.kernels.expressions import Operation
from swmm_gym.simulator.twin.kernels.treatment import Variable
from swmm_gym.simulator.twin.records import INSTRUCTION, TREATMENT
from swmm_gym.simulator.twin.refusal import refuse


def concentration_unit(pollutant: Pollutant) -> float:
    """Return the kg, or the count, in a m³ at a concentration of 1 in the model's unit."""
    return {"M": 1e-3, "U": 1e-6, "#": 1e3}[pollutant.unit[0]]


def pollutant_arrays(
    plan: Blueprint, pollutants: Sequence[Pollutant], instructions: np.ndarray
) -> dict[str, np.ndarray]:
    """Return their part of a `System`, for all of the model's pollutants or for none."""
    facts = plan.facts
    concentrations = np.zeros((len(pollutants), len(facts.nodes)))
    for pollutant in pollutants:
        initial = np.array([node.concentrations[pollutant.index] for node in facts.started_nodes])
        concentrations[pollutant.index, plan.node_position] = initial * concentration_unit(
            pollutant
        )
    rows = facts.inp.rows("TREATMENT") if pollutants else []
    rows = list(
        {(fold(row.words[0]), fold(row.words[1])): row for row in rows}.values()
    )  # the last counts
    treatments = np.zeros(len(rows), TREATMENT)
    for row, treatment in zip(rows, treatments):
        pollutant = facts.network.pollutants.find(row.words[1])
        treatment["node"] = plan.node_position[facts.network.nodes.find(row.words[0]).index]
        treatment["pollutant"], treatment["unit"] = pollutant.index, concentration_unit(pollutant)
        treatment["is_removal"], treatment["first"] = row.says(2, "R"), len(instructions)
        instructions = np.append(instructions, np.array(_formula(row, facts), INSTRUCTION))
        treatment["end"] = len(instructions)
    return {
        "concentrations": concentrations,
        "loads": np.zeros_like(concentrations),
        "decay": np.array(
            [number(row, 5) / DAY for row in facts.inp.rows("POLLUTANTS")][: len(pollutants)]
        ),
        "treatments": treatments,
        "instructions": instructions,
        "variables": np.zeros(Variable.CONCENTRATION + len(pollutants)),
        "washed_in": np.zeros(len(facts.nodes)),
    }


def _formula(row: Row, facts: Facts) -> Program:
    length = facts.units.length
    units = {"HRT": 3600.0, "DT": 1.0, "FLOW": facts.units.flow, "DEPTH": length, "AREA": length**2}
    by_name = {pollutant.id.upper(): pollutant for pollutant in facts.network.pollutants}

    def variable(name: str) -> Program:
        if known := first_match(name, units):
            return [(1 / units[known], Operation.VARIABLE, Variable[known])]
        if name not in by_name:
            raise UnknownFormula(name)
        pollutant = by_name[name]
        return [
            (
                1 / concentration_unit(pollutant),
                Operation.VARIABLE,
                Variable.CONCENTRATION + pollutant.index,
            )
        ]

    try:
        return compile_formula(" ".join(row.words[2:]).partition("=")[2], variable)
    except UnknownFormula as error:
        refuse(facts.source, [(f"{error} in the treatment of {row.words[1]}", row)])
