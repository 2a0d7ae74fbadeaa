"""What is asked of a breaker: to trip in time, to close in time, and to sit out a blip."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ...report.document import Text, Tone
from ...report.verdict import ExitCode
from ..config.outage import Outage
from ..config.values import Time, settle, show
from ..simulate.fates import can_harm
from ..simulate.run import Run

Assertions = Literal["trips", "trips_and_recovers"]
Result = Literal["met", "missed", "unknown"]
Status = Literal["passed", "failed", "inconclusive"]

BADNESS: dict[Result, int] = {"met": 0, "unknown": 1, "missed": 2}
STATUSES: dict[Result, Status] = {"met": "passed", "missed": "failed", "unknown": "inconclusive"}
EXIT_CODES: dict[Status, ExitCode] = {"passed": 0, "failed": 1, "inconclusive": 2}
TONES: dict[Status, Tone] = {"passed": "good", "failed": "bad", "inconclusive": "warn"}


@dataclass(frozen=True, slots=True)
class Check:
    """One limit. It is "unknown" if the traffic ends too soon to tell, or misses the outage.

    Attributes:
        deadline: The last second at which the limit is met.
        at: The second at which the breaker tripped, or closed for good.
    """

    limit: Literal["trip", "close"]
    deadline: float
    at: float | None
    result: Result

    @property
    def margin(self) -> float | None:
        """Seconds to spare; below 0 if it was late."""
        return None if self.at is None else round(self.deadline - self.at, 3)

    def cell(self, *, asserted: bool = True) -> Text:
        when, margin = "never" if self.at is None else show(self.at), self.margin
        if self.result == "unknown":
            when = f"cannot tell (limit {show(self.deadline)})"
        elif margin is None:
            when += f" (limit {show(self.deadline)})"
        elif margin < 0:
            when += f" ({show(-margin)} late)"
        else:
            when += (
                f" ({show(margin)} to spare)" if self.result == "met" else " (before the outage)"
            )
        if not asserted:
            return Text(f"{when}, not asserted")
        return Text(when, TONES[STATUSES[self.result]])

    def to_dict(self) -> dict[str, object]:
        names = "limit", "deadline", "at", "margin", "result"
        return {name: getattr(self, name) for name in names}


def worst(results: Iterable[Result]) -> Result:
    """A miss outranks an unknown, which outranks a pass."""
    return max(results, key=BADNESS.__getitem__, default="met")


def as_tolerated(run: Run) -> Result:
    """Judge an outage through which the breaker must stay closed."""
    if run.trip or run.first_state == "open":
        return "missed"
    return "met" if run.spoilt and run.outage.end <= run.traffic.duration else "unknown"


@dataclass(frozen=True)
class Limits:
    """What is asked of the breaker.

    Attributes:
        assertions: What the gate asks of its drill. Production is always held to both limits.
        trip_within: Seconds from the start of the outage.
        recover_within: Seconds from its end.
    """

    assertions: Assertions = "trips_and_recovers"
    trip_within: Time = 10
    recover_within: Time = 10

    def __post_init__(self) -> None:
        settle(self, times=("trip_within", "recover_within"))

    def trip_check(self, outage: Outage, at: float | None, *, seen_until: float) -> Check:
        deadline = round(outage.start + self.trip_within, 3)
        if at is None:
            return Check("trip", deadline, at, "missed" if seen_until >= deadline else "unknown")
        # A breaker that opens on healthy traffic has not answered this outage.
        return Check("trip", deadline, at, "met" if outage.start <= at <= deadline else "missed")

    def close_check(self, outage: Outage, at: float | None, *, seen_until: float) -> Check:
        deadline = round(outage.end + self.recover_within, 3)
        if at is None:
            return Check("close", deadline, at, "missed" if seen_until >= deadline else "unknown")
        if at > deadline:
            return Check("close", deadline, at, "missed")
        return Check("close", deadline, at, "met" if seen_until > outage.end else "unknown")

    def checks(self, run: Run) -> tuple[Check, Check]:
        """Hold a run to both limits."""
        traffic, outage = run.traffic, run.outage
        known = traffic.duration if traffic.arrivals is None else traffic.ticks[-1] / 1000
        harmful = can_harm(run.config, traffic, outage)
        trip_known = close_known = known
        if not run.trip:
            # No amount of further traffic would change these two.
            if not (run.spoilt or run.rejected or run.shed):
                trip_known = close_known = -1
            elif not harmful:
                trip_known = close_known = float("inf")
        elif (last := run.changes[-1]).state == "open":
            close_known = max(known, (last.at + last.wait - 1) / 1000)
        elif run.closed_at is not None and harmful and run.unfinished:
            close_known = -1  # Their results may yet reopen it.
        return (
            self.trip_check(outage, run.tripped_at, seen_until=trip_known),
            self.close_check(outage, run.closed_at, seen_until=close_known),
        )

    def as_drill(self, run: Run) -> Result:
        asserted = self.checks(run)[: 1 if self.assertions == "trips" else 2]
        return worst(check.result for check in asserted)

    def as_incident(self, run: Run) -> Result:
        return worst(check.result for check in self.checks(run))

    def describe(self) -> str:
        trips = f"trips within {show(self.trip_within)} of the outage's start"
        closes = f"closes within {show(self.recover_within)} of its end"
        if self.assertions == "trips":
            return f"{trips} (production also needs: {closes})"
        return f"{trips} and {closes}"
