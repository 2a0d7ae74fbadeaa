"""From the committed files to guards that are fit to run. Nothing here runs a user's code."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..compose import Trace
from ..core.errors import ConfigError, did_you_mean, require_posix
from ..core.files import MANIFEST, read_bytes, shown_path
from .behaviour import MAX_WITNESS_BYTES, BehaviourGuard
from .manifest import FOLDERS, Record, read_manifest
from .recovery import RecoveryGuard
from .workspace import stored_file

Guard = RecoveryGuard | BehaviourGuard

_MOST_PROBLEMS = 20
_MOST_UNLISTED = 5


def read_records(workspace: Path) -> dict[str, Record]:
    """Return the manifest's records. Having none is an error: green would mean nothing."""
    if records := read_manifest(workspace):
        return records
    path = workspace / MANIFEST
    raise ConfigError(
        f"{shown_path(path)} {'has no records' if path.exists() else 'does not exist'}, so nothing "
        "is guarded. Save a guard with `ordeal explore --save-artifacts`, and commit tests/."
    )


def choose(records: dict[str, Record], ids: Sequence[str]) -> list[Record]:
    for id in ids:
        if not isinstance(id, str) or id not in records:
            raise ConfigError(f"{MANIFEST} has no record {id!r}. {did_you_mean(id, records)}")
    return [records[id] for id in sorted(set(ids)) or records]


def load_guard(record: Record, workspace: Path) -> Guard:
    """Read a record's file, and check it against the record and the workspace."""
    path = stored_file(workspace, record.path, "Its path")
    if not os.path.exists(path):
        raise ConfigError(f"{record.path} does not exist. Commit it with the manifest.")
    guard: Guard
    if record.kind == "compose":
        guard = RecoveryGuard(record, Trace.load(path, workspace=workspace))
    else:
        guard = BehaviourGuard(record, read_bytes(path, limit=MAX_WITNESS_BYTES))
    if (digest := guard.digest()) != record.sha256:
        raise ConfigError(
            f"{record.path} does not match the hash in its record. Restore it, or if you changed "
            f"it on purpose, set the record's sha256 to {digest}."
        )
    if isinstance(guard, RecoveryGuard):
        guard.check()
    else:
        guard.check(workspace)
    return guard


def load_guards(records: Sequence[Record], workspace: Path, *, to_run: bool) -> list[Guard]:
    """Load them all, or raise one error that has every problem."""
    if to_run:
        require_posix("Running guards")
    guards = []
    problems: dict[str, list[str]] = {}
    for record in records:
        try:
            guards.append(guard := load_guard(record, workspace))
            if to_run and isinstance(guard, RecoveryGuard):
                guard.check_environment()
        except ConfigError as error:
            problems.setdefault(str(error), []).append(record.id)
    if not problems:
        return guards
    lines = [
        f"{ids[0]}{f' and {len(ids) - 1:,} more' if ids[1:] else ''}: {problem}"
        for problem, ids in problems.items()
    ]
    if len(lines) > _MOST_PROBLEMS:
        lines[_MOST_PROBLEMS:] = [f"... and {len(lines) - _MOST_PROBLEMS:,} more problems."]
    raise ConfigError("\n  ".join(["No guard was run.", *lines]))


def unlisted_note(records: dict[str, Record], workspace: Path) -> str:
    """Name the guard files that have no record, as after a merge that kept only one side."""
    # A save that was cut short may have left a record on its file's stand-in.
    listed = {os.path.normpath(record.path).removesuffix(".next") for record in records.values()}
    found = []
    for folder in FOLDERS.values():
        with suppress(OSError):
            found += [f"{folder}/{path.name}" for path in (workspace / folder).glob("fnd_*.json")]
    if not (paths := sorted(path for path in found if os.path.normpath(path) not in listed)):
        return ""
    more = f" and {len(paths) - _MOST_UNLISTED:,} more" if paths[_MOST_UNLISTED:] else ""
    return (
        f"Not run, since the manifest has no record: {', '.join(paths[:_MOST_UNLISTED])}{more}. "
        "Bring the record back from your history, or delete the file."
    )
