"""One function's record as a document, for any renderer."""

from collections.abc import Iterator, Sequence

from ...report.document import (
    Block,
    Code,
    Document,
    Facts,
    Heading,
    Items,
    PageOnly,
    SideBySide,
    Table,
    Text,
    Tone,
)
from ...report.words import count
from ..values.names import short
from .records import Binding, CardRecord, FunctionRecord, Line, Seen, Status

TONES: dict[Status, Tone] = {
    "divergent": "bad",
    "inconclusive": "warn",
    "no_divergence_observed": "good",
    "proven_equivalent": "good",
}
_LINES = 12


def function_document(record: FunctionRecord, saved: Sequence[str]) -> Document:
    blocks: list[Block] = []
    if record.card:
        blocks += evidence_blocks(record.card)
        blocks.append(PageOnly((Heading("Sources and rules"), *fine_print(record.card))))
    elif record.examples:
        blocks.append(Text(_effort(record)))
    blocks += never_ran_blocks("Lines that never ran", record.never_ran)
    notes = list(record.notes)
    if record.status == "no_divergence_observed":
        notes.append("This is a sample, not a proof: another input may still differ.")
    blocks += note_blocks([*notes, *(f"Saved {path}" for path in saved)])
    inputs = count(record.examples - sum(record.skipped.values()), "input")
    where = (
        f" differ in the {record.card.observations.first_difference.where[:80]}"
        if record.card
        else ""
    )
    where = where if " and " in record.name else where.replace(" differ", " differs", 1)
    verdict = {
        "divergent": f"Divergent: {record.name}{where}",
        "no_divergence_observed": f"No divergence observed: {record.name}, on {inputs}",
        "inconclusive": f"Inconclusive: {record.name}: {record.reason}",
        "proven_equivalent": f"Proven equivalent: {record.name}, {record.reason}",
    }[record.status]
    return Document(record.name, verdict, TONES[record.status], tuple(blocks))


def _effort(record: FunctionRecord) -> str:
    skipped = "".join(f" Skipped {n:,}: {why}." for why, n in record.skipped.items())
    return (
        f"{count(record.examples, 'input')} ran, and {record.returned:,} returned "
        f"normally.{skipped}"
    )


def _outcome(seen: Seen, card: CardRecord) -> str:
    where = card.observations.first_difference.where
    lines = [seen.summary, *([f"at {seen.location}"] if seen.location else [])]
    lines += [f"{label}: {text}" for label, text in seen.after.items() if where.startswith(label)]
    return "\n".join(lines)


def _label(side: str, binding: Binding) -> str:
    name = binding.ref or short(binding.name)
    return side if name in (side, "<lambda>") else f"{side} ({name})"


def evidence_blocks(card: CardRecord) -> Iterator[Block]:
    seen, replay, place = card.observations, card.replay, card.observations.first_difference
    yield Code(card.witness.call, "Witness" if replay.stable else "Input")
    yield SideBySide(
        Code(_outcome(seen.old, card), _label("old", card.revisions.old)),
        Code(_outcome(seen.new, card), _label("new", card.revisions.new)),
    )
    whole = place.where in ("result", "outcome", "exception")
    difference = (
        f"the {place.where}" if whole else f"{place.where} (old: {place.old}, new: {place.new})"
    )
    facts = [
        ("First difference", difference),
        ("Replay", f"{replay.exact_matches} / {replay.attempts} exact matches"),
        ("Card", f"{card.artifact_id} ({card.status})"),
    ]
    if card.status != "supported":
        facts.append(("Exploratory", " ".join(card.boundaries.reservations)))
    yield Facts(tuple(facts))


def _bound(binding: Binding) -> str:
    place = f", {binding.file}:{binding.line}" if binding.file else ""
    commit = f" at {binding.commit[:12]}" if binding.commit else ""
    source = f"SHA-256 {binding.source_sha256[:16]}" if binding.source_sha256 else "no source"
    return f"{binding.name}{commit}{place} ({source})"


def fine_print(card: CardRecord) -> Iterator[Block]:
    rules, limits = card.comparison, card.boundaries
    tolerance = ", ".join(
        f"{k} {v:g}" for k, v in (("rtol", rules.rtol), ("atol", rules.atol)) if v is not None
    )
    yield Facts(
        (
            ("Old", _bound(card.revisions.old)),
            ("New", _bound(card.revisions.new)),
            (
                "Comparator",
                _bound(rules.comparator)
                if rules.comparator
                else f"structural, {tolerance or 'exact'}",
            ),
            ("Normalizer", _bound(rules.normalizer) if rules.normalizer else "none"),
            ("Establishes", f"{limits.establishes} ({limits.runtime})"),
            ("Does not establish", "; ".join(limits.does_not_establish)),
        )
    )


def never_ran_blocks(title: str, lines: Sequence[Line]) -> Iterator[Block]:
    if lines:
        yield Heading(title)
        rows = tuple((line.side, f"{line.file}:{line.line}", line.text) for line in lines)
        yield Table(("Version", "Line", "Code"), rows, _LINES)


def note_blocks(notes: Sequence[str]) -> Iterator[Block]:
    if notes:
        yield Items(tuple(Text(note) for note in notes))
