"""Cutting a failing trace down to the actions that matter.

Every try costs a reset, so a few likely guesses come first, and delta debugging only tidies up the
first one that works. A candidate is kept if it breaks the same promise in the same way, and passes
once its faults are taken out. Without that control, dropping a write would "reproduce" any loss
of data on correct code.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from .actions import Action, Inject, Restore, Send, subset
from .faults import FAULTS
from .shape import Shape
from .trace import Trace

MAX_TRIES = 80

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
        shape = Shape(trace)
        for keep in shape.guesses():
            if self._try(subset(shape.actions, sorted(keep))):
                return
            if self._best and self._best is not trace:  # It turned out to need no fault.
                self._guess(self._best)
                return

    def _reduce(self, *, hurry: bool = True) -> None:
        def shape() -> Shape:
            assert self._best
            return Shape(self._best)

        def drop(now: Shape, indices: set[int]) -> bool:
            keep = now.without(indices - now.needed)
            return keep != now.all and self._try(subset(now.actions, sorted(keep)))

        def drop_namesakes() -> None:
            now = shape()
            if any(drop(now, group) for group in now.namesakes()):
                drop_namesakes()

        now = shape()
        drop(now, now.reads - now.windows)
        now = shape()
        drop(now, now.windows)
        if hurry and (now := shape()).hurried() != list(now.actions):
            self._try(now.hurried(), again=True)
        if len(shape().cycles) > 1:
            self._try(shape().merged())
        self._try(shape().on_first_captures())
        drop_namesakes()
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
        drop_namesakes()
        now, seconds = shape(), self._original.config.outage
        # A hang that no request runs into does its harm by its length alone.
        timed = not now.windows and any(
            isinstance(a, Restore) and FAULTS[a.fault].hangs and a.held < seconds
            for a in now.actions
        )
        if hurry and seconds and (len(now.cycles) > 1 or timed):
            longer = now.patient(seconds)
            if any(self._try(actions, again=True) for actions in longer):
                self._reduce(hurry=False)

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
        actions = Shape(trace).control()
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
