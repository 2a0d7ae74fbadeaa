"""Reads a test as two programs: its own body, and one that needs no test runner.

The second has the test's fixtures, set-up and helpers written out in front of it. That lets their
values be varied too, and makes a witness that can be pasted anywhere. It is only a guess, which is
kept if it is seen to reach the same code.
"""

import ast
import copy
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from ...values.build import capture
from ...values.names import Names, short, why_not_importable
from ...values.spell import names_in, spell
from ...values.terms import tag_of, walk
from ..layout import is_test_file
from ..runs import Reading
from ..syntax import FUNCTIONS, IMPORTS, bound_by, own_nodes, parse, read_by, unparse
from .plain import plain
from .suite import Case, undecorated

_LONGEST, _MOST_LOOKS = 20_000, 8
_SET_UP = ("setUpClass", "setup_class", "setUp", "asyncSetUp", "setup_method")
_STAND_INS = {
    "tmp_path": "import pathlib, tempfile\ntmp_path = pathlib.Path(tempfile.mkdtemp())",
    "monkeypatch": "import pytest\nmonkeypatch = pytest.MonkeyPatch()",
    "request": "",
    "recwarn": "",
}


class _Unreadable(Exception):
    """Something that the test needs cannot be written out."""


def read(case: Case | None) -> Reading:
    try:
        return _read(case) if case else Reading()
    except (_Unreadable, RecursionError):
        return Reading()


def _read(case: Case) -> Reading:
    definition = _definition(case.function)
    if any(isinstance(n, ast.Yield) for s in definition.body for n in own_nodes(s)):
        raise _Unreadable
    given: list[ast.stmt] = []
    for name, value in case.params.items():
        with suppress(_Unreadable):
            given += _assignment(name, value)
    body = unparse(_with_last_looks([*given, *plain(_body(definition))]))
    definition.body = [ast.Pass()]
    definition.decorator_list = [
        d for d in definition.decorator_list if "parametrize" not in _text(d)
    ]
    header = ast.unparse(definition).rpartition("\n")[0]
    writer, flat = _Writer(case), ""
    with suppress(_Unreadable):
        flat = writer.program()
    context = [header, flat or writer.relied_on()]
    for fixture in case.fixtures.values():
        with suppress(_Unreadable):
            context.append(ast.unparse(_definition(fixture.function)))
    return Reading(body, flat if len(flat) < _LONGEST else "", header, "\n".join(context))


def _text(node: ast.AST) -> str:
    return ast.unparse(node)


@lru_cache(maxsize=64)
def _file(path: str) -> tuple[list[ast.stmt], dict[int, Any]]:
    """Return a file's statements, and its functions by their first lines."""
    with suppress(OSError):
        if tree := parse(Path(path).read_bytes()):
            functions = (node for node in ast.walk(tree) if isinstance(node, FUNCTIONS))
            return tree.body, {min(n.lineno for n in [f, *f.decorator_list]): f for f in functions}
    return [], {}


def _definition(function: Any) -> Any:
    code = getattr(function, "__code__", None)
    if not code or not (found := _file(code.co_filename)[1].get(code.co_firstlineno)):
        raise _Unreadable
    return copy.deepcopy(found)


def _body(definition: Any) -> list[ast.stmt]:
    documented = ast.get_docstring(definition) is not None
    return definition.body[documented:] or [ast.Pass()]


def _with_last_looks(statements: list[ast.stmt]) -> list[ast.stmt]:
    """End by looking at the variables, which calls may have changed in place."""
    assigned = (s for s in statements if isinstance(s, ast.Assign) and not _is_literal(s.value))
    names = list(dict.fromkeys(name for statement in assigned for name in bound_by(statement)))
    return [*statements, *(ast.Expr(ast.Name(name, ast.Load())) for name in names[-_MOST_LOOKS:])]


def _is_literal(value: ast.expr) -> bool:
    return isinstance(value, ast.Constant)


def _assignment(name: str, value: object) -> list[ast.stmt]:
    try:
        (term,) = capture([value], Names())
    except Exception:
        raise _Unreadable from None
    needed = sorted(set(names_in(term)))
    if any(tag_of(t) in ("live", "restore") for t in walk(term)) or any(
        map(why_not_importable, needed)
    ):
        raise _Unreadable
    lines = [
        f"from {one.partition(':')[0]} import {short(one).partition('.')[0]}"
        for one in needed
        if not one.startswith("builtins:")
    ]
    if (tree := parse("\n".join([*lines, f"{name} = {spell(term)}"]))) is None:
        raise _Unreadable
    return tree.body


class _Writer:
    """Writes out one test. What it had from `self` becomes plain names."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._statements: list[ast.stmt] = []
        self._members: list[ast.stmt] = []
        self._supplied: set[str] = set()
        self._wanted: dict[str, set[str]] = {}  # For each module, the names that are read from it.
        self._taken: set[str] = set()
        self._renamed: dict[str, str] = {}

    def program(self) -> str:
        case = self._case
        definition = _definition(case.function)
        self._taken = {n.id for n in ast.walk(definition) if isinstance(n, ast.Name)}
        self._taken |= set(case.function.__globals__)
        self._want(case.function, definition.body)
        for name in _SET_UP if case.owner else ():
            for base in reversed(self._bases()):
                if name in vars(base):
                    self._inline(undecorated(vars(base)[name]), skipped=("method",))
        self._inline(case.function)
        own = _with_last_looks(self._statements)
        source = unparse([*self._module_level(), *self._members, *own])
        try:
            compile(source, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except (SyntaxError, ValueError):
            raise _Unreadable from None
        return source

    def relied_on(self) -> str:
        return unparse([*self._module_level(), *self._members, *self._statements])

    def _bases(self) -> list[type]:
        """The test's classes that the project wrote."""
        files = ((b, _path_of(b.__module__)) for b in getattr(self._case.owner, "__mro__", ()))
        return [base for base, file in files if file.startswith(str(Path.cwd()))]

    def _inline(self, function: Any, result: str = "", skipped: Iterable[str] = ()) -> None:
        """Write out a function's body. `result` is given what it returns or first yields."""
        definition = _definition(function)
        for argument in (*definition.args.args, *definition.args.kwonlyargs):
            if argument.arg not in ("self", "cls", *skipped):
                self._supply(argument.arg)
        body = [s for s in plain(_body(definition)) if not _text(s).startswith("super(")]
        if result:
            body = self._until_result(body, result)
        self._want(function, body)
        self._statements += map(self._unbound, body)

    def _supply(self, name: str) -> None:
        if name in self._supplied:
            return
        self._supplied.add(name)
        if name in self._case.params:
            self._statements += _assignment(name, self._case.params[name])
        elif name in _STAND_INS:
            self._statements += ast.parse(_STAND_INS[name]).body
        elif fixture := self._case.fixtures.get(name):
            for value in fixture.param:
                self._statements += _assignment("param", value)
            self._inline(fixture.function, name)
        else:
            raise _Unreadable

    def _until_result(self, body: list[Any], name: str) -> list[ast.stmt]:
        for index, statement in enumerate(body):
            value = getattr(statement, "value", None)
            if isinstance(statement, ast.Return) or isinstance(value, ast.Yield):
                value = value.value if isinstance(value, ast.Yield) else value
                if value is None or _text(value) == name:
                    return body[:index]
                return [*body[:index], ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)]
            if isinstance(statement, ast.Try) and not statement.handlers:
                return [*body[:index], *self._until_result(statement.body, name)]
        return body

    def _unbound(self, statement: Any) -> Any:
        writer = self

        class Unbinding(ast.NodeTransformer):
            def visit_ClassDef(self, node: ast.ClassDef) -> Any:
                return node  # Its methods have a `self` of their own.

            def visit_Nonlocal(self, node: ast.Nonlocal) -> Any:
                return ast.Global(node.names)

            def visit_Attribute(self, node: ast.Attribute) -> Any:
                if _text(node) == "request.param":
                    return ast.Name("param", node.ctx)
                if writer._case.owner and getattr(node.value, "id", "") in ("self", "cls"):
                    return ast.Name(writer._member(node.attr), node.ctx)
                return self.generic_visit(node)

        return Unbinding().visit(statement)

    def _member(self, name: str) -> str:
        """Write out an attribute of the test's class, if it is one, and return its new name."""
        if name in self._renamed:
            return self._renamed[name]
        new = name.lstrip("_")
        new = self._renamed[name] = (
            f"the_{new}" if new in self._taken or not new.isidentifier() else new
        )
        base = next((base for base in self._bases() if name in vars(base)), None)
        if base is None:
            if hasattr(self._case.owner, name):  # It is unittest's own.
                self._members += ast.parse(
                    f"import unittest\n{new} = unittest.TestCase().{name}"
                ).body
            return new
        member = vars(base)[name]
        if getattr(undecorated(member), "__qualname__", "").endswith(
            f"{base.__name__}.{name}"
        ) and (not isinstance(member, type)):
            function = undecorated(member)
            written: Any = _definition(function)
            written.name, written.decorator_list = new, []
            written.args.args = written.args.args[not isinstance(member, staticmethod) :]
            plain([written])
            self._want(function, [written])
            before = set(bound_by(ast.Module(written.body, [])))
            written = self._unbound(written)
            if shared := sorted(set(bound_by(ast.Module(written.body, []))) - before):
                written.body.insert(0, ast.Global(shared))
            self._members.append(written)
            return new
        classes = (n for s in _file(_path_of(base.__module__))[0] for n in ast.walk(s))
        holder = next((n for n in classes if getattr(n, "name", "") == base.__name__), None)
        found = [s for s in getattr(holder, "body", ()) if name in bound_by(s)]
        if not found:
            raise _Unreadable
        self._wanted.setdefault(base.__module__, set()).update(read_by(found[-1]))
        written = copy.deepcopy(found[-1])
        if isinstance(written, ast.ClassDef):
            written.name = new
        else:
            written = ast.Assign([ast.Name(new, ast.Store())], written.value, lineno=0)
        self._members.append(written)
        return new

    def _want(self, function: Any, statements: list[ast.stmt]) -> None:
        local = set(function.__code__.co_varnames) | set(function.__code__.co_cellvars)
        wanted = self._wanted.setdefault(function.__globals__["__name__"], set())
        wanted |= read_by(*statements) - local

    def _module_level(self) -> list[ast.stmt]:
        found = [s for module, names in self._wanted.items() for s in _needed(module, names)]
        unique = {_text(statement): statement for statement in found}
        first = sorted(
            unique, key=lambda t: (not t.startswith("from __f"), not isinstance(unique[t], IMPORTS))
        )
        return [unique[text] for text in first]


def _path_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or ""


def _needed(module: str, names: set[str], depth: int = 0) -> list[ast.stmt]:
    """Return the statements of a module that give these names their values."""
    package = getattr(sys.modules.get(module), "__package__", None) or ""
    statements = _definitions(_path_of(module), package)
    wanted, chosen = set(names), set()
    while more := [
        index
        for index, (_, binds, _) in enumerate(statements)
        if index not in chosen and not binds.isdisjoint(wanted | {"*", "annotations"})
    ]:
        chosen.update(more)
        wanted.update(*(statements[index][2] for index in more))
    found: list[ast.stmt] = []
    for index in sorted(chosen):
        statement = statements[index][0]
        home = getattr(statement, "module", None) or ""
        helper = _path_of(home).startswith(str(Path.cwd())) and is_test_file(
            str(Path(_path_of(home)).relative_to(Path.cwd()))
        )
        alias = statement.names[0] if helper else None
        inner = _needed(home, {alias.name}, depth + 1) if alias and depth < 3 else []
        whole = alias and not alias.asname and any(alias.name in bound_by(s) for s in inner)
        found += inner if whole and alias and alias.name != "*" else [statement]
    return found


@lru_cache(maxsize=64)
def _definitions(path: str, package: str) -> list[tuple[Any, set[str], set[str]]]:
    """Return a file's statements, with the names that each one binds or changes, and reads."""
    statements: list[Any] = []
    for statement in copy.deepcopy(_file(path)[0]):
        for node in own_nodes(statement):
            if isinstance(node, ast.ImportFrom) and node.level:
                with suppress(ImportError):
                    node.module = resolve_name("." * node.level + (node.module or ""), package)
                    node.level = 0
        if isinstance(statement, IMPORTS):
            for alias in statement.names:
                statements.append(copy.copy(statement))
                statements[-1].names = [alias]
        else:
            statements += plain([statement])
    imported = {n for s in statements if isinstance(s, IMPORTS) for n in bound_by(s)}
    return [(s, {*bound_by(s), *(_changed_by(s) - imported)}, read_by(s)) for s in statements]


def _changed_by(statement: Any) -> set[str]:
    """As `app` is by `app.debug = True`, `app.add(x)` and `@app.route("/")`."""
    parts = [*getattr(statement, "targets", ()), *getattr(statement, "decorator_list", ())]
    found = set()
    for part in [statement.value] if isinstance(statement, ast.Expr) else parts:
        through_member = False
        while isinstance(part, ast.Call | ast.Attribute | ast.Subscript):
            through_member = not isinstance(part, ast.Call)
            part = part.func if isinstance(part, ast.Call) else part.value
        if through_member and isinstance(part, ast.Name):
            found.add(part.id)
    return found
