"""What a call left in the private folders, and putting them back as they were."""

import os
import re
import shutil
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

_LARGEST = 16 << 20  # Of a larger file, only the size is known, and it cannot be put back.
_RANDOM = re.compile(r"(?<=/tmp)[a-z0-9_]{8}(?![a-z0-9_])")
_SKIPPED = ("__pycache__", ".git")


class _Entry(NamedTuple):
    """`content` is a file's bytes or size, or where a link leads."""

    mode: int
    content: bytes | str | int | None


class Files:
    """The first state is read only when something is about to change, so most code pays nothing.

    Args:
        folders: The private folders, by the name under which their files are shown.
    """

    def __init__(self, folders: Mapping[str, str]) -> None:
        self._folders = sorted(folders.items(), key=lambda pair: -len(pair[1]))
        self._first: dict[str, _Entry] | None = None
        self._changed: dict[str, _Entry | None] = {}
        self._unknown: set[str] = set()
        os.umask(mask := os.umask(0o022))
        self._usual = 0o666 & ~mask

    def remember(self) -> None:
        if self._first is None:
            self._first = {p: e for _, folder in self._folders for p, e in _tree(folder)}

    def changes(self, touched: Iterable[str]) -> dict[str, object]:
        """Return what is now at each path that is not as it first was."""
        paths = [p for p in touched if not any(part in _SKIPPED for part in p.split(os.sep))]
        if self._first is None and paths:
            # Code in C wrote unannounced, so what these files first held is lost.
            self.remember()
            self._unknown.update(paths)
        first = self._first or {}
        for path in paths:
            now: dict[str, _Entry | None] = {path: None}
            if (was := first.get(path)) and stat.S_ISDIR(was.mode):
                now.update((p, None) for p in first if p.startswith(path + os.sep))
            now.update(_tree(path))
            self._changed.update(now)
        self._changed = {
            path: entry
            for path, entry in self._changed.items()
            if entry != first.get(path) or path in self._unknown
        }
        shown = {self._shown(p): self._described(p, e) for p, e in self._changed.items()}
        # What `tempfile` leaves behind has a random name, and is known by its content.
        listed = sorted(((_RANDOM.sub("…", n), held) for n, held in shown.items()), key=repr)
        counts = Counter(name for name, _ in listed)
        return {f"{n} ({i})" if counts[n] > 1 else n: held for i, (n, held) in enumerate(listed)}

    def _shown(self, path: str) -> str:
        for name, folder in self._folders:
            if f"{path}{os.sep}".startswith(folder + os.sep):
                return name + path[len(folder) :]
        return path

    def _described(self, path: str, entry: _Entry | None) -> object:
        if entry is None:
            return None
        if stat.S_ISDIR(entry.mode):
            return ("folder",)
        content: object = entry.content
        if stat.S_ISLNK(entry.mode):
            return ("link", content)
        if isinstance(content, bytes) and content.startswith(b"SQLite format 3\0"):
            content = _rows(path) or content
        elif isinstance(content, bytes):
            with suppress(UnicodeDecodeError):
                content = content.decode()
        mode = stat.S_IMODE(entry.mode)
        return content if mode == self._usual else (content, oct(mode))

    def restore(self) -> None:
        if not self._changed:
            return
        changed, self._changed = self._changed, {}
        for path in sorted(changed):  # A folder comes before what is in it.
            with suppress(OSError):
                _put(path, (self._first or {}).get(path))


def _tree(path: str) -> Iterator[tuple[str, _Entry]]:
    with suppress(OSError):
        status = os.lstat(path)
        mode = status.st_mode
        if stat.S_ISDIR(mode):
            yield path, _Entry(mode, None)
            for name in os.listdir(path):
                if name not in _SKIPPED:
                    yield from _tree(os.path.join(path, name))
        elif stat.S_ISLNK(mode):
            yield path, _Entry(mode, os.readlink(path))
        elif stat.S_ISREG(mode) and status.st_size <= _LARGEST and mode & stat.S_IRUSR:
            with open(path, "rb") as file:
                yield path, _Entry(mode, file.read())
        else:
            yield path, _Entry(mode, status.st_size)


def _put(path: str, entry: _Entry | None) -> None:
    folder = os.path.dirname(path)
    if os.path.realpath(folder) != folder:  # A call may have left a link that leads outside.
        return
    now = os.lstat(path) if os.path.lexists(path) else None
    same_kind = now and entry and stat.S_IFMT(now.st_mode) == stat.S_IFMT(entry.mode)
    if now and stat.S_ISDIR(now.st_mode):
        os.chmod(path, 0o700)
        if not same_kind:
            shutil.rmtree(path)
    elif now and (not same_kind or stat.S_ISLNK(now.st_mode) or now.st_nlink > 1):
        os.unlink(path)
    if entry is None:
        return
    if isinstance(entry.content, str):
        os.symlink(entry.content, path)
        return
    if stat.S_ISDIR(entry.mode):
        os.makedirs(path, exist_ok=True)
    elif isinstance(entry.content, bytes):
        with suppress(FileNotFoundError):
            os.chmod(path, 0o600)
        with open(path, "wb") as file:  # In place, for whoever has it open.
            file.write(entry.content)
    os.chmod(path, stat.S_IMODE(entry.mode))


def _rows(path: str) -> list[str]:
    """A database's bytes also tell how it came to be, which is no part of what it holds."""
    import sqlite3

    with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=0)) as connection:
        return list(connection.iterdump())
    return []
