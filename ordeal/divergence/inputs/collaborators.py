"""Finding the parameters that the code gives orders to, and which therefore take a stand-in."""

import ast
import datetime
import decimal
import inspect
import io
import pathlib
import re
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any, NamedTuple

from ..observe.hinted import annotations_of
from ..observe.source import definition
from .catalogue import SCALAR
from .containers import Many, Record
from .numbers import Integer
from .shape import Either, Shape

_VALUES = (str, bytes, int, float, list, dict, set, io.StringIO, re.Pattern, re.Match)
_MORE_VALUES = (datetime.datetime, datetime.timedelta, decimal.Decimal, pathlib.Path)
_OF_VALUES = frozenset(name for kind in (*_VALUES, *_MORE_VALUES) for name in dir(kind))
_OF_VALUES -= {"info"}  # Paths have one from Python 3.14, but it is far more often a logger's.


class Use(NamedTuple):
    """One call on a parameter. `method` is "" if the parameter itself is called.

    Attributes:
        told: The call has arguments, or its result is dropped: it is an order, not a question.
    """

    method: str
    awaited: bool
    told: bool
    answered: bool


def stand_in(members: Mapping[str, Shape], awaited: bool = False) -> Shape:
    fields = (Record("kw", name, [shape]) for name, shape in members.items())
    return Record("standin", "AsyncMock" if awaited else "Mock", fields)


ANY_ANSWER = Either([SCALAR, Many("list", Integer()), stand_in({})])


def answering(uses: list[Use]) -> Shape:
    """Return a stand-in for what is known only by the calls made on it."""
    methods: dict[str, Shape] = {}
    for use in sorted(uses, key=lambda use: use.answered):
        answer = {"return_value": ANY_ANSWER} if use.answered else {}
        if (answer or use.awaited) and (use.method.isidentifier() or not use.method):
            methods[use.method] = stand_in(answer, use.awaited)
    return methods.get("") or stand_in(methods)


def is_collaborator(uses: list[Use]) -> bool:
    """Whether some order is given that no plain value would understand."""
    return any(use.told and use.method and use.method not in _OF_VALUES for use in uses)


def classes_with(uses: list[Use], function: Any) -> list[type]:
    """Return the most general classes of a function's package that have all these methods."""
    wanted = {use.method.partition(".")[0] for use in uses} - {""}
    package = function.__module__.partition(".")[0]
    modules = (m for name, m in sorted(sys.modules.items()) if name.partition(".")[0] == package)
    found = {
        cls: None
        for module in modules
        for cls in list(vars(module).values())
        if isinstance(cls, type) and cls.__module__.partition(".")[0] == package
        if wanted and wanted <= {name for base in cls.__mro__ for name in vars(base)}
        if not inspect.isabstract(cls) and not getattr(cls, "_is_protocol", False)
    }
    return [cls for cls in found if found.keys().isdisjoint(cls.__mro__[1:])][:3]


def is_described(interface: type) -> bool:
    """Whether an interface takes orders or says what it answers."""
    members = inspect.getmembers_static(interface)
    own = (member for name, member in members if name[0] != "_" or name == "__call__")
    functions = [getattr(member, "fget", member) for member in own]
    return bool(annotations_of(interface)) or any(
        f.__code__.co_argcount + f.__code__.co_kwonlyargcount > 1 or annotations_of(f)
        for f in functions
        if isinstance(f, FunctionType)
    )


def uses_of(function: Any, name: str, depth: int = 0) -> Iterator[Use]:
    """Yield the calls on a parameter: here, in helpers, and in the class that keeps it."""
    found = definition(function) if isinstance(function, FunctionType) else None
    if found is None:
        return
    yield from _calls_on(found.syntax, name)
    scope = function.__globals__
    for part in ast.walk(found.syntax):
        if isinstance(part, ast.Assign) and _is_named(part.value, name) and found.within:
            methods = inspect.getmembers_static(scope.get(found.within), inspect.isfunction)
            for written in filter(None, (definition(method) for _, method in methods)):
                yield from _calls_on(written.syntax, ast.unparse(part.targets[0]))
        elif isinstance(part, ast.Call) and isinstance(part.func, ast.Name) and depth < 2:
            callee = scope.get(part.func.id)
            names = callee.__code__.co_varnames if isinstance(callee, FunctionType) else ()
            for inner, argument in zip(names, part.args, strict=False):
                if _is_named(argument, name):
                    yield from uses_of(callee, inner, depth + 1)


def _is_named(syntax: ast.AST, name: str) -> bool:
    return isinstance(syntax, ast.Name) and syntax.id == name


def _calls_on(syntax: ast.AST, holder: str) -> Iterator[Use]:
    parts = list(ast.walk(syntax))
    awaited = {part.value: part for part in parts if isinstance(part, ast.Await)}
    dropped = {part.value for part in parts if isinstance(part, ast.Expr)}
    for call in parts:
        if isinstance(call, ast.Call):
            path = f"{ast.unparse(call.func)}."
            if path.startswith(f"{holder}."):
                method = path.removeprefix(f"{holder}.").rstrip(".")
                unused = awaited.get(call, call) in dropped
                told = bool(unused or call.args or call.keywords)
                yield Use(method, call in awaited, told, not unused)
