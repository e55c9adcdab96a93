"""The report's figures."""

import math
from collections import Counter

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from swmm_gym.controllers.registry import REFERENCE
from swmm_gym.engine.agents import find_agents
from swmm_gym.pictures.network_map import NetworkMap
from swmm_gym.pictures.style import FLOOD, INK, WATER, colour, short
from swmm_gym.studies.comparison import Comparison
from swmm_gym.studies.statistics import mean_with_interval

WIDTH = 10
MOST_AGENTS = 6


def comparison(results: Comparison) -> Figure:
    """Each policy's change against the reference: the mean, its interval and every storm."""
    policies = [name for name in results.played if name != REFERENCE] or [REFERENCE]
    panels = {"return": "Return (higher is better)", "flooding_volume": "Flooding, m³"}
    panels |= {"overflow_volume": "Overflow, m³", "excess_volume": "Flow above limits, m³"}
    panels |= {"peak_outflow": "Peak outflow, m³/s", "pump_energy": "Energy, kWh"}
    shown = [x for x in panels if any(results.values(p, x).any() for p in results.played)][:3]
    panels["final_storage"] = "Held at the end, m³"
    shown.append("final_storage")
    figure = Figure((WIDTH, 0.9 + 0.42 * len(policies)))
    all_axes = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for axes, indicator in zip(all_axes, shown):
        axes.axvline(0, color=colour(0), linewidth=1)
        for row, policy in enumerate(policies):
            changes = results.values(policy, indicator) - results.values(REFERENCE, indicator)
            tint, figures = colour(list(results.played).index(policy)), mean_with_interval(changes)
            axes.barh(row, figures.mean, 0.6, color=tint)
            axes.plot(changes, np.full(len(changes), row), ".", color=INK, alpha=0.3, markersize=4)
            if figures.low is not None:
                axes.plot([figures.low, figures.high], [row, row], "|-", color=INK)
        axes.set_title(panels[indicator])
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axes.locator_params("x", nbins=5)
    all_axes[0].set_yticks(range(len(policies)), map(short, policies))
    all_axes[0].invert_yaxis()
    return figure


def hydrographs(results: Comparison, storm: int) -> Figure:
    """One storm: the whole system in the first row, then a row for each of the busiest agents."""
    played = {name: episodes[storm] for name, episodes in results.played.items()}
    agents = list(find_agents(results.scenario.config, results.scenario.model.network).values())
    # The agents whose water level depends most on the policy.
    depths = np.array([episode.depths for episode in played.values()])
    busiest = sorted(np.argsort(-np.ptp(depths, axis=0).mean(axis=0))[:MOST_AGENTS])
    figure = Figure((WIDTH, 0.7 + 1.7 * (1 + len(busiest))))
    grid = figure.subplots(1 + len(busiest), 3, sharex=True, squeeze=False)
    reference = played[REFERENCE]
    grid[0, 0].fill_between(reference.hours, reference.rain, step="pre", color=WATER, linewidth=0)
    for axes, title in zip(grid[0], ("Rain, mm/h", "Outflow, m³/s", "Flooding and overflow, m³/s")):
        axes.set_title(title)
    lines = []
    for number, (name, episode) in enumerate(played.items()):
        # Erratic settings are noise that would hide the other lines.
        style = {"color": colour(number), "linewidth": 1.2}
        style |= (
            {"alpha": 0.45, "linewidth": 0.6, "zorder": 1}
            if results.controllers[name].erratic
            else {}
        )
        lines += grid[0, 1].plot(episode.hours, episode.outflow, **style)
        grid[0, 2].plot(episode.hours, episode.spill, **style)
        for row, i in zip(grid[1:], busiest):
            row[0].plot(episode.hours, episode.depths[:, i], **style)
            row[1].step(episode.hours, episode.settings[:, i], **style)
            row[2].plot(episode.hours, episode.flows[:, i], **style)
    for row, i in zip(grid[1:], busiest):
        name = short(agents[i].name)
        for axes, what in zip(row, ("depth upstream, m", "setting", "flow, m³/s")):
            axes.set_title(f"{name}: {what}")
    for axes in grid[-1]:
        axes.set_xlabel("hours")
    figure.legend(lines, map(short, played), loc="outside upper center", ncols=min(len(lines), 6))
    return figure


def mean_flooding(results: Comparison) -> dict[str, dict[str, float]]:
    """Return each policy's mean flooded volume by node, largest first."""
    means = {}
    for policy, episodes in results.played.items():
        total: Counter[str] = sum((Counter(episode.flooded) for episode in episodes), Counter())
        means[policy] = {node: volume / len(episodes) for node, volume in total.most_common()}
    return means


def flood_maps(results: Comparison) -> Figure:
    """A map for each policy. A circle's area is the node's mean flooded volume, on one scale."""
    flooding = mean_flooding(results)
    largest = max((volume for nodes in flooding.values() for volume in nodes.values()), default=1)
    columns = min(len(flooding), 3)
    rows = math.ceil(len(flooding) / columns)
    figure = Figure((WIDTH, 2.9 * rows))
    for number, (policy, nodes) in enumerate(flooding.items(), start=1):
        axes = figure.add_subplot(rows, columns, number)
        drawn = NetworkMap(axes, results.scenario.model.network)
        drawn.mark(drawn.points, s=12 * drawn.scale**2, color=INK)
        areas = np.array(list(nodes.values())) / largest * 700 * drawn.scale**0.5
        drawn.mark([drawn.places[node] for node in nodes], s=areas, color=FLOOD, alpha=0.6)
        for node in list(nodes)[: 3 if drawn.scale == 1 else 1]:
            drawn.label(node)
        axes.set_title(f"{short(policy)}: {sum(nodes.values()):,.0f} m³")
    return figure
