"""Choosing the log lines that bear on a failure."""

import re
from collections.abc import Sequence

from ..history.entries import Casualty, History
from ..history.steps import Inject
from ..topology import TimedLogs, Topology

_LAST_LINES = 15
_SEARCHED_LINES = 600
_ERROR_LINES = 6
_MOST_SERVICES = 4
_ERROR = re.compile(r"^\s*[\w.$]*(Error|Exception)\b|\b(ERROR|FATAL|CRITICAL|PANIC|panic:)")

Lines = Sequence[tuple[float | None, str]]


def bearing_logs(stack: Topology, history: History, wall_origin: float) -> dict[str, Lines]:
    """Return lines from a service that died, the entry, the one disrupted, and then the others."""
    dead = history.casualty.value if history.casualty else None
    faulted = (
        step.do.target.service for step in reversed(history.steps) if type(step.do) is Inject
    )
    running = [unit.service for unit in history.units]
    names = [dead.service] if isinstance(dead, Casualty) else []
    names += (name for name in (history.facts.entry, next(faulted, None)) if name in running)
    chosen = list(dict.fromkeys(filter(None, (*names, *running))))[:_MOST_SERVICES]
    return {name: excerpt(stack, name, wall_origin) for name in chosen}


def excerpt(stack: Topology, service: str, wall_origin: float) -> Lines:
    """Return the last lines, after the last exception if that has scrolled out of them."""
    lines: Lines
    if isinstance(stack, TimedLogs):
        lines = [
            (at - wall_origin, text) for at, text in stack.timed_logs(service, _SEARCHED_LINES)
        ]
    else:
        lines = [(None, text) for text in stack.logs(service, _SEARCHED_LINES)]
    first = max(len(lines) - _LAST_LINES, 0)
    errors = [index for index, (_, text) in enumerate(lines) if _ERROR.search(text)]
    if not errors or errors[-1] >= first:
        return lines[first:]
    start = max(errors[-1] - _ERROR_LINES // 2, 0)
    end = min(start + _ERROR_LINES, first)
    gap = [(lines[end][0], "...")] if end < first else []
    return [*lines[start:end], *gap, *lines[first:]]
