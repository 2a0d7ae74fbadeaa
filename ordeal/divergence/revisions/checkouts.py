"""The two revisions on disk, in a private temporary folder."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import ConfigError, HarnessError
from .git import WORKING_TREE, Repository

_PREFIX = "ordeal-diff-"
_GENERATED = (".py", ".so", ".pyd")
_VERSION_MODULE = re.compile(rb"(?:from +[\w.]*\.|import +(?:[\w.]*\.)?)(_?version|__version__)\b")
# A plain `VERSION = 2` may be a protocol's, so other names must have a release's three numbers.
_RELEASE = re.compile(
    rb"""(?mx) ^ (?P<name> __version(?:_info|_tuple)?__ | (?i: version(?:_info|_tuple)? )
        (?= [^\n]* = \ * ["'(] \d+ (?:\.|,\ *) \d+ (?:\.|,\ *) \d+ ) )
    (?: \ *:[^=\n]+ | \ *=\ *\w+ )* \ *=\ * (?: "[^"\n]*" | '[^'\n]*' | \([^()\n]*\) )"""
)
_STAND_IN = (
    '__version__ = version = VERSION = "0.0.0"\n__version_tuple__ = version_tuple = (0, 0, 0)\n'
)


class Checkouts(NamedTuple):
    """`notes` say what was supplied from outside Git. `scratch` goes when the folders do."""

    folders: tuple[str, str]
    scratch: str
    notes: list[str]


@contextmanager
def checked_out(
    repository: Repository, commits: Sequence[str], borrow: Sequence[str]
) -> Iterator[Checkouts]:
    _sweep()
    try:
        home = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        lock = os.open(home, os.O_RDONLY)
    except OSError as error:
        raise HarnessError(f"There is nowhere to check the revisions out: {error}") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (home / "locked").touch()
        folders = home / "old", home / "new"
        try:
            for commit, folder in zip(commits, folders, strict=True):
                if commit == WORKING_TREE:
                    _export_working_tree(repository, folder)
                else:
                    repository.export(commit, folder)
            (home / "scratch").mkdir()
            notes = _supply(repository, folders, borrow)
            notes += _hold_version(folders, repository.differing(*commits))
        except OSError as error:
            raise HarnessError(f"The revisions cannot be checked out: {error}") from None
        yield Checkouts((str(folders[0]), str(folders[1])), str(home / "scratch"), notes)
    finally:
        _remove(home)
        os.close(lock)


def _export_working_tree(repository: Repository, folder: Path) -> None:
    """What a sparse checkout leaves off the disk is still part of the project."""
    repository.export("HEAD", folder)
    edited = repository.uncommitted()
    for path in edited:
        if (folder / path).is_symlink() or (folder / path).is_file():
            (folder / path).unlink()
        elif (folder / path).is_dir():
            shutil.rmtree(folder / path)
    for path in edited:
        _copy(repository.root / path, folder / path)
    for parent in {parent for path in edited for parent in Path(path).parents[:-1]}:
        with suppress(OSError):  # An empty folder would import as a namespace package.
            os.removedirs(folder / parent)
    folder.mkdir(exist_ok=True)


def _remove(folder: Path) -> None:
    """Compared code may have taken the permissions off a folder of its own."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _sweep() -> None:
    """Remove what runs that were killed outright left behind. A live run holds its lock."""
    for marker in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/locked"):
        with suppress(OSError):
            lock = os.open(marker.parent, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(lock).st_uid == os.getuid():
                    _remove(marker.parent)
            finally:
                os.close(lock)


def _copy(source: Path, target: Path) -> None:
    if os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            skipped = shutil.ignore_patterns(".git", "__pycache__")
            shutil.copytree(source, target, symlinks=True, ignore=skipped, dirs_exist_ok=True)
        else:
            shutil.copy(source, target, follow_symlinks=False)


def _supply(repository: Repository, folders: Sequence[Path], borrow: Sequence[str]) -> list[str]:
    """Give both revisions the generated modules that a build would have made."""
    for path in borrow:
        source = Path(os.path.normpath(repository.root / path))
        if os.path.isabs(path) or ".." in Path(path).parts or not source.exists():
            raise ConfigError(f"borrow names {path!r}, which is not a path in the working tree.")
    generated = [path for path in repository.ignored_files() if path.endswith(_GENERATED)]
    borrowed: dict[str, None] = {}
    made_up: dict[str, None] = {}
    for folder in folders:
        for path in (*borrow, *generated):
            target = folder / path
            if not os.path.lexists(target) and (path in borrow or any(target.parent.glob("*.py"))):
                _copy(repository.root / path, target)
                borrowed[path] = None
        for package in (*folder.glob("*/__init__.py"), *folder.glob("*/*/__init__.py")):
            for name in (
                set(_VERSION_MODULE.findall(package.read_bytes())) if package.is_file() else ()
            ):
                target = package.with_name(f"{name.decode()}.py")
                path = target.relative_to(folder).as_posix()
                if not target.exists() and repository.ignores(path):
                    target.write_text(_STAND_IN)
                    made_up[path] = None
    return [
        *(
            f"Borrowed {path} from the working tree for both revisions, as Git does not have it."
            for path in borrowed
        ),
        *(
            f"{path} is generated and is not in the working tree, so both revisions got version "
            "0.0.0. Build it, and it is borrowed."
            for path in made_up
        ),
    ]


def _hold_version(folders: Sequence[Path], changed: Sequence[str]) -> list[str]:
    """Give the candidate the base's release number, which would show in every `--version`."""
    notes = []
    for path in (path for path in changed if path.endswith(".py")):
        old, new = (folder / path for folder in folders)
        if old.is_file() and new.is_file() and not new.is_symlink():
            source = new.read_bytes()
            if (held := _with_release_of(old.read_bytes(), source)) != source:
                new.write_bytes(held)
                notes.append(f"The release number in {path} changed. Both sides got the base's.")
    return notes


def _with_release_of(base: bytes, source: bytes) -> bytes:
    before = {found["name"]: found[0] for found in _RELEASE.finditer(base)}
    return _RELEASE.sub(lambda found: before.get(found["name"], found[0]), source)
