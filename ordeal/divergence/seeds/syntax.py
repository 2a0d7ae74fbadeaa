"""A program's source, and small edits to it."""

import ast
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from .runs import Span

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)


def parse(source: str | bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def unparse(statements: Iterable[ast.stmt]) -> str:
    return ast.unparse(ast.fix_missing_locations(ast.Module(list(statements), [])))


def span_of(node: Any) -> Span:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__") and name != "_"


def marks_in(text: str) -> frozenset[str]:
    """Texts with the same punctuation are likely to be of one make, and to be handled alike."""
    return frozenset(character for character in set(text) if not character.isalnum())


def functions_in(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the functions that are not inside another, with their qualified names."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FUNCTIONS):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from functions_in(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from functions_in(child, prefix)


def own_nodes(node: ast.AST) -> Iterator[Any]:
    """Like `ast.walk`, without going into definitions and lambdas."""
    stack = [node]
    while stack:
        yield (current := stack.pop())
        if not isinstance(current, (*DEFINITIONS, ast.Lambda)):
            stack += reversed(list(ast.iter_child_nodes(current)))


def bound_by(statement: ast.AST) -> list[str]:
    names = []
    for node in own_nodes(statement):
        if isinstance(node, DEFINITIONS):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
    return names


def read_by(*nodes: ast.AST) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return {p.id for p in parts if isinstance(p, ast.Name) and not isinstance(p.ctx, ast.Store)}


def awaits(tree: ast.AST) -> bool:
    kinds = (ast.Await, ast.AsyncFor, ast.AsyncWith)
    return any(isinstance(n, kinds) or getattr(n, "is_async", 0) for n in own_nodes(tree))


class Source:
    """Text with its tree. An edit returns new text, which may not parse."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tree = parse(text) or ast.Module([], [])
        self._data = text.encode(errors="surrogatepass")
        self._starts = [0]
        for line in self._data.split(b"\n"):
            self._starts.append(self._starts[-1] + len(line) + 1)

    @cached_property
    def parents(self) -> dict[Any, Any]:
        """Each node's parent. What is inside an f-string has no reliable place, and is left out."""
        found: dict[Any, Any] = {}
        pending: list[Any] = [self.tree]
        for node in pending:
            for child in () if isinstance(node, ast.JoinedStr) else ast.iter_child_nodes(node):
                if hasattr(child, "lineno") or child._fields:
                    found[child] = node
                    pending.append(child)
        return found

    def all(self, *kinds: type) -> list[Any]:
        return [node for node in self.parents if isinstance(node, kinds)]

    def statement_of(self, node: Any) -> Any:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    def _range(self, node: Any) -> tuple[int, int]:
        first, column, last, end = node if isinstance(node, tuple) else span_of(node)
        first = min([first, *(d.lineno for d in getattr(node, "decorator_list", ()))])
        return self._starts[first - 1] + column, self._starts[last - 1] + end

    def of(self, node: Any) -> str:
        """The text of a node or a span. A statement's is as it would be at the left margin."""
        if isinstance(node, ast.stmt):
            return ast.unparse(node)
        start, end = self._range(node)
        return self._data[start:end].decode(errors="replace")

    def replaced(self, *edits: tuple[Any, str]) -> str:
        data = self._data
        for (start, end), node, text in sorted(
            ((self._range(node), node, text) for node, text in edits), key=lambda e: -e[0][0]
        ):
            if isinstance(node, ast.stmt):
                text = textwrap.indent(text, " " * node.col_offset).lstrip()
            data = data[:start] + text.encode(errors="surrogatepass") + data[end:]
        return data.decode(errors="surrogatepass")

    def followed(self, statement: Any, text: str) -> str:
        return self.replaced((statement, f"{self.of(statement)}\n{text}"))
