"""A shape is the set of terms that one place in an input may hold.

Every way of getting a new input (drawing, varying, solving, shrinking) goes through the shapes, so
no input leaves the annotated type or the user's strategies.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple

from ..values.terms import Term, packed
from .hints import Hints

INVALID: Any = ("invalid", "", ())


class Endless(Exception):
    """The simplest value of a recursive type, which is the argument, would hold itself."""


class Dice(Random):
    """The search's only source of chance.

    Attributes:
        recent: Values drawn for the present input. Reusing them gives ties and duplicates.
        depth: How far down in containers the present draw is.
        plain: Prefer small, ordinary values.
    """

    hints: Hints

    def __init__(self, seed: str = "") -> None:
        super().__init__(seed)
        self.recent: dict[type, list[Any]] = {}
        self.depth = 0
        self.plain = False

    def pick(self, options: Sequence[Any]) -> Any:
        return options[int(self.random() * len(options))]

    def between(self, low: int, high: int) -> int:
        span = high - low + 1
        return low + (int(self.random() * span) if span < 1 << 40 else self.randrange(span))

    def remember(self, value: Any) -> Any:
        self.recent.setdefault(type(value), []).append(value)
        return value

    def again(self, kind: type) -> Any:
        """Sometimes return a value that this input already has, else None."""
        earlier = self.recent.get(kind)
        return self.pick(earlier) if earlier and self.random() < 0.15 else None


class Shape:
    """Subclasses define `simplest`, `draw` and `align`; the defaults suit a single value."""

    def simplest(self) -> Term:
        raise NotImplementedError

    def draw(self, dice: Dice) -> Term:
        raise NotImplementedError

    def align(self, term: Term) -> Term:
        """Return the term in this shape's own layout, or INVALID. Its items are not checked."""
        raise NotImplementedError

    def resolve(self, term: Term) -> "Shape":
        """Return the shape that knows this term's insides: for a union, one of its members."""
        return self

    def children(self, term: Term) -> Sequence["Shape"]:
        """Return a shape for each of the term's items, if they can be varied."""
        return ()

    def mend(self, term: Term) -> Term:
        """Restore any rule that a change to one item broke, or return INVALID."""
        return term

    def tweak(self, term: Term, dice: Dice) -> Term:
        """Return a neighbour."""
        return self.draw(dice)

    def near_misses(self, term: Term) -> Iterable[Term]:
        """Yield the neighbours that are always worth a try."""
        return ()

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        """Yield simpler terms, the boldest first. Items are simplified on their own."""
        return (self.simplest(),)

    def rank(self, term: Term) -> float:
        """How far from the simplest the term is, apart from its items."""
        return 0

    def measure(self, term: Term) -> int | float | None:
        """The quantity that a solver may move: a number's value or a collection's length."""
        return None

    def moved(self, term: Term, amount: int | float, dice: Dice) -> Term:
        return INVALID

    def absorb(self, term: Term, have: Term, want: Term, dice: Dice) -> Iterable[Term]:
        """Yield variants in which code that saw `have` might see `want`."""
        if term == have and type(term) is type(have):
            yield self.adopt(want)

    def extend(self, term: Term, member: Term, dice: Dice) -> Iterable[Term]:
        """Yield variants that contain `member`."""
        return ()

    def adopt(self, term: Term) -> Term:
        """Return a term from elsewhere as one of this shape's, or INVALID."""
        term = self.align(term)
        if term is INVALID or not (children := self.children(term)):
            return term
        items = tuple(child.adopt(item) for child, item in zip(children, term[2], strict=True))
        return INVALID if any(i is INVALID for i in items) else self.mend((*term[:2], items))


class Choice(Shape):
    """One of a few fixed terms, the simplest first."""

    def __init__(self, options: Iterable[Term]) -> None:
        self.options = tuple(options)
        self._places = {packed(option): place for place, option in enumerate(self.options)}
        self._kinds = {option[:2] for option in self.options if type(option) is tuple}

    def simplest(self) -> Term:
        return self.options[0]

    def draw(self, dice: Dice) -> Term:
        return dice.pick(self.options)

    def align(self, term: Term) -> Term:
        if type(term) is tuple and term[:2] not in self._kinds:  # It may be large.
            return INVALID
        return term if packed(term) in self._places else INVALID

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        return self.options[: min(int(self.rank(term)), 300)]

    def rank(self, term: Term) -> float:
        return self._places.get(packed(term), 0)


class Either(Shape):
    """A union. `samples` are known good values, drawn about as often as all the rest."""

    def __init__(self, members: Iterable[Shape], samples: Iterable[Term] = ()) -> None:
        flat = (m.members if type(m) is Either and not m.samples else (m,) for m in members)
        # None and an omitted argument are simpler than any value, but are drawn less often.
        self.members: list[Shape] = sorted(
            (member for group in flat for member in group), key=lambda m: not _is_single(m)
        )
        self._weighted = [m for m in self.members for _ in range(1 if _is_single(m) else 3)]
        self.samples: list[Term] = list(samples)

    def simplest(self) -> Term:
        for member in self.members[:-1]:
            with suppress(Endless):
                return member.simplest()
        return self.members[-1].simplest()

    def draw(self, dice: Dice) -> Term:
        if self.samples and dice.random() < 0.4:
            return dice.pick(self.samples)
        return dice.pick(self._weighted if dice.depth < 5 else self.members[:1]).draw(dice)

    def _member(self, term: Term) -> Shape | None:
        fitting = [member for member in self.members if member.align(term) is not INVALID]
        if len(fitting) > 1:
            exact = packed(term)
            fitting = [m for m in fitting if packed(m.adopt(term)) == exact] or fitting
        return fitting[0] if fitting else None

    def align(self, term: Term) -> Term:
        member = self._member(term)
        return INVALID if member is None else member.align(term)

    def adopt(self, term: Term) -> Term:
        member = self._member(term)
        return INVALID if member is None else member.adopt(term)

    def resolve(self, term: Term) -> Shape:
        member = self._member(term)
        return Choice([term]) if member is None else member.resolve(term)

    def tweak(self, term: Term, dice: Dice) -> Term:
        member = self._member(term)
        if member is None or _is_single(member) or dice.random() < 0.25:
            return self.draw(dice)
        return member.tweak(term, dice)

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        yield from (member.simplest() for member in self.members)
        yield from self.resolve(term).smaller(term, hints)
        yield from self.samples[:50]

    def rank(self, term: Term) -> float:
        member = self._member(term)
        place = len(self.members) if member is None else self.members.index(member)
        return place + (member.rank(term) if member else 0)

    def absorb(self, term: Term, have: Term, want: Term, dice: Dice) -> Iterable[Term]:
        yield from super().absorb(term, have, want, dice)
        yield from self.resolve(term).absorb(term, have, want, dice)


def _is_single(shape: Shape) -> bool:
    return type(shape) is Choice and len(shape.options) == 1


class Spot(NamedTuple):
    """One place in an input: the item indexes that lead to it, what it may hold, what it holds."""

    path: tuple[int, ...]
    shape: Shape
    term: Term


def spots(shape: Shape, term: Term, path: tuple[int, ...] = ()) -> Iterator[Spot]:
    """Yield every place, each before those inside it."""
    yield Spot(path, shape, term)
    if type(term) is tuple:
        for index, child in enumerate(shape.resolve(term).children(term)):
            yield from spots(child, term[2][index], (*path, index))


def replace(shape: Shape, term: Term, path: Sequence[int], new: Term) -> Term:
    """Return the input with one place changed, or INVALID."""
    if not path or new is INVALID:
        return new
    shape, index = shape.resolve(term), path[0]
    children = shape.children(term)
    if index >= len(children):
        return INVALID
    items = term[2]
    item = replace(children[index], items[index], path[1:], new)
    if item is INVALID:
        return INVALID
    return shape.mend((term[0], term[1], (*items[:index], item, *items[index + 1 :])))


def replace_equal(shape: Shape, case: Term, places: Iterable[Spot], old: Term, new: Term) -> Term:
    """Return the input with `new` wherever it held `old` and may hold `new`."""
    for path, _, term in places:
        if type(term) is type(old) and term == old and (now := spot_at(shape, case, path)):
            changed = replace(shape, case, path, now.shape.adopt(new))
            case = case if changed is INVALID else changed
    return case


def spot_at(shape: Shape, term: Term, path: tuple[int, ...]) -> Spot | None:
    for index in path:
        children = shape.resolve(term).children(term) if type(term) is tuple else ()
        if index >= len(children):
            return None
        shape, term = children[index], term[2][index]
    return Spot(path, shape, term)
