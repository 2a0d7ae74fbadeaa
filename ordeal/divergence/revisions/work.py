"""Running the searches and the project's tests side by side, until nothing more can be learnt."""

import os
import time
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from ...core.events import Event, OnEvent
from ..seeds import Calls
from ..values.terms import Term
from .changes import Change
from .checkouts import Checkouts
from .extent import Extent
from .hunks import FileDiff
from .job import Compared, Job, Key, Plan, Task
from .lanes import OVERTIME, Lanes, on_executor
from .ledger import Ledger
from .schedule import Schedule
from .seeded import Seeded

if TYPE_CHECKING:
    from concurrent.futures import Executor

_POLL = 0.1


class Work:
    """Attributes:
    functions, tests: The results so far.
    cut: The functions that were stopped at the deadline.
    """

    def __init__(
        self, job: Job, plan: Plan, extent: Extent, checkouts: Checkouts, on_event: OnEvent
    ) -> None:
        self.job, self.plan, self.extent = job, plan, extent
        self._checkouts, self._on_event = checkouts, on_event
        self._diffs: dict[str, FileDiff] = {}
        self.ledger = Ledger(plan.imported, self._variables())
        self.schedule = Schedule(plan.keys, extent.judged, self.ledger, job)
        self.functions: dict[Key, Compared] = {}
        self.tests: list[Compared] = []
        self.cut: list[Key] = []
        self.notes: list[str] = []
        self._recorded: dict[str, tuple[Term, ...]] = {}

    def diff_of(self, path: str) -> FileDiff:
        if path not in self._diffs:
            self._diffs[path] = FileDiff(self._checkouts.folders, path)
        return self._diffs[path]

    def _variables(self) -> dict[Change, str]:
        """Find the changes that name a variable which only their own side read on import."""
        read = [side.variables for side in self.plan.imported]
        return {
            change: name
            for change in (() if "environment" in self.job.options.ignore else self.extent.judged)
            for side, path, first in [change.place]
            for name in sorted(read[side] - read[1 - side])
            if not change.is_idle or not side
            if name in self.diff_of(path).text(side, first, change.last)
        }

    def run(
        self, lanes: Lanes, jobs: int, executor: "Executor | None", tests: Sequence[str] | None
    ) -> None:
        with ExitStack() as stack:
            seeded = None
            if tests != [] and (changes := self._worth_testing()):
                seeded = stack.enter_context(
                    closing(Seeded(self.job, self._checkouts, tests, changes))
                )
            if executor is not None:
                left = self.job.deadline - time.time()
                tasks = [self.schedule.task(key, left, jobs) for key in self.schedule.unvisited]
                for task, result in on_executor(executor, self.job, tasks, self._on_event):
                    self._note(task, result)
            self._run(lanes, jobs, seeded)

    def _run(self, lanes: Lanes, jobs: int, seeded: Seeded | None) -> None:
        schedule = self.schedule
        while True:
            testing = seeded is not None and seeded.is_running
            width = max(jobs - testing, 1)
            while lanes.busy < width and (next_task := schedule.take(width)):
                lanes.start(next_task._replace(recorded=tuple(self._recorded.items())))
                self._tell(str(next_task.key))
            overdue = time.time() > self.job.deadline + OVERTIME
            if not lanes.busy and (not testing or overdue or schedule.is_over()):
                return
            for task, result in lanes.finished(_POLL) if lanes.busy else ():
                self._note(task, result)
            for news in seeded.news(0 if lanes.busy else _POLL) if seeded else ():
                self._hear(news)
            if schedule.is_over():
                lanes.abandon(lambda task: schedule.is_needless(task.key))

    def _worth_testing(self) -> list[Change]:
        """Return the changes that the tests should aim at. With a target, only those in it."""
        job = self.job
        if job.has_rules:
            self.notes.append("Tests were not run as seeds, since they cannot follow your rules.")
        if job.has_rules or not self.plan.containment:
            return []
        return [
            change
            for change in self.extent.judged
            if not self.ledger.is_settled_by_import(change) and not change.is_idle
            if job.only_reached or job.holds(change.name)
        ]

    def _hear(self, news: Compared | Calls | str | Exception) -> None:
        if isinstance(news, Exception):
            place = traceback.extract_tb(news.__traceback__)[-1]
            self.plan.gaps.append(
                f"The project's tests were not compared, as ordeal failed: {news!r} "
                f"({os.path.basename(place.filename)}:{place.lineno})"
            )
        elif isinstance(news, str):
            self.notes.append(news)
        elif isinstance(news, Calls):
            self._recorded[news.name] = (*self._recorded.get(news.name, ()), *news.calls)
        else:
            self.tests += [news] if news.record else []
            self.ledger.add(news)
            self._tell(news.name)

    def _note(self, task: Task, result: Compared | None) -> None:
        self.schedule.note(task.key, compared=bool(result and result.record))
        if result is None:
            self.cut.append(task.key)
            return
        made = (self.extent.changes.classes.get(home, ()) for home in self.plan.keys[task.key])
        classes = frozenset(place for places in made for place in places)
        if (record := result.record) and classes:
            # Making an object exercises what its class's body has set.
            divergent = record.status == "divergent" and not self._is_accepted(result)
            if divergent and not result.witnessed:
                result = result._replace(witnessed=classes)
            elif record.status == "no_divergence_observed" and record.returned:
                result = result._replace(exercised=result.exercised | classes)
        self.functions[task.key] = result
        self.ledger.add(result, self.schedule.near[task.key])

    def _is_accepted(self, result: Compared) -> bool:
        card = result.record.card if result.record else None
        return card is not None and (result.name, card.artifact_id) in self.job.accepted

    def _tell(self, message: str) -> None:
        changes = self.extent.judged
        done = sum(not self.ledger.mark(change).is_gap for change in changes)
        self._on_event(Event("compare", message, done, len(changes) or None))
