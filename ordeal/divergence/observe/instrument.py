"""Recompiling functions so that they report their branches and comparisons to the probe.

This needs no trace function, so it works under coverage.py and debuggers. It only ever guides the
search: a witness is replayed on the original code.
"""

import ast
import copy
import itertools
import linecache
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from .probe import OPERATORS, PROBE

_PLACEHOLDER = "\0probe\0"
_METHODS = frozenset(
    ["get", "pop", "setdefault", "startswith", "endswith", "find", "rfind", "index", "count", "split", "rsplit", "partition", "rpartition", "replace", "removeprefix", "removesuffix", "match", "fullmatch", "search", "isdigit", "isdecimal", "isalpha", "isalnum", "isspace", "isupper", "islower", "isascii", "isnumeric"]
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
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


class Definition(NamedTuple):
    """A function's syntax, the top-level statement around it, and its text."""

    syntax: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    parents: tuple[Any, ...]
    text: str


class _Source:
    def __init__(self, file: str, text: str) -> None:
        self.lines = text.split("\n")
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # As in a notebook's cell.
        with warnings.catch_warnings(action="ignore"):
            self.tree = compile(text, file, "exec", flags | ast.PyCF_ONLY_AST, dont_inherit=True)
            module = compile(self.tree, file, "exec", flags, dont_inherit=True)
        self.compiled: dict[tuple[str, int], list[CodeType]] = {}
        for code in nested_code(module):
            self.compiled.setdefault((code.co_name, code.co_firstlineno), []).append(code)

    def at(self, line: int) -> Iterator[tuple[Any, tuple[Any, ...]]]:
        """Yield the definitions that start on a line, each with those around it."""
        stack: list[tuple[Any, tuple[Any, ...]]] = [(self.tree, ())]
        while stack:
            syntax, parents = stack.pop()
            if isinstance(syntax, _DEFINITIONS) and _first_line(syntax) == line:
                yield syntax, parents
            if isinstance(syntax, (*_DEFINITIONS, ast.ClassDef)):
                parents = (*parents, syntax)
            for child in ast.iter_child_nodes(syntax):
                if not isinstance(child, ast.stmt) or (
                    _first_line(child) <= line <= (child.end_lineno or line)
                ):
                    stack.append((child, parents))


def _first_line(syntax: Any) -> int:
    return int(min(part.lineno for part in [syntax, *getattr(syntax, "decorator_list", ())]))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@lru_cache(maxsize=256)
def _parse(file: str, text: str) -> _Source | None:
    try:
        return _Source(file, text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _essence(code: CodeType) -> object:
    """What tells stale source from current, whichever way the same source was compiled."""
    constants = [_essence(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.co_names, code.co_varnames, repr(constants), _operations(code)


def _operations(code: CodeType) -> list[tuple[int, int]]:
    from opcode import opmap

    # How a method is called depends on whether the compiler saw its module imported, which in a
    # notebook it did not. Arithmetic, comparisons and the order of operands do not.
    telling = {
        number
        for name, number in opmap.items()
        if name.startswith(("BINARY_", "COMPARE", "CONTAINS", "IS_OP", "UNARY", "RETURN"))
        or name.startswith(("LOAD_FAST", "LOAD_CONST", "STORE_"))
    }
    jumps = {number for name, number in opmap.items() if "JUMP" in name}
    pairs = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    return [(op, 0 if op in jumps else arg) for op, arg in pairs if op in telling or op in jumps]


def definition(function: FunctionType) -> Definition | None:
    """Return a function's source, if there is any and it is what the function was made from."""
    code = function.__code__
    linecache.lazycache(code.co_filename, function.__globals__)
    return _definition(code, code.co_filename)


@lru_cache(maxsize=8192)
def _definition(code: CodeType, file: str) -> Definition | None:
    linecache.checkcache(file)
    source = _parse(file, "".join(linecache.getlines(file)))
    if source is None:
        return None
    candidates = source.compiled.get((code.co_name, code.co_firstlineno), [])
    rewritten = any("@pytest_ar" in part.co_names for part in nested_code(code))
    if not rewritten and not any(c == code or _essence(c) == _essence(code) for c in candidates):
        return None
    found = [
        (syntax, parents)
        for syntax, parents in source.at(code.co_firstlineno)
        if getattr(syntax, "name", "<lambda>") == code.co_name and _holds(syntax, code)
    ]
    if not found:
        return None
    syntax, parents = found[-1]
    lines = source.lines[_first_line(syntax) - 1 : syntax.end_lineno]
    text = ast.unparse(syntax) if isinstance(syntax, ast.Lambda) else "\n".join(lines)
    return Definition(syntax, parents, text)


def _holds(syntax: Any, code: CodeType) -> bool:
    """Tell apart the lambdas on one line, by where their instructions came from."""
    if not isinstance(syntax, ast.Lambda):
        return True
    body = syntax.body
    spans = [(line, column) for line, _, column, end in code.co_positions() if line and end]
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return all(start <= span <= end for span in spans)  # type: ignore[operator]


def instrument(function: FunctionType) -> Instrumented | None:
    """Return code that can stand in for a function's own, or None if its source is unknown."""
    found = definition(function)
    code = function.__code__
    return found and _instrument(code, code.co_filename, found)


@lru_cache(maxsize=8192)
def _instrument(code: CodeType, file: str, found: Definition) -> Instrumented | None:
    rewriter = _Rewriter(file)
    try:
        syntax: Any = rewriter.visit(_copied(found.syntax))
        # Only what decides how names compile is rebuilt around it: its class, for private
        # names and `super()`, and a scope that holds its free variables.
        if isinstance(syntax, ast.Lambda):
            syntax = ast.Expr(syntax)
        else:
            syntax.decorator_list = []
        cells = [f"{name} = None" for name in code.co_freevars]
        classes = [parent.name for parent in found.parents if isinstance(parent, ast.ClassDef)]
        own = getattr(syntax, "name", "")
        shadowed = [name for name in (own, *classes[-1:]) if name and name not in code.co_freevars]
        head = "; ".join([*(f"global {name}" for name in shadowed), *cells, "pass"])
        shell: Any = ast.parse(f"def _():\n {head}\n class {(classes or ['_'])[-1]}: pass")
        holder = shell.body[0].body
        if classes:
            holder[-1].body = [syntax]
        else:
            holder[-1] = syntax
        flags = code.co_flags & 0x1000000  # from __future__ import annotations
        with warnings.catch_warnings(action="ignore"):
            module = compile(ast.fix_missing_locations(shell), file, "exec", flags, True)
    except (SyntaxError, ValueError, RecursionError):
        return None
    made = [part for part in nested_code(module) if part.co_name == code.co_name]
    twin = next((part for part in made if _PLACEHOLDER in part.co_consts), None)
    if twin is None or twin.co_freevars != code.co_freevars:
        return None
    return Instrumented(_linked(twin, twin.co_qualname, code), tuple(rewriter.statements))


def _copied(syntax: Any) -> Any:
    """A deep copy of a syntax tree, several times faster than the general one."""
    if isinstance(syntax, list):
        return [_copied(item) for item in syntax]
    if not isinstance(syntax, ast.AST) or not syntax._fields:
        return syntax
    twin = ast.AST.__new__(type(syntax))
    twin.__dict__.update({name: _copied(value) for name, value in vars(syntax).items()})
    return twin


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


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self.file = file
        self.statements: list[Statement] = []

    def generic_visit(self, node: ast.AST) -> ast.AST:
        for name, value in ast.iter_fields(node):
            if name in ("annotation", "returns", "pattern", "type_params"):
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
