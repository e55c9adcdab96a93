"""What `evaluate` returns."""

import os
from pathlib import Path

from swmm_gym.files import write_atomically
from swmm_gym.studies.comparison import Comparison


class Results(Comparison):
    """The policies' episodes, with their statistics, files and report."""

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one self-contained file."""
        from swmm_gym.studies.report import render_report  # loads matplotlib

        write_atomically(Path(path), render_report(self).encode())
