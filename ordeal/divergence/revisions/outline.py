"""A source file as its functions and statements, without what cannot affect behaviour.

Comments, layout, docstrings, `cast`, overloads and `if TYPE_CHECKING:` are dropped. Annotations are
kept apart, since a decorator or a base class may read them.
"""

import ast
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from .parts import Part, guards_of, parts_of

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
WHOLE = 1 << 20
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


@dataclass(eq=False)
class Statement:
    """One statement, without the blocks under it.

    Attributes:
        text: Equal for two statements just when they are the same code.
        words: What it refers to: `x` for a variable, `.x` for an attribute, a keyword or an import,
            and `"x` for a string.
        binds: The names that it sets or may change, if it runs on import.
        acts: It does more than bind names, as a bare call or `table[key] = value` does.
        of_self: The attributes that it takes from `self`, and from nothing else.
        parent, block: The statement that it stands under, and in which of its blocks.
        branches: The first statement of each block that it chooses between.
        lambdas: The text and line of each lambda's body.
        arms: The text, line and column of each operand that runs only on some condition. A
            negative column stands for a condition with no `else` turning out false.
        links: For each operand of `and` or `or` but the last: its text, where it is, and where the
            next one is. A first operand is at the statement itself, in column `WHOLE`.
        form, parts, guards: What `purpose` goes by. `form` is its syntax without its words.
    """

    line: int
    last: int
    kind: str
    text: str
    annotation: str = ""
    words: frozenset[str] = frozenset()
    binds: tuple[str, ...] = ()
    acts: bool = False
    of_self: frozenset[str] = frozenset()
    parent: "Statement | None" = None
    block: str = ""
    branches: list["Statement"] = field(default_factory=list)
    lambdas: tuple[tuple[str, int], ...] = ()
    arms: tuple[tuple[str, int, int], ...] = ()
    links: tuple[tuple[str, tuple[int, int], tuple[int, int]], ...] = ()
    form: tuple[type, ...] = ()
    parts: tuple[Part, ...] = ()
    guards: tuple[str, ...] = ()

    @property
    def is_clause(self) -> bool:
        """An `except` or a `case`, which is seen to run only by the statements under it."""
        return self.kind in ("ExceptHandler", "match_case")


@dataclass(eq=False)
class Scope:
    """A function, or the body of a class or a module, which runs on import.

    Attributes:
        name: The qualified name; empty for the module.
        repeat: How many earlier definitions have this name, as a setter's getter has.
        header: The `def` or `class` line, with its decorators.
        makers: The last names of its decorators, bases and metaclass.
        imports: A module's or a class's imports, by the name that each binds.
    """

    path: str
    name: str
    kind: Literal["function", "class", "module"]
    repeat: int = 0
    parent: "Scope | None" = None
    header: Statement | None = None
    makers: tuple[str, ...] = ()
    statements: list[Statement] = field(default_factory=list)
    imports: dict[str, list[Statement]] = field(default_factory=dict)

    @property
    def short(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def owner(self) -> "Scope | None":
        """The class that this is a member of."""
        return self.parent if self.parent and self.parent.kind == "class" else None

    def everything(self) -> Iterator[Statement]:
        yield from [self.header] if self.header else ()
        yield from (statement for listed in self.imports.values() for statement in listed)
        yield from self.statements


def parse(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def outline(source: bytes, path: str, compared: bool) -> list[Scope] | None:
    """Return a file's scopes, the module's first, or None if it is not Python.

    Unless it is to be `compared`, its statements have words but no text, which is much quicker.
    """
    if (tree := parse(source)) is None:
        return None
    reader = _Reader(path, compared)
    try:
        if compared and b"cast" in source and b"typing" in source:
            tree = _Uncast(tree).visit(tree)
        reader.read(tree.body, reader.scopes[0], None, "")
    except RecursionError:
        return None
    return reader.scopes


def _last_name(syntax: Any) -> str:
    while isinstance(syntax, ast.Call | ast.Subscript):
        syntax = syntax.func if isinstance(syntax, ast.Call) else syntax.value
    return str(getattr(syntax, "attr", None) or getattr(syntax, "id", ""))


class _Uncast(ast.NodeTransformer):
    """Replaces `typing.cast(T, x)` by `x`. Other libraries have a `cast` that does something."""

    def __init__(self, tree: ast.Module) -> None:
        self._spellings = set()
        for node in ast.walk(tree):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.Import) and alias.name == "typing":
                    self._spellings.add(f"{alias.asname or alias.name}.cast")
                elif getattr(node, "module", "") == "typing" and alias.name == "cast":
                    self._spellings.add(alias.asname or alias.name)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        named = len(node.args) == 2 and isinstance(node.func, ast.Name | ast.Attribute)
        return node.args[1] if named and ast.unparse(node.func) in self._spellings else node


class _Reader:
    def __init__(self, path: str, compared: bool) -> None:
        self._compared = compared
        self.scopes = [Scope(path, "", "module")]
        self._seen: Counter[str] = Counter()

    def read(
        self, body: Sequence[Any], scope: Scope, parent: Statement | None, block: str
    ) -> list[Statement]:
        """Add a block to a scope, and return the statements that stand directly in it."""
        found: list[Statement] = []
        on_import = scope.kind != "function"
        for node in body:
            if isinstance(node, ast.If) and _is_skipped_on_import(node.test, on_import):
                found += self.read(node.orelse, scope, parent, block)
            elif _is_inert(node, scope, parent):
                continue
            elif on_import and isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                self._define(node, scope)
                _bind(parent, [node.name])
            elif on_import and isinstance(node, ast.Import | ast.ImportFrom):
                for statement in _imports(node):
                    scope.imports.setdefault(statement.binds[0], []).append(statement)
                    _bind(parent, statement.binds)
            else:
                found.append(self._statement(node, scope, parent, block))
        return found

    def _statement(
        self, node: Any, scope: Scope, parent: Statement | None, block: str
    ) -> Statement:
        statement = _describe(node, self._compared)
        statement.parent, statement.block = parent, block
        scope.statements.append(statement)
        if scope.kind != "function":
            _bind(statement, _changed_by(node))
        for name in (name for name in _BLOCKS if hasattr(node, name)):
            inner = self.read(getattr(node, name), scope, statement, name)
            loop = isinstance(node, ast.For | ast.AsyncFor | ast.While) and name == "body"
            if loop or statement.is_clause or isinstance(node, ast.If):
                statement.branches += inner[:1]
        return statement

    def _define(self, node: Any, within: Scope) -> None:
        name = f"{within.name}.{node.name}".lstrip(".")
        metaclass = [keyword.value for keyword in getattr(node, "keywords", ())]
        makers = [*node.decorator_list, *getattr(node, "bases", ()), *metaclass]
        scope = Scope(
            within.path,
            name,
            "class" if isinstance(node, ast.ClassDef) else "function",
            self._seen[name],
            within,
            _describe(node, self._compared, named=False),
            tuple(map(_last_name, makers)),
        )
        self._seen[name] += 1
        self.scopes.append(scope)
        self.read(node.body, scope, None, "")


def _is_skipped_on_import(test: ast.expr, on_import: bool) -> bool:
    if isinstance(test, ast.Name | ast.Attribute):
        return _last_name(test) == "TYPE_CHECKING"
    return on_import and ast.unparse(test) == "__name__ == '__main__'"


def _is_inert(node: Any, scope: Scope, parent: Statement | None) -> bool:
    if isinstance(node, _FUNCTIONS):
        return "overload" in map(_last_name, node.decorator_list)
    if isinstance(node, ast.AnnAssign):
        return node.value is None and scope.kind != "class"
    if isinstance(node, ast.Pass):  # In a function, it shows that its branch was taken.
        return scope.kind != "function" or parent is None
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _bind(statement: Statement | None, names: Iterable[str]) -> None:
    names = tuple(names)
    while statement:
        statement.binds = tuple(dict.fromkeys((*statement.binds, *names)))
        statement = statement.parent


def _changed_by(node: Any) -> Iterator[str]:
    """Yield what a statement assigns to or, if it is a bare call, all that it is given."""
    targets = getattr(node, "targets", None) or [
        getattr(node, "value" if isinstance(node, ast.Expr) else "target", None)
    ]
    if type(node).__name__ == "TypeAlias":
        targets = [node.name]
    for target in filter(None, targets):
        yield from (part.id for part in ast.walk(target) if isinstance(part, ast.Name))


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[Statement]:
    source = ""
    if isinstance(node, ast.ImportFrom):
        source = "." * node.level + (node.module or "")
    for alias in node.names:
        whole = alias.asname or alias.name != "*"
        name = (alias.asname or alias.name).partition(".")[0] if whole else "*"
        plain = not source and not alias.asname  # `import a.b` and `import a.c` bind the same `a`.
        yield Statement(
            node.lineno,
            node.end_lineno or node.lineno,
            "Import",
            f"{source}:{name if plain else alias.name}",
            words=frozenset([f".{alias.name}"]),
            binds=(name,),
        )


def _describe(node: Any, compared: bool, named: bool = True) -> Statement:
    """This takes the annotations out of `node`."""
    kind, annotations = type(node).__name__, []
    if isinstance(node, _FUNCTIONS):
        for argument in (n for n in ast.iter_child_nodes(node.args) if isinstance(n, ast.arg)):
            annotations.append(argument.annotation)
            argument.annotation = None
        annotations.append(node.returns)
    if isinstance(node, ast.ClassDef):
        node.bases = [base for base in node.bases if getattr(base, "id", "") != "object"]
    skipped = (*_BLOCKS, "returns", "type_params", "type_comment", *([] if named else ["name"]))
    parts = [value for name, value in ast.iter_fields(node) if name not in skipped]
    if isinstance(node, ast.AnnAssign):
        annotations.append(node.annotation)
        kind, parts = (
            ("Assign", [[node.target], node.value]) if node.value else (kind, [node.target])
        )
    nodes = [
        inner
        for part in parts
        for outer in (part if isinstance(part, list) else [part])
        if isinstance(outer, ast.AST)
        for inner in ast.walk(outer)
    ]
    words: set[str] = set()
    own: dict[bool, set[str]] = {True: set(), False: set()}
    acts = isinstance(node, ast.Expr | ast.Raise | ast.Assert)
    for part in nodes:
        if isinstance(part, ast.Name):
            words.add(part.id)
        elif isinstance(part, ast.Attribute | ast.Subscript):
            acts = acts or not isinstance(part.ctx, ast.Load)
            if isinstance(part, ast.Attribute):
                words.add(f".{part.attr}")
                own[getattr(part.value, "id", "") == "self"].add(part.attr)
        elif isinstance(part, ast.Constant) and type(part.value) is str:
            part.kind = None  # The `u` of `u"text"`.
            words.add(f'"{part.value[-200:]}')
            words.update([f".{part.value}"] if part.value.isidentifier() else ())
        elif isinstance(part, ast.alias):
            words.add(f".{part.name}")
    start = node.pattern if isinstance(node, ast.match_case) else node
    decorators = () if named else node.decorator_list
    if any(hasattr(node, name) for name in _BLOCKS):
        last = max([start.lineno, *(getattr(part, "end_lineno", 0) for part in nodes)])
    else:
        last = node.end_lineno
    statement = Statement(
        min([start.lineno, *(decorator.lineno for decorator in decorators)]),
        last,
        kind,
        "",
        words=frozenset(words),
        acts=acts,
        of_self=frozenset(own[True] - own[False]),
    )
    if compared:
        statement.text = f"{kind} {_dump(parts)}"
        statement.annotation = _dump(annotations) if any(annotations) else ""
        lambdas = (part for part in nodes if isinstance(part, ast.Lambda))
        statement.lambdas = tuple((_dump(part), part.body.lineno) for part in lambdas)
        statement.arms = tuple(arm for part in (node, *nodes) for arm in _arms(part))
        statement.links = tuple(link for part in nodes for link in _links(part, statement.line))
        statement.form = tuple(map(type, (node, *nodes)))
        statement.parts, statement.guards = parts_of(node, nodes), guards_of(nodes)
    return statement


def _arms(node: ast.AST) -> Iterator[tuple[str, int, int]]:
    operands = [node.body, node.orelse] if isinstance(node, ast.IfExp) else []
    for operand in node.values[1:] if isinstance(node, ast.BoolOp) else operands:
        yield _dump(operand), operand.lineno, operand.col_offset
    bare = [node.test] if isinstance(node, ast.If) and not node.orelse else []
    for test in node.ifs if isinstance(node, ast.comprehension) else bare:
        yield f"not {_dump(test)}", test.lineno, -1 - test.col_offset


def _links(node: ast.AST, line: int) -> Iterator[tuple[str, tuple[int, int], tuple[int, int]]]:
    if isinstance(node, ast.BoolOp):
        places = [(line, WHOLE), *((value.lineno, value.col_offset) for value in node.values[1:])]
        for value, (here, following) in zip(node.values, pairwise(places), strict=False):
            yield f"{type(node.op).__name__} {_dump(value)}", here, following


def _dump(part: object) -> str:
    if isinstance(part, list):
        return f"[{', '.join(map(_dump, part))}]"
    return ast.dump(part) if isinstance(part, ast.AST) else repr(part)
