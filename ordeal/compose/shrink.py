"""Cutting a failing trace down to the actions that matter.

Every try costs a reset, so a few likely guesses come first, and delta debugging only tidies up the
first one that works. A candidate is kept if it breaks the same promise in the same way, and passes
once its faults are taken out. Without that control, dropping a write would "reproduce" any loss
of data on correct code.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from .actions import Action, Inject, Restore, Send, subset
from .faults import FAULTS
from .trace import Trace

MAX_TRIES = 80
_IDLE_HOLD_SECONDS = 1.0

Play = Callable[[Sequence[Action]], Trace]


class Shrunk(NamedTuple):
    """The outcome.

    Attributes:
        trace: The shortest run that failed in the same way, or None if none did.
        first_try: It was the first thing tried, so no run was set aside in choosing it.
        finished: False if the budget ran out first.
    """

    trace: Trace | None
    first_try: bool
    finished: bool


class _OutOfBudget(Exception):
    pass


def shrink(trace: Trace, play: Play, seconds: float) -> Shrunk:
    """Shrink a trace that has a failure. `play` runs actions on a fresh stack."""
    return _Shrinker(trace, play, seconds).run()


def _way(trace: Trace) -> object:
    """How a trace fails, apart from where."""
    if (failure := trace.failure) is None:
        return None
    action = trace.actions[failure.action_index]
    status = action.status if isinstance(action, Send) else None
    return failure.kind, failure.message, failure.action_name, status


def _key(actions: Iterable[Action]) -> tuple[object, ...]:
    return tuple(
        (action.name, action.window, *sorted(action.uses.items()))
        if isinstance(action, Send)
        else action.name
        for action in actions
    )


class _Shape:
    """How the actions of one failing trace hang together, by index."""

    def __init__(self, trace: Trace) -> None:
        assert trace.failure
        self.actions, self.failing = trace.actions, trace.failure.action_index
        operations = trace.config.operations
        sends = {i: action for i, action in enumerate(self.actions) if isinstance(action, Send)}
        self._uses = {i: set(send.uses.values()) for i, send in sends.items()}
        self.all = set(range(len(self.actions)))
        self.windows = {i for i, send in sends.items() if send.window}
        self.writes = {i for i, send in sends.items() if not operations[send.name].safe}
        self.reads = sends.keys() - self.writes
        starts = (i for i, action in enumerate(self.actions) if isinstance(action, Inject))
        ends = (i for i, action in enumerate(self.actions) if isinstance(action, Restore))
        self.cycles = [range(start, end + 1) for start, end in zip(starts, ends, strict=False)]
        for cycle in self.cycles:
            for index in cycle[1:-1]:  # A window request needs its window.
                self._uses[index] |= {cycle[0], cycle[-1]}
        self.needed = self.with_sources({0, self.failing})
        if not self.cycles:
            # With no fault there is no control either, so the writes that set the scene stay.
            for writes in (sorted(self.writes), sorted(self.writes, reverse=True)):
                self.needed |= self.with_sources({sends[i].name: i for i in writes}.values())

    def with_sources(self, indices: Iterable[int]) -> set[int]:
        """Add the requests whose captures these use."""
        found, waiting = set(), list(indices)
        while waiting:
            if (index := waiting.pop()) not in found:
                found.add(index)
                waiting += self._uses.get(index, ())
        return found

    def without(self, dropped: set[int]) -> set[int]:
        """Return what is left when these go, and with them all that uses their captures."""
        kept: set[int] = set()
        for index in range(len(self.actions)):
            sources = {source for source in self._uses.get(index, ()) if source < index}
            if index not in dropped and sources <= kept:
                kept.add(index)
        return kept

    def control(self) -> list[Action]:
        """The trace with its faults taken out. A read that nobody judges goes with them."""
        faults = {index for cycle in self.cycles for index in (cycle[0], cycle[-1])}
        return subset(self.actions, sorted(self.all - faults - (self.windows & self.reads)))

    def guesses(self) -> Iterator[set[int]]:
        """Yield likely subsets, from the least that could work up to the whole trace."""
        landed = [c for c in self.cycles if getattr(self.actions[c[-1]], "landed", False)]
        if cycles := landed or self.cycles:
            last, inject = cycles[-1], self.actions[cycles[-1][0]]
            assert isinstance(inject, Inject)
            bare, whole = {last[0], last[-1]}, set(last)
            fault = FAULTS[inject.fault]
            # A hang or a bad link does harm only to a request that runs into it.
            likely = [bare, whole] if fault.replaces else [whole]
            since = self._episode(cycles, 1)
            likely += [whole | (since & self.writes), since]
            for count in (2, 4, 16):
                recent = self._episode(cycles, count)
                likely += [recent - (self.reads - self.windows), recent]
        else:
            likely = [set(), self.writes]
        for indices in (*likely, self.all):
            yield self.with_sources(indices | self.needed)

    def _episode(self, cycles: list[range], count: int) -> set[int]:
        """Everything since the recovery before the last `count` faults."""
        start = cycles[-count - 1].stop if len(cycles) > count else 0
        return set(range(start, len(self.actions)))

    def pieces(self) -> list[set[int]]:
        """What may be dropped: each request, and each fault along with its window."""
        single = [{index} for index in (self.reads | self.writes) - self.needed]
        cycles = [set(cycle) for cycle in self.cycles if self.needed.isdisjoint(cycle)]
        return sorted(single + (cycles if len(self.cycles) > 1 else []), key=min)

    def merged(self) -> list[Action]:
        """The trace with each earlier window on the last fault's service moved into the last."""
        *earlier, last = self.cycles
        places = [getattr(self.actions[cycle[0]], "service", None) for cycle in self.cycles]
        alike = [cycle for cycle, at in zip(earlier, places, strict=False) if at == places[-1]]
        gone = {
            index
            for cycle in alike
            if len(cycle) > 2 and self.writes.isdisjoint(cycle)
            for index in cycle
        }
        before = (index for index in range(last[1]) if index not in gone)
        return subset(
            self.actions,
            (*before, *sorted(gone & self.windows), *range(last[1], len(self.actions))),
        )

    def on_first_captures(self) -> list[Action]:
        """The trace with every request using the first capture of each name, freeing the rest."""
        first: dict[str, int] = {}
        actions = list(self.actions)
        for index, action in enumerate(actions):
            if isinstance(action, Send) and action.uses:
                uses = {name: first.setdefault(name, at) for name, at in action.uses.items()}
                actions[index] = structs.replace(action, uses=uses)
        return actions

    def with_short_holds(self) -> list[Action] | None:
        """The trace with no fault held after its window's requests, if one was for long."""
        actions = list(self.actions)
        for cycle in self.cycles:
            restore = actions[cycle[-1]]
            busy = sum(actions[index].seconds for index in cycle[1:-1])
            if isinstance(restore, Restore) and restore.held - busy > _IDLE_HOLD_SECONDS:
                actions[cycle[-1]] = structs.replace(restore, held=0.0)
        return actions if actions != list(self.actions) else None


class _Shrinker:
    def __init__(self, trace: Trace, play: Play, seconds: float) -> None:
        self._original, self._play, self._way = trace, play, _way(trace)
        self._deadline, self._tries = time.monotonic() + seconds, 0
        self._best: Trace | None = None
        self._first_try = False
        self._tried: set[tuple[object, ...]] = set()
        self._controls: dict[tuple[object, ...], Trace] = {}
        self._asked_if_faultless = False

    def run(self) -> Shrunk:
        try:
            self._guess(self._original)
            if self._best:
                self._reduce()
            finished = True
        except _OutOfBudget:
            finished = False
        best = self._best and replace(self._best, healing=self._original.healing)
        return Shrunk(best, self._first_try, finished)

    def _guess(self, trace: Trace) -> None:
        shape = _Shape(trace)
        for keep in shape.guesses():
            if self._try(subset(shape.actions, sorted(keep))):
                return
            if self._best and self._best is not trace:  # It turned out to need no fault.
                self._guess(self._best)
                return

    def _reduce(self) -> None:
        def shape() -> _Shape:
            assert self._best
            return _Shape(self._best)

        def drop(now: _Shape, indices: set[int]) -> bool:
            keep = now.without(indices - now.needed)
            return keep != now.all and self._try(subset(now.actions, sorted(keep)))

        now = shape()
        drop(now, now.reads - now.windows)
        now = shape()
        drop(now, now.windows)
        if len(shape().cycles) > 1:
            self._try(shape().merged())
        self._try(shape().on_first_captures())
        size = max(len(shape().pieces()) // 2, 1)
        while True:
            start, progress = 0, False
            while chunk := (now := shape()).pieces()[start : start + size]:
                if drop(now, set().union(*chunk)):
                    progress = True
                else:
                    start += size
            if size == 1 and not progress:
                break
            size = max(size // 2, 1)
        if briefer := shape().with_short_holds():
            self._try(briefer, again=True)

    def _try(self, actions: Sequence[Action], *, again: bool = False) -> bool:
        """Run a candidate, and make it the best if it fails in the same way for the same reason."""
        key = _key(actions)
        faulted = any(isinstance(action, Inject) for action in actions)
        if (key in self._tried and not again) or (
            not faulted and (self._best or self._original).faults
        ):
            return False
        if self._tries >= MAX_TRIES or time.monotonic() > self._deadline:
            raise _OutOfBudget
        self._tried.add(key)
        self._tries += 1
        result = self._play(actions)
        if _way(result) != self._way:
            return False
        if result.faults and (control := self._control(result)) and control.failure:
            if _way(control) == self._way:
                self._ask_if_faultless()
            return False
        self._tried.add(_key(result.actions))
        self._best, self._first_try = result, self._tries == 1
        return True

    def _control(self, trace: Trace) -> Trace | None:
        """Run a trace without its faults. None if the original began with just that, and passed."""
        actions = _Shape(trace).control()
        key = _key(actions)
        assert self._original.failure
        passed = self._original.actions[: min(len(key), self._original.failure.action_index)]
        if key == _key(passed) and self._original.failure.kind != "readiness_timeout":
            return None
        if key not in self._controls:
            self._controls[key] = self._play(actions)
        return self._controls[key]

    def _ask_if_faultless(self) -> None:
        """Tell a candidate that lacks a write from a failure that never needed a fault."""
        if not self._asked_if_faultless and self._best is None:
            self._asked_if_faultless = True
            control = self._control(self._original)
            if control and _way(control) == self._way:
                self._best = control
