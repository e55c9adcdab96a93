from datetime import datetime

import numpy as np
import pyswmm
import pytest

from swmm_gym import ConfigError, ModelError, SWMMEngine
from tests.networks import FOOT, POLLUTED, plain_run, reported, tanks, write


def test_engine_alone_matches_plain_pyswmm(model):
    expected, _ = plain_run(model, lambda step: {"Gate": 0.3, "Pump": 0.8})
    depths = []
    with SWMMEngine(
        model, {"agents": {"a": {"link_id": "Gate"}, "b": {"link_id": "Pump"}}}
    ) as engine:
        engine.apply_action("a", 0.3)
        engine.apply_action("b", np.array([0.8]))
        while not engine.is_ended():
            engine.step()
            depths.append([engine.get_node_state(n.id)["depth"] for n in engine.network.nodes])
        assert engine.get_current_time() == datetime(2026, 6, 1, 3)
    assert np.array_equal(depths, expected)


def test_getters_give_si_for_a_us_model(tmp_path):
    with SWMMEngine(write(tmp_path, tanks("CFS"))) as engine:
        engine.apply_action("Weir", 0)
        engine.apply_action("Gate", 0.2)
        engine.step(2700)
        tank, pipe = (
            pyswmm.Nodes(engine.simulation)["Tank"],
            pyswmm.Links(engine.simulation)["Pipe"],
        )
        assert tank.flooding > 0
        assert engine.get_node_state("tank") == pytest.approx(
            {
                "depth": tank.depth * FOOT,
                "head": tank.head * FOOT,
                "volume": tank.volume * FOOT**3,
                "flooding": tank.flooding * FOOT**3,
                "total_inflow": tank.total_inflow * FOOT**3,
                "lateral_inflow": tank.lateral_inflow * FOOT**3,
            }
        )
        assert engine.get_link_state("Pipe") == pytest.approx(
            {
                "flow": pipe.flow * FOOT**3,
                "depth": pipe.depth * FOOT,
                "volume": pipe.volume * FOOT**3,
                "current_setting": 1,
            }
        )
        assert engine.get_rainfall("Gage") == engine.get_rainfall() == pytest.approx(60)
        flooding = sum(node.flooding for node in pyswmm.Nodes(engine.simulation))
        assert engine.get_total_flooding() == pytest.approx(flooding * FOOT**3)


def test_system_statistics_agree_with_the_report(model):
    _, report = plain_run(model)
    with SWMMEngine(model) as engine:
        engine.step(3 * 3600)
        stats = engine.get_system_stats()
    routing = report[report.index("Flow Routing Continuity") :]
    for key, label in (("outflow", "External Outflow"), ("final_storage", "Final Stored Volume")):
        assert stats["routing"][key] == pytest.approx(reported(routing, label) * 1000, abs=1)
    error = reported(routing, "Continuity Error")
    assert stats["routing"]["routing_error"] == pytest.approx(error, abs=1e-3)
    assert stats["runoff"]["rainfall"] == pytest.approx(32.5)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda engine: engine.apply_action("Gate", float("nan")), ValueError),
        (lambda engine: engine.apply_action("Gate", float("inf")), ValueError),
        (lambda engine: engine.apply_action("Gaet", 0.5), ValueError),
        (lambda engine: engine.step(0), ValueError),
        (lambda engine: engine.step(-300), ValueError),
        (lambda engine: engine.step(1.5), ValueError),
        (lambda engine: engine.step(2**40), ValueError),
        (lambda engine: engine.get_node_state("Tnak"), ConfigError),
        (lambda engine: engine.get_link_state(-1), ConfigError),
        (lambda engine: engine.get_rainfall("none"), ConfigError),
    ],
)
def test_bad_input_raises_and_harms_nothing(model, call, error):
    expected, _ = plain_run(model, seconds=1800)
    with SWMMEngine(model) as engine:
        with pytest.raises(error):
            call(engine)
        engine.step(1800)
        assert [node.depth for node in pyswmm.Nodes(engine.simulation)] == list(expected[0])


def test_calls_out_of_order_raise(model):
    engine = SWMMEngine(model)
    for call in (engine.step, engine.get_total_flooding, engine.get_system_stats):
        with pytest.raises(RuntimeError, match="not running"):
            call()
    engine.start()
    engine.step(10**6)
    with pytest.raises(RuntimeError, match="over"):
        engine.step()
    engine.close()
    engine.close()
    with pytest.raises(RuntimeError, match="not running"):
        engine.step()


@pytest.mark.parametrize("end", ["reset", "close"])
def test_a_kept_pyswmm_handle_raises_and_never_reads_another_model(model, end):
    engine = SWMMEngine(model)
    engine.start()
    simulation = engine.simulation
    assert isinstance(simulation, pyswmm.Simulation)
    tank = pyswmm.Nodes(simulation)["Tank"]
    getattr(engine, end)()
    with SWMMEngine(model):
        for read in (lambda: tank.depth, lambda: simulation.current_time):
            with pytest.raises(RuntimeError, match="before the last reset or close"):
                read()


def test_engines_run_beside_the_users_own_simulation(model):
    expected, _ = plain_run(model)
    with pyswmm.Simulation(str(model)) as own, SWMMEngine(model) as engine:
        own.step_advance(300)
        engine.apply_action("Gate", 0)
        for step, _ in enumerate(own):
            engine.step()
            assert [node.depth for node in pyswmm.Nodes(own)] == list(expected[step])
        assert engine.get_node_state("Well")["depth"] < 1e-3 < pyswmm.Nodes(own)["Well"].depth


def test_a_hotstart_file_that_plain_swmm_has_corrupted_is_refused(tmp_path):
    quality = POLLUTED + "\n[LANDUSES]\nHomes\n[COVERAGES]\nTown Homes 100\n"
    saving = write(tmp_path, tanks(extra=f"{quality}[FILES]\nSAVE HOTSTART {tmp_path}/warm.hsf"))
    plain_run(saving)
    with pytest.raises(ModelError, match="corrupts hotstart files"):
        SWMMEngine(saving, {"hotstart_file": tmp_path / "warm.hsf"})
