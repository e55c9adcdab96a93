"""The twin's water balance, under the names that SWMM's has."""

import numpy as np

from swmm_gym.simulator.twin.from_swmm import RUNOFF_TOTALS, SOURCES, Inflows
from swmm_gym.simulator.twin.records import System


def water_balance(system: System, inflows: Inflows, row: float) -> dict[str, dict[str, float]]:
    """`row` is the present among those of the inflows, and need not be whole."""
    totals, rows = system.totals[0], np.arange(len(inflows.totals))
    hydrology = [float(np.interp(row, rows, column)) for column in inflows.totals.T]
    sources, runoff = np.split(hydrology, [len(SOURCES)])
    # SWMM sums its sources in another way than what its nodes receive, which is what counts here.
    routing = dict(zip(SOURCES, sources * totals["inflow"] / (sources.sum() or 1)))
    routing["external_inflow"] += totals["backflow"]
    gone = {
        "flooding": totals["lost"],
        "outflow": totals["outflow"] + totals["withdrawn"],
        "evaporation_loss": totals["evaporated"],
        "seepage_loss": totals["seeped"],
    }
    stored = system.nodes["volume"].sum()
    supplied = totals["inflow"] + totals["backflow"] + totals["first_volume"]
    error = 100 * (1 - (sum(gone.values()) + stored) / supplied) if supplied else 0.0
    routing |= gone | {
        "initial_storage": totals["first_volume"],
        "final_storage": stored,
        "routing_error": error,
    }
    return {
        "routing": {name: float(volume) for name, volume in routing.items()},
        "runoff": dict(zip(RUNOFF_TOTALS, runoff.tolist())),
    }
