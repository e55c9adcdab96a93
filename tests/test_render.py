import gymnasium as gym
import numpy as np
import pytest

from swmm_gym import SWMMEnv
from swmm_gym.pictures.layout import positions
from tests.networks import constant, play, tanks


def red_pixels(frame):
    red, green, blue = frame.astype(int).transpose(2, 0, 1)
    return ((red - green > 60) & (abs(green - blue) < 15)).sum()


@pytest.mark.parametrize("name", ["Ponds", "PumpStation", "CombinedSewer", "Coastal", "City"])
def test_every_scenario_draws_a_changing_picture(name):
    env = gym.make(f"SWMM/{name}-v0", render_mode="rgb_array", max_steps=20)
    env.reset(seed=0)
    first = env.render()
    play(env, seed=0)
    assert (first.shape, first.dtype) == ((640, 960, 3), np.uint8)
    assert (env.render() != first).any(axis=-1).sum() > 1000


def test_flooding_shows_in_red_on_a_model_without_coordinates(make):
    env = make(tanks().replace("Tank", "$a^$"), render_mode="rgb_array")
    env.reset()
    assert red_pixels(env.render()) == 0
    for _ in range(9):
        env.step(constant(env, 0))
    assert red_pixels(env.render()) > 300


@pytest.mark.parametrize(
    "known", ["", "Tank 0 0\nWell 100 0\nSea 200 0", "Tank 0 0\nWell 0 0\nSea 0 0"]
)
def test_every_node_gets_a_place_of_its_own(make, known):
    places = positions(make(tanks(extra=f"[COORDINATES]\n{known}")).unwrapped.engine.network)
    assert len(set(places.values())) == 5


def test_human_mode_draws_at_every_step_and_closes_its_window(model):
    from matplotlib import pyplot

    env = SWMMEnv(model, render_mode="human")
    env.reset()
    env.step(constant(env))
    [number] = pyplot.get_fignums()
    assert any("00:00:10" in axes.get_title("left") for axes in pyplot.figure(number).axes)
    env.close()
    assert not pyplot.get_fignums()


@pytest.mark.trainer
@pytest.mark.filterwarnings("ignore:.*Overwriting existing videos")
def test_gymnasium_records_a_video(make, tmp_path):
    from moviepy import VideoFileClip

    env = gym.wrappers.RecordVideo(
        make(render_mode="rgb_array", max_steps=5), tmp_path, lambda _: True
    )
    play(env)
    env.close()
    with VideoFileClip(next(tmp_path.glob("*.mp4"))) as video:
        assert (video.size, video.n_frames) == (
            [960, 640],
            pytest.approx(6, abs=1),
        )  # ffmpeg rounds
