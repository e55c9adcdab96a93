"""Sharing out a training's budget."""

import math
import time

from swmm_gym.policy.manifest import Manifest

_SPARE_SECONDS, _SPARE_SHARE = 3.0, 0.01  # for starting, for a last step that overruns, and to save
_MOST_RESERVED = 0.35  # of the time, for SWMM's final judgement


class Clock:
    """Without a limit in minutes every allowance is infinite, so that the run is reproducible."""

    def __init__(self, manifest: Manifest, began: float) -> None:
        assert manifest.budget
        self._manifest, self._steps = manifest, manifest.budget.steps
        self._zero = began - manifest.seconds  # a resumed run has spent some already
        seconds = (manifest.budget.minutes or math.inf) * 60
        self._limit = seconds * (1 - _SPARE_SHARE) - min(_SPARE_SECONDS, seconds / 5)
        self._learning_from, self._learning_to = 0.0, self._limit
        self._has_ended = False
        self.validating = 0.0  # s that the next validation may take

    @property
    def spent(self) -> float:
        return time.monotonic() - self._zero

    @property
    def left(self) -> float:
        return self._limit - self.spent

    @property
    def left_to_learn(self) -> float:
        return self._learning_to - self.spent

    @property
    def progress(self) -> float:
        """The share of learning that is done, in time or in steps."""
        if self._has_ended:
            return 1.0
        span = max(self._learning_to - self._learning_from, 1e-3)
        by_steps = self._manifest.steps / self._steps if self._steps else 0
        return max((self.spent - self._learning_from) / span, by_steps)

    @property
    def share_spent(self) -> float:
        """Of the whole budget, for the display."""
        by_steps = self._manifest.steps / self._steps if self._steps else 0
        return min(max(self.spent / self._limit, by_steps), 1)

    def share(self, share: float) -> float:
        """Return the seconds in a share of the whole time, as far as they are left."""
        return min(share * self._limit, self.left)

    def tick(self) -> None:
        self._manifest.seconds = self.spent

    def begin_learning(self, reserve: float) -> None:
        """`reserve` is what the final judgement would like."""
        self._learning_from = 0.0 if self._manifest.curve else self.spent
        if self._limit < math.inf:
            self._learning_to = self._limit - min(1.5 * reserve + 1, _MOST_RESERVED * self._limit)
            self.validating = 0.1 * self.left_to_learn  # a guess, until one has been timed

    def note_validation(self, seconds: float) -> None:
        if self._limit < math.inf:
            self.validating = 1.3 * seconds

    def end_learning(self) -> None:
        self._has_ended = True
