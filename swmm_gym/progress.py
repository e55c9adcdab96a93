"""Progress on the error stream: bars on a terminal, and plain lines into a pipe or a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from rich.console import Console
from rich.progress import Progress, Task, TaskID, TimeElapsedColumn

T = TypeVar("T")
ShowShare = Callable[[float], None]  # is told how much of some work is done, from 0 to 1
_POLL_SECONDS = 0.25
_LEFT = "left"  # the last word of a line that holds an estimate


def progress_bars(show: bool = True) -> Progress:
    """Return a display of tasks, to use in a `with` block.

    On a terminal it has bars that vanish when done. Elsewhere it prints `ProgressLines`.
    """
    console = Console(stderr=True)
    if show and not console.is_interactive:
        return ProgressLines()
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not show
    )


def show_nothing(share: float) -> None:
    """The `ShowShare` for work that nobody watches."""


@contextmanager
def shown_task(bars: Progress, description: str) -> Iterator[ShowShare]:
    """Show a task while the block runs. Its length is unknown until it is told a share."""
    task = bars.add_task(description, total=None)
    try:
        yield lambda share: bars.update(task, completed=share, total=1)
    finally:
        bars.remove_task(task)


@contextmanager
def followed(bars: Progress, task: TaskID, share_done: Callable[[], float]) -> Iterator[None]:
    """Keep a task at a share that grows by itself, such as that of a time, while the block runs."""
    stopped = threading.Event()

    def follow() -> None:
        while not stopped.wait(_POLL_SECONDS):
            bars.update(task, completed=share_done())

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        stopped.set()
        follower.join()


def show_part(show: ShowShare, start: float, size: float) -> ShowShare:
    """Return the `ShowShare` for a part of the work, given as shares of the whole."""
    return lambda share: show(start + size * share)


def results_in_order(futures: Iterable[Future[T]], poll: Callable[[], None]) -> Iterator[T]:
    """Yield the futures' results, and call `poll` often meanwhile and once after each."""
    for future in futures:
        while not wait([future], _POLL_SECONDS).done:
            poll()
        poll()
        yield future.result()


class _Sample(NamedTuple):
    time: float  # s
    completed: float


class ProgressLines(Progress):
    """Prints a line for each running task now and then, from a thread of its own.

    Args:
        first_after: The seconds before the first line. Work that ends sooner prints nothing.
        period: The seconds between later lines. During the first period, they come every
            `first_after` until one has held an estimate.
        clock: Gives the time in seconds.
    """

    def __init__(
        self,
        first_after: float = 5,
        period: float = 20,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        # Without `auto_refresh`, `track` counts its items even though no bar is drawn.
        super().__init__(console=Console(stderr=True), auto_refresh=False, disable=True)
        self.get_time, self._first_after, self._period = clock, first_after, period
        # The pace is measured from a task's first progress, so that a slow start does not count.
        self._first_progress: dict[TaskID, _Sample] = {}
        self._stopped = threading.Event()
        self._printer: threading.Thread | None = None

    def start(self) -> None:
        if not self._printer:
            self._stopped.clear()
            self._printer = threading.Thread(target=self._print_until_stopped, daemon=True)
            self._printer.start()

    def stop(self) -> None:
        if self._printer:
            self._stopped.set()
            self._printer.join()
            self._printer = None

    def update(self, task_id: TaskID, **changes: Any) -> None:
        with self._lock:
            task = self._tasks[task_id]
            before = task.completed
            super().update(task_id, **changes)
            began_anew = task.completed < before
            if began_anew or (task.completed > 0 and task_id not in self._first_progress):
                self._first_progress[task_id] = _Sample(self.get_time(), task.completed)

    def lines(self) -> list[str]:
        """Describe the unfinished tasks; or the last one, if the work goes on after all."""
        with self._lock:
            visible = [task for task in self.tasks if task.visible]
            running = [task for task in visible if task.percentage < 100]
            return [self._line(task) for task in running or visible[-1:]]

    def _print_until_stopped(self) -> None:
        delay, waited, has_estimated = self._first_after, 0.0, False
        with suppress(OSError):  # the pipe's reader has gone, which need not end the work
            while not self._stopped.wait(delay):
                for line in self.lines():
                    has_estimated |= line.endswith(_LEFT)
                    print(line, file=sys.stderr, flush=True)
                waited += delay
                if has_estimated or waited >= self._period:
                    delay = self._period

    def _line(self, task: Task) -> str:
        parts = [f"{int(task.percentage)}% done"] if task.total else []
        parts.append(f"{_clock_time(task.elapsed or 0)} so far")
        if (seconds_left := self._seconds_left(task)) is not None:
            parts.append(f"about {_clock_time(seconds_left)} {_LEFT}")
        return f"{task.description}: {', '.join(parts)}"

    def _seconds_left(self, task: Task) -> float | None:
        if not task.total or not 0 < task.completed < task.total:
            return None
        first = self._first_progress.get(task.id)
        if first and task.completed > first.completed:
            seconds, done = self.get_time() - first.time, task.completed - first.completed
        else:
            seconds, done = task.elapsed or 0, task.completed
        return (task.total - task.completed) * seconds / done


def _clock_time(seconds: float) -> str:
    """Write a duration as the bars do, such as 0:02:30."""
    return str(timedelta(seconds=round(min(seconds, 1e9))))
