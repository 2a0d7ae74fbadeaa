"""Which promises were put to which faults, worked out from the trace alone."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median
from typing import Literal

from .actions import Restore, judged
from .faults import Target
from .trace import Trace

CellStatus = Literal["PASS", "FAIL", "NOT EXERCISED"]

NO_FAULT = Target("none", None)
RECOVERY = "(recovery)"


@dataclass(frozen=True, slots=True)
class Cell:
    """One operation, one fault on one service or link, and one promise.

    It passes only if the operation was the first request after that fault landed. It fails if the
    promise broke at any point between that fault and the next.
    """

    operation: str
    fault: str
    service: str | None
    property: str
    status: CellStatus


@dataclass(frozen=True, slots=True)
class Recovery:
    """Seconds from taking a fault out until the app was ready, over the `count` times it landed."""

    fault: str
    service: str
    count: int
    median: float
    worst: float


def coverage(trace: Trace) -> tuple[Cell, ...]:
    """Return every cell: the failures, then the gaps, then the passes."""
    config = trace.config
    cells: dict[tuple[str, Target, str], CellStatus] = {
        (op.name, target, promise): "NOT EXERCISED"
        for op in config.requests
        for target in config.targets or (NO_FAULT,)
        if target == NO_FAULT or target.applies_to(op)
        for promise in op.properties
    }
    seen = set()
    for _, send, after, first in judged(trace.actions):
        target = after or NO_FAULT
        counts = first or not config.targets
        if send.broken or (counts and (send.name, target) not in seen):
            seen.add((send.name, target))
            # Under a wrong status, the other promises were not tried.
            held = () if "status" in send.broken else config.operations[send.name].properties
            for promise in held if counts else ():
                if (send.name, target, promise) in cells:
                    cells[send.name, target, promise] = "PASS"
            for promise in send.broken:
                cells[send.name, target, promise] = "FAIL"
    if trace.failure and isinstance(last := trace.actions[trace.failure.action_index], Restore):
        cells[RECOVERY, last.target, "ready"] = "FAIL"
    rank = {"FAIL": 0, "NOT EXERCISED": 1, "PASS": 2}
    rows = (Cell(op, *target, promise, status) for (op, target, promise), status in cells.items())
    return tuple(sorted(rows, key=lambda cell: rank[cell.status]))


def recoveries(trace: Trace) -> tuple[Recovery, ...]:
    """Return the time to recover from each fault that reached a service or a link."""
    failed = trace.failure.action_index if trace.failure else None
    times = defaultdict(list)
    for index, action in enumerate(trace.actions):
        if isinstance(action, Restore) and action.landed and action.service and index != failed:
            times[action.fault, action.service].append(action.seconds)
    return tuple(
        Recovery(*target, len(seconds), round(median(seconds), 4), max(seconds))
        for target, seconds in times.items()
    )


def why_unsound(trace: Trace) -> str:
    """Say why an exploration with no failure proves nothing. Empty if it does prove something."""
    if trace.ending != "complete":
        return trace.error or "the run was interrupted"
    if not any(judged(trace.actions)):
        return "no promise was checked"
    tried = [action for action in trace.actions if isinstance(action, Restore)]
    # A fault at our own client is no stand-in for one that was meant to reach the app.
    reaching = any(target.service for target in trace.config.targets)
    if trace.config.targets and not any(
        after and (after.service or not reaching) for _, _, after, _ in judged(trace.actions)
    ):
        missed = next((f" ({a.target}: {a.note})" for a in tried if not a.landed and a.note), "")
        return (
            f"faults are configured, but none{' that reaches the app' * reaching} landed{missed}. "
            "For a run without faults, set faults = []"
        )
    return ""
