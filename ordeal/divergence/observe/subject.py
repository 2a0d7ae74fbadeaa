"""The callable under comparison: how it is called, and what its side knows about it."""

import inspect
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from ...core.hashing import sha256_hex
from ..values.names import name_of
from ..values.terms import OMITTED, Term
from .hinted import signature
from .instrument import Arm, Statement, instrument
from .memoized import frozen_globals
from .observation import Kind, Parameter
from .reach import Reach, constants_of, reach
from .source import definition
from .state import Places, held_by

_MAX_INSTRUMENTED = 300
_LOCAL_TIME = frozenset(["fromtimestamp", "timestamp", "astimezone", "localtime", "mktime"])
_KINDS = ("positional", "either", "star", "keyword", "stars")  # In the order of `inspect`'s.


class Source(NamedTuple):
    """Where a callable was written. `sha256` is None if its source cannot be had."""

    name: str
    file: str | None
    line: int | None
    sha256: str | None


class Profile(NamedTuple):
    """What the search needs to know of one side, as data that can cross between processes.

    Attributes:
        own: The statements of the callable itself.
        reached: The statements of all that it can reach, its own included.
        held: The labels of the globals that this side has, whether or not it changes them.
        local_time: It may depend on the time zone of the machine.
        frozen: Changing globals that it reads through a memoized function.
    """

    source: Source
    parameters: tuple[Parameter, ...] | None
    constants: tuple[Term, ...]
    own: tuple[Statement, ...]
    reached: tuple[Statement, ...]
    digest: str
    held: frozenset[str] = frozenset()
    local_time: bool = False
    frozen: frozenset[str] = frozenset()

    @property
    def arms(self) -> tuple[Arm, ...]:
        return tuple(arm for statement in self.reached for arm in statement.arms)


def parameters_of(signature: inspect.Signature) -> tuple[Parameter, ...]:
    def text(annotation: object) -> str:
        if annotation is inspect.Parameter.empty:
            return ""
        return annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)

    return tuple(
        Parameter(p.name, _KINDS[p.kind], p.default is not p.empty, text(p.annotation))
        for p in signature.parameters.values()
    )


def signature_of(function: Any, drop_first: bool = False) -> inspect.Signature | None:
    try:
        found = signature(_undecorated(function) or function)
    except (TypeError, ValueError):
        return None
    listed = list(found.parameters.values())
    if drop_first and listed and listed[0].kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD:
        return found.replace(parameters=listed[1:])
    return found


def _undecorated(function: Any) -> FunctionType | None:
    """Return the function inside a `(*args, **kwargs)` wrapper made without `functools.wraps`."""
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        return None
    code = function.__code__
    if code.co_argcount or code.co_kwonlyargcount or not code.co_flags & inspect.CO_VARARGS:
        return None
    with suppress(ValueError):
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        (inner,) = (f for f in cells if isinstance(f, FunctionType) and f is not function)
        return inner
    return None


def innermost(function: Any) -> Any:
    """Return the plain function behind decorators, bindings, classes and callable objects."""
    for _ in range(50):
        if isinstance(function, partial | cached_property):
            function = function.func
        elif isinstance(function, MethodType):
            function = function.__func__
        elif isinstance(function, property):
            function = function.fget
        elif isinstance(function, type):
            makers = (inspect.getattr_static(function, name) for name in ("__init__", "__new__"))
            written = [m for m in makers if isinstance(m, FunctionType | staticmethod)]
            if not written:
                return function
            function = written[0]
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif inner := _undecorated(function):
            function = inner
        elif isinstance(inspect.getattr_static(type(function), "__call__", None), FunctionType):
            function = type(function).__call__
        else:
            break
    return function


def source_of(function: Any) -> Source:
    """Bind a callable to its source. Indentation and line ends do not change the hash."""
    inner = innermost(function)
    name = name_of(
        function if hasattr(function, "__qualname__") and not _undecorated(function) else inner
    )
    if isinstance(inner, FunctionType) and (found := definition(inner)):
        code = inner.__code__
        return Source(name, code.co_filename, code.co_firstlineno, _hash(found.text))
    if isinstance(function, type):  # Its constructor is generated, as a dataclass's is.
        with suppress(OSError, TypeError):
            lines, line = inspect.getsourcelines(function)
            return Source(name, inspect.getsourcefile(function), line, _hash("".join(lines)))
    return Source(name, None, None, None)


def _hash(text: str) -> str:
    return sha256_hex(textwrap.dedent(text).rstrip())


@dataclass
class Subject:
    """One side's callable.

    Attributes:
        target: What is called or, for a method or property, the class that has it.
        attribute: The name of that method or property.
        checkout: The folder that this side's revision is in.
        watched: Functions that get probes first, even if the code is not seen to reach them.
    """

    target: Any
    kind: Kind = "function"
    attribute: str = ""
    checkout: str = ""
    watched: Sequence[FunctionType] = ()

    @cached_property
    def member(self) -> Any:
        if not self.attribute:
            return self.target
        member = inspect.getattr_static(self.target, self.attribute, None)
        return getattr(member, "fset", member) if self.kind == "setter" else member

    @cached_property
    def owner(self) -> Any:
        """The object whose state a call can change, or None."""
        target = self.target
        while isinstance(target, partial):
            if target.args or target.keywords:
                return self.target
            target = target.func
        if isinstance(target, MethodType | BuiltinFunctionType):
            bound = target.__self__
            return None if isinstance(bound, type | ModuleType) else bound
        plain = inspect.isroutine(target) or isinstance(target, type)
        cached = hasattr(target, "cache_info") or type(target).__name__ == "ufunc"
        return None if plain or cached else target

    @cached_property
    def signature(self) -> inspect.Signature | None:
        if self.kind == "property":
            return inspect.Signature()
        if self.kind == "setter":
            if isinstance(self.member, FunctionType):
                return signature_of(self.member, drop_first=True)
            return inspect.signature(lambda value: None)
        if self.kind == "method":
            return signature_of(getattr(self.target, self.attribute), drop_first=True)
        return signature_of(self.target)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...] | None:
        if self.signature is None:
            return None
        receiver = (Parameter("self", "self"),) if self.attribute else ()
        return receiver + parameters_of(self.signature)

    @cached_property
    def reach(self) -> Reach:
        return reach(self.member, self.target, checkout=self.checkout)

    @cached_property
    def places(self) -> Places:
        """The state that it could change."""
        reaches = [self.reach, *([reach(*self.watched)] if self.watched else [])]
        return Places(reaches, closures=bool(self.checkout))

    @cached_property
    def swaps(self) -> list[tuple[FunctionType, CodeType]]:
        functions = dict.fromkeys([*self.watched, *self.reach.functions[:_MAX_INSTRUMENTED]])
        pairs = ((f, instrument(f)) for f in functions)
        return [(function, made.code) for function, made in pairs if made]

    @cached_property
    def profile(self) -> Profile:
        def statements(function: Any) -> tuple[Statement, ...]:
            made = instrument(function) if isinstance(function, FunctionType) else None
            return made.statements if made else ()

        source = source_of(self.member)
        if self.attribute:
            source = source._replace(name=f"{name_of(self.target)}.{self.attribute}")
        inner = innermost(self.member)
        probed = any(function is inner for function, _ in self.swaps)
        return Profile(
            source,
            self.parameters,
            (*constants_of(self.watched), *self.reach.constants[:5000]),
            statements(inner) if probed else (),
            tuple(s for function, _ in self.swaps for s in statements(function)),
            self.reach.digest,
            self.places.labels | held_by(self.reach, self.checkout),
            not _LOCAL_TIME.isdisjoint(self.reach.names),
            frozen_globals(self.reach.cached),
        )


def arrangement(parameters: Sequence[Parameter], values: Sequence[Term]) -> list[tuple[str, int]]:
    """Say how each given value is passed, by index: by position for as long as that is possible."""
    passed, gap = [], False
    for index, (parameter, value) in enumerate(zip(parameters, values, strict=True)):
        if type(value) is tuple and value[0] == OMITTED[0]:
            gap = True
        elif parameter.kind == "either":
            passed.append(("keyword" if gap else "positional", index))
        else:
            passed.append((parameter.kind, index))
    return passed


def renamed(old: Sequence[Parameter], new: Sequence[Parameter]) -> dict[str, str]:
    """Return the parameters that kept their place and changed their name."""
    before, after = {p.name for p in old}, {p.name for p in new}
    return {
        a.name: b.name
        for a, b in zip(old, new, strict=False)
        if a.kind == b.kind == "either" and a.name not in after and b.name not in before
    }
