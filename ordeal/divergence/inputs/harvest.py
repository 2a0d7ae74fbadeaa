"""Calls that people wrote, in doctests and in a project's tests. They are read, never run.

Such calls are the best evidence of what a function takes, and hold the arguments that must stay
valid, such as a format string.
"""

import ast
import operator
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ..values.build import capture
from ..values.names import Names, resolve
from ..values.terms import OMITTED, Term, keyword, mapping, node, walk

_MAX_ROWS = 300
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_BUILT_IN: dict[str, Any] = {
    kind.__name__: kind
    for kind in (int, float, str, bytes, list, tuple, set, frozenset, dict, range, complex, bool)
} | {"zip": lambda *parts: list(zip(*parts, strict=False)), "len": len, "iter": list, "chr": chr}
_PURE_MODULES = ("datetime", "decimal", "fractions", "math", "string", "collections")
_IMPURE = ("now", "today", "utcnow")
_PROMPT = re.compile(r"^[ \t]*>>> ?(.*(?:\n[ \t]*\.\.\. .*)*)", re.MULTILINE)


class Written(NamedTuple):
    """One call. `callee` is dotted as far as the imports tell; a function has no `receiver`."""

    callee: str
    receiver: Term
    arguments: tuple[Term, ...]


class _Path(NamedTuple):
    """A name from the project, which is not looked up until it is needed."""

    dotted: str


class _Made(NamedTuple):
    """What a call of something from the project gives."""

    dotted: str
    arguments: tuple[Term, ...]


class _Unknown(Exception):
    pass


def doctest_source(text: str) -> str:
    """Return the examples in a docstring or a page, as one program."""
    statements = []
    for found in _PROMPT.finditer(text):
        source = re.sub(r"\n[ \t]*\.\.\. ", "\n", found[1])
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            ast.parse(source)
            statements.append(source)
    return "\n".join(statements)


def calls_in(source: str) -> list[Written]:
    """Return every call whose arguments can be worked out without running the project."""
    reader = _Reader()
    with (
        suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        reader.block(ast.parse(source).body, [{}])
    return reader.found


class _Reader:
    """Follows statements, keeping one environment for each row of a table of cases."""

    def __init__(self) -> None:
        self.found: list[Written] = []

    def block(self, statements: Iterable[ast.stmt], rows: list[dict[str, Any]]) -> None:
        later = []
        for statement in statements:
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                later.append(statement)
            else:
                self._statement(statement, rows)
        for definition in later:
            inner = [dict(row) for row in rows]
            for decorator in definition.decorator_list:
                inner = self._parametrized(decorator, inner)
            self.block(definition.body, inner)
            if isinstance(definition, ast.ClassDef):  # `self.CASES`, and `Cases.TABLE`.
                for row in rows:
                    row.update(
                        {f"{definition.name}.{k}": v for k, v in inner[0].items() if k not in row}
                    )

    def _statement(self, statement: Any, rows: list[dict[str, Any]]) -> None:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            home = getattr(statement, "module", None)
            for alias in statement.names:
                dotted = f"{home}.{alias.name}" if home else alias.name
                name = alias.asname or alias.name.partition(".")[0]
                for row in rows:
                    row[name] = _imported(dotted if home or alias.asname else name)
            return
        for part in ast.iter_child_nodes(statement):
            if isinstance(part, ast.expr | ast.withitem):
                self._collect(part, rows)
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            for row in rows:
                for target in getattr(statement, "targets", None) or [statement.target]:  # type: ignore[union-attr]
                    _assign(target, _try(statement.value, row), row)
        elif isinstance(statement, ast.For):
            rows = _looped(statement.target, statement.iter, rows)
        for name in ("body", "orelse", "finalbody"):
            self.block(getattr(statement, name, ()), rows)

    def _parametrized(self, decorator: Any, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if not (isinstance(decorator, ast.Call) and len(decorator.args) >= 2):
            return rows
        if not ast.unparse(decorator.func).endswith("parametrize"):
            return rows
        names = _try(decorator.args[0], rows[0])
        listed = re.findall(r"\w+", names if isinstance(names, str) else str(names))
        targets: list[ast.expr] = [ast.Name(name) for name in listed]
        single = len(targets) == 1 and isinstance(names, str)
        return _looped(targets[0] if single else ast.Tuple(targets), decorator.args[1], rows)

    def _collect(self, expression: ast.AST, rows: list[dict[str, Any]]) -> None:
        for part in ast.walk(expression):
            if isinstance(part, ast.Call):
                for row in rows:
                    with suppress(Exception):
                        self.found.append(_written(part, row))


def _written(call: ast.Call, row: dict[str, Any]) -> Written:
    callee, args = call.func, call.args
    if ast.unparse(callee).endswith(("assertRaises", "raises")) and len(args) > 1:
        callee, args = args[1], args[2:]
    arguments = _arguments(args, call.keywords, row)
    if isinstance(callee, ast.Attribute):
        owner = _try(callee.value, row)
        if isinstance(owner, _Made):
            return Written(callee.attr, _term(owner), arguments)
        if not isinstance(owner, _Path):
            return Written(f"?.{callee.attr}", None, arguments)
    return Written(_value(callee, row).dotted, None, arguments)


def _imported(dotted: str) -> Any:
    module, _, rest = dotted.partition(".")
    if module in _PURE_MODULES:
        with suppress(AttributeError):
            return resolve(f"{module}:{rest}")
    return _Path(dotted)


def _looped(target: Any, source: ast.expr, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    looped = []
    for row in rows:
        with suppress(TypeError):
            items = _try(source, row)
            if isinstance(items, _Path | _Made):
                continue
            for item, _ in zip(items, range(max(_MAX_ROWS // len(rows), 3)), strict=False):
                looped.append(dict(row))
                _assign(target, item, looped[-1])
    if not looped:
        looped = [dict(row) for row in rows]
        for row in looped:
            _assign(target, _Unknown, row)
    return looped[:_MAX_ROWS]


def _assign(target: Any, value: Any, row: dict[str, Any]) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        fits = type(value) in (tuple, list) and len(value) == len(target.elts)
        for index, part in enumerate(target.elts):
            _assign(part, value[index] if fits else _Unknown, row)
    else:
        row[ast.unparse(target)] = value


def _try(expression: ast.expr, row: dict[str, Any]) -> Any:
    try:
        return _value(expression, row)
    except Exception:
        return _Unknown


def _value(syntax: Any, row: Mapping[str, Any]) -> Any:
    value = _evaluate(syntax, row)
    if value is _Unknown:
        raise _Unknown
    return value


def _evaluate(syntax: Any, row: Any) -> Any:
    if isinstance(syntax, ast.Constant):
        return syntax.value
    if isinstance(syntax, ast.Name):
        return row.get(syntax.id, _BUILT_IN.get(syntax.id) or _Path(syntax.id))
    if isinstance(syntax, ast.List | ast.Tuple | ast.Set):
        # One row that cannot be worked out must not cost the rest of its table.
        items = [_try(item, row) for item in syntax.elts]
        return {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(syntax)](items)
    if isinstance(syntax, ast.Dict):
        return {
            _value(k, row): _try(v, row) for k, v in zip(syntax.keys, syntax.values, strict=True)
        }
    if isinstance(syntax, ast.UnaryOp):
        return _OPERATORS[type(syntax.op)](_value(syntax.operand, row))  # type: ignore[operator]
    if isinstance(syntax, ast.BinOp):
        left, right = _value(syntax.left, row), _value(syntax.right, row)
        costly = isinstance(syntax.op, ast.Pow | ast.LShift) and abs(right) > 400
        repeats = [n for n in (left, right) if type(n) is int and n > 5000]
        if (
            costly
            or isinstance(left, _Path | _Made)
            or (repeats and hasattr(left, "__len__") != hasattr(right, "__len__"))
        ):
            raise _Unknown
        return _OPERATORS[type(syntax.op)](left, right)  # type: ignore[operator]
    if isinstance(syntax, ast.Subscript):
        holder = _value(syntax.value, row)
        return _Unknown if isinstance(holder, _Path | _Made) else holder[_value(syntax.slice, row)]
    if isinstance(syntax, ast.Attribute):
        if (text := ast.unparse(syntax)) in row or (text := text.removeprefix("self.")) in row:
            return row[text]
        owner = _value(syntax.value, row)
        if isinstance(owner, _Path):
            return _Path(f"{owner.dotted}.{syntax.attr}")
        hidden = isinstance(owner, _Made) or syntax.attr.startswith("_") or syntax.attr in _IMPURE
        value = _Unknown if hidden else getattr(owner, syntax.attr)
        return _Unknown if type(value).__name__ == "module" else value
    if isinstance(syntax, ast.Call):
        callee = _value(syntax.func, row)
        if isinstance(callee, _Path):
            if callee.dotted == "pytest.param":
                values = tuple(_try(arg, row) for arg in syntax.args)
                return values[0] if len(values) == 1 else values
            return _Made(callee.dotted, _arguments(syntax.args, syntax.keywords, row))
        args = [_value(arg, row) for arg in syntax.args]
        large = any(type(arg) is int and abs(arg) > 10_000 for arg in args)
        if any(isinstance(arg, _Path | _Made) for arg in args) or (large and _grows(callee)):
            raise _Unknown
        return callee(*args, **{k.arg: _value(k.value, row) for k in syntax.keywords if k.arg})
    raise _Unknown


def _grows(callee: Any) -> bool:
    """Whether its cost depends on how large a number it is given."""
    return callee in (range, bytes) or not isinstance(callee, type)


def _arguments(args: list[ast.expr], keywords: list[ast.keyword], row: Any) -> tuple[Term, ...]:
    positional: list[Any] = []
    for arg in args:
        positional += _value(arg.value, row) if isinstance(arg, ast.Starred) else [_try(arg, row)]
    named: dict[str, Any] = {}
    for entry in keywords:
        value = _try(entry.value, row)
        named.update({entry.arg: value} if entry.arg else value)
    if any(type(name) is not str for name in named):
        raise _Unknown
    return (*map(_known, positional), *(keyword(name, _known(v)) for name, v in named.items()))


def _known(value: Any) -> Term:
    """One argument that cannot be worked out must not cost the others."""
    try:
        return _term(value)
    except _Unknown:
        return OMITTED


def _term(value: Any) -> Term:
    """Project names keep their dots, with a `?` in front, until `linked` looks them up."""
    if isinstance(value, _Path):
        return node("name", head=f"?{value.dotted}")
    if isinstance(value, _Made):
        return node("call", value.arguments, f"?{value.dotted}")
    if type(value) in (list, tuple):
        return node(type(value).__name__, map(_term, value))
    if type(value) is dict:
        return mapping((_term(key), _term(item)) for key, item in value.items())
    if value is _Unknown or (type(value) is set and _Unknown in value):
        raise _Unknown
    return capture([value], Names())[0]


def linked(term: Term, scope: Mapping[str, Any], names: Names) -> Term:
    """Look up the project's names in a harvested term. Raise `LookupError` if one is not there."""
    if type(term) is not tuple:
        return term
    tag, head, items = term
    if tag == "live":
        raise LookupError(head)
    if head.startswith("?"):
        thing = find(head[1:], scope)
        if tag == "name":
            return capture([thing], names)[0]
        if not isinstance(thing, type):  # Calling a helper could do anything.
            raise LookupError(head)
        head = names.register(thing)
    return (tag, head, tuple(linked(item, scope, names) for item in items))


def linked_argument(term: Term, scope: Mapping[str, Any], names: Names) -> Term:
    """Like `linked`, but an argument with any part that is not known counts as omitted."""
    if type(term) is tuple and term[0] == "kw":
        return keyword(term[1], linked_argument(term[2][0], scope, names))
    with suppress(LookupError):
        if OMITTED not in walk(term):
            return linked(term, scope, names)
    return OMITTED


def find(dotted: str, scope: Mapping[str, Any]) -> Any:
    """Look a dotted name up in a module's scope, or among the modules already imported."""
    for first, rest, home in _starts(dotted.split("."), scope, sys.modules):
        with suppress(AttributeError):
            return operator.attrgetter(".".join(rest))(home[first]) if rest else home[first]
    raise LookupError(dotted)


def _starts(
    parts: list[str], scope: Mapping[str, Any], modules: Mapping[str, Any]
) -> Iterator[Any]:
    if parts[0] in scope:
        yield parts[0], parts[1:], scope
    for cut in range(len(parts), 0, -1):
        if ".".join(parts[:cut]) in modules:
            yield ".".join(parts[:cut]), parts[cut:], modules
