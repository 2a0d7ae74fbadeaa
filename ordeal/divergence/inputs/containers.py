"""Shapes that hold other shapes."""

from collections.abc import Iterable, Sequence
from itertools import islice

from ..values.terms import OMITTED, Term, keyword, node, packed, tag_of
from .hints import Hints
from .shape import INVALID, Choice, Dice, Either, Endless, Shape, replace, spots
from .text import deletions

MAX_SIZE = 5002
_SIZES = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8, 11)
_INNER_SIZES = (0, 1, 1, 2, 2, 3)


class Record(Shape):
    """A node with a fixed number of items, each of its own shape."""

    def __init__(self, tag: str, head: str, fields: Iterable[Shape]) -> None:
        self.tag, self.head, self.fields = tag, head, tuple(fields)

    def simplest(self) -> Term:
        return (self.tag, self.head, tuple(field.simplest() for field in self.fields))

    def draw(self, dice: Dice) -> Term:
        for _ in range(8):
            term = self.mend((self.tag, self.head, tuple([f.draw(dice) for f in self.fields])))
            if term is not INVALID:
                return term
        return self.simplest()

    def align(self, term: Term) -> Term:
        same = type(term) is tuple and term[0] == self.tag and term[1] == self.head
        return term if same and len(term[2]) == len(self.fields) else INVALID

    def children(self, term: Term) -> Sequence[Shape]:
        return self.fields

    def tweak(self, term: Term, dice: Dice) -> Term:
        if not self.fields or dice.random() < 0.2:
            return self.draw(dice)
        index = dice.between(0, len(self.fields) - 1)
        return replace(self, term, [index], self.fields[index].tweak(term[2][index], dice))


class Many(Shape):
    """A list, tuple, set or frozenset of one shape, or a dict, whose items are pairs."""

    def __init__(self, tag: str, item: Shape, low: int = 0, high: int = MAX_SIZE) -> None:
        self.tag, self.item, self.low, self.high = tag, item, low, max(min(high, MAX_SIZE), low)
        self._unique = tag in ("set", "frozenset", "dict")

    def _made(self, items: Iterable[Term]) -> Term:
        return self.mend((self.tag, "", tuple(items)))

    def mend(self, term: Term) -> Term:
        items = term[2]
        if any(item is INVALID for item in items):
            return INVALID
        if self._unique:
            keys = (item[2][0] for item in items) if self.tag == "dict" else items
            items = tuple(dict(zip(map(packed, keys), items, strict=True)).values())
        return (self.tag, "", items) if self.low <= len(items) <= self.high else INVALID

    def simplest(self) -> Term:
        return (self.tag, "", tuple(self.item.simplest() for _ in range(self.low)))

    def _fresh(self, count: int, dice: Dice) -> list[Term]:
        plain = dice.plain
        dice.depth += 1
        # One odd element spoils a long list, so most lists are ordinary all the way through.
        dice.plain = plain or (count > 3 and dice.random() < 0.6)
        try:
            if count > 40 and not self._unique:
                return dice.choices(
                    [self.item.draw(dice) for _ in range(dice.pick((2, 12, 40)))], k=count
                )
            items = [self.item.draw(dice) for _ in range(count)]
            if isinstance(self.item, Many) and 1 < count < 9 and dice.random() < 0.5:  # A table.
                width = dice.pick((count, count, 1, 2, 3))
                rows = (self.item._made(self.item._fresh(width, dice)) for _ in items)
                return [row for row in rows if row is not INVALID]
            return items
        finally:
            dice.depth -= 1
            dice.plain = plain

    def draw(self, dice: Dice) -> Term:
        roll, sizes = dice.random(), dice.hints.sizes
        if dice.depth:
            count = dice.pick(_INNER_SIZES) if dice.depth < 4 else 0
        elif roll < 0.05 and sizes:
            count = dice.pick(sizes) + dice.pick((0, 1, 1, -1))
            count = count if count <= 130 or dice.random() < 0.05 else dice.pick(_SIZES)
        else:
            count = dice.between(12, 70) if roll > 0.985 else dice.pick(_SIZES)
        items = self._fresh(min(max(count, self.low), self.high), dice)
        if 0.7 < roll < 0.82:
            items = _sorted(items)
        term = self._made(items)
        return self.simplest() if term is INVALID else term

    def align(self, term: Term) -> Term:
        return term if tag_of(term) == self.tag else INVALID

    def children(self, term: Term) -> Sequence[Shape]:
        return (self.item,) * len(term[2])

    def tweak(self, term: Term, dice: Dice) -> Term:
        items, roll = list(term[2]), dice.random()
        if roll < 0.12:
            return self.draw(dice)
        at = dice.between(0, len(items))
        if roll < 0.35 or not items:
            items[at:at] = self._fresh(1, dice)
            return self._made(items)
        index = dice.between(0, len(items) - 1)
        if roll < 0.47:
            items.insert(dice.pick((at, index)), items[index])
        elif roll < 0.67:  # Alike but for one part: a tie on every other key.
            spot = dice.pick(list(spots(self.item, items[index])))
            changed = spot.shape.tweak(spot.term, dice)
            items.insert(at, replace(self.item, items[index], spot.path, changed))
        elif roll < 0.8:
            del items[index : index + dice.pick((1, 1, 1, 2, len(items)))]
        elif roll < 0.88:
            items.insert(at, items.pop(index))
        elif roll < 0.96:
            items = dice.pick((items[::-1], _sorted(items), _sorted(items)[::-1]))
        else:
            items = dice.pick((items * 2, [items[index]] * len(items)))[:200]
        return self._made(items)

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        items = term[2]
        yield from map(self._made, deletions(items))
        if len(items) > 3:
            plain = (self.item.simplest(),) * len(items)
            yield self._made(plain)
            odd = next((item for item in items if item != plain[0]), plain[0])
            for one in islice(self.item.smaller(odd, hints), 3):
                yield from map(self._made, ((one, *plain[1:]), (*plain[1:], one)))
            for run in (len(items) // 2, len(items) // 4, len(items) // 8):
                for start in range(0, len(items), run) if run > 1 else ():
                    yield self._made(
                        items[:start] + plain[start : start + run] + items[start + run :]
                    )
        yield self._made(_sorted(list(items)))

    def measure(self, term: Term) -> int:
        return len(term[2])

    def moved(self, term: Term, amount: int | float, dice: Dice) -> Term:
        size, items = round(amount), list(term[2])
        if not self.low <= size <= self.high:
            return INVALID
        if items and not self._unique:
            return self._made((items * (size // len(items) + 1))[:size])
        for _ in range(6):
            more = self._fresh(2 * max(size - len(items), 0), dice)
            items = list(Many(self.tag, self.item)._made((items + more)[:MAX_SIZE])[2])
        return self._made(items[:size])

    def absorb(self, term: Term, have: Term, want: Term, dice: Dice) -> Iterable[Term]:
        yield from super().absorb(term, have, want, dice)
        if type(have) is int is type(want) and have == len(term[2]) and want <= 12:
            yield self.moved(term, want, dice)

    def extend(self, term: Term, member: Term, dice: Dice) -> Iterable[Term]:
        if self.tag != "dict":
            yield self._made((*term[2], self.item.adopt(member)))
        elif isinstance(self.item, Record):
            key, values = self.item.fields[0].adopt(member), self.item.fields[1]
            for value in (values.simplest(), values.draw(dice)) if key is not INVALID else ():
                yield self._made((*term[2], node("tuple", (key, value))))


def _sorted(items: list[Term]) -> list[Term]:
    try:
        return sorted(items)
    except TypeError:
        return items


def dictionary(key: Shape, value: Shape) -> Many:
    return Many("dict", Record("tuple", "", (key, value)))


class Keyed(Shape):
    """A dict with known keys, some of which may be absent: a TypedDict."""

    def __init__(self, fields: dict[str, Shape], required: Iterable[str]) -> None:
        self._pairs = {k: Record("tuple", "", (Choice([k]), s)) for k, s in fields.items()}
        self._required = frozenset(required)

    def simplest(self) -> Term:
        return node("dict", (p.simplest() for k, p in self._pairs.items() if k in self._required))

    def draw(self, dice: Dice) -> Term:
        wanted = (
            k
            for k in self._pairs
            if k in self._required or (dice.depth < 4 and dice.random() < 0.65)
        )
        return node("dict", [self._pairs[key].draw(dice) for key in wanted])

    def align(self, term: Term) -> Term:
        if tag_of(term) != "dict":
            return INVALID
        keys = {pair[2][0] for pair in term[2]}
        return term if self._required <= keys <= self._pairs.keys() else INVALID

    def children(self, term: Term) -> Sequence[Shape]:
        return [self._pairs[pair[2][0]] for pair in term[2]]

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        yield self.simplest()
        for dropped in term[2]:
            yield self.align(node("dict", (pair for pair in term[2] if pair is not dropped)))

    def extend(self, term: Term, member: Term, dice: Dice) -> Iterable[Term]:
        if member in self._pairs and all(pair[2][0] != member for pair in term[2]):
            yield node("dict", (*term[2], self._pairs[member].draw(dice)))


class Call(Record):
    """A constructor's or a method's arguments. Required ones go by position, the rest by keyword.

    Args:
        parameters: For each, its name, its kind, whether it may be left out, and its shape.
    """

    def __init__(
        self, tag: str, head: str, parameters: Sequence[tuple[str, str, bool, Shape]]
    ) -> None:
        self._slots: list[tuple[str, str, bool]] = []
        fields: list[Shape] = []
        starred = any(kind == "star" for _, kind, _, _ in parameters)
        for name, kind, optional, shape in parameters:
            if kind in ("star", "stars"):
                shape = Record(kind, "", [shape])
            elif kind == "keyword" or (kind == "either" and optional and not starred):
                kind = "keyword"
                shape = Record(
                    "kw", name, [Either([Choice([OMITTED]), shape]) if optional else shape]
                )
            self._slots.append((name, kind, optional))
            fields.append(shape)
        super().__init__(tag, head, fields)

    def align(self, term: Term) -> Term:
        """Lay out a call as it was written, in a test for instance, by this signature."""
        if type(term) is not tuple or term[:2] != (self.tag, self.head):
            return INVALID
        given = bind([(name, kind) for name, kind, _ in self._slots], term[2])
        if given is None:
            return INVALID
        items = []
        for (name, kind, _), value in zip(self._slots, given, strict=True):
            wrapped = node(kind, [value]) if kind in ("star", "stars") else value
            items.append(keyword(name, value) if kind == "keyword" else wrapped)
        return (self.tag, self.head, tuple(items))


def bind(slots: Sequence[tuple[str, str]], arguments: Iterable[Term]) -> list[Term] | None:
    """Return a value for each (name, kind), OMITTED where there is none; None if some are over."""
    positional: list[Term] = []
    named: dict[str, Term] = {}
    for argument in arguments:
        tag = tag_of(argument)
        if tag == "kw":
            named[argument[1]] = argument[2][0]
        elif tag == "star":
            positional += argument[2][0][2]
        elif tag == "stars":
            named.update(pair[2] for pair in argument[2][0][2])
        else:
            positional.append(argument)
    values = []
    for name, kind in slots:
        if kind == "star":
            values.append(node("tuple", positional))
            positional = []
        elif kind == "stars":
            values.append(node("dict", (node("tuple", pair) for pair in named.items())))
            named = {}
        else:
            values.append(positional.pop(0) if positional else named.pop(name, OMITTED))
    return None if positional or named else values


class Lived(Record):
    """An object and the calls that it has already been through."""

    def __init__(self, made: Shape, steps: Sequence[Shape]) -> None:
        super().__init__("then", "", (made, Many("list", Either(steps), high=6)))

    def align(self, term: Term) -> Term:
        if tag_of(term) == "then":
            return term if self.fields[0].align(term[2][0]) is not INVALID else INVALID
        made = self.fields[0].align(term)
        return INVALID if made is INVALID else node("then", (made, node("list")))


class Converted(Record):
    """What a function makes of one value, such as a deque of a list."""

    def __init__(self, name: str, inner: Shape, *rest: Term) -> None:
        super().__init__("call", name, (inner, *(Choice([term]) for term in rest)))


class Later(Shape):
    """A reference to a shape that is still being made, from inside that shape."""

    def __init__(self) -> None:
        self._shape: Shape = Choice([None])
        self._busy = False

    def become(self, shape: Shape) -> Shape:
        self._shape = shape
        return shape

    def simplest(self) -> Term:
        if self._busy:
            raise Endless(self)
        self._busy = True
        try:
            return self._shape.simplest()
        except Endless as error:
            if error.args[0] is not self:
                raise
            return None  # The type has no finite value.
        finally:
            self._busy = False

    def draw(self, dice: Dice) -> Term:
        dice.depth += 1
        try:
            return self._shape.draw(dice) if dice.depth < 7 else self.simplest()
        finally:
            dice.depth -= 1

    def align(self, term: Term) -> Term:
        return self._shape.align(term)

    def adopt(self, term: Term) -> Term:
        return self._shape.adopt(term)

    def _holder(self, term: Term) -> Shape:
        """None, which ends a type that has no finite value, is no value of that type."""
        return Choice([None]) if term is None and self.align(term) is INVALID else self._shape

    def resolve(self, term: Term) -> Shape:
        return self._holder(term).resolve(term)

    def tweak(self, term: Term, dice: Dice) -> Term:
        return self._holder(term).tweak(term, dice)

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        return self._holder(term).smaller(term, hints)

    def rank(self, term: Term) -> float:
        return self._holder(term).rank(term)
