"""A statement as the words that bear on its results."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LOGGING = frozenset(["debug", "info", "warning", "error", "exception", "critical", "log"])


class Part(NamedTuple):
    """One word of a statement. `kind` is "name", "variable", "attribute", "literal" or "test"."""

    kind: str
    text: str


def parts_of(statement: ast.AST, nodes: Sequence[ast.AST]) -> tuple[Part, ...]:
    """Return what bears on a statement's results. `nodes` are all that it says itself."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    logs = isinstance(call, ast.Call) and getattr(call.func, "attr", "") in _LOGGING
    if logs or isinstance(statement, ast.Assert):
        return ()
    cause = getattr(statement, "cause", None)
    parts = [part for node in nodes if node is not cause for part in _parts(node)]
    if Part("attribute", "format") in parts:  # `{0}` and `{}` are the same field.
        return tuple(part._replace(text=re.sub(r"(?<={)\d+", "", part.text)) for part in parts)
    return tuple(parts)


def _parts(node: ast.AST) -> Iterator[Part]:
    if isinstance(node, ast.Name):
        yield Part("name" if isinstance(node.ctx, ast.Load) else "variable", node.id)
    elif isinstance(node, ast.arg):
        yield Part("variable", node.arg)
    elif isinstance(node, ast.Attribute):
        yield Part("attribute", node.attr)
    elif isinstance(node, ast.Constant) and node.value is not None and node.value is not False:
        yield Part("literal", repr(node.value))
    elif isinstance(node, ast.Compare):
        yield Part("test", "a comparison")


def guards_of(nodes: Sequence[ast.AST]) -> tuple[str, ...]:
    """Return the operands of each `and` and `or` in order, if one of them could raise."""
    risky = (ast.Call, ast.Subscript, ast.Attribute, ast.BinOp)
    return tuple(
        ast.dump(operand)
        for node in nodes
        if isinstance(node, ast.BoolOp) and any(isinstance(n, risky) for n in ast.walk(node))
        for operand in node.values
    )
