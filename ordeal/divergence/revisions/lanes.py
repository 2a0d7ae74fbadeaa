"""Sharing functions out among workers: local processes, or an executor's."""

import os
import select
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from ...core.errors import ConfigError, HarnessError
from ..evidence.records import FunctionRecord
from ..observe.process import Silent
from ..observe.worker import Worker
from .checkouts import checked_out
from .git import Repository, clean_environment
from .job import Compared, Job, Key, Plan

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_SHARES = 16  # Each share costs two checkouts and an import.
_QUIET_SECONDS = 180


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Lost(Exception):
    """A worker gave no result. The argument says why."""


class Lanes:
    """Local workers. One starts at once, so that it gets ready while the checkouts are made."""

    def __init__(self) -> None:
        self._all: list[Worker] = []
        self._idle: list[Worker] = []
        self._spare: list[Worker] = []
        self._setup: tuple[Job, tuple[str, str]] | None = None
        self._unimportable: dict[tuple[int, str], str] = {}
        self._importing: dict[Worker, tuple[int, str] | None] = {}

    def warm(self, count: int) -> None:
        for _ in range(count):
            self._all.append(Worker("revisions.driver", os.sep, clean_environment()))
            self._spare.append(self._all[-1])

    def prepare(self, job: Job, folders: tuple[str, str]) -> None:
        self._setup = job, folders
        self._quiet = _QUIET_SECONDS + 60 * job.options.timeout * job.options.replay_attempts

    def _send(self, key: Key | None) -> Worker:
        assert self._setup is not None
        if not self._idle and not self._spare:
            self.warm(1)
        fresh = not self._idle
        worker = self._spare.pop(0) if fresh else self._idle.pop()
        with suppress(OSError):  # If it has died, reading from it will say how.
            if fresh:
                worker.channel.send((*self._setup, self._unimportable))
            worker.channel.send(key)
        return worker

    def _read(self, worker: Worker, timeout: float) -> Any:
        """Return the worker's result, or None if it only said that it is alive."""
        try:
            kind, value = worker.channel.receive(timeout)
        except EOFError:
            kind, value = "lost", f"the interpreter {worker.close()}"
        except Silent:
            kind, value = "lost", f"no answer in {self._quiet:g} s"
        if kind == "refused":
            raise ConfigError(value)
        if kind == "lost":
            worker.close()
            raise _Lost(
                value.removeprefix("at the candidate, ") if self._importing.get(worker) else value
            )
        if kind == "importing":
            self._importing[worker] = value
        if kind == "done":
            self._idle.append(worker)
            return value
        return None

    def plan(self) -> Plan:
        while True:
            worker = self._send(None)
            try:
                while (plan := self._read(worker, self._quiet)) is None:
                    pass
                return plan  # type: ignore[no-any-return]
            except _Lost as lost:
                if (culprit := self._importing.get(worker)) is None:
                    raise HarnessError(f"The revisions could not be surveyed: {lost}") from None
                self._unimportable[culprit] = str(lost)

    def compare(self, keys: Sequence[Key], jobs: int) -> Iterator[tuple[Key, Compared]]:
        pending = deque(keys)
        busy: dict[Worker, tuple[Key, float]] = {}
        while pending or busy:
            while pending and len(busy) < jobs:
                key = pending.popleft()
                busy[self._send(key)] = key, time.monotonic()
            poll = select.poll()
            for worker in busy:
                poll.register(worker.channel.socket, select.POLLIN)
            ready = {descriptor for descriptor, _ in poll.poll(1000)}
            for worker, (key, heard) in list(busy.items()):
                if (
                    worker.channel.socket.fileno() not in ready
                    and time.monotonic() < heard + self._quiet
                ):
                    continue
                try:
                    result = self._read(worker, 0)
                except _Lost as lost:
                    result = Compared(
                        FunctionRecord(str(key), "inconclusive", f"its worker was lost: {lost}")
                    )
                busy[worker] = key, time.monotonic()
                if result is not None:
                    del busy[worker]
                    yield key, result

    def close(self) -> None:
        for worker in self._all:
            worker.close()


def compare_share(job: Job, keys: Sequence[Key]) -> list[tuple[Key, Compared]]:
    """What an executor runs. It needs nothing of the caller's but the repository."""
    with closing(Lanes()) as lanes:
        lanes.warm(1)
        commits = [revision.commit for revision in job.revisions]
        with (
            checked_out(Repository(job.repository), commits, job.borrow) as checkouts,
            closing(lanes),
        ):
            lanes.prepare(job, checkouts.folders)
            return list(lanes.compare(keys, 1))


def on_executor(
    executor: "Executor",
    job: Job,
    keys: Sequence[Key],
    on_failure: Callable[[BaseException], object],
) -> Iterator[tuple[Key, Compared]]:
    """Yield what the executor manages to compare. The caller does any that are left."""
    from concurrent.futures import CancelledError, as_completed

    # A Dask client is not an executor, but has one.
    executor = getattr(executor, "get_executor", lambda: executor)()
    count = min(_SHARES, (len(keys) + 1) // 2)
    futures: list[Future[list[tuple[Key, Compared]]]] = []
    try:
        try:
            futures += (
                executor.submit(compare_share, job, keys[start::count]) for start in range(count)
            )
        except Exception as error:
            on_failure(error)
        for future in as_completed(futures):
            try:
                yield from future.result()
            except (Exception, CancelledError) as error:
                on_failure(error)
    finally:
        for future in futures:
            future.cancel()
