"""Each kind of element on the twin, against SWMM or a closed form."""

import math

import gymnasium as gym
import numpy as np
import pytest

from swmm_gym import SWMMEngine
from tests.networks import FLOW_UNITS, tanks, write
from tests.twins import HEADER, on_both, run, steps, watched_on_both

SETTLED = [47, 95]  # the last decision of each of the two inflows

SHAPES = {
    name: f"{name} 1 0 0 0"
    for name in (
        *("CIRCULAR", "EGG", "HORSESHOE", "GOTHIC", "CATENARY"),
        *("SEMIELLIPTICAL", "BASKETHANDLE", "SEMICIRCULAR"),
    )
} | {
    "filled": "FILLED_CIRCULAR 1.2 0.2 0 0",
    "closed": "RECT_CLOSED 1 1 0 0",
    "open": "RECT_OPEN 1 1 0 0",
    "trapezoid": "TRAPEZOIDAL 1 0.5 1 2",
    "triangle": "TRIANGULAR 1 3 0 0",
    "parabola": "PARABOLIC 1 2 0 0",
    "power": "POWER 1 2 3 0",
    "v bottom": "RECT_TRIANGULAR 1 1 0.3 0",
    "round bottom": "RECT_ROUND 1 1 0.8 0",
    "basket": "MODBASKETHANDLE 1 1 0.6 0",
    "wide ellipse": "HORIZ_ELLIPSE 0.9 1.4 0 0",
    "tall ellipse": "VERT_ELLIPSE 1.4 0.9 0 0",
    "arch": "ARCH 0.9 1.4 0 0",
    "barrels": "CIRCULAR 0.7 0 0 0 3",
    "custom": "CUSTOM 1 Pear 0 0\n[CURVES]\nPear SHAPE 0 0.2 0.3 1.2 1 0.1",
    "irregular": "IRREGULAR Brook\n[TRANSECTS]\nNC 0.03 0.03 0.015\n"
    "X1 Brook 4 1 2 0 0 0 1.3 0 0\nGR 1 0 0.1 1 0 2 1 4",
    "street": "STREET Road\n[STREETS]\nRoad 8 0.4 3 0.016 0 0 2 0 0 0",
}


def pipe(shape, low=0.1, high=0.4, conduit="300 0.013 0 0", outfall="NORMAL", extra=""):
    """Up drains through the conduit Link to Down, and from there through a wide one."""
    return f"""{HEADER}[JUNCTIONS]
Up 1.2 2 0 20 0
Down 0.6 2 0 20 0
[OUTFALLS]
Out 0 {outfall}
[CONDUITS]
Link Up Down {conduit}
Last Down Out 300 0.013 0 0
[XSECTIONS]
Last RECT_OPEN 3 1 0 0
Link {shape}
{steps(low, high)}{extra}
"""


def regulator(rows, low=0.1, high=0.4, outfall="FREE", tank="FUNCTIONAL 0 0 50"):
    """The tank Up drains through Link to Out."""
    nodes = f"[STORAGE]\nUp 1 6 0 {tank}\n[OUTFALLS]\nOut 0 {outfall}\n"
    return f"{HEADER}{nodes}{steps(low, high)}{rows}\n"


def assert_same_depths(swmm, twin, node="Up", rel=0.02):
    assert swmm.node(node)[SETTLED].max() > 0.03
    assert twin.node(node)[SETTLED] == pytest.approx(swmm.node(node)[SETTLED], rel=rel, abs=0.006)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_cross_sections(tmp_path, shape):
    swmm, twin = on_both(tmp_path, pipe(shape))
    assert_same_depths(swmm, twin)
    for key in ("depth", "volume"):
        assert twin.link("Link", key)[SETTLED] == pytest.approx(
            swmm.link("Link", key)[SETTLED], rel=0.04
        )


def test_a_half_full_pipe_carries_half_of_mannings_full_flow(tmp_path):
    full = math.pi / 4 * 0.25 ** (2 / 3) * math.sqrt(0.002) / 0.013
    text = pipe("CIRCULAR 1 0 0 0", high=full / 2).replace("RECT_OPEN 3 1", "CIRCULAR 1 0")
    assert run(write(tmp_path, text), "twin").node("Up")[-1] == pytest.approx(0.5, rel=0.01)


@pytest.mark.parametrize(
    "keys",
    [
        {"shape": "CIRCULAR 0.4 0 0 0"},
        {"shape": "CIRCULAR 0.4 0 0 0", "low": 0.15, "extra": "[OPTIONS]\nSURCHARGE_METHOD SLOT"},
        {"shape": "CIRCULAR 0.5 0 0 0", "extra": "[LOSSES]\nLink 2 3 4", "outfall": "FIXED 2"},
        {"shape": "FORCE_MAIN 0.4 120 0 0", "outfall": "FIXED 2"},
        {
            "shape": "FORCE_MAIN 0.4 1.5 0 0",
            "outfall": "FIXED 2",
            "extra": "[OPTIONS]\nFORCE_MAIN_EQUATION D-W",
        },
        {"shape": "CIRCULAR 0.8 0 0 0", "conduit": "300 0.013 0.2 0.5"},
        {"shape": "CIRCULAR 0.8 0 0 0", "conduit": "300 0.013 0 1"},
        {
            "shape": "CIRCULAR 0.8 0 0 0",
            "conduit": "5 0.013 0 0.5",
            "extra": "[OPTIONS]\nLENGTHENING_STEP 2",
        },
        {"shape": "CIRCULAR 0.5 0 0 0 1 1", "conduit": "20 0.013 0 0"},
        {"shape": "RECT_CLOSED 0.4 0.5 0 0 1 12", "conduit": "20 0.013 0 0"},
    ],
    ids=[
        "surcharge",
        "slot",
        "losses",
        "hazen",
        "darcy",
        "fall",
        "uphill",
        "short",
        "culvert",
        "box culvert",
    ],
)
def test_conduits(tmp_path, keys):
    assert_same_depths(*on_both(tmp_path, pipe(**keys)), rel=0.04)


def test_a_force_main_loses_the_head_of_hazen_and_williams(tmp_path):
    twin = run(write(tmp_path, pipe("FORCE_MAIN 0.4 120 0 0", outfall="FIXED 2")), "twin")
    lost = twin.node("Up", "head")[-1] - twin.node("Down", "head")[-1]
    assert lost == pytest.approx(10.67 * 300 * 0.4**1.852 / 120**1.852 / 0.4**4.87, rel=0.02)


def test_a_flow_limit_holds_and_the_rest_floods(tmp_path):
    swmm, twin = on_both(tmp_path, pipe("CIRCULAR 1 0 0 0", conduit="300 0.013 0 0 0 0.25"))
    assert twin.link("Link").max() == pytest.approx(0.25)
    assert twin.flooded[-1] == pytest.approx(swmm.flooded[-1], rel=0.03)
    assert twin.node("Up", "flooding")[-1] == pytest.approx(0.15, rel=0.01)


def test_a_dummy_conduit_passes_everything(tmp_path):
    twin = run(write(tmp_path, pipe("DUMMY 0 0 0 0")), "twin")
    assert twin.link("Link")[SETTLED] == pytest.approx([0.1, 0.4], rel=1e-3)
    assert twin.node("Up").max() < 0.01


ORIFICE = "[ORIFICES]\nLink Up Out {}\n[XSECTIONS]\nLink {} 0 0"
WEIR = "[WEIRS]\nLink Up Out {}\n[XSECTIONS]\nLink {}"
REGULATORS = {
    "side orifice": ORIFICE.format("SIDE 0.1 0.65 NO", "CIRCULAR 0.6 0"),
    "flap orifice": ORIFICE.format("SIDE 0 0.65 YES", "RECT_CLOSED 0.5 0.5"),
    "bottom orifice": ORIFICE.format("BOTTOM 0 0.6 NO", "CIRCULAR 0.6 0"),
    "square bottom": ORIFICE.format("BOTTOM 0 0.6 NO", "RECT_CLOSED 0.5 0.6"),
    "weir": WEIR.format("TRANSVERSE 0.2 1.8 NO 2", "RECT_OPEN 1 1.5 0 0"),
    "covered weir": WEIR.format("TRANSVERSE 0.2 1.8 YES", "RECT_OPEN 0.3 1 0 0"),
    "side weir": WEIR.format("SIDEFLOW 0.2 1.8 NO", "RECT_OPEN 1 1.5 0 0"),
    "v-notch": WEIR.format("V-NOTCH 0.2 1.4 NO 0 1.3", "TRIANGULAR 1.5 2 0 0"),
    "trapezoid": WEIR.format("TRAPEZOIDAL 0.2 1.8 NO 0 1.3", "TRAPEZOIDAL 1 0.5 1 2"),
    "weir curve": WEIR.format("TRANSVERSE 0.2 1 NO 0 0 YES 0 0 Cd", "RECT_OPEN 2 1 0 0")
    + "\n[CURVES]\nCd WEIR 0 1.2 1 2",
    "outlet": "[OUTLETS]\nLink Up Out 0.1 FUNCTIONAL/DEPTH 0.5 0.7 NO",
    "head outlet": "[OUTLETS]\nLink Up Out 0.1 TABULAR/HEAD R\n[CURVES]\nR RATING 0 0 1 0.4 4 1.5",
}


@pytest.mark.parametrize("outfall", ["FREE", "FIXED 1.35"])
@pytest.mark.parametrize("setting", [1, 0.6])
@pytest.mark.parametrize("rows", REGULATORS.values(), ids=REGULATORS)
def test_regulators(tmp_path, rows, setting, outfall):
    swmm, twin = on_both(tmp_path, regulator(rows, outfall=outfall), {"Link": setting})
    assert_same_depths(swmm, twin)


@pytest.mark.parametrize("road", ["", "0 0 YES 8 PAVED", "0 0 YES 1 GRAVEL"])
def test_roadways(tmp_path, road):
    rows = WEIR.format(f"ROADWAY 0 1.5 NO {road}", "RECT_OPEN 2 1 0 0")
    assert_same_depths(*on_both(tmp_path, regulator(rows)))


def test_an_orifice_follows_torricelli(tmp_path):
    text = regulator(ORIFICE.format("SIDE 0 0.65 NO", "RECT_CLOSED 0.3 0.4"))
    head = (0.4 / 0.65 / 0.12) ** 2 / (2 * 9.81)
    assert run(write(tmp_path, text), "twin").node("Up")[-1] == pytest.approx(
        head + 0.15, rel=0.005
    )


def test_an_orifice_takes_its_time_to_close(tmp_path):
    text = regulator(ORIFICE.format("SIDE 0 0.65 NO 0.5", "RECT_CLOSED 0.3 0.4"))
    twin = run(write(tmp_path, text), "twin", {"Link": 0.25})
    assert twin.link("Link", "current_setting")[:6] == pytest.approx(
        [5 / 6, 4 / 6, 3 / 6, 2 / 6, 0.25, 0.25]
    )


PUMPS = [
    "PUMP1 20 0.05 60 0.2 200 0.9",
    "PUMP2 0.5 0.05 1 0.2 3 0.9",
    "PUMP3 2 0.9 8 0",
    "PUMP4 0 0 3 0.9",
    "PUMP5 0 1.2 11 0",
]


@pytest.mark.parametrize("setting", [1, 0.7])
@pytest.mark.parametrize("curve", PUMPS)
def test_pumps(tmp_path, curve, setting):
    text = regulator(
        f"[PUMPS]\nLink Up Out C ON\n[CURVES]\nC {curve}",
        0.15 if "3" in curve[:5] else 0.1,
        0.6,
        "FIXED 9",
    )
    swmm, twin = on_both(tmp_path, text.replace("Up 1 6", "Up 1 9"), {"Link": setting})
    assert swmm.node("Up")[-1] > 0.5
    assert twin.node("Up")[SETTLED] == pytest.approx(swmm.node("Up")[SETTLED], rel=0.02, abs=0.025)
    made_by_swmm = -swmm.balance["routing_error"] / 100 * swmm.balance["external_inflow"]
    assert twin.outflow[-1] == pytest.approx(swmm.outflow[-1] - made_by_swmm, rel=0.01)


@pytest.mark.parametrize("setting", [1, 0.9])
def test_an_ideal_pump_passes_its_share_and_does_not_empty_its_tank(tmp_path, setting):
    text = regulator("[PUMPS]\nLink Up Out * ON", tank="FUNCTIONAL 0 0 500").replace(
        "Up 1 6 0", "Up 1 6 1"
    )
    swmm, twin = on_both(tmp_path, text, {"Link": setting})
    assert_same_depths(swmm, twin)


def test_a_pump_starts_and_stops_at_its_depths_and_books_the_energy(tmp_path):
    text = regulator(
        "[PUMPS]\nLink Up Out C OFF 2 0.5\n[CURVES]\nC PUMP2 9 0.6",
        outfall="FIXED 9",
        tank="FUNCTIONAL 0 0 200",
    )
    text = text.replace("ROUTING_STEP 2", "ROUTING_STEP 0.5")  # SWMM switches up to a step late
    swmm, twin = on_both(tmp_path, text)
    assert twin.node("Up") == pytest.approx(swmm.node("Up"), abs=0.06)
    assert np.ptp(twin.node("Up")[20:]) > 1.3
    for kind in ("pump_starts", "pump_energy", "link_passed"):
        by_swmm, by_twin = watched_on_both(tmp_path, text, kind, "Link")
        assert by_twin[-1] == pytest.approx(by_swmm[-1], rel=0.01)


@pytest.mark.parametrize(
    "tank",
    [
        "FUNCTIONAL 200 1.5 30",
        "TABULAR A\n[CURVES]\nA STORAGE 0 0 0.7 400 2 900",
        "CYLINDRICAL 40 20 0",
        "CONICAL 20 10 3",
        "PARABOLIC 60 40 6",
        "PYRAMIDAL 20 10 3",
    ],
)
def test_storage_shapes(tmp_path, tank):
    swmm, twin = on_both(tmp_path, regulator(REGULATORS["outlet"], tank=tank), {"Link": 0.3})
    assert twin.node("Up")[6:] == pytest.approx(swmm.node("Up")[6:], abs=0.025)
    assert twin.node("Up", "volume")[-1] == pytest.approx(swmm.node("Up", "volume")[-1], rel=0.01)


@pytest.mark.parametrize("soil", ["30", "0 30 0"])
def test_a_tank_evaporates_and_seeps(tmp_path, soil):
    text = regulator(
        REGULATORS["outlet"] + "\n[EVAPORATION]\nCONSTANT 48",
        tank=f"FUNCTIONAL 0 0 500 0 0.5 {soil}",
    )
    swmm, twin = on_both(tmp_path, text)
    assert twin.balance["evaporation_loss"] == pytest.approx(500 * 0.5 * 0.016, rel=0.02)
    assert twin.balance["seepage_loss"] == pytest.approx(swmm.balance["seepage_loss"], rel=0.03)
    assert swmm.balance["seepage_loss"] > 100


def test_a_dry_bed_soaks_up_water_as_green_and_ampt_say(tmp_path):
    text = regulator(REGULATORS["weir"], 0.02, 0.02, tank="FUNCTIONAL 0 0 50 0 0 100 30 0.3")
    twin = run(write(tmp_path, text.replace("Up 1 6 0", "Up 1 6 0.24")), "twin")
    soaked, pull = twin.balance["seepage_loss"] / 50, (0.1 + twin.node("Up").mean()) * 0.3
    assert soaked - pull * math.log(1 + soaked / pull) == pytest.approx(0.03 * 8, rel=0.01)


def test_a_channel_evaporates_and_seeps(tmp_path):
    extra = "[EVAPORATION]\nCONSTANT 48\n[LOSSES]\nLink 0 0 0 NO 20"
    swmm, twin = on_both(tmp_path, pipe("RECT_OPEN 1 4 0 0", extra=extra))
    assert twin.balance["seepage_loss"] == pytest.approx(swmm.balance["seepage_loss"], rel=0.03)
    assert twin.balance["evaporation_loss"] == pytest.approx(
        swmm.balance["evaporation_loss"], rel=0.15
    )


def test_a_pond_fills_and_drains_back(tmp_path):
    text = pipe("CIRCULAR 0.4 0 0 0", 0.3, 0.02, extra="[OPTIONS]\nALLOW_PONDING YES")
    swmm, twin = on_both(tmp_path, text.replace("Up 1.2 2 0 20 0", "Up 1.2 1 0 0 2000"))
    assert twin.flooded[-1] == pytest.approx(swmm.flooded[-1], rel=0.04)
    assert twin.node("Up")[6:80] == pytest.approx(swmm.node("Up")[6:80], abs=0.04)
    assert twin.balance["flooding"] == 0 < swmm.flooded[-1]


TIDES = {
    "curve": "TIDAL T {}\n[CURVES]\nT TIDAL 0 0 3 2.5 6 0 24 0",
    "series": "TIMESERIES T {}\n[TIMESERIES]\nT 0 0 3 2.5 6 0",
}


@pytest.mark.parametrize("start", [None, "2026-06-01 02:00"])
@pytest.mark.parametrize("flap", ["YES", "NO"])
@pytest.mark.parametrize("tide", TIDES.values(), ids=TIDES)
def test_tides(tmp_path, tide, flap, start):
    text = regulator(
        REGULATORS["side orifice"], 0.01, 0.01, tide.format(flap), "FUNCTIONAL 0 0 500"
    )
    depths = []
    for simulator in ("swmm", "twin"):
        env = gym.make(
            "SWMM/Custom-v0", config=write(tmp_path, text), simulator=simulator, fixed_start=start
        )
        env.reset()
        depths.append([env.step({"Link": [1]})[0]["Link"][0] for _ in range(70)])
    assert depths[1] == pytest.approx(depths[0], abs=0.04)
    assert (max(depths[1]) > 1) == (flap == "NO")


def test_a_flap_in_a_conduit_keeps_the_tide_out(tmp_path):
    text = pipe("CIRCULAR 0.5 0 0 0", 0, 0, outfall="FIXED 2", extra="[LOSSES]\nLink 0 0 0 YES")
    twin = run(write(tmp_path, text), "twin")
    assert twin.node("Down", "head")[-1] == pytest.approx(2, abs=0.01)
    assert twin.node("Up").max() < 0.01


@pytest.mark.parametrize(
    "row", ['[INFLOWS]\nDown FLOW "" FLOW 1 1 -0.05', "[DWF]\nDown FLOW -0.05"]
)
def test_water_that_is_drawn_off_is_booked_as_swmm_books_it(tmp_path, row):
    swmm, twin = on_both(tmp_path, pipe("CIRCULAR 0.4 0 0 0", outfall="FIXED 1.1", extra=row))
    assert twin.link("Last")[-1] == pytest.approx(0.35, rel=0.01)
    for key in ("dry_weather_inflow", "external_inflow", "outflow"):
        assert twin.balance[key] == pytest.approx(swmm.balance[key], rel=0.04)


def test_it_starts_from_initial_depths_and_from_a_hotstart(tmp_path):
    path = write(tmp_path, tanks().replace("Tank 10 2 0", "Tank 10 2 1"))
    with SWMMEngine(path, {"watch_only": True, "simulator": "twin"}) as twin:
        assert twin.get_node_state("Tank")["volume"] == pytest.approx(300, rel=1e-3)
    with SWMMEngine(path, {"watch_only": True}) as engine:
        engine.step(3000)
        engine.save_hotstart(tmp_path / "wet.hsf")
    swmm, twin = (run(path, name, hotstart_file=tmp_path / "wet.hsf") for name in ("swmm", "twin"))
    assert swmm.node("Tank")[0] > 1.5
    assert twin.node("Tank") == pytest.approx(swmm.node("Tank"), abs=0.08)
    assert twin.balance["wet_weather_inflow"] == pytest.approx(
        swmm.balance["wet_weather_inflow"], rel=0.005
    )


@pytest.mark.parametrize("units", FLOW_UNITS)
def test_units(tmp_path, units):
    metric = run(write(tmp_path, name="metric.inp"), "twin")
    other = run(write(tmp_path, tanks(units)), "twin")
    assert other.node("Tank") == pytest.approx(metric.node("Tank"), abs=0.005)
    assert other.flooded[-1] == pytest.approx(metric.flooded[-1], rel=0.01)


def kinematic(text):
    return text.replace("DYNWAVE", "KINWAVE").replace("ROUTING_STEP 2", "ROUTING_STEP 10")


def test_the_kinematic_wave_floods_what_a_pipe_cannot_take(tmp_path):
    swmm, twin = on_both(tmp_path, kinematic(pipe("CIRCULAR 0.5 0 0 0")))
    assert twin.flooded[-1] == pytest.approx(swmm.flooded[-1], rel=0.02)
    assert twin.link("Last")[SETTLED] == pytest.approx(swmm.link("Last")[SETTLED], rel=0.01)
    assert twin.link("Link", "depth")[47] == pytest.approx(swmm.link("Link", "depth")[47], rel=0.02)
    assert swmm.flooded[-1] > 1000


@pytest.mark.parametrize("units", ["CMS", "CFS"])
def test_the_kinematic_wave_with_tanks_and_regulators(tmp_path, units):
    swmm, twin = on_both(tmp_path, tanks(units).replace("DYNWAVE", "KINWAVE"))
    assert twin.node("Tank") == pytest.approx(swmm.node("Tank"), abs=0.1)
    assert twin.flooded[-1] == pytest.approx(swmm.flooded[-1], rel=0.05)


@pytest.mark.parametrize("side", ["CIRCULAR 1 0 0 0", "DUMMY 0 0 0 0"])
@pytest.mark.parametrize("rule", ["CUTOFF 0.15", "OVERFLOW", "TABULAR D", "WEIR 0.05 0.5 1"])
def test_dividers(tmp_path, rule, side):
    rows = f"""[DIVIDERS]
Up 1.2 Side {rule}
[JUNCTIONS]
End 0 2
[CONDUITS]
Side Up End 300 0.013 0 0
[XSECTIONS]
Side {side}
[CURVES]
D DIVERSION 0 0 1 0.7"""
    text = kinematic(pipe("CIRCULAR 0.55 0 0 0", extra=rows)).replace("Up 1.2 2 0 20 0\n", "")
    swmm, twin = on_both(tmp_path, text)
    assert swmm.link("Side")[-1] > 0.1
    for link in ("Side", "Link"):
        assert twin.link(link)[SETTLED] == pytest.approx(swmm.link(link)[SETTLED], abs=0.005)
    assert twin.outflow[-1] == pytest.approx(swmm.outflow[-1], rel=0.01)


def test_a_flooding_junction_and_an_outfall_have_swmms_depths_under_the_kinematic_wave(tmp_path):
    swmm, twin = on_both(tmp_path, kinematic(pipe("CIRCULAR 0.5 0 0 0")))
    for node in ("Up", "Out"):
        assert_same_depths(swmm, twin, node, rel=0.03)


@pytest.mark.parametrize("area", [3, 10, 40])
@pytest.mark.parametrize("by_rules", [False, True])
def test_a_small_well_does_not_flood_between_its_pumps_cycles(tmp_path, area, by_rules):
    rules = """
[CONTROLS]
RULE Start
IF PUMP Link STATUS = OFF
AND NODE Up DEPTH > 5.5
THEN PUMP Link STATUS = ON
RULE Stop
IF PUMP Link STATUS = ON
AND NODE Up DEPTH < 3
THEN PUMP Link STATUS = OFF"""
    pump = "[CURVES]\nC PUMP2 9 0.8\n[PUMPS]\nLink Up Out C OFF" + (rules if by_rules else " 5.5 3")
    swmm, twin = on_both(tmp_path, regulator(pump, 0.05, 0.5, tank=f"FUNCTIONAL 0 0 {area}"))
    assert swmm.flooded[-1] == 0
    assert twin.flooded[-1] < 1e-4 * twin.outflow[-1]
    assert twin.node("Up")[50:].mean() == pytest.approx(4.25, abs=0.3)


@pytest.mark.parametrize("curve", ["PUMP2 0.5 0.1 1 0.3 2 0.6", "PUMP1 50 0.1 100 0.3 400 0.6"])
def test_a_stepped_pump_at_a_junction_takes_what_comes(tmp_path, curve):
    text = f"{HEADER}[JUNCTIONS]\nUp 1 3\n[OUTFALLS]\nOut 0 FREE\n{steps(0.2, 0.5)}"
    twin = run(write(tmp_path, f"{text}[PUMPS]\nLink Up Out C\n[CURVES]\nC {curve}"), "twin")
    assert twin.flooded[-1] == 0
    assert twin.link("Link")[SETTLED] == pytest.approx([0.2, 0.5], rel=0.01)


@pytest.mark.parametrize(
    "shape",
    [
        "CIRCULAR 0.002 0 0 0",
        "CIRCULAR 0.8 0 0 0 1.9 NO",
        "CUSTOM 1 P 0 0\n[CURVES]\nP SHAPE 0 0 0.1 0 0.2 1 1 1",
        "IRREGULAR X\n[TRANSECTS]\nNC 0.03 0.03 0.015\nX1 X 6 0 0 0 0 0 0 0 0\n"
        "GR 3 0 0.2 1 0 1 0.2 1 0.2 2 3 3",
    ],
    ids=["placeholder", "odd numbers", "no bottom", "notch"],
)
def test_odd_sections_run(tmp_path, shape):
    swmm, twin = on_both(tmp_path, pipe(shape))
    assert twin.flooded[-1] == pytest.approx(swmm.flooded[-1], abs=200)
    assert twin.flooded[-1] + twin.outflow[-1] > 6500


def test_a_tank_with_a_token_depth_is_resolved_where_its_water_is(tmp_path):
    text = regulator(REGULATORS["side orifice"], tank="FUNCTIONAL 500 1 10")
    swmm, twin = on_both(tmp_path, text.replace("Up 1 6", "Up 1 999"))
    assert twin.node("Up", "volume")[SETTLED] == pytest.approx(
        swmm.node("Up", "volume")[SETTLED], rel=0.03
    )
