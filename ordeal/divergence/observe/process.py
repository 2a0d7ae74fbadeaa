"""Child processes that cannot outlive their parent, and the private sockets that lead to them."""

import fcntl
import io
import os
import pickle
import select
import signal
import socket
import struct
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

_ENGINE = __name__.rsplit(".", 2)[0]
# A worker loads this package under another name, so that it can compare a project that has its own.
WORKER_PACKAGE = "_ordeal_worker"
_HEADER = struct.Struct("<Q")


class Silent(Exception):
    """The other end did not answer in time."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        for layer in (".divergence", ".core"):
            before, found, rest = module.rpartition(layer)
            if found and before.rpartition(".")[2] in ("ordeal", WORKER_PACKAGE, _ROOT_NAME):
                return getattr(import_module(f"{_ROOT}{layer}{rest}"), name)
        return super().find_class(module, name)


_ROOT = _ENGINE.rpartition(".")[0]
_ROOT_NAME = _ROOT.rpartition(".")[2]


class Channel:
    """Pickled messages over a socket pair, which no other process can open."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end
        self._poll = select.poll()
        self._poll.register(end, select.POLLIN)

    def send(self, message: object, descriptors: Sequence[int] = ()) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        header = _HEADER.pack(len(data))
        if descriptors:
            socket.send_fds(self.socket, [header], descriptors)
            header = b""
        self.socket.sendall(header + data)

    def receive(self, timeout: float | None = None, descriptors: list[int] | None = None) -> Any:
        """Return the next message. Raise `EOFError` if the other end has gone, or `Silent`."""
        if timeout is not None and not self._poll.poll(min(timeout, 1e6) * 1000):
            raise Silent
        header = b""
        if descriptors is not None:
            header, received, _, _ = socket.recv_fds(self.socket, _HEADER.size, 4)
            descriptors += received
        (size,) = _HEADER.unpack(header + self._read(_HEADER.size - len(header)))
        return _Unpickler(io.BytesIO(self._read(size))).load()

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            try:
                count = self.socket.recv_into(rest)
            except ConnectionError:
                count = 0
            if not count:
                raise EOFError
            rest = rest[count:]
        return data

    def close(self) -> None:
        self.socket.close()


def die_with_parent(lifeline: int) -> None:
    """Have the kernel kill this process and its children once the pipe's other end closes.

    That works even if the parent was killed outright, and while this process is stuck in C.
    """
    with suppress(OSError):
        os.setpgid(0, 0)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    else:
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        if not os.read(lifeline, 1):
            os._exit(1)


def describe_exit(code: int) -> str:
    """Put a return code, negative for a signal, into words."""
    if code >= 0:
        return f"exited with status {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"was killed by signal {-code}"


class Child:
    """A fork of this process, which runs `work` and exits."""

    def __init__(self, work: Callable[[], object]) -> None:
        watched, self._lifeline = os.pipe()
        for stream in (sys.__stdout__, sys.__stderr__):
            with suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        # The warning is about other threads' locks. A child that meets one runs out of time.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.pid = os.fork()
        if not self.pid:
            self._live(watched, work)
        os.close(watched)
        with suppress(OSError):
            os.setpgid(self.pid, self.pid)

    def _live(self, watched: int, work: Callable[[], object]) -> NoReturn:
        status = 1
        try:
            import faulthandler
            import resource

            os.close(self._lifeline)
            die_with_parent(watched)
            # A crash is an outcome here: it needs neither a core file nor a stack on the terminal.
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                signal.signal(number, signal.SIG_DFL)
            work()
            status = 0
        finally:
            os._exit(status)

    def end(self) -> str:
        """Kill it and all that it started, and say how it ended."""
        with suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)
        os.close(self._lifeline)
        try:
            return describe_exit(os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]))
        except ChildProcessError:  # The caller's own SIGCHLD handling has taken the status.
            return "died"
