"""Threads that share out numbered jobs, with far less overhead a round than an executor."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from queue import SimpleQueue

Round = tuple[Callable[[int], None], Iterator[int], dict[int, BaseException], threading.Lock]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Crew:
    """The calling thread works too, so `size` threads need only `size - 1` helpers."""

    def __init__(self, size: int) -> None:
        self._helpers = size - 1
        self._pid = 0
        self._busy: list[threading.Lock] = []

    def run(self, job: Callable[[int], None], count: int) -> dict[int, BaseException]:
        """Run job(0) to job(count - 1), and return what any of them raised."""
        if self._pid != os.getpid():  # threads do not survive a fork
            self._hire()
        self.wait()
        numbers, errors = iter(range(count)), {}  # taking from a range is atomic
        for _ in range(self._helpers):
            done = threading.Lock()
            done.acquire()
            self._rounds.put((job, numbers, errors, done))
            self._busy.append(done)
        try:
            _work(job, numbers, errors)
        finally:
            self.wait()
        return errors

    def wait(self) -> None:
        """Return once no helper is inside a solver, even if an earlier wait was interrupted."""
        while self._busy:
            with self._busy[-1]:
                self._busy.pop()

    def dismiss(self) -> None:
        if self._pid == os.getpid():
            self.wait()
            self._dismissal()
        self._pid = 0

    def _hire(self) -> None:
        self._pid, self._busy = os.getpid(), []
        self._rounds: SimpleQueue[Round | None] = SimpleQueue()
        self._dismissal = weakref.finalize(self, self._rounds.put, None)
        for _ in range(self._helpers):
            threading.Thread(
                target=_help, args=[self._rounds], name="swmm_gym", daemon=True
            ).start()


def _work(
    job: Callable[[int], None], numbers: Iterator[int], errors: dict[int, BaseException]
) -> None:
    for number in numbers:
        try:
            job(number)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            errors[number] = error


def _help(rounds: SimpleQueue[Round | None]) -> None:
    while this := rounds.get():
        try:
            _work(*this[:3])
        finally:
            this[3].release()
        del this  # or it would keep a dropped env alive
    rounds.put(None)  # for the next helper
