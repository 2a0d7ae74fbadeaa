"""From what one or more explorations saw to the one result."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

from ..core.events import Event
from ..core.files import shown_path
from ..report.verdict import Status
from .check.soundness import why_unsound
from .history.saving import save_trace
from .history.trace import Trace, joined
from .mutations import mutate
from .perform.harness import Harness
from .results.types import ExploreResult, Found, Severity


class Explored(NamedTuple):
    """What came of a plan, or of one share of it.

    Attributes:
        parts: The trace of each stack.
        found: Each finding, with the part that it was made of.
        problem: Why the last failure is no finding, if it is none.
    """

    parts: list[Trace]
    found: list[tuple[Found, Trace]]
    problem: str
    finished: bool
    seconds: dict[str, float]


def conclude(harness: Harness, shares: Sequence[Explored]) -> ExploreResult:
    config = harness.config
    folder, seconds = config.folder / config.trace_dir, defaultdict[str, float](float)
    for share in shares:
        for phase, spent in share.seconds.items():
            seconds[phase] = max(seconds[phase], spent)
    problem = next((share.problem for share in shares if share.problem), "")
    parts = [
        part for share in sorted(shares, key=lambda s: bool(s.problem)) for part in share.parts
    ]
    found = _distinct(shares, config.keep_going)
    news = [pair for pair in found if not pair[0].accepted]
    whole = _whole(parts, news[0] if news else None, problem)
    path = save_trace(whole, folder)
    findings = tuple(_saved(each, folder) for each, _ in found)

    notes = [f"The run ended early: {problem}."] if problem and news else []
    if path is None or path.parent != folder:
        notes.append(f"{shown_path(folder)} could not be written to.")
    seen = {id for each in findings for id in (each.id, each.trace.finding_id)}
    gone = [known.id for known in config.accept if known.id not in seen]
    if gone and all(share.finished for share in shares):
        notes.append(f"Accepted, but not seen in this run: {', '.join(gone)}.")
    reason = "" if news else problem or why_unsound(whole)
    status: Status = "failed" if news else "error" if reason else "passed"
    mutations, times = None, {phase: round(spent, 2) for phase, spent in seconds.items()}
    if status == "passed" and config.workload_mutations:
        harness.emit(Event("mutate", "replaying the unchanged workload as a control"))
        began = time.monotonic()
        sample = max(parts, key=lambda part: (not part.failure, part.faults))
        mutations = mutate(harness, sample, config.workload_mutations)
        times["mutating"] = round(time.monotonic() - began, 2)
        if mutations.problem:
            status = "error"
            reason = f"the run passed, but its replay as a control did not: {mutations.problem}"
    first = findings[0] if news else None
    return ExploreResult(
        status=status,
        trace=first.trace if first else whole,
        trace_path=first.trace_path if first else path,
        exploration=whole,
        exploration_path=path,
        findings=findings,
        reason=reason,
        replay=first.replay if first else None,
        mutations=mutations,
        notes=(*(first.notes if first else ()), *notes),
        seconds=times,
    )


def _distinct(shares: Sequence[Explored], keep_going: bool) -> list[tuple[Found, Trace]]:
    """Return each finding once: the worst first, and the accepted last."""
    by_id = {pair[0].id: pair for share in reversed(shares) for pair in share.found}
    order = get_args(Severity)
    found = sorted(by_id.values(), key=lambda pair: (order.index(pair[0].severity), pair[0].cause))
    news = [pair for pair in found if not pair[0].accepted]
    return [*(news if keep_going else news[:1]), *(pair for pair in found if pair[0].accepted)]


def _whole(parts: list[Trace], worst: tuple[Found, Trace] | None, problem: str) -> Trace:
    if worst:
        found, part = worst
        # One that was not shrunk is the same run, now with its replay count.
        lead = found.trace if found.trace.purpose == "exploration" else part
        return joined([lead if each is part else each for each in parts], lead)
    whole = joined(parts)
    if whole.failure and not problem:  # It was accepted.
        return replace(whole, failure=None, healing=None, logs={}, log_times={}, excerpt="")
    return whole


def _saved(found: Found, folder: Path) -> Found:
    path = save_trace(found.trace, folder)
    replay = None if found.replay is None else replace(found.replay, trace_path=path)
    return replace(found, trace_path=path, replay=replay)
