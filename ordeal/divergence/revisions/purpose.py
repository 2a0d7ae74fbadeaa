"""Tells a change that is meant to alter behaviour from one that says the same in other words.

A rewording takes something away for what it brings. A change that only brings more, or that swaps
one value for another, has some input on which it matters. Runs that agree have missed that input,
and so do not clear it.
"""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .outline import Statement
from .parts import Part

_DEFINITIONS = ("FunctionDef", "AsyncFunctionDef")
_LEAVING = frozenset([ast.Return, ast.Continue, ast.Name, ast.Load, ast.Constant])
_TEXT_METHODS = frozenset([*dir(str), *dir(re.Pattern)])


class Purpose(NamedTuple):
    """`sign` says what shows it. One that only `adds` may spell out what was so before."""

    sign: str
    adds: bool = False


def purposes(
    touched: Sequence[Sequence[Statement]], whole: Sequence[Sequence[Statement]]
) -> dict[Statement, Purpose]:
    """Return the candidate's statements that are no rewording, each with what it does instead.

    Both arguments have one function's statements at the base, and then at the candidate.
    """
    before, after = ({part for s in side for part in s.parts} for side in whole)
    fresh = {part.text for part in after - before if part.kind == "variable"}
    shortcuts = {s.parent for s in touched[1] if _LEAVING.issuperset(s.form)} & {*touched[1]}

    def count(statements: Iterable[Statement]) -> Counter[Part]:
        parts = (part for statement in statements for part in statement.parts)
        return Counter(p for p in parts if p.kind == "attribute" or p.text not in fresh)

    old, new = map(count, touched)
    # A way out that computes nothing is shown to be right by being taken.
    added = count(s for s in touched[1] if shortcuts.isdisjoint((s, s.parent))) - old
    lost, come_in = old - new, (new - old).keys()
    twins: dict[object, list[Counter[Part]]] = defaultdict(list)
    for twin in touched[0]:
        twins[twin.form].append(count([twin]))
    kept = {statement.guards for statement in whole[1]}
    reordered = {tuple(sorted(s.guards)) for s in touched[0] if s.guards not in kept}
    found = {}
    for statement in touched[1]:
        own = count([statement])
        more = [part for part in own if part in added and statement.kind not in _DEFINITIONS]
        if more and not lost:
            word = min(more, key=lambda part: (part in before, part.kind == "test")).text
            found[statement] = Purpose(f"it only adds to what was there, with {word[:40]}", True)
        if statement.guards and tuple(sorted(statement.guards)) in reordered:
            found[statement] = Purpose("it makes the same tests in another order")
        for theirs in twins[statement.form] if lost and own.keys() & come_in else ():
            gone, come = theirs - own, own - theirs
            if come and gone & lost and _are_alike([*gone, *come]):
                found[statement] = Purpose(
                    f"it has {min(come).text[:40]} for {min(gone).text[:40]}"
                )
    return found


def _are_alike(parts: Sequence[Part]) -> bool:
    """Whether all are literals, or all methods of text."""
    methods = all(part.kind == "attribute" and part.text in _TEXT_METHODS for part in parts)
    return methods or all(part.kind == "literal" for part in parts)
