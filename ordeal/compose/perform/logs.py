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
_SLACK_SECONDS = 0.1
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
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
    ready = history.ended[0].at - _SLACK_SECONDS
    logs = {name: excerpt(stack, name, wall_origin) for name in chosen}
    # What a service printed while the stack was starting seldom bears on a later failure.
    return {
        name: [(at, t) for at, t in lines if at is None or at >= ready]
        for name, lines in logs.items()
    }


def excerpt(stack: Topology, service: str, wall_origin: float) -> Lines:
    """Return the last lines, after the last exception if that has scrolled out of them."""
    lines: Lines
    if isinstance(stack, TimedLogs):
        lines = [
            (at - wall_origin, text) for at, text in stack.timed_logs(service, _SEARCHED_LINES)
        ]
    else:
        lines = [(None, text) for text in stack.logs(service, _SEARCHED_LINES)]
    lines = [(at, _COLOUR.sub("", text)) for at, text in lines]
    first = max(len(lines) - _LAST_LINES, 0)
    errors, in_traceback = [], False
    for index, (_, text) in enumerate(lines):
        ends_traceback = in_traceback and not text[:1].isspace()
        if ends_traceback or _ERROR.search(text):
            errors.append(index)
        in_traceback = "Traceback (most recent" in text or (in_traceback and not ends_traceback)
    if not errors or errors[-1] >= first:
        return lines[first:]
    start = max(errors[-1] - _ERROR_LINES // 2, 0)
    end = min(start + _ERROR_LINES, first)
    gap = [(lines[end][0], "...")] if end < first else []
    return [*lines[start:end], *gap, *lines[first:]]
