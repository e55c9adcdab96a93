"""Threads that share out numbered jobs, with far less overhead a round than an executor."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue

Job = Callable[[int], None]
Errors = dict[int, BaseException]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Crew:
    """Runs jobs 0 to `count - 1` on `size` threads, of which the caller's is one.

    Each thread starts on the same jobs every round, which keeps their data in its cache, and then
    takes what the others have left.
    """

    def __init__(self, size: int, count: int) -> None:
        self._shares = [range(i * count // size, (i + 1) * count // size) for i in range(size)]
        self._pid = 0
        self._busy: list[threading.Lock] = []

    def run(self, job: Job) -> Errors:
        """Return what any of the jobs raised, once all are done."""
        if self._pid != os.getpid():  # threads do not survive a fork
            self._hire()
        lanes = list(map(deque, self._shares))
        errors: Errors = {}
        try:
            for lane, inbox in enumerate(self._inboxes, start=1):
                done = threading.Lock()
                done.acquire()
                inbox.put((job, lanes, lane, errors, done))
                self._busy.append(done)
            _work(job, lanes, 0, errors)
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
            _dismiss(self._inboxes)
        self._pid = 0

    def _hire(self) -> None:
        self._pid, self._busy = os.getpid(), []
        self._inboxes: list[SimpleQueue] = [SimpleQueue() for _ in self._shares[1:]]
        weakref.finalize(self, _dismiss, self._inboxes)
        for inbox in self._inboxes:
            threading.Thread(target=_help, args=[inbox], name="swmm_gym", daemon=True).start()


def _work(job: Job, lanes: list[deque[int]], own: int, errors: Errors) -> None:
    for lane in lanes[own:] + lanes[:own]:
        take = lane.popleft if lane is lanes[own] else lane.pop
        while lane:
            try:
                number = take()
            except IndexError:  # another thread was quicker
                break
            try:
                job(number)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                errors[number] = error


def _help(inbox: SimpleQueue) -> None:
    while task := inbox.get():
        _work(*task[:-1])
        done = task[-1]
        del task  # or it would keep a dropped env alive
        done.release()


def _dismiss(inboxes: list[SimpleQueue]) -> None:
    for inbox in inboxes:
        inbox.put(None)
