"""RLlib and MAPPO. Whatever starts Ray runs in a child process that has only loopback."""

import io
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml

import swmm_gym
from swmm_gym.env.scenario import Scenario
from swmm_gym.files import write_atomically
from swmm_gym.policy.actor import Actor
from swmm_gym.stack import make_stack
from tests.networks import tanks, write

pytestmark = pytest.mark.trainer

ROOT = Path(__file__).parent.parent
SCENE = [sys.executable, "-m", "tests.test_rllib"]
PATIENCE = 600  # seconds; only a hang takes so long
SCALED = {
    "normalization": {"method": "zscore", "reward": {"std": 100}},
    "normalize_action_space": True,
}
ODD_AGENTS = {12: {"link_id": "Pump"}, "a.b/c": {"link_id": "Gate"}, "w@1": {"link_id": "Weir"}}
WIDTHS = [4, 5, 3]


def test_ppo_trains_on_every_form_of_env(tmp_path):
    on_loopback(ppo_scene, tmp_path)


def test_mappo_trains_and_resumes(tmp_path):
    on_loopback(mappo_scene, tmp_path)


def test_mappo_samples_on_a_node_that_cannot_see_the_model(tmp_path):
    on_loopback(cluster_scene, tmp_path)


def test_padding_gives_a_pump_and_a_weir_one_space():
    with (
        closing(swmm_gym.SWMMMultiAgentEnv()) as env,
        closing(swmm_gym.SWMMParallelEnv()) as plain,
    ):
        assert env.observation_spaces["gate_1"] == env.observation_spaces["pump_1"]
        padded, own = env.reset(seed=0)[0], plain.reset(seed=0)[0]
    assert padded["gate_1"].tolist() == [*own["gate_1"], 0]
    assert padded["pump_1"].tolist() == own["pump_1"].tolist()


@pytest.fixture
def module():
    """MAPPO's networks for three unlike agents, with no weight left at zero."""
    import torch

    from swmm_gym.training.mappo_module import MappoModule

    module = MappoModule(
        observation_space=gym.spaces.Box(-10, 10, (sum(WIDTHS),)),
        action_space=gym.spaces.Box(-1, 1, (len(WIDTHS),)),
        model_config={"widths": WIDTHS},
    )
    generator = torch.Generator().manual_seed(0)
    for parameter in module.parameters():
        parameter.data.normal_(0, 0.15, generator=generator)
    return module


def rows(count, width):
    import torch

    return torch.randn(count, width, generator=torch.Generator().manual_seed(1))


def test_actor_equals_the_modules_deterministic_action(module):
    observations = rows(200, sum(WIDTHS))
    expected = module.forward_inference({"obs": observations})["actions"].detach().numpy()
    actor = Actor.from_bytes(module.to_actor().to_bytes())
    assert [layers[0][0].shape[1] for layers in actor.networks] == WIDTHS
    assert expected.std(axis=0).min() > 0.05
    np.testing.assert_allclose(actor(observations.numpy()), expected, atol=1e-5)


def test_critic_sees_every_agent_and_an_actor_only_its_own(module):
    from torch.autograd.functional import jacobian

    observation = rows(1, sum(WIDTHS))
    critic = jacobian(lambda x: module.compute_values({"obs": x}), observation)
    actors = jacobian(lambda x: module.policy(x).mean, observation)
    owner = np.repeat(range(len(WIDTHS)), WIDTHS)
    assert (critic != 0).all()
    assert (actors.squeeze() != 0).tolist() == [list(owner == i) for i in range(len(WIDTHS))]


def test_twins_share_storms_and_are_rewarded_against_each_other(model):
    from swmm_gym.training.mappo_envs import StormGroups

    scenario = Scenario.load(model, storms={"duration_h": [1, 2], "drain_h": 1}, flatten=True)
    actions = np.full((8, 3), 1, np.float32)
    actions[0] = 0
    with closing(StormGroups({"scenario": scenario, "num_envs": 8})) as envs:
        envs.reset(seed=0)
        storms, total = set(), np.zeros(8)
        for _ in range(120):
            total += envs.step(actions)[1]
            now = [env.core.storm for env in envs.unwrapped.envs]
            assert now == [now[0]] * 4 + [now[4]] * 4
            storms.update(now)
    assert len(storms) >= 6
    assert total[0] < -100  # all shut floods more than all open
    assert total[1:] == pytest.approx([-total[0] / 3] * 3 + [0] * 4, abs=1e-6)


def test_mappo_refuses_bad_input_before_starting_ray(model):
    on_loopback(refusal_scene, model)


def on_loopback(scene, path):
    """Run one of the functions below in a child process, and end whatever it leaves running."""
    # Ray's sockets need a shorter path than pytest's folders have.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        log = Path(scratch, "log")
        with log.open("w") as output:
            child = subprocess.Popen(
                [ROOT / ".ci/loopback", *SCENE, scene.__name__, path],
                cwd=ROOT,
                env=os.environ | {"TMPDIR": scratch, "RAY_TMPDIR": scratch, "OMP_NUM_THREADS": "1"},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            child.wait(PATIENCE)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            print(log.read_text())
    assert child.returncode == 0


def run_example(name, *args):
    sys.argv = [name, *args]
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def on_runners(algorithm, function):
    return algorithm.env_runner_group.foreach_env_runner(function, local_env_runner=False)


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


def weights_of(actor):
    return flat(array for layers in actor.networks for layer in layers for array in layer)


def assert_updates_shared_policy(algorithm, train):
    before = flat(algorithm.get_module("shared").get_state().values())
    train()
    after = flat(algorithm.get_module("shared").get_state().values())
    assert np.isfinite(after).all()
    assert np.abs(after - before).max() > 1e-5


def ppo_scene(folder):
    import ray
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.tune import register_env

    example = run_example("train_rllib.py", "--steps=0")  # starts Ray
    algorithm = example["build"]("pump_station")
    assert on_runners(algorithm, lambda runner: runner.env.num_envs) == [4, 4]
    assert_updates_shared_policy(algorithm, lambda: example["train"](algorithm, 1))
    algorithm.stop()

    whole = {"inp_file": str(write(folder)), "agents": ODD_AGENTS, **SCALED}
    path = folder / "odd.yaml"
    path.write_text(yaml.safe_dump(whole, sort_keys=False))
    register_env("registered", lambda keys: swmm_gym.make_rllib_env(path, **keys))
    for env, env_config in [
        (swmm_gym.SWMMMultiAgentEnv, whole | {"max_steps": 10}),
        (swmm_gym.SWMMMultiAgentEnv, {"config_path": str(path), "max_steps": 10}),
        ("registered", {"max_steps": 10}),
    ]:
        algorithm = (
            PPOConfig()
            .environment(env, env_config=env_config)
            .env_runners(num_env_runners=0)
            .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *args, **kwargs: "shared")
            .training(train_batch_size_per_learner=64, minibatch_size=64, num_epochs=1)
            .build_algo()
        )
        assert_updates_shared_policy(algorithm, algorithm.train)
        sampled = algorithm.train()["env_runners"]
        assert set(sampled["agent_episode_returns_mean"]) == {"12", "a.b/c", "w@1"}
        assert sampled["episode_len_mean"] == 10
        algorithm.stop()
    ray.shutdown()


def mappo_scene(folder):
    import ray
    import torch

    from swmm_gym.training.mappo import MappoLearner

    def state(checkpoint):
        saved = torch.load(io.BytesIO(checkpoint))
        moments = [x for each in saved["optimizer"]["state"].values() for x in each.values()]
        assert moments
        return flat([*saved["module"].values(), *moments])

    def storms(runner):
        return {env.core.storm for env in runner.env.unwrapped.envs}

    # The example starts a private Ray, and stops it.
    example = run_example("train_mappo.py", "--config=pump_station", "--steps=2000", "--envs=8")
    assert not ray.is_initialized()
    assert not Path.home().joinpath("ray_results").exists()
    first, scenario = example["learner"], example["scenario"]
    trained = weights_of(example["trained"])
    assert np.abs(trained - weights_of(example["untrained"])).max() > 1e-3

    checkpoint = first.checkpoint()
    ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    with closing(MappoLearner(scenario, 0, checkpoint, envs=8)) as resumed:
        algorithm = resumed.algorithm
        assert algorithm.config.seed != first.algorithm.config.seed
        assert np.array_equal(state(resumed.checkpoint()), state(checkpoint))
        assert on_runners(algorithm, lambda runner: runner.env.num_envs) == [4, 4]
        for actor in on_runners(algorithm, lambda runner: runner.module.to_actor()):
            assert np.array_equal(weights_of(actor), trained)

        def learn(progress):
            before = weights_of(resumed.actor())
            assert 1024 <= resumed.iterate(progress) < 1100
            return np.abs(weights_of(resumed.actor()) - before).max()

        assert 0 < learn(progress=1) < learn(progress=0) / 10
        one, other = on_runners(algorithm, storms)
        assert one.isdisjoint(other)
    assert ray.is_initialized()  # it was the caller's

    with pytest.raises(swmm_gym.ConfigError, match=r"lengths \[4, 5\], not \[4, 5, 4\]"):
        MappoLearner(Scenario.load(write(folder), **SCALED), 0, checkpoint)
    with pytest.raises(swmm_gym.ConfigError, match="damaged"):
        MappoLearner(scenario, 0, checkpoint[:-100])
    ray.shutdown()


def refusal_scene(model):
    import ray

    from swmm_gym.training.mappo import MappoLearner

    scaled = Scenario.load(model, **SCALED)
    for message, scenario, keys in [
        ("normalize_action_space", Scenario.load(model), {}),
        ("continuous", Scenario.load(model, action_space={"type": "discrete"}), {}),
        ("fixed norm", Scenario.load(scaled, normalization={"method": "running"}), {}),
        ("multiple of 4", scaled, {"envs": 6}),
        ("damaged", scaled, {"checkpoint": b""}),
        ("damaged", scaled, {"checkpoint": b"not a checkpoint"}),
    ]:
        with pytest.raises(swmm_gym.ConfigError, match=message):
            MappoLearner(scenario, 0, **keys)
    assert not ray.is_initialized()


def scenario_with_files(folder):
    """A model whose steady inflow is in a side file, and whose rain is in a CSV file."""
    (folder / "base.dat").write_text("0 0.0123\n1000 0.0123\n")
    rain = (f"2024-06-{day} 14:{minute},40" for day in (11, 13, 15) for minute in (10, 20, 30))
    (folder / "rain.csv").write_text("\n".join(["time,Gage (mm/h)", *rain]))
    model = write(folder, tanks(extra='Base FILE "base.dat"\n[INFLOWS]\nWell FLOW Base'))
    rain_keys = {"rain_file": folder / "rain.csv", "rain_missing": "dry"}
    return Scenario.load(model, agents=ODD_AGENTS, **rain_keys, **SCALED)


def nodes_scene(note):
    """Run a head with no CPUs and a worker with two, until the standard input closes."""
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for cpus in (0, 2):
        cluster.add_node(num_cpus=cpus, include_dashboard=False, node_ip_address="127.0.0.1")
    write_atomically(note, cluster.address.encode())
    sys.stdin.read()
    cluster.shutdown()


def cluster_scene(folder):
    import pyswmm
    import ray

    from swmm_gym.training.mappo import MappoLearner

    def report(runner):
        env = runner.env.unwrapped.envs[0]
        sampled_until = runner.env.unwrapped.infos[0]["elapsed_time"]
        rain = env.reset(options={"storm": 0})[1]["rainfall_depth"]
        for _ in range(12):
            rain += env.step(np.zeros(3))[4]["rainfall_depth"]
        return {
            "node": ray.get_runtime_context().get_node_id(),
            "files": list(folder.iterdir()),
            "sampled_until": sampled_until,
            "rain": rain,
            "inflow": pyswmm.Nodes(env.core.engine.simulation)["Well"].lateral_inflow,
        }

    scenario = scenario_with_files(folder)
    # The nodes and the driver find this token in the throwaway home folder.
    token = [Path(sys.executable).with_name("ray"), "get-auth-token", "--generate"]
    subprocess.run(token, stdout=subprocess.DEVNULL, check=True)
    hide = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', folder]
    note = Path.home() / "address"
    with subprocess.Popen([*hide, *SCENE, "nodes_scene", note], stdin=subprocess.PIPE) as cluster:
        while not note.exists():
            assert cluster.poll() is None
            time.sleep(0.2)
        address = note.read_text()
        with closing(MappoLearner(scenario, 0, None, address, envs=8)) as learner:
            before = weights_of(learner.actor())
            assert learner.iterate(0) >= 1024
            assert learner.algorithm.env_runner.env is None  # the driver samples nothing
            actor, reports = learner.actor(), on_runners(learner.algorithm, report)
            nodes = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in ray.nodes()}
    assert sorted(nodes.values()) == [0, 2]
    assert len(list(folder.iterdir())) == 3
    assert len(reports) == 2
    for each in reports:
        assert nodes[each["node"]] == 2
        assert each["files"] == []
        assert each["sampled_until"] > 0
        assert each["rain"] == pytest.approx(20, rel=0.01)
        assert each["inflow"] == pytest.approx(0.0123)
    assert np.abs(weights_of(actor) - before).max() > 1e-3
    with make_stack(scenario, flatten=True) as env:
        assert env.action_space.contains(actor(env.reset(seed=0)[0]))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
