"""One exploration, over as many fresh stacks as its findings take."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..core.errors import OrdealError
from ..core.events import Event
from ..core.files import shown_path
from .attempts import LINGER_SECONDS, is_about_time
from .check.soundness import never_succeeded
from .conclusion import Explored
from .findings import confirm, found_in, why_not_repeatable
from .history.actions import Send
from .history.run import Run
from .history.saving import save_trace
from .history.steps import Start
from .history.trace import Trace, joined
from .history.v2 import Ending
from .perform.driver import Options, TooEarly
from .perform.harness import Harness
from .plan.planner import Plan
from .plan.queue import Seat
from .results.causes import cause_id
from .results.types import Found


class Exploration:
    def __init__(self, harness: Harness, share: tuple[int, int] = (0, 1)) -> None:
        self._harness, self._config, self._share = harness, harness.config, share
        self._folder = self._config.folder / self._config.trace_dir
        self._accepted = {known.id: known.reason for known in self._config.accept}
        self._start, self._waited_for, self._dropped = Start(), set[str](), set[str]()
        self._plan = self._new_plan()
        self._runs: dict[int, Run] = {}
        self._width = harness.pool.size
        self._parts: list[Trace] = []
        # Each finding by its id, with the stack's trace that it was made of.
        self._found: dict[str, tuple[Found, Trace]] = {}
        self._seen: set[str] = set()
        self._seconds: dict[str, float] = defaultdict(float)

    def run(self) -> Explored:
        try:
            problem = self._explore()
            found = list(self._found.values())
            return Explored(self._parts, found, problem, self._plan.finished, dict(self._seconds))
        except (OrdealError, KeyboardInterrupt) as error:
            self._save_so_far(error)
            raise

    def _new_plan(self) -> Plan:
        return Plan(self._config, self._harness.emit, self._start, self._dropped, self._share)

    def _explore(self) -> str:
        """Go through the plan. Return why its last failure is no finding, if it is none."""
        while not self._plan.finished:
            with self._timing("exploring"):
                traces = self._next_stacks()
            alone = self._width == 1 or self._harness.pool.count == 1
            self._parts += (trace for trace in traces if not trace.failure)
            for trace in (trace for trace in traces if trace.failure):
                self._parts.append(trace)
                with self._timing("confirming"):
                    problem = never_succeeded(joined(self._parts))
                    if problem := problem or self._take_note(trace, alone=alone):
                        return problem
                news = any(not found.accepted for found, _ in self._found.values())
                if news and not self._config.keep_going:
                    return ""
        return ""

    def _next_stacks(self) -> list[Trace]:
        """Work on the plan until a stack fails. Return each stack's trace, in the plan's order."""
        plan, harness = self._plan, self._harness
        plan.resume()
        self._runs = {}
        seats = [Seat(number) for number in range(min(self._width, harness.pool.size))]
        for early in filter(None, harness.each_needed(self._work, seats, plan.can_do_without)):
            if early.operation not in self._waited_for:
                self._waited_for.add(early.operation)
                self._start, self._runs = early.start, {}
                self._plan = self._new_plan()
                waits = f"{early.start.rest:g} s more" if early.start.rest else "for its jobs"
                news = f"{early.operation} failed at first and then came right, so each start waits"
                harness.emit(Event("start", f"{news} {waits}", level="note"))
        runs, self._runs = self._runs, {}
        begun = [(seat.place, seat.number, seat) for seat in seats if seat.place is not None]
        return [
            harness.recorder.trace(run, "exploration")
            for _, number, seat in sorted(begun)
            if number in runs and (run := _as_far_as_wanted(runs[number], seat))
        ]

    def _work(self, seat: Seat) -> TooEarly | None:
        config, harness, plan, runs = self._config, self._harness, self._plan, self._runs
        if seat.number and not self._wait_for_turn(plan, seat):
            return None
        # A finding's evidence comes from a replay of its shrunk trace, if there will be one.
        later = config.shrink and config.fresh_volumes
        options = Options(
            linger=LINGER_SECONDS,
            watch="early" if later else "always",
            unwanted=lambda: seat.dismissed,
            on_failure=partial(plan.stop_after, seat),
        )
        run = runs[seat.number] = harness.new_run(options)
        try:
            harness.play(run, plan.steps(run.history, seat), options)
        except TooEarly as early:
            return early
        if run.failure and later and self._width > 1:
            harness.pool.expect(1)  # For shrinking, while the others finish.
        return None

    def _wait_for_turn(self, plan: Plan, seat: Seat) -> bool:
        """Wait until one more stack would be of use, and say whether that time came."""
        harness, prepared = self._harness, seat.number > 1
        while not plan.can_do_without(seat):
            if plan.is_worth_sharing:
                if not plan.is_opening:
                    return seat.number < harness.pool.size
                if not prepared:  # It will serve either the plan or an early finding.
                    harness.pool.expect(1)
                    prepared = True
            harness.pause()
        return False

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
            failing = trace.actions[trace.failure.action_index]
            if not came_back and isinstance(failing, Send) and failing.error == "timeout":
                return (
                    f"{failing.name} was once not answered in time, and that came back in no "
                    "replay. If the machine is busy, raise request_timeout"
                )
        reason = self._accepted.get(found.id) or self._accepted.get(found.trace.finding_id)
        self._seen.add(found.id)
        self._found.setdefault(found.id, (replace(found, accepted=reason), trace))
        if not found.cause:  # It needs no fault, so it would end every stack.
            self._dropped.add(found.failure.action_name)
            self._plan = self._new_plan()
        return ""

    def _save_so_far(self, error: BaseException) -> None:
        parts = list(self._parts)
        for run in [run for run in self._runs.values() if run.history.entries]:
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


def _as_far_as_wanted(run: Run, seat: Seat) -> Run | None:
    """Leave out the trial that a dismissed stack was in. It may still be winding up."""
    if not seat.dismissed:
        return run
    shown = [(step.id, step) for step in run.history.steps[: seat.settled]]
    return Run(run.history, excused=dict(run.excused), shown=shown) if shown else None
