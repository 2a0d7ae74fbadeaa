"""Values from Hypothesis strategies: the user's own, and those for types that we do not know.

The search never edits such a value. It edits the choices that the strategy made (integers, floats,
text, coin tosses) and has the strategy run again on them. So the hints, the solver and the shrinker
all work through `map`, `filter` and `composite`, and every value is one that the strategy gives.

Driving a strategy without `@given` takes a few of Hypothesis's internals, all named in this file.
The public way to supply choices, a backend, works only inside `@given`, whose engine then decides
what runs next. In return there is no nested-test check, no profile and no database, and a seed
keeps its meaning.
"""

import math
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from hypothesis import configuration
from hypothesis import strategies as st
from hypothesis.control import BuildContext
from hypothesis.errors import StopTest, UnsatisfiedAssumption
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.providers import PrimitiveProvider

from ...core.errors import ConfigError
from ..values.build import capture
from ..values.names import Names
from ..values.terms import Term, node, packed, tag_of
from .hints import Hints
from .numbers import Integer, Real
from .registered import registry
from .shape import INVALID, Choice, Dice, Shape
from .text import Bytes, Text, deletions

_BOOLEAN = Choice([False, True])
_NO_VALUE = (StopTest, UnsatisfiedAssumption)


@contextmanager
def private_storage() -> Iterator[None]:
    """Keep Hypothesis from making `.hypothesis` in the user's folder for its Unicode tables."""
    home = configuration.storage_directory(intent_to_write=False)
    before: Any = getattr(home, "path", home)  # Older versions give the path itself.
    with tempfile.TemporaryDirectory(prefix="ordeal-") as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(before)


@cache
def check() -> None:
    """Raise `TypeError` or `AttributeError` if the internals that are used here have changed.

    A name can stay while its arguments change, so this drives one strategy for each kind of choice.
    """
    choices = (True, 7, 2.5, "ab", b"c")
    strategy = st.tuples(
        st.booleans(), st.integers(0, 9), st.floats(0, 9), st.text("ab"), st.binary()
    )
    try:
        value, replay = _drive(strategy, choices, None)
    except Exception as error:
        raise TypeError(f"{type(error).__name__}: {error}") from None
    if value != choices or tuple(replay.made) != choices:
        raise TypeError("it does not take the choices that it is given")
    try:
        _drive(st.integers(0, 9).filter(lambda _: False), (), None)
    except _NO_VALUE:
        return
    except Exception as error:
        raise TypeError(f"{type(error).__name__}: {error}") from None
    raise TypeError("it ignores a filter")


def _drive(strategy: Any, choices: Sequence[Term], dice: Dice | None) -> tuple[Any, "_Replay"]:
    """Run a strategy on these choices. Return its value, and the record of what it asked for."""
    data: Any = ConjectureData(
        random=dice or Dice(), provider=_Replay, provider_kw={"choices": choices, "dice": dice}
    )
    with warnings.catch_warnings(action="ignore"), BuildContext(data, wrapped_test=_drive):
        return data.draw(strategy), data.provider


def for_type(annotation: Any, names: Names) -> "Drawn":
    drawn = Drawn(st.from_type(annotation), names, repr(annotation))
    if (
        isinstance(annotation, type)
        and not drawn.simplest()[2][1][2]
        and annotation not in (registry() or ())
    ):
        # Hypothesis calls a constructor with no arguments, and one empty object is no search.
        raise ConfigError(f"{annotation!r} has only one value")
    return drawn


def _shape_of(kind: str, limits: dict[str, Any]) -> Shape:
    if kind == "integer":
        return Integer(limits["min_value"], limits["max_value"], limits["shrink_towards"])
    if kind == "float":
        return Real(limits["min_value"], limits["max_value"], limits["allow_nan"])
    if kind == "string":
        return Text(limits["min_size"], limits["max_size"], limits["intervals"])
    if kind == "bytes":
        return Bytes(limits["min_size"], limits["max_size"])
    return _BOOLEAN if 0 < limits["p"] < 1 else Choice([limits["p"] >= 1])


def _is_permitted(value: Term, limits: dict[str, Any]) -> bool:
    """Check what the shape of a float does not know: the sign of zero, and subnormals."""
    if type(value) is not float or math.isnan(value):
        return True
    low, mine, high = (
        (n, math.copysign(1, n)) for n in (limits["min_value"], value, limits["max_value"])
    )
    return bool(low <= mine <= high and not 0 < abs(value) < limits["smallest_nonzero_magnitude"])


class _Replay(PrimitiveProvider):
    """Gives the listed choices where they are allowed; then random ones, or the simplest."""

    def __init__(self, data: Any, /, *, choices: Sequence[Term], dice: Dice | None) -> None:
        super().__init__(data)
        self.pending = list(reversed(choices))
        self.dice = dice
        self.made: list[Term] = []
        self.shapes: list[Shape] = []

    def _next(self, kind: str, limits: Any) -> Any:
        shape = _shape_of(kind, limits)
        value = shape.align(self.pending.pop()) if self.pending else INVALID
        if value is INVALID and self.dice is not None:
            value = self._random(kind, limits, shape, self.dice)
            value = shape.align(value) if value is not INVALID else value
        if value is INVALID or not _is_permitted(value, limits):
            value = shape.simplest()
        if not _is_permitted(value, limits):  # A float range that starts at -0.0, or the like.
            value = limits["min_value"]
        self.made.append(value)
        self.shapes.append(shape)
        return value

    @staticmethod
    def _random(kind: str, limits: Any, shape: Shape, dice: Dice) -> Term:
        if kind == "boolean":
            return dice.random() < limits["p"]
        if isinstance(shape, Integer) and shape.high - shape.low < 400 and dice.random() < 0.6:
            return dice.between(int(shape.low), int(shape.high))  # Often an index, not an amount.
        return shape.draw(dice)

    def draw_boolean(self, p: float = 0.5) -> bool:
        return bool(self._next("boolean", {"p": p}))

    def draw_integer(self, min_value: Any = None, max_value: Any = None, **rest: Any) -> int:
        return int(self._next("integer", {"min_value": min_value, "max_value": max_value, **rest}))

    def draw_float(self, **limits: Any) -> float:
        return float(self._next("float", limits))

    def draw_string(self, intervals: Any, **rest: Any) -> str:
        return str(self._next("string", {"intervals": intervals, **rest}))

    def draw_bytes(self, min_size: int = 0, max_size: int = 10**10) -> bytes:
        return bytes(self._next("bytes", {"min_size": min_size, "max_size": max_size}))


class _Choices(Shape):
    """The choices behind one drawn value."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self._shapes = shapes

    def children(self, term: Term) -> Sequence[Shape]:
        return self._shapes

    def align(self, term: Term) -> Term:
        return INVALID

    def tweak(self, term: Term, dice: Dice) -> Term:
        """Cut or repeat a run of choices, which drops or doubles an element of a collection."""
        items = term[2]
        at, run = dice.between(0, len(items)), dice.pick((2, 2, 3, 4, 6))
        start = at - at % run if dice.random() < 0.7 else at
        copies = dice.pick((0, 2, 2, 3, 20))
        return node(
            "list", items[:start] + items[start : start + run] * copies + items[start + run :]
        )

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        items = term[2]
        yield from (node("list", kept) for kept in deletions(items))
        for run in range(2, 9):
            for start in range(len(items) - run + 1):
                yield node("list", items[:start] + items[start + run :])


class _Value(Shape):
    """The drawn value itself, which only follows from the choices."""

    def simplest(self) -> Term:
        return INVALID

    def align(self, term: Term) -> Term:
        return INVALID

    def draw(self, dice: Dice) -> Term:
        return INVALID

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        return ()


class Drawn(Shape):
    """A strategy's values. `where` names it in an error."""

    def __init__(self, strategy: object, names: Names, where: str) -> None:
        if not isinstance(strategy, st.SearchStrategy):
            raise ConfigError(f"{where} is {strategy!r}, not a Hypothesis strategy.")
        self._strategy, self._names, self._where = strategy, names, where
        self._shapes: dict[bytes, _Choices] = {}
        self._first = self._run(())
        dice = Dice("first")
        dice.hints = Hints()
        for _ in range(300):
            if self._first is not INVALID:
                return
            dice.recent.clear()
            self._first = self._run((), dice)
        raise ConfigError(f"{where} gave no value in 300 tries. Loosen its filter.")

    def _run(self, choices: Sequence[Term], dice: Dice | None = None) -> Term:
        try:
            value, replay = _drive(self._strategy, choices, dice)
        except (*_NO_VALUE, RecursionError):
            return INVALID
        except Exception as error:
            raise ConfigError(f"{self._where} raised {type(error).__name__}: {error}") from None
        made = node("list", replay.made)
        self._shapes[packed(made)] = _Choices(replay.shapes)
        return node("drawn", (*capture([value], self._names), made))

    def simplest(self) -> Term:
        return self._first

    def draw(self, dice: Dice) -> Term:
        for _ in range(10):
            if (term := self._run((), dice)) is not INVALID:
                return term
        return self._first

    def align(self, term: Term) -> Term:
        ours = tag_of(term) == "drawn" and packed(term[2][1]) in self._shapes
        return term if ours else INVALID

    def adopt(self, term: Term) -> Term:
        return INVALID if self.align(term) is INVALID else self.mend(term)

    def children(self, term: Term) -> Sequence[Shape]:
        return _Value(), self._shapes[packed(term[2][1])]

    def mend(self, term: Term) -> Term:
        return self._run(term[2][1][2])

    def tweak(self, term: Term, dice: Dice) -> Term:
        choices = term[2][1][2]
        return self._run(choices[: dice.between(0, max(len(choices) - 1, 0))], dice)
