"""The network, drawn on a pair of axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from numpy.typing import ArrayLike

from swmm_gym.model.network import Network
from swmm_gym.pictures.layout import positions
from swmm_gym.pictures.style import FAINT, INK, short


class NetworkMap:
    """Draws the links and outfalls, and tells where everything else goes."""

    def __init__(self, axes: Axes, network: Network) -> None:
        self.axes, self.places = axes, positions(network)
        self.points = np.array([self.places[node.id] for node in network.nodes])
        self.scale = float(np.clip(6 / len(self.points) ** 0.5, 0.22, 1))  # smaller marks if many
        drawn = {n.id for n in network.nodes if n.position == self.places[n.id]}
        self.paths = {
            link.id: [
                self.places[link.upstream],
                *(link.vertices if {link.upstream, link.downstream} <= drawn else ()),
                self.places[link.downstream],
            ]
            for link in network.links
        }
        self.links = LineCollection(list(self.paths.values()), colors=FAINT, zorder=1)
        self.links.set_linewidth(1.8 * self.scale**0.5)
        axes.add_collection(self.links)
        outfalls = [self.places[node.id] for node in network.nodes if node.kind == "outfall"]
        self.mark(outfalls, s=70 * self.scale**0.5, marker="v", color=INK)
        axes.margins(0.1)
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_axis_off()

    def mark(self, places: ArrayLike, **style: Any) -> PathCollection:
        x, y = np.reshape(places, (-1, 2)).T
        return self.axes.scatter(x, y, **{"linewidths": 0} | style)

    def middle(self, link: str) -> np.ndarray:
        path = self.paths[link]
        return np.mean([path[(len(path) - 1) // 2], path[len(path) // 2]], axis=0)

    def label(self, text: str, place: tuple[float, float], above: bool = True) -> None:
        self.axes.annotate(
            short(text),
            place,
            (0, 10 if above else -11),
            textcoords="offset points",
            ha="center",
            va="bottom" if above else "top",
            fontsize=8,
            color=INK,
        )
