"""Functions in a result: trying them where that is safe, and otherwise reading what they are."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from types import CodeType, FunctionType
from typing import Any

from ..values.terms import Term, node, walk
from .instrument import original
from .snapshot import Camera
from .source import nested_code

Arguments = tuple[object, ...]

FIXED_TRIALS: tuple[Arguments, ...] = ((), (0,), (3,), (-2.5,), (2, 3), ("a",))
_MOST = 32


def is_closure(value: object) -> bool:
    closure = isinstance(value, FunctionType) and "<" in value.__qualname__
    return closure or isinstance(value, partial)


def within_reach(result: Any) -> list[Any]:
    """Return the closures that a caller gets by unpacking a result."""
    found, pending = [], [result]
    for value in islice(pending, 1000):
        if is_closure(value):
            found.append(value)
        elif type(value) in (list, tuple, dict):
            held = [value[key] for key in sorted(value, key=repr)] if type(value) is dict else value
            pending += held[:_MOST]
    return found[:8]


def trials_near(terms: Iterable[Term], most: int) -> list[Arguments]:
    """Return calls with the numbers and texts in some terms, and with their neighbours."""
    atoms = (part for term in terms for part in walk(term) if type(part) in (int, float, str))
    return [
        (value,)
        for atom in islice(atoms, most)
        for value in ((atom,) if type(atom) is str else (atom - 1, atom, atom + 1))
    ]


def tried(function: Any, trials: Sequence[Arguments]) -> dict[Arguments, object]:
    """Return what each call gave, or the class of what it raised."""
    outcomes: dict[Arguments, object] = {}
    for args in trials:
        try:
            outcomes[args] = copy.copy(function(*args))
        except Exception as error:
            outcomes[args] = type(error)
    return outcomes


def is_wrapper(function: Any) -> bool:
    """Whether it has taken the name and the documentation of the function that it wraps."""
    return hasattr(function, "__wrapped__")


def answered(outcomes: dict[Arguments, object]) -> bool:
    """Whether any call got as far as a result that can be seen."""
    return any(not callable(outcome) for outcome in outcomes.values())


def anatomy(functions: Iterable[Any], camera: Camera) -> tuple[Term, Term]:
    """Describe functions by their instructions, and by what they hold."""
    pending, held = list({id(f): f for f in functions}.values()), []
    for function in islice(pending, _MOST):
        camera.functions.clear()
        held.append(camera.snapshot(_held(function)))
        pending += (f for f in camera.functions if not any(f is known for known in pending))
    return camera.snapshot([*map(_instructions, pending[:_MOST])]), node("list", held)


def _held(function: Any) -> object:
    if isinstance(function, partial):
        return function.func, function.args, function.keywords
    if not isinstance(function, FunctionType):
        return None
    held = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            held.append(cell.cell_contents)
    return held, function.__defaults__, function.__kwdefaults__


def _instructions(function: Any) -> object:
    if not isinstance(function, FunctionType):
        return getattr(function, "__name__", "")
    return [
        (code.co_code, code.co_names, [c for c in code.co_consts if _says(c, function)])
        for code in nested_code(original(function.__code__))
    ]


def _says(constant: object, function: FunctionType) -> bool:
    return not isinstance(constant, CodeType) and constant is not function.__doc__
