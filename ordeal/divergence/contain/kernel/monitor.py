"""Judges the system calls that seccomp holds, and records those that it refuses.

Landlock and a read-only mount refuse in silence, and a command that fails alike on both sides would
pass for a match. The monitor is what makes it a gap.
"""

import errno
import fcntl
import os
import re
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..journal import TOUCHED, Journal
from ..policy import Policy, entry_path, within
from ..terms import Refusal
from . import processes
from .seccomp import CALLS, by_number

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_REQUEST, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_CONTINUE, _HERE, _NO_FOLLOW = 1, -100, 0x100
_LONGEST_PATH, _MESSAGE = 4096, 64
_OWN = re.compile(r"^/(?:proc/(?:self|thread-self)|dev(?=/fd/))(?=/)")
_STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}
# Python and the C library try these of their own accord, and do as well without: caches, a
# thread's name, the terminal, and the daemons that look up users and make UUIDs.
_ROUTINE = re.compile(
    r".*/__pycache__(/[^/]*\.pyc[.\d]*)?|/proc/\d+/task/\d+/comm|/dev/tty"
    r"|.*/run/(nscd|uuidd|systemd/(userdb|resolve))/.*"
    r"|.*/var/lib/(sss/pipes/nss|libuuid/clock[^/]*)"
)

Verdicts = Iterator[Refusal | None]


class Monitor:
    """Runs in the parent of the contained process, which may read its descendants' memory.

    Args:
        own_ipc: System V objects and message queues are in a namespace of their own.
    """

    def __init__(
        self, listener: int, worker: int, policy: Policy, journal: Journal, own_ipc: bool
    ) -> None:
        self._listener, self._policy, self._journal = listener, policy, journal
        self._worker, self._own_ipc = worker, own_ipc
        self._names = by_number()
        self._root = os.getpid()
        self._caller, self._name = 0, ""
        policy.serves = lambda wanted: processes.serves(self._root, wanted)

    def answer(self) -> None:
        """Judge one call."""
        request = bytearray(_REQUEST.size)
        try:
            fcntl.ioctl(self._listener, _RECEIVE, request)
        except OSError:  # A signal has interrupted the call.
            return
        identity, self._caller, _, number, _, _, *arguments = _REQUEST.unpack(request)
        self._name = self._names[number]
        entry = CALLS[self._name]
        given = [_HERE if index is None else arguments[index] for index in entry.arguments]
        error = 0
        try:
            refusal = next(filter(None, getattr(self, entry.act)(*given)), None)
        except PermissionError:  # It has made itself unreadable, so there is no telling.
            refusal = Refusal("system", self._name)
        except (OSError, ValueError, OverflowError, struct.error):  # A bad pointer or descriptor.
            refusal, error = None, errno.EBADF
        if refusal:
            error = errno.EPERM if refusal.code == "signal" else errno.EACCES
            if not _ROUTINE.fullmatch(refusal.target):
                self._journal.add((self._lineage(), refusal.code, refusal.target))
        with suppress(OSError):
            answer = _ANSWER.pack(identity, 0, -error, 0 if error else _CONTINUE)
            fcntl.ioctl(self._listener, _SEND, answer)

    def _lineage(self) -> list[int]:
        """An orphan has lost its ancestors, so what it does counts against every call."""
        status = ""
        with suppress(OSError):
            status = Path(f"/proc/{self._caller}/status").read_text(errors="replace")
        found = re.search(r"^Tgid:\s*(\d+)", status, re.MULTILINE)
        line = processes.lineage(int(found[1]), self._root) if found else []
        return line if line[-1:] == [self._worker] else []

    def _read(self, address: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self._caller}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def _path(self, folder: int, address: int) -> str:
        name = self._read(address, _LONGEST_PATH).partition(b"\0")[0] if address else b""
        return self._absolute(folder, os.fsdecode(name))

    def _absolute(self, folder: int, name: str) -> str:
        if name.startswith(os.sep):
            return _OWN.sub(f"/proc/{self._caller}", _STREAMS.get(name, name))
        folder = _signed(folder)
        start = f"/proc/{self._caller}/" + ("cwd" if folder == _HERE else f"fd/{folder}")
        place = os.readlink(start)
        return os.path.join(place if place.startswith(os.sep) else start, name)

    def _change(self, real: str, *, content: bool = False) -> Refusal | None:
        if within(real, self._policy.private):
            self._journal.add(([], TOUCHED, real))
        return self._policy.path(real, content=content)

    def open(self, folder: int, address: int) -> Verdicts:
        path = self._path(folder, address)
        real = os.path.realpath(path)
        # An empty name resolves to its folder. The kernel refuses both in its own words.
        if not path.endswith(os.sep):
            yield self._change(real, content=True)

    def make(self, folder: int, address: int) -> Verdicts:
        real = entry_path(self._path(folder, address))
        if self._policy.is_news(real):
            yield self._change(real)

    def entry(self, folder: int, address: int) -> Verdicts:
        yield self._change(entry_path(self._path(folder, address)))

    def move(self, source_in: int, source: int, target_in: int, target: int) -> Verdicts:
        yield from self.entry(source_in, source)
        yield from self.entry(target_in, target)

    def file(self, folder: int, address: int = 0, flags: int = 0) -> Verdicts:
        path = self._path(folder, address)
        real = entry_path(path) if flags & _NO_FOLLOW else os.path.realpath(path)
        if not real.startswith(("/memfd:", f"/proc/{self._caller}/fd/")):
            yield self._change(real)

    def bind(self, address: int, size: int) -> Verdicts:
        name = self._unix_name(self._read(address, min(_signed(size), 128)))
        if name.startswith(os.sep):
            yield self._change(name)

    def reach(self, address: int, size: int) -> Verdicts:
        if not address or _signed(size) < 2:
            return
        data = self._read(address, min(_signed(size), 128))
        (family,) = struct.unpack_from("H", data)
        port = int.from_bytes(data[2:4], "big")
        if family == socket.AF_UNIX:
            yield self._policy.unix(self._unix_name(data))
        elif family == socket.AF_INET:
            yield self._policy.address(socket.inet_ntop(family, data[4:8]), port)
        elif family == socket.AF_INET6:
            yield self._policy.address(socket.inet_ntop(family, data[8:24]), port)
        elif family not in (socket.AF_UNSPEC, socket.AF_NETLINK):
            yield Refusal("network", f"an address of family {family}")

    def _unix_name(self, data: bytes) -> str:
        if struct.unpack_from("H", data)[0] != socket.AF_UNIX:
            return ""
        name = os.fsdecode(data[2:])
        if name[:1] in ("", "\0"):
            return name.replace("\0", "@")
        return os.path.realpath(self._absolute(_HERE, name.partition("\0")[0]))

    def messages(self, address: int, count: int = 1) -> Verdicts:
        for index in range(min(_signed(count), 1024)):
            header = self._read(address + index * _MESSAGE, 12)
            yield from self.reach(*struct.unpack("QI", header))

    def process(self, target: int) -> Verdicts:
        target = _signed(target)
        if target > 0 and not processes.lineage(target, self._root):
            yield Refusal("signal", "another process")

    def signal(self, target: int) -> Verdicts:
        target = _signed(target)
        if target == -1:
            yield Refusal("signal", "every process")
        elif target >= 0:  # Its own group, 0, has only what the worker started.
            yield from self.process(target)
        else:
            group = [str(-target).encode()]
            members = [p for p in processes.everyone() if processes.status(p)[2:3] == group]
            for member in members:
                yield from self.process(member)

    def process_by_descriptor(self, descriptor: int) -> Verdicts:
        about = Path(f"/proc/{self._caller}/fdinfo/{_signed(descriptor)}").read_text()
        found = re.search(r"^Pid:\s*(-?\d+)", about, re.MULTILINE)
        yield from self.process(int(found[1]) if found else self._root)

    def priority(self, which: int, who: int) -> Verdicts:
        yield from self.process(who if _signed(which) == os.PRIO_PROCESS else self._root)

    def shared(self) -> Verdicts:
        if not self._own_ipc:
            yield from self.never()

    def never(self) -> Verdicts:
        yield Refusal("system", self._name)


def _signed(value: int) -> int:
    """Read a register as a C int."""
    return ((value & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000
