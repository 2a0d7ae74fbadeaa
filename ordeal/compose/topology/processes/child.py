"""One service as a process group."""

import os
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from ....core.errors import ConfigError, HarnessError
from ..addresses import LOOPBACK
from ..probe import program_of
from ..tasks import wait_until

MAX_LINES = 2_000
MAX_LINE_BYTES = 16_384
GRACE_SECONDS = 10.0

_STILL = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


class Child:
    """A command that can be started again and again, with one log for all its lives.

    `on_group` is told of each new process group, and of its end by the negative of its id.
    With `log_file`, output goes there, so that the process can outlive us.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        env: Mapping[str, str],
        folder: Path,
        on_group: Callable[[int], None],
        log_file: Path | None = None,
    ) -> None:
        self.name = name
        self._command, self.env, self._folder = command, env, folder
        self._on_group, self._log_file = on_group, log_file
        self._lines: deque[tuple[float, bytes]] = deque(maxlen=MAX_LINES)
        self._looking = threading.RLock()
        self._drained = threading.Event()
        self._leader: subprocess.Popen[bytes] | None = None
        self._code: int | None = None
        self._last_seen: tuple[dict[int, str], list[str], list[str]] = {}, [], []

    def start(self) -> None:
        with self._looking:
            self._start()

    def _start(self) -> None:
        try:
            log = os.open(self._log_file, _APPEND, 0o600) if self._log_file else subprocess.PIPE
            try:
                self._leader = subprocess.Popen(
                    self._command,
                    cwd=self._folder,
                    env=self.env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            finally:
                if self._log_file:
                    os.close(log)
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            hint = " Give each argument as an item of its own." if " " in self._command[0] else ""
            raise ConfigError(
                f"compose.processes.{self.name}: {self._command[0]!r} cannot be run: {why}.{hint}"
            ) from None
        self._code = None
        self._on_group(self._leader.pid)
        self._drained = threading.Event()
        if self._leader.stdout:
            arguments = self._leader.stdout, self._drained
            threading.Thread(target=self._read, args=arguments, daemon=True).start()

    def _read(self, output: IO[bytes], drained: threading.Event) -> None:
        with output:
            self._keep(output)
        drained.set()

    def _keep(self, output: IO[bytes], clock: Callable[[], float] = time.time) -> None:
        starts_line = True
        while piece := output.readline(MAX_LINE_BYTES):
            if starts_line:
                self._lines.append((clock(), piece))
            starts_line = piece.endswith(b"\n")

    def logs(self, count: int) -> list[tuple[float, str]]:
        """Return its last lines. Those from a log file all have the time of the last."""
        if self._log_file:
            self._lines.clear()
            with suppress(OSError), open(self._log_file, "rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - 64 * MAX_LINE_BYTES))
                self._keep(file, lambda: os.fstat(file.fileno()).st_mtime)
        elif self.exit_code() is not None:
            self._drained.wait(1)  # Its last words are the ones that explain.
        last = list(self._lines)[-count:] if count > 0 else []
        return [(at, line.decode(errors="replace").rstrip("\r\n")) for at, line in last]

    def exit_code(self) -> int | None:
        """Return None while it lives. As in a container, the group ends with its first process."""
        with self._looking:
            if self._leader and (code := self._leader.poll()) is not None:
                group, self._leader = self._leader.pid, None
                self._code = code if code >= 0 else 128 - code
                with suppress(OSError):
                    os.killpg(group, signal.SIGKILL)
                self._on_group(-group)
            return self._code

    def members(self) -> list[psutil.Process]:
        """Return its processes: the group, and descendants that have left the group."""
        if self.exit_code() is not None or not (leader := self._leader):
            return []
        return family(leader.pid)

    def programs(self) -> list[str]:
        names = []
        for member in self.members():
            with suppress(psutil.Error):
                names.append(program_of(next(iter(member.cmdline()), "") or member.name()))
        return names

    def paused(self) -> bool:
        return (leader := self._leader) is not None and _status(leader.pid) in _STILL

    def pause(self) -> None:
        members = self._signal(signal.SIGSTOP)
        wait_until(lambda: all(_status(each.pid) in (*_STILL, None) for each in members), 5)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def end(self, *, grace: float, before: Callable[[list[int]], None]) -> None:
        """Send SIGTERM, then SIGKILL after `grace` seconds. Return when all its ports are free.

        `before` is told of its processes while they live.
        """
        members = self.members()
        before([member.pid for member in members])
        if grace and self._leader:
            self._signal(signal.SIGTERM, members)
            self._signal(signal.SIGCONT, members)
            wait_until(lambda: all_gone(members), grace)
        self._signal(signal.SIGKILL, members)
        if members and not wait_until(
            lambda: all_gone(members) and self.exit_code() is not None, GRACE_SECONDS
        ):
            raise HarnessError(f"{self.name!r} (process {members[0].pid}) outlived SIGKILL.")

    def _signal(
        self, number: signal.Signals, members: list[psutil.Process] | None = None
    ) -> list[psutil.Process]:
        members = self.members() if members is None else members
        if leader := self._leader:
            signal_family(leader.pid, members, number)
        return members

    def ports(self) -> dict[int, str]:
        """Return the TCP ports that its processes listen on, each with a host to dial."""
        ports: dict[int, str] = {}
        files = []
        for member in self.members():
            with suppress(psutil.Error):
                for each in member.net_connections("tcp"):
                    if each.status == psutil.CONN_LISTEN:
                        host, port = each.laddr[:2]
                        ports[port] = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
                        files.append(f"/proc/{member.pid}/fd/{each.fd}")
        self._last_seen = ports, files, _sockets(files)
        return dict(ports)

    def ports_as_before(self) -> dict[int, str]:
        """Return what `ports` last did, or nothing if one may since have closed.

        `ports` reads a table of every connection that was made lately, which a run makes long.
        """
        ports, files, sockets = self._last_seen
        return dict(ports) if sockets and sockets == _sockets(files) else {}


_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND


def _sockets(files: Iterable[str]) -> list[str]:
    with suppress(OSError):
        return [os.readlink(file) for file in files]
    return []


def family(leader: int) -> list[psutil.Process]:
    """Return a session's leader, its descendants, and the orphans left in its session."""
    found: dict[int, psutil.Process] = {}
    with suppress(psutil.Error):
        first = psutil.Process(leader)
        found = {each.pid: each for each in (first, *first.children(recursive=True))}
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid and pid not in found and os.getsid(pid) == leader:
                found[pid] = psutil.Process(pid)
    return list(found.values())


def signal_family(group: int, members: Iterable[psutil.Process], number: signal.Signals) -> None:
    """Signal each process once: a second SIGTERM often means "skip the clean-up"."""
    with suppress(OSError):
        os.killpg(group, number)
    for member in members:
        with suppress(OSError, psutil.Error):
            if os.getpgid(member.pid) != group:
                member.send_signal(number)


def all_gone(members: Iterable[psutil.Process]) -> bool:
    return all(_status(member.pid) is None for member in members)


def _status(pid: int) -> str | None:
    """Return None for a process that has ended, whether or not anyone has collected it."""
    try:
        process = psutil.Process(pid)
        status = process.status()
        # The first thread shows as a zombie while the others still hold the sockets.
        return None if status == psutil.STATUS_ZOMBIE and process.num_threads() < 2 else status
    except psutil.Error:
        return None
