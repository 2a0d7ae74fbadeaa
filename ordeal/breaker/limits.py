"""The two promises of a breaker, to trip in time and to close in time, and a run held to them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from ..report.document import Text, Tone
from ..report.verdict import ExitCode
from . import values
from .run import Run
from .settings import Outage, settle
from .simulation import fate
from .values import millis, show

Assertions = Literal["trips", "trips_and_recovers"]
Result = Literal["met", "missed", "unknown"]
Status = Literal["passed", "failed", "inconclusive"]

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
    return max(results, key=("met", "unknown", "missed").index, default="met")


@dataclass(frozen=True)
class Limits:
    """What is asked of the breaker.

    Attributes:
        assertions: What the gate asks of its drill. Production is always held to both limits.
        trip_within: Seconds from the start of the outage.
        recover_within: Seconds from its end.
    """

    assertions: Assertions = "trips_and_recovers"
    trip_within: float = 10
    recover_within: float = 10

    def __post_init__(self) -> None:
        settle(
            self,
            assertions=lambda name, value: values.choice(name, value, get_args(Assertions)),
            trip_within=values.seconds,
            recover_within=values.seconds,
        )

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
        harmful = fate(run.config, traffic, outage).harmful
        trip_known = close_known = known
        if not run.changes:
            # No amount of further traffic would change these two.
            if not run.permitted_in_outage:
                trip_known = close_known = -1
            elif not harmful:
                trip_known = close_known = float("inf")
        elif run.changes[-1].state == "open":
            close_known = max(known, (run.changes[-1].at + millis(run.config.wait_open) - 1) / 1000)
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
