"""What a worker is told, and what it answers. All of it is plain data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..evidence.pinned import Pinned
from ..evidence.records import FunctionRecord, Revision, SurfaceChange
from ..options import Options
from .changes import Place


@dataclass(frozen=True)
class Job:
    """One comparison of revisions, wherever it runs.

    Attributes:
        modules: What to import. `inside` narrows the one module to a name in it.
        roots: Import roots, relative to the repository.
        search_path: The caller's, for the project's dependencies.
        changed: The paths that differ.
        only_reached: Leave out the functions that the change cannot reach.
        options: Without the helpers, which are in `helpers`, pickled, or `named`.
    """

    repository: str
    revisions: tuple[Revision, Revision]
    borrow: tuple[str, ...]
    roots: tuple[str, ...]
    search_path: tuple[str, ...]
    modules: tuple[str, ...]
    inside: str
    changed: frozenset[str]
    data_changed: bool
    only_reached: bool
    options: Options
    helpers: bytes
    named: dict[str, str] = field(default_factory=dict)


class Key(NamedTuple):
    """Where something is found: a module, and a dotted name in it."""

    module: str
    path: str

    def __str__(self) -> str:
        return f"{self.module}.{self.path}"


class Plan(NamedTuple):
    """What a survey of both revisions found."""

    keys: list[Key]
    surface: list[SurfaceChange]
    gaps: list[str]
    notes: list[str]


class Compared(NamedTuple):
    """One function's result. `record` is None if it was left out, being out of the change's reach.

    Attributes:
        reached, ran: The statements in changed files that it could have run, and did.
    """

    record: FunctionRecord | None
    pinned: Pinned | None = None
    reached: frozenset[Place] = frozenset()
    ran: frozenset[Place] = frozenset()
