"""All that `ordeal breaker` has to say."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..report.document import Block, Case, Document, Heading, Text
from .gate.gate import Gate
from .gate.limits import TONES, Status
from .gate.matrix import BlindSpots
from .gate.result import Playable
from .live.result import LiveRun
from .search.advice import Search


@dataclass(frozen=True, repr=False)
class Review(Playable):
    """Green if every drill passes, every incident is protected, and every live drill is green.

    Attributes:
        gate: The worst drill against the worst incident.
        blind_spots: The plan's outages and one of each other kind. These do not set the status.
        search: Advice, if it was asked for. Nor does this.
    """

    gate: Gate
    blind_spots: BlindSpots
    search: Search | None = None
    live: tuple[LiveRun, ...] = ()

    @property
    def _worst(self) -> Gate | LiveRun:
        parts: list[Gate | LiveRun] = [self.gate, *self.live]
        return max(parts, key=lambda part: ("passed", "inconclusive", "failed").index(part.status))

    @property
    def status(self) -> Status:
        return self._worst.status

    def document(self) -> Document:
        gate, worst = self.gate.document(), self._worst
        lead = () if worst is self.gate else (Text(f"In the model: {gate.verdict}"),)
        matrix = Heading("Blind spots"), *self.blind_spots.blocks()
        blocks = (*lead, *gate.blocks, *self._live_blocks(), *matrix, *self._fix_blocks())
        cases = tuple(
            Case(
                f"live drill: {live.model.outage.kind}",
                "error" if live.status == "inconclusive" else live.status,
                live.headline,
            )
            for live in self.live
        )
        return Document(gate.title, worst.headline, TONES[worst.status], blocks, gate.cases + cases)

    def _live_blocks(self) -> Iterator[Block]:
        for live in self.live:
            yield Heading(f"Live drill: {live.model.outage.name(live.model.traffic)}")
            yield Text(live.headline, TONES[live.status])
            yield from live.blocks()

    def _fix_blocks(self) -> tuple[Block, ...]:
        if self.search is not None:
            return Heading("Smallest fix"), Text(self.search.headline), *self.search.blocks()
        if self.gate.results[1] == "missed" or self.gate.fragile:
            return (Text("To find the smallest fix, add --search."),)
        return ()

    def rows(self) -> list[dict[str, object]]:
        return self.gate.rows()

    def to_dict(self) -> dict[str, object]:
        return self.gate.to_dict() | {
            "status": self.status,
            "blind_spots": self.blind_spots.rows(),
            "search": self.search.to_dict() if self.search is not None else None,
            "live": [live.to_dict() for live in self.live],
        }

    def to_html(self) -> str:
        fixes = [fix.config for fix in self.search.fixes] if self.search is not None else []
        more = *self._live_blocks(), *self._fix_blocks()
        return self.gate.page(self.blind_spots.incidents, fixes, more, self.document())

    def __repr__(self) -> str:
        return f"<Review {self.status}: {self.gate!r}>"
