"""The models in the form that the search uses, each with what it knows about wasted moves."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Hashable, Mapping, Sequence, Set
from contextlib import suppress
from fractions import Fraction
from numbers import Integral, Real
from sys import getsizeof
from typing import Any, ClassVar, Final, cast

from ....core.errors import ConfigError, did_you_mean
from .history import Model, Op
from .sets import SetTable

# The roles of a move. The first two have a result, which limits where they can go.
LOOKS: Final = 0  # Never changes the state.
TESTS: Final = 1  # May change it.
CHANGES: Final = 2  # Is legal in any state.
REPLACES: Final = 3  # The same, and leaves no trace of the state before it.

# A role and two operands. Equal moves can stand in for each other.
Move = tuple[int, Any, Any]


class BadOp(Exception):
    """An operation that does not fit the model. The checker adds which one it is."""


class Rules:
    """One key's model. A state is any hashable value but None."""

    verbs: ClassVar[tuple[str, ...]]
    # Whether the search still ends if unanswered operations may each act many times.
    finite = False
    initial: Hashable

    def __init__(self, ops: Sequence[Op]) -> None:
        pass

    def move(self, op: Op) -> Move:
        raise NotImplementedError

    def step(self, state: Any, move: Move) -> Hashable:
        """Return the next state, or None if the move's result cannot come from this one."""
        raise NotImplementedError

    def useful(self, after: Any, watchers: list[Move]) -> bool:
        """Say whether a move with no result that leads here can gain by going before it is due.

        `watchers` are the moves with results that could be made now.
        """
        return True

    def wanted(self, state: Any, watchers: list[Move]) -> Collection[Move] | None:
        """Return the only such moves that can, if it is quicker to list them."""
        return None

    def rescuers(self, state: Any, watcher: Move) -> Collection[Move] | None:
        """Return moves of which one must come before `watcher` can. None if it may need none."""
        return None

    def hides(self, move: Move, other: Move) -> bool:
        """Say whether `move` leaves no trace of a move with no result made just before it."""
        return move[0] == REPLACES

    def only_in(self, move: Move) -> Hashable:
        """Return the one state that a move with no result changes, or None if there are more."""
        return None

    def unchecked(self, move: Move) -> Move:
        """Return a move with no result that can do whatever this TESTS move can."""
        return CHANGES, move[1], move[2]

    def size(self, state: Any) -> int:
        """Estimate the bytes that keeping one more state takes."""
        return 64

    def unknown(self, op: Op) -> BadOp:
        return BadOp(f"the model has no operation {op.f!r}. {did_you_mean(op.f, self.verbs)}")


def frozen(value: object) -> Hashable:
    """Return a key that is equal for equal data. A list equals a tuple, but True is not 1."""
    if value is None or type(value) in (int, str):
        return value
    if isinstance(value, bool):
        return bool, value
    if isinstance(value, list | tuple):
        return tuple, *map(frozen, value)
    if isinstance(value, Mapping):
        return dict, frozenset((frozen(key), frozen(item)) for key, item in value.items())
    if isinstance(value, Set):
        return set, frozenset(map(frozen, value))
    if not isinstance(value, Hashable):
        raise BadOp(f"a value of type {type(value).__name__} cannot be compared. Use plain data.")
    return (float, "nan") if value != value else value


def _answer(op: Op) -> bool:
    if op.result not in (True, False):
        raise BadOp(f"the result of {op.f} must be True or False. With no answer, set end=None.")
    return bool(op.result)


class Register(Rules):
    """A state is the number given to a value. The values that nothing asks about share one."""

    verbs = ("read", "write", "cas")
    finite = True

    def __init__(self, ops: Sequence[Op]) -> None:
        self._numbers: dict[Hashable, int] = {}
        for op in ops:
            with suppress(BadOp, LookupError, TypeError, RecursionError):  # `move` explains these.
                if op.f != "write":
                    asked = cast("Sequence[object]", op.value)[0] if op.f == "cas" else op.result
                    self._numbers.setdefault(frozen(asked), len(self._numbers))
        self._awaited: set[int] = set()  # By a cas with no answer.
        self._setters: dict[int, set[Move]] = {}
        self.initial = self._number(None)

    def _number(self, value: object) -> int:
        return self._numbers.get(frozen(value), -1)

    def _setter(self, role: int, old: int | None, new: int) -> Move:
        self._setters.setdefault(new, set()).add(move := (role, old, new))
        return move

    def move(self, op: Op) -> Move:
        if op.f == "read":
            return LOOKS, self._number(op.result), True
        if op.f == "write":
            return self._setter(REPLACES, None, self._number(op.value))
        if op.f != "cas":
            raise self.unknown(op)
        if not isinstance(op.value, list | tuple) or len(op.value) != 2:
            raise BadOp("the value of cas must be [old, new].")
        old, new = map(self._number, op.value)
        if op.end is None:
            self._awaited.add(old)
            return self._setter(CHANGES, old, new)
        return self._setter(TESTS, old, new) if _answer(op) else (LOOKS, old, False)

    def step(self, state: int, move: Move) -> Hashable:
        role, old, new = move
        if role == LOOKS:
            return state if (state == old) is new else None
        if role == REPLACES or state == old:
            return new  # type: ignore[no-any-return]
        return None if role == TESTS else state

    def useful(self, after: int, watchers: list[Move]) -> bool:
        for watcher in watchers:
            if after in self._awaited or self.step(after, watcher) is not None:
                return True
        return False

    def rescuers(self, state: int, watcher: Move) -> Collection[Move] | None:
        _, old, new = watcher
        return None if state == old or new is False else self._setters.get(old, ())

    def only_in(self, move: Move) -> Hashable:
        return move[1]  # type: ignore[no-any-return]

    def unchecked(self, move: Move) -> Move:
        return self._setter(REPLACES, None, move[2])


class Strings(Rules):
    """A state is the range of sorted read results that start with the text, and its length.

    All texts that no read starts with are one state, since nothing can tell them apart.
    """

    verbs = ("read", "write", "append")
    _UNSEEN = (0, 0, -1)

    def __init__(self, ops: Sequence[Op]) -> None:
        self._texts = sorted({op.result for op in ops if isinstance(op.result, str)})
        self._written = {op.value for op in ops if op.f == "write" and isinstance(op.value, str)}
        self._lengths = set(map(len, self._written))
        self._starts: dict[int, list[Move]] = {}  # The writes that each read's text starts with.
        self.initial = self._empty = (0, len(self._texts), 0) if self._texts else self._UNSEEN

    def move(self, op: Op) -> Move:
        if op.f not in self.verbs:
            raise self.unknown(op)
        if op.f == "read" and op.end is None:
            return LOOKS, None, None
        text = op.result if op.f == "read" else op.value
        if not isinstance(text, str):
            raise BadOp(f"the {'result' if op.f == 'read' else 'value'} of {op.f} must be text.")
        if op.f == "read":
            return LOOKS, bisect_left(self._texts, text), len(text)
        return REPLACES if op.f == "write" else CHANGES, text, None

    def step(self, state: tuple[int, int, int], move: Move) -> Hashable:
        role, text, length = move
        if role == LOOKS:
            return state if state[0] == text and state[2] == length else None
        low, high, start = self._empty if role == REPLACES else state
        if low == high:
            return self._UNSEEN
        texts, end = self._texts, start + len(text)
        if not texts[low].startswith(text, start):
            low = bisect_left(texts, text, low, high, key=lambda each: each[start:end])
        if not texts[high - 1].startswith(text, start):
            high = bisect_right(texts, text, low, high, key=lambda each: each[start:end])
        return (low, high, end) if low < high else self._UNSEEN

    def useful(self, after: Any, watchers: list[Move]) -> bool:
        return after is not self._UNSEEN

    def rescuers(self, state: tuple[int, int, int], watcher: Move) -> Collection[Move] | None:
        if state[0] <= (index := watcher[1]) < state[1]:
            return None
        if index not in self._starts:
            text = self._texts[index]
            starts = (text[:length] for length in self._lengths if length <= len(text))
            self._starts[index] = [
                (REPLACES, each, None) for each in starts if each in self._written
            ]
        return self._starts[index]


class Counter(Rules):
    verbs = ("read", "add")
    initial = 0

    def __init__(self, ops: Sequence[Op]) -> None:
        self._only_grows = True

    def move(self, op: Op) -> Move:
        if op.f not in self.verbs:
            raise self.unknown(op)
        if op.f == "read":
            return LOOKS, None if op.end is None else _exact(op.result, "the result of read"), 0
        amount = 1 if op.value is None else _exact(op.value, "the value of add")
        self._only_grows = self._only_grows and amount >= 0
        if op.end is None or op.result is None or op.result is True:
            return CHANGES, None, amount
        return TESTS, _exact(op.result, "the result of add") - amount, amount

    def step(self, state: int, move: Move) -> Hashable:
        _, wanted, amount = move
        return state + amount if wanted is None or state == wanted else None

    def useful(self, after: int, watchers: list[Move]) -> bool:
        return any(self.rescuers(after, watcher) is None for watcher in watchers)

    def rescuers(self, state: int, watcher: Move) -> Collection[Move] | None:
        return () if self._only_grows and state > watcher[1] else None

    def unchecked(self, move: Move) -> Move:
        return CHANGES, None, move[2]


def _exact(number: object, what: str) -> int | Fraction:
    """Floats are taken as written, so that a sum does not depend on its order."""
    if not isinstance(number, bool):
        if isinstance(number, Integral):
            return int(number)
        if isinstance(number, Real) and abs(float(number)) < float("inf"):
            return Fraction(str(number))
    raise BadOp(f"{what} must be a number.")


class Members(Rules):
    """A state is the number that a `SetTable` gave to a set."""

    verbs = ("read", "add", "remove", "contains")
    finite = True

    def __init__(self, ops: Sequence[Op]) -> None:
        self._numbers: dict[Hashable, int] = {}
        reads = (op.result for op in ops if op.f == "read" and isinstance(op.result, Collection))
        self._removed = any(op.f == "remove" for op in ops)
        self._table = SetTable(len(ops) + sum(map(len, reads)))
        self.initial = self._table.empty

    def _number(self, value: object) -> int:
        return self._numbers.setdefault(frozen(value), len(self._numbers))

    def move(self, op: Op) -> Move:
        if op.f not in self.verbs:
            raise self.unknown(op)
        if op.f in ("add", "remove"):
            return CHANGES, self._number(op.value), op.f == "add"
        if op.end is None:
            return LOOKS, None, None
        if op.f == "contains":
            return LOOKS, self._number(op.value), _answer(op)
        if not isinstance(op.result, Collection) or isinstance(op.result, str | bytes | Mapping):
            raise BadOp("the result of read must be a list or a set.")
        seen = {self._number(each) for each in op.result}
        # No set has a member twice.
        return LOOKS, None, self._table.of(seen) if len(seen) == len(op.result) else -1

    def hides(self, move: Move, other: Move) -> bool:
        return bool(move[1] == other[1])

    def size(self, state: int) -> int:
        return 800  # The new nodes of its tree.

    def step(self, state: int, move: Move) -> Hashable:
        role, member, wanted = move
        if role == CHANGES:
            return self._table.put(state, member, wanted)
        found = state if member is None else self._table.has(state, member)
        return state if found == wanted else None

    def wanted(self, state: int, watchers: list[Move]) -> Collection[Move] | None:
        # Changes to different members commute, so a read's needs may as well be met in order.
        return {move for watcher in watchers for move in self._needs(state, watcher, False) or ()}

    def rescuers(self, state: int, watcher: Move) -> Collection[Move] | None:
        return self._needs(state, watcher, not self._removed)

    def _needs(self, state: int, watcher: Move, extra_only: bool) -> list[Move] | None:
        """Return the change that mends the first member on which a read and a state differ."""
        _, member, seen = watcher
        if seen == -1:
            return []
        if member is None:
            member = self._table.first_difference(state, seen, extra_only=extra_only)
        elif self._table.has(state, member) == seen:
            member = None
        return None if member is None else [(CHANGES, member, not self._table.has(state, member))]


class Own(Rules):
    """A user's model. Each state is wrapped, since theirs may be None."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._examples: dict[Hashable, Op] = {}
        self.initial = self._wrapped(model.initial)

    def move(self, op: Op) -> Move:
        answered = op.end is not None
        call = op.f, frozen(op.value)
        self._examples.setdefault(call, op)
        role = LOOKS if op.f in self._model.reads else TESTS if answered else CHANGES
        return role, call, frozen(op.result) if answered else None

    def step(self, state: tuple[Any], move: Move) -> Hashable:
        role, call, result = move
        op = self._examples[call]
        try:
            after, due = self._model.step(state[0], op)
            due = frozen(due)
        except Exception as error:
            raise ConfigError(
                f"The model's step failed on {op}: {error!r}. It must return (state, result)."
            ) from error
        if role == LOOKS and after != state[0]:
            raise ConfigError(
                f"The model lists {op.f!r} among its reads, but it changed the state."
            )
        return self._wrapped(after) if role == CHANGES or due == result else None

    def size(self, state: tuple[Any]) -> int:
        return _deep_size(state[0])

    def _wrapped(self, state: Hashable) -> Hashable:
        try:
            hash(state)
        except TypeError as error:
            raise ConfigError(
                f"The model's states must be hashable ({error}). Use tuples and frozensets."
            ) from None
        return (state,)


def _deep_size(value: object, depth: int = 3) -> int:
    """The items of a long container are taken to be shared with the state before it."""
    size = getsizeof(value)
    if depth and isinstance(value, tuple | frozenset) and len(value) <= 8:
        size += sum(_deep_size(item, depth - 1) for item in value)
    return size


BUILT_IN: dict[str, type[Rules]] = {
    "register": Register,
    "strings": Strings,
    "counter": Counter,
    "set": Members,
}
