"""Marked lines as GitHub Actions workflow commands, which annotate a pull request."""

from collections.abc import Iterator

from ...report.visible import visible
from .documents import outcome_of
from .records import ChangedLine, ReportRecord

_LONGEST = 2000


def github_annotations(report: ReportRecord) -> list[str]:
    """Return an error for each cause, a warning for each gap, and an error for each break."""
    return list(_commands(report))


def _commands(report: ReportRecord) -> Iterator[str]:
    for record in report.functions:
        if (
            record.card
            and record.status == "divergent"
            and not (record.accepted or record.same_cause)
        ):
            card, new = record.card, record.card.revisions.new
            old_did, new_did = outcome_of(card, "old"), outcome_of(card, "new")
            told = f"{card.witness.call}\nold: {old_did}\nnew: {new_did}"
            lines = [x for x in report.lines if x.mark == "witnessed" and x.detail == record.name]
            place = _place(lines) if lines else {"file": new.file, "line": new.line}
            yield _command("error", told, title=f"{record.name} behaves differently", **place)
    for change in report.surface:
        if change.breaks and not change.accepted:
            yield _command("error", change.detail, title=f"{change.name}: {change.kind}")
    gaps: dict[tuple[str, str], list[ChangedLine]] = {}
    for line in report.lines:
        if line.is_gap:
            gaps.setdefault((line.name, line.detail), []).append(line)
    for (name, detail), lines in gaps.items():
        yield _command("warning", detail, title=f"{name}: {lines[0].mark}", **_place(lines))


def _place(lines: list[ChangedLine]) -> dict[str, str | int | None]:
    """Only the candidate's lines can be annotated."""
    line = min(lines, key=lambda line: line.side != "new")
    return {"file": line.file, "line": line.beside or None}


def _command(level: str, message: str, **properties: str | int | None) -> str:
    pairs = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value is not None
    )
    return f"::{level} {pairs}::{_escaped(message[:_LONGEST])}"


def _escaped(text: str) -> str:
    return visible(text).replace("%", "%25").replace("\n", "%0A")
