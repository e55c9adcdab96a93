"""A model that is ready to run."""

from dataclasses import dataclass

from swmm_gym.model.episode import Episode
from swmm_gym.model.network import Network
from swmm_gym.model.source import Source


@dataclass(frozen=True, eq=False)
class Model:
    """A checked model. It is immutable, so envs share it, and it pickles with all its files."""

    source: Source
    network: Network

    @property
    def own_episode(self) -> Episode:
        return Episode(self.source.start, self.source.end)
