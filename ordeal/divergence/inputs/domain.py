"""The inputs of one comparison: their shape, and the ones to try first."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ...core.errors import ConfigError, did_you_mean
from ..observe.observation import Parameter
from ..observe.subject import Subject, innermost
from ..options import Options
from ..values.build import capture
from ..values.names import Names
from ..values.terms import OMITTED, Term, bare, node, packed, tag_of
from .containers import Record, bind
from .harvest import Written, calls_in, doctest_source, find, linked_argument
from .recorded import holding, is_own_object
from .shape import INVALID, Choice, Either, Shape
from .types import Shapes, Unbuildable

# The calls, in a project's tests and pages, of anything with this name.
Library = Callable[[str], Sequence[Written]]

_MAX_SEEDS = 400


class Inputs(Record):
    """A value, or OMITTED, for each parameter."""

    def __init__(self, parameters: Sequence[Parameter], fields: Sequence[Shape]) -> None:
        super().__init__("tuple", "", fields)
        self._parameters = parameters
        self._free = not any(p.kind in ("star", "stars", "positional") for p in parameters)

    def mend(self, term: Term) -> Term:
        """Refuse what no call can say, such as a positional argument after an omitted one."""
        if self._free:
            return term
        gap = False
        for parameter, value in zip(self._parameters, term[2], strict=True):
            if value == OMITTED:
                gap = True
            elif gap and (
                parameter.kind == "positional" or (parameter.kind == "star" and value[2])
            ):
                return INVALID
            elif parameter.kind == "stars" and tag_of(value) == "dict":
                keys = [pair[2][0] for pair in value[2]]
                if any(p.name in keys for p in self._parameters):
                    return INVALID
        return term


@dataclass(frozen=True)
class Domain:
    """What to search.

    Attributes:
        examples: The user's own inputs.
        seeds: Calls from doctests and tests.
        guesses: What had to be guessed. If anything was, a `TypeError` means that we guessed wrong.
    """

    parameters: tuple[Parameter, ...]
    shape: Inputs
    examples: tuple[Term, ...]
    seeds: tuple[Term, ...]
    guesses: tuple[str, ...]


def parameters_for(
    old: Sequence[Parameter] | None, new: Sequence[Parameter] | None, options: Options
) -> tuple[Parameter, ...]:
    """Lay inputs out by the old signature, which is what existing callers were written for."""
    if old is None and new is None:  # Functions written in C may not say.
        named = dict.fromkeys([*options.strategies, *(k for e in options.examples for k in e)])
        return tuple(Parameter(name, "positional") for name in named or ["x"])
    if old is None or (
        new and all(p.kind in ("star", "stars") and not p.annotation for p in old) and len(old) == 2
    ):
        return tuple(new or ())
    hints = {p.name: p.annotation for p in new or ()}
    return tuple(p if p.annotation else p._replace(annotation=hints.get(p.name, "")) for p in old)


def calls_of(function: Any, names: Names, library: Library | None, twin: Any = None) -> list[Term]:
    """Return the calls of a function, method or class, as call nodes with no head.

    A method's have a fourth part, the object that it was called on, where that is known.
    """
    inner = innermost(function)
    name = getattr(function, "__name__", None) or getattr(inner, "__name__", "")
    home = sys.modules.get(getattr(function, "__module__", None) or "")
    scope = getattr(inner, "__globals__", None) or (vars(home) if home else {})
    qualified = getattr(inner, "__qualname__", "").rpartition("<locals>.")[2]
    method = "." in qualified and not isinstance(function, type)
    holder = scope.get(qualified.partition(".")[0]) if method else None
    documented = (function, twin, holder, home)
    texts = (d for thing in documented if thing and isinstance(d := thing.__doc__, str))
    written = [*_documented("\n".join(texts)), *(library(name) if library else ())]
    own_names = (name, getattr(twin, "__name__", name))
    found: dict[bytes, Term] = {}
    for callee, receiver, arguments in written:
        if callee.rpartition(".")[2] not in own_names or (receiver is not None and not method):
            continue
        with suppress(LookupError):  # If it cannot be looked up, its name has to do.
            if not method and innermost(find(callee, scope)) not in (inner, innermost(twin)):
                continue
        if callee.startswith("?") and not method:
            continue
        call = node("call", (linked_argument(a, scope, names) for a in arguments))
        if receiver is not None:
            call = (*call, linked_argument(receiver, scope, names))
        found.setdefault(packed(call), call)
    return list(found.values())[:_MAX_SEEDS]


@lru_cache(maxsize=256)
def _documented(text: str) -> list[Written]:
    return calls_in(doctest_source(text)) if ">>>" in text else []


def make_domain(
    subject: Subject,
    parameters: tuple[Parameter, ...],
    shapes: Shapes,
    options: Options,
    calls: Sequence[Term],
    twin: Subject | None = None,
) -> Domain:
    """Raises `Unbuildable` if a required argument cannot be made. `twin` is the new version."""
    for name in options.strategies:
        _known(name, parameters, "strategies")
    slots = [(p.name, p.kind) for p in parameters if p.kind != "self"]
    rows = []
    for number, written in enumerate(calls):
        call = (*_apart(written[:3], number), *(_apart(term, number) for term in written[3:]))
        if (row := bind(slots, call[2])) is not None:
            rows.append([*(call[3:] or [OMITTED]), *row] if subject.attribute else row)
    examples = [_example(e, i, parameters, shapes.names) for i, e in enumerate(options.examples)]
    fields = []
    for index, parameter in enumerate(parameters):
        samples = [row[index] for row in (*examples, *rows) if row[index] != OMITTED]
        fields.append(_field(subject, twin, parameter, samples, shapes, options))
    own = [[_fit(f, value) for f, value in zip(fields, row, strict=True)] for row in examples]
    for index, parameter in enumerate(parameters):
        # An example that the shape cannot hold is run as it is, and kept whole.
        odd = [
            row[index]
            for row, fitted in zip(examples, own, strict=True)
            if fitted[index] is INVALID
        ]
        if odd and parameter.kind not in ("star", "stars"):
            fields[index] = Either([fields[index], Choice(odd)])
    shape = Inputs(parameters, fields)
    given = (
        node("tuple", (a if b is INVALID else b for a, b in zip(row, fit, strict=True)))
        for row, fit in zip(examples, own, strict=True)
    )
    seeds = (shape.mend(node("tuple", map(_seeded, fields, row))) for row in rows)
    return Domain(
        parameters,
        shape,
        tuple(given),
        tuple(seed for seed in seeds if seed is not INVALID),
        tuple(dict.fromkeys(shapes.guesses)),
    )


def _apart(term: Term, number: int) -> Term:
    """Label what one call shares, so that it is not taken for another's when they are mixed."""
    if type(term) is not tuple:
        return term
    head = f"{term[1]}_{number}" if term[0] == "shared" else term[1]
    return (term[0], head, tuple(_apart(item, number) for item in term[2]))


def _fit(shape: Shape, value: Term) -> Term:
    """Adopt a value only if that leaves it as the user gave it."""
    adopted = shape.adopt(value)
    same = adopted is not INVALID and (
        tag_of(value) == "call" or packed(bare(adopted)) == packed(value)
    )
    return adopted if same else INVALID


def _seeded(shape: Shape, value: Term) -> Term:
    adopted = shape.adopt(value)
    if adopted is not INVALID:
        return adopted
    return shape.samples[0] if isinstance(shape, Either) and shape.samples else shape.simplest()


def _field(
    subject: Subject,
    twin: Subject | None,
    parameter: Parameter,
    samples: list[Term],
    shapes: Shapes,
    options: Options,
) -> Shape:
    if parameter.name in options.strategies:
        where = f"strategies[{parameter.name!r}]"
        return shapes.strategies().Drawn(options.strategies[parameter.name], shapes.names, where)  # type: ignore[no-any-return]
    if parameter.kind == "self":
        try:
            made = shapes.instance(subject.target, history=True)
        except Unbuildable:
            if not (objects := [sample for sample in samples if is_own_object(sample)]):
                raise
            made = Choice(objects[:1])
        return holding(made, samples)
    function, declared = subject.member, _declared(subject, parameter.name)
    other = _declared(twin, parameter.name)
    if (
        twin
        and other
        and (
            declared is None
            or (declared.annotation is declared.empty and other.annotation is not other.empty)
        )
    ):
        function, declared = twin.member, other.replace(default=(declared or other).default)
    try:
        shape = shapes.parameter(function, parameter, declared, samples)
    except Unbuildable as error:
        if not parameter.optional:
            raise
        shapes.guesses.append(f"left at its default, {error}")
        return Choice([OMITTED])
    return Either([Choice([OMITTED]), shape]) if parameter.optional else shape


def _declared(subject: Subject | None, name: str) -> inspect.Parameter | None:
    return subject.signature.parameters.get(name) if subject and subject.signature else None


def _known(name: str, parameters: Sequence[Parameter], where: str) -> None:
    listed = [p.name for p in parameters]
    if name not in listed:
        raise ConfigError(
            f"{where} names {name!r}, which is not a parameter. {did_you_mean(name, listed)}"
        )


def _example(
    example: Mapping[str, object], number: int, parameters: Sequence[Parameter], names: Names
) -> list[Term]:
    given = dict(zip(example, capture(example.values(), names), strict=True))
    row = []
    for parameter in parameters:
        if parameter.name in given:
            row.append(given.pop(parameter.name))
        elif parameter.kind == "stars":
            row.append(node("dict", (node("tuple", pair) for pair in given.items())))
            given = {}
        elif parameter.kind == "star":
            row.append(node("tuple"))
        else:
            row.append(OMITTED)
    for name in given:
        _known(name, parameters, f"examples[{number}]")
    for parameter, value in zip(parameters, row, strict=True):
        if value == OMITTED and not parameter.optional:
            raise ConfigError(f"examples[{number}] gives no value for {parameter.name!r}.")
    return [
        node("tuple", v[2]) if p.kind == "star" and tag_of(v) == "list" else v
        for p, v in zip(parameters, row, strict=True)
    ]
