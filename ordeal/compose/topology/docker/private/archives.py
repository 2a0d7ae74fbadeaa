"""The user's files as a tar archive, and the folders that are too large to be in one."""

import io
import os
import stat
import tarfile
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .....core.errors import HarnessError

# A file weighs 1, and 1 more for each so many bytes.
_BYTES_A_UNIT = 32 << 10
_MIDDLING = 300
_HEAVY = 10_000
_HEAVY_IF_INSTALLED = 100
# Tools fill these, and they stand still during a run.
_INSTALLED = frozenset(
    [
        "node_modules",
        "site-packages",
        "vendor",
        "target",
        ".git",
        ".venv",
        "venv",
        ".tox",
        ".next",
        ".cache",
        ".gradle",
        ".ordeal",
        ".mypy_cache",
    ]
)


class Archive:
    """Bytes in a temporary file that has no name, which several threads can read at once."""

    def __init__(self, pieces: Iterable[bytes] = ()) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.file.writelines(pieces)

    def __iter__(self) -> Iterator[bytes]:
        self.file.flush()
        position = 0
        while piece := os.pread(self.file.fileno(), 1 << 20, position):
            position += len(piece)
            yield piece

    def close(self) -> None:
        self.file.close()


@dataclass
class Division:
    """The folders of a tree that are too large to unpack for each reset.

    Attributes:
        middling: Those that are worth copying once.
        heavy: Those that are too large even for that, or that we may not read.
    """

    weight: int = 1
    middling: list[Path] = field(default_factory=list)
    heavy: list[Path] = field(default_factory=list)


def divide(folder: Path, to_enter: Collection[Path]) -> Division:
    """A folder that has any of `to_enter` below it is never taken whole."""
    whole = not any(folder in each.parents for each in to_enter)
    if whole and folder.name in _INSTALLED and _outweighs(folder, _HEAVY_IF_INSTALLED):
        return Division(heavy=[folder])
    parts = Division()
    try:
        for entry in list(os.scandir(folder)):
            with suppress(FileNotFoundError):
                if entry.is_dir(follow_symlinks=False):
                    inside = divide(Path(entry.path), to_enter)
                    parts.weight += inside.weight
                    parts.middling += inside.middling
                    parts.heavy += inside.heavy
                elif entry.is_file(follow_symlinks=False):
                    parts.weight += _weight(entry) if os.access(entry.path, os.R_OK) else _HEAVY
            if whole and parts.weight > _HEAVY:
                return Division(heavy=[folder])
    except PermissionError:
        return Division(heavy=[folder])
    except (FileNotFoundError, NotADirectoryError):
        return parts
    if whole and parts.weight > _MIDDLING:
        parts.middling = [folder]
    return parts


def _weight(entry: os.DirEntry[str]) -> int:
    return 1 + entry.stat(follow_symlinks=False).st_size // _BYTES_A_UNIT


def _outweighs(folder: Path, limit: int) -> bool:
    waiting = [str(folder)]
    while waiting and limit >= 0:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if (limit := limit - _weight(entry)) < 0:
                    break
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return limit < 0


class Packer:
    """Packs files so that a container sees them as it would through a bind mount.

    A rootless engine shows our files as root's. Docker Desktop lets any user write to them.
    """

    def __init__(self, *, as_root: bool, open_to_all: bool) -> None:
        self._as_root, self._open_to_all = as_root, open_to_all
        self._archive = Archive()
        self._tar = tarfile.open(fileobj=self._archive.file, mode="w", format=tarfile.GNU_FORMAT)  # noqa: SIM115

    def add(self, path: Path, name: str, hollow: Collection[Path] = ()) -> None:
        """Add a file or a tree. The folders in `hollow` are added without their content."""
        try:
            status = os.lstat(path)
            entry = self._entry(name, status)
            if stat.S_ISDIR(status.st_mode):
                entry.type = tarfile.DIRTYPE
                self._tar.addfile(entry)
                for child in () if path in hollow else sorted(os.listdir(path)):
                    self.add(path / child, f"{name}/{child}", hollow)
            elif stat.S_ISLNK(status.st_mode):
                entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)
                self._tar.addfile(entry)
            elif stat.S_ISREG(status.st_mode):
                content = path.read_bytes()  # Whole, as the user's own stack may be writing it.
                entry.size = len(content)
                self._tar.addfile(entry, io.BytesIO(content))
        except FileNotFoundError:
            return
        except OSError as error:
            raise HarnessError(
                f"{path} is mounted writable, and cannot be copied for the private copy of the "
                f"stack: {error.strerror}. Mount it read-only, or use a named volume."
            ) from None

    def add_folder(self, name: str) -> None:
        entry = tarfile.TarInfo(name)
        entry.type, entry.mode = tarfile.DIRTYPE, 0o777 if self._open_to_all else 0o755
        self._tar.addfile(entry)

    def _entry(self, name: str, status: os.stat_result) -> tarfile.TarInfo:
        entry = tarfile.TarInfo(name)
        entry.mode, entry.mtime = stat.S_IMODE(status.st_mode), int(status.st_mtime)
        if not self._as_root:
            entry.uid, entry.gid = status.st_uid, status.st_gid
        if self._open_to_all:
            entry.mode |= (entry.mode >> 6) * 0o11
        return entry

    def finish(self) -> Archive:
        self._tar.close()
        return self._archive
