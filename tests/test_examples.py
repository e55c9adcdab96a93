"""The scripts in examples/ do what they say."""

import io
import re
import runpy
from pathlib import Path

import pytest

from tests.networks import play

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Run an example as a script. Return what it printed, and its variables."""

    def run(name, *arguments, typed=""):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        variables = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out, variables

    return run


def load(name):
    return runpy.run_path(str(EXAMPLES / name))


def weights(module):
    return [value for parameter in module.parameters() for value in parameter.flatten().tolist()]


def test_manual_control_plays_random_episodes(run):
    printed, _ = run("manual_control.py", "--episodes", 2)
    episodes = re.findall(r"Episode (\d): (\d+) steps, return (\S+),", printed)
    assert [number for number, _, _ in episodes] == ["1", "2"]
    assert all(int(steps) >= 72 and float(total) < 0 for _, steps, total in episodes)


def test_manual_control_applies_what_is_typed(run, make, model):
    typed = "wide\n7\nnan\n\n" + "0.25\n" * 3 * 36
    printed, _ = run("manual_control.py", "--config", model, "--interactive", typed=typed)
    played = play(make(), 0.25, seed=0)
    assert printed.count("Give a number") == 4
    assert f"36 steps, return {played.rewards.sum():.1f}" in printed
    assert f"{played.total('flooding_volume'):.1f} m3 flooded" in printed


def test_manual_control_stops_at_the_end_of_input(run):
    printed, _ = run("manual_control.py", "--interactive", typed="1\n")
    assert printed.endswith("gate_1: pump_1: ")


def test_compose_wrappers(run):
    printed, _ = run("compose_wrappers.py")
    assert printed.splitlines() == ["seconds: 7200.0", "observation: (3, 4)", "setting: 0.5"]


def test_custom_reward_favours_pumping(run):
    printed, _ = run("custom_reward.py")
    idle, pumping = map(float, re.findall(r"return (\S+)", printed))
    assert idle < pumping < 0


def test_custom_reward_sums_to_the_peak_of_each_episode(make):
    env = make(reward_fn=load("custom_reward.py")["PeakDepth"]("Well"))
    for setting in (1.0, 0.1):
        played = play(env, setting)
        assert played.rewards.sum() == pytest.approx(-played.depths[:, -1].max())


@pytest.mark.trainer
@pytest.mark.parametrize(
    ("name", "size"), [("train_sb3.py", "--envs"), ("supersuit_sb3.py", "--copies")]
)
def test_ppo_updates_its_policy(run, name, size):
    _, variables = run(name, "--steps", 1, size, 2)
    config = variables["args"].config
    untrained, again = (load(name)["build"](config, 2) for _ in range(2))
    assert weights(untrained.policy) == weights(again.policy)  # so only training can change them
    assert weights(variables["model"].policy) != weights(untrained.policy)
    untrained.env.close()
    again.env.close()


@pytest.mark.trainer
def test_tianshou_updates_every_policy(run):
    import torch

    torch.manual_seed(0)
    _, variables = run("train_tianshou.py", "--steps", 600)
    torch.manual_seed(0)
    untrained = load("train_tianshou.py")["build"]("pump_station")
    torch.manual_seed(0)
    again = load("train_tianshou.py")["build"]("pump_station")
    assert weights(untrained.policy) == weights(again.policy)
    for agent in ("gate_1", "pump_1"):
        trained = variables["algorithm"].get_algorithm(agent)
        assert weights(trained.policy) != weights(untrained.get_algorithm(agent).policy)
