"""Saving a finding as a guard."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from ..compose import ExploreResult, ReplayResult, Trace
from ..core.errors import ConfigError
from ..core.files import MANIFEST, StrPath
from .behaviour import BehaviourGuard
from .loading import Guard, load_guard
from .manifest import Record
from .recovery import RecoveryGuard
from .store import Change, store
from .workspace import find_workspace

if TYPE_CHECKING:
    from ..divergence import DiffResult, RevisionsResult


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


@overload
def promote(result: ExploreResult | ReplayResult | Trace) -> Finding: ...


@overload
def promote(
    result: "DiffResult | RevisionsResult",
    *,
    expected: Literal["old", "new"],
    workspace: StrPath | None = None,
) -> Finding: ...


def promote(
    result: "ExploreResult | ReplayResult | Trace | DiffResult | RevisionsResult",
    *,
    expected: Literal["old", "new"] | None = None,
    workspace: StrPath | None = None,
) -> Finding:
    """Save a replayed finding or a divergence's witness under `tests/`, and record it.

    Args:
        expected: For a divergence, the side whose outcome is right.
        workspace: For a divergence, the repository that holds the function, or a folder in it. By
            default the working directory. A trace knows its own.

    Raises:
        ConfigError: It is no finding, or could not be replayed elsewhere. This gives the remedy.
        HarnessError: A file could not be written. The old ones are whole.
    """
    if isinstance(result, ExploreResult | ReplayResult | Trace):
        if expected or workspace:
            raise ConfigError("expected= and workspace= are for a divergence, not for a trace.")
        trace = result if isinstance(result, Trace) else result.trace
        return _save(RecoveryGuard.of(trace), trace.workspace)

    from ..divergence import DiffResult, RevisionsResult

    if not isinstance(result, DiffResult | RevisionsResult):
        raise ConfigError(
            f"Expected what exploring, replaying or diff() returns, not a {type(result).__name__}."
        )
    if expected not in ("old", "new"):
        raise ConfigError(
            f"expected is {expected!r}. Say which version is right: expected='old' or 'new'."
        )
    root = find_workspace(workspace)
    return _save(BehaviourGuard.of(result, expected, root), root)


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
