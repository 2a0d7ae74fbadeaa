"""Reads Python's audit events as acts, and puts each to the policy."""

import fcntl
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakSet

from .policy import Policy, entry_path, within
from .terms import Refusal

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND

# What `ctypes` may not fetch from the C library when no kernel rule stands behind it.
_C_FUNCTIONS = frozenset(
    [
        *("open", "open64", "openat", "creat", "fopen", "fopen64", "unlink", "unlinkat", "remove"),
        *("rmdir", "mkdir", "rename", "renameat", "truncate", "chmod", "chown", "utime", "utimes"),
        *("link", "symlink", "system", "popen", "execv", "execve", "execvp", "posix_spawn", "kill"),
        *("killpg", "ptrace", "connect", "sendto", "syscall"),
    ]
)
_MACHINE = ("socket.sethostname", "time.clock_settime", "syslog.syslog", "webbrowser.open")

Verdicts = Iterator[Refusal | None]


class Judge:
    """Has a method for each kind of event, which yields a verdict for each thing that it acts on.

    Attributes:
        commands_contained: The kernel holds children to the rule, and reports what it refuses.
        monitored: The kernel's monitor judges signals, and knows every contained process.
        host: The caller's process, which compared code may not signal although it runs there.
        children: What compared code has started: process ids, and `Popen` objects.
    """

    def __init__(self, policy: Policy, touch: Callable[[str], object]) -> None:
        self.policy, self._touch = policy, touch
        self.commands_contained = self.monitored = False
        self.host = 0
        self.children: list[Any] = []
        self._bound: WeakSet[socket.socket] = WeakSet()
        policy.serves = self._serves

    def file(self, path: Any, folder: Any = None, *, follow: bool = True) -> Verdicts:
        if real := resolve(path, folder, follow=follow):
            yield self._change(real)

    def _change(self, real: str, *, content: bool = False) -> Refusal | None:
        if within(real, self.policy.private):
            self._touch(real)
        return self.policy.path(real, content=content)

    def entry(self, path: Any, folder: Any = None) -> Verdicts:
        return self.file(path, folder, follow=False)

    def open(self, path: Any, mode: Any, flags: int, folder: Any = None) -> Verdicts:
        if flags & WRITING and not isinstance(path, int) and (real := resolve(path, folder)):
            yield self._change(real, content=True)

    def mkdir(self, path: Any, mode: Any = 0, folder: Any = None) -> Verdicts:
        real = resolve(path, folder, follow=False)
        if real and self.policy.is_news(real):
            yield self._change(real)

    def move(self, source: Any, target: Any, source_in: Any, target_in: Any) -> Verdicts:
        """A hard link counts as a change to its source, which could be written through it."""
        yield from self.entry(source, source_in)
        yield from self.entry(target, target_in)

    def database(self, name: Any) -> Verdicts:
        """Under the kernel, a database outside is opened for reading, and only changes fail."""
        if not self.commands_contained:
            yield from self.change_database(database_path(name))

    def change_database(self, real: str) -> Verdicts:
        if real and self._change(real):
            yield Refusal("database", real)

    def command(self, program: Any, arguments: Any) -> Verdicts:
        if not self.commands_contained:
            listed = arguments if isinstance(arguments, list | tuple) else [arguments]
            words = [os.fsdecode(word) for word in listed]
            yield self.policy.command(os.fsdecode(program) if program else words[0], words)

    def replace_process(self, program: Any, arguments: Any, environment: Any) -> Verdicts:
        if os.getpid() == self.host:
            yield Refusal("system", "exec")
        yield from self.command(program, arguments)

    def signal(self, process: int, number: int = -1) -> Verdicts:
        if self.monitored or not number:
            return
        ours = [getattr(child, "pid", child) for child in self.children]
        if os.getpid() != self.host:
            ours += [0, os.getpid()]
        if abs(process) not in ours:
            yield Refusal("signal", "another process")

    def lookup(self, host: Any, *rest: Any) -> Verdicts:
        if isinstance(host, str | bytes):
            yield self.policy.lookup(os.fsdecode(host))

    def reach(self, own: socket.socket, address: Any) -> Verdicts:
        if address is None:
            return
        if own.family == socket.AF_UNIX:
            yield self.policy.unix(unix_name(address))
        elif own.family in (socket.AF_INET, socket.AF_INET6):
            yield self.policy.address(os.fsdecode(address[0]), address[1])
        elif own.family != getattr(socket, "AF_NETLINK", None):
            yield Refusal("network", repr(address))

    def bind(self, own: socket.socket, address: Any) -> Verdicts:
        if own.family == socket.AF_UNIX and (name := unix_name(address))[:1] == os.sep:
            yield self._change(name)
        if isinstance(own, socket.socket):
            self._bound.add(own)

    def _serves(self, wanted: int | str) -> bool:
        for own in list(self._bound):
            with suppress(OSError):
                name = own.getsockname()
                if wanted == (name[1] if isinstance(name, tuple) else unix_name(name)):
                    return True
        return False

    def c_function(self, library: Any, name: Any) -> Verdicts:
        if name in _C_FUNCTIONS and not self.monitored:
            yield Refusal("system", f"the C function {name}")

    def machine(self, *args: Any, name: str) -> Verdicts:
        yield Refusal("system", name)


RULES: dict[str, Callable[..., Verdicts]] = {
    "open": Judge.open,
    "os.mkdir": Judge.mkdir,
    "os.remove": Judge.entry,
    "os.rmdir": Judge.entry,
    "os.mknod": Judge.entry,
    "shutil.rmtree": Judge.entry,
    "os.rename": Judge.move,
    "os.link": Judge.move,
    "os.symlink": lambda judge, source, path, folder: judge.entry(path, folder),
    "os.chmod": lambda judge, path, mode, folder: judge.file(path, folder),
    "os.chown": lambda judge, path, user, group, folder: judge.file(path, folder),
    "os.utime": lambda judge, path, times, ns, folder: judge.file(path, folder),
    **dict.fromkeys(
        ("os.truncate", "os.chflags", "os.setxattr", "os.removexattr"),
        lambda judge, path, *rest: judge.file(path),
    ),
    "sqlite3.connect": Judge.database,
    "sqlite3.change": Judge.change_database,
    "sqlite3.read": lambda judge, real: iter(()),
    "subprocess.Popen": lambda judge, program, words, *rest: judge.command(program, words),
    "os.posix_spawn": lambda judge, program, words, *rest: judge.command(program, words),
    "os.system": lambda judge, script: judge.command("sh", ["sh", "-c", script]),
    "os.exec": Judge.replace_process,
    "os.kill": Judge.signal,
    "os.killpg": Judge.signal,
    "resource.prlimit": lambda judge, pid, kind, limits: judge.signal(pid, bool(pid and limits)),
    "socket.connect": Judge.reach,
    "socket.sendto": Judge.reach,
    "socket.sendmsg": Judge.reach,
    "socket.bind": Judge.bind,
    "socket.getaddrinfo": Judge.lookup,
    "socket.gethostbyname": Judge.lookup,
    "socket.gethostbyaddr": Judge.lookup,
    "ctypes.dlsym": Judge.c_function,
    **{name: partial(Judge.machine, name=name) for name in _MACHINE},
}


def resolve(path: Any, folder: Any = None, *, follow: bool = True) -> str:
    """Return the real path of a name or a descriptor, or "" if it can name no file."""
    if isinstance(path, int):
        return descriptor_path(path)
    name = os.fsdecode(path)
    if not name or "\0" in name:
        return ""
    if isinstance(folder, int) and folder >= 0:
        name = os.path.join(descriptor_path(folder), name)
    return os.path.realpath(name) if follow else entry_path(name)


def descriptor_path(descriptor: int) -> str:
    with suppress(OSError):
        status = os.fstat(descriptor)
        if not status.st_nlink:
            return ""
        if sys.platform == "darwin":
            return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
        name = os.readlink(f"/proc/self/fd/{descriptor}")
        return name if name.startswith(os.sep) else ""
    return ""


def database_path(name: Any) -> str:
    """Return the file that SQLite would open to write, or "" if there is none."""
    text = os.fsdecode(name)
    if text.startswith("file:"):
        from urllib.parse import parse_qs, unquote, urlsplit

        parts = urlsplit(text)
        if parse_qs(parts.query).get("mode") in (["memory"], ["ro"]):
            return ""
        text = unquote(parts.path)
    return "" if text == ":memory:" else resolve(text)


def unix_name(address: Any) -> str:
    name = os.fsdecode(address if isinstance(address, str | os.PathLike) else bytes(address))
    return name.replace("\0", "@") if name[:1] in ("", "\0") else os.path.realpath(name)
