"""Evaluating annotations one at a time, with the names that only a type checker sees."""

import ast
import builtins
import linecache
import sys
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from ..observe.source import parsed

_LIKELY = ("typing", "collections.abc", "datetime", "decimal", "fractions", "pathlib", "uuid")
_checking: dict[tuple[str, int], dict[str, Any]] = {}


class Unresolved(Exception):
    """Its argument is the text of the annotation."""


class _Scope(dict[str, Any]):
    def __init__(self, module: Mapping[str, Any], nearby: Mapping[str, Any]) -> None:
        self._module, self._nearby = module, nearby

    def __missing__(self, name: str) -> Any:
        for scope in (self._nearby, self._module, vars(builtins)):
            if name in scope:
                return scope[name]
        if name in (hidden := _type_checking_names(self._module)):
            return hidden[name]
        if name in sys.stdlib_module_names:
            return import_module(name)
        for module in _LIKELY:
            if hasattr(import_module(module), name):
                return getattr(import_module(module), name)
        # An import that fails here, such as an optional package, need not spoil a whole union.
        return Unknown


class _Absorbing(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, item: object) -> Any:
        return cls


class Unknown(metaclass=_Absorbing):
    """Stands for a name in an annotation that cannot be found."""


def evaluate(text: str, module: Mapping[str, Any], nearby: Mapping[str, Any]) -> Any:
    """Return what an annotation means in a module. `nearby` names come before the module's."""
    try:
        tree = ast.parse(f"({text})", mode="eval")
        scope = _Scope(module, nearby)
        scope["__union__"] = typing.Union
        code = compile(ast.fix_missing_locations(_Unions().visit(tree)), "<annotation>", "eval")
        return eval(code, {}, scope)
    except Exception:
        raise Unresolved(text) from None


class _Unions(ast.NodeTransformer):
    """`"Node" | None` is fine for a type checker and an error at run time."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        both = ast.Tuple([node.left, node.right], ast.Load())
        union = ast.Subscript(ast.Name("__union__", ast.Load()), both, ast.Load())
        return union if isinstance(node.op, ast.BitOr) else node


def _type_checking_names(module: Mapping[str, Any]) -> dict[str, Any]:
    """Run what stands under `if TYPE_CHECKING:`, a statement at a time, in a copy of the module."""
    file = str(module.get("__file__"))
    key = file, id(module)
    if key not in _checking:
        names = _checking[key] = dict(module)
        for block in _conditions(parsed("".join(linecache.getlines(file)))):
            if ast.unparse(block.test).endswith(("TYPE_CHECKING", "MYPY")):
                for statement in block.body:
                    with suppress(Exception):
                        exec(compile(ast.Module([statement], []), file, "exec"), names)
    return _checking[key]


def _conditions(syntax: ast.AST) -> Iterator[ast.If]:
    """Yield the `if` statements that run on import."""
    for child in ast.iter_child_nodes(syntax):
        if isinstance(child, ast.If):
            yield child
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler):
            yield from _conditions(child)
