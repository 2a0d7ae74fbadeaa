"""One function's record as a document, for any renderer."""

from collections.abc import Iterator, Sequence
from typing import Literal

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
from .records import Binding, CardRecord, FunctionRecord, Line, Status

TONES: dict[Status, Tone] = {
    "divergent": "bad",
    "inconclusive": "warn",
    "no_divergence_observed": "good",
    "proven_equivalent": "good",
}
_LINES = 12
_LONG, _SHORT = 200, 60
_WHOLE = ("result", "outcome", "exception")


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


def outcome_of(card: CardRecord, side: Literal["old", "new"]) -> str:
    """Say what one side did. Of a long value, only the part that differs is of use."""
    place = card.observations.first_difference
    seen, part = getattr(card.observations, side), getattr(place, side)
    summary = str(seen.summary)
    if is_long(card) and place.where not in _WHOLE:
        summary = f"{summary[:_SHORT]}…" if len(summary) > _SHORT else summary
        return f"{summary}\n{place.where}: {part}"
    lines = [summary, *([f"at {seen.location}"] if seen.location else [])]
    lines += [
        f"{name}: {text}" for name, text in seen.after.items() if place.where.startswith(name)
    ]
    return "\n".join(lines)


def is_long(card: CardRecord) -> bool:
    sides, where = (
        (card.observations.old, card.observations.new),
        card.observations.first_difference.where,
    )
    after = (text for seen in sides for name, text in seen.after.items() if where.startswith(name))
    return any(len(text) > _LONG for text in (*(seen.summary for seen in sides), *after))


def _label(side: str, binding: Binding) -> str:
    name = binding.ref or short(binding.name)
    return side if name in (side, "<lambda>") else f"{side} ({name})"


def evidence_blocks(card: CardRecord) -> Iterator[Block]:
    replay, place = card.replay, card.observations.first_difference
    yield Code(card.witness.call, "Witness" if replay.stable else "Input")
    yield SideBySide(
        Code(outcome_of(card, "old"), _label("old", card.revisions.old)),
        Code(outcome_of(card, "new"), _label("new", card.revisions.new)),
    )
    whole = place.where in _WHOLE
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
