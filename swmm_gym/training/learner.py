"""What the training loop needs from a back end."""

import io
import pickle
from collections.abc import Iterable
from typing import Any, Protocol

from swmm_gym.errors import ConfigError
from swmm_gym.policy.actor import Actor
from swmm_gym.policy.rules import LevelRules


class Learner(Protocol):
    """What `train` needs from a learning algorithm. Any class with these methods will do.

    It is built as `Learner(scenario, seed, checkpoint)`, where the checkpoint is None in a new run.
    The scenario's stack is flat, with observations and rewards of about unit size, and actions in
    [-1, 1].

    Examples:
        This one offers ever wider constant settings, and leaves the choice to validation:

        >>> class Sweep:
        ...     def __init__(self, scenario, seed, checkpoint):
        ...         with gym.make("SWMM/Custom-v0", config=scenario) as env:
        ...             self.shape = (*env.action_space.shape, *env.observation_space.shape)
        ...         self.action = float(checkpoint or -1)
        ...
        ...     def iterate(self, progress):
        ...         self.action = 2 * progress - 1
        ...         return 1
        ...
        ...     def actor(self):
        ...         biases = np.full(self.shape[0], self.action)
        ...         return swmm_gym.Actor([[(np.zeros(self.shape), biases)]])
        ...
        ...     def checkpoint(self):
        ...         return str(self.action).encode()
        ...
        ...     def close(self):
        ...         pass
        >>> learner = Sweep(swmm_gym.Scenario.load("ponds", flatten=True), 0, None)
        >>> learner.iterate(0.75), learner.actor()(np.zeros(8)).tolist()
        (1, [0.5, 0.5])
    """

    def iterate(self, progress: float) -> int:
        """Gather and learn from one batch, and return how many env steps that took.

        Args:
            progress: The share of the budget that is spent, from 0 to 1.
        """

    def actor(self) -> Actor | LevelRules:
        """Return the present policy, without its exploration."""

    def checkpoint(self) -> bytes:
        """Return all that is needed to resume."""

    def close(self) -> None:
        """Free the envs and any processes."""


def read_checkpoint(checkpoint: bytes, keys: Iterable[str]) -> dict[str, Any]:
    import torch

    try:
        saved = torch.load(io.BytesIO(checkpoint), weights_only=True)  # runs no code from it
        return {key: saved[key] for key in keys}
    except (pickle.UnpicklingError, EOFError, LookupError, RuntimeError, TypeError, ValueError):
        raise ConfigError("the checkpoint is damaged, or is from another back end") from None
