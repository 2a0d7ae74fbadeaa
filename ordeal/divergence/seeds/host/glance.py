"""A snapshot of only what a value shows in public, cut short where it is deep or large.

A test's objects are whole applications, and it is not done with them when they are looked at.
"""

import dis
import logging
import re
import sys
import types
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any

from ...observe.snapshot import Camera, attributes
from ...values.names import Names
from ...values.terms import ATOMS, Term, keyword, node, packed, tag_of
from ..runs import UNSEEN
from ..syntax import is_private

_OBJECTS, _OBJECT_DEPTH, _DEPTH, _PARTS = 60, 3, 12, 4000
_ROUTINES = (types.FunctionType, types.BuiltinFunctionType, types.MethodType, partial)
# These tell where code is, or what it logged, and not what it does.
_INCIDENTAL = (
    *(types.FrameType, types.TracebackType, types.CodeType, types.CoroutineType),
    *(types.ModuleType, logging.LogRecord, logging.Handler, property),
)
_TOOLS = ("_pytest", "pytest", "unittest", "traceback", "inspect", "asyncio", "random", "socket")
_BASES = (dict, list, tuple, set, frozenset, str, bytes, int, float)
_ROUTINE_CALL = re.compile(r"\b(__\w+__|debug|info|warning|error|exception|critical)$")
_RAISE = dis.opmap["RAISE_VARARGS"]


class _Labels(Names):
    """A class may move to another module, and a private one may be renamed."""

    def label(self, cls: type) -> str:
        if cls.__module__.partition(".")[0] in ("numpy", "pandas", *sys.stdlib_module_names):
            return super().label(cls)
        return ":" + next(base.__name__ for base in cls.__mro__ if base.__name__[:1] != "_")


class Glance(Camera):
    """A camera for tests.

    Args:
        folders: Each private folder, with what to call it.
        temp: In this one, the first name is made up afresh each time.
        is_ours: Says whether a module is the project's own.
    """

    def __init__(
        self, max_items: int, folders: Mapping[str, str], temp: str, is_ours: Callable[[Any], bool]
    ) -> None:
        super().__init__(_Labels(), 0)
        self._is_ours = is_ours
        self._most = max_items
        self.aliases = dict(folders)
        self._temporary = re.compile(re.escape(temp) + r"(/pytest-of-[^/]+/pytest-\d+)?(/[\w.-]+)?")
        self._temp = temp
        self._depth = self._objects = self._object_depth = self._parts = 0
        self._thorough = False

    def take(self, value: object, thorough: bool = False) -> bytes:
        """`thorough` is for a value that the program is done with: it may be used up."""
        self._depth = self._objects = self._object_depth = self._parts = 0
        self._thorough, self.max_items = thorough, self._most if thorough else 0
        self.functions.clear()
        self.errors.clear()
        try:
            term = self.snapshot(value)
        except Exception:
            term = UNSEEN
        return self.pack(term)

    def pack(self, term: Term) -> bytes:
        data = packed(term)
        marks = (self._temp, ".py", " at 0x", *self.aliases)
        if any(mark.encode(errors="replace") in data for mark in marks):
            return packed(self._scrubbed(term))
        return data

    def _scrubbed(self, term: Term) -> Term:
        if type(term) is tuple:
            return (term[0], term[1], tuple(map(self._scrubbed, term[2])))
        if type(term) is bytes:
            text = self._scrubbed(term.decode("latin-1"))
            return text if text is UNSEEN else text.encode("latin-1")
        if type(term) is not str:
            return term
        if re.search(r'\.py", line \d+', term):  # A traceback quotes the source.
            return UNSEEN
        term = self._temporary.sub("<temporary>", term)
        for text, alias in self.aliases.items():
            term = term.replace(text, alias)
        return re.sub(r"(?<=\.py):\d+| at 0x[0-9a-f]{6,}", "", term)

    def term(self, value: Any) -> Term:
        cls = type(value)
        if cls in ATOMS:
            return value
        self._parts += 1
        if self._depth > _DEPTH or self._parts > _PARTS or issubclass(cls, _INCIDENTAL):
            return UNSEEN
        if issubclass(cls, _ROUTINES):
            return UNSEEN
        if issubclass(cls, BaseException):
            return self.error(value)
        self._depth += 1
        try:
            made = super().term(value)
        finally:
            self._depth -= 1
        # Where a cycle is met depends on the path taken to it, which a new attribute changes.
        return UNSEEN if tag_of(made) == "note" and made[1].startswith("<cycl") else made

    def error(self, error: BaseException) -> Term:
        """An error that no `raise` made has the tag "accident", and its message is not compared.

        The interpreter's own messages name variables and operators, which any rewrite changes.
        Its second item says whether it came out of the project's code.
        """
        label = self.names.label(type(error))
        trace = error.__traceback__
        inside = False
        while trace and trace.tb_next:
            trace = trace.tb_next
            inside = inside or self._is_ours(trace.tb_frame.f_globals.get("__name__"))
        meant = not trace or trace.tb_frame.f_code.co_code[trace.tb_lasti] == _RAISE
        message = UNSEEN
        with suppress(Exception):
            message = str.__str__(str(error))
        if not meant or isinstance(error, AssertionError | RecursionError):
            return ("accident", label, (message, inside))
        self._depth += 4
        state = {n: v for n, v in attributes(error).items() if n[:1] != "_"}
        fields = node("object", self._fields(**state)) if self._depth <= _DEPTH else UNSEEN
        self._depth -= 4
        return ("error", label, (message, fields))

    def _instance(self, value: Any, label: str) -> Term:
        cls = type(value)
        package = cls.__module__.partition(".")[0]
        if any(base.__name__ == "NonCallableMock" for base in cls.__mro__):
            return node(
                "list",
                (
                    self._told(*call)
                    for call in value.mock_calls
                    if not _ROUTINE_CALL.search(call[0])
                ),
            )
        if package in _TOOLS or cls.__name__ == "WarningMessage":
            return UNSEEN
        if package in sys.stdlib_module_names and not attributes(value):
            return super()._instance(value, label)
        self._objects += 1
        if self._objects > _OBJECTS or self._object_depth >= _OBJECT_DEPTH:
            return UNSEEN
        state = attributes(value)
        shown = {name: held for name, held in state.items() if name[:1] != "_"}
        if base := next((base for base in _BASES if isinstance(value, base)), None):
            shown[""] = _content(value, base)
        if not self._object_depth and package not in sys.stdlib_module_names:
            shown |= self._asked(value, hides=len(shown) < len(state) or not state)
        self._object_depth += 1
        try:
            return node("object", [keyword(n, self.term(shown[n])) for n in sorted(shown)], label)
        finally:
            self._object_depth -= 1

    def _told(self, name: str, args: Any, kwargs: Any) -> Term:
        return node("step", [*map(self.term, args), *self._fields(**kwargs)], name)

    def _asked(self, value: Any, hides: bool) -> dict[str, Any]:
        """Run the object's own code, to learn what its private state amounts to."""
        cls: Any = type(value)
        readers: dict[str, Any] = {}
        if hides and cls.__repr__ is not object.__repr__:
            readers["__repr__()"] = repr
        if self._thorough and self._depth <= 2:
            for base in cls.__mro__:
                for name, member in vars(base).items():
                    if isinstance(member, property | cached_property) and name[:1] != "_":
                        readers[name] = lambda held, name=name: getattr(held, name)
            if cls.__str__ is not object.__str__:
                readers["__str__()"] = str
            if isinstance(value, Mapping):
                readers["items()"] = lambda held: dict(islice(held.items(), self._most))
            elif isinstance(value, Collection | Iterator):
                readers["__iter__()"] = lambda held: list(islice(held, self._most))
        view = {}
        for name, read in readers.items():
            with suppress(Exception):
                view[name] = read(value)
        if is_private(cls.__name__) or "<function" in str(view.get("__repr__()")):
            view.pop("__repr__()", None)
        return view


def _content(value: Any, base: Any) -> object:
    if base is dict:
        return dict(dict.items(value))
    if issubclass(base, Sequence | set | frozenset) and base not in (str, bytes):
        return base(base.__iter__(value))
    return base.__getnewargs__(value)[0]
