"""No wrong cubic metre. Expected values come from plain PySWMM, read at every routing step."""

import gymnasium as gym
import numpy as np
import pyswmm
import pytest

from swmm_gym import ConfigError, SWMMParallelEnv, evaluate
from swmm_gym.simulator.readings import Quantity
from tests.networks import FOOT, play, tanks, write


def options(hours, step=2, varies=0, more=""):
    return f"""[OPTIONS]
FLOW_UNITS CMS
FLOW_ROUTING DYNWAVE
START_DATE 06/01/2026
END_DATE 06/01/2026
END_TIME {hours}
ROUTING_STEP {step}
VARIABLE_STEP {varies}
{more}
"""


def trace(folder, text, read):
    """Return the length of each routing step, and `read(simulation)` after it."""
    times, readings = [0.0], []
    with pyswmm.Simulation(str(write(folder, text, "plain.inp"))) as simulation:
        for _ in simulation:
            times.append((simulation.current_time - simulation.start_time).total_seconds())
            readings.append(read(simulation))
    return np.diff(times), np.array(readings)


def routing(simulation):
    return pyswmm.SystemStats(simulation).routing_stats


# Two basins that fill and drain with tides of different phase, through outfalls with no flap.
TIDAL = f"""{options("23:00", 10)}
[STORAGE]
East 0 5 1 FUNCTIONAL 0 0 3000
West 0 5 1 FUNCTIONAL 0 0 1000
[OUTFALLS]
Sea 0 TIDAL Early NO
Bay 0 TIDAL Late NO
[ORIFICES]
EastGate East Sea SIDE 0 0.65 NO
WestGate West Bay SIDE 0 0.65 NO
[XSECTIONS]
EastGate CIRCULAR 0.4 0 0 0
WestGate CIRCULAR 0.3 0 0 0
[DWF]
East FLOW 0.02
[POLLUTANTS]
TSS MG/L 0 0 0 0 NO * 0 200 80
[CURVES]
Early TIDAL 0 1 3 3 9 0.2 15 3 21 0.2 24 1
Late TIDAL 0 1 2 0.2 8 2.5 14 0.2 20 2.5 24 1
"""


@pytest.mark.parametrize("interval", [300, 3600])
@pytest.mark.parametrize("withdrawal", ["", '[INFLOWS]\nWest FLOW "" FLOW 1 1 -0.01'])
def test_only_what_flows_out_at_an_outfall_is_overflow_and_load(
    make, tmp_path, interval, withdrawal
):
    def read(simulation):
        gate = pyswmm.Links(simulation)["EastGate"]
        return gate.flow, pyswmm.Nodes(simulation)["Sea"].pollut_quality["TSS"]

    seconds, readings = trace(tmp_path, TIDAL + withdrawal, read)
    volumes = readings[:, 0] * seconds
    assert volumes.clip(max=0).sum() < -5000
    out = volumes.clip(min=0)
    keys = {"overflow_outfalls": ["Sea"], "pollutants": ["TSS"], "inflow_limits": {"Sea": 0}}
    played = play(make(TIDAL + withdrawal, time_sync={"decision_interval": interval}, **keys), 1)
    tolerance = 0.005 if interval == 300 else 0.03
    assert played.total("cost_overflow") == pytest.approx(out.sum(), rel=tolerance)
    assert played.total("cost_flow_excess") == pytest.approx(out.sum(), rel=tolerance)
    load = out @ readings[:, 1] / 1000
    assert played.total("cost_pollutant_load") == pytest.approx(load, rel=tolerance)


def test_the_overflow_at_all_outfalls_is_the_systems_outflow(make):
    rng = np.random.default_rng(0)
    env = make(TIDAL, overflow_outfalls=["Sea", "Bay"], time_sync={"decision_interval": 7200})
    played = play(env, lambda step: {agent: rng.uniform() for agent in env.action_space})
    for info in played.infos:
        assert info["cost_overflow"] == pytest.approx(info["outflow_volume"], abs=1e-3)


def dump(step, varies, link="[ORIFICES]\nGate Tank River BOTTOM 0 0.65 NO"):
    """A tank of 1,200 m³ behind a gate that empties it within one decision."""
    return f"""{options("0:30", step, varies)}
[STORAGE]
Tank 2 4 3 FUNCTIONAL 0 0 400
[OUTFALLS]
River -2 FREE NO
{link}
[XSECTIONS]
Gate RECT_CLOSED 2 2 0 0
"""


@pytest.mark.parametrize(("step", "varies"), [(1, 0), (2.5, 0), (10, 0.75)])
def test_a_dump_between_two_decisions_is_charged(make, step, varies):
    played = play(make(dump(step, varies), flow_limits={"Gate": 0.5}), lambda n: {"Gate": n == 2})
    dumped = played.total("outflow_volume")
    assert dumped > 1150
    assert played.total("cost_flow_excess") == pytest.approx(dumped - 0.5 * 300, rel=0.015)


def test_summing_a_gates_flow_changes_nothing_under_a_fixed_step(make):
    rng = np.random.default_rng(0)
    settings = [dict(zip(("Gate", "Pump", "Weir"), rng.random(3))) for _ in range(36)]
    limited = make(flow_limits={"Gate": 0.1, "Pipe": 0.1})
    assert np.array_equal(
        play(limited, settings.__getitem__).depths, play(make(), settings.__getitem__).depths
    )


def pond(inflow):
    return f"""{options("8:00", more="ALLOW_PONDING YES")}
[JUNCTIONS]
Sump 0 2 0 0 600
[OUTFALLS]
River -1 FREE NO
[ORIFICES]
Drain Sump River SIDE 0 0.65 NO
[XSECTIONS]
Drain CIRCULAR 0.17 0 0 0
[INFLOWS]
Sump FLOW Wave
[TIMESERIES]
{inflow}
"""


def test_a_pond_that_ripples_floods_what_it_holds_at_its_fullest(make, tmp_path):
    ripples = (f"Wave {0.5 + i / 60} {0.2 * (i % 2)}" for i in range(1, 400))
    text = pond("\n".join(["Wave 0 0.3 0.5 0.3", *ripples]))

    def read(simulation):
        sump = pyswmm.Nodes(simulation)["Sump"]
        return sump.volume, sump.statistics["flooding_volume"]

    _, readings = trace(tmp_path, text, read)
    peak, by_swmm = readings.max(axis=0)
    assert by_swmm > 1.5 * peak
    assert play(make(text), 1).total("flooding_volume") == pytest.approx(peak, rel=1e-6)


@pytest.mark.parametrize("interval", [300, 3 * 3600])
def test_a_second_smaller_flood_counts_too(make, tmp_path, interval):
    text = pond("Wave 0 0 0.2 0.6 0.4 0 4 0 4.2 0.4 4.4 0")
    _, held = trace(tmp_path, text, lambda s: pyswmm.Nodes(s)["Sump"].volume)
    peaks = [part.max() for part in np.array_split(held, 2)]
    assert peaks[0] > peaks[1] > 100
    played = play(make(text, time_sync={"decision_interval": interval}), 1)
    assert played.total("flooding_volume") == pytest.approx(sum(peaks), rel=1e-3)


def test_a_puddle_that_is_left_does_not_make_the_next_flood_free(make, tmp_path):
    text = pond("Wave 0 0.08 0.2 0.9 0.4 0 1.3 0 1.6 0.08 4 0.08 4.2 0.7 4.4 0")
    _, held = trace(tmp_path, text, lambda s: pyswmm.Nodes(s)["Sump"].volume)
    first, second = np.array_split(held, 2)
    puddle = first[first.argmax() :].min()
    assert 0 < puddle < first.max() / 2 < second.max()
    expected = first.max() + held[len(held) // 3 :].max() - puddle
    assert play(make(text), 1).total("flooding_volume") == pytest.approx(expected, rel=0.02)


def test_water_that_is_pumped_round_in_a_circle_floods_once(make, tmp_path):
    text = f"""{options("4:00", more="ALLOW_PONDING YES")}
[JUNCTIONS]
Sump 0 2 0 0 600
[STORAGE]
Basin 5 4 2 FUNCTIONAL 0 0 250
[OUTFALLS]
River 7 FREE NO
[PUMPS]
Return Sump Basin Lift OFF 2.5 2.1
[ORIFICES]
Drain Basin Sump BOTTOM 0 0.65 NO
[XSECTIONS]
Drain CIRCULAR 0.3 0 0 0
[CURVES]
Lift PUMP2 5 0.5
"""
    _, held = trace(tmp_path, text, lambda s: pyswmm.Nodes(s)["Sump"].volume)
    assert held[held.argmax() :].min() < held.max() / 2
    flooded = play(make(text, watch_only=True)).total("flooding_volume")
    assert flooded == pytest.approx(held.max(), rel=1e-3)


STREET = f"""{options("2:00")}
[JUNCTIONS]
Crest 10 0.5
Kerb 9 0.5
Manhole 7 2
[OUTFALLS]
Ditch 8 FREE NO
Works 6 FREE NO
[CONDUITS]
High Crest Kerb 100 0.016 0 0
Low Kerb Ditch 100 0.016 0 0
[ORIFICES]
Gate Manhole Works SIDE 0 0.65 NO 0
[XSECTIONS]
High STREET Road
Low STREET Road
Gate CIRCULAR 0.08 0 0 0
[STREETS]
Road 6 0.15 3 0.016 0 0 2 3 5 0.016
[INLETS]
Grate GRATE 0.9 0.6 P_BAR-50
[INLET_USAGE]
High Grate Manhole 1 0 0 0 0
[DWF]
Crest FLOW 0.2
"""


def test_water_that_a_sewer_hands_back_to_the_street_is_no_flooding(tmp_path):
    _, readings = trace(
        tmp_path,
        STREET,
        lambda s: (
            routing(s)["flooding"],
            pyswmm.Nodes(s)["Manhole"].statistics["flooding_volume"],
        ),
    )
    assert readings[-1, 0] < 0.01 < 100 < readings[-1, 1]
    path = write(tmp_path, STREET)
    env = SWMMParallelEnv(path, reward_fn="flooding_only", local_reward=1)
    env.reset()
    while env.agents:
        assert env.step({"Gate": 1})[1] == {"Gate": 0}
    assert env.core_env.engine.get_total_flooding() == 0
    assert evaluate(path, "open", workers=1).played["open"][0].flooded == {}


@pytest.mark.parametrize("units", ["CMS", "CFS"])
def test_continuity_volume_is_the_water_that_swmm_cannot_account_for(make, units):
    env = make(tanks(units, "ROUTING_STEP 100").replace("Lift ON", "Lift OFF"))
    played = play(env, lambda step: dict.fromkeys(env.action_space, step % 2))
    totals = routing(env.unwrapped.engine.simulation)
    entered = totals["wet_weather_inflow"] * (1 if units == "CMS" else FOOT**3)
    assert abs(totals["routing_error"]) > 0.2
    expected = totals["routing_error"] / 100 * entered
    assert played.total("continuity_volume") == pytest.approx(expected, rel=1e-6)


def test_final_storage_is_what_nodes_and_links_hold(tmp_path):
    def held(simulation):
        return sum(x.volume for x in (*pyswmm.Nodes(simulation), *pyswmm.Links(simulation)))

    text = tanks("MGD").replace("END_TIME 03:00", "END_TIME 01:30")
    _, stored = trace(tmp_path, text, held)
    summary = evaluate(write(tmp_path, text), "model", workers=1).summary("model")
    assert summary["final_storage"] == pytest.approx(stored[-1] * FOOT**3, rel=0.01)
    assert summary["final_storage"] > 100


def test_no_indicator_but_the_return_depends_on_the_reward(tmp_path):
    config = {"inp_file": write(tmp_path, tanks(options="VARIABLE_STEP 0.75"))}
    config |= {"inflow_limits": {"Sea": 0.05}, "flow_limits": {"Gate": 0.05}}
    config |= {"overflow_outfalls": ["Brook"], "target_levels": {"Well": 1}}
    rewards = ("default_reward", "flooding_only", "normalized_flooding", lambda *_: 0)
    frames = [evaluate(config, "0.5", workers=1, reward_fn=x).to_frame() for x in rewards]
    assert frames[0].excess_volume[0] > 100
    for frame in frames[1:]:
        assert frame.drop(columns="return").equals(frames[0].drop(columns="return"))


def test_a_roadway_weir_is_shut_at_zero_and_otherwise_open(make):
    text = tanks().replace("TRANSVERSE", "ROADWAY")
    keys = {"agents": {"Weir": {"link_id": "Weir"}}, "overflow_outfalls": ["Brook"]}
    shut, ajar, wide = (play(make(text, **keys), x).total("cost_overflow") for x in (0, 0.1, 1))
    assert shut == 0 < ajar == wide
    with pytest.raises(ConfigError, match="ROADWAY"):
        make(text, agents={"Weir": {"link_id": "Weir", "low": 0.1}})


def lift(curve, outfall):
    """A pump between a lake, whose level barely moves from 2 m, and an outfall."""
    return f"""{options("1:00")}
[STORAGE]
Lake 0 4 2 FUNCTIONAL 0 0 1e9
[OUTFALLS]
Out {outfall} FREE NO
[PUMPS]
Pump Lake Out Lift ON
[CURVES]
Lift {curve}
"""


def test_the_setting_of_a_type_5_pump_is_its_speed(make):
    """By the affinity laws, half speed against 1 m gives half of the curve's flow at 4 m."""
    played = play(make(lift("PUMP5 0 1 10 0", outfall=3)), 0.5)
    assert played.of("Pump")[-1, 2] == pytest.approx(0.5 * 0.6, rel=1e-3)


@pytest.mark.parametrize("outfall", [5, -1])
def test_energy_is_booked_for_pumping_downhill_too(make, outfall):
    played = play(make(lift("PUMP2 9 1", outfall)), 1)
    assert played.total("pump_energy") == pytest.approx(9.81 * 3, rel=0.005)


@pytest.mark.parametrize("kind", ["link_passed", "node_received", "outfall_load"])
def test_a_total_that_is_not_kept_cannot_be_read(kind):
    env = gym.make("SWMM/Coastal-v0", reward_fn="flooding_only")
    engine = env.unwrapped.engine
    network = engine.network
    if kind == "link_passed":
        quantity = Quantity(kind, next(link for link in network.links if link.kind == "conduit"))
    else:
        outfall = next(node for node in network.nodes if node.admits_backflow)
        pollutant = next(iter(network.pollutants)) if kind == "outfall_load" else None
        quantity = Quantity(kind, outfall, pollutant)
    env.reset(seed=0)
    with pytest.raises(RuntimeError, match="watch it before reset"):
        engine.read(quantity)
    place = engine.watch(quantity)
    with pytest.raises(RuntimeError, match="watch it before reset"):
        engine.read(quantity)
    play(env, seed=0)
    assert engine.read(quantity) == engine.now[place] > 0
