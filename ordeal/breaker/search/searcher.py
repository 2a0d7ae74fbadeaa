"""Looking for the smallest change that protects production, and for the drills that a gate lacks.

Edits are tried by size. When a breaker first trips does not depend on how it recovers, so edits
to the tripping rule are screened first, on a run cut short at the trip's deadline and on what
must be tolerated. Only those that pass are combined with waits and probes.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Literal

from ...core.events import Event, OnEvent
from ...report.words import count
from ..config.breaker import BreakerConfig
from ..config.outage import Outage
from ..config.traffic import Traffic
from ..config.values import millis
from ..gate.limits import Limits, as_tolerated
from ..gate.trials import other_tie_rule, seeded, tolerated_runs, worst_run, worst_tolerated
from ..simulate.blips import smallest_blip
from ..simulate.fates import fate, is_foregone
from ..simulate.figures import begin, first_opening
from ..simulate.run import Run, simulate
from ..simulate.windows import FAILED, SLOW
from .advice import Fix, MissingDrill, Search, SettingChange
from .space import RECOVERY_SETTINGS, Edit, Space, count_of_size, edits_of_size

# "touchy": it trips in time, but also when it must not.
Finding = Literal["good", "bad", "touchy"]
Test = Callable[[Sequence[Edit]], list[Finding]]

_FIXES_WANTED = 3
_BATCH_CALLS = 40_000
_BATCHES_AHEAD = 32
_distance = attrgetter("distance")


@dataclass(frozen=True)
class Problem:
    """All that a worker needs. Its methods are sent to the executor."""

    config: BreakerConfig
    traffic: Traffic
    limits: Limits
    incidents: tuple[Outage, ...]
    tolerate: tuple[Outage, ...]

    def screen(self, edits: Sequence[Edit]) -> list[Finding]:
        return [self._screen(edit.apply(self.config)) for edit in edits]

    def _screen(self, config: BreakerConfig) -> Finding:
        if not all(self._trips(config, incident) for incident in self.incidents):
            return "bad"
        return "good" if self._tolerates(config) else "touchy"

    def protect(self, edits: Sequence[Edit]) -> list[Finding]:
        configs = (edit.apply(self.config) for edit in edits)
        return [
            "good" if self.margin(config) is not None and self._tolerates(config) else "bad"
            for config in configs
        ]

    def margin(self, config: BreakerConfig) -> float | None:
        """Return the least time to spare under either tie rule, or None if a limit is not met."""
        margins = []
        for ruled in config, other_tie_rule(config):
            for incident in self.incidents:
                for traffic in seeded(ruled, self.traffic, incident):
                    checks = self.limits.checks(simulate(ruled, traffic, incident))
                    if any(check.result != "met" for check in checks):
                        return None
                    margins += [check.margin or 0.0 for check in checks]
        return min(margins)

    def run(self, config: BreakerConfig, outage: Outage) -> Run:
        return worst_run(self.limits, config, self.traffic, outage)

    def _tolerates(self, config: BreakerConfig) -> bool:
        for outage in self.tolerate:
            results = set()
            for run in tolerated_runs(config, self.traffic, outage):
                results.add(as_tolerated(run))
                if "missed" in results:
                    break
            if "missed" in results or "met" not in results:
                return False
        return True

    def _trips(self, config: BreakerConfig, incident: Outage) -> bool:
        # One past the deadline, since a call that takes no time may arrive and end on it.
        until = millis(incident.start + self.limits.trip_within) + 1
        for traffic in seeded(config, self.traffic, incident):
            simulation = begin(config, traffic, incident)
            simulation.advance(min(until, millis(traffic.duration)))
            trip = first_opening(simulation.breaker.changes)
            if trip is None or not millis(incident.start) <= trip.at < until:
                return False
        return True

    def behaviour(self, edit: Edit) -> Hashable | None:
        """Return what matters of an edit in these outages, or None if it cannot be a fix."""
        config, outages = edit.apply(self.config), (None, *self.incidents, *self.tolerate)
        if config.failures_needed and config.slow_call_threshold is not None:
            return None
        if config.consecutive_failures and config.failure_count:
            return None
        # Between its fastest and its slowest call lies all that such calls can meet.
        spans = [[fate(config, self.traffic, each, at) for at in self._ends] for each in outages]
        marks = tuple(each.mark for span in spans for each in span)
        moot = {"records", "ignores"}
        if self._foregone:
            moot.add("slow_call_threshold")
            healthy, *faulty = (span[0] for span in spans[: 1 + len(self.incidents)])
            if healthy.harmful or not all(each.harmful for each in faulty):
                return None
        elif self.traffic.limited or self.traffic.retry_inside:
            return edit.pairs
        for bit, rate in (FAILED, "failure_rate"), (SLOW, "slow_call_rate"):
            if not any(mark & bit for mark in marks):
                moot.add(rate)
        return marks, tuple(pair for pair in edit.pairs if pair[0] not in moot)

    @cached_property
    def _foregone(self) -> bool:
        outages = None, *self.incidents, *self.tolerate
        return all(is_foregone(self.traffic, each) for each in outages)

    @property
    def _ends(self) -> tuple[int, ...]:
        return (0,) if self._foregone else (0, 100)


class _OutOfBudget(Exception):
    pass


class _Searcher:
    def __init__(
        self, problem: Problem, budget: int, executor: Executor | None, on_event: OnEvent
    ) -> None:
        self.problem, self.budget, self.executor, self.on_event = (
            problem,
            budget,
            executor,
            on_event,
        )
        self.tried = self.touchy = 0
        self.found: list[Edit] = []
        calls = len(problem.traffic.ticks) * len(problem.incidents)
        self._batch = min(200, max(4, _BATCH_CALLS // calls))

    def look(self, space: Space) -> None:
        trip = {name: edits for name, edits in space.items() if name not in RECOVERY_SETTINGS}
        recovery = {name: edits for name, edits in space.items() if name in RECOVERY_SETTINGS}
        tripping: list[list[Edit]] = []
        seen: set[Hashable | None] = {None}
        for size in range(len(space) + 1):
            self._afford(count_of_size(trip, size) // 10)  # Even listing them takes time.
            novel = []
            for edit in sorted(edits_of_size(trip, size), key=_distance):
                if (behaviour := self.problem.behaviour(edit)) not in seen:
                    seen.add(behaviour)
                    novel.append(edit)
            tripping.append(list(self._passing(self.problem.screen, novel, size)))
            splits = [(firsts, size - used) for used, firsts in enumerate(tripping) if firsts]
            self._afford(sum(len(a) * count_of_size(recovery, b) for a, b in splits) // 10)
            whole = [
                first.then(second)
                for firsts, rest in splits
                for second in edits_of_size(recovery, rest)
                for first in firsts
            ]
            for edit in self._passing(self.problem.protect, sorted(whole, key=_distance), size):
                names = dict(edit.pairs).keys()
                if all(dict(other.pairs).keys() != names for other in self.found):
                    self.found.append(edit)
                if len(self.found) == _FIXES_WANTED:
                    break
            if self.found:
                return

    def _afford(self, settings: int) -> None:
        if self.tried + settings > self.budget:
            raise _OutOfBudget

    def _passing(self, test: Test, edits: list[Edit], size: int) -> Iterator[Edit]:
        """Yield the edits that pass, in order, so that the executor cannot change the answer."""
        affordable = edits[: self.budget - self.tried]
        batches = [affordable[i : i + self._batch] for i in range(0, len(affordable), self._batch)]
        total = self.tried + len(affordable)
        for batch, results in zip(batches, self._map(test, batches), strict=True):
            self.tried += len(batch)
            self.on_event(Event("search", f"changing {count(size, 'setting')}", self.tried, total))
            self.touchy += results.count("touchy")
            yield from (edit for edit, found in zip(batch, results, strict=True) if found == "good")
        self._afford(len(edits) - len(affordable))

    def _map(self, test: Test, batches: Iterable[list[Edit]]) -> Iterator[list[Finding]]:
        if self.executor is None:
            yield from map(test, batches)
            return
        ahead: deque[Future[list[Finding]]] = deque()
        try:
            for batch in batches:
                ahead.append(self.executor.submit(test, batch))
                if len(ahead) == _BATCHES_AHEAD:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            for future in ahead:
                future.cancel()


def search(
    problem: Problem,
    drills: Sequence[Outage],
    space: Space,
    budget: int,
    executor: Executor | None,
    on_event: OnEvent,
) -> Search:
    searcher, exhausted = _Searcher(problem, budget, executor, on_event), True
    try:
        searcher.look(space)
    except _OutOfBudget:
        exhausted = False
    fixes = tuple(_fix(problem, drills, edit) for edit in searcher.found)
    nearby = [Edit(0, ())]
    for centre in [Edit(0, ()), *searcher.found[:1]]:
        steps = [*edits_of_size(space, 1), *_slips(centre.apply(problem.config))]
        nearby += [centre.then(step) for step in sorted(steps, key=_distance)]
    missing = _missing_drills(problem, drills, nearby) if drills else ()
    config, traffic = problem.config, problem.traffic
    runs = tuple(problem.run(config, each) for each in problem.incidents)
    tolerated = tuple(worst_tolerated(config, traffic, each) for each in problem.tolerate)
    figures = searcher.tried, exhausted, tolerated, searcher.touchy
    return Search(problem.limits, runs, fixes, missing, *figures)


def _changes(config: BreakerConfig, edit: Edit) -> tuple[SettingChange, ...]:
    changed = edit.apply(config)
    pairs = ((name, getattr(config, name), getattr(changed, name)) for name in dict(edit.pairs))
    return tuple(SettingChange(name, old, new) for name, old, new in pairs if old != new)


def _fix(problem: Problem, drills: Sequence[Outage], edit: Edit) -> Fix:
    config = edit.apply(problem.config)
    results = (problem.limits.as_drill(problem.run(config, each)) for each in drills)
    passes = all(result == "met" for result in results)
    first = problem.incidents[0]
    blip = smallest_blip(config, problem.traffic, first.start, first.end - first.start)
    return Fix(config, _changes(problem.config, edit), problem.margin(config) or 0.0, passes, blip)


def _slips(config: BreakerConfig) -> Iterator[Edit]:
    """Yield edits that no search would offer, but that a gate is there to catch."""
    for error in config.records:
        yield Edit(0.5, (("records", tuple(each for each in config.records if each != error)),))
    yield Edit(0.5, (("slow_call_threshold", None),))
    yield Edit(9, (("wait_open", config.wait_open * 20),))


def _missing_drills(
    problem: Problem, drills: Sequence[Outage], nearby: Sequence[Edit]
) -> tuple[MissingDrill, ...]:
    """Find settings that the gate would wrongly pass, then few drills that catch them all."""
    limits = problem.limits
    strict = replace(limits, assertions="trips_and_recovers")
    escapes: list[tuple[Edit, list[Outage]]] = []
    missing: list[MissingDrill] = []
    for edit in nearby:
        config = edit.apply(problem.config)
        runs = [problem.run(config, drill) for drill in drills]
        if any(limits.as_drill(run) != "met" for run in runs):
            continue
        failed = [
            run
            for run in (problem.run(config, incident) for incident in problem.incidents)
            if limits.as_incident(run) == "missed"
        ]
        if not failed:
            continue
        caught_by_drills = any(strict.as_drill(run) == "missed" for run in runs)
        needs_recovery = caught_by_drills or all(limits.as_drill(run) == "met" for run in failed)
        if needs_recovery and not missing:
            missing.append(MissingDrill(None, _changes(problem.config, edit)))
        if not caught_by_drills:
            escapes.append((edit, [run.outage for run in failed]))
    while escapes:
        best = max(problem.incidents, key=lambda each: sum(each in caught for _, caught in escapes))
        example = next(edit for edit, caught in escapes if best in caught)
        missing.append(MissingDrill(best, _changes(problem.config, example)))
        escapes = [(edit, caught) for edit, caught in escapes if best not in caught]
    return tuple(missing)
