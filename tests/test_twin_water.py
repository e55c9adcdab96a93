"""The twin's water and pollutants: conservation, inflows, mixing, and what it refuses."""

import gymnasium as gym
import numpy as np
import pytest

from swmm_gym import SWMMEngine, TwinError
from swmm_gym.simulator.readings import FLOODED, OUTFLOW, STORED, Quantity
from tests.networks import POLLUTED, RDII, tanks, write
from tests.twins import generated, on_both, watched_on_both


@pytest.mark.parametrize("seed", range(20))
def test_water_is_conserved_under_random_settings(tmp_path, seed):
    rng = np.random.default_rng(seed)
    text, actuators = generated(rng)
    with SWMMEngine(write(tmp_path, text), {"simulator": "twin"}) as engine:
        at_first, least = engine.now[STORED], 0
        while not engine.ended:
            for actuator in actuators:
                engine.apply_action(actuator, rng.choice([0, 1, rng.random()]))
            engine.step(int(rng.integers(1, 600)))
            least = min(least, engine.simulator._system.nodes["volume"].clip(max=0).sum())
        balance, now = engine.get_system_stats()["routing"], engine.now
    came_in = sum(volume for name, volume in balance.items() if name.endswith("_inflow"))
    went_out = (
        now[OUTFLOW] + balance["flooding"] + balance["evaporation_loss"] + balance["seepage_loss"]
    )
    assert came_in > 5000
    assert came_in - went_out == pytest.approx(now[STORED] - at_first, abs=1e-6 * came_in)
    # The books would also balance if nodes could owe water.
    assert -least < 0.01 * came_in


def test_all_of_a_known_inflow_leaves_or_stays(tmp_path):
    text = tanks(extra='[INFLOWS]\nManhole FLOW "" FLOW 1 1 0.25\n[OPTIONS]\nIGNORE_RAINFALL YES')
    with SWMMEngine(write(tmp_path, text), {"simulator": "twin"}) as engine:
        engine.step(60)  # SWMM's own first step lets in only half
        before = engine.now
        engine.step(7200)
        gained = sum(engine.now[key] - before[key] for key in (FLOODED, OUTFLOW, STORED))
    assert gained == pytest.approx(0.25 * 7200, rel=2e-4)  # SWMM rounds its m³ by 0.01%


GROUNDWATER = """[AQUIFERS]
Sand 0.5 0.15 0.3 20 10 15 0.35 4 0 5 10.5 0.3
[GROUNDWATER]
Town Sand Tank 13 0.05 1 {} 1 0 {} *
"""
SOURCES = {
    "II_inflow": RDII,
    "dry_weather_inflow": "[DWF]\nManhole FLOW 0.05 Hours\n[PATTERNS]\nHours HOURLY 1 3 0.5"
    + " 1" * 21,
    "groundwater_inflow": GROUNDWATER.format(0, 0),
}


@pytest.mark.parametrize(("source", "rows"), SOURCES.items(), ids=SOURCES)
def test_inflows_are_swmms(tmp_path, source, rows):
    swmm, twin = on_both(tmp_path, tanks(extra=rows))
    assert swmm.balance[source] > 20
    for key in (source, "wet_weather_inflow"):
        assert twin.balance[key] == pytest.approx(swmm.balance[key], rel=0.003)


def test_the_runoff_totals_are_swmms(model):
    totals = []
    for simulator in ("swmm", "twin"):
        with SWMMEngine(model, {"simulator": simulator}) as engine:
            engine.step(3000)
            totals.append(engine.get_system_stats())
    assert totals[1]["runoff"] == pytest.approx(totals[0]["runoff"], rel=1e-6, abs=1e-9)
    assert totals[1]["routing"].keys() == totals[0]["routing"].keys()


WASH_OFF = """[LANDUSES]
Roofs
[COVERAGES]
Town Roofs 100
[LOADINGS]
Town TSS 40
[BUILDUP]
Roofs TSS POW 40 1 1 AREA
[WASHOFF]
Roofs TSS EXP 0.05 1 0 0
"""
QUALITIES = {
    "rain": POLLUTED,
    "wash-off": "[POLLUTANTS]\nTSS MG/L 0 0 0 0\n" + WASH_OFF,
    "decay": "[POLLUTANTS]\nTSS MG/L 80 0 0 20",
    "settling": POLLUTED + "\n[TREATMENT]\nTank TSS C = TSS * EXP(-2 * DT / 3600 / (DEPTH + 0.5))",
    "floor": POLLUTED + "\n[TREATMENT]\nWell TSS C = Lead",
    "removal": POLLUTED + "\n[TREATMENT]\nManhole TSS R = 0.4",
    "by age": POLLUTED + "\n[TREATMENT]\nTank TSS R = 1 - EXP(-HRT)",
}


@pytest.mark.parametrize("rows", QUALITIES.values(), ids=QUALITIES)
def test_loads_at_an_outfall(tmp_path, rows):
    swmm, twin = watched_on_both(tmp_path, tanks(extra=rows), "outfall_load", "Sea", "TSS")
    assert swmm[-1] > 10
    assert twin[-1] == pytest.approx(swmm[-1], rel=0.06)


@pytest.mark.parametrize(
    ("pollutant", "in_rain", "per_m3"), [("TSS", 80, 1e-3), ("Lead", 30, 1e-6), ("Coli", 500, 1e3)]
)
def test_water_of_one_concentration_keeps_it(tmp_path, pollutant, in_rain, per_m3):
    text = tanks(extra=POLLUTED)
    concentration = watched_on_both(tmp_path, text, "node_concentration", "Well", pollutant)[1]
    load = watched_on_both(tmp_path, text, "outfall_load", "Sea", pollutant)[1]
    volume = watched_on_both(tmp_path, text, "node_received", "Sea")[1]
    assert concentration[10:] == pytest.approx(in_rain, rel=0.01)
    assert load[-1] == pytest.approx(in_rain * per_m3 * volume[-1], rel=0.01)


INLET = """[JUNCTIONS]
Kerb 14 1
[OUTFALLS]
Gutter 13 FREE
[CONDUITS]
Road Kerb Gutter 100 0.016 0 0
[XSECTIONS]
Road STREET Lane
[STREETS]
Lane 5 0.2 3 0.016 0 0 2 0 0 0
[INLETS]
Grate GRATE 0.6 0.6 P_BAR-50
[INLET_USAGE]
Road Grate Manhole
"""


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (tanks(extra=INLET), "street inlets"),
        (
            tanks(extra=GROUNDWATER.format(0.01, 0)),
            "groundwater that depends on the depth at its node",
        ),
        (
            tanks().replace("Brook 8 FREE NO", "Brook 8 FREE NO Town"),
            "an outfall that drains onto a subcatchment",
        ),
        (
            tanks(extra="[OUTFALLS]\nLake 9 FIXED 10\n[PUMPS]\nIntake Lake Manhole Lift"),
            "a pump that draws from an outfall",
        ),
        (tanks().replace("DYNWAVE", "STEADY"), "steady-flow routing"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name_before_any_step(tmp_path, text, named):
    path = write(tmp_path, text)
    gym.make("SWMM/Custom-v0", config=path).reset()
    with pytest.raises(TwinError, match=rf"{named} \(line \d+\). Use `simulator: swmm`"):
        gym.make("SWMM/Custom-v0", config=path, simulator="twin")


def test_an_inflow_by_mass_is_refused_only_if_its_pollutant_counts(make):
    text = tanks(extra=POLLUTED + '\n[INFLOWS]\nManhole TSS "" MASS 1 1 5')
    make(text, simulator="twin").reset()
    with pytest.raises(TwinError, match="an inflow of TSS by mass"):
        make(text, simulator="twin", pollutants=["TSS"])


def test_totals_that_it_does_not_keep_are_not_read_as_zero(tmp_path):
    with SWMMEngine(write(tmp_path, tanks(extra=POLLUTED)), {"simulator": "twin"}) as engine:
        network = engine.network
        for quantity in (
            Quantity("link_passed", network.links.find("Pipe")),
            Quantity("outfall_load", network.nodes.find("Sea"), network.pollutants.find("TSS")),
        ):
            with pytest.raises(RuntimeError, match="watched before reset"):
                engine.read(quantity)
