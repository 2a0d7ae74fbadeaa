"""Which promises were put to which faults and races, worked out from the trace alone."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Literal

from ..faults import Target
from ..history.actions import Hold, Inject, Restore, Send, Start, judged
from ..history.steps import episodes
from ..history.trace import Trace

CellStatus = Literal["PASS", "FAIL", "NOT EXERCISED"]

NO_FAULT = Target("none", None)
RECOVERY = "(recovery)"
RACE = "race"

_RANK = {"FAIL": 0, "NOT EXERCISED": 1, "PASS": 2}


@dataclass(frozen=True, slots=True)
class Cell:
    """One operation, one fault on one service or link, and one promise.

    It passes only if the operation was the first request after that fault landed. It fails if the
    promise broke at any point between that fault and the next.

    A pair of raced operations has "race" as its `fault`, and the other operation as its `service`.
    A fault in mid-request has the call that it came at as its `property`.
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
    config, masked = trace.config, masked_reads(trace)
    carried = trace.stack.links
    targets = [t for t in config.targets if not config.rules_out(t, carried.get(str(t.service)))]
    cells: dict[tuple[str, Target, str], CellStatus] = {
        (op.name, target, promise): "NOT EXERCISED"
        for op in config.requests
        for target in targets or (NO_FAULT,)
        # A fault at our own client has to repeat the request itself.
        if not op.setup and (target == NO_FAULT or target.service or op.repeatable)
        for promise in op.properties
    }
    overlaps = list(_overlaps(trace))
    charged = {index for _, _, span in overlaps for index in span if _failed(trace, index)}
    seen = set()
    for index, send, after, first in judged(trace.actions):
        target = after or NO_FAULT
        counts = (first or not config.targets) and not (target.service and index in masked)
        if counts and (send.name, target) not in seen and "status" not in send.broken:
            seen.add((send.name, target))
            for promise in config.operations[send.name].properties:
                if cells.get((send.name, target, promise)) == "NOT EXERCISED":
                    cells[send.name, target, promise] = "PASS"
        for promise in () if index in charged else send.broken:
            cells[send.name, target, promise] = "FAIL"
    for index, action in enumerate(trace.actions):
        if isinstance(action, Inject):
            target = action.target
        elif isinstance(action, Send) and action.window and index not in charged:
            cells.update(((action.name, target, promise), "FAIL") for promise in action.broken)
    for key, landed, span in overlaps:
        if not charged.isdisjoint(span):
            cells[key] = "FAIL"
        elif landed:
            cells.setdefault(key, "PASS")
    if trace.failure and isinstance(last := trace.actions[trace.failure.action_index], Restore):
        cells[RECOVERY, last.target, "ready"] = "FAIL"
    rows = (Cell(op, *target, promise, status) for (op, target, promise), status in cells.items())
    return tuple(sorted(rows, key=lambda cell: _RANK[cell.status]))


def _failed(trace: Trace, index: int) -> bool:
    broken = getattr(trace.actions[index], "broken", ())
    return bool(broken or (trace.failure and trace.failure.action_index == index))


def _overlaps(trace: Trace) -> Iterator[tuple[tuple[str, Target, str], bool, range]]:
    """Yield each race and fault in mid-request: its cell, whether it landed, and its actions.

    Those include the reads that follow it.
    """
    actions, operations = trace.actions, trace.config.operations
    if not any(getattr(action, "client", 0) for action in actions):
        return
    for episode in episodes(trace.steps):
        inside = actions[episode.start : episode.stop]
        sends = [a for a in inside if isinstance(a, Send) and a.client]
        if not sends:
            continue
        end = episode.stop
        while end < len(actions) and isinstance(after := actions[end], Send):
            if after.client or not (after.broken or operations[after.name].safe):
                break
            end += 1
        landed = all(a.landed for a in inside if isinstance(a, Hold | Restore))
        fault = next((a.target for a in inside if isinstance(a, Inject)), None)
        point = next((a.name.removeprefix("hold ") for a in inside if isinstance(a, Hold)), "")
        if not fault and len(sends) == 1 and isinstance(hold := inside[0], Hold):
            fault = Target("link_drop_reply", hold.link)
        if fault:
            key = sends[0].name, fault, f"at {point}" if point else "in mid-request"
        else:
            key = sends[0].name, Target(RACE, sends[-1].name), "held" if point else "at once"
        yield key, landed, range(episode.start, end)


def masked_reads(trace: Trace) -> dict[int, str]:
    """Return the reads that would pass even if the write before them were lost, with that write."""
    restated, masked = trace.config.workload.restated, {}
    if restated:
        idle: dict[str, str] = {}
        for index, action in enumerate(trace.actions):
            if isinstance(action, Start):
                idle.clear()
            elif isinstance(action, Send):
                if action.name in idle:
                    masked[index] = idle[action.name]
                for read in restated.get(action.name, ()):
                    if action.unchanged:
                        idle[read] = action.name
                    elif action.status and action.status < 400:
                        idle.pop(read, None)
    return masked


def recoveries(trace: Trace) -> tuple[Recovery, ...]:
    """Return the time to recover from each fault that reached a service or a link."""
    failed = trace.failure.action_index if trace.failure else None
    times = defaultdict(list)
    for index, action in enumerate(trace.actions):
        measured = isinstance(action, Restore) and action.landed and action.probe
        if isinstance(action, Restore) and measured and action.service and index != failed:
            times[action.fault, action.service].append(action.seconds)
    return tuple(
        Recovery(*target, len(seconds), round(median(seconds), 4), max(seconds))
        for target, seconds in times.items()
    )
