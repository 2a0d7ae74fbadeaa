"""Working out inputs that turn a comparison the other way, from what it was seen to compare.

A task is a generator. It yields an input, and is sent back how far from equal each comparison of
quantities then was, or None if the input could not be run.
"""

from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from typing import TypeAlias

from ..inputs.shape import INVALID, Dice, Shape, Spot, replace, spot_at, spots
from ..observe.probe import Comparison
from ..values.standard import number_in
from ..values.terms import Term
from .referee import Trial

Site: TypeAlias = tuple[int, int]  # Which side, and which comparison in it.
Gaps: TypeAlias = dict[Site, int | float]
Task: TypeAlias = Generator[Term, Gaps | None, None]

_AXES = 6
_STEPS = 12


def comparisons_of(trial: Trial) -> Iterator[tuple[Site, Comparison]]:
    for side, seen in enumerate((trial.old, trial.new)):
        for comparison in (seen.signals.comparisons if seen.signals else None) or ():
            yield (side, comparison.site), comparison


def gaps_of(trial: Trial) -> Gaps:
    """For each comparison of quantities, the nearest that it came to equality."""
    gaps: Gaps = {}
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
    if seen.kind in ("member", "part"):
        grown = (
            replace(shape, case, spot.path, term)
            for spot in places
            for term in spot.shape.resolve(spot.term).extend(spot.term, left, dice)
        )
        yield from islice(grown, 8)


def descend(
    shape: Shape,
    case: Term,
    site: Site,
    gap: int | float,
    dice: Dice,
    operands: Sequence[Term] = (),
) -> Task:
    """Close a gap by the secant method, moving one number or length at a time.

    What one quantity cannot close alone, such as a sum whose terms are each bounded, the next
    takes up from the best point so far.
    """
    amounts = {number_in(operand) for operand in operands}
    axes = [(s.path, m) for s in islice(spots(shape, case), 300) if (m := _measure(s)) is not None]
    if len(axes) > _AXES:
        dice.shuffle(axes)
    axes.sort(key=lambda axis: axis[1] not in amounts)
    for path, _ in axes[:_AXES]:
        spot = spot_at(shape, case, path)
        if spot is None or _measure(spot) is None:
            continue
        case, gap = yield from _along(shape, case, spot, site, gap, dice)
        if gap == 0:
            return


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
