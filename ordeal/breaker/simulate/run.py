"""One outage played against one breaker."""

from dataclasses import dataclass, fields
from functools import cached_property

from ...report.document import Document, Facts, Items, Lane, Span, Text, Timeline, Tone
from ..config.breaker import BreakerConfig
from ..config.outage import Outage
from ..config.traffic import Traffic
from ..config.values import millis
from .causes import Cause, find_causes
from .events import CallEvent, log_events
from .figures import Figures, begin
from .machine import State

STATE_TONES: dict[State, Tone] = {"closed": "good", "open": "bad", "half_open": "warn"}


@dataclass(frozen=True, repr=False)
class Run(Figures):
    """What the breaker did, and why."""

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
            "retries_in_outage": self.retries_in_outage,
            "load": self.load,
            "shed": self.shed,
            "seed": self.traffic.seed,
            "missed_runs": self.missed_runs,
            "transitions": [list(transition) for transition in self.transitions],
            "causes": [{"code": cause.code, "text": cause.text} for cause in self.causes],
        }

    def metrics(self) -> dict[str, str]:
        """Return the run's figures in words, by label."""
        metrics = {
            "Calls permitted": f"{self.permitted:,}",
            "Calls rejected": f"{self.rejected:,}",
            "Calls into the outage": f"{self.permitted_in_outage:,}",
            "Most calls in flight": f"{self.max_in_flight:,}",
        }
        if self.traffic.attempts > 1:
            metrics["Retries into the outage"] = f"{self.retries_in_outage:,}"
            metrics["Load on the dependency"] = f"{self.load or 0:.0%} of the requests"
        if self.traffic.limited:
            metrics["Calls shed by limiters"] = f"{self.shed:,}"
        if self.config.one_at_a_time:
            metrics["Most calls waiting for the lock"] = f"{self.max_waiting:,}"
        return metrics

    def lane(self, name: str) -> Lane:
        """Return the breaker's states, for a timeline."""
        begins: tuple[tuple[float, State], ...] = ((0, self.first_state), *self.transitions)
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
        from ...report.text import render_text

        return render_text(self.document())

    def __repr__(self) -> str:
        return f"<Run {self.outage.kind}: {self.story}>"

    def _repr_html_(self) -> str:
        from ...report.html import render_fragment

        return render_fragment(self.document())


def simulate(config: BreakerConfig, traffic: Traffic, outage: Outage) -> Run:
    simulation = begin(config, traffic, outage)
    simulation.advance(millis(traffic.duration))
    return Run.of(simulation)
