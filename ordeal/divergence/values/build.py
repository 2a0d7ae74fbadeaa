"""From a term to a fresh object, and from a user's object to a term."""

import copy
import copyreg
import gc
import threading
import types
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from typing import Any

from .doubles import StandIn, callback
from .names import Names
from .standard import standard
from .terms import ATOMS, COLLECTIONS, OMITTED, Term, call, keyword, mapping, node, packed

_NAMED = (type, types.FunctionType, types.BuiltinFunctionType)
_LOCKS: dict[type, Callable[[], object]] = {
    type(threading.Lock()): threading.Lock,
    type(threading.RLock()): threading.RLock,
}


def build(term: Term, names: Names, memo: dict[Any, Any]) -> Any:
    """Make a new object. Terms built with one `memo` share what their originals shared."""
    if type(term) is not tuple:
        return term
    tag, head, items = term
    if tag in COLLECTIONS:
        made = [item if type(item) is not tuple else build(item, names, memo) for item in items]
        return made if tag == "list" else COLLECTIONS[tag](made)
    if tag == "dict":
        return {build(k, names, memo): build(v, names, memo) for _, _, (k, v) in items}
    if tag == "call":
        return _apply(names.find(head), items, names, memo)
    if tag == "name":
        return names.find(head)
    if tag == "drawn":
        return build(items[0], names, memo)
    if tag == "then":
        target = build(items[0], names, memo)
        for _, method, arguments in items[1][2]:
            # A call that is refused is part of a history too: it may leave damage behind.
            with suppress(Exception):
                _apply(getattr(target, method), arguments, names, memo)
        return target
    if tag == "shared":
        if head not in memo:
            memo[head] = build(items[0], names, memo)
        return memo[head]
    if tag == "restore":
        return _restore(*(build(item, names, memo) for item in items))
    if tag == "live":
        return clone(names.find(head), memo)
    if tag in ("lambda", "standin"):
        number = memo[tag] = memo.get(tag, 0) + 1
        name = memo.pop("name", None) or f"{'callback' if tag == 'lambda' else 'mock'}{number}"
        return callback(head, name) if tag == "lambda" else _stand_in(term, name, names, memo)
    raise ValueError(f"a {tag} term cannot be built")


def build_argument(name: str, term: Term, names: Names, memo: dict[Any, Any]) -> Any:
    """Like `build`, but a callback or stand-in reports its calls under the parameter's name."""
    if type(term) is not tuple:
        return term
    if term[0] in ("lambda", "standin"):
        memo["name"] = name
    return build(term, names, memo)


def _stand_in(term: Term, name: str, names: Names, memo: dict[Any, Any]) -> StandIn:
    members = {
        member: build_argument(
            name + ("()" if member == "return_value" else f".{member}"), value, names, memo
        )
        for _, member, (value,) in term[2]
        if value != OMITTED
    }
    return StandIn(name, members, awaited=term[1] == "AsyncMock")


def _apply(function: Any, items: Iterable[Term], names: Names, memo: dict[Any, Any]) -> Any:
    args, kwargs = [], {}
    for item in items:
        tag = item[0] if type(item) is tuple else ""
        if tag == "kw":
            if item[2][0] != OMITTED:
                kwargs[item[1]] = build(item[2][0], names, memo)
        elif tag == "star":
            args.extend(build(item[2][0], names, memo))
        elif tag == "stars":
            kwargs.update(build(item[2][0], names, memo))
        else:
            args.append(build(item, names, memo))
    return function(*args, **kwargs)


def _restore(target: Any, state: Any, elements: list[Any], entries: dict[Any, Any]) -> Any:
    if state is not None and hasattr(target, "__setstate__"):
        target.__setstate__(state)
    elif state is not None:
        attributes, slots = state if isinstance(state, tuple) else (state, None)
        if attributes:
            vars(target).update(attributes)
        for name, value in (slots or {}).items():
            object.__setattr__(target, name, value)
    for element in elements:
        target.append(element)
    for key, value in entries.items():
        target[key] = value
    return target


def _contents(root: object) -> Iterator[object]:
    """Yield every object that `root` holds, once for each reference to it."""
    stack, seen = [root], set()
    while stack:
        value = stack.pop()
        if type(value) in ATOMS or isinstance(value, (*_NAMED, Enum)):
            continue
        yield value
        if id(value) not in seen and not isinstance(value, types.ModuleType | types.FrameType):
            seen.add(id(value))
            if type(value).__name__ != "Logger":  # It leads to every handler in the process.
                stack.extend(gc.get_referents(value))


def clone(value: Any, memo: dict[Any, Any]) -> Any:
    """Deep-copy an object, keeping its sentinels and modules and giving it new locks."""
    for part in _contents(value):
        if type(part) is object or isinstance(part, types.ModuleType):
            memo[id(part)] = part
        elif type(part) in _LOCKS:
            memo.setdefault(id(part), _LOCKS[type(part)]())
    return copy.deepcopy(value, memo)


class _NoRecipe(Exception):
    """The object is cyclic, or does not say how it is made."""


def capture(values: Iterable[object], names: Names) -> tuple[Term, ...]:
    """Return recipes for these objects, keeping whatever they share with each other."""
    held = list(values)
    if all(type(value) in ATOMS for value in held):
        return tuple(held)
    try:
        return tuple(map(_Capture(held, names).term, held))
    except (_NoRecipe, RecursionError):
        return tuple(v if type(v) in ATOMS else node("live", head=names.keep(v)) for v in held)


class _Capture:
    def __init__(self, root: object, names: Names) -> None:
        self.names = names
        self.uses = Counter(map(id, _contents(root)))
        self.labels: dict[int, str] = {}
        self.open: set[int] = set()

    def term(self, value: Any) -> Term:
        cls: Any = type(value)
        if cls in ATOMS:
            return value
        if isinstance(value, Enum):
            if value.name in cls.__members__:
                return node("name", head=self.names.register(value))
            return call(self.names.register(cls), self.term(value.value))
        if isinstance(value, _NAMED):
            return node("name", head=self.names.register(value))
        if cls is object:
            return node("live", head=self.names.keep(value))
        if id(value) in self.open:
            raise _NoRecipe
        self.open.add(id(value))
        made = standard(value, self.term) or self._composite(value)
        self.open.remove(id(value))
        mutable = cls.__hash__ in (None, object.__hash__) and cls.__name__ != "ZoneInfo"
        if mutable and self.uses[id(value)] > 1 and cls.__name__ != "timezone":
            label = self.labels.setdefault(id(value), f"shared{len(self.labels) + 1}")
            return node("shared", [made], label)
        return made

    def _composite(self, value: Any) -> Term:
        cls = type(value)
        if cls in (list, tuple):
            return node(cls.__name__, map(self.term, value))
        if cls in (set, frozenset):
            return node(cls.__name__, sorted(map(self.term, value), key=packed))
        if cls is dict:
            return mapping((self.term(key), self.term(item)) for key, item in value.items())
        if cls.__name__ == "ndarray" and value.dtype.kind in "biufcUS" and value.size:
            return call("numpy:array", self.term(value.tolist()), dtype=str(value.dtype))
        if cls.__name__ == "DataFrame" and (rows := _as_rows(value)):
            return call(self.names.register(cls), node("list", map(self._composite, rows)))
        if isinstance(value, tuple) and hasattr(cls, "_fields"):
            return call(self.names.register(cls), *map(self.term, value))
        if (fields := _constructor_fields(value)) is not None:
            arguments = (keyword(name, self.term(getattr(value, name))) for name in fields)
            return node("call", arguments, self.names.register(cls))
        try:
            reducer = copyreg.dispatch_table.get(cls)
            reduced = reducer(value) if reducer else value.__reduce_ex__(2)
        except Exception:
            raise _NoRecipe from None
        if isinstance(reduced, str):
            raise _NoRecipe
        padded: Any = (*reduced, None, None, None)
        maker, args, state, elements, entries = padded[:5]
        if getattr(maker, "__self__", None) is cls:
            name = f"{self.names.register(cls)}.{maker.__name__}"
        else:
            name = self.names.register(maker)
        made = call(name, *map(self.term, args))
        rest = (state, list(elements or ()), dict(entries or ()))
        if state is None and not any(rest[1:]):
            return made
        # Not through `term`: these holders are new, and their ids may be those of dead objects.
        parts = (self._composite(p) if type(p) in (list, dict) else self.term(p) for p in rest)
        return node("restore", [made, *parts])


def _constructor_fields(value: object) -> list[str] | None:
    """Return a dataclass's fields, if passing them to its constructor gives the same object."""
    cls: Any = type(value)
    names = [
        *getattr(cls, "__dataclass_fields__", ()),
        *(a.name for a in getattr(cls, "__attrs_attrs__", ())),
    ]
    with suppress(Exception):
        held = {name: getattr(value, name) for name in names}
        if names and set(getattr(value, "__dict__", names)) <= set(names):
            twin = cls(
                **clone(held, {})
            )  # Of copies, as a constructor may change what it is given.
            if all(getattr(twin, name) == item for name, item in held.items()):
                return names
    return None


def _as_rows(frame: Any) -> list[dict[str, object]] | None:
    """Return a data frame's rows, if they alone make it again. Rows can be varied and read."""
    with suppress(Exception):
        rows = frame.to_dict("records")
        if type(frame)(rows).equals(frame) and type(frame.index).__name__ == "RangeIndex":
            return list(rows)
    return None
