"""Long runs, and the installed package: `make soak`. Linux only."""

import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from swmm.toolkit import solver

import swmm_gym  # noqa: F401
from swmm_gym.simulator.swmm.fork import in_child
from tests.networks import RDII, tanks, write

ROOT = Path(__file__).parent.parent
EPISODES = 10_000
SLACK_MB = 2  # for the allocators' own rounding
SHORT = {"flatten": True, "time_sync": {"decision_interval": 900}, "max_steps": 3}


def usage():
    """Megabytes in memory, open descriptors, and files in the scratch folder."""
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    counts = (len(list(Path(folder).iterdir())) for folder in ("/proc/self/fd", tempfile.tempdir))
    return np.array([resident / 1e6, *counts])


def growth(work, times):
    for _ in range(times // 20):
        work()
    before = usage()
    for _ in range(times):
        work()
    return usage() - before


def check(name, grown, allowed=0.0):
    megabytes, descriptors, files = grown
    print(
        f"{name}: {megabytes:+.1f} MB (solver alone: {allowed:+.1f}), "
        f"{descriptors:+.0f} descriptors, {files:+.0f} files",
        flush=True,
    )
    assert megabytes <= allowed + SLACK_MB
    assert descriptors == files == 0


def solver_leak(model, times):
    """Return the MB that the bare solver loses in reopening a model."""
    library = ctypes.CDLL(str(Path(solver.__file__).with_name("libswmm5.so")))
    paths = [str(model.with_suffix(suffix)).encode() for suffix in (".inp", ".rpt", ".out")]

    def reopen():
        assert library.swmm_open(*paths) == library.swmm_start(0) == 0
        library.swmm_stride(900, ctypes.byref(ctypes.c_double()))
        library.swmm_end()
        library.swmm_close()

    return growth(reopen, times)[0]


def episodes(model, keys):
    env = gym.make("SWMM/Custom-v0", config=model, **SHORT, **keys)

    def episode():
        env.reset()
        while env.unwrapped.running:
            env.step(env.action_space.sample())

    return growth(episode, EPISODES)


def a_million_steps(folder):
    model = write(folder, tanks().replace("END_DATE 06/01", "END_DATE 12/01"), "long.inp")
    keys = {"time_sync": {"decision_interval": 10}, "forecast": {}, "sensor_delay": 600}
    env = gym.make("SWMM/Custom-v0", config=model, flatten=True, **keys)
    env.reset(seed=0)
    return growth(partial(env.step, np.full(3, 0.5)), 1_000_000)


def dropped_envs(model):
    return growth(lambda: gym.make("SWMM/Custom-v0", config=model, **SHORT).reset(), 1000)


def long_runs(folder):
    rain = (f"S 2026 6 1 {i // 12} {i % 12 * 5} {i % 9}\n" for i in range(200))
    write(folder, "".join(rain), "rain.dat")
    # Named interface files keep the bare solver from leaking descriptors; we ignore them.
    saves = f"[FILES]\nSAVE RAINFALL {folder}/saved.rff\nSAVE RDII {folder}/saved.rdii\n"
    from_file = tanks(extra=saves).replace("0:15 1 TIMESERIES Rain", "0:05 1 FILE rain.dat S MM")
    texts = {"plain": tanks(), "rain file": from_file, "RDII": tanks(extra=RDII + saves)}
    for name, text in texts.items():
        model = write(folder, text)
        leak = in_child(partial(solver_leak, model, EPISODES))
        check(f"{EPISODES:,} episodes, {name}", in_child(partial(episodes, model, {})), leak)
    check("a million steps", in_child(partial(a_million_steps, folder)))
    model = write(folder)
    leak = in_child(partial(solver_leak, model, 1000))
    check("1,000 envs dropped unclosed", in_child(partial(dropped_envs, model)), leak)


def installs(folder):
    """Install the committed tree from a wheel and from a git URL, each into an empty venv."""
    run = partial(subprocess.run, check=True, cwd=folder, stdout=subprocess.DEVNULL)
    url = f"git+{ROOT.resolve().as_uri()}"
    run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", url])
    [wheel] = folder.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"swmm_gym"}
    assert "swmm_gym/py.typed" in names
    for label, source in (("wheel", wheel), ("git", url)):
        run([sys.executable, "-m", "venv", label])
        run([f"{label}/bin/pip", "install", "-q", source])
        report = folder / f"{label}.html"
        run([f"{label}/bin/swmm-gym", "evaluate", "ponds", "--tune", "0", "--report", report])
        assert "Control of ponds.inp" in report.read_text(encoding="utf-8")
        print(f"installed from {label}: evaluate ran", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        installs(Path(work))
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        long_runs(Path(work))
