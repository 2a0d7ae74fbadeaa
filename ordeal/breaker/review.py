"""All that `ordeal breaker` has to say."""

from dataclasses import dataclass

from ..report.document import Block, Case, Document, Heading, Text
from .advice import Search
from .gate import Gate
from .limits import TONES, Status
from .live_result import LiveRun
from .matrix import BlindSpots
from .result import Playable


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
        gate, more = self.gate.document(), self._beyond_the_gate()
        lead = () if self._worst is self.gate else (Text(f"In the model: {gate.verdict}"),)
        blocks = (*lead, *gate.blocks, *more.blocks)
        return Document(gate.title, more.verdict, more.tone, blocks, gate.cases + more.cases)

    def _beyond_the_gate(self) -> Document:
        blocks: list[Block] = []
        cases = []
        for live in self.live:
            blocks.append(Heading(f"Live drill: {live.model.outage.name(live.model.traffic)}"))
            blocks += Text(live.headline, TONES[live.status]), *live.blocks()
            outcome = "error" if live.status == "inconclusive" else live.status
            cases.append(Case(f"live drill: {live.model.outage.kind}", outcome, live.headline))
        blocks += Heading("Blind spots"), *self.blind_spots.blocks()
        if self.search is not None:
            blocks += Heading("Smallest fix"), Text(self.search.headline), *self.search.blocks()
        elif self.gate.results[1] == "missed" or self.gate.fragile:
            blocks.append(Text("To find the smallest fix, add --search."))
        worst = self._worst
        title, tone = "The settings as given", TONES[worst.status]
        return Document(title, worst.headline, tone, tuple(blocks), tuple(cases))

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
        from .page import render

        fixes = self.search.fixes if self.search is not None else ()
        configs = [fix.config for fix in fixes]
        return render(self.gate, self._beyond_the_gate(), self.blind_spots.incidents, configs)

    def __repr__(self) -> str:
        return f"<Review {self.status}: {self.gate!r}>"
