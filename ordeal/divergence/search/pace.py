"""Keeps the search away from inputs that are merely expensive.

`sum(range(n))` cannot be interrupted, and `n = 2**63` is an ordinary input to try. So before a huge
number is first passed, the same input is run with a million in its place. If that is measurably
slow, the argument is an amount of work, and is kept small from then on.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import median

from ..inputs.hints import Hints
from ..inputs.numbers import Fixed, Integer, Real
from ..inputs.shape import INVALID, Dice, Shape, replace
from ..observe.limits import Limit
from ..values.terms import DECIMAL, Term
from .referee import Trial

RUNG = 10**6
_HUGE = 2 * RUNG
_AFFORDABLE = 5000
_TRUSTED_AFTER = 25  # Cheap rungs, since the last new branch, after which an argument needs none.
_PATIENCE = 0.1  # Seconds of CPU. The full time limit is spent only to confirm a hang.

# A parameter's index, and "+" or "-" for the numbers in it or "len" for the collections.
Axis = tuple[int, str]


def _extents(case: Term, lengths: bool) -> Iterator[tuple[Axis, float]]:
    for index, value in enumerate(case[2]):
        stack = [value]
        while stack:
            term = stack.pop()
            kind = type(term)
            if kind is tuple:
                if term[1] == DECIMAL and term[2][0][-1].isdigit():
                    stack.append(float(term[2][0]))
                    continue
                stack += term[2][:1] if term[0] == "drawn" else term[2]
                if lengths and term[0] in ("list", "set", "dict", "tuple"):
                    yield (index, "len"), len(term[2])
            elif kind is int or kind is float:
                if lengths or not -_HUGE <= term <= _HUGE:
                    yield (index, "+" if term > 0 else "-"), abs(term)
            elif lengths and (kind is str or kind is bytes):
                yield (index, "len"), len(term)


class Pace:
    """What the search has learnt about cost.

    Attributes:
        caps: The most that is still tried on each axis that turned out to be costly.
    """

    def __init__(self, shape: Shape, hints: Hints, dice: Dice, timeout: float) -> None:
        self._shape, self._dice, self._timeout = shape, dice, timeout
        self._named = {abs(n) + d for n in hints.integers for d in (-1, 0, 1)}
        self.caps: dict[Axis, float] = {}
        self._passes: Counter[Axis] = Counter()
        self._times: list[float] = []
        self._patience = _PATIENCE

    @property
    def limit(self) -> Limit:
        if len(self._times) < 4:  # The first calls may have imports to do.
            return Limit(self._timeout, self._timeout)
        cpu = max(self._patience, 20 * self.usual)
        return Limit(min(cpu, self._timeout), min(5 * cpu, self._timeout))

    @property
    def usual(self) -> float:
        return median(self._times) if self._times else 0.0

    def note(self, trial: Trial) -> None:
        if len(self._times) < 31 and not trial.stuck:
            self._times.append(trial.seconds)

    def distrust(self) -> None:
        """A new branch may use its numbers in a new way."""
        self._passes.clear()

    def inspect(self, case: Term) -> list[Axis] | None:
        """Return the axes that need a rung first, or None if the input is too costly."""
        untried = []
        for axis, extent in _extents(case, bool(self.caps)):
            if extent > self.caps.get(axis, math.inf):
                # What the code itself names is worth its price.
                if extent > _HUGE or extent not in self._named or extent < 100:
                    return None
            elif extent > _HUGE and self._passes[axis] < _TRUSTED_AFTER:
                untried.append(axis)
        return untried

    def is_large(self, case: Term, beyond: float) -> bool:
        """Whether an input has a number or a length past `beyond` that the code does not name."""
        return any(e > beyond and e not in self._named for _, e in _extents(case, True))

    def scaled(self, case: Term, axis: Axis, change: Callable[[float], float]) -> Term:
        """Return the input with every extent on one axis changed."""
        index, sign = axis

        def visit(shape: Shape, term: Term) -> Term:
            own = shape.resolve(term)
            amount = term if type(term) is float else own.measure(term)
            if amount is not None and amount == amount:
                number = isinstance(own, Integer | Real | Fixed)
                on_axis = sign == (("+" if amount > 0 else "-") if number else "len")
                if on_axis and (wanted := change(abs(amount))) != abs(amount):
                    moved = own.moved(term, wanted if amount > 0 else -wanted, self._dice)
                    term = term if moved is INVALID else moved
            if type(term) is not tuple or not (children := own.children(term)):
                return term
            items = tuple(map(visit, children, term[2]))
            changed = term if items == term[2] else own.mend((*term[:2], items))
            return term if changed is INVALID else changed

        value = visit(self._shape.children(case)[index], case[2][index])
        changed = replace(self._shape, case, [index], value)
        return case if changed is INVALID else changed

    def rung(self, case: Term, axes: list[Axis]) -> Term:
        for axis in dict.fromkeys(axes):
            case = self.scaled(case, axis, lambda extent: RUNG if extent > _HUGE else extent)
        return case

    def is_costly(self, trial: Trial, floor: float) -> bool:
        """Whether a trial took far more than usual, and over `floor` seconds."""
        large = max(len(trial.old.value), len(trial.new.value)) > 1e8 * floor
        return trial.stuck or large or trial.seconds > max(floor, 10 * self.usual)

    def passed(self, axes: list[Axis]) -> None:
        self._passes.update(set(axes))

    def blame(self, trial: Trial, run: Callable[[Term], Trial], floor: float) -> None:
        """Find which part of a costly input made it so, and cap that."""
        extents: dict[Axis, float] = {}
        for axis, extent in _extents(trial.case, True):
            extents[axis] = max(extents.get(axis, 0), extent)
        suspects = sorted((a for a in extents if extents[a] >= 1), key=lambda a: -extents[a])
        blamed = False
        for axis in suspects[:4]:
            extent = min(extents[axis], _HUGE)
            small = self.scaled(trial.case, axis, lambda e: min(e, 2 if e > 4 else 0))
            if small == trial.case or self.is_costly(run(small), floor):
                continue
            if extent > 1000:
                self.caps[axis] = min(extent // 4, _AFFORDABLE)
            # One bad value is no trend, and a small cap would hide most of the domain.
            elif self.is_costly(
                run(self.scaled(trial.case, axis, lambda e: min(e, 1000) + 3)), floor
            ):
                self.caps[axis] = extent * 2 // 3
            blamed = True
        if not blamed:
            self.caps.update(
                {axis: _AFFORDABLE for axis in suspects if extents[axis] > 4 * _AFFORDABLE}
            )
            self._patience *= 2 if trial.stuck else 1
