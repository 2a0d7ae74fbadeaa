"""Trying candidates.

One is kept if it is simpler, breaks the same promise in the same way, and passes once its faults
and overlaps are taken out. Without that control, dropping a write would "reproduce" any loss of
data on correct code.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ..history.actions import Send
from ..history.steps import Call, Restore, Step, episodes
from ..history.trace import Trace
from .guesses import guesses
from .passes import PASSES, Pass, sort_key
from .shape import Shape
from .steady import probing, with_long_hang, with_room

MAX_TRIES = 80
_MISSES_ALONE = 2

# Performs steps on a fresh stack, for some rounds. None if they could not be judged.
Play = Callable[[Sequence[Step], int], Trace | None]
Candidate = tuple[Sequence[Step], int]


class Screen(NamedTuple):
    """A way to perform up to `width` candidates at once."""

    play: Callable[[Sequence[Candidate]], Sequence[Trace | None]]
    width: int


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


def shrink(trace: Trace, play: Play, seconds: float, screen: Screen | None = None) -> Shrunk:
    """Shrink a trace of one stack that has a failure."""
    return _Shrinker(with_room(trace), play, seconds, screen).run()


def way(trace: Trace | None) -> object:
    """How a trace fails, apart from where."""
    if trace is None or (failure := trace.failure) is None:
        return None
    action = trace.actions[failure.action_index]
    status = action.status if isinstance(action, Send) else None
    return failure.kind, failure.message, failure.action_name, status


def _identity(steps: Sequence[Step], rounds: int) -> object:
    """What is equal for two candidates that differ only in small waits."""
    return rounds, tuple(
        (do.name, step.client, do.tentative, *sorted(do.uses.items()))
        if isinstance(do := step.do, Call)
        else (do.target, round(do.held), round(do.rest), do.probe)
        if isinstance(do, Restore)
        else getattr(do, "target", type(do))
        for step in steps
    )


class _Shrinker:
    def __init__(self, trace: Trace, play: Play, seconds: float, screen: Screen | None) -> None:
        self._screen, self._misses = screen, 0
        self._original, self._play, self._way = trace, play, way(trace)
        self._deadline, self._tries = time.monotonic() + seconds, 0
        self._best: Trace | None = None
        self._first_try = False
        self._tried: set[object] = set()
        self._controls: dict[object, Trace | None] = {}
        self._asked_if_faultless = False

    def run(self) -> Shrunk:
        try:
            self._guess(self._original)
            if self._best:
                self._reduce()
        except _OutOfBudget:
            return Shrunk(self._best, self._first_try, False)
        return Shrunk(self._best, self._first_try, True)

    def _guess(self, trace: Trace) -> None:
        shape = Shape(trace)
        steps = probing(shape)
        for candidate in self._screened((shape.take(ids, steps), n) for ids, n in guesses(shape)):
            if self._try(*candidate):
                return
            if self._best and self._best is not trace:  # It turned out to need no fault.
                self._guess(self._best)
                return

    def _reduce(self) -> None:
        """Run each pass until it finds nothing, and all of them until none does."""
        improved = True
        while improved:
            improved = False
            for propose in PASSES:
                while self._improve(propose):
                    improved = True
        assert self._best
        if longer := with_long_hang(Shape(self._best)):
            self._try(longer, self._best.rounds)

    def _improve(self, propose: Pass) -> bool:
        assert self._best
        best, key = self._best, sort_key(self._best.steps)
        simpler = ((steps, best.rounds) for steps in propose(Shape(best)) if sort_key(steps) < key)
        return any(self._try(*candidate) for candidate in self._screened(simpler))

    def _screened(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        """Once several in a row have missed, run the next together, and drop those that pass.

        One that fails is tried again alone, so our own load decides nothing.
        """
        untried = (candidate for candidate in candidates if self._is_untried(*candidate))
        while True:
            screen = self._screen if self._misses >= _MISSES_ALONE else None
            if not (batch := list(islice(untried, screen.width if screen else 1))):
                return
            if screen and batch[1:]:
                self._check_budget()
                for candidate, result in zip(batch, screen.play(batch), strict=True):
                    if not (result and result.failure):
                        self._tried.add(_identity(*candidate))
                        self._tries += 1
            yield from batch

    def _is_untried(self, steps: Sequence[Step], rounds: int) -> bool:
        needs_a_fault = any(episodes((self._best or self._original).steps))
        return _identity(steps, rounds) not in self._tried and any(episodes(steps)) >= needs_a_fault

    def _check_budget(self) -> None:
        if self._tries >= MAX_TRIES or time.monotonic() > self._deadline:
            raise _OutOfBudget

    def _try(self, steps: Sequence[Step], rounds: int) -> bool:
        """Run a candidate, and make it the best if it fails in the same way for the same reason."""
        if not self._is_untried(steps, rounds):
            return False
        self._check_budget()
        self._tried.add(_identity(steps, rounds))
        self._tries, self._misses = self._tries + 1, self._misses + 1
        result = self._play(steps, rounds)
        if result is None or way(result) != self._way:
            return False
        result = replace(result, rounds=rounds)
        if any(episodes(result.steps)) and not self._passes_undisturbed(result):
            return False
        self._tried.add(_identity(result.steps, rounds))
        self._best, self._first_try = result, self._tries == 1
        self._misses = 0
        return True

    def _passes_undisturbed(self, trace: Trace) -> bool:
        steps = Shape(trace).control()
        assert self._original.failure
        # The original may have begun with just these steps, and passed.
        passed = self._original.steps[: min(len(steps), self._original.failure.action_index)]
        known = _identity(steps, trace.rounds_made) == _identity(passed, 1)
        if known and self._original.failure.kind != "readiness_timeout":
            return True
        control = self._control(steps, trace.rounds_made)
        if control and control.failure and way(control) == self._way:
            self._ask_if_faultless()
        return bool(control and not control.failure)

    def _control(self, steps: Sequence[Step], rounds: int) -> Trace | None:
        if (identity := _identity(steps, rounds)) not in self._controls:
            self._controls[identity] = self._play(steps, rounds)
        return self._controls[identity]

    def _ask_if_faultless(self) -> None:
        """Tell a candidate that lacks a write from a failure that never needed a fault."""
        if not self._asked_if_faultless and self._best is None:
            self._asked_if_faultless = True
            control = self._control(Shape(self._original).control(), 1)
            if way(control) == self._way:
                self._best = control
