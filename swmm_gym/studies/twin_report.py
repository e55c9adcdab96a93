"""A check of the twin as tables, and as a page with plots."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from swmm_gym.pictures.style import INK, colour, house_style, short
from swmm_gym.studies.page import embedded, render_page
from swmm_gym.studies.table import number
from swmm_gym.studies.twin_check import LEVEL_TOLERANCE, VOLUME_TOLERANCE, Pair, TwinCheck
from swmm_gym.studies.twin_plays import PairedPlay

_NODES_DRAWN = 4


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


def summary(check: TwinCheck) -> list[str]:
    decisions = sum(len(play.swmm.hours) for play in check.plays)
    swmm_ms = sum(play.swmm.cpu_seconds for play in check.plays) * 1000 / decisions
    speed = f"It runs at {number(check.speed_up)} times the speed of SWMM"
    return [check.verdict, f"{speed}, which takes {number(swmm_ms)} ms a decision."]


def tables(check: TwinCheck) -> list[Table]:
    plays = [
        [
            _name(play),
            f"{play.volume_error:.1%}",
            f"{play.swmm.continuity_error:.1%}",
            f"{check.level_error_of(play) * 100:.1f}",
            ("agrees" if check.is_within_tolerance(play) else "differs")
            if check.is_judged(play)
            else "not judged",
        ]
        for play in check.plays
    ]
    nodes = [[name, f"{error * 100:.1f}"] for name, error in check.worst_nodes.items()]
    found = [
        Table(["play", "volumes differ", "SWMM's own error", "levels differ, cm", ""], plays),
        _paired("mean cost", {term: pair for term, pair in check.costs.items() if any(pair)}),
        _paired("worst outfalls, m³", check.worst_outfalls),
        _paired("worst flooding, m³", check.worst_flooding),
        Table(["worst nodes", "depths differ, cm"], nodes),
    ]
    return [table for table in found if table.rows]


def render_twin_report(check: TwinCheck) -> str:
    worst = max(check.plays, key=lambda play: play.volume_error)
    with house_style():
        figures = {"flows": embedded(_flows(check)), "depths": embedded(_depths(check, worst))}
    return render_page(
        "twin_report.html.jinja",
        model=check.scenario.config.inp_file.name,
        summary=summary(check),
        tables=tables(check),
        figures=figures,
        worst=_name(worst),
        volume_tolerance=f"{VOLUME_TOLERANCE:.0%}",
        level_tolerance=f"{LEVEL_TOLERANCE * 100:.0f}",
    )


def _name(play: PairedPlay) -> str:
    return f"storm {play.storm}, {'own control' if play.own_control else 'random settings'}"


def _paired(heading: str, pairs: dict[str, Pair]) -> Table:
    rows = [
        [name, number(swmm), number(twin), f"{twin / swmm - 1:+z.1%}" if swmm else ""]
        for name, (swmm, twin) in pairs.items()
    ]
    return Table([heading, "SWMM", "twin", "difference"], rows)


def _flows(check: TwinCheck) -> Figure:
    plays = sorted(check.plays, key=lambda play: -play.volume_error)[:2]
    figure = Figure((10, 4.6))
    for (top, bottom), play in zip(
        figure.subplots(2, len(plays), squeeze=False, sharex="col").T, plays
    ):
        _draw(top, f"Outflow, m³/s: {_name(play)}", play, play.swmm.outflow, play.twin.outflow)
        _draw(bottom, "Flooding, m³/s", play, play.swmm.flooding, play.twin.flooding)
        bottom.set_xlabel("hours")
    figure.legend(*top.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _depths(check: TwinCheck, play: PairedPlay) -> Figure:
    nodes = list(check.scenario.model.network.nodes)
    worst = np.argsort(-play.level_errors, kind="stable")[:_NODES_DRAWN]
    figure = Figure((10, 2.6))
    for axes, index in zip(figure.subplots(1, len(worst), squeeze=False)[0], worst):
        _draw(
            axes,
            f"{short(nodes[index].id)}, m",
            play,
            play.swmm.depths[:, index],
            play.twin.depths[:, index],
        )
        axes.set_xlabel("hours")
    return figure


def _draw(axes: Axes, title: str, play: PairedPlay, swmm: np.ndarray, twin: np.ndarray) -> None:
    axes.plot(play.swmm.hours, swmm, color=INK, linewidth=1.6, label="SWMM")
    axes.plot(play.twin.hours, twin, color=colour(1), linewidth=1.2, label="twin")
    axes.set_title(title)
