"""Making a witness as simple as it can be while the versions still differ on it.

"Simpler" is defined once, by `weight`. Each pass proposes inputs, and one is kept only if it is
simpler and still a witness.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import combinations, islice

from ..inputs.containers import Many
from ..inputs.shape import INVALID, Dice, Shape, Spot, replace, spot_at, spots
from ..values.terms import OMITTED, Term, bare, packed, walk
from .referee import Trial
from .solve import Task, comparisons_of, descend, gaps_of

_CALLS = 6000
_SECONDS = 20.0
_STUCK_CALLS = 14  # Each of these lasts as long as the time limit.
_RANDOM_TRIES = 250


class _Enough(Exception):
    pass


def weight(shape: Shape, case: Term) -> tuple[int, float, tuple[float, ...]]:
    """Fewer parts first, then smaller values, then small values earlier."""
    size = sum(1 + len(t) if type(t) in (str, bytes) else t != OMITTED for t in walk(bare(case)))
    ranks = tuple(spot.shape.rank(spot.term) for spot in spots(shape, case))
    # In whole thousandths, as a sum of floats would lose a small step beside a large value.
    return size, sum(1000 * int(rank) + int(rank % 1 * 1000) for rank in ranks if rank), ranks


class Shrinker:
    """`run` tries an input, or returns None if it is too costly to."""

    def __init__(
        self,
        shape: Shape,
        dice: Dice,
        run: Callable[[Term], Trial | None],
        start: Trial,
        deadline: float | None = None,
    ) -> None:
        self._shape, self._dice, self._run = shape, dice, run
        self.best = start
        self._weight = weight(shape, start.case)
        self._tried: dict[bytes, Trial | None] = {packed(start.case): start}
        self._stuck = 0
        self.slowest = 0.0  # Seconds taken by any call that finished.
        left = _SECONDS if deadline is None else deadline - time.monotonic()
        self._deadline = time.monotonic() + min(max(left, 1.0), _SECONDS)

    def shrink(self) -> Trial:
        passes = (
            self._each_place,
            self._equal_values,
            self._pairs,
            self._drop_and_repair,
            self._wander,
        )
        with suppress(_Enough):
            self._consider(self._shape.simplest())
            while self._weight[0] > 20 and self._drop_and_repair():
                pass
            # The later passes cost more, so each waits until the earlier ones have nothing left.
            while any(simplify() for simplify in passes):
                pass
        return self.best

    def _try(self, case: Term) -> Trial | None:
        key = packed(case)
        if key not in self._tried:
            if (
                len(self._tried) > _CALLS
                or self._stuck > _STUCK_CALLS
                or time.monotonic() > self._deadline
            ):
                raise _Enough
            trial = self._tried[key] = self._run(case)
            self._stuck += trial is not None and trial.stuck
            self.slowest = max(self.slowest, trial.seconds if trial else 0)
        return self._tried[key]

    def _consider(self, case: Term) -> bool:
        if case is INVALID or packed(case) in self._tried:
            return False
        lighter = weight(self._shape, case)
        if lighter >= self._weight:
            return False
        trial = self._try(case)
        if trial is None or not trial.mismatch or _strength(trial) < _strength(self.best):
            return False
        self.best, self._weight = trial, lighter
        return True

    def _any(self, cases: Iterable[Term]) -> bool:
        return any(map(self._consider, cases))

    def _with(self, *changes: tuple[Spot, Term]) -> Term:
        case = self.best.case
        for spot, term in changes:
            now = None if case is INVALID else spot_at(self._shape, case, spot.path)
            if now is None or now.shape.resolve(now.term).align(term) is INVALID:
                return INVALID
            case = replace(self._shape, case, spot.path, term)
        return case

    def _places(self) -> list[Spot]:
        return list(spots(self._shape, self.best.case))[1:]

    def _each_place(self) -> bool:
        before, index, places = self.best, 0, self._places()
        while index < len(places):
            path, shape, term = places[index]
            options = shape.smaller(term, self._dice.hints)
            if self._any(replace(self._shape, self.best.case, path, o) for o in options):
                places = self._places()
            else:
                index += 1
        return self.best is not before

    def _equal_values(self) -> bool:
        """Values that must be equal for the difference to show can only shrink together."""
        groups: dict[bytes, list[Spot]] = {}
        for spot in self._places():
            groups.setdefault(packed(spot.term), []).append(spot)
        for group in (group for group in groups.values() if len(group) > 1):
            options = islice(group[0].shape.smaller(group[0].term, self._dice.hints), 80)
            if self._any(self._with(*((spot, o) for spot in group)) for o in options):
                return True
        return False

    def _pairs(self) -> bool:
        """Trade between two numbers, keeping their sum, difference or product."""
        numbers = [spot for spot in self._places() if type(spot.term) is int][:12]
        if len(numbers) > 2:
            least = min(abs(spot.term) for spot in numbers)
            shifted = ((s, s.term - least if s.term > 0 else s.term + least) for s in numbers)
            order = sorted({spot.term for spot in numbers})
            ranked = ([(s, order.index(s.term) + first) for s in numbers] for first in (0, 1))
            if self._any(self._with(*changes) for changes in (shifted, *ranked)):
                return True
        return any(
            self._any(self._with((a, x), (b, y)) for x, y in _trades(a.term, b.term))
            for a, b in combinations(numbers, 2)
        )

    def _drop_and_repair(self) -> bool:
        """Remove a part, and have the rest make up for it in a comparison that was tight."""
        detailed = None if self.best.stuck else self._run(self.best.case)
        met = comparisons_of(detailed) if detailed else ()
        tight = list({site: seen[2:4] for site, seen in met if seen.gap == 0}.items())
        # A comparison of something computed is the one to repair, before a bound on one value.
        held = [spot.term for spot in self._places()[:50]]
        tight = sorted(tight, key=lambda pair: pair[1][0] in held)[:3]
        for case in islice(self._reductions(), 24) if tight else ():
            trial = None if case is INVALID else self._try(case)
            gaps = gaps_of(trial) if trial else {}
            for site, operands in tight:
                gap = gaps.get(site)
                if gap and self._follow(
                    descend(self._shape, case, site, gap, self._dice, operands, False)
                ):
                    return True
        return False

    def _reductions(self) -> Iterator[Term]:
        places = self._places()
        for spot in places:
            if isinstance(spot.shape.resolve(spot.term), Many) and len(spot.term[2]) > 1:
                tag, head, items = spot.term
                sizes = (
                    n for n in (1, 2, 3, 4, 6, len(items) // 2, len(items) - 1) if n < len(items)
                )
                for kept in (*(items[:size] for size in dict.fromkeys(sizes)), items[1:]):
                    yield self._with((spot, (tag, head, kept)))
        numbers = [spot for spot in places if type(spot.term) is int and abs(spot.term) > 16]
        for spot in numbers if 1 < len(numbers) <= 4 else ():
            yield self._with((spot, spot.shape.resolve(spot.term).simplest()))

    def _follow(self, task: Task) -> bool:
        gaps = None
        with suppress(StopIteration):
            while not self._consider(case := task.send(gaps)):
                trial = self._try(case)
                gaps = gaps_of(trial) if trial else None
            return True
        return False

    def _wander(self) -> bool:
        """Leave a local minimum, by small random inputs and random changes to this one."""
        dice, shape = self._dice, self._shape
        for attempt in range(
            _RANDOM_TRIES if self._weight[0] < 40 and self._weight[1] > 3000 else 0
        ):
            dice.plain, dice.recent = True, {}
            case = shape.draw(dice) if attempt % 3 == 0 else shape.tweak(self.best.case, dice)
            if case is not INVALID and attempt % 3 == 2:
                case = shape.tweak(case, dice)
            if self._consider(case):
                return True
        return False


def _strength(trial: Trial) -> int:
    """A wrong result must not be traded for two error messages that are worded differently."""
    return 0 if trial.stuck else 1 if trial.old.kind == trial.new.kind == "raised" else 2


def _trades(a: int, b: int) -> Iterator[tuple[int, int]]:
    yield from (
        (0, a + b),
        (a + b, 0),
        (1, a + b - 1),
        (0, b - a),
        (a - b, 0),
        (1, b - a + 1),
        (a - b + 1, 1),
    )
    yield from ((b, a), (-a, -b), (abs(a), abs(b)))
    for divisor in (math.gcd(a, b) or 1, 10, 2):
        yield a // divisor, b // divisor
    product = a * b
    if 0 < abs(product) < 10**12:
        root = math.isqrt(abs(product))
        divisors = (d for d in range(root, max(root - 100_000, 0), -1) if product % d == 0)
        for divisor in islice(divisors, 24):
            yield from ((divisor, product // divisor), (product // divisor, divisor))
    for shift in range(min(max(abs(a), abs(b)).bit_length(), 64), -1, -1):
        step = (1 << shift) * (1 if a > 0 else -1)
        yield from ((a - step, b - step), (a - step, b + step))
