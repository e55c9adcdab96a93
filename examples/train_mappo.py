"""MAPPO: each agent acts on its own observation, and a critic that sees them all teaches it."""

import argparse
from contextlib import closing

from swmm_gym.env.scenario import Scenario
from swmm_gym.policy.actor import Actor
from swmm_gym.stack import make_stack
from swmm_gym.training.mappo import MappoLearner

REWARD_SCALE = 500


def mean_cost(scenario: Scenario, actor: Actor, episodes: int) -> float:
    """Play the first storms of the train split without exploration."""
    total = 0.0
    with make_stack(scenario, flatten=True) as env:
        for storm in range(episodes):
            observation, _ = env.reset(options={"storm": storm})
            while env.unwrapped.running:
                observation, reward, *_ = env.step(actor(observation))
                total -= reward * REWARD_SCALE
    return total / episodes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="combined_sewer")
    parser.add_argument("--steps", type=int, default=300_000)
    parser.add_argument("--envs", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    scenario = Scenario.load(
        args.config,
        normalization={"method": "zscore", "clip": 10, "reward": {"std": REWARD_SCALE}},
        normalize_action_space=True,
    )
    episodes = min(20, scenario.episodes.count("train"))
    with closing(MappoLearner(scenario, args.seed, envs=args.envs)) as learner:
        untrained, steps = learner.actor(), 0
        print(f"untrained: cost {mean_cost(scenario, untrained, episodes):,.0f}")
        while steps < args.steps:
            steps += learner.iterate(progress=steps / args.steps)
        trained = learner.actor()
    print(f"{steps} steps: cost {mean_cost(scenario, trained, episodes):,.0f}")
