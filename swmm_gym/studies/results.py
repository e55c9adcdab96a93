"""What `evaluate` returns."""

import os
from pathlib import Path

from swmm_gym.files import write_atomically
from swmm_gym.studies.comparison import Comparison


class Results(Comparison):
    """The policies' episodes, with their statistics, files and report. `evaluate` makes it.

    Attributes:
        scenario: What was played.
        asked: The names of the policies asked for. `model` is played even if it is not one.
        controllers: Each policy's `Controller`, by name.
        played: Each policy's episodes, by name.
        storms: The numbers of the storms that every policy met.
        seeds: The seed of each storm.
        tuning_episodes: The budget for tuning, or 0 if no policy had anything to tune.

    Examples:
        >>> results = swmm_gym.evaluate("ponds", "open", 3, workers=1, progress=False)
        >>> results.values("open", "flooding_volume").shape, results.caveats
        ((3,), [])
        >>> list(results.change("open", "excess_volume"))
        ['mean', 'low', 'high']
        >>> results.summary("open")["verdicts"] == results.verdicts("open")
        True
        >>> len(results.to_frame()), results.to_dict()["storms"]
        (3, [0, 1, 2])
        >>> results.to_json("results.json")
        >>> results.to_html("report.html")
    """

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report to `path`, as one self-contained file."""
        from swmm_gym.studies.report import render_report  # loads matplotlib

        write_atomically(Path(path), render_report(self).encode())
