"""Records as documents, for any renderer."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ...report.document import (
    Block,
    Case,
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
from ..values.names import short
from .records import Binding, CardRecord, FunctionRecord, Line, ReportRecord, Revision, Seen, Status

_TONES: dict[Status, Tone] = {
    "divergent": "bad",
    "inconclusive": "warn",
    "no_divergence_observed": "good",
    "proven_equivalent": "good",
}
_LINES = 12
_WITNESSES = 25  # Shown in full in a terminal or a comment. A page has them all.


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def status_of(report: ReportRecord) -> Status:
    """A finding outranks a gap, and a gap outranks a pass."""
    open_ones = [f.status for f in report.functions if not f.accepted]
    if "divergent" in open_ones or any(c.breaks and not c.accepted for c in report.surface):
        return "divergent"
    return (
        "inconclusive" if "inconclusive" in open_ones or report.gaps else "no_divergence_observed"
    )


def function_document(
    record: FunctionRecord, output_compared: bool, saved: Sequence[str]
) -> Document:
    blocks: list[Block] = []
    if record.card:
        blocks += _evidence(record.card)
        blocks.append(PageOnly((Heading("Sources and rules"), *_fine_print(record.card))))
    elif record.examples:
        blocks.append(Text(_effort(record)))
    blocks += _never_ran("Lines that never ran", record.never_ran)
    notes = list(record.notes)
    if record.status == "no_divergence_observed":
        output = "" if output_compared else " Printed output was not compared."
        notes.append(f"This is a sample, not a proof: another input may still differ.{output}")
    blocks += _notes([*notes, *(f"Saved {path}" for path in saved)])
    inputs = counted(record.examples - sum(record.skipped.values()), "input")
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
    return Document(record.name, verdict, _TONES[record.status], tuple(blocks))


def _effort(record: FunctionRecord) -> str:
    skipped = "".join(f" Skipped {count:,}: {why}." for why, count in record.skipped.items())
    return (
        f"{counted(record.examples, 'input')} ran, and {record.returned:,} returned "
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


def _evidence(card: CardRecord) -> Iterator[Block]:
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


def _fine_print(card: CardRecord) -> Iterator[Block]:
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


def _never_ran(title: str, lines: Sequence[Line]) -> Iterator[Block]:
    if lines:
        yield Heading(title)
        rows = tuple((line.side, f"{line.file}:{line.line}", line.text) for line in lines)
        yield Table(("Version", "Line", "Code"), rows, _LINES)


def _notes(notes: Sequence[str]) -> Iterator[Block]:
    if notes:
        yield Items(tuple(Text(note) for note in notes))


def _named(revision: Revision) -> str:
    commit = revision.commit[:10]
    return commit if revision.commit.startswith(revision.ref) else f"{revision.ref} ({commit})"


def report_document(report: ReportRecord, saved: Sequence[str]) -> Document:
    status = status_of(report)
    current = [f for f in report.functions if not f.accepted]
    divergent = [f for f in current if f.status == "divergent"]
    unsure = [f for f in current if f.status == "inconclusive"]
    matched = [f for f in current if f.status == "no_divergence_observed"]
    breaking = [c for c in report.surface if c.breaks and not c.accepted]
    blocks: list[Block] = [
        Facts((("Base", _named(report.base)), ("Candidate", _named(report.candidate))))
    ]
    for index, record in enumerate(divergent):
        assert record.card is not None
        shown = [Heading(record.name), *_evidence(record.card), *_notes(record.notes)]
        fine = tuple(_fine_print(record.card))
        blocks += [*shown, PageOnly(fine)] if index < _WITNESSES else [PageOnly((*shown, *fine))]
    if rest := divergent[_WITNESSES:]:
        blocks += [Heading("Also divergent"), Text(", ".join(record.name for record in rest))]
    if surface := sorted((c for c in report.surface if not c.accepted), key=lambda c: not c.breaks):
        rows = tuple(
            (c.name, Text(c.kind, "bad" if c.breaks else "plain"), c.detail) for c in surface
        )
        blocks += [
            Heading("Public surface"),
            Table(("Name", "Change", "Detail"), rows, len(breaking) + 10),
        ]
    if gaps := [*report.gaps, *(f"{record.name}: {record.reason}" for record in unsure)]:
        blocks += [Heading("Not compared"), Items(tuple(Text(gap, "warn") for gap in gaps))]
    if matched:
        blocks += [Heading("No divergence observed"), _matches(matched)]
    blocks += _never_ran("Changed lines that never ran", report.never_ran)
    accepted = [(x.name, x.accepted) for x in (*report.functions, *report.surface) if x.accepted]  # type: ignore[attr-defined]
    if accepted:
        blocks += [Heading("Accepted differences"), Table(("Name", "Reason"), tuple(accepted))]
    blocks += _notes([*report.notes, *(f"Saved {path}" for path in saved)])
    counts = (
        (
            len(divergent),
            counted(len(divergent), "divergent function"),
        ),
        (len(breaking), f"{counted(len(breaking), 'change')} to the public surface"),
        (len(gaps), f"{len(gaps)} not compared"),
        (len(matched), f"{counted(len(matched), 'function')} matched"),
        (len(accepted), f"{len(accepted)} accepted"),
    )
    tally = (
        ", ".join(text for count, text in counts if count)
        or "the change reaches no public function"
    )
    title = report.target or f"{report.base.ref}..{report.candidate.ref}"
    verdict = f"{status.replace('_', ' ').capitalize()}: {title}: {tally}"
    return Document(title, verdict, _TONES[status], tuple(blocks), tuple(_cases(report)))


def _matches(matched: Sequence[FunctionRecord]) -> Table:
    ordered = sorted(matched, key=lambda record: not record.changed)
    rows = tuple(
        (
            record.name,
            "yes" if record.changed else "no",
            f"{record.examples:,}",
            f"{record.returned:,}",
            " ".join(
                [*record.notes, *(f"Skipped {n:,}: {why}." for why, n in record.skipped.items())]
            ),
        )
        for record in ordered
    )
    width = 5 if any(row[4] for row in rows) else 4
    columns = ("Function", "Reached by the change", "Inputs", "Returned", "Notes")
    return Table(columns[:width], tuple(row[:width] for row in rows), 20)


def _cases(report: ReportRecord) -> Iterator[Case]:
    outcomes: dict[str, Literal["failed", "error"]] = {
        "divergent": "failed",
        "inconclusive": "error",
    }
    for record in report.functions:
        card = record.card
        seen = card and card.observations
        detail = (
            card
            and seen
            and f"{card.witness.call}\nold: {seen.old.summary}\nnew: {seen.new.summary}"
        )
        message = record.accepted or record.reason or (card.claim.statement if card else "")
        yield Case(
            record.name,
            "skipped" if record.accepted else outcomes.get(record.status, "passed"),
            message,
            detail or "",
        )
    for change in report.surface:
        if change.breaks:
            yield Case(
                f"{change.name} ({change.kind})",
                "skipped" if change.accepted else "failed",
                change.detail,
            )
    for gap in report.gaps:
        yield Case(gap.partition(":")[0][:100], "error", gap)
