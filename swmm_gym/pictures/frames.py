"""The running network as a picture: levels, flows, flooding, settings and rain."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.pictures.network_map import NetworkMap
from swmm_gym.pictures.style import FAINT, FLOOD, INK, PALETTE, WATER, house_style, short
from swmm_gym.simulator.readings import Quantity

_SIZE, _DPI = (9.6, 6.4), 100  # 960 by 640 pixels, which video codecs like
_MOST_LABELS, _MOST_BAR_LABELS = 14, 40
_FLOW = LinearSegmentedColormap.from_list("flow", [FAINT, WATER, "#08306b"])
_SETTING = PALETTE[1]


class Frames:
    """Builds the figure once, and updates it for each frame."""

    def __init__(self, engine: SWMMEngine, window: bool) -> None:
        self._engine, self._window = engine, window
        with house_style():
            self._figure = _window_figure() if window else Figure(_SIZE, _DPI)
            if not window:
                FigureCanvasAgg(self._figure)
            mosaic = [["map", "rain"], ["map", "settings"]]
            axes = self._figure.subplot_mosaic(mosaic, width_ratios=(3, 1), height_ratios=(1, 3.5))  # type: ignore[arg-type]
            self._build_map(axes["map"])
            self._build_settings(axes["settings"])
            self._rain_axes = axes["rain"]
            self._rain = self._rain_axes.stairs([0], [0, 1], fill=True, color=WATER)
            self._rain_axes.set(title="Rain, mm/h", xlabel="hours")
            self._title = axes["map"].set_title(" ")
            self._figure.draw_without_rendering()
            self._figure.set_layout_engine("none")  # or the map would jump as tick labels change

    def draw(self) -> np.ndarray | None:
        self._update()
        canvas: Any = self._figure.canvas
        with house_style():
            canvas.draw()
        if self._window:
            canvas.flush_events()
            return None
        return np.asarray(canvas.buffer_rgba())[..., :3].copy()

    def close(self) -> None:
        if self._window:
            from matplotlib import pyplot

            pyplot.close(self._figure)

    def _build_map(self, axes: Axes) -> None:
        network = self._engine.network
        self._map = drawn = NetworkMap(axes, network)
        self._levels = []
        for is_storage, marker, size in ((False, "o", 60), (True, "s", 260)):
            nodes = [n for n in network.nodes if n.kind != "outfall" and n.full_depth]
            nodes = [node for node in nodes if (node.kind == "storage") == is_storage]
            places = [drawn.places[node.id] for node in nodes]
            marks = drawn.mark(places, s=size * drawn.scale, marker=marker, zorder=3)
            marks.set(array=np.zeros(len(nodes)), cmap=colormaps["Blues"], clim=(0, 1))
            marks.set(edgecolor=INK, linewidth=0.6 * drawn.scale)
            self._levels.append((marks, [Quantity("node_filling", node) for node in nodes]))
        self._flooding = drawn.mark(drawn.points, s=0, color=FLOOD, alpha=0.55, zorder=2)
        middles = [drawn.middle(agent.link.id) for agent in self._engine.agents.values()]
        drawn.mark(middles, s=45 * drawn.scale, color=_SETTING, marker="D", zorder=4)
        named = [node for node in network.nodes if node.kind in ("storage", "outfall")]
        for node in named if len(named) <= _MOST_LABELS else []:
            drawn.label(node.id)
        bar = self._figure.colorbar(marks, ax=axes, location="bottom", shrink=0.4, aspect=30, pad=0)
        bar.set_label("filling      ■ storage    ◆ agent    ▼ outfall    red: flooding")

    def _build_settings(self, axes: Axes) -> None:
        names = list(self._engine.agents)
        self._bars = axes.barh(range(len(names)), 0, color=_SETTING)
        axes.set(title="Settings", xlim=(0, 1), ylim=(max(len(names), 8) - 0.5, -0.5), yticks=[])
        if len(names) <= _MOST_BAR_LABELS:
            axes.set_yticks(range(len(names)), [short(name, 16) for name in names], fontsize=8)

    def _update(self) -> None:
        engine, read = self._engine, self._engine.read
        for marks, fillings in self._levels:
            marks.set_array(list(map(read, fillings)))
        flooding = np.array(
            [read(Quantity("node_flooding", node)) for node in engine.network.nodes]
        )
        self._flooding.set_sizes((flooding > 0) * (500 + 1200 * flooding**0.5) * self._map.scale)
        loads = [
            abs(read(Quantity("link_flow", k))) / (k.capacity or 1) for k in engine.network.links
        ]
        self._map.links.set_color(_FLOW(np.sqrt(loads).clip(0, 1)))
        for bar, agent in zip(self._bars, engine.agents.values()):
            bar.set_width(read(Quantity("link_setting", agent.link)))
        rain = engine.rain[None]
        times = np.append(
            rain.times[rain.times < engine.elapsed], [engine.elapsed, engine.elapsed + 1]
        )
        rates = np.diff(rain.depths_at(times.clip(max=engine.elapsed))) / np.diff(times) * 3600
        self._rain.set_data(rates, times / 3600)
        self._rain_axes.set(
            xlim=(0, engine.episode.seconds / 3600), ylim=(0, max(rates.max() * 1.1, 10))
        )
        self._title.set_text(f"{engine.get_current_time()}     flooding {flooding.sum():.2f} m³/s")


def _window_figure() -> Figure:
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=_SIZE, dpi=_DPI)
    if figure.canvas.required_interactive_framework:  # there is a screen
        figure.show()
    return figure
