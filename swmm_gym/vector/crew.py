"""Threads that share out numbered jobs, with far less overhead a round than an executor."""

from __future__ import annotations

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
        self._lanes: list[deque[int]] = []
        self._helpers: list[tuple[SimpleQueue, threading.Lock]] = []

    def run(self, job: Job) -> Errors:
        """Return what any of the jobs raised, once all are done."""
        if self._pid != os.getpid():  # threads do not survive a fork
            self._hire()
        self._lanes = lanes = list(map(deque, self._shares))
        errors: Errors = {}
        try:
            for lane, (inbox, _) in enumerate(self._helpers, start=1):
                inbox.put((job, lanes, lane, errors))
            _work(job, lanes, 0, errors)
        finally:
            self.settle()
        return errors

    def settle(self) -> None:
        """Drop jobs that have not begun and wait for the rest. Safe after Ctrl-C at any point."""
        for lane in self._lanes:
            lane.clear()
        for _, working in self._helpers if self._pid == os.getpid() else ():
            with working:
                pass

    def dismiss(self) -> None:
        self.settle()
        _dismiss(self._helpers)
        self._pid = 0

    def _hire(self) -> None:
        self._helpers = [(SimpleQueue(), threading.Lock()) for _ in self._shares[1:]]
        weakref.finalize(self, _dismiss, self._helpers)
        for helper in self._helpers:
            threading.Thread(target=_help, args=helper, name="swmm_gym", daemon=True).start()
        self._pid = os.getpid()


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


def _help(inbox: SimpleQueue, working: threading.Lock) -> None:
    while task := inbox.get():
        with working:
            _work(*task)
        del task  # or it would keep a dropped env alive


def _dismiss(helpers: list[tuple[SimpleQueue, threading.Lock]]) -> None:
    for inbox, _ in helpers:
        inbox.put(None)
