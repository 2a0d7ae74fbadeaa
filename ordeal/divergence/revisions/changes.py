"""Which statements a change touched, and whether any comparison ran them."""

import ast
import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..evidence.records import Line
from .layout import syntax_of

Place = tuple[int, str, int]  # A side, a file, and the line on which a statement starts.

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Edit(NamedTuple):
    """A function whose body differs, with the statements that only one side has."""

    name: str
    on_both_sides: bool
    runs_on_import: bool
    statements: dict[Place, Line]


def edits(folders: Sequence[str], path: str) -> Iterator[Edit]:
    """Compare syntax, so that comments, layout, docstrings and annotations are no change."""
    trees = [syntax_of(Path(folder, path)) for folder in folders]
    sides = [dict(_functions(tree, "")) for tree in trees]
    early = set(_named_on_import(trees[1]))
    for name in {**sides[0], **sides[1]}:
        bodies = [list(_statements(side[name])) if name in side else [] for side in sides]
        texts = [[_header(statement) for statement in body] for body in bodies]
        if texts[0] == texts[1]:
            continue
        found = {}
        for kind, *bounds in difflib.SequenceMatcher(
            None, texts[0], texts[1], autojunk=False
        ).get_opcodes():
            for side in () if kind == "equal" else (0, 1):
                for index in range(*bounds[2 * side : 2 * side + 2]):
                    line = bodies[side][index].lineno
                    found[side, path, line] = Line(
                        ("old", "new")[side], path, line, texts[side][index][:100]
                    )
        yield Edit(name, all(name in side for side in sides), name in early, found)


def _functions(syntax: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for child in ast.iter_child_nodes(syntax) if syntax else ():
        if isinstance(child, _FUNCTIONS):
            setter = any(
                ast.unparse(d).endswith((".setter", ".deleter")) for d in child.decorator_list
            )
            yield f"{prefix}{child.name}{' (setter)' if setter else ''}", child
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child, f"{prefix}{child.name}.")
        elif isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from _functions(child, prefix)


def _named_on_import(syntax: Any) -> Iterator[str]:
    """Yield what is called, or used as a decorator, outside any function."""
    for child in ast.iter_child_nodes(syntax) if syntax else ():
        if isinstance(child, _FUNCTIONS):
            yield from (ast.unparse(getattr(d, "func", d)) for d in child.decorator_list)
        else:
            yield from [ast.unparse(child.func)] if isinstance(child, ast.Call) else ()
            yield from _named_on_import(child)


def _statements(syntax: ast.AST) -> Iterator[Any]:
    for child in ast.iter_child_nodes(syntax):
        inert = isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)
        if (
            isinstance(child, ast.stmt)
            and not inert
            and not isinstance(child, ast.Global | ast.Nonlocal)
        ):
            yield child
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _header(statement: Any) -> str:
    """A statement's text, without the block under it."""
    if isinstance(statement, ast.AnnAssign):
        return (
            f"{ast.unparse(statement.target)} = {ast.unparse(statement.value or ast.Constant(...))}"
        )
    if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
        return f"def {statement.name}"
    if isinstance(statement, ast.If | ast.While):
        return f"{type(statement).__name__.lower()} {ast.unparse(statement.test)}:"
    return ast.unparse(statement).partition("\n")[0]
