"""Recompiling functions so that they report their branches and comparisons to the probe.

This needs no trace function, so it works under coverage.py and debuggers. It only ever guides the
search: a witness is replayed on the original code.
"""

import ast
import copy
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from .probe import OPERATORS, PROBE
from .source import Definition, compile_like, copied, definition

_PLACEHOLDER = "\0probe\0"
_METHODS = frozenset(
    [
        *("get", "pop", "setdefault", "startswith", "endswith", "find", "rfind", "index", "count"),
        *("split", "rsplit", "partition", "rpartition", "replace", "removeprefix", "removesuffix"),
        *("match", "fullmatch", "search", "isdigit", "isdecimal", "isalpha", "isalnum", "isspace"),
        *("isupper", "islower", "isascii", "isnumeric"),
    ]
)
_numbers = itertools.count(1)


class Statement(NamedTuple):
    """The lines of one statement, without any block under it, and the feature that it sets."""

    feature: int
    file: str
    first: int
    last: int


class Instrumented(NamedTuple):
    code: CodeType
    statements: tuple[Statement, ...]


def instrument(function: FunctionType) -> Instrumented | None:
    """Return code that can stand in for a function's own, or None if its source is unknown."""
    found = definition(function)
    code = function.__code__
    return found and _instrument(code, code.co_filename, found)


@lru_cache(maxsize=8192)
def _instrument(code: CodeType, file: str, found: Definition) -> Instrumented | None:
    rewriter = _Rewriter(file)
    try:
        twin = compile_like(code, rewriter.visit(copied(found.syntax)), found.within)
    except RecursionError:
        return None
    return twin and Instrumented(_linked(twin, twin.co_qualname, code), tuple(rewriter.statements))


def _linked(code: CodeType, prefix: str, original: CodeType) -> CodeType:
    def link(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _linked(constant, prefix, original)
        return PROBE if type(constant) is str and constant == _PLACEHOLDER else constant

    return code.replace(
        co_consts=tuple(map(link, code.co_consts)),
        co_qualname=code.co_qualname.replace(prefix, original.co_qualname, 1),
    )


@contextmanager
def swapped(swaps: Iterable[tuple[FunctionType, CodeType]]) -> Iterator[None]:
    """Give functions other code for a while."""
    originals = []
    try:
        for function, code in swaps:
            originals.append((function, function.__code__))
            function.__code__ = code
        yield
    finally:
        for function, code in reversed(originals):
            function.__code__ = code


def _probe(method: str, *args: Any) -> ast.Call:
    arguments = [arg if isinstance(arg, ast.AST) else ast.Constant(arg) for arg in args]
    return ast.Call(ast.Attribute(ast.Constant(_PLACEHOLDER), method, ast.Load()), arguments, [])  # type: ignore[arg-type]


def _templates(pattern: ast.pattern) -> list[Any]:
    """Reduce a pattern to the constants in it, once for each of its alternatives."""
    if isinstance(pattern, ast.MatchOr):
        return [template for option in pattern.patterns for template in _templates(option)]
    if isinstance(pattern, ast.MatchSequence):
        return list(itertools.islice(itertools.product(*map(_templates, pattern.patterns)), 8))
    if isinstance(pattern, ast.MatchValue) and isinstance(pattern.value, ast.Constant):
        return [pattern.value.value]
    return [...]


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self.file = file
        self.statements: list[Statement] = []

    def generic_visit(self, node: ast.AST) -> ast.AST:
        for name, value in ast.iter_fields(node):
            if name in ("annotation", "returns", "pattern", "type_params", "decorator_list"):
                continue
            if isinstance(value, ast.AST):
                setattr(node, name, ast.copy_location(self.visit(value), value))
            elif isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                setattr(node, name, self._block(value))
            elif isinstance(value, list):
                value[:] = [
                    ast.copy_location(self.visit(v), v) if isinstance(v, ast.AST) else v
                    for v in value
                ]
        return node

    def _mark(self, syntax: Any, last: int) -> ast.Call:
        self.statements.append(Statement(-next(_numbers), self.file, syntax.lineno, last))
        return _probe("hit", self.statements[-1].feature)

    def _block(self, statements: list[Any]) -> list[ast.stmt]:
        marked: list[ast.stmt] = []
        for statement in statements:
            inert = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            if not inert and not isinstance(statement, ast.Global | ast.Nonlocal):
                under = getattr(statement, "body", None)
                last = max(under[0].lineno - 1, statement.lineno) if under else statement.end_lineno
                if isinstance(statement, ast.Match):
                    last = statement.subject.end_lineno
                marked.append(ast.copy_location(ast.Expr(self._mark(statement, last)), statement))
            marked.append(self.visit(statement))
        return marked

    def _branch(self, value: ast.expr) -> ast.expr:
        return ast.BoolOp(ast.Or(), [_probe("hit", -next(_numbers)), value])

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        mark = self._mark(node.body, node.body.end_lineno or node.lineno)
        self.generic_visit(node)
        node.body = ast.BoolOp(ast.Or(), [mark, node.body])
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        node.body, node.orelse = self._branch(node.body), self._branch(node.orelse)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        node.values[1:] = map(self._branch, node.values[1:])
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        names = [type(op).__name__ for op in node.ops]
        if any(name not in OPERATORS for name in names):
            return node
        held = ast.Attribute(ast.Constant(_PLACEHOLDER), "held", ast.Load())
        lefts = [node.left, *(copy.copy(held) for _ in names[1:])]
        links: list[ast.expr] = [
            _probe("compare", next(_numbers), name, left, right)
            for name, left, right in zip(names, lefts, node.comparators, strict=True)
        ]
        return links[0] if len(links) == 1 else ast.BoolOp(ast.And(), links)

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        patterns = tuple(t for case in node.cases for t in _templates(case.pattern))
        node.subject = _probe("subject", next(_numbers), node.subject, patterns[:40])
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Mod):
            return _probe("remainder", next(_numbers), node.left, node.right)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        key = node.slice
        named = isinstance(key, ast.Name) and len(key.id) > 1  # Not a loop's `i`.
        text = isinstance(key, ast.Constant) and isinstance(key.value, str)
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and (named or text):
            return _probe("item", next(_numbers), node.value, node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        callee = node.func
        method = isinstance(callee, ast.Attribute) and callee.attr in _METHODS
        if method or (isinstance(callee, ast.Name) and callee.id in ("min", "max")):
            probed = _probe("call", next(_numbers), callee, *node.args)
            probed.keywords = node.keywords
            return probed
        return node
