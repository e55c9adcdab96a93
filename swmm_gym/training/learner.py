"""What the training loop needs from a back end."""

import io
import pickle
from collections.abc import Iterable
from typing import Any, Protocol

from swmm_gym.errors import ConfigError
from swmm_gym.policy.actor import Actor


class Learner(Protocol):
    """Built as `Learner(scenario, seed, checkpoint)`, where `checkpoint` may be None.

    The scenario's stack has observations and rewards of about unit size, and actions in [-1, 1].
    """

    def iterate(self, progress: float) -> int:
        """Gather and learn from one batch, `progress` of the way through the budget.

        Return how many env steps that took.
        """

    def actor(self) -> Actor:
        """Return the present policy, without its exploration."""

    def checkpoint(self) -> bytes:
        """Return all that is needed to resume."""

    def close(self) -> None: ...


def read_checkpoint(checkpoint: bytes, keys: Iterable[str]) -> dict[str, Any]:
    import torch

    try:
        saved = torch.load(io.BytesIO(checkpoint), weights_only=True)  # runs no code from it
        return {key: saved[key] for key in keys}
    except (pickle.UnpicklingError, EOFError, LookupError, RuntimeError, TypeError, ValueError):
        raise ConfigError("the checkpoint is damaged, or is from another back end") from None
