"""Progress bars."""

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


def progress_bars(show: bool = True) -> Progress:
    """Return bars that go to the terminal's error stream and vanish when done."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    return Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (show and console.is_terminal),
    )
