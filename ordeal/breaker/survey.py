"""Every breaker of an application, in one report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..report.document import Block, Case, Code, Document, Heading, Items, PageOnly, Table, Text
from ..report.words import count
from .config.spring.guesses import PASTE
from .gate import wording
from .gate.limits import TONES, Status
from .gate.result import Judged
from .review import Review


@dataclass(frozen=True, repr=False)
class Survey(Judged):
    """Green if every breaker's review is.

    Attributes:
        reviews: By the name of the instance. None: its verdict depends on `needs`.
        needs: What the files do not say, or say wrongly.
        toml: Answers to start from.
    """

    reviews: Mapping[str, Review | None]
    needs: tuple[str, ...] = ()
    toml: str = ""

    @property
    def status(self) -> Status:
        statuses = {_status(review) for review in self.reviews.values()}
        return max(statuses, key=("passed", "inconclusive", "failed").index)

    @property
    def headline(self) -> str:
        statuses = [_status(review) for review in self.reviews.values()]
        labels: dict[Status, str] = {
            "failed": "failed",
            "inconclusive": "undecided",
            "passed": "passed",
        }
        tally = (
            f"{statuses.count(each)} {word}" for each, word in labels.items() if each in statuses
        )
        return f"{count(len(statuses), 'breaker')}: {', '.join(tally)}."

    def document(self) -> Document:
        rows = tuple((name, *_cells(review)) for name, review in self.reviews.items())
        blocks: list[Block] = [Table(("Breaker", "Gate", "Production", "In the incident it"), rows)]
        cases: list[Case] = []
        for name, review in self.reviews.items():
            if review is None:
                cases.append(Case(name, "error", "It needs answers.", "\n".join(self.needs)))
                continue
            blocks += Heading(name), *_brief(review)
            cases += (
                replace(case, name=f"{name}: {case.name}") for case in review.document().cases
            )
        if self.needs:
            blocks += Heading("What the undecided ones need"), Items(tuple(map(Text, self.needs)))
        if self.toml:
            blocks += Text(PASTE), Code(self.toml)
        blocks.append(
            Text("For one breaker in full, and its interactive page, add --instance NAME.")
        )
        tone = TONES[self.status]
        return Document("Circuit breakers", self.headline, tone, tuple(blocks), tuple(cases))

    def rows(self) -> list[dict[str, object]]:
        """Return a row for each breaker."""
        names = "verdict", "passed", "protected", "fragile"
        return [
            {"instance": name, "status": _status(review)}
            | {key: None if review is None else getattr(review.gate, key) for key in names}
            for name, review in self.reviews.items()
        ]

    def to_dict(self) -> dict[str, object]:
        """The keys of a single review are those of the worst breaker that has one."""
        each = {
            name: review.to_dict() for name, review in self.reviews.items() if review is not None
        }
        worst = next((one for one in each.values() if one["status"] == self.status), None)
        shared = worst or dict.fromkeys(
            ("verdict", "passed", "protected", "fragile", "drill", "incident")
        )
        instances = {name: each.get(name) for name in self.reviews}
        needs = {"needs": list(self.needs), "toml": self.toml}
        return shared | {"status": self.status, "instances": instances} | needs


def _status(review: Review | None) -> Status:
    return "inconclusive" if review is None else review.status


def _cells(review: Review | None) -> tuple[str | Text, ...]:
    if review is None:
        return "", Text("undecided", "warn"), "needs answers, below"
    gate, production = wording.results(*review.gate.results)
    return gate.text, production, review.gate.incident.story


def _brief(review: Review) -> list[Block]:
    gate = review.gate
    origin = gate.drill.config.origin
    notes = [Text(wording.blips(gate.drill.config, *gate.blips))]
    notes += (
        Text(cause.text) for cause in gate.incident.causes if cause.code == "retries_add_load"
    )
    if origin:
        notes += *(Text(each, "warn") for each in origin.warnings), *map(Text, origin.notes)
    blocks: list[Block] = [Text(gate.headline, TONES[gate.status]), Text(gate.cause), gate.facts()]
    blocks += PageOnly((gate.table(), *review.blind_spots.blocks())), Items(tuple(notes))
    if review.search is not None:
        blocks += Text(review.search.headline), *review.search.blocks()
    return blocks
