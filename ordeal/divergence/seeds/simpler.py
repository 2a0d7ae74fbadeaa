"""A program as a shape, which is all that the search's shrinker needs to know of it."""

import ast
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ..inputs.hints import Hints
from ..inputs.shape import INVALID, Dice, Shape
from ..inputs.text import deletions
from ..values.terms import Term
from .syntax import DEFINITIONS, FUNCTIONS, IMPORTS, Source, bound_by, parse, read_by, unparse
from .vary import SHAPES, call_text, collection_text, items_of, literal

_TRIES_FOR_A_LITERAL = 40


class Statements(Shape):
    """Its terms are source text, and shorter is simpler.

    Edits are numbered, and after one succeeds the next round goes on from there. Starting again
    would try all the hopeless ones again, each at the cost of a run.
    """

    def __init__(self) -> None:
        self._pass = self._place = 0

    def simplest(self) -> Term:
        return "pass"

    def draw(self, dice: Dice) -> Term:
        return self.simplest()

    def align(self, term: Term) -> Term:
        return term if type(term) is str else INVALID

    def smaller(self, term: Term, hints: Hints) -> Iterable[Term]:
        source = Source(term)
        passes = (_statements, _parts, _variables, _literals)
        first, skipped = self._pass, self._place
        for turn in range(len(passes) + 1):
            self._pass = (first + turn) % len(passes)
            groups = enumerate(passes[self._pass](source, hints))
            for self._place, group in islice(groups, 0 if turn else skipped, None):
                yield from filter(None, map(tidied, group))


def tidied(text: str) -> str:
    """Drop idle statements, and the imports and definitions that nothing uses."""
    if (tree := parse(text)) is None:
        return ""
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [s for s in body if not isinstance(s, ast.Pass)] or [ast.Pass()]
        if isinstance(otherwise := getattr(node, "orelse", None), list):
            otherwise[:] = [s for s in otherwise if not isinstance(s, ast.Pass)]
    kept: list[ast.stmt] = []
    for statement in tree.body:
        if not isinstance(statement, IMPORTS) or ast.dump(statement) not in map(ast.dump, kept):
            kept.append(statement)
    while idle := [s for s in kept[:-1] if _is_idle(s, kept)]:
        kept = [statement for statement in kept if statement not in idle]
    return unparse(kept)


def _is_idle(statement: Any, others: list[ast.stmt]) -> bool:
    inert = isinstance(statement, IMPORTS) or (
        isinstance(statement, FUNCTIONS) and not statement.decorator_list
    )
    inert = inert or isinstance(getattr(statement, "value", None), ast.Constant)
    names = set(bound_by(statement)) if inert else set()
    used = read_by(*(other for other in others if other is not statement)) | {"*", "annotations"}
    return bool(names) and names.isdisjoint(used)


Groups = Iterator[Iterable[str]]


def _statements(source: Source, hints: Hints) -> Groups:
    top = [source.of(statement) for statement in source.tree.body]
    yield ("\n".join(top[:count]) for count in dict.fromkeys((len(top) // 2, len(top) - 1)))
    for statement in reversed(source.tree.body[:-1]):
        yield [source.replaced((statement, "pass"))]
    for holder in source.all(ast.stmt):
        body = getattr(holder, "body", [])
        if body and not isinstance(holder, DEFINITIONS):
            yield [source.replaced((holder, unparse(body))), *_first_turn(source, holder)]
        if otherwise := getattr(holder, "orelse", None):
            yield [source.replaced((holder, unparse(otherwise)))]
        if len(body) > 3:
            yield (
                source.replaced(*((s, "pass") for s in body if s not in kept))
                for kept in islice(deletions(body), 6)
            )
        for inner in reversed([*body, *getattr(holder, "orelse", ())]):
            yield [source.replaced((inner, "pass"))]
        for decorator in getattr(holder, "decorator_list", ()):
            line = f"@{ast.unparse(decorator)}\n"
            yield [source.replaced((holder, source.of(holder).replace(line, "", 1)))]


def _first_turn(source: Source, loop: Any) -> Iterator[str]:
    for item in getattr(getattr(loop, "iter", None), "elts", ())[:8]:
        assignment = f"{source.of(loop.target)} = {source.of(item)}"
        yield source.replaced((loop, f"{assignment}\n{unparse(loop.body)}"))


def _parts(source: Source, hints: Hints) -> Groups:
    for statement in reversed(source.all(ast.Expr, ast.Assign)):
        value = statement.value
        inner = [value] if isinstance(statement, ast.Assign) else []
        inner += [
            n for n in ast.walk(value) if isinstance(n, ast.Call | ast.Attribute | ast.Subscript)
        ]
        yield [source.replaced((statement, ast.unparse(node))) for node in inner[:6]]
    for call in source.all(ast.Call):
        parts = [*call.args, *call.keywords]
        fewer = ([part for part in parts if part is not dropped] for dropped in reversed(parts))
        yield [source.replaced((call, call_text(call, kept))) for kept in fewer]
    for node in source.all(ast.List, ast.Tuple, ast.Set, ast.Dict):
        shorter = islice(deletions(items_of(node)), 12)
        yield [source.replaced((node, collection_text(node, kept))) for kept in shorter]


def _variables(source: Source, hints: Hints) -> Groups:
    """Put a value where its one use is."""
    names = source.all(ast.Name)
    for statement in source.tree.body:
        if isinstance(statement, ast.Assign) and isinstance(
            target := statement.targets[0], ast.Name
        ):
            uses = [n for n in names if n.id == target.id and n is not target]
            if len(uses) == 1 and len(source.of(statement.value)) < 70:
                value = f"({source.of(statement.value)})"
                yield [source.replaced((statement, "pass"), (uses[0], value))]


def _literals(source: Source, hints: Hints) -> Groups:
    for node in source.all(ast.Constant):
        if (shape := SHAPES.get(type(node.value))) and len(source.of(node)) > 3:
            values = islice(shape.smaller(node.value, Hints()), _TRIES_FOR_A_LITERAL)
            yield [source.replaced((node, literal(value))) for value in values]
