"""Marking what a run makes, so that any other run can tell whether that one still lives."""

import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil

_living: set[str] = set()


class Owner:
    """One run on one stack. It lives until `end()`, or until its process dies."""

    def __init__(self) -> None:
        self.run = os.urandom(8).hex()
        pid = os.getpid()
        self.mark = f"{' '.join(_where())} {pid} {began(pid)} {self.run}"
        _living.add(self.mark)

    def end(self) -> None:
        _living.discard(self.mark)


def has_ended(mark: str) -> bool:
    """Whether the run that left a mark is known to be over. One on another machine never is."""
    try:
        host, boot, processes, pid, started, _ = mark.split(" ")
    except ValueError:
        return False
    our_host, our_boot, our_processes = _where()
    if (host, boot, processes) != (our_host, our_boot, our_processes):
        return host == our_host and boot != our_boot
    if pid == str(os.getpid()):
        return mark not in _living
    return str(began(int(pid))) != started


def _where() -> tuple[str, str, str]:
    """Return what must be the same for a process's number to mean the same."""
    boot = processes = "-"
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        processes = os.readlink("/proc/self/ns/pid")
    return socket.gethostname().replace(" ", "-"), boot, processes


def began(pid: int) -> float | None:
    """Return when a live process began, in seconds after boot: the wall clock can be stepped."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return round(process.create_time() - psutil.boot_time(), 2)
    except psutil.Error:
        return None
