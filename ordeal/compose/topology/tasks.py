"""Doing things side by side, and to the end.

Ctrl-C reaches only the main thread. Work that changes a stack runs on other threads, and the
interrupt is raised once they have ended, so clean-up never races with a change still under way.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 32
_ALREADY_ENDED = threading.Event()
_ALREADY_ENDED.set()


def in_parallel(
    work: Callable[[T], R], items: Iterable[T], *, cancel: threading.Event | None = None
) -> list[R]:
    """Apply `work` to every item, even if some fail, then raise the earliest error.

    Items are begun in order, so one may wait for an earlier one. `cancel` is set on an error or an
    interrupt, for work that can give up.
    """
    todo = list(enumerate(items))
    queue = iter(todo)
    results: dict[int, R] = {}
    errors: list[BaseException] = []
    cancel = cancel or threading.Event()

    def serve(ended: threading.Event) -> None:
        for index, item in queue:
            try:
                results[index] = work(item)
            except BaseException as error:
                errors.append(error)
                cancel.set()
        ended.set()

    # An interrupted Thread.join() can take a live thread for a dead one, hence the events.
    endings: list[threading.Event] = []
    interrupt: BaseException | None = None
    while True:
        try:
            while len(endings) < min(len(todo), _MAX_THREADS):
                ended = threading.Event()
                threading.Thread(target=serve, args=(ended,), name="ordeal-stack").start()
                endings.append(ended)
            while len(results) + len(errors) < len(todo):
                for ended in endings:
                    ended.wait()
                time.sleep(0)
            break
        except RuntimeError:  # No thread can be started, as when Python is shutting down.
            serve(threading.Event())
            endings += [_ALREADY_ENDED] * _MAX_THREADS
        except BaseException as error:  # Whatever a signal handler raises.
            interrupt = interrupt or error
            cancel.set()
    if interrupt:
        if errors and not isinstance(errors[0], Cancelled):
            interrupt.add_note(str(errors[0]))
        raise interrupt
    if errors:
        raise errors[0]
    return [results[index] for index, _ in todo]


def together(jobs: Iterable[Callable[[], object]], cancel: threading.Event | None = None) -> None:
    in_parallel(lambda job: job(), jobs, cancel=cancel)


def to_the_end(work: Callable[[], R], *, cancel: threading.Event | None = None) -> R:
    """Run `work`, putting off any interrupt until it has ended."""
    return in_parallel(lambda job: job(), [work], cancel=cancel)[0]


class Turns:
    """Faults may overlap each other. A start, a reset or a clean-up overlaps nothing."""

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._sharing = 0
        self._taken = False

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._taken)
            self._sharing += 1
        try:
            yield
        finally:
            with self._changed:
                self._sharing -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._taken and not self._sharing)
            self._taken = True
        try:
            yield
        finally:
            with self._changed:
                self._taken = False
                self._changed.notify_all()


class Cancelled(Exception):
    """Work gave up because other work had failed, or was interrupted."""


def wait_until(
    condition: Callable[[], object], timeout: float, cancel: threading.Event | None = None
) -> bool:
    """Poll, quickly at first, for at most `timeout` seconds. Return whether it came true."""
    began = time.monotonic()
    while not condition():
        waited = time.monotonic() - began
        if cancel and cancel.is_set():
            raise Cancelled
        if waited >= timeout:
            return False
        time.sleep(min(0.001 + waited / 8, 0.2))
    return True
