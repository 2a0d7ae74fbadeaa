"""Working out inputs that turn a comparison the other way, from what it was seen to compare.

A task is a generator. It yields an input, and is sent back how far from equal each comparison of
quantities then was, or None if the input could not be run.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from typing import TypeAlias

from ..inputs.shape import INVALID, Dice, Shape, Spot, replace, replace_equal, spot_at, spots
from ..observe.probe import Comparison
from ..values.standard import number_in
from ..values.terms import Term, tag_of
from .referee import Trial

Site: TypeAlias = tuple[int, int]  # Which side, and which comparison in it.
Gaps: TypeAlias = dict[Site, int | float]
Task: TypeAlias = Generator[Term, Gaps | None, None]

OUTCOME: Site = (2, 0)  # Not a comparison: under it is a hash of what the old version did.

_AXES = 8
_RESTARTS = 10
_STEPS = 12


def comparisons_of(trial: Trial) -> Iterator[tuple[Site, Comparison]]:
    for side, seen in enumerate((trial.old, trial.new)):
        for comparison in (seen.signals.comparisons if seen.signals else None) or ():
            yield (side, comparison.site), comparison


def gaps_of(trial: Trial) -> Gaps:
    """For each comparison of quantities, the nearest that it came to equality."""
    gaps: Gaps = {OUTCOME: hash((trial.old.kind, trial.old.value)) or 1}
    for site, comparison in comparisons_of(trial):
        gap = comparison.gap
        if gap is not None and (site not in gaps or abs(gap) < abs(gaps[site])):
            gaps[site] = gap
    return gaps


def substitute(
    shape: Shape, case: Term, places: Sequence[Spot], seen: Comparison, dice: Dice
) -> Iterator[Term]:
    """Where the input holds one side of a comparison, put the other."""
    left, right = seen.left, seen.right
    if seen.kind == "member":
        members = right[2] if len(right[2]) <= 16 else dice.sample(right[2], 16)
        swaps = [(left, member) for member in members]
        swaps += [(member, left) for member in members[:1]]
    elif seen.kind == "part":
        swaps = [(right, left + right), (right, right + left), (right, left)]
        swaps += [(left, right[i : i + max(len(left), 1)]) for i in range(0, min(len(right), 12))]
    else:
        swaps = [(left, right), (right, left)]
        if seen.kind == "order":
            nudged = [(have, want) for have, want in swaps if type(want) is int]
            swaps += [(have, want + step) for have, want in nudged for step in (1, -1)]
    for have, want in swaps:
        found = (
            replace(shape, case, spot.path, term)
            for spot in places
            for term in spot.shape.absorb(spot.term, have, want, dice)
        )
        yield from islice((term for term in found if term is not INVALID), 5)
        if seen.kind != "member" and type(have) is not tuple:
            yield replace_equal(shape, case, places[:64], have, want)
    if seen.kind in ("member", "part"):
        holders = [spot for spot in places if (type(spot.term) is tuple) == (seen.kind == "member")]
        # The one that was looked in, most likely, is one of the same size.
        size = (
            len(right[2])
            if seen.kind == "member"
            else len(right)
            if type(right) is type(left)
            else 0
        )
        holders.sort(key=lambda spot: _measure(spot) != size)
        grown = (
            replace(shape, case, spot.path, term)
            for spot in holders
            for term in spot.shape.resolve(spot.term).extend(spot.term, left, dice)
        )
        yield from islice((term for term in grown if term is not INVALID), 8)


def sweep(shape: Shape, case: Term, places: Sequence[Spot]) -> Task:
    """Try the near misses of each text in an input that got somewhere new."""
    for spot in [spot for spot in places if type(spot.term) is str and 0 < len(spot.term) < 200][
        :3
    ]:
        for term in spot.shape.resolve(spot.term).near_misses(spot.term):
            yield replace(shape, case, spot.path, term)


def descend(
    shape: Shape,
    case: Term,
    site: Site,
    gap: int | float,
    dice: Dice,
    operands: Sequence[Term],
    grow: bool = True,
) -> Task:
    """Close a gap by the secant method, moving one number or length at a time.

    What one quantity cannot close alone, such as a sum whose terms are each bounded, the next
    takes up from the best point so far. Without `grow`, lengths are left alone.
    """
    amounts = {number_in(operand) for operand in operands}
    movable = (s for s in islice(spots(shape, case), 300) if grow or not _is_sized(s.term))
    axes = [(s.path, m, _is_sized(s.term)) for s in movable if (m := _measure(s)) is not None]
    if len(axes) > _AXES:
        dice.shuffle(axes)
    axes.sort(key=lambda axis: (axis[1] not in amounts, axis[2]))
    for path, *_ in axes[:_AXES]:
        spot = spot_at(shape, case, path)
        if spot is None or _measure(spot) is None:
            continue
        case, gap = yield from _along(shape, case, spot, site, gap, dice)
        if gap == 0:
            return
    # Whole numbers can step right over a product. It is met when the other factors divide it.
    target = max((n for n in operands if type(n) is int), key=abs, default=0)
    whole = [
        s for path, *_ in axes[:_AXES] if (s := spot_at(shape, case, path)) and type(s.term) is int
    ]
    divisors = _divisors(abs(target))
    for attempt in range(
        _RESTARTS if len(whole) > 1 and abs(target) > 20 and type(gap) is int else 0
    ):
        dice.shuffle(whole)
        moved = case
        for spot in whole[1:]:
            near = [d for _, d in sorted((abs(d - spot.term), d) for d in divisors)[:6]]
            amount = 1 if attempt == 0 else dice.pick((*near, spot.term + dice.between(-3, 3)))
            changed = replace(shape, moved, spot.path, spot.shape.adopt(amount))
            moved = moved if changed is INVALID else changed
        gaps, last = (yield moved), spot_at(shape, moved, whole[0].path)
        if gaps and site in gaps and last and _measure(last) is not None:
            _, left = yield from _along(shape, moved, last, site, gaps[site], dice)
            if left == 0:
                return


def _divisors(number: int) -> list[int]:
    small = [d for d in range(1, min(math.isqrt(number), 2000) + 1) if number % d == 0]
    return [*small, *(number // d for d in small)]


def bisect_edge(shape: Shape, case: Term, places: Sequence[Spot], dice: Dice) -> Task:
    """Find where the result steps from one value to another, as one quantity grows.

    This needs no sight of the comparison, so it works through `bisect`, a table or code in C.
    """
    numbers = [s for s in places[:100] if _measure(s) is not None and not _is_sized(s.term)]
    if not numbers:
        return
    spot = dice.pick(numbers)
    own = spot.shape.resolve(spot.term)
    near, far = own.measure(spot.term), own.measure(own.draw(dice))
    if near is None or far is None or not 1 < abs(far - near) < 1e13:
        return

    def at(amount: int | float) -> Generator[Term, Gaps | None, int | float | None]:
        gaps = yield replace(shape, case, spot.path, own.moved(spot.term, amount, dice))
        return gaps[OUTCOME] if gaps else None

    here, there = (yield from at(near)), (yield from at(far))
    strangers = 0
    while here != there and strangers < 4 and (middle := _between(near, far)) is not None:
        found = yield from at(middle)
        strangers += found not in (here, there)  # With many, the result is smooth and has no step.
        if found == here:
            near = middle
        else:
            far, there = middle, found


def _between(a: int | float, b: int | float) -> int | float | None:
    """Return a number near the middle with few decimals, as boundaries have."""
    if type(a) is int and type(b) is int:
        return (a + b) // 2 if abs(a - b) > 1 else None
    tidy = (round((a + b) / 2, places) for places in range(4))
    return next((x for x in tidy if min(a, b) < x < max(a, b)), None)


def _is_sized(term: Term) -> bool:
    return type(term) in (str, bytes) or tag_of(term) not in ("", "call")


def _measure(spot: Spot) -> int | float | None:
    return spot.shape.resolve(spot.term).measure(spot.term)


def _along(
    shape: Shape, case: Term, spot: Spot, site: Site, gap: int | float, dice: Dice
) -> Generator[Term, Gaps | None, tuple[Term, int | float]]:
    """Move one quantity. Return the input that came nearest, and its gap."""
    own = spot.shape.resolve(spot.term)
    start = own.measure(spot.term)
    assert start is not None
    best = case, gap

    def attempt(amount: int | float) -> Generator[Term, Gaps | None, int | float | None]:
        nonlocal best
        moved = replace(shape, case, spot.path, own.moved(spot.term, amount, dice))
        gaps = None if moved is INVALID else (yield moved)
        found = gaps.get(site) if gaps else None
        if found is not None and abs(found) < abs(best[1]):
            best = moved, found
        return found

    x0, g0 = start, gap
    sized = type(spot.term) not in (int, float) and type(start) is int
    for step in (1, -1) if sized or gap == 0 else (1, -1, 100, 10_000):
        x1 = start + step
        g1 = yield from attempt(x1)
        if g1 is not None and g1 != g0 and gap != 0:
            break
    else:
        return best
    for _ in range(_STEPS):
        if g1 == 0:
            for beside in (x1 + 1, x1 - 1):
                yield from attempt(beside)
            break
        if (x := _secant(x0, g0, x1, g1)) is None or x in (x0, x1):
            break
        g = yield from attempt(x)
        if g is None:  # A guard turned it away: go as far as the guard allows.
            for _ in range(16):
                middle = (x + x1) // 2 if type(x) is int else (x + x1) / 2
                if middle in (x, x1):
                    break
                if (yield from attempt(middle)) is None:
                    x = middle
                else:
                    x1 = middle
            break
        if (g < 0) != (g1 < 0) or (g0 < 0) == (g1 < 0):  # Keep a bracket, once there is one.
            x0, g0 = x1, g1
        x1, g1 = x, g
    return best


def _secant(
    x0: int | float, g0: int | float, x1: int | float, g1: int | float
) -> int | float | None:
    if g0 == g1:
        return None
    try:
        if all(type(value) is int for value in (x0, g0, x1, g1)):
            x = x1 - (2 * g1 * (x1 - x0) + (g1 - g0)) // (2 * (g1 - g0))
        else:
            x = x1 - g1 * (x1 - x0) / (g1 - g0)
            x = round(x) if type(x1) is int else x
    except (OverflowError, ValueError):
        return None
    return x if abs(x) < 1e40 else None
