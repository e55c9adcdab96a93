"""The solver's water balance, in SI."""

from swmm_gym.model.units import Units
from swmm_gym.simulator.swmm.readers import Statistics
from swmm_gym.simulator.swmm.simulation import Simulation

_SUBCATCHMENTS = 1
_ROUTING = (
    *("dry_weather_inflow", "wet_weather_inflow", "groundwater_inflow", "II_inflow"),
    *("external_inflow", "flooding", "outflow", "evaporation_loss", "seepage_loss"),
)
OUTFLOW = _ROUTING.index("outflow")
_RUNOFF = (
    *("rainfall", "evaporation", "infiltration", "runoff", "drains", "runon", "init_storage"),
    *("final_storage", "init_snow_cover", "final_snow_cover", "snow_removed"),
)
RUNOFF_TOTALS = (*_RUNOFF, "runoff_error")


def storage_factor(units: Units) -> float:
    """Return the factor to m³ for stored totals, which the solver leaves in ft³.

    In a metric model it must be the solver's own rounded one, or the totals would not balance.
    """
    return 0.02832 if units.volume == 1 else units.volume


def system_statistics(simulation: Simulation, units: Units) -> dict[str, dict[str, float]]:
    routing, runoff = Statistics(), Statistics()
    simulation.api.swmm_getSystemRoutingTotals(routing)
    if simulation.api.swmm_getCount(_SUBCATCHMENTS):  # without any, the solver divides by zero
        simulation.api.swmm_getSystemRunoffTotals(runoff)
    *_, initial, final, error = routing[:13]
    cubic_foot = storage_factor(units)
    return {
        "routing": {name: volume * units.volume for name, volume in zip(_ROUTING, routing)}
        | {"initial_storage": initial * cubic_foot, "final_storage": final * cubic_foot}
        | {"routing_error": error},
        "runoff": {name: depth * units.rain for name, depth in zip(_RUNOFF, runoff)}
        | {"runoff_error": runoff[len(_RUNOFF)]},
    }
