"""Has the functions near the change report what they do, from the moment they are imported."""

import ast
import builtins
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from ...observe.instrument import instrument_module
from ...observe.probe import PROBE
from ..syntax import functions_in, is_private, own_nodes, parse

_ENTERED, _LEFT = "__ordeal_entered__", "__ordeal_left__"
_PLAIN = (str, bytes, int, bool)  # Their hashes are the same in every worker.
_MOST_RETURNS, _MOST_TEXTS = 30, 200


class Watch:
    """Watches the files that it is given.

    Attributes:
        on_entry: Is given a watched public function's `module:name`, as it starts.
        on_return: Is given that name and what the function returns.
        variables: A digest of the plain values that each local had when its function returned.
        texts: If it is a set, it is given the plain values that watched functions start with.
    """

    def __init__(self, checkout: str, watched: Mapping[str, tuple[str, ...]], probes: bool) -> None:
        self._checkout, self._watched, self._probes = checkout, watched, probes
        self._lines: dict[int, tuple[str, int]] = {}
        self._ends: dict[int, int] = {}
        self._public: set[str] = set()
        self._arms: dict[int, tuple[str, int, int]] = {}
        self._returns = 0
        self.variables: dict[str, int] = {}
        self.texts: set[str] | None = None
        self.on_entry: Callable[[str], object] | None = None
        self.on_return: Callable[[str, object], object] | None = None
        vars(builtins).update({_ENTERED: self._entered, _LEFT: self._left})
        plain = SourceFileLoader.get_code

        def get_code(loader: Any, name: str) -> CodeType | None:
            return self._compile(loader, name) or plain(loader, name)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]

    def _compile(self, loader: Any, module: str) -> CodeType | None:
        path = os.path.relpath(os.path.realpath(loader.path), self._checkout)
        tree = parse(loader.get_data(loader.path)) if path in self._watched else None
        if tree is None:
            return None
        chosen = [pair for pair in functions_in(tree) if pair[0] in self._watched[path]]
        for name, function in chosen:
            _report_calls(function, f"{module}:{name}")
            if not any(map(is_private, f"{module}.{name}".split("."))):
                self._public.add(f"{module}:{name}")
        probed = [function for _, function in chosen] if self._probes else []
        code, statements = instrument_module(tree, loader.path, probed)
        self._lines |= {s.feature: (path, s.first) for s in statements}
        self._arms |= {a.feature: (path, a.line, a.column) for s in statements for a in s.arms}
        self._ends |= {s.feature: s.done or s.feature for s in statements}
        return code

    def _entered(self, name: str) -> None:
        if self.texts is not None and len(self.texts) < _MOST_TEXTS:
            for held in sys._getframe(1).f_locals.values():
                items = held[:20] if type(held) in (list, tuple) else [held]
                with suppress(ValueError):  # An integer may be too long to spell.
                    self.texts.update(str(item)[:2000] for item in items if _is_data(item))
        if self.on_entry and name in self._public:
            self.on_entry(name)

    def _left(self, name: str, value: object) -> object:
        if self._returns < _MOST_RETURNS:
            self._returns += 1
            values: dict[str, Any] = {**sys._getframe(1).f_locals, "": value}
            for variable, held in values.items():
                if variable == "_":
                    continue
                if type(held) in (list, tuple):
                    held = tuple(item for item in held[:20] if type(item) in _PLAIN)
                elif type(held) not in _PLAIN:
                    continue
                key = f"{name} {variable}"
                self.variables[key] = hash((self.variables.get(key, 0), held))
        if self.on_return and name in self._public:
            self.on_return(name, value)
        return value

    def clear(self) -> None:
        PROBE.clear()
        self.variables, self._returns = {}, 0

    def was_reached(self) -> bool:
        return bool(PROBE.hits)

    def lines(self) -> frozenset[tuple[str, int]]:
        return frozenset(self._lines[hit] for hit in PROBE.hits if hit in self._lines)

    def arms(self) -> frozenset[tuple[str, int, int]]:
        return frozenset(self._arms[hit] for hit in PROBE.hits if hit in self._arms)

    def unfinished(self) -> frozenset[tuple[str, int]]:
        hits = PROBE.hits
        return frozenset(self._lines[hit] for hit in hits if self._ends.get(hit, hit) not in hits)


def _is_data(value: object) -> bool:
    """Whether spelling it runs none of the project's code."""
    return type(value) in (*_PLAIN, float) or type(value).__module__ in ("decimal", "fractions")


def _report_calls(function: Any, name: str) -> None:
    def call(hook: str, *more: ast.expr) -> ast.Call:
        return ast.Call(ast.Name(hook, ast.Load()), [ast.Constant(name), *more], [])

    for node in [node for statement in function.body for node in own_nodes(statement)]:
        if isinstance(node, ast.Return) and node.value:
            node.value = ast.copy_location(call(_LEFT, node.value), node.value)
    start = ast.get_docstring(function) is not None
    function.body.insert(start, ast.copy_location(ast.Expr(call(_ENTERED)), function.body[0]))
    function.body[start].end_lineno = function.body[start].lineno = function.lineno
    function.body[start].end_col_offset = function.body[start].col_offset
    ast.fix_missing_locations(function)
