"""Globals that a memoized function reads and that its module changes, so that it can go stale."""

import ast
import linecache
from collections.abc import Iterable, Iterator
from types import FunctionType

from .source import parsed

_MUTATORS = frozenset(
    ["append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear"]
)


def frozen_globals(cached: Iterable[FunctionType]) -> frozenset[str]:
    found: set[str] = set()
    for function in cached:
        code = function.__code__
        tree = parsed("".join(linecache.getlines(code.co_filename)))
        others = (
            part
            for part in ast.walk(tree)
            if isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef)
            and part.name != code.co_name
        )
        written = {name for other in others for name in _written(other)}
        found |= written & set(code.co_names) & function.__globals__.keys()
    return frozenset(found)


def _written(function: ast.AST) -> Iterator[str]:
    for part in ast.walk(function):
        if isinstance(part, ast.Global):
            yield from part.names
        elif isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.value, ast.Name):
            mutating = getattr(part, "attr", "") in _MUTATORS
            if mutating or not isinstance(part.ctx, ast.Load):
                yield part.value.id
