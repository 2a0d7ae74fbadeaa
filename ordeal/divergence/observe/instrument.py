"""Recompiling functions so that they report their branches and comparisons to the probe.

This needs no trace function, so it works under coverage.py and debuggers. It only ever guides the
search: a witness is replayed on the original code.
"""

import ast
import copy
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from .probe import OPERATORS, PROBE
from .source import Definition, compile_like, copied, definition, nested_code

_PLACEHOLDER = "\0probe\0"
_METHODS = frozenset(
    [
        *("get", "pop", "setdefault", "startswith", "endswith", "find", "rfind", "index", "count"),
        *("split", "rsplit", "partition", "rpartition", "replace", "removeprefix", "removesuffix"),
        *("match", "fullmatch", "search", "isdigit", "isdecimal", "isalpha", "isalnum", "isspace"),
        *("isupper", "islower", "isascii", "isnumeric"),
    ]
)
# Calls that wait, or change a setting of the process, by the last parts of their names.
_EFFECTS = re.compile(
    r"(?:^|\.)(sleep|random\.seed|signal\.(?:signal|alarm)|atexit\.(?:un)?register|setlocale|umask"
    r"|putenv|setdefaulttimeout|sys\.set\w+|sys\.path\.\w+|gc\.(?:enable|disable)|basicConfig"
    r"|logging\.disable|setLevel|addHandler)$"
)
_EMPTYING = frozenset(["clear", "cache_clear", "pop", "popitem", "remove", "discard"])
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_numbers = itertools.count(1)
_originals: dict[int, tuple[CodeType, CodeType]] = {}


class Arm(NamedTuple):
    """A part of an expression that may be passed over, as in `a if b else c` and `a or b`.

    For the false outcome of a condition with no `else`, `column` is `-1 - col_offset`.
    """

    feature: int
    file: str
    line: int
    column: int


class Statement(NamedTuple):
    """The lines of one statement, without any block under it, and the feature that it sets.

    Attributes:
        done: The feature that says that it ran to its end. It may be `feature` itself.
        failing: Its block leads only to an error, so a call that raises is what shows its work.
        digest: Equal for statements that say the same.
        entry: The feature of its function's first statement.
        resets: The global that it empties or assigns.
    """

    feature: int
    file: str
    first: int
    last: int
    done: int = 0
    arms: tuple[Arm, ...] = ()
    failing: bool = False
    digest: int = 0
    entry: int = 0
    resets: str = ""

    @property
    def features(self) -> tuple[int, ...]:
        return self.feature, *(arm.feature for arm in self.arms)


class Instrumented(NamedTuple):
    code: CodeType
    statements: tuple[Statement, ...]


def instrument(function: FunctionType) -> Instrumented | None:
    """Return code that can stand in for a function's own, or None if its source is unknown."""
    found = definition(function)
    code = function.__code__
    return found and _instrument(code, code.co_filename, found)


@lru_cache(maxsize=8192)
def _instrument(code: CodeType, file: str, found: Definition) -> Instrumented | None:
    rewriter = _Rewriter(file)
    try:
        twin = compile_like(code, rewriter.visit(copied(found.syntax)), found.within)
    except RecursionError:
        return None
    if twin is None:
        return None
    linked = _linked(twin, twin.co_qualname, code)
    for pair in zip(nested_code(linked), nested_code(code), strict=False):
        _originals[id(pair[0])] = pair
    statements = sorted(rewriter.statements, reverse=True)
    local = {n for c in nested_code(code) for n in (*c.co_varnames, *c.co_cellvars, *c.co_freevars)}
    settled = (
        s._replace(entry=statements[0].feature, resets="" if s.resets in local else s.resets)
        for s in statements
    )
    return Instrumented(linked, tuple(settled))


def instrument_module(tree: ast.Module, file: str, functions: Iterable[ast.AST]) -> Instrumented:
    """Compile a module in which these of its functions have probes. The tree is changed."""
    rewriter = _Rewriter(file)
    for function in functions:
        rewriter.visit(function)
    code = compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)
    return Instrumented(_linked(code, code.co_qualname, code), tuple(rewriter.statements))


def original(code: CodeType) -> CodeType:
    """Return the code that some was made from, if it has probes."""
    return _originals.get(id(code), (code, code))[1]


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


def _templates(pattern: ast.pattern) -> list[Any]:
    """Reduce a pattern to the constants in it, once for each of its alternatives."""
    if isinstance(pattern, ast.MatchOr):
        return [template for option in pattern.patterns for template in _templates(option)]
    if isinstance(pattern, ast.MatchSequence):
        return list(itertools.islice(itertools.product(*map(_templates, pattern.patterns)), 8))
    if isinstance(pattern, ast.MatchValue) and isinstance(pattern.value, ast.Constant):
        return [pattern.value.value]
    return [...]


def _own_parts(statement: Any) -> list[ast.AST]:
    """What a statement says itself, without the blocks under it."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        return [*statement.args.defaults, *statement.decorator_list]
    fields = (v for name, v in ast.iter_fields(statement) if name not in (*_BLOCKS, "annotation"))
    parts = (part for value in fields for part in (value if isinstance(value, list) else [value]))
    return [part for part in parts if isinstance(part, ast.AST)]


def _dotted(syntax: ast.AST) -> str:
    """Return `a.b.c`, starting with a dot if it does not start with a name."""
    if isinstance(syntax, ast.Attribute):
        return f"{_dotted(syntax.value)}.{syntax.attr}"
    return syntax.id if isinstance(syntax, ast.Name) else ""


def _resets(statement: ast.stmt) -> str:
    """Return the name of what a statement empties or assigns, which may leave it as it was."""
    call = getattr(statement, "value", None) if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and getattr(call.func, "attr", "") in _EMPTYING:
        return _dotted(call.func).partition(".")[0]
    if isinstance(statement, ast.Assign | ast.Delete):
        target = statement.targets[0]
        if isinstance(target, ast.Subscript) and isinstance(statement, ast.Delete):
            target = target.value
        return _dotted(target).partition(".")[0]
    return ""


def _has_inner_call(value: ast.expr) -> bool:
    """Whether work is left to do after some call or look-up in an expression."""
    if isinstance(value, ast.Yield | ast.YieldFrom):  # It may be seen, and yet never be resumed.
        return False
    value = value.value if isinstance(value, ast.Await) else value
    inner = (part for part in ast.walk(value) if part is not value)
    return any(isinstance(part, ast.Call | ast.Subscript | ast.Await) for part in inner)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self.file = file
        self.statements: list[Statement] = []
        self._arms: list[Arm] = []
        self._depth = 0

    def generic_visit(self, node: ast.AST) -> ast.AST:
        for name, value in ast.iter_fields(node):
            if name in ("annotation", "returns", "pattern", "type_params", "decorator_list"):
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

    def _block(self, statements: list[Any]) -> list[ast.stmt]:
        last = statements[-1]
        # In a branch, a closing call may be a helper that raises, such as `self.fail(...)`.
        helper = self._depth and isinstance(last, ast.Expr) and isinstance(last.value, ast.Call)
        failing = bool(helper) or isinstance(last, ast.Raise)
        self._depth += 1
        marked = [part for statement in statements for part in self._marked(statement, failing)]
        self._depth -= 1
        return marked

    def _marked(self, statement: Any, failing: bool) -> list[ast.stmt]:
        inert = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if inert or isinstance(statement, ast.Global | ast.Nonlocal):
            return [statement]
        under = getattr(statement, "body", None)
        last = max(under[0].lineno - 1, statement.lineno) if under else statement.end_lineno
        if isinstance(statement, ast.Match):
            last = statement.subject.end_lineno
        own = _own_parts(statement)
        feature = done = -next(_numbers)
        # A call that always raises leaves the rest of its statement untried.
        field = next((f for f in ("value", "test", "iter") if getattr(statement, f, None)), "")
        if field and not failing and _has_inner_call(getattr(statement, field)):
            done = -next(_numbers)
        digest = zlib.crc32(f"{type(statement).__name__}{[*map(ast.dump, own)]}".encode())
        resets = _resets(statement)
        outer, self._arms = self._arms, []
        self.visit(statement)
        if done != feature:
            value = getattr(statement, field)
            both = ast.Tuple([value, _probe("hit", done)], ast.Load())
            first = ast.Subscript(both, ast.Constant(0), ast.Load())
            setattr(statement, field, ast.copy_location(first, value))
        arms, self._arms = tuple(self._arms), outer
        self.statements.append(
            Statement(
                feature, self.file, statement.lineno, last, done, arms, failing, digest, 0, resets
            )
        )
        return [ast.copy_location(ast.Expr(_probe("hit", feature)), statement), statement]

    def _branch(self, value: ast.expr) -> ast.expr:
        feature = -next(_numbers)
        self._arms.append(Arm(feature, self.file, value.lineno, value.col_offset))
        return ast.BoolOp(ast.Or(), [_probe("hit", feature), value])

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        body, feature = node.body, -next(_numbers)
        lines = body.lineno, body.end_lineno or node.lineno
        digest = zlib.crc32(ast.dump(body).encode())
        self.statements.append(Statement(feature, self.file, *lines, feature, digest=digest))
        self.generic_visit(node)
        node.body = ast.BoolOp(ast.Or(), [_probe("hit", feature), node.body])
        return node

    def _passing(self, test: ast.expr) -> ast.Call:
        """Return the probe for a condition that is false, and has no `else` to show it."""
        feature = -next(_numbers)
        self._arms.append(Arm(feature, self.file, test.lineno, -1 - test.col_offset))
        return _probe("hit", feature)

    def visit_If(self, node: ast.If) -> ast.AST:
        self.generic_visit(node)
        node.orelse = node.orelse or [ast.copy_location(ast.Expr(self._passing(node.test)), node)]
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.ifs = [
            ast.copy_location(ast.BoolOp(ast.Or(), [test, self._passing(test)]), test)
            for test in node.ifs
        ]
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

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        patterns = tuple(t for case in node.cases for t in _templates(case.pattern))
        node.subject = _probe("subject", next(_numbers), node.subject, patterns[:40])
        return node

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
        if effect := _EFFECTS.search(_dotted(callee)):
            probed = _probe("effect", effect[1], callee, *node.args)
            probed.keywords = node.keywords
            return probed
        method = isinstance(callee, ast.Attribute) and callee.attr in _METHODS
        if method or (isinstance(callee, ast.Name) and callee.id in ("min", "max")):
            probed = _probe("call", next(_numbers), callee, *node.args)
            probed.keywords = node.keywords
            return probed
        return node
