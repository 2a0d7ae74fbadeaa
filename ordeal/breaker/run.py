"""One outage played against one breaker."""

from dataclasses import dataclass, field, fields
from functools import cached_property

from ..report.document import Document, Facts, Items, Lane, Span, Text, Timeline, Tone
from .causes import Cause, find_causes
from .events import CallEvent, log_events
from .machine import Breaker, Change, State
from .settings import BreakerConfig, Outage, Traffic
from .simulation import Simulation, begin
from .values import millis, show

STATE_TONES: dict[State, Tone] = {"closed": "good", "open": "bad", "half_open": "warn"}


@dataclass(frozen=True, repr=False)
class Run:
    """What the breaker did. Times are seconds from the start of the traffic.

    Attributes:
        permitted: Calls let through, in the whole run.
        rejected: Calls turned away.
        max_in_flight: The most calls that were admitted and had not ended.
        max_waiting: The most calls that queued for the lock, with `one_at_a_time`.
        permitted_in_outage: Calls let through to the failing dependency.
        unfinished: How many of those had not ended when the run did.
    """

    config: BreakerConfig
    traffic: Traffic
    outage: Outage
    permitted: int
    rejected: int
    max_in_flight: int
    max_waiting: int
    permitted_in_outage: int
    unfinished: int
    changes: tuple[Change, ...] = field(hash=False)

    @property
    def tripped_at(self) -> float | None:
        """When it first opened, if it did."""
        return self.changes[0].at / 1000 if self.changes else None

    @property
    def closed_at(self) -> float | None:
        """When it closed for good, if it opened and then did."""
        closed = self.changes and self.changes[-1].state == "closed"
        return self.changes[-1].at / 1000 if closed else None

    @cached_property
    def transitions(self) -> tuple[tuple[float, State], ...]:
        """Each change of state, as in `((17.0, "open"), ...)`."""
        return tuple((change.at / 1000, change.state) for change in self.changes)

    @cached_property
    def events(self) -> tuple[CallEvent, ...]:
        """Every arrival, result and transition. They take memory only once they are asked for."""
        return log_events(self.config, self.traffic, self.outage)

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        """Why it behaved as it did, the most telling reason first."""
        return find_causes(self)

    @property
    def explanation(self) -> str:
        """The causes, as one paragraph."""
        return " ".join(cause.text for cause in self.causes)

    def rows(self) -> list[dict[str, object]]:
        """Return the events as plain rows."""
        names = [each.name for each in fields(CallEvent)]
        return [{name: getattr(event, name) for name in names} for event in self.events]

    def to_dict(self) -> dict[str, object]:
        return {
            "outage": self.outage.to_dict(),
            "tripped_at": self.tripped_at,
            "closed_at": self.closed_at,
            "permitted": self.permitted,
            "rejected": self.rejected,
            "permitted_in_outage": self.permitted_in_outage,
            "max_in_flight": self.max_in_flight,
            "max_waiting": self.max_waiting,
            "transitions": [list(transition) for transition in self.transitions],
            "causes": [{"code": cause.code, "text": cause.text} for cause in self.causes],
        }

    def metrics(self) -> dict[str, str]:
        """Return the run's figures in words, by label."""
        waiting = {"Most calls waiting for the lock": f"{self.max_waiting:,}"}
        return {
            "Calls permitted": f"{self.permitted:,}",
            "Calls rejected": f"{self.rejected:,}",
            "Calls into the outage": f"{self.permitted_in_outage:,}",
            "Most calls in flight": f"{self.max_in_flight:,}",
        } | (waiting if self.config.one_at_a_time else {})

    def lane(self, name: str) -> Lane:
        """Return the breaker's states, for a timeline."""
        begins: tuple[tuple[float, State], ...] = ((0, "closed"), *self.transitions)
        ends = [*(at for at, _ in self.transitions), self.traffic.duration]
        spans = (
            Span(start, end, state.replace("_", "-"), STATE_TONES[state])
            for (start, state), end in zip(begins, ends, strict=True)
        )
        return Lane(name, tuple(spans))

    def window(self) -> Span:
        """Return the outage, for a timeline."""
        start, end = (min(at, self.traffic.duration) for at in (self.outage.start, self.outage.end))
        return Span(start, end, "outage", "warn")

    def document(self) -> Document:
        facts = {
            "Breaker": self.config.describe(),
            "Traffic": self.traffic.describe(),
            "Outage": self.outage.describe(self.traffic),
        }
        blocks = (
            Items(tuple(Text(cause.text) for cause in self.causes)),
            Timeline((self.lane("Breaker"),), (self.window(),)),
            Facts(tuple((facts | self.metrics()).items())),
        )
        return Document("Circuit breaker run", f"The breaker {self.story}.", "plain", blocks)

    def summary(self) -> str:
        """Return the report as plain text."""
        from ..report.text import render_text

        return render_text(self.document())

    @property
    def story(self) -> str:
        """The run in a few words: `trips at 12.1 s and closes at 36.1 s`."""
        return tell(self.tripped_at, self.closed_at)

    def __repr__(self) -> str:
        return f"<Run {self.outage.kind}: {self.story}>"

    def _repr_html_(self) -> str:
        from ..report.html import render_fragment

        return render_fragment(self.document())


def tell(tripped_at: float | None, closed_at: float | None) -> str:
    if tripped_at is None:
        return "never trips"
    close = "does not close" if closed_at is None else f"closes at {show(closed_at)}"
    return f"trips at {show(tripped_at)} and {close}"


def simulate(config: BreakerConfig, traffic: Traffic, outage: Outage) -> Run:
    simulation = begin(Breaker(config), traffic, outage)
    simulation.advance(millis(traffic.duration))
    return result_of(simulation, traffic, outage)


def result_of(simulation: Simulation, traffic: Traffic, outage: Outage) -> Run:
    return Run(
        simulation.breaker.config,
        traffic,
        outage,
        permitted=simulation.permitted,
        rejected=simulation.rejected,
        max_in_flight=simulation.peak,
        max_waiting=simulation.peak_waiting,
        permitted_in_outage=simulation.struck,
        unfinished=simulation.struck_in_flight,
        changes=tuple(simulation.breaker.changes),
    )
