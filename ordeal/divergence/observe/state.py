"""Globals and class attributes: which of them a call changed, and putting them back.

Every container that the code can get at is kept beside a shallow copy. One comparison of the two
lists, which C does mostly by identity, then shows that a call changed nothing.
"""

import _thread
import contextvars
import decimal
import io
import itertools
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..values.terms import ATOMS
from .installed import is_installed
from .labels import DECIMALS, DIRECTORY, GLOBAL, is_cache
from .reach import Reach
from .snapshot import attributes

UNSET: Any = object()

_MOST = 200_000  # Entries of containers that are watched, the nearest first.
_CONTAINERS = (dict, list, set, deque, bytearray)
_PLAIN_HOLDERS = ("types", "argparse", "queue", "collections", "_thread", "weakref")


class _Namespace(NamedTuple):
    """Attributes, each of which is state of its own. `only` narrows a module to some of them."""

    label: str
    live: Mapping[str, Any]
    owner: Any = None
    only: Collection[str] | None = None


class _Container(NamedTuple):
    label: str
    live: Any


class _Hidden(NamedTuple):
    """State that takes a call to read. `put` is given what `get` first gave."""

    label: str
    get: Callable[[], Any]
    put: Callable[[Any], object]


class Places:
    """Finds the state that some code can change.

    Args:
        closures: Also the variables that nameless functions have captured. In the caller's own
            process they are left alone, being how a test watches the function that it passes.
    """

    def __init__(self, reaches: Sequence[Reach], closures: bool) -> None:
        self.namespaces: list[_Namespace] = []
        self.containers: list[_Container] = []
        self.hidden: list[_Hidden] = []
        self._labels: set[str] = set()
        self._seen: set[int] = set()
        self._classes = {cls for found in reaches for cls in found.classes}
        self._queue: deque[tuple[str, Any]] = deque()
        self._room = _MOST
        names = {name for found in reaches for name in found.names}
        scopes = {key: scope for found in reaches for key, scope in found.scopes.items()}
        named = {id(s[n]): s[n] for s in scopes.values() for n in sorted(names & s.keys())}
        for scope in scopes.values():
            self._namespace("", scope, None, None if "globals" in names else names)
        for cls in dict.fromkeys(cls for found in reaches for cls in found.classes):
            if not issubclass(cls, Enum):
                self._namespace(f"{cls.__name__}.", vars(cls), cls, names)
        for function in dict.fromkeys(f for found in reaches for f in found.functions):
            self._function(function, closures or id(function) in named)
        stored = {name for found in reaches for name in found.stored}
        for module in (value for value in named.values() if type(value) is ModuleType):
            if stored and id(vars(module)) not in scopes:  # A library's, which it may patch.
                label = f"{module.__name__}."
                self.namespaces.append(_Namespace(label, vars(module), None, stored))
        self.hidden += [hidden for word, hidden in _PROCESS.items() if word in names]
        while self._queue and self._room > 0:
            with suppress(Exception):  # Lazy proxies may raise on any touch.
                self._visit(*self._queue.popleft())
        self.labels = frozenset(GLOBAL + label for label in self._labels)
        self.labels |= {hidden.label for hidden in _PROCESS.values()}

    def _namespace(self, label: str, live: Any, owner: Any, only: Collection[str] | None) -> None:
        self.namespaces.append(_Namespace(label, live, owner, only))
        self._room -= len(live)
        # Public names first, so that a private alias does not lend a value its label.
        for name in sorted(filter(_is_name, live), key=lambda name: (name[0] == "_", name)):
            if only is None or name in only:
                self._labels.add(label + name)
                self._follow(label + name, live[name], partial(_assign, live, owner, name))

    def _follow(self, label: str, value: Any, assign: Callable[[Any], None] | None = None) -> None:
        if type(value) is itertools.count and assign:
            self._counter(label, value, assign)
        elif type(value) not in ATOMS and id(value) not in self._seen:
            self._seen.add(id(value))
            self._queue.append((label, value))

    def _counter(self, label: str, first: Any, assign: Callable[[Any], None]) -> None:
        """A count cannot be set back, so it is replaced."""
        held = [first]

        def put(text: str) -> None:
            held[0] = itertools.count(*map(int, re.findall(r"-?\d+", text)))
            assign(held[0])

        if re.fullmatch(r"count\([-\d, ]+\)", repr(first)):
            self.hidden.append(_Hidden(GLOBAL + label, lambda: repr(held[0]), put))

    def _function(self, function: FunctionType, closures: bool) -> None:
        # A mutable default is private, whatever its name: only later calls can see it.
        for index, value in enumerate(
            (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        ):
            if isinstance(value, _CONTAINERS):
                self._follow(f"{function.__name__}._cached_default{index}", value)
        if any(map(_is_name, vars(function))):
            self._namespace(f"{function.__name__}.", vars(function), None, None)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells if closures else ():
            with suppress(ValueError):
                value, label = cell.cell_contents, f"{function.__name__}._{name}"
                if not callable(value) and id(cell) not in self._seen:
                    self._seen.add(id(cell))
                    self._labels.add(label)
                    self._attribute(label, cell, "cell_contents")
                    self._follow(label, value)

    def _attribute(self, label: str, owner: Any, name: str) -> None:
        get, put = partial(getattr, owner, name, UNSET), partial(object.__setattr__, owner, name)
        self.hidden.append(_Hidden(GLOBAL + label, get, put))

    def _visit(self, label: str, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, type | ModuleType | FunctionType | Enum):
            return
        self._labels.add(label)
        if issubclass(kind, _CONTAINERS):
            self.containers.append(_Container(GLOBAL + label, value))
            self._room -= len(value)
        if issubclass(kind, dict):
            for key, item in list(dict.items(value)):
                if type(item) not in ATOMS:
                    self._follow(f"{label}[{key!r}]" if type(key) in ATOMS else label, item)
        elif issubclass(kind, list | tuple | deque):
            for index, item in enumerate(value):
                if type(item) not in ATOMS:
                    self._follow(f"{label}[{index}]", item)
        elif access := _access(value):
            self.hidden.append(_Hidden(GLOBAL + label, *access))
        elif kind.__name__ in ("method", "builtin_function_or_method"):
            self._follow(label, value.__self__)
        if kind in self._classes or kind.__module__ in _PLAIN_HOLDERS:
            own = getattr(value, "__dict__", {})
            if hasattr(value, "__dict__"):
                self._namespace(f"{label}.", own, None, None)
            for name, item in attributes(value).items():
                if name not in own:
                    self._labels.add(f"{label}.{name}")
                    self._attribute(f"{label}.{name}", value, name)
                    self._follow(f"{label}.{name}", item)


def _is_name(name: object) -> bool:
    return type(name) is str and name != "" and not name.endswith("__")


def _assign(live: Any, owner: Any, name: str, value: Any) -> None:
    if owner is not None and value is UNSET:
        type.__delattr__(owner, name)
    elif owner is not None:
        type.__setattr__(owner, name, value)
    elif value is UNSET:
        del live[name]
    else:
        live[name] = value


def _access(value: Any) -> tuple[Callable[[], Any], Callable[[Any], object]] | None:
    """Return how to read and reset the library objects that globals often are."""
    kind = type(value)
    if kind in (io.StringIO, io.BytesIO):
        return value.getvalue, lambda text: (value.seek(0), value.truncate(), value.write(text))
    if kind is _thread.LockType:
        return value.locked, lambda held: value.acquire(False) if held else value.release()
    if kind is contextvars.ContextVar:
        # One that was never set cannot be unset: the runner gives each call a context of its own.
        return partial(value.get, UNSET), lambda _: None
    if kind.__name__ == "ndarray" and value.size <= 1000 and value.flags.writeable:
        first = value.copy()
        return lambda: repr(value.tolist()), lambda _: value.__setitem__(..., first)
    if kind.__module__ == "sqlite3" and kind.__name__ == "Connection":
        return _database(value)
    return None


def _database(connection: Any) -> tuple[Callable[[], Any], Callable[[Any], object]] | None:
    if connection.execute("PRAGMA database_list").fetchone()[2]:
        return None  # It is in a file, and compared as one.
    first = connection.serialize()

    def put(_: object) -> None:
        connection.rollback()
        connection.deserialize(first)

    return lambda: list(connection.iterdump()), put


def _decimal_context() -> tuple[int, str]:
    context = decimal.getcontext()
    return context.prec, context.rounding


# Settings of the whole process, by a name that code must mention in order to change them.
_PROCESS = {
    "chdir": _Hidden(DIRECTORY, os.getcwd, os.chdir),
    "getcontext": _Hidden(DECIMALS, _decimal_context, lambda _: None),
    "setcontext": _Hidden(DECIMALS, _decimal_context, lambda _: None),
}


def held_by(found: Reach, checkout: str) -> frozenset[str]:
    """Return the labels of the globals that a version has, beyond those that it names."""
    near = [("", scope) for scope in found.scopes.values()]
    near += [(f"{cls.__name__}.", vars(cls)) for cls in found.classes]
    labels = {prefix + name for prefix, scope in near for name in scope if _is_name(name)}
    for module in list(sys.modules.values()) if checkout else ():
        scope = vars(module) if type(module) is ModuleType else {}
        if str(scope.get("__file__")).startswith(checkout):
            labels.update(name for name in scope if _is_name(name) and name[0] != "_")
    return frozenset(GLOBAL + label for label in labels)


def _copy(live: Any) -> Any:
    base = next(base for base in (*_CONTAINERS, type(vars(object))) if isinstance(live, base))
    return base(live) if base in _CONTAINERS and base is not dict else dict(live.items())


def _same(a: Any, b: Any) -> bool:
    try:
        return a is b or (type(a) is type(b) and bool(a == b))
    except Exception:
        return False


class State:
    """Holds the first state of some places.

    Args:
        declared: What the user's own side effects reach, and which is theirs to compare.
    """

    def __init__(self, places: Places, declared: Reach) -> None:
        theirs = {GLOBAL + name for name in declared.names if declared.scopes}

        def ours(label: str) -> bool:
            return re.split(r"[.\[]", label)[0] not in theirs

        self._ours = ours
        namespaces = [n for n in places.namespaces if id(n.live) not in declared.objects]
        containers = [c for c in places.containers if id(c.live) not in declared.objects]
        self._hidden = [hidden for hidden in places.hidden if ours(hidden.label)]
        self._places: list[_Namespace | _Container] = [*namespaces, *containers]
        self._live = [place.live for place in self._places]
        self._labels = {id(c.live): c.label for c in containers if not is_cache(c.label)}
        self.rebase()

    def label_of(self, value: object) -> str:
        """Return the label of a container that is part of the first state, or ""."""
        return self._labels.get(id(value), "")

    def rebase(self) -> None:
        """Take the present state for the first."""
        self._first = list(map(_copy, self._live))
        self._first_hidden = [_read(hidden) for hidden in self._hidden]
        self._modules = len(sys.modules)
        self._undo: list[Callable[[], object]] = []

    def changes(self) -> dict[str, Any]:
        """Return the present value of all that has changed, by label."""
        try:
            if self._live == self._first and not self._hidden:
                return {}
        except Exception:  # A new value whose `==` raises, such as an array.
            pass
        self._undo = []
        return {label: value for label, value in self._changed() if self._ours(label)}

    def _changed(self) -> Iterator[tuple[str, Any]]:
        for place, first in zip(self._places, self._first, strict=True):
            with suppress(Exception):
                if place.live == first:
                    continue
            if isinstance(place, _Container):
                self._undo.append(partial(_refill, place.live, first))
                yield place.label, place.live
            else:
                yield from self._assigned(place, first)
        for hidden, first in zip(self._hidden, self._first_hidden, strict=True):
            if not _same(value := _read(hidden), first):
                self._undo.append(partial(hidden.put, first))
                yield hidden.label, value

    def _assigned(self, place: _Namespace, first: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for name in {**first, **place.live}:
            was, now = first.get(name, UNSET), place.live.get(name, UNSET)
            if was is now:
                continue
            label = f"{GLOBAL}{place.label}{name}"
            named = _is_name(name) and (place.only is None or name in place.only)
            if named and self._ours(label) and type(now) not in (ModuleType, itertools.count):
                self._undo.append(partial(_assign, place.live, place.owner, name, was))
                if not _same(was, now):
                    yield label, now
            else:  # Not this code's doing, or only an import.
                _assign(first, None, name, now)

    def restore(self) -> None:
        """Undo what `changes` last found."""
        undo, self._undo = self._undo, []
        for step in undo:
            with suppress(Exception):
                step()

    def has_imported(self) -> bool:
        """Whether a module of the project was imported, whose doings cannot be done again."""
        if len(sys.modules) == self._modules:
            return False
        fresh, self._modules = list(sys.modules.values())[self._modules :], len(sys.modules)
        files = (vars(module).get("__file__") for module in fresh if type(module) is ModuleType)
        return any(file and not is_installed(file) for file in files)


def _read(hidden: _Hidden) -> Any:
    try:
        return hidden.get()
    except Exception:
        return UNSET


def _refill(live: Any, first: Any) -> None:
    live.clear()
    if isinstance(live, dict):
        for key, value in first.items():
            live[key] = value
    else:
        (live.update if isinstance(live, set) else live.extend)(first)
