"""From the work done to the report: which lines are judged, and which results decide."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from ...report.words import count
from ..evidence.documents import is_long
from ..evidence.records import (
    REPORT_SCHEMA,
    ChangedLine,
    FunctionRecord,
    Hunk,
    Line,
    Mark,
    ReportRecord,
)
from ..evidence.results import DiffResult, RevisionsResult
from ..evidence.secrets import Secrets, secrets_of
from ..observe.reasons import Code, Reason
from ..options import Options
from ..values.names import Names
from .changes import Change
from .config import Acceptance
from .job import Compared, option_name
from .ledger import Marked
from .work import Work

_ROLES = ("base", "candidate")


def judge(
    work: Work,
    target: str | None,
    options: Options,
    accepted: Sequence[Acceptance],
    notes: Sequence[str],
    interrupted: bool,
) -> RevisionsResult:
    plan, hidden = work.plan, Secrets(secrets_of()).text
    marks = {change: work.ledger.mark(change) for change in _judged(work)}
    reasons = {(entry.name, entry.id): entry.reason for entry in accepted}
    nearest = (work.functions[key] for key in work.schedule.order if key in work.functions)
    results = [result for result in (*nearest, *work.tests) if result.record]
    # Of the witnesses of one cause, the first is shown: the nearest that is easy to read.
    results.sort(key=lambda r: bool(r.record and r.record.card and is_long(r.record.card)))
    pairs = list(zip(_records(work, results, marks, reasons), results, strict=True))
    if not work.job.only_reached:  # A named target's functions are listed as they are written.
        written = {str(key): index for index, key in enumerate(plan.keys)}
        pairs.sort(key=lambda pair: written.get(pair[0].name, len(written)))
    records = [record for record, _ in pairs]
    failures, remarks = _failed_imports(work, marks)
    failures = [*plan.gaps, *failures]
    gaps = [*failures, *(() if failures else _whole_gaps(work, target))]
    gaps += ["The comparison was interrupted."] if interrupted else []
    gaps += _line_gaps(marks, records, failures)
    lines = [_line(work, change, marked, hidden(marked.detail)) for change, marked in marks.items()]
    matched = {record.name for record in records if record.status == "no_divergence_observed"}
    report = ReportRecord(
        REPORT_SCHEMA,
        target,
        *work.job.revisions,
        records,
        [
            replace(c, detail=hidden(c.detail), accepted=reasons.get((c.name, c.kind), ""))
            for c in plan.surface
            # A plain function that returns a coroutine is awaited as before.
            if not (c.kind == "kind" and c.name in matched)
        ],
        [hidden(gap) for gap in gaps],
        [Line(x.side, x.file, x.line, x.text) for x in lines if x.mark == "not reached"],
        [hidden(note) for note in (*notes, *work.notes, *remarks, *_notes(work, interrupted))],
        lines,
        list(_hunks(work, marks)),
        plan.containment,
    )
    functions = (DiffResult(record, result.pinned, options, Names()) for record, result in pairs)
    return RevisionsResult(report, tuple(functions))


def _judged(work: Work) -> list[Change]:
    """With a target, only what is in it, and what its functions can reach."""
    job, schedule = work.job, work.schedule
    if job.only_reached:
        return work.extent.judged
    reached = {place for result in work.functions.values() for place in result.reached}
    # Where a function was never looked into, its source has to tell.
    known = {key for key, r in work.functions.items() if r.record and r.record.changed is not None}
    guessed = {change for key in work.plan.keys.keys() - known for change in schedule.near[key]}
    return [
        change
        for change in work.extent.judged
        if change in guessed
        or job.holds(change.name)
        or not reached.isdisjoint(work.ledger.shown_by(change))
    ]


def _records(
    work: Work,
    results: Sequence[Compared],
    marks: Mapping[Change, Marked],
    reasons: Mapping[tuple[str, str], str],
) -> Iterator[FunctionRecord]:
    records = [result.record for result in results if result.record]
    near = {str(key): changes for key, changes in work.schedule.near.items()}
    all_unsure = not work.job.only_reached and all(r.status == "inconclusive" for r in records)
    reviewed = {
        record.name: reason
        for record in records
        if record.card and (reason := reasons.get((record.name, record.card.artifact_id)))
    }
    causes: dict[str, set[Change]] = {}
    for result, record in zip(results, records, strict=True):
        if record.status == "inconclusive":
            own = [c for c, distance in near.get(record.name, {}).items() if not distance]
            decisive = all_unsure or _is_decisive(record, [marks[c] for c in own if c in marks])
            record = replace(record, decisive=decisive)
        elif record.card and record.status == "divergent":
            reason = reasons.get((record.name, record.card.artifact_id), "")
            record = replace(
                record, accepted=reason or reviewed.get(work.ledger.echoed(result), "")
            )
            ran = {c for c in marks if not result.witnessed.isdisjoint(work.ledger.blamed_at(c))}
            if ran and not record.accepted:
                first = next((name for name, cause in causes.items() if ran <= cause), "")
                record = replace(record, same_cause=first)
                causes |= {} if first else {record.name: ran}
        yield record


def _is_decisive(record: FunctionRecord, own: Sequence[Marked]) -> bool:
    """Whether an inconclusive function holds the verdict back. `own` are its changed lines."""
    if any(marked.is_gap for marked in own) or record.code == "helper_failed":
        return True
    if record.code in ("lost", "not_repeated", "refused", "unstable"):
        return bool(own)
    # The sides were seen to differ, though not in a way that makes a witness.
    return bool(record.code) and Reason(cast(Code, record.code)).overrides


def _failed_imports(work: Work, marks: Mapping[Change, Marked]) -> tuple[list[str], list[str]]:
    """Return gaps and notes. A module that neither side imports matters only if a line needs it."""
    plan = work.plan
    waiting = [f"{change.name}." for change, marked in marks.items() if marked.is_gap]
    nothing = not plan.keys and (bool(waiting) or not work.job.only_reached)
    gaps, others = [], {}
    for module, why in plan.unimportable.items():
        if nothing or any(name.startswith(f"{module}.") for name in waiting):
            gaps.append(f"{module}: it fails to import at both revisions: {why}.")
        else:
            others[module] = why
    if not others:
        return gaps, []
    module, why = next(iter(others.items()))
    return gaps, [
        f"Neither revision can import {count(len(others), 'module')}, such as {module}: {why}."
    ]


def _whole_gaps(work: Work, target: str | None) -> Iterator[str]:
    """Yield the gaps that belong to no line."""
    plan, job = work.plan, work.job
    for side, path in work.extent.changes.unparsed if job.only_reached else ():
        yield f"{path}: it cannot be read as Python at the {_ROLES[side]}."
    old, new = plan.imported
    for refused in sorted(old.refused ^ new.refused):
        role = _ROLES[refused in new.refused]
        yield f"On import, only the {role} was stopped from {refused}."
    named = work.ledger.variables
    dropped = sorted(old.variables - new.variables - named)
    if dropped and new.variables - old.variables and "environment" not in job.options.ignore:
        yield f"On import, {Reason('environment', ', '.join(dropped)).words(option_name)}"
    if target and not plan.keys and not any(change.breaks for change in plan.surface):
        yield f"{target}: it has no public function that both revisions have."


def _line_gaps(
    marks: Mapping[Change, Marked], records: Sequence[FunctionRecord], failures: Sequence[str]
) -> Iterator[str]:
    """Say each reason once for a function, unless its own result or a failed import says why."""
    modules = tuple(f"{failure.partition(':')[0]}." for failure in failures)
    explained = {r.name for r in records if r.status == "inconclusive" and r.decisive}
    diverged = {change.name for change, marked in marks.items() if marked.mark == "witnessed"}
    groups: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for change, marked in marks.items():
        if (
            marked.is_gap
            and change.name not in explained | diverged
            and not f"{change.name}.".startswith(modules)
        ):
            groups[change.name, marked.detail].append(change)
    for (name, detail), changes in groups.items():
        new = [change for change in changes if change.place[0]]
        numbers = list(dict.fromkeys(change.place[2] for change in new or changes if change.last))
        listed = ", ".join(map(str, numbers[:6])) + (", …" if numbers[6:] else "")
        where = f" ({'' if new else 'old '}line{'s' if numbers[1:] else ''} {listed})"
        yield f"{name}{where if numbers else ''}: {detail}"


def _line(work: Work, change: Change, marked: Marked, detail: str) -> ChangedLine:
    side, path, first = change.place
    diff = work.diff_of(path) if first else None
    text = diff.text(side, first, first).strip()[:100] if diff else ""
    beside = diff.beside(side, first) if diff else 0
    return ChangedLine(
        ("old", "new")[side], path, first, text, change.name, marked.mark, detail, beside
    )


def _hunks(work: Work, marks: Mapping[Change, Marked]) -> Iterator[Hunk]:
    files: dict[str, tuple[dict[int, Mark], dict[int, Mark]]] = {}
    # Where statements share a line, a gap shows.
    for change, marked in sorted(marks.items(), key=lambda pair: pair[1].is_gap):
        side, path, first = change.place
        if first:
            lines = dict.fromkeys(range(first, change.last + 1), marked.mark)
            files.setdefault(path, ({}, {}))[side].update(lines)
    for path in sorted(files):
        yield from work.diff_of(path).hunks(files[path])


def _notes(work: Work, interrupted: bool) -> Iterator[str]:
    old, new = work.plan.imported
    for name in sorted(old.supplied | new.supplied):
        yield f"{name} asked for its installed version, and was told 0.0.0."
    for refused in sorted(old.refused & new.refused)[:5]:
        yield f"On import, both revisions were stopped from {refused}."
    if left := len(work.schedule.unvisited) + len(work.cut):
        why = "The run ended" if interrupted else "Time ran out"
        yield f"{why} with {count(left, 'function')} untried, the furthest from the change."
    if work.job.only_reached and work.job.modules and not work.extent.changes.all:
        yield "What differs is comments, layout, annotations, unused imports or `__main__` code."
