"""A rain record at a glance: its running depth with gaps, its years and its largest events."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from swmm_gym.files import write_atomically
from swmm_gym.model.storm import Storm
from swmm_gym.pictures.style import FLOOD, colour, house_style, png, short
from swmm_gym.records.grid import Record
from swmm_gym.storms.recorded import unmeasured
from swmm_gym.storms.summary import event_depth, largest, yearly_depths

_FIRST_COLOUR = 4  # blue


def save_rain_plot(record: Record, events: Sequence[Storm], columns: list[int], path: Path) -> None:
    """Write a PNG. `columns` gives the record's column for each column of the events."""
    biggest = largest(events, 3)
    with house_style():
        figure = Figure((9, 6 if biggest else 3.2))
        top, *bottom = figure.subfigures(2 if biggest else 1, squeeze=False).ravel()
        running, years = top.subplots(1, 2, width_ratios=[2, 1])
        _draw_running_depth(running, record)
        _draw_years(years, record)
        for place, event in enumerate(biggest, start=1):
            _draw_event(bottom[0].add_subplot(1, len(biggest), place), event, columns)
        write_atomically(path, png(figure))


def _draw_running_depth(axes: Axes, record: Record) -> None:
    starts = record.rain.index.to_numpy()
    # The depth rises through each wet interval, and is level between them.
    corners = np.column_stack([starts, starts + record.interval]).ravel()
    times = np.r_[record.period[0], corners, record.period[1]].astype("datetime64[s]")
    handles: list[Artist] = []
    for number, (_, depths) in enumerate(record.depths.fillna(0.0).items()):
        totals = np.r_[0.0, depths.cumsum()].repeat(2)
        handles += axes.plot(times, totals, color=colour(_FIRST_COLOUR + number))
    labels = [short(name) for name in record.rain.columns]
    if len(gaps := unmeasured(record).astype("datetime64[s]")):
        spans = [(start, end - start) for start, end in gaps]
        full_height = axes.get_xaxis_transform()
        handles.insert(
            0, axes.broken_barh(spans, (0, 1), color=FLOOD, alpha=0.2, transform=full_height)
        )
        labels.insert(0, "not measured")
    axes.legend(handles[:8], labels[:8], loc="upper left")
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    axes.set(title="Rain so far, mm")


def _draw_years(axes: Axes, record: Record) -> None:
    totals = yearly_depths(record)
    width = 0.8 / totals.shape[1]
    for number, (_, depths) in enumerate(totals.items()):
        middles = totals.index - 0.4 + width * (number + 0.5)
        axes.bar(middles, depths, width, color=colour(_FIRST_COLOUR + number))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.set(title="Each year, mm")


def _draw_event(axes: Axes, event: Storm, columns: list[int]) -> None:
    hours = np.arange(len(event.values) + 1) * event.interval / 3600
    for number, depths in dict(zip(columns, event.depths.T)).items():
        axes.stairs(depths * 3600 / event.interval, hours, color=colour(_FIRST_COLOUR + number))
    title = f"{event.recorded_at:%Y-%m-%d %H:%M}, {event_depth(event):,.1f} mm"
    axes.set(title=title, xlabel="hours", ylabel="mm/h")
