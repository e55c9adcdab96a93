"""SuperSuit's copies, held against single envs."""

from contextlib import closing

import numpy as np
import pytest

from swmm_gym import ConfigError, SWMMParallelEnv

pytestmark = pytest.mark.trainer
COPIES, AGENTS = 8, 2
both_ways = pytest.mark.parametrize("num_cpus", [0, 2])


def vectorize(config="pump_station", num_cpus=0, copies=COPIES, **keys):
    import supersuit

    from swmm_gym.vector.supersuit import SuperSuitVecEnv

    with closing(SWMMParallelEnv(config, **keys)) as env:
        return closing(SuperSuitVecEnv(supersuit.pad_observations_v0(env), copies, num_cpus))


def step(envs):
    return envs.step(np.full((envs.num_envs, 1), 0.5, np.float32))


def padded(observations):
    return np.array([np.pad(x, (0, 5 - len(x))) for x in observations.values()])


@both_ways
def test_each_copy_plays_the_episodes_of_its_own_seed(num_cpus):
    keys = {"max_steps": 3, "time_sync": {"decision_interval": 1800}}
    with vectorize(num_cpus=num_cpus, **keys) as envs:
        envs.seed(100)
        envs.reset()
        steps = [step(envs) for _ in range(9)]
    returns = sum(rewards for _, rewards, _, _ in steps)
    assert len(set(returns)) == COPIES

    for copy in range(COPIES):
        rows = slice(copy * AGENTS, (copy + 1) * AGENTS)
        with closing(SWMMParallelEnv(**keys)) as env:
            env.reset(seed=100 + copy)
            for observations, rewards, ended, infos in steps:
                seen, paid, _, _, told = env.step(dict.fromkeys(env.agents, np.float32([0.5])))
                assert rewards[rows] == pytest.approx(list(paid.values()))
                assert list(ended[rows]) == [not env.agents] * AGENTS
                assert told["pump_1"].items() <= infos[rows][1].items()
                if not env.agents:
                    last = [info["terminal_observation"] for info in infos[rows]]
                    np.testing.assert_array_equal(last, padded(seen))
                    seen, _ = env.reset()
                np.testing.assert_array_equal(observations[rows], padded(seen))


@both_ways
@pytest.mark.parametrize(("max_steps", "truncated"), [(2, True), (3, False), (None, False)])
def test_truncation_is_told_from_termination(model, num_cpus, max_steps, truncated):
    hourly = {"decision_interval": 3600}  # the model ends after three steps
    with vectorize(model, num_cpus, 2, max_steps=max_steps, time_sync=hourly) as envs:
        envs.reset()
        *earlier, (_, _, ended, infos) = [step(envs) for _ in range(max_steps or 3)]
    assert not np.any([flags for _, _, flags, _ in earlier])
    assert ended.all()
    assert [info["TimeLimit.truncated"] for info in infos] == [truncated] * envs.num_envs


@both_ways
def test_no_scratch_files_are_left(tmp_path, monkeypatch, num_cpus):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)  # or the old folder stays cached
    with vectorize(num_cpus=num_cpus, max_steps=2) as envs:
        envs.reset()
        assert sum(step(envs)[2].sum() for _ in range(7)) == 3 * COPIES * AGENTS
    assert list(tmp_path.iterdir()) == []


def test_options_reach_each_copy():
    with vectorize(copies=3, time_sync={"decision_interval": 7200}) as envs:
        envs.set_options([{"storm": storm} for storm in (4, 4, 5, 5, 4, 4)])
        envs.reset()
        first, second, third = step(envs)[0].reshape(3, -1).tolist()
    assert first == third != second


def test_a_pump_and_a_weir_share_a_policy_that_a_seed_repeats():
    import torch
    from stable_baselines3 import PPO
    from torch.nn.utils import parameters_to_vector

    trained = []
    for num_cpus in (0, 2):
        with vectorize(num_cpus=num_cpus, max_steps=3) as envs:
            assert envs.observation_space.shape == (5,)
            ppo = PPO("MlpPolicy", envs, n_steps=8, n_epochs=1, seed=0)
            before = parameters_to_vector(ppo.policy.parameters())
            ppo.learn(1)
        trained.append(parameters_to_vector(ppo.policy.parameters()))
        assert not torch.equal(before, trained[-1])
    assert torch.equal(*trained)


def test_there_must_be_a_copy():
    with pytest.raises(ConfigError, match="copies"):
        vectorize(copies=0)
