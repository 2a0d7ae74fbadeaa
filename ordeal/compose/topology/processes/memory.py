"""Shared memory, which outlives a killed process. PostgreSQL leaves some on every SIGKILL."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_FOLDER = "/dev/shm"
_REMOVE = 0  # IPC_RMID


class SharedMemory:
    """Notes what a stack's processes have made, and removes it once they are gone. Linux only."""

    def __init__(self) -> None:
        self._older = set(os.listdir(_FOLDER)) if os.path.isdir(_FOLDER) else set()
        self._files: set[str] = set()
        self._segments: set[tuple[int, int]] = set()

    def note(self, pids: Iterable[int]) -> None:
        """Call this while the processes live."""
        pids = set(pids)
        self._segments |= {(number, maker) for number, maker, _ in _segments() if maker in pids}
        for pid in pids:
            with suppress(OSError):
                maps = Path(f"/proc/{pid}/maps").read_text(errors="replace")
                self._files.update(re.findall(rf"(?m) {_FOLDER}/([^/\n]+)$", maps))

    def remove(self) -> None:
        for name in self._files - self._older:
            with suppress(OSError):
                os.unlink(os.path.join(_FOLDER, name))
        for number, maker, users in _segments() if self._segments else ():
            if (number, maker) in self._segments and not users:
                import ctypes

                ctypes.CDLL(None).shmctl(number, _REMOVE, None)
        self._files, self._segments = set(), set()


def _segments() -> list[tuple[int, int, int]]:
    """Return each System V segment's id, the process that made it, and how many use it."""
    with suppress(OSError):
        rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
        return [(int(row[1]), int(row[4]), int(row[6])) for row in rows]
    return []
