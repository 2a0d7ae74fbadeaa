"""Traces and results as neutral documents."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...core.files import shown_path
from ...report.document import (
    Block,
    Case,
    Code,
    Document,
    Facts,
    Folded,
    Heading,
    Items,
    PageOnly,
    Table,
    Text,
    Tone,
)
from ...report.verdict import Status
from ...report.words import count
from ..check.coverage import RACE, Cell, coverage
from ..check.soundness import checked_data, why_unsound
from ..history.actions import Restore
from ..history.trace import Trace, describe
from . import tables
from .causes import circumstance
from .story import logs, size, tell
from .timeline import timelines
from .types import ExploreResult, Found, ReplayResult

_TONES: dict[Status, Tone] = {"passed": "good", "failed": "bad", "error": "warn"}


@describe.register
def describe_trace(trace: Trace) -> Document:
    explored = trace.purpose == "exploration"
    cells, reason = coverage(trace), "" if trace.failure else why_unsound(trace)
    blocks = [*(tell(trace) if trace.failure or reason else ()), *_replay_count(trace)]
    blocks += _details(trace)
    if explored:  # Chosen steps were never meant to cover anything.
        blocks += _evidence(trace, cells, bool(trace.failure))
    elif trace.failure:
        cells = tuple(cell for cell in cells if cell.status == "FAIL")
    status: Status = "failed" if trace.failure else "error" if reason else "passed"
    return _document(trace, status, _verdict(trace, status, cells, reason), cells, blocks)


@describe.register
def describe_exploration(result: ExploreResult) -> Document:
    trace, whole = result.trace, result.exploration
    news = [found for found in result.findings if not found.accepted]
    blocks: list[Block] = []
    if len(result.findings) > 1 or len(news) < len(result.findings):
        blocks.append(_findings(result.findings))
    for found in news:
        if news[1:]:
            blocks += [Heading(f"{found.severity.capitalize()}: {found.id}")]
            blocks += [Text(f"{found.failure.message}{circumstance(found.trace)}.", "bad")]
        blocks += [*tell(found.trace), *_replay_count(found.trace)]
        if len(found.trace.actions) < len(whole.actions) and found.trace.purpose == "replay":
            blocks.append(Text(f"Shrunk from {size(whole)} to {size(found.trace)}."))
        blocks += [*(Text(note, "warn") for note in found.notes if note not in result.notes)]
        blocks += _details(found.trace)
    if not news:
        blocks += [*(tell(trace) if trace.failure else ()), *_details(trace)]
    blocks += (Text(note, "warn") for note in result.notes)
    blocks += _evidence(whole, result.coverage, bool(trace.failure))
    if result.mutations:
        blocks += tables.strength_blocks(result.mutations)
    blocks += _files(result, news)
    verdict = _verdict(trace, result.status, result.coverage, result.reason)
    if news[1:]:
        verdict = verdict.replace("FAILED: ", f"FAILED: {len(news)} findings. The worst: ", 1)
    if accepted := len(result.findings) - len(news):
        verdict += f" {count(accepted, 'known finding')} accepted."
    return _document(trace, result.status, verdict, result.coverage, blocks)


@describe.register
def describe_replay(result: ReplayResult) -> Document:
    recorded, decisive = result.trace.failure, result.decisive
    tally = f"attempted {result.attempted} / reproduced {result.reproduced}"
    if result.reproduced:
        assert recorded
        verdict = f"FAILED: {tally}: {recorded.message}{circumstance(result.trace)}."
    elif decisive and decisive.failure:
        differs = " A promise broke that differs from the recorded failure:" if recorded else ""
        verdict = f"FAILED: {tally}.{differs} {decisive.failure.message}."
    elif decisive:
        verdict = f"INCONCLUSIVE: {tally}, but {decisive.reason.rstrip('.')}."
    else:
        verdict = f"PASSED: {tally}; every attempt was clean, with every fault landed."
    shown = (decisive or result.attempts[-1]).trace
    blocks = [*_lasting(shown), *tell(shown), *_details(shown)]
    if len({attempt.outcome for attempt in result.attempts}) > 1:
        outcomes = (
            Text(": ".join(filter(None, (a.outcome, a.failure.message if a.failure else a.reason))))
            for a in result.attempts
        )
        blocks += [Heading("Attempts"), Items(tuple(outcomes), numbered=True)]
    if result.trace_path:
        blocks.append(Facts((("Trace", shown_path(result.trace_path)),)))
    return Document(
        f"Replay of {_app(shown)}", verdict + _whose(shown), _TONES[result.status], tuple(blocks)
    )


def _details(trace: Trace) -> list[Block]:
    """The logs come last, since they are long and would bury the rest."""
    return [PageOnly(tuple(timelines(trace))), *logs(trace)]


def _verdict(trace: Trace, status: Status, cells: Sequence[Cell], reason: str) -> str:
    if status == "error":
        return f"INCONCLUSIVE: {reason.rstrip('.')}."
    if trace.failure:
        return f"FAILED: {trace.failure.message}{circumstance(trace)}."
    tally, config = Counter(cell.status for cell in cells), trace.config
    gaps = f", {tally['NOT EXERCISED']:,} NOT EXERCISED" if tally["NOT EXERCISED"] else ""
    verdict = f"PASSED: {tally['PASS']:,} of {count(len(cells), 'cell')}{gaps}, in {size(trace)}."
    if not checked_data(trace):
        verdict += " No data was checked: no read shows what a write stored."
    writes = any(not op.reads for op in config.workload.flow)
    budget = config.steps or config.max_time
    if config.clients > 1 and writes and budget and not any(c.fault == RACE for c in cells):
        verdict += " The budget left no room for races."
    stops = [action for action in trace.actions if isinstance(action, Restore) and action.forced]
    if killed := ", ".join(dict.fromkeys(str(stop.service) for stop in stops)):
        verdict += f" {killed} ignored SIGTERM, and had to be killed."
    return verdict


def _document(
    trace: Trace, status: Status, verdict: str, cells: Sequence[Cell], blocks: list[Block]
) -> Document:
    detail = f"{trace.failure.message}\n{trace.failure.detail}" if trace.failure else ""

    def case(cell: Cell) -> Case:
        name = f"{cell.operation} / {tables.fault_of(cell)} / {cell.property}"
        if cell.status == "FAIL" and status == "failed":
            return Case(name, "failed", verdict, detail)
        return Case(name, "passed") if cell.status == "PASS" else Case(name, "skipped", cell.status)

    return Document(
        f"Recovery of {_app(trace)}",
        verdict + _whose(trace),
        _TONES[status],
        (*_lasting(trace), *blocks),
        tuple(map(case, cells)),
    )


def _findings(findings: Sequence[Found]) -> Table:
    rows = tuple(
        (
            Text(f"accepted: {found.accepted}", "warn")
            if found.accepted
            else Text(found.severity, "bad"),
            found.cause or "no fault",
            found.failure.message,
            found.id,
        )
        for found in findings
    )
    return Table(("Finding", "After", "Promise", "Id"), rows)


def _evidence(trace: Trace, cells: Sequence[Cell], failed: bool) -> Iterator[Block]:
    yield from tables.coverage_blocks(cells, folded=failed)
    yield from tables.outage_blocks(trace)
    if not failed:
        yield from (*tables.recovery_blocks(trace), *tables.remarks(trace))
    elif times := (*tables.recovery_blocks(trace), *tables.remarks(trace)):
        yield PageOnly((Folded("Recoveries during the exploration", times),))


def _files(result: ExploreResult, news: Sequence[Found]) -> Iterator[Block]:
    paths = [(found.id if news[1:] else "Trace", found.trace_path) for found in news]
    if result.exploration_path != result.trace_path or not news:
        paths.append(("Whole run" if news else "Trace", result.exploration_path))
    facts = [(label, shown_path(path)) for label, path in paths if path]
    if result.finding:
        facts.append(("Guard", f"{result.finding.id} in {shown_path(result.finding.trace)}"))
    elif len(news) == 1:
        facts.append(("Id", news[0].id))
    if spent := [f"{name} {seconds:.1f} s" for name, seconds in result.seconds.items()]:
        facts.append(("Time", ", ".join(spent)))
    yield from (Heading("This run"), Facts(tuple(facts)))
    if result.finding:
        command = f"ordeal verify {result.finding.id} --allow-unsafe-artifacts"
        yield Code(command, "Next: see the guard red, fix the bug, and see it green")
    elif news and result.trace_path:
        yield _next_replay(result.trace, result.trace_path)


def _app(trace: Trace) -> str:
    config = trace.config
    return config.project_name or ", ".join(config.services[:4] or config.processes) or "the app"


def _whose(trace: Trace) -> str:
    adopted = ", ".join(trace.stack.adopted)
    return f" It ran on your existing containers ({adopted})." if adopted else ""


def _lasting(trace: Trace) -> Iterator[Block]:
    if state := trace.stack.outliving:
        yield Text(f"State outlives a reset, so runs do not start alike: {state}.", "warn")


def _replay_count(trace: Trace) -> Iterator[Block]:
    if replay := trace.replay:
        text = f"Replay: attempted {replay.attempted} / reproduced {replay.reproduced}"
        if replay.reproduced == replay.attempted:
            yield Text(text)
        else:
            how = "It fails only sometimes." if replay.reproduced else "It did not come back."
            yield Text(f"{text}. {how}", "warn")


def _next_replay(trace: Trace, path: Path) -> Block:
    command = f"ordeal replay {shlex.quote(shown_path(path))}"
    if trace.blockers:
        return Code(f"{command} -c ordeal.toml", "Next: replay it, with the config that it lacks")
    if trace.replay and not trace.replay.reproduced:
        return Code(f"{command} --attempts 20", "Next: see how often it fails")
    return Code(command, "Next: replay it, or explore with --save-artifacts to keep it as a guard")
