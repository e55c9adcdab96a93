"""Learning curves beside the baselines."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from swmm_gym.files import write_atomically
from swmm_gym.pictures.style import INK, colour, house_style, png
from swmm_gym.policy.manifest import Manifest


def draw_curves(axes: Axes, manifests: Sequence[Manifest], baselines: Mapping[str, float]) -> None:
    """Draw each run's validation cost, and the baselines'."""
    for number, (name, score) in enumerate(baselines.items()):
        label = manifests[0].label(name)
        axes.axhline(-score, color=colour(number), linestyle="--", linewidth=1.2, label=label)
    for number, manifest in enumerate(manifests):
        steps = [point.steps / 1000 for point in manifest.curve]
        costs = [-point.return_ for point in manifest.curve]
        axes.plot(steps, costs, ".-", color=INK, linewidth=1, label=None if number else "learned")
    axes.set(xlabel="thousand steps", ylabel="cost on validation storms")


def save_learning_curve(manifest: Manifest, path: Path) -> None:
    with house_style():
        figure = Figure((6.5, 3.6))
        draw_curves(figure.add_subplot(), [manifest], manifest.baselines)
        figure.legend(loc="outside right upper")
        write_atomically(path, png(figure))
