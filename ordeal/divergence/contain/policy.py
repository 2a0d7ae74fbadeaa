"""The rule: which paths, commands and addresses compared code may use."""

import os
import re
import shutil
import socket
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from .terms import Allow, Refusal, split_host

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx")
SHARED_MEMORY = "/dev/shm"

# A descriptor with no file behind it, as `/dev/stdout` or `/proc/self/fd/3` resolves.
_UNNAMED = re.compile(r"/proc/\d+/fd/(pipe|socket|anon_inode):.*|/memfd:.*|/dev/fd/\d+")
_SQLITE_COMPANION = re.compile(r"-(journal|wal|shm)$")
_SHELLS = ("sh", "bash", "dash", "zsh")
_ONE_COMMAND = re.compile(r"\s*([\w./+-]+)( [^;&|<>`$()\n]*)?")
_DNS = 53


def within(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def entry_path(path: str) -> str:
    """Resolve all but a last link, which is what removing or renaming acts on."""
    folder, name = os.path.split(path.rstrip("/") or "/")
    if name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)


def numeric(host: str) -> str | None:
    """Return an address in its usual spelling, or None for a name."""
    host = host.partition("%")[0]
    for family in (socket.AF_INET, socket.AF_INET6):
        with suppress(OSError, ValueError):
            usual = socket.inet_ntop(family, socket.inet_pton(family, host))
            return usual.removeprefix("::ffff:") if "." in usual else usual
    return None


def is_local(host: str) -> bool:
    address = numeric(host)
    if address is None:
        return host in ("", "localhost")
    return address.startswith("127.") or address in ("::1", "::", "0.0.0.0")


class Policy:
    """Each method returns the refusal, or None to let the act through.

    Attributes:
        serves: Says whether a port, or an abstract socket's name, is the compared code's own.
    """

    def __init__(self, private: Sequence[str], allow: Allow) -> None:
        self.private = tuple(private)
        self.serves: Callable[[int | str], bool] = lambda _: False
        self.paths: set[str] = set()
        self._commands: set[str] = set()
        self._hosts: set[tuple[str, int | None]] = set()
        self._addresses: dict[str, set[str | None]] = {}
        self._shared: set[str] = set()
        self.allow = Allow()
        self.widen(allow)

    def widen(self, allow: Allow) -> None:
        self.allow |= allow
        for path in allow.paths:
            self.paths |= {os.path.realpath(path), entry_path(path)}
        self._commands.update(allow.commands)
        self._hosts.update(map(split_host, allow.hosts))

    def path(self, real: str, *, content: bool = False) -> Refusal | None:
        """`content` is for opening it, which a harmless device may be. Removing one is not."""
        if within(real, self.private) or within(real, self.paths):
            return None
        if content and (real in DEVICES or _UNNAMED.fullmatch(real)):
            return None
        if _SQLITE_COMPANION.sub("", real) in self.paths:
            return None
        # Locks and queues of `multiprocessing` are new files here, which it removes again.
        if os.path.dirname(real) == SHARED_MEMORY and not os.path.lexists(real):
            self._shared.add(real)
        return None if real in self._shared else Refusal("write", real)

    def is_news(self, real: str) -> bool:
        """Making what is there changes nothing, and an allowed path needs the folders above it."""
        return not os.path.lexists(real) and not any(
            within(os.path.dirname(allowed), [real]) for allowed in self.paths
        )

    def command(self, program: str, arguments: Sequence[str]) -> Refusal | None:
        shell = os.path.basename(program) in _SHELLS and list(arguments[1:2]) == ["-c"]
        if shell and not self._runs(program):
            script = "".join(arguments[2:3])
            simple = _ONE_COMMAND.fullmatch(script)
            program = simple[1] if simple else f"{program} -c {script!r}"
        return None if self._runs(program) else Refusal("command", program)

    def _runs(self, program: str) -> bool:
        if program in self._commands or os.path.basename(program) in self._commands:
            return True
        return bool(self._commands) and shutil.which(program) in self._commands

    def lookup(self, host: str) -> Refusal | None:
        """Looking a name up sends it to a name server."""
        host = host.lower()
        known = any(host == name for name, _ in self._hosts)
        if known or numeric(host) or is_local(host) or host == socket.gethostname().lower():
            return None
        return Refusal("network", host)

    def address(self, host: str, port: int) -> Refusal | None:
        host = numeric(host) or host.lower()
        for name, allowed in self._hosts:
            if allowed in (None, port) and self._is_at(name, host):
                return None
        if port == _DNS and any(not numeric(n) and not is_local(n) for n, _ in self._hosts):
            return None
        # Nothing can be sent to port 0. The C library connects to it to learn a route.
        if not port or (is_local(host) and self.serves(port)):
            return None
        return Refusal("network", f"[{host}]:{port}" if ":" in host else f"{host}:{port}")

    def _is_at(self, name: str, host: str) -> bool:
        if host == (numeric(name) or name):
            return True
        if "localhost" in (name, host):
            return is_local(name) and is_local(host)
        if numeric(name) or not numeric(host):
            return False
        known = self._addresses.setdefault(name, set())
        if host not in known:  # A name's addresses change, so ask again.
            with suppress(OSError, UnicodeError):
                known.update(numeric(str(found[4][0])) for found in socket.getaddrinfo(name, None))
        return host in known

    def unix(self, name: str) -> Refusal | None:
        """`name` is a real path, or an abstract name after "@"."""
        ours = self.serves(name) if name.startswith("@") else self.path(name) is None
        return None if ours else Refusal("network", name)
