"""Bounds on compared code: time, memory, and what it may do to the process around it."""

import contextvars
import gc
import io
import logging
import os
import queue
import random
import resource
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any, BinaryIO, NamedTuple, TypeVar

from ..contain import current
from . import probe

T = TypeVar("T")

_TICK = 0.02
# Signals, streams and limits belong to the whole process, so comparisons in it take turns.
TURN = threading.RLock()


class Expired(BaseException):
    """Raised inside a call that ran out of time. `except Exception` does not stop it."""


class Limit(NamedTuple):
    """Seconds of CPU or of the clock, whichever runs out first. Load does not use up CPU time."""

    cpu: float
    wall: float


class Alarm:
    """Interrupts calls that overrun, at no cost to those that do not.

    The main thread is interrupted by a repeating timer's signal. Any other thread cannot be woken
    from a blocking call, so it hands its work to a helper that it can abandon.
    """

    def __init__(self) -> None:
        self._limit: Limit | None = None
        self._since: tuple[float, float] | None = None
        self._strikes = 0
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] | None = None
        self._helper: threading.Thread | None = None
        self._signalled = False

    def start(self, limit: Limit) -> None:
        self._since, self._strikes, self._limit = None, 0, limit

    def stop(self) -> None:
        self._limit = None

    def _overdue(self) -> bool:
        limit, since = self._limit, self._since
        if limit is None:
            return False
        now = time.process_time(), time.monotonic()
        if since is None:
            self._since = now
            return False
        return now[0] - since[0] >= limit.cpu or now[1] - since[1] >= limit.wall

    def _on_tick(self, number: int, frame: FrameType | None) -> None:
        if not self._overdue():
            return
        self._strikes += 1
        if self._strikes > 2:  # A bare `except` swallows it, so raise from the handler's own lines.
            while frame and not _is_supervising(frame):
                frame.f_trace = _raise_expired
                frame = frame.f_back
            sys.settrace(lambda *_: None)
        raise Expired

    @contextmanager
    def armed(self) -> Iterator[None]:
        self._signalled = threading.current_thread() is threading.main_thread()
        if not self._signalled:
            try:
                yield
            finally:
                self._dismiss()
            return
        began, tracer = time.monotonic(), sys.gettrace()
        handler = signal.signal(signal.SIGALRM, self._on_tick)
        if current().enforcement.holds_calls:  # A call that the kernel holds must not fail of it.
            signal.siginterrupt(signal.SIGALRM, False)
        remaining, interval = signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
        try:
            yield
        finally:
            self.stop()
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL if handler is None else handler)
            if remaining:  # Someone else's timer, such as pytest-timeout's.
                left = max(remaining - (time.monotonic() - began), 1e-3)
                signal.setitimer(signal.ITIMER_REAL, left, interval)
            if sys.gettrace() is not tracer:
                sys.settrace(tracer)

    def supervise(self, work: Callable[[], T]) -> T:
        """Run work that calls `start` and `stop`. Raise `Expired` if it cannot be interrupted."""
        if self._signalled:
            return work()
        if self._jobs is None:
            jobs = self._jobs = queue.SimpleQueue()
            context = contextvars.copy_context()
            self._helper = threading.Thread(target=context.run, args=(_serve, jobs), daemon=True)
            self._helper.start()
        answers: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()

        def job() -> None:
            try:
                answers.put((work(), None))
            except BaseException as error:
                answers.put((None, error))

        self._jobs.put(job)
        while True:
            try:
                value, error = answers.get(timeout=_TICK)
            except queue.Empty:
                if self._overdue():
                    self._interrupt_helper()
                continue
            if error is not None:
                raise error
            return value  # type: ignore[no-any-return]

    def _interrupt_helper(self) -> None:
        import ctypes

        assert self._helper is not None
        thread = ctypes.c_ulong(self._helper.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Expired))
        self._strikes += 1
        if self._strikes > 5:
            self._dismiss()
            self.stop()
            raise Expired

    def abandoned(self) -> bool:
        """Whether this thread is a helper that was given up on, and has now woken."""
        return not self._signalled and threading.current_thread() is not self._helper

    def _dismiss(self) -> None:
        if self._jobs is not None:
            self._jobs.put(None)
        self._jobs = self._helper = None


def _serve(jobs: "queue.SimpleQueue[Callable[[], None] | None]") -> None:
    with suppress(Expired):
        while job := jobs.get():
            job()


def _is_supervising(frame: FrameType) -> bool:
    """Whether a frame is ours, and not a probe's, which has compared code above it too."""
    module = frame.f_globals
    return module.get("__package__") == __package__ and module is not vars(probe)


def _raise_expired(frame: FrameType, event: str, arg: object) -> Any:
    if event == "line":
        raise Expired
    return _raise_expired


class Output(io.TextIOWrapper):
    """Stands in for standard output or error."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._bytes = io.BytesIO()
        super().__init__(self._bytes, "utf-8", "backslashreplace", write_through=True)

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        """Stay open: a log handler made during the run may hold on to this stream."""

    def take(self) -> str:
        if not self._bytes.tell():
            return ""
        text = self._bytes.getvalue().decode(errors="replace")
        self._bytes.seek(0)
        self._bytes.truncate()
        return text


class Sandbox:
    """The surroundings of compared code. Leaving it puts the process back as it was.

    Args:
        memory: Bytes by which the process may grow.
        keep_logs: Let log records through, because the caller is observing them.
    """

    def __init__(self, memory: int, keep_logs: bool) -> None:
        self.alarm = Alarm()
        self.stdout, self.stderr = Output(1), Output(2)
        self._memory = memory
        self._keep_logs = keep_logs
        self._spill: BinaryIO | None = None
        self._inner = ExitStack()

    @contextmanager
    def entered(self, seed: object) -> Iterator[None]:
        with TURN, ExitStack() as stack:
            stack.enter_context(_own_randomness(seed))
            stack.enter_context(_outside_event_loop())
            stack.enter_context(_quiet_collector())
            stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
            with suppress(OSError):
                stack.callback(os.chdir, os.getcwd())
            self._spill = stack.enter_context(tempfile.TemporaryFile("a+b", buffering=0))
            stack.enter_context(self.alarm.armed())
            stack.callback(lambda: self._inner.close())
            self._hush()
            yield

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Give the streams back for a moment, for the caller's own listener."""
        self._inner.close()
        try:
            yield
        finally:
            self._hush()

    def spilt(self) -> str:
        """Take what went past `sys.stdout`: from C, a child or a stream that was saved."""
        assert self._spill is not None
        with suppress(Exception):
            sys.__stdout__.flush()  # type: ignore[union-attr]
        if not self._spill.seek(0, os.SEEK_END):
            return ""
        self._spill.seek(0)
        text = self._spill.read(1 << 20).decode(errors="replace")
        self._spill.truncate(0)
        return text

    def _hush(self) -> None:
        stack = self._inner
        stack.enter_context(memory_cap(self._memory))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        assert self._spill is not None
        stack.enter_context(_streams(self.stdout, self.stderr, self._spill.fileno()))
        if not self._keep_logs:
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable(logging.CRITICAL)


@contextmanager
def _streams(stdout: Output, stderr: Output, spill: int) -> Iterator[None]:
    """Redirect the descriptors too, for C code, child processes and streams saved earlier."""
    streams = sys.stdin, sys.stdout, sys.stderr

    def flush() -> None:
        for stream in (*streams[1:], sys.__stdout__, sys.__stderr__):
            with suppress(Exception):
                stream.flush()  # type: ignore[union-attr]

    flush()
    saved = {}
    with open(os.devnull, "r+") as nothing:
        for descriptor in range(3):
            with suppress(OSError):
                saved[descriptor] = os.dup(descriptor)
                os.dup2(spill if descriptor == 1 else nothing.fileno(), descriptor)
        sys.stdin, sys.stdout, sys.stderr = nothing, stdout, stderr
        try:
            yield
        finally:
            flush()
            sys.stdin, sys.stdout, sys.stderr = streams
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)


@contextmanager
def memory_cap(extra: int) -> Iterator[None]:
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(OSError, ValueError), open("/proc/self/statm") as statm:  # Linux only.
        cap = int(statm.read().split()[5]) * resource.getpagesize() + extra
        if soft == resource.RLIM_INFINITY or cap < soft:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


@contextmanager
def _quiet_collector() -> Iterator[None]:
    """A full collection of a large process would look like a slow call: old objects sit it out.

    What finalizers raise, our own interruption included, is noise like any other output.
    """
    hook, frozen = sys.unraisablehook, gc.get_freeze_count()
    sys.unraisablehook = lambda _: None
    if not frozen:
        gc.freeze()
    try:
        yield
    finally:
        sys.unraisablehook = hook
        if not frozen:
            gc.unfreeze()


@contextmanager
def _own_randomness(seed: object) -> Iterator[None]:
    """Seed once, not for each call: code that draws random numbers must be seen to vary."""
    generators: list[Any] = [(random.getstate, random.setstate)]
    if legacy := sys.modules.get("numpy.random"):
        generators.append((legacy.get_state, legacy.set_state))
    states = [(restore, save()) for save, restore in generators]
    random.seed(repr(seed))
    if legacy:
        legacy.seed(random.getrandbits(32))
    try:
        yield
    finally:
        for restore, state in states:
            restore(state)


@contextmanager
def _outside_event_loop() -> Iterator[None]:
    """Let compared code run a loop of its own while the caller's, which we block, waits."""
    asyncio = sys.modules.get("asyncio")
    running = asyncio._get_running_loop() if asyncio else None
    if asyncio is None or running is None:
        yield
        return
    task = asyncio.current_task(running)
    if task:  # From Python 3.14 a thread has one current task, whatever the loop.
        asyncio._leave_task(running, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(running)
        if task:
            asyncio._enter_task(running, task)
