"""Copies of a stack, lent out one to a borrower."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from ...core.errors import HarnessError, OrdealError
from .protocol import Topology
from .room import Room
from .tasks import in_parallel

_POLL_SECONDS = 0.05


class Copies(Protocol):
    """Makes the copies of one stack, and holds what they share."""

    def make(self) -> Topology:
        """Return another copy, not yet started."""

    def alone(self) -> bool:
        """Whether it is known that only one copy can run at a time."""

    def may_add(self) -> bool:
        """Whether a copy can be started now, beside one that exists."""

    def close(self) -> None:
        """Remove what the copies shared. They are all down."""


class Single:
    """One topology, used again and again."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology

    def make(self) -> Topology:
        return self._topology

    def alone(self) -> bool:
        return True

    def may_add(self) -> bool:
        return False

    def close(self) -> None:
        """The topology holds all that there is."""


class _OneTooMany(Exception):
    """A further copy did not start, so those that did will have to do."""


class Pool:
    """Lends fresh stacks to any number of threads. Copies are made when they are needed."""

    def __init__(self, copies: Copies, jobs: int | None = None) -> None:
        self._copies = copies
        self._room = None if jobs or copies.alone() else Room()
        self._jobs = self._room.most if self._room else jobs or 1
        self._changed = threading.Condition()
        self._closing = threading.Lock()
        self._closed = self._has_started = False
        self._all: list[Topology] = []
        self._fresh: list[Topology] = []
        self._used: list[Topology] = []
        self._lent = self._warming = self._expected = self._starting = 0
        self._retry: threading.Timer | None = None
        self._failures: list[BaseException] = []

    @property
    def size(self) -> int:
        """How many can work at once. It falls if the copies show that it must."""
        return 1 if self._copies.alone() else self._jobs

    @property
    def count(self) -> int:
        """How many there are now."""
        return len(self._all)

    @contextmanager
    def lease(self, meanwhile: Callable[[], object] = lambda: None) -> Iterator[Topology]:
        """Lend a started stack that holds no state.

        Wait while there is no room for another. `meanwhile` may raise to end the wait.
        """
        stack = self._take(meanwhile)
        try:
            yield stack
        finally:
            with self._changed:
                self._lent -= 1
                if stack in self._all:
                    self._used.append(stack)
                self._warm()
                self._changed.notify_all()

    def expect(self, leases: int) -> None:
        """Say how many more leases are coming, so that their stacks are started ahead of need."""
        with self._changed:
            self._expected = leases
            self._warm()

    def settle(self) -> None:
        """Wait until no copy is being started, as timing a stack alone requires."""
        with self._changed:
            self._expected = 0
            while self._starting or self._warming:
                self._changed.wait(_POLL_SECONDS)

    def trim(self) -> None:
        """Take down the copies that lie idle, which spares `close` the time."""
        with self._closing:
            with self._changed:
                idle = [stack for stack in (*self._fresh, *self._used) if stack in self._all]
                self._all = [stack for stack in self._all if stack not in idle]
                self._fresh, self._used, self._expected = [], [], 0
            in_parallel(lambda stack: stack.down(), idle)

    def _take(self, meanwhile: Callable[[], object]) -> Topology:
        while True:
            with suppress(_OneTooMany):
                return self._try_to_take(meanwhile)

    def _try_to_take(self, meanwhile: Callable[[], object]) -> Topology:
        with self._changed:
            while True:
                if self._closed:
                    raise HarnessError("The stack has been taken down.")
                meanwhile()
                if self._failures:
                    raise self._failures.pop()
                if self._lent < self.size:
                    fresh = bool(self._fresh)
                    claimed = (self._fresh.pop(0), False) if fresh else None
                    if claimed or (not self._warming and (claimed := self._claim())):
                        break
                self._changed.wait(_POLL_SECONDS)
            self._lent += 1
            self._expected = max(0, self._expected - 1)
        try:
            if not fresh:
                self._freshen(*claimed)
        except BaseException:
            with self._changed:
                self._lent -= 1
            raise
        with self._changed:
            self._warm()
        return claimed[0]

    def _claim(self) -> tuple[Topology, bool] | None:
        """Return a stack to be made fresh, and whether it is new. The lock is held."""
        if self._used:
            return self._used.pop(0), False
        if self._all and (len(self._all) >= self.size or not self._copies.may_add()):
            return None
        if self._room and not self._room.allows(len(self._all), bool(self._starting)):
            return None
        self._starting += 1
        self._all.append(self._copies.make())
        return self._all[-1], True

    def _freshen(self, stack: Topology, new: bool) -> None:
        try:
            if new:
                stack.up()
            else:
                stack.reset()
            if self._closed:  # It may have been taken down before it was up.
                raise HarnessError("The stack has been taken down.")
        except BaseException as error:
            try:
                stack.down()
            except OrdealError as also:
                error.add_note(str(also))
            finally:
                with self._changed:
                    self._all = [each for each in self._all if each is not stack]
                    # The machine may have run out of networks, ports or memory.
                    others = self._has_started and bool(self._all)
                    if surplus := new and others and isinstance(error, HarnessError):
                        self._jobs = len(self._all)
                    self._changed.notify_all()
            if surplus:
                raise _OneTooMany from error
            raise
        finally:
            with self._changed:
                self._starting -= new
        self._has_started = True

    def _warm(self) -> None:
        """Start stacks for the leases that are expected. The lock is held."""
        while (
            not self._closed
            and self.size > 1
            and len(self._fresh) + self._warming < self._expected
            and (claimed := self._claim())
        ):
            self._warming += 1
            threading.Thread(target=self._warm_one, args=claimed, name="ordeal-stack").start()
        wanted = len(self._fresh) + self._warming < self._expected
        if wanted and len(self._all) < self.size and not (self._closed or self._retry):
            self._retry = threading.Timer(4 * _POLL_SECONDS, self._warm_again)
            self._retry.daemon = True
            self._retry.start()

    def _warm_again(self) -> None:
        """The first copy may by now have shown that others can join it."""
        with self._changed:
            self._retry = None
            self._warm()

    def _warm_one(self, stack: Topology, new: bool) -> None:
        failure = None
        try:
            self._freshen(stack, new)
        except Exception as error:
            failure = error
        with self._changed:
            self._warming -= 1
            if not failure:
                self._fresh.append(stack)
            elif not isinstance(failure, _OneTooMany):
                self._failures.append(failure)
                self._expected = 0
            self._warm()
            self._changed.notify_all()

    def close(self) -> None:
        """Take everything down, also what is lent. Safe at any time, and to repeat."""
        with self._closing:
            with self._changed:
                self._closed = True
                stacks, self._all = self._all, []
                self._changed.notify_all()
            try:
                if len(stacks) == 1:  # A harness's own topology stays on the caller's thread.
                    stacks[0].down()
                else:
                    in_parallel(lambda stack: stack.down(), stacks)
            finally:
                with self._changed:
                    self._changed.wait_for(lambda: not self._warming)
                self._copies.close()
