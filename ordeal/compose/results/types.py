"""What exploring and replaying return."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from msgspec import to_builtins

from ...core.files import shown_path
from ...report.document import Document
from ...report.verdict import EXIT_CODES, ExitCode, Status, Verdict
from ..check.coverage import Cell, Recovery, coverage, recoveries
from ..check.outages import Outage, outages
from ..check.soundness import checked_data
from ..history.failure import Failure
from ..history.trace import Trace, describe
from .mutants import Mutations

Severity = Literal["lost data", "stuck", "transient"]


@dataclass(frozen=True, slots=True)
class Attempt:
    """One replay on a fresh stack.

    Attributes:
        outcome: "reproduced" has the recorded signature; "different" broke some other way; "clean"
            kept every promise with every fault landed; "unsound" shows nothing, for `reason`.
    """

    outcome: Literal["reproduced", "different", "clean", "unsound"]
    trace: Trace
    reason: str = ""

    @property
    def failure(self) -> Failure | None:
        return self.trace.failure


@dataclass(frozen=True, repr=False)
class ReplayResult(Verdict):
    """What came of running a trace's actions again.

    Attributes:
        trace: The trace that was replayed.
        trace_path: Its file, if it is known.
    """

    trace: Trace
    attempts: tuple[Attempt, ...]
    trace_path: Path | None = None

    @property
    def attempted(self) -> int:
        return len(self.attempts)

    @property
    def reproduced(self) -> int:
        """How many attempts matched the recorded failure's signature."""
        return self._count("reproduced")

    @property
    def different(self) -> int:
        return self._count("different")

    @property
    def clean(self) -> int:
        return self._count("clean")

    @property
    def status(self) -> Status:
        """ "failed" if any attempt broke a promise; "passed" only if all were clean."""
        if self.reproduced or self.different:
            return "failed"
        return "passed" if self.clean == self.attempted else "error"

    @property
    def failure(self) -> Failure | None:
        """The recorded failure if it came back, or else the first that differed."""
        attempt = self.decisive
        return attempt.failure if attempt else None

    @property
    def decisive(self) -> Attempt | None:
        """The attempt that best explains the status. None if all were clean."""
        ranks = ("reproduced", "different", "unsound")
        return next((a for rank in ranks for a in self.attempts if a.outcome == rank), None)

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.status]

    def rows(self) -> list[dict[str, object]]:
        """Return the attempts as plain rows."""
        return [
            {"outcome": a.outcome, "reason": a.failure.message if a.failure else a.reason}
            for a in self.attempts
        ]

    def counts(self) -> dict[str, int]:
        names = ("attempted", "reproduced", "different", "clean")
        return {name: getattr(self, name) for name in names}

    def document(self) -> Document:
        return describe(self)

    def to_dict(self) -> dict[str, object]:
        return {
            "status": self.status,
            "trace": self.trace_path and shown_path(self.trace_path),
            "failure": self.failure and self.failure.to_dict(),
            "replay": {"attempted": self.attempted, "reproduced": self.reproduced},
            **self.counts(),
            "attempts": self.rows(),
        }

    def _count(self, outcome: str) -> int:
        return sum(attempt.outcome == outcome for attempt in self.attempts)


@dataclass(frozen=True, kw_only=True, repr=False)
class Found:
    """One distinct failure of an exploration.

    Attributes:
        id: What `[[compose.accept]]` takes. It depends on the promise and the cause alone.
        cause: The fault or the race that it came after.
        trace: Shrunk, if it could be.
        replay: None for an accepted one that was known at sight, and so was not replayed.
        accepted: The reason that the config gives for it, if it is known.
        notes: What a reader should know besides, such as why it was not shrunk.
    """

    id: str
    cause: str
    severity: Severity
    trace: Trace
    trace_path: Path | None = None
    replay: ReplayResult | None = None
    accepted: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def failure(self) -> Failure:
        assert self.trace.failure
        return self.trace.failure

    def to_dict(self) -> dict[str, object]:
        count = self.trace.replay
        return {
            "id": self.id,
            "cause": self.cause,
            "severity": self.severity,
            "accepted": self.accepted,
            "trace": self.trace_path and shown_path(self.trace_path),
            "failure": self.failure.to_dict(),
            "replay": count and {"attempted": count.attempted, "reproduced": count.reproduced},
        }

    def __repr__(self) -> str:
        return f"<Found {self.id}, {self.severity}: {self.failure.message!r}>"


@dataclass(frozen=True, slots=True)
class Saved:
    """A finding that was saved as a guard: its id, its trace's file, and that trace's size."""

    id: str
    trace: Path
    requests: int
    faults: int


@dataclass(frozen=True, kw_only=True, repr=False)
class ExploreResult(Verdict):
    """What an exploration found.

    Attributes:
        trace: That of the worst finding, and otherwise the exploration.
        trace_path: None only if no folder could be written to.
        findings: Each distinct failure, the worst first and the accepted last.
        exploration: The whole run, which `coverage` is computed from.
        reason: Why the status is "error".
        replay: The replays of a failure. None if there was no failure.
        mutations: None unless `workload_mutations` is set and the run passed.
        finding: The guard that was saved. See `with_finding`.
        notes: What a reader should know besides, such as why a trace was not shrunk.
        seconds: Where the time went, by phase.
    """

    status: Status
    trace: Trace
    trace_path: Path | None
    exploration: Trace
    exploration_path: Path | None
    findings: tuple[Found, ...] = ()
    reason: str = ""
    replay: ReplayResult | None = None
    mutations: Mutations | None = None
    finding: Saved | None = None
    notes: tuple[str, ...] = ()
    seconds: Mapping[str, float] = field(default_factory=dict, compare=False)

    @property
    def excerpt(self) -> str:
        """The start of the body that broke the promise. It is not stored in the trace."""
        return self.trace.excerpt

    @property
    def failure(self) -> Failure | None:
        return self.trace.failure

    @cached_property
    def coverage(self) -> tuple[Cell, ...]:
        """One row for each operation, fault and promise: failures, then gaps, then passes."""
        return coverage(self.exploration)

    @cached_property
    def recoveries(self) -> tuple[Recovery, ...]:
        """The time to recover from each fault on each service."""
        return recoveries(self.exploration)

    @cached_property
    def outages(self) -> tuple[Outage, ...]:
        """What was answered during each fault."""
        return outages(self.exploration)

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.status]

    def rows(self) -> list[dict[str, object]]:
        """Return the coverage table as plain rows."""
        return [asdict(cell) for cell in self.coverage]

    def with_finding(self, id: str, trace: Path) -> Self:
        """Return a copy whose report names the guard that was saved from it."""
        return replace(self, finding=Saved(id, trace, self.trace.requests, self.trace.faults))

    def with_note(self, note: str) -> Self:
        """Return a copy whose report also says this."""
        return replace(self, notes=(*self.notes, note))

    def document(self) -> Document:
        return describe(self)

    def to_dict(self) -> dict[str, object]:
        replay, mutations, finding = self.replay, self.mutations, self.finding
        healing = self.trace.healing
        return {
            "status": self.status,
            "message": self.reason or None,
            "trace": self.trace_path and shown_path(self.trace_path),
            "exploration": self.exploration_path and shown_path(self.exploration_path),
            "findings": [found.to_dict() for found in self.findings],
            "checked_data": checked_data(self.exploration),
            "failure": self.failure and self.failure.to_dict(),
            "replay": None
            if replay is None
            else {"attempted": replay.attempted, "reproduced": replay.reproduced},
            "finding": finding and asdict(finding) | {"trace": shown_path(finding.trace)},
            "healing": healing and to_builtins(healing),
            "coverage": self.rows(),
            "recoveries": [asdict(recovery) for recovery in self.recoveries],
            "outages": [asdict(outage) for outage in self.outages],
            "mutations": mutations
            and {
                "killed": mutations.killed,
                "survived": mutations.survived,
                "inconclusive": mutations.inconclusive,
            },
            "mutants": mutations and [asdict(mutant) for mutant in mutations.mutants],
            "notes": list(self.notes),
            "seconds": dict(self.seconds),
        }
