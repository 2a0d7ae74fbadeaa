"""A side's worker: it imports one revision, collects its tests, and runs programs in forks."""

import gc
import os
import random
import socket
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec

from ...contain import Folders, confine
from ...observe.process import Channel, Child, Silent
from ..runs import Listed, Program, Reading, Run, Setup, Task
from .absent import Absent
from .perform import Performer
from .reading import read
from .suite import Suite, UnittestSuite
from .under_django import prepare_django
from .watch import Watch

_GRACE, _SLOW = 2.0, 0.2


def main(channel: Channel) -> None:
    with suppress(EOFError):
        setup: Setup = channel.receive()
        folders = Folders.under(setup.scratch, setup.checkout if setup.writable else "")
        boundary = confine(folders, setup.allow, at=setup.at)
        checkout = boundary.folders.checkout or setup.checkout
        held = _jitter(setup.jitter)
        os.chdir(checkout)
        if setup.prepare:
            setup.prepare(checkout)
        else:
            roots = (os.path.normpath(os.path.join(checkout, root)) for root in setup.roots)
            sys.path[:] = [*roots, *setup.search_path]
        sys.path.append(checkout)  # As under `python -m pytest`, for helpers beside the tests.
        sys.dont_write_bytecode = not setup.writable
        watch = Watch(checkout, setup.watched, setup.probes)
        absent = Absent(checkout)
        performer = Performer(setup, checkout, boundary, watch, absent)

        def serve(suite: Suite) -> None:
            starting.close()
            host = _Host(suite, performer, watch, absent)
            with suppress(EOFError):
                while True:
                    method, arguments = channel.receive()
                    channel.send(getattr(host, method)(*arguments))
            os._exit(0)

        problem, starting = "", ExitStack()
        if setup.session:
            prepare_django()
        if setup.session and find_spec("pytest"):
            from .under_pytest import serve_under_pytest

            starting.enter_context(absent)
            problem = serve_under_pytest(setup.tests, serve)
        serve(UnittestSuite(setup.tests, problem))
        del held


def _jitter(seed: int) -> list[bytes]:
    """Leave holes of every size in the heap."""
    dice = random.Random(seed)
    junk = [bytes(dice.randrange(dice.choice((64, 512, 4096)))) for _ in range(3000 if seed else 0)]
    return [block for block in junk if dice.random() < 0.5]


class _Host:
    """Each public method answers a request."""

    def __init__(self, suite: Suite, performer: Performer, watch: Watch, absent: Absent) -> None:
        self._absent = absent
        self._suite, self._performer, self._watch = suite, performer, watch
        self._collected: set[str] = set()
        self._warmed: set[str] = set()
        # Scouting has a fork of its own, as it is done on one side only and leaves traces.
        self._forks: dict[bool, tuple[Child, Channel]] = {}

    def files(self) -> tuple[list[str], str]:
        """Also return what went wrong with the test runner, if anything did."""
        return self._suite.files(), self._suite.problem

    def collect(self, file: str, words: frozenset[str]) -> tuple[list[Listed], bool, str]:
        """Also return whether importing the file ran watched code, and why it failed, if it did."""
        self._watch.clear()
        self._load(file)
        listed = []
        for test in self._suite.tests_in(file):
            code = getattr(self._suite.function(test), "__code__", None)
            family = test.partition("[")[0]
            named = sum(word.lower().strip("_") in family.lower() for word in words)
            used = len(words.intersection(code.co_names)) if code else 0
            listed.append(Listed(test, family, named + used))
        return listed, self._watch.was_reached(), self._suite.errors.get(file, "")

    def _load(self, file: str) -> None:
        if file not in self._collected:
            self._collected.add(file)
            self.forget()
            with self._absent:
                self._suite.collect(file)
            gc.freeze()

    def read(self, tests: Sequence[str]) -> list[Reading]:
        return [read(self._suite.case(test)) for test in tests]

    def run(self, tasks: Sequence[Task], apart: bool, seconds: float) -> list[Run]:
        """Run tasks until `seconds` have passed. With `apart`, each has a process of its own."""
        for task in tasks:
            if task.program.form != "alone":
                self._load(task.program.test.partition("::")[0])
        runs: list[Run] = []
        end = time.monotonic() + seconds
        while len(runs) < len(tasks) and (not runs or time.monotonic() < end):
            if apart:
                self._end_fork(False)
            share = tasks[len(runs) :][: 1 if apart else None]
            runs += self._in_fork(share, end, share[0].seed if apart else 0)
            if apart:
                self._end_fork(False)
                self._keep_fixtures(share[0], runs[-1])
        return runs

    def _keep_fixtures(self, task: Task, run: Run) -> None:
        """Set up a slow session's fixtures, such as a database, once for all later forks."""
        test = task.program.test
        slow = run.status == "ran" and run.seconds > _SLOW
        if (
            slow
            and task.program.form == "test"
            and task.program.source
            and test not in self._warmed
        ):
            self._warmed.add(test)
            self._performer.perform(Task(Program("pass", test, "test"), limit=60), self._suite, "")

    def _in_fork(self, tasks: Sequence[Task], end: float, jitter: int) -> list[Run]:
        scouting = tasks[0].purpose == "scout"
        if scouting not in self._forks:
            ours, theirs = socket.socketpair()
            with theirs:
                child = Child(lambda: self._perform(Channel(theirs), jitter))
            self._forks[scouting] = child, Channel(ours)
        channel = self._forks[scouting][1]
        runs: list[Run] = []
        try:
            channel.send((tasks, end))
            while run := channel.receive(tasks[min(len(runs), len(tasks) - 1)].limit + _GRACE):
                runs.append(run)
        except Silent:
            runs.append(Run("stuck", "gave no answer"))
        except (EOFError, OSError):
            runs.append(Run("stuck", "ended the interpreter"))
        if runs[-1].status == "stuck":
            self._end_fork(scouting)
        return runs[: len(tasks)]

    def _perform(self, channel: Channel, jitter: int) -> None:
        held = _jitter(jitter)
        self._performer.limit_memory()
        while held is not None:
            tasks, end = channel.receive()
            for number, task in enumerate(tasks, 1):
                last = number == len(tasks) or time.monotonic() > end
                later = (t.program.test for t in tasks[number:] if t.program.form == "test")
                upcoming = "" if last else next(later, "")
                channel.send(run := self._performer.perform(task, self._suite, upcoming))
                if last or run.status == "stuck":
                    break
            channel.send(None)

    def forget(self) -> None:
        """Have the next run start from the state after collecting."""
        for scouting in (False, True):
            self._end_fork(scouting)

    def _end_fork(self, scouting: bool) -> None:
        if fork := self._forks.pop(scouting, None):
            fork[1].close()
            fork[0].end()
