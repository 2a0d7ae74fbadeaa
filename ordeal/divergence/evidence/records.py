"""The saved formats, field for field. A field may be added, with a default; none may change."""

import json
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal

CARD_SCHEMA = "ordeal.divergence-evidence/v1"
REPORT_SCHEMA = "ordeal.divergence-revisions/v1"
GUARD_SCHEMA = "ordeal.divergence-guard/v1"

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
    """One comparison. `changed` is None outside a comparison of revisions."""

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


@dataclass(frozen=True)
class SurfaceChange:
    """A change in what callers can name or pass. One that `breaks` no caller is only listed."""

    name: str
    kind: Literal["removed", "renamed", "signature", "added", "constant"]
    detail: str
    breaks: bool
    accepted: str = ""


@dataclass(frozen=True)
class Revision:
    ref: str
    commit: str


@dataclass(frozen=True)
class ReportRecord:
    """`gaps` are what could not be compared, other than single functions."""

    schema: Literal["ordeal.divergence-revisions/v1"]
    target: str | None
    base: Revision
    candidate: Revision
    functions: list[FunctionRecord]
    surface: list[SurfaceChange]
    gaps: list[str]
    never_ran: list[Line]
    notes: list[str]


@dataclass(frozen=True)
class Expected:
    """An observation in full, in the tagged encoding. `raw` is a list of the result, to build
    for a custom comparator, or an empty one."""

    kind: str
    value: Any
    raw: list[Any]
    after: dict[str, Any]


@dataclass(frozen=True)
class GuardRecord:
    """A witness with the outcome that it must have. Helpers are named as `module:name`.

    Attributes:
        roots: Import roots, relative to the repository.
        owner: The object that a bound method was bound to.
        twins: Classes that the witness names, and the ones that stand in for them.
    """

    schema: Literal["ordeal.divergence-guard/v1"]
    target: str
    kind: Literal["function", "constructor", "method", "property", "setter"]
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


def plain(record: Any) -> Any:
    """Return a record as JSON data."""
    if is_dataclass(record):
        return {name: plain(value) for name, value in vars(record).items()}
    if isinstance(record, dict):
        return {key: plain(value) for key, value in record.items()}
    if isinstance(record, list | tuple):
        return [plain(item) for item in record]
    return record.encode(errors="backslashreplace").decode() if type(record) is str else record


def canonical(data: object) -> str:
    return json.dumps(data, sort_keys=True, separators=(",", ":"), allow_nan=False)
