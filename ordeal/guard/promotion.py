"""Saving a finding as a guard."""

from dataclasses import dataclass
from pathlib import Path

from ..compose import ExploreResult, ReplayResult, Trace
from ..core.errors import ConfigError
from ..core.files import MANIFEST
from .loading import Guard, load_guard
from .manifest import Record
from .recovery import RecoveryGuard
from .store import Change, store


@dataclass(frozen=True, kw_only=True, repr=False)
class Finding:
    """A finding that is now a guard. Commit `path` and `manifest` together.

    Attributes:
        id: What `verify` takes.
        path: The file that holds its trace or its witness.
        workspace: The repository that it was saved in.
        clean_attempts: How many clean replays make it green.
        change: "unchanged" if the guard was there already, and no file was touched.
    """

    id: str
    promise: str
    path: Path
    workspace: Path
    clean_attempts: int
    change: Change

    @property
    def manifest(self) -> Path:
        return self.workspace / MANIFEST

    def __repr__(self) -> str:
        return f"<Finding {self.id} {self.change}: {self.promise!r}>"


def promote(result: ExploreResult | ReplayResult | Trace) -> Finding:
    """Save a replayed finding under `tests/`, and record it in the manifest.

    Raises:
        ConfigError: It is no finding, or could not be replayed elsewhere. This gives the remedy.
        HarnessError: A file could not be written. The old ones are whole.
    """
    if not isinstance(result, ExploreResult | ReplayResult | Trace):
        raise ConfigError(
            f"Expected what exploring, replaying or diff() returns, not a {type(result).__name__}."
        )
    trace = result if isinstance(result, Trace) else result.trace
    return _save(RecoveryGuard.of(trace), trace.workspace)


def _save(guard: Guard, workspace: Path) -> Finding:
    def serves(old: Record) -> bool:
        try:
            return old.path == guard.record.path and load_guard(old, workspace).covers(guard)
        except ConfigError:
            return False

    record, change = store(workspace, guard.record, guard.content, serves)
    return Finding(
        id=record.id,
        promise=record.promise,
        path=workspace / record.path,
        workspace=workspace,
        clean_attempts=record.clean_attempts,
        change=change,
    )
