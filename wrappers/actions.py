"""Other action spaces than the settings themselves."""

from collections.abc import Mapping
from dataclasses import replace

import gymnasium as gym

from swmm_gym.config.wrapping import DEFAULT_LEVELS
from swmm_gym.env.flat import Outcome
from swmm_gym.wrappers.base import Wrapper


class _Rescale(Wrapper):
    """Maps each agent's outer range evenly onto its own bounds."""

    def _offer(self, low: list[float], high: list[float], discrete: bool) -> None:
        inner = self.actions
        self._ranges = list(zip(low, high, inner.low, inner.high))
        self.set_actions(
            replace(inner, low=tuple(low), high=tuple(high), physical=False, discrete=discrete)
        )

    def step_flat(self, action: list[float]) -> Outcome:
        settings = [
            low + (high - low) * (value - first) / (last - first)
            for value, (first, last, low, high) in zip(action, self._ranges)
        ]
        return self.inner.step_flat(settings)


class DenormalizeAction(_Rescale):
    """Let the policy act in [-1, 1]: -1 is each agent's `low` and 1 its `high`.

    Args:
        env: A stack whose actions are settings.

    Examples:
        >>> env = wrappers.DenormalizeAction(gym.make("SWMM/Ponds-v0"))
        >>> _ = env.reset(seed=0)
        >>> _ = env.step({"north_gate": -1, "south_gate": 0})
        >>> env.unwrapped.engine.targets
        [0.0, 0.5]
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._need_settings()
        self._offer(self._by_agent(-1.0, -1.0), self._by_agent(1.0, 1.0), discrete=False)


class DiscreteAction(_Rescale):
    """Let each agent choose among evenly spaced settings, from its `low` to its `high`.

    An agent with `steps` chooses among those.

    Args:
        env: A stack whose actions are settings.
        n: How many settings a continuous agent has. A mapping gives that by agent, and the rest
            have 11. The default is the config's `action_space.n`.

    Examples:
        >>> env = wrappers.DiscreteAction(gym.make("SWMM/Ponds-v0"), n=5)
        >>> _ = env.reset(seed=0)
        >>> _ = env.step({"north_gate": 1, "south_gate": 4})
        >>> env.unwrapped.engine.targets
        [0.25, 1.0]
    """

    def __init__(self, env: gym.Env, n: int | Mapping[str, int] | None = None) -> None:
        super().__init__(env, n=n)
        self._need_settings()
        settings = self._checked(
            "action_space", None if n is None else {"type": "discrete", "n": n}
        )
        steps = {
            name: agent.steps for name, agent in self.core.engine.agents.items() if agent.steps
        }
        asked = self._by_agent(settings.n, default=DEFAULT_LEVELS)
        levels = {name: steps.get(name, count) for name, count in zip(self.actions.agents, asked)}
        self._check_n_is_used(settings.n, levels)
        self._offer([0] * len(levels), [count - 1 for count in levels.values()], discrete=True)

    def _check_n_is_used(self, n: int | Mapping[str, int], levels: Mapping[str, int]) -> None:
        if isinstance(n, Mapping):
            for name, count in n.items():
                if count != levels[name]:
                    self._misplaced(f"cannot give {name!r} {count} settings: it has its own steps")
        elif levels and n not in (DEFAULT_LEVELS, *levels.values()):
            self._misplaced(f"has no use for n: {n}, as every agent has its own steps")
