"""Traces and results as neutral documents."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.files import shown_path
from ..report.document import (
    Block,
    Case,
    Code,
    Document,
    Facts,
    Heading,
    Items,
    PageOnly,
    Table,
    Text,
    Tone,
)
from ..report.verdict import Status
from .actions import Restore
from .coverage import Cell, CellStatus, coverage, recoveries, why_unsound
from .faults import Target
from .mutations import Mutations
from .results import ExploreResult, ReplayResult
from .story import cause, count, size, tell, timeline
from .trace import Trace

_TONES: dict[Status, Tone] = {"passed": "good", "failed": "bad", "error": "warn"}
_CELL_TONES: dict[CellStatus, Tone] = {"FAIL": "bad", "NOT EXERCISED": "warn", "PASS": "good"}
_COVERAGE_ROWS = 12


def describe_trace(trace: Trace) -> Document:
    cells, reason = coverage(trace), "" if trace.failure else why_unsound(trace)
    blocks = [*(tell(trace) if trace.failure or reason else ()), *_replay_count(trace)]
    blocks += [_on_a_page(trace), *_evidence(trace, cells, trace.purpose == "exploration")]
    return _document(trace, cells, reason, blocks)


def describe_exploration(result: ExploreResult) -> Document:
    trace, whole = result.trace, result.exploration
    blocks: list[Block] = []
    if result.failure:
        blocks += [*tell(trace, result.excerpt), *_replay_count(trace)]
        if trace is not whole:
            blocks.append(Text(f"Shrunk from {size(whole)} to {size(trace)}."))
    blocks += (Text(note, "warn") for note in result.notes)
    blocks += [_on_a_page(trace), *_evidence(whole, result.coverage, not result.failure)]
    if result.mutations:
        blocks += _strength(result.mutations)
    files = [("Trace", shown_path(result.trace_path))]
    if trace is not whole:
        files.append(("Whole run", shown_path(result.exploration_path)))
    if result.finding:
        files.append(("Guard", f"{result.finding.id} in {shown_path(result.finding.trace)}"))
    blocks += [Heading("Files"), Facts(tuple(files))]
    if result.finding:
        command = f"ordeal verify {result.finding.id} --allow-unsafe-artifacts"
        blocks.append(Code(command, "Next: see the guard red, fix the bug, and see it green"))
    elif result.failure:
        blocks.append(_next_replay(trace, result.trace_path))
    return _document(trace, result.coverage, result.reason, blocks)


def describe_replay(result: ReplayResult) -> Document:
    recorded, telling = result.trace.failure, result.telling
    tally = f"attempted {result.attempted} / reproduced {result.reproduced}"
    if result.reproduced:
        assert recorded
        verdict = f"FAILED: {tally}: {recorded.message}{cause(result.trace)}."
    elif telling and telling.failure:
        differs = " A promise broke that differs from the recorded failure:" if recorded else ""
        verdict = f"FAILED: {tally}.{differs} {telling.failure.message}."
    elif telling:
        verdict = f"INCONCLUSIVE: {tally}, but {telling.reason.rstrip('.')}."
    else:
        verdict = f"PASSED: {tally}; every attempt was clean, with every fault landed."
    shown = (telling or result.attempts[-1]).trace
    blocks = [*_lasting(shown), *tell(shown), _on_a_page(shown)]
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


def _document(trace: Trace, cells: Sequence[Cell], reason: str, blocks: list[Block]) -> Document:
    tally = Counter(cell.status for cell in cells)
    status: Status = "failed" if trace.failure else "error" if reason else "passed"
    if trace.failure:
        verdict = f"FAILED: {trace.failure.message}{cause(trace)}."
    elif reason:
        verdict = f"INCONCLUSIVE: {reason.rstrip('.')}."
    else:
        gaps = f", {tally['NOT EXERCISED']:,} NOT EXERCISED" if tally["NOT EXERCISED"] else ""
        verdict = (
            f"PASSED: {tally['PASS']:,} of {count(len(cells), 'cell')}{gaps}, in {size(trace)}."
        )
    detail = f"{trace.failure.message}\n{trace.failure.detail}" if trace.failure else ""
    cases = tuple(
        Case(
            f"{cell.operation} / {Target(cell.fault, cell.service)} / {cell.property}",
            "passed" if cell.status == "PASS" else "failed" if cell.status == "FAIL" else "skipped",
            "" if cell.status == "PASS" else verdict if cell.status == "FAIL" else cell.status,
            detail if cell.status == "FAIL" else "",
        )
        for cell in cells
    )
    blocks = [*_lasting(trace), *blocks]
    return Document(
        f"Recovery of {_app(trace)}", verdict + _whose(trace), _TONES[status], tuple(blocks), cases
    )


def _app(trace: Trace) -> str:
    config = trace.config
    return config.project_name or ", ".join(config.services[:4] or config.processes) or "the app"


def _whose(trace: Trace) -> str:
    adopted = ", ".join(trace.stack.adopted)
    return f" It ran on your existing containers ({adopted}), left as found." if adopted else ""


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


def _on_a_page(trace: Trace) -> Block:
    return PageOnly((Heading("Timeline"), timeline(trace)))


def _evidence(trace: Trace, cells: Sequence[Cell], gaps_matter: bool) -> Iterator[Block]:
    """The coverage table and the recovery times.

    A run that stopped at a failure leaves most cells untried, and listing those would bury it.
    """
    tally = Counter(cell.status for cell in cells)
    yield Heading("Coverage")
    yield Text(", ".join(f"{tally[status]:,} {status}" for status in _CELL_TONES))
    rows = tuple(
        (
            c.operation,
            str(Target(c.fault, c.service)),
            c.property,
            Text(c.status, _CELL_TONES[c.status]),
        )
        for c in cells
    )
    brief = tally["FAIL"] or _COVERAGE_ROWS
    table = Table(("Operation", "Fault", "Promise", "Status"), rows, brief)
    yield PageOnly((_grid(cells),))
    yield table if gaps_matter or tally["FAIL"] else PageOnly((table,))

    if times := recoveries(trace):
        yield Heading("Time to recover")
        yield Table(
            ("Fault", "On", "Times", "Median", "Worst"),
            tuple(
                (r.fault, r.service, str(r.count), f"{r.median:.2f} s", f"{r.worst:.2f} s")
                for r in sorted(times, key=lambda recovery: -recovery.worst)
            ),
            _COVERAGE_ROWS,
        )
    cycles = [action for action in trace.actions if isinstance(action, Restore)]
    remarks = Counter(f"{cycle.target}: {cycle.note}" for cycle in cycles if cycle.note)
    for remark, times_seen in remarks.most_common(_COVERAGE_ROWS):
        yield Text(f"{remark} ({count(times_seen, 'time')}).", "warn")
    unsent = [op.name for op in trace.config.requests if not op.repeatable]
    if unsent and cycles and not trace.failure:
        yield Text(
            f"Never sent during a fault, since not faultable: {', '.join(unsent[:_COVERAGE_ROWS])}"
            f"{', ...' * (len(unsent) > _COVERAGE_ROWS)}."
        )
    if ours := sorted({cycle.fault for cycle in cycles if cycle.service is None}):
        yield Text(f"Faults at our own client do not touch the service: {', '.join(ours)}.")


def _grid(cells: Sequence[Cell]) -> Table:
    """Operations against faults, each square as bad as its worst promise."""
    squares: dict[str, dict[str, Text]] = defaultdict(dict)
    for cell in cells:  # The worst come first.
        mark = Text(cell.status, _CELL_TONES[cell.status])
        squares[cell.operation].setdefault(str(Target(cell.fault, cell.service)), mark)
    columns = sorted({target for row in squares.values() for target in row})
    rows = ((name, *(row.get(target, "") for target in columns)) for name, row in squares.items())
    return Table(("Operation", *columns), tuple(rows))


def _strength(mutations: Mutations) -> Iterator[Block]:
    yield Heading("Workload strength")
    yield Text(
        f"{mutations.killed} killed, {mutations.survived} survived, "
        f"{mutations.inconclusive} inconclusive",
        "warn" if mutations.survived or mutations.inconclusive else "good",
    )
    advice = {
        f"Strengthen {mutant.operation}: it accepted {mutant.change}, so {mutant.advice}.": None
        for mutant in mutations.mutants
        if mutant.outcome == "survived"
    }
    if advice:
        yield Items(tuple(Text(line, "warn") for line in advice))
