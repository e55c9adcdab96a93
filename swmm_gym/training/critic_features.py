"""What a critic may know and an actor may not: the rain to come, and the time that is left.

Most of a return is the storm's doing. A critic that knows the storm can tell that apart from the
effect of an action, and it is only used in training.
"""

import numpy as np

from swmm_gym.env.core import SWMMEnv
from swmm_gym.model.episode import Episode

_LEADS = np.array([0, 0.25, 0.5, 1, 2, 4, 1e6]) * 3600
_MOST_GAGES = 4
_USUAL_DEPTH = 3.0  # mm in one window
_USUAL_TIME = 6 * 3600


class CriticFeatures:
    def __init__(self, core: SWMMEnv) -> None:
        self._core = core
        self._episode: Episode | None = None
        gages = sorted(core.engine.network.gages, key=lambda gage: -gage.share)
        several = [gage.id for gage in gages[:_MOST_GAGES] if 0 < gage.share < 1]
        self._gages = several if 0 < len(several) == sum(g.share > 0 for g in gages) else [None]
        self.size = len(self._gages) * (len(_LEADS) - 1) + 1

    def read(self) -> np.ndarray:
        engine, step = self._core.engine, self._core.step_seconds
        if engine.episode is not self._episode:
            self._episode = engine.episode
            times = np.arange(0, engine.episode.seconds + step, step)[:, None]
            rain = [np.diff(engine.rain[gage].depths_at(times + _LEADS)) for gage in self._gages]
            left = np.log1p((engine.episode.seconds - times).clip(0) / _USUAL_TIME * 3)
            self._table = np.hstack(
                [np.log1p(np.hstack(rain).clip(0) / _USUAL_DEPTH) * 2 - 0.5, left - 1],
                dtype=np.float32,
            )
        return self._table[engine.elapsed // step]
