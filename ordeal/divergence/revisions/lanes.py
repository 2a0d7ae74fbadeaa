"""Sharing functions out among workers: local processes, or an executor's."""

import os
import select
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from ...core.errors import ConfigError, HarnessError
from ...core.events import OnEvent
from ..evidence.records import FunctionRecord
from ..observe.process import Silent
from ..observe.worker import Worker
from .checkouts import Checkouts, checked_out
from .git import Repository, clean_environment
from .job import Compared, Job, Plan, Task

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SHARES = 16  # Each share costs two checkouts and an import.
_QUIET_SECONDS = 180
OVERTIME = 1.5  # After the deadline, for a search to hand in what it has.
_REPLAY_OVERTIME = 20  # For one that has a witness in hand.


class _Lost(Exception):
    """A worker gave no result. The argument says why."""


@dataclass
class _Errand:
    task: Task | None
    heard: float
    importing: tuple[int, str] | None = None
    phase: str = ""


class Lanes:
    """Local workers. They start early, so that they get ready while the checkouts are made."""

    def __init__(self, python: str) -> None:
        self._python = python
        self._all: list[Worker] = []
        self._idle: list[Worker] = []
        self._spare: list[Worker] = []
        self._unimportable: dict[tuple[int, str], str] = {}
        self._busy: dict[Worker, _Errand] = {}

    @property
    def busy(self) -> int:
        return len(self._busy)

    def warm(self, count: int) -> None:
        for _ in range(count):
            self._all.append(Worker("revisions.driver", os.sep, clean_environment(), self._python))
            self._spare.append(self._all[-1])

    def prepare(self, job: Job, checkouts: Checkouts) -> None:
        self._job, self._checkouts = job, checkouts
        self._quiet = _QUIET_SECONDS + 60 * job.options.timeout * job.options.replay_attempts

    def start(self, task: Task | None) -> Worker:
        """Give a worker a function to compare or, for None, have it survey the revisions."""
        if not self._idle and not self._spare:
            self.warm(1)
        fresh = not self._idle
        worker = self._spare.pop(0) if fresh else self._idle.pop()
        with suppress(OSError):  # If it has died, reading from it will say how.
            if fresh:
                scratch = tempfile.mkdtemp(dir=self._checkouts.scratch)
                folders = self._checkouts.folders
                worker.channel.send((self._job, folders, scratch, self._unimportable))
            worker.channel.send(task)
        self._busy[worker] = _Errand(task, time.time())
        return worker

    def _read(self, worker: Worker, timeout: float) -> Any:
        """Return the worker's result, or None if it has none yet."""
        errand = self._busy[worker]
        try:
            kind, value = worker.channel.receive(timeout)
        except EOFError:
            kind, value = "lost", f"the interpreter {worker.close(patience=5)}"
        except Silent:
            if time.time() < errand.heard + self._quiet:
                return None
            kind, value = "lost", f"no answer in {self._quiet:g} s"
        errand.heard = time.time()
        if kind == "refused":
            raise ConfigError(value)
        if kind in ("lost", "candidate lost"):
            self._drop(worker)
            where = "at the candidate, " if kind != "lost" and not errand.importing else ""
            raise _Lost(where + value)
        if kind == "importing":
            errand.importing = value
        elif kind == "working":
            errand.phase = value
        else:
            del self._busy[worker]
            self._idle.append(worker)
            return value
        return None

    def _drop(self, worker: Worker) -> None:
        del self._busy[worker]
        worker.close()

    def _is_overdue(self, errand: _Errand) -> bool:
        replaying = errand.phase not in ("", "search")
        overtime = _REPLAY_OVERTIME * self._job.options.timeout / 2 if replaying else 0
        return time.time() > self._job.deadline + OVERTIME + overtime

    def plan(self) -> Plan:
        while True:
            worker = self.start(None)
            errand = self._busy[worker]
            try:
                while not self._is_overdue(errand):
                    if (plan := self._read(worker, 0.2)) is not None:
                        return plan  # type: ignore[no-any-return]
            except _Lost as lost:
                if errand.importing is None:
                    raise HarnessError(f"The revisions could not be surveyed: {lost}") from None
                self._unimportable[errand.importing] = str(lost)
                continue
            self._drop(worker)
            what = errand.importing[1] if errand.importing else "the revisions"
            return Plan(gaps=[f"Time ran out while importing {what}. Raise --max-time."])

    def finished(self, wait: float) -> Iterator[tuple[Task, Compared | None]]:
        """Yield the tasks that end within a while. One that overruns the deadline has no result."""
        poll = select.poll()
        for worker in self._busy:
            poll.register(worker.channel.socket, select.POLLIN)
        poll.poll(wait * 1000)
        for worker, errand in list(self._busy.items()):
            assert errand.task is not None
            name = str(errand.task.key)
            try:
                result = self._read(worker, 0)
            except _Lost as lost:
                reason = f"its worker was lost: {lost}"
                result = Compared(name, FunctionRecord(name, "inconclusive", reason, code="lost"))
            if result is not None:
                yield errand.task, result
            elif self._is_overdue(errand):
                self._drop(worker)
                yield errand.task, None

    def abandon(self, is_idle_work: Callable[[Task], bool]) -> None:
        """Stop the searches that can no longer add anything."""
        for worker, errand in list(self._busy.items()):
            if errand.task and is_idle_work(errand.task):
                self._drop(worker)

    def close(self) -> None:
        for worker in self._all:
            worker.close()


def compare_share(job: Job, tasks: Sequence[Task]) -> list[tuple[Task, Compared | None]]:
    """What an executor runs. It needs nothing of the caller's but the repository."""
    results: list[tuple[Task, Compared | None]] = []
    with closing(Lanes(job.interpreter.program)) as lanes:
        lanes.warm(1)
        commits = [revision.commit for revision in job.revisions]
        with (
            checked_out(Repository(job.repository), commits, job.borrow) as checkouts,
            closing(lanes),
        ):
            lanes.prepare(job, checkouts)
            for task in tasks:
                if time.time() < job.deadline:
                    lanes.start(task)
                while lanes.busy:
                    results += lanes.finished(1)
    return results


def on_executor(
    executor: "Executor", job: Job, tasks: Sequence[Task], on_event: OnEvent
) -> Iterator[tuple[Task, Compared | None]]:
    """Yield what the executor manages to compare in time. The caller does any that are left."""
    from ...core.sharing import finished_shares

    count = min(_SHARES, (len(tasks) + 1) // 2)
    shares = [tasks[start::count] for start in range(count)]
    work, seconds = partial(compare_share, job), job.deadline - time.time() + _REPLAY_OVERTIME
    for _, results in finished_shares(executor, work, shares, on_event, seconds):
        yield from results
