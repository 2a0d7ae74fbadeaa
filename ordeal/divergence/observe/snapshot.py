"""Describing any object as a term, by its structure and not by its `==` or its `repr`."""

import io
import marshal
import pickle
import re
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, ItemsView, Iterator, KeysView, Mapping, ValuesView
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from typing import Any, NoReturn

from ..values.build import clone
from ..values.doubles import StandIn
from ..values.names import Names, name_of
from ..values.standard import standard
from ..values.terms import ATOMS, Term, keyword, mapping, node, packed
from .special import BOUND, MISSING, special_view

MAX_NODES = 20_000_000
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")
ENDED: Term = ("note", "it ends", ())
GOES_ON: Term = ("note", "more", ())

_LOGGING_VALUES = ("LogRecord", "Formatter", "PercentStyle", "StrFormatStyle", "Filter")
_PICKLED = b"\x80"  # How a pickle starts, and no marshalled term does.
_BUILT_IN = (list, dict, tuple, set, frozenset)
_ROUTINES = (types.FunctionType, types.BuiltinFunctionType, types.MethodType, partial)
_BASES: dict[type, Any] = {
    int: int.__int__,
    float: float.__float__,
    str: str.__str__,
    bytes: lambda value: bytes(memoryview(value)),
    dict: lambda value: dict(dict.items(value)),
    list: list.copy,
    tuple: lambda value: list(tuple.__iter__(value)),
    set: set,
    frozenset: frozenset,
    deque: list,
}


class TooLarge(Exception):
    """The object has more parts than can be compared."""


class _NotPlain(Exception):
    pass


class _PlainPickler(pickle.Pickler):
    """Pickles built-in data at C speed, and gives up at anything else."""

    def reducer_override(self, obj: object) -> NoReturn:
        raise _NotPlain


def error_term(error: BaseException, names: Names) -> Term:
    try:
        message = repr(error.code) if isinstance(error, SystemExit) else str(error)
    except Exception:
        message = "<str() of this exception fails>"
    text = error.code if isinstance(error, SystemExit) and type(error.code) in ATOMS else message
    return ("error", names.label(type(error)), (str.__str__(text) if text is message else text,))


def thaw(frozen: bytes) -> Term:
    """Return the term for what `Camera.freeze` gave."""
    if frozen[:1] == _PICKLED:
        return Camera(Names(), 0).term(pickle.loads(frozen))
    return marshal.loads(frozen)


class Camera:
    """Takes snapshots.

    Args:
        max_items: How many items are taken from an iterator.
        viewed: Classes whose private layout may differ between the sides. What their instances
            show in public (properties, text, items) is recorded too, under names with a dot.

    Attributes:
        blind: Types whose content could not be seen.
        functions, errors: The nameless functions and the exceptions that were met.
        cut: Some iterator had more than `max_items`.
    """

    def __init__(self, names: Names, max_items: int, viewed: Collection[type] = ()) -> None:
        self.names = names
        self.max_items = max_items
        self.viewed = viewed
        self.blind: set[str] = set()
        self.functions: list[Any] = []
        self.errors: list[BaseException] = []
        self.cut = False
        self._reset()

    def _reset(self) -> None:
        self._open: dict[int, int] = {}
        self._done: dict[int, tuple[Term, int, object]] = {}
        self._nodes = self._loops = self._cyclic = 0
        self._viewing = False

    def freeze(self, value: object) -> bytes:
        """Return bytes such that equal bytes mean equal values. The converse needs `thaw`."""
        if type(value) in ATOMS:
            return packed(value)
        if type(value) in _BUILT_IN:
            buffer = io.BytesIO()
            with suppress(_NotPlain, RecursionError, pickle.PicklingError):
                _PlainPickler(buffer, 4).dump(value)
                return buffer.getvalue()
        return packed(self.snapshot(value))

    def snapshot(self, value: object) -> Term:
        self._reset()
        return self.term(value)

    def term(self, value: Any) -> Term:
        if type(value) in ATOMS:
            return value
        key = id(value)
        if key in self._open:
            self._loops += 1
            return ("note", f"<cycle, {len(self._open) - self._open[key]} up>", ())
        if key in self._done:
            found, size, _ = self._done[key]
            self._loops += not size
            self._count(size)
            return found
        nodes, loops = self._nodes, self._loops
        self._count(1)
        self._open[key] = len(self._open)
        try:
            made = self._describe(value)
        finally:
            del self._open[key]
        # The value is held, so that a temporary's id cannot come to mean another object.
        if loops == self._loops:
            self._done[key] = (made, self._nodes - nodes, value)
        else:  # Unfolding a cyclic graph along every path would take for ever.
            self._cyclic += 1
            self._done[key] = (("note", f"<cyclic object {self._cyclic}>", ()), 0, value)
        return made

    def _count(self, nodes: int) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES:
            raise TooLarge

    def _all(self, values: Collection[Any]) -> tuple[Term, ...]:
        self._count(len(values))
        if ATOMS.issuperset(map(type, values)):
            return tuple(values)
        return tuple([self.term(value) for value in values])

    def _describe(self, value: Any) -> Term:
        cls = type(value)
        if cls is list or cls is tuple:
            return (cls.__name__, "", self._all(value))
        if cls is dict:
            return mapping(zip(self._all(value), self._all(value.values()), strict=True))
        if cls is set or cls is frozenset:
            return node(cls.__name__, sorted(self._all(value), key=packed))
        if cls is StandIn:
            return node("note", head=repr(value))
        if (known := standard(value, self.term)) is not None:
            return known
        label = self.names.label(cls)
        if isinstance(value, Enum):
            member = node("name", head=f"{label}.{value.name}")
            return node("object", [keyword("", member), *self._fields(value=value._value_)], label)
        if isinstance(value, type):
            return node("name", head=self.names.label(value))
        if isinstance(value, types.ModuleType):
            return node("name", head=value.__name__)
        if isinstance(value, _ROUTINES):
            name = getattr(value, "__qualname__", "<")
            if "<" not in name and not isinstance(value, types.MethodType):
                return node("name", head=f":{name}")
            self.functions.append(value)
            return node("opaque", head="function")
        if isinstance(value, BaseException):
            self.errors.append(value)
            return error_term(value, self.names)
        if (special := self._special(value, label)) is not None:
            return special
        # An iterator whose class was written in Python is an object, whose state is its position.
        if (
            isinstance(value, Iterator)
            and cls not in self.viewed
            and not hasattr(value, "__dict__")
        ):
            return self._iterator(value)
        return self._instance(value, label)

    def drain(self, iterator: Iterator[Any], kept: list[Any] | None) -> Term:
        """Describe what an iterator yields and how it ends. `kept` gets copies of the items."""
        self._reset()
        return self._iterator(iterator, kept)

    @staticmethod
    def is_opaque(frozen: bytes) -> bool:
        return frozen.startswith(packed(("opaque", "", ()))[:16])

    def _iterator(self, iterator: Iterator[Any], kept: list[Any] | None = None) -> Term:
        items: list[Term] = []
        ending = GOES_ON
        while len(items) < self.max_items:
            try:
                item = next(iterator)
            except StopIteration as stop:
                ending = ENDED if stop.value is None else self._returning(stop.value)
                break
            except (MemoryError, RecursionError):
                raise
            except (Exception, SystemExit) as error:
                ending = error_term(error, self.names)
                self.errors.append(error)
                break
            if kept is not None:
                kept.append(clone(item, {}))
            if type(item) in ATOMS:
                items.append(item)
            else:
                # A generator may yield one list again and again, changing it in between.
                self._done = {}
                items.append(self.term(item))
        self.cut = self.cut or ending is GOES_ON
        return node("iterator", [node("list", items), ending])

    def _returning(self, value: object) -> Term:
        return node("object", [keyword("", self.term(value))], "return")

    def _fields(self, **values: object) -> list[Term]:
        return [keyword(name, self.term(value)) for name, value in values.items()]

    def _special(self, value: Any, label: str) -> Term | None:
        """Describe the library types whose attributes say too little, or too much."""
        library, _, kind = label.partition(":")
        library = library.partition(".")[0]
        if library == "numpy" and hasattr(value, "dtype") and hasattr(value, "tobytes"):
            raw = value.dtype.kind in "biufc" and value.dtype.itemsize <= 8
            raw = raw and not hasattr(value, "mask")
            if raw and kind != "ndarray" and not value.shape:
                return node("object", [keyword("", self.term(value.item()))], label)
            content = value.tobytes() if raw else self.term(value.ravel().tolist())
            array = node("array", [node("tuple", value.shape), content], str(value.dtype))
            return array if kind == "ndarray" else node("object", [keyword("", array)], label)
        if library == "pandas" and kind == "DataFrame":
            columns = [
                (name, column.to_numpy(), str(column.dtype)) for name, column in value.items()
            ]
            fields = self._fields(index=value.index, columns=columns)
        elif library == "pandas" and hasattr(value, "to_numpy") and hasattr(value, "dtype"):
            fields = self._fields(
                name=getattr(value, "name", None),
                dtype=str(value.dtype),
                index=value.index if kind == "Series" else None,
                values=value.to_numpy(),
            )
        elif isinstance(value, re.Match):
            fields = self._fields(span=value.span(), match=value[0], groups=value.groups())
        elif isinstance(value, io.StringIO | io.BytesIO) and not value.closed:
            fields = self._fields(content=value.getvalue(), position=value.tell())
        elif isinstance(value, KeysView | ValuesView | ItemsView):
            fields = [keyword("", self.term(list(value)))]
        elif isinstance(value, types.MappingProxyType):
            fields = [keyword("", self.term(dict(value)))]
        elif label == "contextlib:_GeneratorContextManager":
            fields = [keyword("", self.term(value.gen))]
        elif library in ("_hashlib", "_blake2", "_sha3") and "shake" not in value.name:
            fields = self._fields(name=value.name, digest=value.hexdigest())
        elif library in ("logging", "_thread", "threading") and kind not in _LOGGING_VALUES:
            fields = []  # Handles on the process, not values.
        else:
            return None
        return node("object", fields, label)

    def _instance(self, value: Any, label: str) -> Term:
        cls = type(value)
        state = attributes(value)
        fields = []
        if isinstance(value, tuple) and hasattr(cls, "_fields"):
            state.update(zip(cls._fields, tuple.__iter__(value), strict=False))
        elif isinstance(value, OrderedDict):
            fields.append(keyword("", self.term(list(OrderedDict.items(value)))))
        elif base := next((base for base in cls.__mro__ if base in _BASES), None):
            fields.append(keyword("", self.term(_BASES[base](value))))
        elif _has_hidden_state(cls):
            if (hidden := _hidden_state(value)) is None:
                self.blind.add(name_of(cls))
                if not state:
                    return node("opaque", head=label)
            fields.append(keyword("", self.term(hidden)))
        # In a fixed order, so that both sides meet the parts of a cycle in the same one.
        terms = {name: self.term(state[name]) for name in sorted(state)}
        fields += [keyword(name, terms[name]) for name in state]
        if isinstance(value, deque):
            fields += self._fields(**{BOUND: value.maxlen})
        elif isinstance(value, defaultdict) and value.default_factory and not self._viewing:
            self._viewing = True
            with suppress(Exception):
                fields += self._fields(**{MISSING: value.default_factory()})
            self._viewing = False
        if cls in self.viewed:
            fields += self._fields(**special_view(value))
        if cls in self.viewed and not self._viewing:
            self._viewing = True
            try:
                fields += self._fields(**_public_view(value, state))
            finally:
                self._viewing = False
        return node("object", fields, label)


def attributes(value: object) -> dict[str, Any]:
    """Return what an object keeps in its `__dict__` and its slots."""
    try:
        found = {str(k): v for k, v in object.__getattribute__(value, "__dict__").items()}
    except AttributeError:
        found = {}
    for base in type(value).__mro__:
        if "__slots__" in vars(base):
            for name, slot in vars(base).items():
                if isinstance(slot, types.MemberDescriptorType):
                    with suppress(AttributeError):
                        found[name] = slot.__get__(value)
    found.pop("__orig_class__", None)
    return found


def _has_hidden_state(cls: type) -> bool:
    """Whether a base written in C holds data that is in no attribute."""
    immutable_type, heap_type = 1 << 8, 1 << 9
    return any(
        (base.__flags__ & immutable_type or not base.__flags__ & heap_type)
        and base.__basicsize__ > object.__basicsize__
        and base is not types.SimpleNamespace
        for base in cls.__mro__
    )


def _hidden_state(value: Any) -> object:
    with suppress(Exception):
        reduced = value.__reduce_ex__(2)
        if isinstance(reduced, str):
            return reduced
        return [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
    with suppress(Exception):
        if not re.search(r"0x[0-9a-f]{6}", text := repr(value)):
            return text
    return None


def _public_view(value: Any, state: Mapping[str, Any]) -> dict[str, Any]:
    cls: Any = type(value)
    readers: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            if isinstance(member, property) and not name.startswith("_"):
                readers[name] = member.fget
            elif (
                isinstance(member, cached_property)
                and not name.startswith("_")
                and name not in state
            ):
                readers[name] = member.func
    if not any(name.startswith("_") for name in state):
        readers = {}  # All that it knows is in plain sight already.
    elif isinstance(value, Mapping):
        readers["items()"] = lambda held: list(held.items())
    elif isinstance(value, Collection) and not isinstance(value, Iterator):
        readers["__iter__()"] = list
    elif cls.__str__ is not object.__str__:
        readers["__str__()"] = str
    view = {}
    for name, read in readers.items():
        with suppress(Exception):
            view[f".{name}"] = read(value)
    return view
