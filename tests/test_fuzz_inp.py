"""A mangled model gives a working env or a clear error, never a hang, a crash or NaN."""

import re

import gymnasium as gym
import numpy as np
import pytest

from swmm_gym.errors import ConfigError, ModelError, SolverError
from tests.networks import constant, tanks, write

EXTRA = """Base 06/01/2026 0:00 0.05 1:00 0.1
Base 06/02/2026 0:00 0.02
Outside FILE series.dat
[RAINGAGES]
Far VOLUME 0:15 1 FILE rain.dat S1 MM
[INFLOWS]
Well FLOW Base FLOW 1 1 0.01
Manhole FLOW Outside
[DWF]
Manhole FLOW 0.01
[OUTFALLS]
Bay 5 TIDAL Tide NO
[OUTLETS]
Valve Well Bay 1 FUNCTIONAL/DEPTH 0.05 0.5 NO
[CURVES]
Tide TIDAL 0 5.2 12 6 24 5.2
[HYDROGRAPHS]
UH Far
UH ALL SHORT 0.2 0.5 2
[RDII]
Well UH 5
[POLLUTANTS]
TSS MG/L 10 0 0 0
[EVAPORATION]
CONSTANT 3
[ADJUSTMENTS]
RAINFALL 1 1 1 1 1 1.1 1 1 1 1 1 1
[CONTROLS]
VARIABLE Level = NODE Tank DEPTH
EXPRESSION Double = 2 * Level
RULE R1
IF Double > 1
AND SIMULATION TIME > 0:20
THEN ORIFICE Gate SETTING = PID -0.1 5 0
ELSE PUMP Pump STATUS = OFF
PRIORITY 2
[COORDINATES]
Tank 0 0
"""
FILES = {
    "model.inp": tanks(options="END_TIME 01:30", extra=EXTRA),
    "series.dat": "06/01/2026 0:00 0.01\n1:00 0.02\n",
    "rain.dat": "S1 2026 6 1 0 15 4\nS1 2026 6 1 0 30 6\n",
}
WORDS = (
    *("0", "-1", "1e-30", "1e9", "1e19", "-1e19", "1e308", "nan", "inf", "-inf", "0x10", "1_0"),
    *("1,5", "5°", "\u22121", "٣", '""', '"', '"a b"', "*", ";", "[", "é", "\0", "x" * 300),
    *("0:00", "99:99", "-1:30", "1:x", ":", "13/45/2026", "1/1/0", "FILE", "<0|rain.dat>"),
)
CONFIGS = (
    {},
    {"watch_only": True},
    {"fixed_start": "2026-06-01 00:20"},
    {"storms": {"duration_h": 1, "drain_h": 0.5}, "initial_filling": [0, 1]},
)


def mangle(text, rng):
    rows = [line.split(" ") for line in text.split("\n")]
    for _ in range(rng.choice([1, 1, 2, 3])):
        at, other = rng.integers(len(rows), size=2)
        row, way = rows[at], rng.integers(12)
        column = rng.integers(len(row))
        numbers = [i for i, word in enumerate(row) if word[:1].isdigit()]
        if way < 4 and numbers:  # a number that SWMM accepts gets further than any other slip
            row[rng.choice(numbers)] = WORDS[rng.integers(7)]
        elif way < 7:
            row[column] = WORDS[rng.integers(len(WORDS))]
        elif way == 7:
            row[column] = rows[other][rng.integers(len(rows[other]))]
        elif way == 8:
            rows[at] = row[:column] or [""]
        elif way == 9:
            rows.insert(other, row.copy())
        elif way == 10:
            rows[at], rows[other] = rows[other], row
        else:
            rows = [*rows[:at], row[: column + 1]]
    return "\n".join(map(" ".join, rows))


def try_model(path, **keys):
    """Return "ran", or the error's message."""
    try:
        with gym.make("SWMM/Custom-v0", config=path, max_steps=20, **keys) as env:
            for seed in range(2):
                env.reset(seed=seed)
                ended = False
                while not ended:
                    observation, reward, *ends, info = env.step(constant(env, 0.5 + seed / 2))
                    numbers = np.concatenate([[reward, *info.values()], *observation.values()])
                    assert np.isfinite(numbers).all()
                    ended = any(ends)
    except (ModelError, ConfigError, SolverError) as error:
        return f"{type(error).__name__}: {error}"
    return "ran"


def fuzz(folder, seed):
    rng = np.random.default_rng(seed)
    victim = rng.choice(list(FILES), p=[0.9, 0.05, 0.05])
    for name, text in FILES.items():
        write(folder, mangle(text, rng) if name == victim else text, name)
    return try_model(folder / "model.inp", **CONFIGS[seed % len(CONFIGS)])


@pytest.mark.parametrize("keys", CONFIGS)
def test_the_unmangled_model_runs(tmp_path, keys):
    for name, text in FILES.items():
        write(tmp_path, text, name)
    assert try_model(tmp_path / "model.inp", **keys) == "ran"


def test_a_solver_that_goes_unstable_hands_out_no_nan(tmp_path):
    path = write(tmp_path, tanks().replace("Manhole Well 200", "Manhole Well 1e-300"))
    assert try_model(path).startswith("SolverError: the solver went unstable")


def test_mangled_models(tmp_path):
    outcomes = [fuzz(tmp_path, seed) for seed in range(100)]
    refusals = [each for each in outcomes if each.startswith("ModelError")]
    assert outcomes.count("ran") > 15
    assert len(refusals) > 20
    assert all(re.search(r"\w\.(inp|dat)\b.*: \S", each) for each in refusals)
