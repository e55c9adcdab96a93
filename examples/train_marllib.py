"""Train MAPPO with MARLlib, on Python 3.9. Put marllib_client.py beside this file first."""

import argparse
from pathlib import Path

from marllib import marl
from marllib_client import register_with_marllib

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="pump_station", help=".yaml, .inp or a bundled name")
    parser.add_argument("--python", help="a Python that has swmm_gym (default: $SWMM_GYM_PYTHON)")
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--out", type=Path, default="runs", help="folder for logs and checkpoints")
    args = parser.parse_args()

    name = register_with_marllib(
        args.config,
        args.python,
        normalization={"method": "zscore", "reward": {"std": 100}},
        normalize_action_space=True,
    )
    env = marl.make_env(environment_name=name, map_name=Path(args.config).stem)
    mappo = marl.algos.mappo(hyperparam_source="common", batch_episode=4)
    model = marl.build_model(env, mappo, {"core_arch": "mlp", "encode_layer": "64-64"})
    mappo.fit(
        env,
        model,
        stop={"training_iteration": args.iterations},
        share_policy="all",
        num_gpus=0,
        num_workers=args.workers,
        checkpoint_freq=1,
        local_dir=str(args.out.resolve()),
    )
