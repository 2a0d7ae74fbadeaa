"""One exploration, over as many fresh stacks as its findings take."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args

from ..core.errors import OrdealError
from ..core.events import Event
from ..core.files import shown_path
from ..report.verdict import Status
from .attempts import LINGER_SECONDS, is_about_time
from .check.soundness import never_succeeded, why_unsound
from .findings import confirm, found_in, why_not_repeatable
from .history.run import Run
from .history.saving import save_trace
from .history.steps import Start
from .history.trace import Trace, joined
from .history.v2 import Ending
from .mutations import mutate
from .perform.driver import Options, TooEarly
from .perform.harness import Harness
from .plan.planner import Plan
from .results.causes import cause_id
from .results.types import ExploreResult, Found, Severity


class Exploration:
    def __init__(self, harness: Harness) -> None:
        self._harness, self._config = harness, harness.config
        self._folder = self._config.folder / self._config.trace_dir
        self._accepted = {known.id: known.reason for known in self._config.accept}
        self._start, self._waited_for, self._dropped = Start(), set[str](), set[str]()
        self._plan = self._new_plan()
        self._runs: list[Run] = []
        self._width = harness.pool.size
        self._parts: list[Trace] = []
        # Each finding by its id, with the stack's trace that it was made of.
        self._found: dict[str, tuple[Found, Trace]] = {}
        self._seen: set[str] = set()
        self._seconds: dict[str, float] = defaultdict(float)

    def run(self) -> ExploreResult:
        try:
            problem = self._explore()
            return self._result(problem)
        except (OrdealError, KeyboardInterrupt) as error:
            self._save_so_far(error)
            raise

    def _new_plan(self) -> Plan:
        return Plan(self._config, self._harness.emit, self._start, self._dropped)

    def _explore(self) -> str:
        """Go through the plan. Return why its last failure is no finding, if it is none."""
        while not self._plan.finished:
            with self._timing("exploring"):
                traces = self._next_stacks()
            self._parts += (trace for trace in traces if not trace.failure)
            for trace in (trace for trace in traces if trace.failure):
                self._parts.append(trace)
                with self._timing("confirming"):
                    problem = never_succeeded(joined(self._parts))
                    if problem := problem or self._take_note(trace, alone=len(traces) == 1):
                        return problem
                if not self._config.keep_going and self._new_findings():
                    return ""
        return ""

    def _next_stacks(self) -> list[Trace]:
        """Work on the plan until a stack fails. Return each stack's trace, in the plan's order."""
        plan, harness = self._plan, self._harness
        plan.resume()
        self._runs = []
        width = min(self._width, harness.pool.size)
        for early in filter(None, harness.each(self._work, range(width))):
            if early.operation not in self._waited_for:
                self._waited_for.add(early.operation)
                self._start, self._runs = early.start, []
                self._plan = self._new_plan()
                waits = f"{early.start.rest:g} s more" if early.start.rest else "for its jobs"
                news = f"{early.operation} failed at first and then came right, so each start waits"
                harness.emit(Event("start", f"{news} {waits}", level="note"))
        runs, self._runs = sorted(self._runs, key=lambda run: plan.place(run.history)), []
        return [harness.recorder.trace(run, "exploration") for run in runs]

    def _work(self, worker: int) -> TooEarly | None:
        config, harness, plan = self._config, self._harness, self._plan
        if worker and not (plan.wants_another_stack() and worker < harness.pool.size):
            return None
        # A finding's evidence comes from a replay of its shrunk trace, if there will be one.
        later = config.shrink and config.fresh_volumes
        options = Options(linger=LINGER_SECONDS, watch="early" if later else "always")
        self._runs.append(run := harness.new_run(options))
        try:
            harness.play(run, plan.steps(run.history), options)
        except TooEarly as early:
            return early
        finally:
            plan.pause()
        return None

    def _take_note(self, trace: Trace, *, alone: bool) -> str:
        """Make a finding of a failure, unless it is one that has been seen, or is none at all."""
        assert trace.failure
        if (sight := cause_id(trace)) in self._seen:
            return ""
        self._seen.add(sight)
        if sight in self._accepted:
            found = found_in(trace)
        elif problem := why_not_repeatable(self._harness, trace):
            return problem
        else:
            self._harness.emit(Event("explore", f"found: {trace.failure.message}", level="note"))
            found = confirm(self._harness, trace)
            came_back = found.replay is not None and found.replay.reproduced
            if not (alone or came_back) and is_about_time(trace):
                # Our own load may never cause a finding, so begin again with one stack.
                self._seen.remove(sight)
                self._parts.pop()
                self._width, self._plan = 1, self._new_plan()
                return ""
        reason = self._accepted.get(found.id) or self._accepted.get(found.trace.finding_id)
        self._seen.add(found.id)
        self._found.setdefault(found.id, (replace(found, accepted=reason), trace))
        if not found.cause:  # It needs no fault, so it would end every stack.
            self._dropped.add(found.failure.action_name)
            self._plan = self._new_plan()
        return ""

    def _new_findings(self) -> list[tuple[Found, Trace]]:
        return [pair for pair in self._sorted() if not pair[0].accepted]

    def _sorted(self) -> list[tuple[Found, Trace]]:
        order = get_args(Severity)
        return sorted(
            self._found.values(),
            key=lambda pair: (bool(pair[0].accepted), order.index(pair[0].severity), pair[0].cause),
        )

    def _result(self, problem: str) -> ExploreResult:
        news = self._new_findings()
        notes = [f"The run ended early: {problem}."] if problem and news else []
        if news:
            worst, lead = news[0]
            if worst.trace.purpose == "exploration":  # The same run, now with its replay count.
                self._parts[next(i for i, p in enumerate(self._parts) if p is lead)] = lead = (
                    worst.trace
                )
            whole = joined(self._parts, lead)
        else:
            whole = joined(self._parts)
            if whole.failure and not problem:
                whole = replace(
                    whole, failure=None, healing=None, logs={}, log_times={}, excerpt=""
                )
        path = save_trace(whole, self._folder)
        findings = tuple(self._saved(found) for found, _ in self._sorted())
        if path is None or path.parent != self._folder:
            notes.append(f"{shown_path(self._folder)} could not be written to.")
        known = {id for found in findings for id in (found.id, found.trace.finding_id)}
        if self._plan.finished and (gone := [id for id in self._accepted if id not in known]):
            notes.append(f"Accepted, but not seen in this run: {', '.join(gone)}.")
        reason = "" if news else problem or why_unsound(whole)
        status: Status = "failed" if news else "error" if reason else "passed"
        mutations = None
        if status == "passed" and self._config.workload_mutations:
            self._harness.emit(Event("mutate", "replaying the unchanged workload as a control"))
            clean = [part for part in self._parts if not part.failure]
            with self._timing("mutating"):
                sample = max(clean or self._parts, key=lambda part: part.faults)
                mutations = mutate(self._harness, sample, self._config.workload_mutations)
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
            seconds={phase: round(seconds, 2) for phase, seconds in self._seconds.items()},
        )

    def _saved(self, found: Found) -> Found:
        path = save_trace(found.trace, self._folder)
        replay = None if found.replay is None else replace(found.replay, trace_path=path)
        return replace(found, trace_path=path, replay=replay)

    def _save_so_far(self, error: BaseException) -> None:
        parts = list(self._parts)
        for run in (run for run in self._runs if run.history.entries):
            run.failure = None  # It was not confirmed to be the service's doing.
            ending: Ending = "interrupted" if isinstance(error, KeyboardInterrupt) else "error"
            parts.append(self._harness.recorder.trace(run, "exploration", ending, str(error)))
        path: Path | None = save_trace(joined(parts), self._folder) if parts else None
        if path:
            error.add_note(f"The trace so far is in {shown_path(path)}")
            if isinstance(error, OrdealError):
                error.trace = shown_path(path)

    @contextmanager
    def _timing(self, phase: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._seconds[phase] += time.monotonic() - began
