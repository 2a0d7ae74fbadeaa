"""Changing the committed files, so that they agree with each other at every moment."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ..core.errors import HarnessError
from ..core.files import write_atomic
from .manifest import Record, read_manifest, write_manifest
from .workspace import inside, stored_file

Change = Literal["added", "updated", "unchanged"]

LOCK = ".ordeal/manifest.lock"
_LOCK_SECONDS = 60


def store(
    workspace: Path, record: Record, content: bytes, serves: Callable[[Record], bool]
) -> tuple[Record, Change]:
    """Save a guard's file and its record, unless the one that has its id already `serves`."""
    with _turn(workspace):
        records = read_manifest(workspace)
        old = records.get(record.id)
        if old and serves(old):
            return old, "unchanged"
        if old and old.clean_attempts > record.clean_attempts:
            # A bug that was once seen to hide is not made steady by one lucky run.
            record = replace(record, clean_attempts=old.clean_attempts)

        def commit(step: Record) -> None:
            path = stored_file(workspace, step.path, "The guard's file")
            was_there = path.exists()
            write_atomic(path, content)
            try:
                write_manifest(workspace, (records | {step.id: step}).values())
            except Exception:
                if not was_there:
                    _remove(path)
                raise

        if old and old.path == record.path:
            # Two files cannot be replaced in one step, and a crash between them would leave a hash
            # that does not match. So the record first moves off the file that is to be replaced.
            commit(replace(record, path=f"{record.path}.next"))
        commit(record)
        _remove(workspace / f"{record.path}.next")
        return record, "updated" if old else "added"


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@contextmanager
def _turn(workspace: Path) -> Iterator[None]:
    """The lock is in the workspace, since two writers need not share a home folder."""
    import filelock

    lock = filelock.FileLock(inside(workspace, LOCK, "The lock file"))
    try:
        lock.acquire(timeout=_LOCK_SECONDS)
    except filelock.Timeout:
        raise HarnessError(f"Another run has held {lock.lock_file} for a minute.") from None
    except OSError as error:
        raise HarnessError(f"{lock.lock_file}: cannot be written: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
