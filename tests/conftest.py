import os

import gymnasium as gym
import pytest

import swmm_gym  # noqa: F401  # registers the envs
from tests.networks import write

# Tests run side by side, and a trainer's spinning threads would starve the others.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep the twin's inflows out of the user's own cache."""
    os.environ["SWMM_GYM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def model(tmp_path):
    """The path of the `tanks` model."""
    return write(tmp_path)


@pytest.fixture
def make(tmp_path):
    """Make an env of a model's text (by default `tanks`) with config keys."""
    envs = []

    def make(text=None, **keys):
        path = write(tmp_path, text, f"model_{len(envs)}.inp")
        envs.append(gym.make("SWMM/Custom-v0", config=path, **keys))
        return envs[-1]

    yield make
    for env in envs:
        env.close()
