"""What distinguishes one run of a model from another."""

from dataclasses import dataclass
from datetime import datetime

from swmm_gym.model.storm import Storm


@dataclass(frozen=True)
class Episode:
    start: datetime
    end: datetime
    storm: Storm | None = None  # begins at `start`; None keeps the model's own rain
    filling: tuple[tuple[str, float], ...] = ()  # storage units' initial share of their depth

    @property
    def seconds(self) -> int:
        return round((self.end - self.start).total_seconds())
