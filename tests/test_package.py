"""The shape of the package: what it imports, and in which direction."""

import ast
import configparser
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

from benchmarks.city import City
from tests.networks import CONFIGS, plain_run, play, reported, write

ROOT = Path(__file__).parent.parent
# Lowest first. A module may import from its own layer and from those before it.
LAYERS = [
    ["errors", "files", "progress"],
    ["config", "configs", "model"],
    ["engine", "records"],
    ["storms", "pictures"],
    ["env"],
    ["wrappers"],
    ["stack", "rllib_env"],
    ["vector", "policy"],
    ["evaluation"],
    ["training"],
    ["cli", "__main__"],
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def modules():
    for path in {*ROOT.glob("swmm_gym/*/*.py"), *ROOT.glob("swmm_gym/*.py")}:
        names = []
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                names += (f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                names += (alias.name for alias in node.names)
        yield (
            path.relative_to(ROOT / "swmm_gym").with_suffix("").parts,
            [n.split(".") for n in names],
        )


def test_imports_point_down_and_only_the_engine_calls_the_solver():
    checked = 0
    for (package, *_), imports in modules():
        for first, *rest in imports:
            assert first not in ("pyswmm", "swmm", "ctypes") or package == "engine"
            if first == "swmm_gym" and package != "__init__" and rest[0] != "__version__":
                assert HEIGHT[rest[0]] <= HEIGHT[package], f"{package} imports {rest[0]}"
                checked += 1
    assert checked > 100


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    found = {f"swmm_gym.{path.parent.name}" for path in ROOT.glob("swmm_gym/*/__init__.py")}
    assert set(setup["options"]["packages"].split()) == {"swmm_gym", *found}


def test_running_an_env_loads_no_heavy_library():
    script = """
import sys, gymnasium as gym, swmm_gym
gym.make("SWMM/Ponds-v0").reset()
swmm_gym.SWMMParallelEnv().reset()
print(*{"torch", "ray", "stable_baselines3", "pandas", "matplotlib", "scipy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_city_is_what_its_script_writes_and_is_large():
    assert (CONFIGS / "city.inp").read_text() == str(City())
    engine = gym.make("SWMM/City-v0").unwrapped.engine
    assert len(engine.network.nodes) >= 500
    assert len(engine.agents) >= 30


@pytest.mark.parametrize("name", ["ponds", "pump_station", "combined_sewer", "coastal", "city"])
def test_bundled_models_run_in_plain_swmm_with_a_small_continuity_error(tmp_path, name):
    _, report = plain_run(write(tmp_path, (CONFIGS / f"{name}.inp").read_text()))
    assert abs(reported(report[report.index("Flow Routing Continuity") :], "Continuity Error")) < 1
    assert "WARNING" not in report


@pytest.mark.trainer
@pytest.mark.parametrize("name", ["alpha", "beta", "epsilon", "gamma", "theta"])
def test_pystorms_networks_run(name):
    played = play(gym.make("SWMM/Custom-v0", config=f"pystorms_{name}", max_steps=24), 1)
    assert played.infos[-1]["elapsed_time"] == 7200
    assert (played.depths[-1] != played.depths[0]).any()


@pytest.mark.trainer
def test_astlingen_reproduces_plain_swmms_figures_for_its_own_storm():
    env = gym.make("SWMM/Custom-v0", config="pystorms_zeta")
    base_case = {"V2": 0.2366, "V3": 0.6508, "V4": 0.3523, "V6": 0.4303}
    assert play(env, 1).total("flooding_volume") == pytest.approx(80_484, rel=2e-4)
    assert play(env, lambda step: base_case).total("flooding_volume") == pytest.approx(
        78_812, rel=2e-4
    )
    storms = gym.make("SWMM/Custom-v0", config="astlingen")
    assert 0 < play(storms, lambda step: base_case, seed=0).total("flooding_volume") < 20_000


def test_an_env_runs_on_a_python_without_memfd_create():
    script = """
import os
vars(os).pop("memfd_create", None)
import gymnasium as gym, swmm_gym
env = gym.make("SWMM/Ponds-v0")
env.reset()
print(env.step(env.action_space.sample())[4]["elapsed_time"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["300.0"]
