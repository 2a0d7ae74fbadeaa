"""What verifying returns."""

from dataclasses import dataclass
from typing import Literal

from ..compose import Failure, ReplayResult
from ..report.document import Block, Document
from ..report.verdict import EXIT_CODES, ExitCode, Status, Verdict
from .manifest import Record

Outcome = Literal["clean", "reproduced", "different", "inconclusive", "not run"]

_STATUSES: dict[Outcome, Status] = {
    "clean": "passed",
    "reproduced": "failed",
    "different": "failed",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class GuardResult(Verdict):
    """What came of one guard.

    Attributes:
        outcome: "reproduced" is the recorded bug, or for a witness any outcome but the expected
            one; "different" is another failure, which is no fix; "inconclusive" shows nothing.
        reason: What went wrong, unless it is clean.
        required: How many clean attempts make it green.
        replay: The attempts of a Compose guard, each with its trace.
        evidence: What its report shows besides those.
    """

    record: Record
    outcome: Outcome
    required: int
    reason: str = ""
    attempted: int = 0
    reproduced: int = 0
    clean: int = 0
    seconds: float = 0.0
    replay: ReplayResult | None = None
    evidence: tuple[Block, ...] = ()

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def status(self) -> Status:
        return _STATUSES.get(self.outcome, "error")

    @property
    def failure(self) -> Failure | None:
        """The recorded failure if it came back, or else the first that differed."""
        return None if self.replay is None else self.replay.failure

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.status]

    def row(self) -> dict[str, str | int | float]:
        """Return the result as one plain row."""
        return {
            "id": self.id,
            "kind": self.record.kind,
            "promise": self.record.promise,
            "path": self.record.path,
            "status": self.status,
            "outcome": self.outcome,
            "reason": self.reason,
            "attempted": self.attempted,
            "reproduced": self.reproduced,
            "clean": self.clean,
            "required": self.required,
            "seconds": round(self.seconds, 3),
        }

    def document(self) -> Document:
        from .describe import describe_guard

        return describe_guard(self)

    def to_dict(self) -> dict[str, object]:
        return {**self.row(), "failure": self.failure and self.failure.to_dict()}


@dataclass(frozen=True, kw_only=True, repr=False)
class VerifyResult(Verdict):
    """What came of the guards that were asked for, in the order of their ids.

    Attributes:
        shard: (I, N), if these are one part of the guards.
        problem: Why the last stack could not be taken down, if it could not.
        unlisted: Names the guard files that have no record. They may be red, so this is no pass.
    """

    guards: tuple[GuardResult, ...]
    shard: tuple[int, int] | None = None
    problem: str = ""
    unlisted: str = ""

    @property
    def notes(self) -> tuple[str, ...]:
        """What stands in the way of a pass, besides the guards themselves."""
        return tuple(filter(None, (self.unlisted, self.problem)))

    @property
    def status(self) -> Status:
        """ "failed" if any guard is red; "passed" only if all are green."""
        statuses = {guard.status for guard in self.guards}
        if "failed" in statuses:
            return "failed"
        return "error" if "error" in statuses or self.notes else "passed"

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.status]

    def rows(self) -> list[dict[str, str | int | float]]:
        """Return one plain row for each guard."""
        return [guard.row() for guard in self.guards]

    def document(self) -> Document:
        from .describe import describe_verification

        return describe_verification(self)

    def to_dict(self) -> dict[str, object]:
        failure = next(filter(None, (guard.failure for guard in self.guards)), None)
        return {
            "status": self.status,
            "message": self.document().verdict,
            "failure": failure and failure.to_dict(),
            "replay": {
                name: sum(getattr(guard, name) for guard in self.guards)
                for name in ("attempted", "reproduced", "clean")
            },
            "guards": [guard.to_dict() for guard in self.guards],
            "shard": self.shard and "{}/{}".format(*self.shard),
            "notes": list(self.notes),
        }
