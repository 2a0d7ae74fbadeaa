"""Looking for the smallest change that protects production, and for the drills that a gate lacks.

Edits are tried by size. When a breaker first trips does not depend on how it recovers, so edits
to the tripping rule are screened first, on a run cut short at the trip's deadline. Only those that
pass are combined with waits and probes.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from operator import attrgetter

from ..core.events import Event, OnEvent
from .advice import Fix, MissingDrill, Search, SettingChange
from .limits import Limits
from .machine import FAILED, SLOW, Breaker
from .run import simulate
from .settings import BreakerConfig, Outage, Traffic
from .simulation import begin, fate
from .space import RECOVERY_SETTINGS, Edit, Space, count_of_size, edits_of_size
from .values import millis, plural

_FIXES_WANTED = 3
_BATCH_CALLS = 40_000
_BATCHES_AHEAD = 32
_OTHER_RULE = {rule: Edit(0, (("probe_at_boundary", not rule),)) for rule in (False, True)}
_distance = attrgetter("distance")


@dataclass(frozen=True)
class Problem:
    """All that a worker needs. Its methods are sent to the executor."""

    config: BreakerConfig
    traffic: Traffic
    limits: Limits
    incidents: tuple[Outage, ...]

    def trip_in_time(self, edits: Sequence[Edit]) -> list[bool]:
        configs = (edit.apply(self.config) for edit in edits)
        return [all(self._trips(config, each) for each in self.incidents) for config in configs]

    def protect(self, edits: Sequence[Edit]) -> list[bool]:
        return [self.margin(edit.apply(self.config)) is not None for edit in edits]

    def margin(self, config: BreakerConfig) -> float | None:
        """Return the least time to spare under either tie rule, or None if a limit is not met."""
        margins = []
        for ruled in config, _OTHER_RULE[config.probe_at_boundary].apply(config):
            for incident in self.incidents:
                checks = self.limits.checks(simulate(ruled, self.traffic, incident))
                if any(check.result != "met" for check in checks):
                    return None
                margins += [check.margin or 0.0 for check in checks]
        return min(margins)

    def _trips(self, config: BreakerConfig, incident: Outage) -> bool:
        breaker = Breaker(config)
        # One past the deadline, since a call that takes no time may arrive and end on it.
        until = millis(incident.start + self.limits.trip_within) + 1
        begin(breaker, self.traffic, incident).advance(min(until, millis(self.traffic.duration)))
        return bool(breaker.changes) and millis(incident.start) <= breaker.changes[0].at < until

    def behaviour(self, edit: Edit) -> Hashable | None:
        """Return what matters of an edit in these incidents, or None if it cannot be a fix."""
        config = edit.apply(self.config)
        healthy, *faulty = (fate(config, self.traffic, each) for each in (None, *self.incidents))
        if healthy.harmful or not all(each.harmful for each in faulty):
            return None
        if config.consecutive_failures and config.slow_call_threshold is not None:
            return None
        marks = tuple(each.mark for each in faulty)
        moot = {"records", "ignores", "slow_call_threshold"}
        for bit, rate in (FAILED, "failure_rate"), (SLOW, "slow_call_rate"):
            if not any(mark & bit for mark in marks):
                moot.add(rate)
        return healthy.mark, marks, tuple(pair for pair in edit.pairs if pair[0] not in moot)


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
        self.tried = 0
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
            tripping.append(list(self._passing(self.problem.trip_in_time, novel, size)))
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

    def _passing(
        self, test: Callable[[Sequence[Edit]], list[bool]], edits: list[Edit], size: int
    ) -> Iterator[Edit]:
        """Yield the edits that pass, in order, so that the executor cannot change the answer."""
        affordable = edits[: self.budget - self.tried]
        batches = [affordable[i : i + self._batch] for i in range(0, len(affordable), self._batch)]
        total = self.tried + len(affordable)
        for batch, results in zip(batches, self._map(test, batches), strict=True):
            self.tried += len(batch)
            self.on_event(Event("search", f"changing {plural(size, 'setting')}", self.tried, total))
            yield from (edit for edit, passed in zip(batch, results, strict=True) if passed)
        self._afford(len(edits) - len(affordable))

    def _map(
        self, test: Callable[[Sequence[Edit]], list[bool]], batches: Iterable[list[Edit]]
    ) -> Iterator[list[bool]]:
        if self.executor is None:
            yield from map(test, batches)
            return
        ahead: deque[Future[list[bool]]] = deque()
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
    runs = tuple(simulate(problem.config, problem.traffic, each) for each in problem.incidents)
    return Search(problem.limits, runs, fixes, missing, searcher.tried, exhausted)


def _changes(config: BreakerConfig, edit: Edit) -> tuple[SettingChange, ...]:
    changed = edit.apply(config)
    pairs = ((name, getattr(config, name), getattr(changed, name)) for name in dict(edit.pairs))
    return tuple(SettingChange(name, old, new) for name, old, new in pairs if old != new)


def _fix(problem: Problem, drills: Sequence[Outage], edit: Edit) -> Fix:
    config = edit.apply(problem.config)
    results = (problem.limits.as_drill(simulate(config, problem.traffic, each)) for each in drills)
    passes = all(result == "met" for result in results)
    return Fix(config, _changes(problem.config, edit), problem.margin(config) or 0.0, passes)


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
    limits, traffic = problem.limits, problem.traffic
    strict = replace(limits, assertions="trips_and_recovers")
    escapes: list[tuple[Edit, list[Outage]]] = []
    missing: list[MissingDrill] = []
    for edit in nearby:
        config = edit.apply(problem.config)
        runs = [simulate(config, traffic, drill) for drill in drills]
        if any(limits.as_drill(run) != "met" for run in runs):
            continue
        failed = [
            run
            for run in (simulate(config, traffic, incident) for incident in problem.incidents)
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
