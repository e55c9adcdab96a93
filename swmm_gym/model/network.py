"""The nodes, links and gages of a model, in SI."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from swmm_gym.errors import ConfigError, unknown
from swmm_gym.model.inp import fold

Point = tuple[float, float]


@dataclass(frozen=True)
class Node:
    id: str
    index: int
    kind: str  # junction, outfall, storage or divider
    invert: float
    full_depth: float
    full_volume: float  # 0 unless a storage unit
    ponds: bool
    position: Point | None
    wet_well_volume: float = 0.0  # what a type 1 pump's curve gives to a junction
    under_inlet: bool = False  # what overflows here goes back to the street, and is no flooding
    admits_backflow: bool = False  # an outfall through which water can come in

    def checked_depth(self, depth: float, where: str) -> float:
        """Refuse a depth that the node cannot reach but that would fit as an elevation."""
        if 2 * self.full_depth < self.invert <= depth <= self.invert + 2 * self.full_depth:
            raise ConfigError(
                f"{where}: {depth:g} m looks like an elevation; give the depth above the invert "
                f"of {self.id!r}, which is at {self.invert:g} m"
            )
        return depth


@dataclass(frozen=True)
class Link:
    id: str
    index: int
    kind: str  # conduit, pump, orifice, weir or outlet
    upstream: str
    downstream: str
    full_depth: float
    capacity: float  # m³/s; a rough figure for anything but a conduit
    close_time: float  # s that an orifice takes from open to shut
    vertices: tuple[Point, ...]
    subtype: str = ""  # a pump's curve, such as PUMP3, or a weir's type, such as ROADWAY


@dataclass(frozen=True)
class Gage:
    id: str
    share: float  # of the area that drains to the network


@dataclass(frozen=True)
class Pollutant:
    id: str
    index: int
    unit: str  # MG/L, UG/L or #/L


def loosely(name: str) -> str:
    """Return what two spellings share if they differ only in case or in how accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()


class _Named(Protocol):
    @property
    def id(self) -> str: ...


T = TypeVar("T", bound=_Named)


class Catalog(Generic[T]):
    """Elements in the model's order, found by id in any letter case, as SWMM finds them."""

    def __init__(self, what: str, elements: Iterable[T], advice: str = "") -> None:
        self._what, self._advice = what, advice
        self._by_id: Mapping[bytes, T] = {fold(element.id): element for element in elements}

    def __iter__(self) -> Iterator[T]:
        return iter(self._by_id.values())

    def __len__(self) -> int:
        return len(self._by_id)

    def find(self, name: str, where: str = "") -> T:
        """Return an element, or raise with the nearest ids; `where` names the config key."""
        if element := self._by_id.get(fold(str(name))):
            return element
        ids = [element.id for element in self]
        alike = [each for each in ids if loosely(each) == loosely(str(name))]
        if len(alike) == 1:
            return self._by_id[fold(alike[0])]
        problem = unknown(self._what, name, ids) + self._advice
        raise ConfigError(f"{where}: {problem}" if where else problem)


@dataclass(frozen=True, eq=False)
class Network:
    nodes: Catalog[Node]
    links: Catalog[Link]
    gages: Catalog[Gage]
    pollutants: Catalog[Pollutant]
    routing_step: float  # s; the longest, if it varies
    step_varies: bool
    is_dynamic: bool  # whether it is routed by the dynamic wave
    least_area: float  # m² of water surface that the solver gives to any node
    withdraws: bool  # whether an inflow can be negative

    def neighbours(self) -> dict[str, list[str]]:
        """Return the nodes one link away from each node, upstream or down."""
        near: dict[str, list[str]] = {node.id: [] for node in self.nodes}
        for link in self.links:
            near[link.upstream].append(link.downstream)
            near[link.downstream].append(link.upstream)
        return near
