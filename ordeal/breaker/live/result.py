"""What a real breaker did, read from which calls got through, beside what the model expects.

A breaker's state cannot be seen from outside, so each time here is good to about one gap between
calls.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise

from ...report.document import Block, Document, Items, Lane, Span, Table, Text, Timeline
from ...report.words import count
from ..config.values import show
from ..gate.limits import STATUSES, TONES, Check, Limits, Status, worst
from ..gate.result import Judged
from ..simulate.fates import fate
from ..simulate.figures import tell
from ..simulate.run import Run


@dataclass(frozen=True, slots=True)
class LiveCall:
    """One request to the service. Times are seconds from the start of the drill.

    Attributes:
        reached: When its call to the dependency was seen. None: it made none.
        status: None if there was no answer.
    """

    sent: float
    reached: float | None
    answered: float
    status: int | None


@dataclass(frozen=True, repr=False)
class LiveRun(Judged):
    """Green if the real breaker meets both limits and behaves as the model does.

    Attributes:
        model: The same outage, simulated.
        affected: Calls that the fault touched.
        lag: The most seconds by which this machine fell behind the schedule.
    """

    model: Run
    limits: Limits
    calls: tuple[LiveCall, ...]
    affected: int
    lag: float
    tolerance: float

    @cached_property
    def _rejections(self) -> list[float]:
        turned_away = (call for call in self.calls if call.reached is None and call.status)
        return sorted(call.answered for call in turned_away)

    @cached_property
    def _through(self) -> list[tuple[float, float]]:
        """When each call that got through reached the dependency, and when it was answered."""
        return sorted((c.reached, c.answered) for c in self.calls if c.reached is not None)

    @property
    def permitted(self) -> int:
        return len(self._through)

    @property
    def rejected(self) -> int:
        return len(self._rejections)

    def _gap_near(self, time: float) -> float:
        """Return the longer of the gaps between calls on either side of `time`."""
        sent = [call.sent for call in self.calls]
        near = [*[at for at in sent if at <= time][-2:], *[at for at in sent if at > time][:1]]
        return max((later - at for at, later in pairwise(near)), default=0)

    @cached_property
    def tripped_at(self) -> float | None:
        """The last result before the first call was turned away."""
        if not self._rejections:
            return None
        first = self._rejections[0]
        earliest = first - 1.5 * self._gap_near(first)  # Over one gap, since answers jitter.
        return max((end for _, end in self._through if earliest <= end <= first), default=first)

    @cached_property
    def waited(self) -> float | None:
        """Seconds from the trip to the next call that got through."""
        if self.tripped_at is None:
            return None
        probe = next((at for at, _ in self._through if at > self._rejections[0]), None)
        return None if probe is None else round(probe - self.tripped_at, 3)

    @cached_property
    def closed_at(self) -> float | None:
        """The last probe's result, if more calls than the probes then got through unbroken."""
        if not self._rejections:
            return None
        last, config = self._rejections[-1], self.model.config
        since = [end for at, end in self._through if at > last]
        if len(since) <= config.half_open_probes:
            return None
        # Calls are also turned away while healthy probes are in flight.
        healed = self.model.outage.end
        probing = [end for at, end in self._through if healed <= at <= last < end]
        return max(probing) if probing else since[config.probes_needed - 1]

    @cached_property
    def checks(self) -> tuple[Check, Check]:
        outage, until = self.model.outage, self.model.traffic.duration
        return (
            self.limits.trip_check(outage, self.tripped_at, seen_until=until),
            self.limits.close_check(outage, self.closed_at, seen_until=until),
        )

    @property
    def doubts(self) -> tuple[str, ...]:
        """Reasons for which the drill proves nothing."""
        doubts = []
        if silent := sum(call.status is None and call.reached is None for call in self.calls):
            doubts.append(f"{count(silent, 'request')} got no answer from the service at all.")
        if self._rejections and self._rejections[0] < self.model.outage.start:
            doubts.append(
                "Requests were answered without a call to the dependency before the outage. A "
                "cache, or a breaker that is already open, cannot be told from a trip."
            )
        if not self.affected:
            doubts.append("The fault touched no call.")
        if self.lag > self.tolerance:
            doubts.append(f"This machine fell {show(self.lag)} behind the schedule of calls.")
        return tuple(doubts)

    @property
    def _model_waited(self) -> float | None:
        changes = self.model.changes
        return (changes[1].at - changes[0].at) / 1000 if len(changes) > 1 else None

    @cached_property
    def differences(self) -> tuple[str, ...]:
        """Where the service and the model part ways."""
        model, found = self.model, []
        trip = self.tripped_at or model.tripped_at or 0
        slack = self.tolerance + self._gap_near(trip)
        # Whether the last probe falls just before or just after recovery is chance, and moves the
        # close by a whole round of waiting and probing.
        failing = fate(model.config, model.traffic, model.outage).latency / 1000
        gap = self._gap_near(model.outage.end)
        wait = max(model.config.wait_open, *(change.wait / 1000 for change in model.changes), 0)
        chance = 2 * model.config.wait_jitter * model.config.wait_open
        round_trip = wait + chance + failing + gap * model.config.half_open_probes
        left = model.traffic.duration - trip
        for what, real, expected, allowed, unseen in (
            ("trip", self.tripped_at, model.tripped_at, slack, float("inf")),
            ("first wait", self.waited, self._model_waited, slack + gap + chance, left),
            ("close", self.closed_at, model.closed_at, slack + round_trip, model.traffic.duration),
        ):
            ours, theirs = (unseen if value is None else value for value in (real, expected))
            if ours != theirs and abs(ours - theirs) > allowed:
                found.append(f"The {what}: {_when(real)} live, {_when(expected)} in the model.")
        return tuple(found)

    @property
    def agrees(self) -> bool:
        return not self.differences

    @property
    def status(self) -> Status:
        if self.doubts:
            return "inconclusive"
        return STATUSES[worst(check.result for check in self.checks)] if self.agrees else "failed"

    @property
    def headline(self) -> str:
        if self.doubts:
            return "Inconclusive: the live drill cannot be trusted."
        limits = {"met": "within its limits", "missed": "missing a limit", "unknown": "undecided"}
        return (
            f"The real breaker {tell(self.tripped_at, self.closed_at)}, "
            f"{limits[worst(check.result for check in self.checks)]}. "
            f"The model {'agrees' if self.agrees else 'does not describe it'}."
        )

    def blocks(self) -> tuple[Block, ...]:
        model = self.model
        live, modelled = self.checks, self.limits.checks(model)
        rows = (
            ("Trips", live[0].cell(), modelled[0].cell()),
            ("First wait", _when(self.waited), _when(self._model_waited)),
            ("Closes", live[1].cell(), modelled[1].cell()),
            ("Calls permitted", f"{self.permitted:,}", f"{model.permitted:,}"),
            ("Calls rejected", f"{self.rejected:,}", f"{model.rejected:,}"),
        )
        through = Lane("Live: through", tuple(Span(a, b, "call") for a, b in self._through))
        away = Lane(
            "Live: rejected", tuple(Span(t, t, "rejected", "bad") for t in self._rejections)
        )
        notes = tuple(Text(note, "warn") for note in self.doubts or self.differences)
        return (
            *([Items(notes)] if notes else []),
            Table(("", "Live", "Model"), rows),
            Timeline((through, away, model.lane("Model")), (model.window(),)),
        )

    def document(self) -> Document:
        tone = TONES[self.status]
        return Document("Circuit breaker live drill", self.headline, tone, self.blocks())

    def rows(self) -> list[dict[str, object]]:
        """Return a row for each request."""
        return [asdict(call) for call in self.calls]

    def to_dict(self) -> dict[str, object]:
        names = "status", "agrees", "tripped_at", "waited", "closed_at", "permitted", "rejected"
        return {name: getattr(self, name) for name in names} | {
            "checks": [check.to_dict() for check in self.checks],
            "differences": list(self.differences),
            "doubts": list(self.doubts),
            "model": self.model.to_dict(),
        }


def _when(seconds: float | None) -> str:
    return "none" if seconds is None else show(seconds)
