"""Noticing that a folder which outlives a reset has been written to."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_ENTRIES = 100_000

# Tools write these as a matter of course, and no service keeps its state in them.
_CACHES = frozenset(
    (".ordeal", ".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
)
_DEPENDENCIES = frozenset(("node_modules", "site-packages"))


class Stamp(NamedTuple):
    """`changed` is in seconds, and also moves when a file is put in place with an older date."""

    size: int
    changed: float

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, max(status.st_mtime, status.st_ctime))


class Watch:
    """Compares a file or a folder with how it was when the watch was made."""

    def __init__(self, path: str | Path, ignored: Iterable[Path] = ()) -> None:
        self._path = os.path.realpath(path)
        self._ignored = {os.path.realpath(path) for path in ignored}
        self._before = self._scan()
        self._written = False

    @property
    def blind(self) -> bool:
        """Whether it is too large to watch, or we may not read it."""
        return self._before is None

    def newer_than(self, moment: float) -> list[str]:
        """Return the files that, when the watch was made, had changed since a `time.time()`."""
        return sorted(path for path, was in (self._before or {}).items() if was.changed > moment)

    def written(self) -> bool:
        """Whether it is known to have changed."""
        if not self._written and not self.blind:
            self._written = self._scan() != self._before
        return self._written

    def _scan(self) -> dict[str, Stamp] | None:
        ours = _our_output()
        files: dict[str, Stamp] = {}
        waiting, seen = [self._path], 0
        while waiting:
            path = waiting.pop()
            try:
                try:
                    entries = [] if os.path.islink(path) else list(os.scandir(path))
                except NotADirectoryError:
                    entries = []
                    files[path] = Stamp.of(os.stat(path))
                if (seen := seen + len(entries)) > MAX_ENTRIES:
                    return None
                for entry in entries:
                    if entry.path in self._ignored or entry.name in _CACHES:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        if entry.name not in _DEPENDENCIES:
                            waiting.append(entry.path)
                    elif entry.is_file(follow_symlinks=False):
                        with suppress(FileNotFoundError):
                            status = entry.stat()
                            if (status.st_dev, status.st_ino) not in ours:
                                files[entry.path] = Stamp.of(status)
            except FileNotFoundError:
                continue
            except OSError:
                return None
        return files


def _our_output() -> set[tuple[int, int]]:
    """Identify the files that our own output may have been sent to."""
    found = set()
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            found.add((status.st_dev, status.st_ino))
    return found
