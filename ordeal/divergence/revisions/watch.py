"""Looking at what an import did: the lines that it ran, and the values that it left."""

import gc
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any

from ...core.hashing import sha256_hex
from ..observe.reach import reach
from ..observe.source import nested_code
from ..values.standard import standard
from ..values.terms import ATOMS
from .names import is_prefix

_MOST_WATCHED = 400
_MOST_ITEMS = 50_000


@contextmanager
def tracing(files: Mapping[str, str], lines: set[tuple[str, int]]) -> Iterator[None]:
    """Add to `lines` what runs in some files, which are given by their full and short names."""

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        lines.add((files[frame.f_code.co_filename], frame.f_lineno))
        return on_line

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename in files else None)
    try:
        yield
    finally:
        sys.settrace(before)


def functions_at(lines: Mapping[str, set[int]]) -> dict[FunctionType, set[int]]:
    """Return the live functions that hold some lines, closures and hidden methods among them."""
    found: dict[FunctionType, set[int]] = {}
    for thing in gc.get_objects():
        if type(thing) is FunctionType and (wanted := lines.get(thing.__code__.co_filename)):
            code = thing.__code__
            own = [line or 0 for part in nested_code(code) for _, _, line in part.co_lines()]
            if held := {n for n in wanted if code.co_firstlineno <= n <= max(own, default=0)}:
                found[thing] = held
    order = sorted(found, key=lambda f: (f.__code__.co_filename, f.__code__.co_firstlineno))
    return {function: found[function] for function in order[:_MOST_WATCHED]}


def look_up(name: str) -> tuple[Any, Any]:
    """Return what `module:name` is, and what holds it. Raises `KeyError` or `AttributeError`."""
    module, _, path = name.partition(":")
    holder, value = None, sys.modules[module]
    for part in path.split("."):
        holder, value = value, inspect.getattr_static(value, part)
    return value, holder


def digest_of(value: object, checkout: str) -> str:
    """Return a hash of a value, or "" if it holds an object whose insides may be hidden."""
    if isinstance(value, ModuleType):
        return f"module {value.__name__}"
    pending: list[Any] = [value]
    for part in islice(pending, _MOST_ITEMS):
        if type(part) in (list, tuple, set, frozenset):
            pending += part
        elif type(part) is dict:
            pending += [*part, *part.values()]
        elif not (
            type(part) in ATOMS
            or isinstance(part, type | Enum)
            or inspect.isroutine(part)
            or type(part).__module__ in ("typing", "types")
            or standard(part, repr) is not None
        ):
            return ""
    whole = len(pending) < _MOST_ITEMS
    return reach(value, checkout=checkout).digest if whole else ""


def data_in(value: object, checkout: str) -> str:
    """Return a hash of the text, numbers and patterns in a value, or "" if it holds anything else.

    A list that becomes a set, or a table that is sorted, keeps its hash.
    """
    pending: list[Any] = [value]
    found = set()
    for part in islice(pending, _MOST_ITEMS):
        if type(part) in (list, tuple, set, frozenset, dict):
            pending += part.items() if type(part) is dict else part
        elif type(part) in ATOMS or (part := standard(part, repr)) is not None:
            found.add(ascii(part).replace(checkout, ""))
        else:
            return ""
    return sha256_hex(ascii(sorted(found)))


def is_dispatched(cls: type, name: str) -> bool:
    """Whether a method could be called by code that does not spell its name."""
    if any(name in vars(base) for base in cls.__mro__[1:]):
        return True
    return any(is_prefix(text, name) for text in _looked_up_in(cls.__mro__))


def _looked_up_in(classes: Iterable[type]) -> Iterator[str]:
    for member in (member for cls in classes for member in vars(cls).values()):
        for code in nested_code(member.__code__) if type(member) is FunctionType else ():
            if not {"getattr", "hasattr", "dir"}.isdisjoint(code.co_names):
                yield from (constant for constant in code.co_consts if type(constant) is str)
