"""The saved formats, field for field. `formats.py` reads and writes them."""

from dataclasses import dataclass, field
from typing import Any, Literal

REPORT_SCHEMA = "ordeal.divergence-revisions/v2"
GUARD_SCHEMA = "ordeal.divergence-guard/v2"

Mark = Literal["witnessed", "accepted", "exercised", "unused", "not reached", "not compared"]
Status = Literal["divergent", "no_divergence_observed", "inconclusive", "proven_equivalent"]


@dataclass(frozen=True)
class Binding:
    """A callable and its source. `source_sha256` is None where the source cannot be had."""

    name: str
    file: str | None
    line: int | None
    source_sha256: str | None
    ref: str | None = None
    commit: str | None = None


@dataclass(frozen=True)
class Claim:
    statement: str
    subject: str


@dataclass(frozen=True)
class Revisions:
    old: Binding
    new: Binding


@dataclass(frozen=True)
class Rules:
    """`comparator` is None for the structural one."""

    comparator: Binding | None
    normalizer: Binding | None
    rtol: float | None
    atol: float | None
    exceptions: str
    output_compared: bool
    max_items: int
    timeout: float
    side_effects: dict[str, list[Binding]]


@dataclass(frozen=True)
class Input:
    """`args` and `original_args` map parameter names to values in the tagged encoding."""

    call: str
    args: dict[str, Any]
    original_args: dict[str, Any]
    portable: bool


@dataclass(frozen=True)
class Seen:
    """`value` is in the tagged encoding, and is left out, as None, if it is very large."""

    kind: str
    summary: str
    value: Any
    location: str | None
    after: dict[str, str]


@dataclass(frozen=True)
class Place:
    where: str
    old: str
    new: str


@dataclass(frozen=True)
class Observations:
    old: Seen
    new: Seen
    first_difference: Place


@dataclass(frozen=True)
class Replays:
    attempts: int
    exact_matches: int
    signature: str
    signatures: list[str]
    match_basis: list[str]
    self_checks: int
    stable: bool


@dataclass(frozen=True)
class Boundaries:
    establishes: str
    does_not_establish: list[str]
    reservations: list[str]
    runtime: str


@dataclass(frozen=True)
class CardRecord:
    schema: Literal["ordeal.divergence-evidence/v1"]
    artifact_id: str
    status: Literal["supported", "exploratory"]
    claim: Claim
    revisions: Revisions
    comparison: Rules
    witness: Input
    observations: Observations
    replay: Replays
    boundaries: Boundaries


@dataclass(frozen=True)
class Line:
    """A statement that no input reached. `side` is "old" or "new"."""

    side: str
    file: str
    line: int
    text: str


@dataclass(frozen=True)
class FunctionRecord:
    """One comparison.

    Attributes:
        changed: None outside a comparison of revisions.
        code: The kind of `reason`, for a program to go by.
        decisive: False if it is inconclusive, but no changed line waits on it.
        same_cause: The function whose witness, shown in its place, ran the same changed lines.
    """

    name: str
    status: Status
    reason: str = ""
    examples: int = 0
    returned: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    never_ran: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    changed: bool | None = None
    accepted: str = ""
    card: CardRecord | None = None
    code: str = ""
    decisive: bool = True
    same_cause: str = ""


@dataclass(frozen=True)
class SurfaceChange:
    """A change in what callers can name or pass. One that `breaks` no caller is only listed."""

    name: str
    kind: Literal["removed", "renamed", "signature", "kind", "bases", "added", "constant"]
    detail: str
    breaks: bool
    accepted: str = ""


@dataclass(frozen=True)
class Revision:
    ref: str
    commit: str


@dataclass(frozen=True)
class ChangedLine:
    """A statement that only one side has, or at line 0 a file that is not Python.

    Attributes:
        side: "old" or "new".
        name: The function, class or module that it is in.
        mark: "witnessed" or "accepted" if a witness ran it. "exercised" if it ran, and what it did
            was compared. "unused" if no code of both sides refers to it. The other two are gaps.
        detail: What witnessed or exercised it, or why it is a gap.
        beside: The nearest line of the candidate.
    """

    side: str
    file: str
    line: int
    text: str
    name: str
    mark: Mark
    detail: str
    beside: int

    @property
    def is_gap(self) -> bool:
        return self.mark in ("not reached", "not compared")


@dataclass(frozen=True)
class ShownLine:
    sign: Literal["-", "+", " "]
    number: int
    text: str
    mark: Mark | None


@dataclass(frozen=True)
class Hunk:
    file: str
    lines: list[ShownLine]


@dataclass(frozen=True)
class ReportRecordV1:
    """`gaps` are what could not be compared, other than single functions."""

    schema: str
    target: str | None
    base: Revision
    candidate: Revision
    functions: list[FunctionRecord]
    surface: list[SurfaceChange]
    gaps: list[str]
    never_ran: list[Line]
    notes: list[str]


@dataclass(frozen=True)
class ReportRecord(ReportRecordV1):
    """`diff` has the hunks in which `lines` stand, and `containment` says which kind held."""

    lines: list[ChangedLine] = field(default_factory=list)
    diff: list[Hunk] = field(default_factory=list)
    containment: str = ""


@dataclass(frozen=True)
class Expected:
    """An observation in full, in the tagged encoding. `raw` is a list of the result, to build
    for a custom comparator, or an empty one."""

    kind: str
    value: Any
    raw: list[Any]
    after: dict[str, Any]


@dataclass(frozen=True)
class GuardRecordV1:
    """A witness with the outcome that it must have. Helpers are named as `module:name`.

    Attributes:
        roots: Import roots, relative to the repository.
        owner: The object that a bound method was bound to.
        twins: Classes that the witness names, and the ones that stand in for them.
    """

    schema: str
    target: str
    kind: Literal["function", "constructor", "method", "property", "setter", "test"]
    attribute: str
    owner: Any
    roots: list[str]
    call: str
    attempted: int
    reproduced: int
    parameters: list[tuple[str, str]]
    arguments: list[Any]
    keywords: dict[str, str]
    twins: dict[str, str]
    expected: Expected
    normalize: str | None
    compare: str | None
    side_effects: dict[str, tuple[str, str]]
    rtol: float | None
    atol: float | None
    relaid: bool
    compare_output: bool
    max_items: int
    timeout: float


@dataclass(frozen=True)
class GuardRecord(GuardRecordV1):
    """Attributes:
    allow: The `paths`, `commands` and `hosts` that the call may use. A path in the repository is
        relative to it.
    secrets: The environment variables that its values refer to.
    recipe: For a witness from a test, how to run it. `expected.value` is then what it observed.
    """

    allow: dict[str, list[str]] = field(default_factory=dict)
    ignore: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    recipe: Any = None
