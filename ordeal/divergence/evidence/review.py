"""A comparison of revisions as a review: its causes, its marked lines and its gaps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from ...report.document import (
    Block,
    Case,
    Diff,
    DiffLine,
    Document,
    Facts,
    Heading,
    Items,
    PageOnly,
    Table,
    Text,
    Tone,
)
from ...report.words import count
from .documents import TONES, evidence_blocks, fine_print, never_ran_blocks, note_blocks
from .records import FunctionRecord, Mark, ReportRecord, Revision, ShownLine, Status

_WITNESSES = 25  # Shown in full in a terminal or a comment. A page has them all.
_DIFF_LINES = 120
_MARK_TONES: dict[Mark, Tone] = {
    "witnessed": "bad",
    "accepted": "plain",
    "exercised": "good",
    "unused": "plain",
    "not reached": "warn",
    "not compared": "warn",
}


def status_of(report: ReportRecord) -> Status:
    """A finding outranks a gap, and a gap outranks a pass."""
    if _with_status(report, "divergent") or any(
        c.breaks and not c.accepted for c in report.surface
    ):
        return "divergent"
    unsure = any(record.decisive for record in _with_status(report, "inconclusive"))
    gap = unsure or report.gaps or any(line.is_gap for line in report.lines)
    return "inconclusive" if gap else "no_divergence_observed"


def _with_status(report: ReportRecord, status: Status) -> list[FunctionRecord]:
    return [f for f in report.functions if f.status == status and not f.accepted]


def _gaps(report: ReportRecord) -> list[str]:
    unsure = (f for f in _with_status(report, "inconclusive") if f.decisive)
    return [*report.gaps, *(f"{record.name}: {record.reason}" for record in unsure)]


def _accepted(report: ReportRecord) -> list[tuple[str, str]]:
    functions = [(f.name, f.accepted) for f in report.functions if f.accepted]
    return functions + [(c.name, c.accepted) for c in report.surface if c.accepted]


def report_document(report: ReportRecord, saved: Sequence[str]) -> Document:
    status = status_of(report)
    facts = [("Base", _named(report.base)), ("Candidate", _named(report.candidate))]
    blocks: list[Block] = [Facts(tuple(facts)), *_causes(report), *_surface(report)]
    blocks += _marked_diff(report)
    if gaps := _gaps(report):
        blocks += [Heading("Not compared"), Items(tuple(Text(gap, "warn") for gap in gaps))]
    blocks += _matches(_with_status(report, "no_divergence_observed"))
    if not report.diff:
        blocks += never_ran_blocks("Changed lines that never ran", report.never_ran)
    if accepted := _accepted(report):
        blocks += [Heading("Accepted differences"), Table(("Name", "Reason"), tuple(accepted))]
    notes = [*report.notes, *filter(None, [report.containment])]
    if idle := [f for f in _with_status(report, "inconclusive") if not f.decisive]:
        rows = tuple((record.name, record.reason) for record in idle)
        blocks.append(PageOnly((Heading("Also tried"), Table(("Function", "Outcome"), rows))))
        names = ", ".join(record.name for record in idle[:3]) + (", …" if idle[3:] else "")
        notes.insert(
            0, f"Inconclusive, and not decisive: {count(len(idle), 'function')} ({names})."
        )
    blocks += note_blocks([*notes, *(f"Saved {path}" for path in saved)])
    title = report.target or f"{report.base.ref}..{report.candidate.ref}"
    verdict = f"{status.replace('_', ' ').capitalize()}: {title}: {_tally(report)}"
    return Document(title, verdict, TONES[status], tuple(blocks), tuple(_cases(report)))


def _tally(report: ReportRecord) -> str:
    causes = [f for f in _with_status(report, "divergent") if not f.same_cause]
    breaking = [c for c in report.surface if c.breaks and not c.accepted]
    marks = Counter(line.mark for line in report.lines)
    missed = marks["not reached"] + marks["not compared"]
    matched = _with_status(report, "no_divergence_observed")
    gaps = _gaps(report)
    lines = count(len(report.lines), "changed line")
    parts = (
        (causes, count(len(causes), "witness")),
        (breaking, f"{count(len(breaking), 'breaking change')} to the public surface"),
        (missed and gaps, f"{missed} of {lines} not compared"),
        (gaps and not missed, f"{len(gaps)} not compared"),
        (
            marks["exercised"] and not (missed or causes),
            f"{count(marks['exercised'], 'changed line')} exercised",
        ),
        (matched, f"{count(len(matched), 'function')} matched"),
        (_accepted(report), f"{len(_accepted(report))} accepted"),
    )
    return ", ".join(text for shown, text in parts if shown) or "no changed line needs to run"


def _named(revision: Revision) -> str:
    commit = revision.commit[:10]
    return commit if revision.commit.startswith(revision.ref) else f"{revision.ref} ({commit})"


def _causes(report: ReportRecord) -> Iterator[Block]:
    divergent = _with_status(report, "divergent")
    causes = [record for record in divergent if not record.same_cause]
    for index, record in enumerate(causes):
        assert record.card is not None
        echoes = [f for f in divergent if f.same_cause == record.name]
        # How a search chose its inputs matters little once it has a witness.
        notes, method = ([], record.notes) if record.examples else (list(record.notes), [])
        notes += [
            f"The same lines make {f.name} differ: card {f.card.artifact_id}."
            for f in echoes
            if f.card
        ]
        shown = [Heading(record.name), *evidence_blocks(record.card), *note_blocks(notes)]
        fine = (*note_blocks(method), *fine_print(record.card))
        yield from [*shown, PageOnly(fine)] if index < _WITNESSES else [PageOnly((*shown, *fine))]
    if rest := causes[_WITNESSES:]:
        yield from (Heading("Also divergent"), Text(", ".join(record.name for record in rest)))


def _surface(report: ReportRecord) -> Iterator[Block]:
    if changes := sorted((c for c in report.surface if not c.accepted), key=lambda c: not c.breaks):
        rows = tuple(
            (c.name, Text(c.kind, "bad" if c.breaks else "plain"), c.detail) for c in changes
        )
        yield Heading("Public surface")
        yield Table(("Name", "Change", "Detail"), rows, sum(c.breaks for c in changes) + 10)


def _marked_diff(report: ReportRecord) -> Iterator[Block]:
    """Where it is long, a terminal and a comment get only the hunks that need a look."""
    if not report.diff:
        return
    yield Heading("Changed lines")
    if sum(len(hunk.lines) for hunk in report.diff) <= _DIFF_LINES:
        yield from _files([(hunk.file, hunk.lines) for hunk in report.diff])
        return
    shown, rest, room = [], [], _DIFF_LINES
    for hunk in report.diff:
        urgent = any(line.mark and _MARK_TONES[line.mark] in ("bad", "warn") for line in hunk.lines)
        if urgent and room > 0:
            shown.append((hunk.file, hunk.lines[:_DIFF_LINES]))
            room -= len(hunk.lines)
        if not urgent or len(hunk.lines) > _DIFF_LINES or shown[-1:] != [(hunk.file, hunk.lines)]:
            rest.append((hunk.file, hunk.lines))
    yield from _files(shown)
    marks = Counter(line.mark for line in report.lines)
    totals = ", ".join(f"{number:,} {mark}" for mark, number in marks.most_common())
    yield Text(f"In all: {totals}. The HTML and JSON reports have every line.")
    yield PageOnly(tuple(_files(rest)))


def _files(hunks: Sequence[tuple[str, list[ShownLine]]]) -> Iterator[Diff]:
    for file, group in groupby(hunks, key=lambda hunk: hunk[0]):
        lines: list[DiffLine] = []
        for _, shown in group:
            lines += [DiffLine(" ", 0, "…")] if lines else []
            lines += (
                DiffLine(s.sign, s.number, s.text, Text(s.mark, _MARK_TONES[s.mark]))
                if s.mark
                else DiffLine(s.sign, s.number, s.text)
                for s in shown
            )
        yield Diff(file, tuple(lines))


def _matches(matched: Sequence[FunctionRecord]) -> Iterator[Block]:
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
        for record in sorted(matched, key=lambda record: not record.changed)
    )
    if rows:
        columns = ("Function", "Reached by the change", "Inputs", "Returned")
        yield Heading("No divergence observed")
        yield Table(columns, tuple(row[:4] for row in rows), 10)
    if remarks := tuple((row[0], row[4]) for row in rows if row[4]):
        yield PageOnly((Table(("Function", "Notes"), remarks),))


def _cases(report: ReportRecord) -> Iterator[Case]:
    for record in report.functions:
        outcome: Literal["passed", "failed", "error", "skipped"] = "passed"
        if record.accepted or not record.decisive:
            outcome = "skipped"
        elif record.status in ("divergent", "inconclusive"):
            outcome = "failed" if record.status == "divergent" else "error"
        message, detail = record.accepted or record.reason, ""
        if card := record.card:
            seen = card.observations
            message = message or card.claim.statement
            detail = f"{card.witness.call}\nold: {seen.old.summary}\nnew: {seen.new.summary}"
        yield Case(record.name, outcome, message, detail)
    for change in report.surface:
        if change.breaks:
            outcome = "skipped" if change.accepted else "failed"
            yield Case(f"{change.name} ({change.kind})", outcome, change.detail)
    for gap in report.gaps:
        yield Case(gap.partition(":")[0][:100], "error", gap)
