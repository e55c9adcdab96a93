"""What swmm_gym itself costs: construction, reset, memory, import, and its part of a step."""

import subprocess
import sys
import time
import timeit
from pathlib import Path

import gymnasium as gym
import numpy as np

import swmm_gym  # noqa: F401
from benchmarks.interfaces import SCALED

_REQUIRED = "import pyswmm, gymnasium, pettingzoo, supersuit, numpy, yaml"


def resident_megabytes() -> float:
    """Memory in use, counting the solver's nameless files, mapped or not."""
    status = Path("/proc/self/status").read_text()
    resident = int(status.split("VmRSS:")[1].split()[0]) * 1024
    files = {}
    for descriptor in list(Path("/proc/self/fd").iterdir()):
        if descriptor.is_symlink() and "memfd" in str(descriptor.readlink()):
            files[descriptor.stat().st_ino] = descriptor.stat().st_size
    return (resident + sum(files.values())) / 1e6


def construction_and_reset(model: Path) -> tuple[float, float]:
    """Return both in ms, for a model that this process has not seen."""
    gym.make("SWMM/Ponds-v0").reset()  # loads the library's own modules
    began = time.perf_counter()
    env = gym.make("SWMM/Custom-v0", config=model)
    built = time.perf_counter() - began
    return built * 1e3, min(timeit.repeat(env.reset, number=1, repeat=9)) * 1e3


def megabytes(model: Path, count: int) -> float:
    before = resident_megabytes()
    envs = gym.make_vec("SWMM/Custom-v0", count, config=model)
    envs.reset()
    envs.step(envs.action_space.sample())
    return resident_megabytes() - before


def own_time(model: Path, steps: int = 60) -> tuple[float, float]:
    """Return the µs of a step that are not the solver's stride, and their share of it."""
    env = gym.make("SWMM/Custom-v0", config=model, **SCALED)
    env.reset()
    run, solving = env.unwrapped.engine.simulator._simulation, []
    stride = run.stride

    def timed(seconds: int) -> bool:
        began = time.perf_counter()
        over = stride(seconds)
        solving.append(time.perf_counter() - began)
        return over

    run.stride, whole = timed, []
    for _ in range(steps):
        action = env.action_space.sample()
        whole.append(timeit.timeit(lambda: env.step(action), number=1))  # noqa: B023
    own = np.array(whole) - solving
    return float(np.median(own)) * 1e6, float(own.sum() / sum(whole))


def import_milliseconds(then: str = "") -> float:
    timed = f"t = time.perf_counter(); import swmm_gym; {then or 0}; print(time.perf_counter() - t)"
    command = [sys.executable, "-c", f"{_REQUIRED}, time; {timed}"]
    return min(float(subprocess.check_output(command)) for _ in range(3)) * 1e3
