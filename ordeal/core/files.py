"""Bounded reads, atomic writes, and the folders that we keep things in."""

import os
from contextlib import suppress
from pathlib import Path

from .errors import ConfigError, HarnessError

StrPath = str | os.PathLike[str]

MIB = 1 << 20
MANIFEST = "tests/ordeal-regressions.json"


def read_bytes(path: StrPath, *, limit: int) -> bytes:
    """Return a file's content, or refuse it if it is longer than `limit` bytes."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe or a device reports no size, so the read itself is bounded too.
            data = b"" if size > limit else file.read((size or limit) + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    except ValueError:
        raise ConfigError(f"{path!r} is not a file's name.") from None
    if max(size, len(data)) > limit:
        raise ConfigError(f"{path}: larger than the limit of {limit / MIB:g} MiB")
    return data


def read_text(path: StrPath, *, limit: int) -> str:
    """Return a UTF-8 file's text, without any byte order mark."""
    data = read_bytes(path, limit=limit)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None


def write_atomic(path: StrPath, data: bytes | str) -> Path:
    """Replace a file in one step: a crash or a full disk leaves the old content whole.

    A link keeps pointing at the file, and the file keeps its permissions.
    """
    content = data.encode() if isinstance(data, str) else data
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe.
            Path(path).write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise HarnessError(f"{path}: cannot be written: {error.strerror}") from None
    return Path(path)


def _replace(target: Path, content: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.parent / f".ordeal-{os.urandom(6).hex()}.tmp"
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def workspace_root(start: StrPath, default: StrPath | None = None) -> Path:
    """Return the nearest folder, from `start` upward, that is a Git work tree or has a manifest.

    Without one, return `default`, or else `start`.
    """
    folder = Path(start).resolve()
    for candidate in (folder, *folder.parents):
        if os.path.exists(candidate / ".git") or os.path.lexists(candidate / MANIFEST):
            return candidate
    return Path(default or folder).resolve()


def state_dir(name: str) -> Path:
    """Return a private folder for journals and locks, even if the home folder is read-only."""
    import tempfile

    import platformdirs

    uid = os.getuid() if hasattr(os, "getuid") else 0
    homes = platformdirs.user_state_path("ordeal"), Path(tempfile.gettempdir(), f"ordeal-{uid}")
    for home in homes:
        with suppress(OSError):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if home.lstat().st_uid == uid:  # Anyone can plant a folder in the temporary one.
                (home / name).mkdir(mode=0o700, exist_ok=True)
                if os.access(home / name, os.W_OK):
                    return home / name
    raise HarnessError(f"Neither {homes[0]} nor {homes[1]} is writable. Set XDG_STATE_HOME.")


def shown_path(path: StrPath) -> str:
    """Spell a path for a person: from the working directory, if it is under it."""
    place, here = Path(path).absolute(), Path.cwd()
    return str(place.relative_to(here) if place.is_relative_to(here) else place)
