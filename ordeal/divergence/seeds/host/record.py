"""Rewrites a program so that it tells a recorder what its expressions and statements did."""

import ast
import inspect
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FrameType, TracebackType
from typing import Any, cast

from ...values.build import capture
from ...values.names import Names
from ...values.terms import ATOMS, Term, keyword, node, packed, tag_of, walk
from ..runs import NOWHERE, Facts, Key, Slot, Span
from ..syntax import DEFINITIONS, span_of
from .glance import Glance

RECORDER = "__ordeal__"

_MOST_AT_ONE_PLACE, _MOST_IN_ALL, _MOST_INNER = 40, 1500, 12
_LOOKED_AT = (ast.Attribute, ast.Subscript, ast.Name, ast.BinOp, ast.UnaryOp, ast.JoinedStr)
# Any edit changes these, and a reworded log line is no change in behaviour.
_ABOUT_SOURCE = frozenset(
    ["inspect", "caplog", "__doc__", "__annotations__", "__code__", "__dict__", "vars", "dir"]
)
_MOST_KEPT = 3000
# A variant shares most of its statements with the program that it came from.
_rewritten: dict[object, ast.stmt] = {}


class Expired(BaseException):
    """The run's time is up."""


def recorded(source: str) -> list[ast.stmt]:
    """Statements go on after an error, unless the program itself may be about to catch it."""
    statements, lines = ast.parse(source).body, source.split("\n")
    done_with = len(statements) - 1
    while done_with > 0 and all(map(_is_bare_name, statements[done_with - 1 : done_with + 1])):
        done_with -= 1
    if len(_rewritten) > _MOST_KEPT:
        _rewritten.clear()
    found = []
    for index, statement in enumerate(statements):
        start = min(n.lineno for n in [statement, *getattr(statement, "decorator_list", ())])
        key = (span_of(statement), index >= done_with, *lines[start - 1 : statement.end_lineno])
        if key not in _rewritten:
            rewriter = _Rewriter({id(statement)} if index >= done_with else set())
            _rewritten[key] = ast.fix_missing_locations(rewriter.block([statement], True)[0])
        found.append(_rewritten[key])
    return found


def _is_bare_name(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Name)


def _tell(method: str, about: Any, *more: Any) -> Any:
    function = ast.Attribute(ast.Name(RECORDER, ast.Load()), method, ast.Load())
    parts: list[Any] = [span_of(about), *more]
    given = [part if isinstance(part, ast.expr) else ast.Constant(part) for part in parts]
    return ast.copy_location(ast.Call(function, given, []), about)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, done_with: set[int]) -> None:
        self._done_with = done_with
        self._muted = False

    def block(self, statements: list[Any], forgiving: bool) -> list[ast.stmt]:
        guarded: list[ast.stmt] = []
        for statement in statements:
            guard = ast.withitem(_tell("statement", statement, forgiving))
            if isinstance(statement, ast.For | ast.AsyncFor | ast.With | ast.AsyncWith | ast.Try):
                body, statement.body = statement.body, []
                target = getattr(statement, "target", None)
                self.generic_visit(statement)
                statement.body = self.block(body, forgiving and target is not None)
                if isinstance(target, ast.Name):
                    item = _tell("see", target, ast.Name(target.id, ast.Load()))
                    statement.body.insert(0, ast.copy_location(ast.Expr(item), statement))
            else:
                statement = self.visit(statement)
            future = getattr(statement, "module", "") == "__future__"
            wrapped = ast.copy_location(ast.With([guard], [statement]), statement)
            guarded.append(statement if future else wrapped)
        return guarded

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.stmt) and not hasattr(node, "body"):
            words = (getattr(n, "id", None) or getattr(n, "attr", None) for n in ast.walk(node))
            if not _ABOUT_SOURCE.isdisjoint(words):
                return node
        if isinstance(node, ast.pattern | ast.arguments | ast.JoinedStr):
            return node
        if isinstance(node, DEFINITIONS):
            node.body = [self.visit(statement) for statement in node.body]
            return node
        return super().visit(node)

    def _looked_at(self, value: Any) -> Any:
        wanted = isinstance(value, _LOOKED_AT)
        return _tell("see", value, self.visit(value)) if wanted else self.visit(value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_Expr(self, node: ast.Expr) -> Any:
        value = node.value
        if isinstance(value, ast.Constant | ast.Yield | ast.YieldFrom):
            return node
        seen = self.visit(value)
        if isinstance(value, ast.Call | ast.Await):
            seen.args.append(ast.Constant(id(node) in self._done_with))
        else:
            seen = _tell("see", value, seen, id(node) in self._done_with)
        node.value = seen
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        node.left = self._looked_at(node.left)
        node.comparators = [self._looked_at(value) for value in node.comparators]
        return node

    def visit_Await(self, node: ast.Await) -> Any:
        return _tell("see", node, self.generic_visit(node))

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if not (isinstance(node.func, ast.Name) and node.func.id == "super"):
            node.func = _tell("calling", node, node.func)
        return _tell("see", node, node)


class _Statement:
    def __init__(self, recorder: "Recorder", span: Span, forgiving: bool) -> None:
        self._recorder, self._span, self._forgiving = recorder, span, forgiving

    def __enter__(self) -> None:
        self._recorder.current = self._span

    def __exit__(self, kind: Any, error: BaseException | None, _: TracebackType | None) -> bool:
        # `pytest.fail` raises something that is no `Exception`.
        ordinary = isinstance(error, Exception | SystemExit) or type(error).__name__ == "Failed"
        if error is None or not ordinary or isinstance(error, MemoryError):
            self._recorder.cut_short = self._recorder.cut_short or error
            return False
        self._recorder.raised(self._span, error)
        return self._forgiving and not self._recorder.strict


class Recorder:
    """Holds the events of one run.

    Args:
        is_ours: Says whether a module is the project's own, and no test.
        strict: An exception ends the program.

    Attributes:
        current: The statement that is running. NOWHERE until the program has begun.
        cut_short: What ended it, if that was no ordinary error: a skip, say.
    """

    def __init__(
        self, glance: Glance, is_ours: Callable[[Any], bool], strict: bool, study: bool
    ) -> None:
        self._glance, self._is_ours, self.strict = glance, is_ours, strict
        self.events: dict[Key, list[bytes]] = {}
        self.facts = Facts({}, {}, {}, set()) if study else None
        self.current = NOWHERE
        self.cut_short: BaseException | None = None
        self._into_project: set[Span] = set()
        self._last_error: BaseException | None = None
        self._entered: dict[int, str] = {}
        self._count = self._inner = 0
        self._looking = False

    def _add(self, key: Key, value: object, thorough: bool = False) -> None:
        seen = self.events.setdefault(key, [])
        if len(seen) < _MOST_AT_ONE_PLACE and (self._count < _MOST_IN_ALL or not seen):
            self._count += 1
            seen.append(self._take(value, thorough))

    def _take(self, value: object, thorough: bool = False) -> bytes:
        self._looking = True
        try:
            return self._glance.take(value, thorough)
        finally:
            self._looking = False

    def statement(self, span: Span, forgiving: bool) -> _Statement:
        return _Statement(self, span, forgiving)

    def calling(self, span: Span, callee: Any) -> Any:
        with suppress(Exception):
            if self._belongs(callee):
                self._into_project.add(span)
                if self.facts and span not in self.facts.parameters:
                    self.facts.parameters[span] = _slots(callee)
        return callee

    def _belongs(self, thing: Any) -> bool:
        if inspect.isroutine(thing):
            return self._is_ours(thing.__module__)
        cls = thing if isinstance(thing, type) else type(thing)
        return any(self._is_ours(base.__module__) for base in cls.__mro__)

    def see(self, span: Span, value: Any, done_with: bool = False) -> Any:
        if not self._looking:
            self._add(
                Key("result" if span in self._into_project else "value", span), value, done_with
            )
            if self.facts and type(value) not in ATOMS:
                with suppress(Exception):
                    if not isinstance(value, type) and self._belongs(type(value)):
                        own = dict.fromkeys(
                            n for n in getattr(value, "__dict__", ()) if n[0] != "_"
                        )
                        self.facts.members[span] = own | _members(cast(Any, type(value)))
        return value

    def raised(self, span: Span, error: BaseException) -> None:
        if error is not self._last_error:
            self._last_error = error
            self._add(Key("raised", span), error)

    def warned(self, category: type, message: str) -> None:
        if not self._looking and self.current != NOWHERE:
            event = self._glance.pack(("error", self._glance.names.label(category), (message,)))
            if event not in (seen := self.events.setdefault(Key("warned", self.current), [])):
                seen.append(event)

    def entered(self, name: str) -> None:
        frame = sys._getframe(2)
        self._entered.pop(id(frame), None)
        if self._looking or self.current == NOWHERE or self._inner >= _MOST_INNER:
            return
        self._inner += 1
        positional, named = _arguments(frame)
        digest = zlib.crc32(self._take([positional, named]))
        self._entered[id(frame)] = f"{name} {digest:x}"
        if self.facts:
            self._looking = True
            with suppress(Exception):
                self.facts.calls.setdefault(name, []).append(self._as_call(name, positional, named))
            self._looking = False

    def _as_call(self, name: str, positional: list[Any], named: dict[str, Any]) -> Term:
        """Raises if another process, which has not imported the tests, could not make it again."""
        method = "." in name.partition(":")[2]
        building = name.endswith((".__init__", ".__new__"))
        values = positional[building:]
        terms = capture([*values, *named.values()], Names())
        for part in (part for term in terms for part in walk(term)):
            module = part[1].partition(":")[0] if tag_of(part) in ("name", "call") else "builtins"
            known = module.partition(".")[0] in sys.stdlib_module_names or self._is_ours(module)
            if tag_of(part) == "live" or not known or (tag_of(part) and "<" in part[1]):
                raise LookupError(module)
        if len(packed(terms)) > 20_000:
            raise OverflowError
        given = [*terms[: len(values)], *map(keyword, named, terms[len(values) :])]
        if method and not building:
            return (*node("call", given[1:]), given[0])
        return node("call", given)

    def returned(self, name: str, value: object) -> None:
        if not self._looking and (call := self._entered.pop(id(sys._getframe(2)), "")):
            self._add(Key("inner", self.current, call), value)


def _arguments(frame: FrameType) -> tuple[list[Any], dict[str, Any]]:
    names, star, stars, values = inspect.getargvalues(frame)
    count = frame.f_code.co_argcount
    positional = [*(values[name] for name in names[:count]), *(values[star] if star else ())]
    return positional, {name: values[name] for name in names[count:]} | (
        values[stars] if stars else {}
    )


def _slots(callee: Any) -> tuple[Slot, ...]:
    """A constructor's keywords may be taken by a base class."""
    found: dict[str, Slot] = {}
    bases = (
        [base for base in callee.__mro__ if base is not object] if isinstance(callee, type) else []
    )
    for index, function in enumerate(bases or [callee]):
        parameters = []
        with suppress(Exception):
            parameters = list(inspect.signature(function).parameters.values())
        for one in parameters:
            if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL) and one.name[0] != "_":
                literal = type(one.default) in ATOMS or one.default == ()
                default = (
                    "" if one.default is one.empty else repr(one.default) if literal else "..."
                )
                annotation = "" if one.annotation is one.empty else str(one.annotation)
                if default or not index:
                    found.setdefault(one.name, Slot(one.name, default, annotation))
        if all(one.kind is not one.VAR_KEYWORD for one in parameters):
            break
    return tuple(found.values())


@cache
def _members(cls: type) -> dict[str, tuple[Slot, ...] | None]:
    found: dict[str, tuple[Slot, ...] | None] = {}
    for base in cls.__mro__[:-1]:
        for name, member in vars(base).items():
            if name[:1] != "_" and name not in found:
                with suppress(Exception):
                    method = inspect.isfunction(member)
                    unbound = isinstance(member, classmethod | staticmethod)
                    found[name] = _slots(getattr(cls, name))[method:] if method or unbound else None
    return found
