"""What an exploration covered and measured, as blocks of a document."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ...report.document import Block, Folded, Heading, Items, PageOnly, Table, Text, Tone
from ...report.words import count
from ..check.coverage import RACE, Cell, CellStatus, masked_reads, recoveries
from ..check.outages import Outage, outages
from ..faults import Target
from ..history.actions import Check, Hold, Release, Restore, Send
from ..history.trace import Trace
from .mutants import Mutations

_CELL_TONES: dict[CellStatus, Tone] = {"FAIL": "bad", "NOT EXERCISED": "warn", "PASS": "good"}
_ROWS = 12


def fault_of(cell: Cell) -> str:
    return (
        f"race with {cell.service}" if cell.fault == RACE else str(Target(cell.fault, cell.service))
    )


def coverage_blocks(cells: Sequence[Cell], *, folded: bool) -> Iterator[Block]:
    """A run that stopped at a failure leaves most cells untried, and a list would bury it."""
    tally = Counter(cell.status for cell in cells)
    counts = ", ".join(f"{tally[status]:,} {status}" for status in _CELL_TONES)
    rows = tuple(
        (c.operation, fault_of(c), c.property, Text(c.status, _CELL_TONES[c.status])) for c in cells
    )
    table = Table(("Operation", "Fault", "Promise", "Status"), rows, _brief(tally))
    grid = PageOnly((_grid(cells),))
    if folded:
        yield Folded(f"Coverage of the exploration: {counts}", (grid, table))
    elif tally["PASS"] == len(cells):
        yield from (
            Heading("Coverage"),
            Text(counts),
            grid,
            PageOnly((Folded("Each cell", (table,)),)),
        )
    else:
        yield from (Heading("Coverage"), Text(counts), grid, table)


def _brief(tally: Counter[CellStatus]) -> int:
    """A terminal shows only the cells that did not pass."""
    return min(tally["FAIL"] + tally["NOT EXERCISED"], _ROWS) or _ROWS


def _grid(cells: Sequence[Cell]) -> Table:
    """Faults against operations, each square as bad as its worst promise."""
    squares: dict[str, dict[str, Text]] = defaultdict(dict)
    for cell in cells:  # The worst come first.
        mark = Text(cell.status, _CELL_TONES[cell.status])
        squares[fault_of(cell)].setdefault(cell.operation, mark)
    columns = sorted({cell.operation for cell in cells})
    rows = ((name, *(squares[name].get(op, "") for op in columns)) for name in sorted(squares))
    return Table(("Fault", *columns), tuple(rows))


def outage_blocks(trace: Trace) -> Iterator[Block]:
    if found := sorted(outages(trace), key=lambda outage: outage.kept / outage.sent):
        yield Heading("During the faults")
        rows = tuple((f"{o.fault} {o.service}", _kept(o), _answers(o)) for o in found)
        yield Table(("Fault", "Promises kept", "Answers"), rows, _ROWS)
    config = trace.config
    down = {o.service for o in found if o.service in config.services and not o.kept}
    down -= {o.service for o in found if o.kept}
    # The entry refuses connections while it is down, which is no news.
    down -= {o.service for o in found if set(o.answers) <= {"refused", "timeout", "closed"}}
    if down and not config.survives:
        yield Text(
            f"The app is wholly down while {' or '.join(sorted(down))} is. If it should go on "
            "without that service, list it in `survives`."
        )


def _kept(outage: Outage) -> Text:
    tone: Tone = "good" if outage.kept == outage.sent else "plain"
    return Text(f"{outage.kept:,} of {outage.sent:,}", tone)


def _answers(outage: Outage) -> str:
    if outage.steady:
        failed = outage.sent - outage.kept
        longest = f", for {outage.failed_seconds:.2f} s on end" if failed else ""
        return f"steady traffic: {failed:,} failed{longest}"
    return ", ".join(f"{answer} x{times}" for answer, times in sorted(outage.answers.items()))


def recovery_blocks(trace: Trace) -> Iterator[Block]:
    if times := sorted(recoveries(trace), key=lambda recovery: -recovery.worst):
        yield Heading("Time to recover")
        rows = (
            (r.fault, r.service, str(r.count), f"{r.median:.2f} s", f"{r.worst:.2f} s")
            for r in times
        )
        yield Table(("Fault", "On", "Times", "Median", "Worst"), tuple(rows), _ROWS)


def remarks(trace: Trace) -> Iterator[Block]:
    """Say what was not put to the test, and why."""
    config = trace.config
    cycles = [action for action in trace.actions if isinstance(action, Restore)]
    notes = Counter(f"{cycle.target}: {cycle.note}" for cycle in cycles if cycle.note)
    for note, times in notes.most_common(_ROWS):
        yield Text(f"{note} ({count(times, 'time')}).", "warn")
    for write in dict.fromkeys(masked_reads(trace).values()):
        yield Text(
            f"{write} changed nothing when it was sent again, so a loss would not have shown. "
            "Write {unique}, capture it, and expect it back.",
            "warn",
        )
    for link in (name for name, carried in trace.stack.links.items() if carried == "tls"):
        yield Text(
            f"TLS hides the calls on the link {link}, so they are told apart by count alone."
        )
    if _never_overlapped(trace):
        yield Text(
            "No request got anywhere while another was held, so the app seems to answer one at a "
            "time. If production has more workers or threads, give this stack some too.",
            "warn",
        )
    unsent = [op.name for op in config.requests if op.faultable is False]
    if unsent and cycles:
        more = ", ..." if unsent[_ROWS:] else ""
        yield Text(f"Never sent during a fault: {', '.join(unsent[:_ROWS])}{more}.")
    if ours := sorted({cycle.fault for cycle in cycles if cycle.service is None}):
        yield Text(f"Faults at our own client do not touch the service: {', '.join(ours)}.")


def _never_overlapped(trace: Trace) -> bool:
    actions, queued = trace.actions, []
    for hold, other, release, check in zip(
        actions, actions[2:], actions[3:], actions[4:], strict=False
    ):
        raced = isinstance(other, Send) and isinstance(release, Release)
        if raced and isinstance(hold, Hold) and hold.landed and isinstance(check, Check):
            silent = not any(other.at < call.at < release.at for call in check.calls)
            queued.append(silent and other.at + other.seconds > release.at)
    return bool(queued) and all(queued)


def strength_blocks(mutations: Mutations) -> Iterator[Block]:
    yield Heading("Workload strength")
    yield Text(
        f"Wrong answers: {mutations.killed - mutations.certain} killed, {mutations.survived} "
        f"survived, {mutations.inconclusive} inconclusive. Wrong expectations, which cannot "
        f"survive: {mutations.certain} killed.",
        "warn" if mutations.survived or mutations.inconclusive else "good",
    )
    advice = {
        f"Strengthen {mutant.operation}: it accepted {mutant.change}, so {mutant.advice}.": None
        for mutant in mutations.mutants
        if mutant.outcome == "survived"
    }
    if advice:
        yield Items(tuple(Text(line, "warn") for line in advice))
