"""The verdict on a history."""

from dataclasses import dataclass

from ....report.document import Block, Document, Lane, Span, Table, Text, Timeline, Tone
from ....report.verdict import EXIT_CODES, ExitCode, Status, Verdict
from ....report.words import count
from .history import Op


@dataclass(frozen=True, repr=False)
class LinearizabilityResult(Verdict):
    """Whether a history is linearizable. "error" means that the search could not tell.

    Attributes:
        unexplained: The first operation, by its end, that no order explains with all before it.
        nearby: That operation and the latest ones on its key that could have come before it.
        reason: Why the search stopped early, if it did. A failure that it had found still stands,
            though another key may have an earlier one.
    """

    status: Status
    model: str
    operations: int
    unanswered: int
    keys: int
    unexplained: Op | None = None
    nearby: tuple[Op, ...] = ()
    reason: str = ""

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.status]

    def to_dict(self) -> dict[str, object]:
        unexplained = _plain(self.unexplained) if self.unexplained else None
        return {**vars(self), "unexplained": unexplained, "nearby": [*map(_plain, self.nearby)]}

    def document(self) -> Document:
        title = "Linearizability"
        size = count(self.operations, "operation")
        if self.keys > 1:
            size += f" on {count(self.keys, 'key')}"
        if self.unanswered:
            size += f" ({self.unanswered:,} unanswered)"
        model = "your model" if self.model == "own" else f"the {self.model} model"
        if failed := self.unexplained:
            verdict = f"Not linearizable: no order explains {failed}, by client {failed.client}"
            about = Text(
                f"Of {size}, {model} can explain all that ended before this one. "
                "These are the latest that could have come before it:"
            )
            return Document(title, verdict, "bad", (about, *self._evidence(failed)))
        if self.status == "error":
            about = Text(f"Nothing is claimed about {size} under {model}.")
            return Document(title, f"No verdict: {self.reason}", "warn", (about,))
        return Document(title, f"Linearizable: {model} explains {size}", "good")

    def _evidence(self, failed: Op) -> tuple[Block, ...]:
        rows = []
        lanes: dict[str, list[Span]] = {}
        origin = self.nearby[0].start
        last = max(op.start if op.end is None else op.end for op in self.nearby)
        for op in self.nearby:
            tone: Tone = "bad" if op is failed else "warn" if op.end is None else "plain"
            label = f"{op} (unexplained)" if op is failed else str(op)
            end = "no answer" if op.end is None else _time(op.end)
            rows.append((str(op.client), _time(op.start), end, Text(label, tone)))
            until = last if op.end is None else op.end
            span = Span(float(op.start - origin), float(until - origin), str(op), tone)
            lanes.setdefault(f"client {op.client}", []).append(span)
        return (
            Table(("Client", "Start", "End", "Operation"), tuple(rows)),
            Timeline(tuple(Lane(name, tuple(spans)) for name, spans in sorted(lanes.items()))),
        )


def _time(value: float) -> str:
    return str(round(value, 6))


def _plain(op: Op) -> dict[str, object]:
    end = None if op.end is None else float(op.end)
    return {"client": str(op.client), "operation": str(op), "start": float(op.start), "end": end}
