"""From annotations, and from sample values, to shapes."""

import collections
import dataclasses
import inspect
import sys
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from enum import Enum, Flag
from typing import Any, get_args, get_origin

from ...core.errors import ConfigError
from ..observe.hinted import annotations_of
from ..observe.installed import is_installed
from ..observe.observation import Parameter
from ..observe.subject import innermost, parameters_of, signature_of
from ..values.build import capture
from ..values.doubles import LAMBDAS
from ..values.names import Names, short
from ..values.terms import (
    DECIMAL,
    Term,
    node,
    tag_of,
)
from . import times
from .annotations import Unknown, Unresolved, evaluate
from .catalogue import (
    ANYTHING,
    AS_DICT,
    AS_LIST,
    BY_NAME,
    KEY,
    NONE,
    PLAIN,
    RETURNING,
    SCALAR,
    array_shape,
)
from .collaborators import (
    ANY_ANSWER,
    answering,
    classes_with,
    is_collaborator,
    is_described,
    stand_in,
    uses_of,
)
from .containers import Call, Converted, Keyed, Later, Lived, Many, Record, bind, dictionary
from .numbers import Fixed, Integer
from .recorded import holding
from .registered import is_registered
from .shape import INVALID, Choice, Either, Shape
from .text import Text
from .usage import guess

STEP_DUNDERS = ("__setitem__", "__delitem__", "__call__", "__iadd__")

_AWAITABLE = (abc.Awaitable, abc.Coroutine)

Scope = tuple[Mapping[str, Any], Mapping[str, Any]]  # A module's names, and nearer ones.
Calls = Callable[[Any], Sequence[Term]]  # The calls of a function or class that people wrote.


class Unbuildable(Exception):
    """There is no way to make a value of some type. The argument says which, and why."""


class _Vague(Unresolved):
    """A bare `dict` or `list`, about whose contents the examples and the body say more.

    Its arguments are the shape that it has on its own, and its name.
    """


class Shapes:
    """Makes shapes for one comparison.

    Attributes:
        guesses: What was guessed, as phrases. If there are any, some inputs will be nonsense.
        resources: What must stay open for as long as the shapes are in use.
    """

    def __init__(self, names: Names, nearby: Iterable[type], calls: Calls) -> None:
        self.names, self._calls = names, calls
        self._nearby = {cls.__name__: cls for cls in reversed(list(nearby))}
        self.guesses: list[str] = []
        self.resources = ExitStack()
        self._drawing = False
        self._steps = 0  # How many of the calls that are being made up are of methods.
        self._inside: list[str] = []  # The constructors and methods whose arguments are being made.
        self._made: dict[Any, Shape] = {}

    def strategies(self) -> Any:
        """Load the Hypothesis side of things, which takes longer than most comparisons."""
        try:
            from . import drawn

            if not self._drawing:
                self._drawing = True
                self.resources.enter_context(drawn.private_storage())
            drawn.check()
        except (ImportError, AttributeError, TypeError) as error:
            raise Unbuildable(
                f"this environment has no Hypothesis 6 that Ordeal can drive ({error})"
            ) from None
        return drawn

    def scope_of(self, owner: Any) -> Scope:
        inner = innermost(owner) if not isinstance(owner, type) else owner
        module = getattr(inner, "__globals__", None)
        if module is None or "__file__" not in module:
            home = sys.modules.get(getattr(owner, "__module__", ""))
            module = {**(vars(home) if home else {}), **(module or {})}
        local = {name: cls for name, cls in self._nearby.items() if name not in module}
        local.update({p.__name__: p for p in getattr(inner, "__type_params__", ())})
        path = getattr(inner, "__qualname__", "").split(".")
        holder = owner if isinstance(owner, type) else self._nearby.get(path[max(len(path) - 2, 0)])
        return module, {**local, "Self": holder or Unknown}

    def parameter(
        self,
        function: Any,
        parameter: Parameter,
        declared: inspect.Parameter | None,
        samples: Sequence[Term],
    ) -> Shape:
        """Return what one argument may be, from its annotation if it has one that we can use."""
        annotation = parameter.annotation or inspect.Parameter.empty
        default = inspect.Parameter.empty
        if declared is not None:
            default = declared.default
            annotation = (
                annotation if declared.annotation is declared.empty else declared.annotation
            )
        if parameter.kind in ("star", "stars"):
            samples = [i[2][1] if parameter.kind == "stars" else i for s in samples for i in s[2]]
        defaults = [] if default is inspect.Parameter.empty else capture([default], self.names)
        defaults = [d for d in defaults if tag_of(d) not in ("live", "restore", "name")]
        try:
            shape = self.of(annotation, self.scope_of(function), top=True)
        except (Unresolved, Unbuildable) as error:
            shape = self._guessed(function, parameter, [*samples, *defaults], error, bool(samples))
        if default is None:
            shape = Either([NONE, shape])
        shape = holding(shape, [*samples, *defaults])
        if parameter.kind == "stars":
            # Most functions refuse a keyword that they do not know.
            return Either([dictionary(Text(1), shape)], [node("dict")])
        return Many("tuple", shape) if parameter.kind == "star" else shape

    def _guessed(
        self, function: Any, parameter: Parameter, samples: list[Term], error: Exception, seen: bool
    ) -> Shape:
        samples = [sample for sample in samples if sample is not None]
        if isinstance(error, Unbuildable) and not samples:
            raise Unbuildable(f"{parameter.name}: {error}")
        inner = innermost(function)
        texts, source = guess(inner, parameter.name, weak=not samples)
        uses = list(uses_of(inner, parameter.name))
        if not samples and not texts and any(not use.method for use in uses):
            texts, source = ["typing.Callable[..., typing.Any]"], "its use in the class"
        seen_as = "examples" if seen else "its default"
        options = [(_kind_of(group[0]), seen_as, self.like(group)) for group in _groups(samples)]
        for text in texts:
            with suppress(Unresolved, Unbuildable):
                options.append((text, source, self.of(text, self.scope_of(inner))))
        awaited = any(use.awaited and not use.method for use in uses)
        if not samples and not isinstance(error, _Vague) and (is_collaborator(uses) or awaited):
            options = [o for o in options if o[1] != "its name" and not awaited]
            # A stand-in cannot know that two questions to the project's own class are the same.
            fitting = classes_with(uses, inner) if any(use.answered for use in uses) else []
            for cls in fitting:
                with suppress(Unbuildable):
                    options.append((cls.__name__, "the calls on it", self.of(cls, ({}, {}))))
            if not fitting:
                options.insert(0, ("a stand-in", "the calls on it", answering(uses)))
        fallback, what = error.args if isinstance(error, _Vague) else (ANYTHING, "anything")
        if isinstance(error, _Vague):
            options = [o for o in options if fallback.align(o[2].simplest()) is not INVALID]
            what += " of anything"
        if options:
            kinds, sources, _ = map(dict.fromkeys, zip(*options, strict=True))
            what = f"{' or '.join(kinds)}, from {' and '.join(sources)}"
        owner = f" of {self._inside[-1]}" if self._inside else ""
        self.guesses.append(f"{parameter.name}{owner}: {what}")
        return Either([option[2] for option in options] or [fallback])

    def like(self, samples: Sequence[Term]) -> Shape:
        """Return a shape that holds these values and their like."""
        members = [self._like(group) for group in _groups(samples)]
        return Either(members) if members else SCALAR

    def _like(self, group: list[Term]) -> Shape:
        if type(group[0]) is not tuple:
            return PLAIN[type(group[0])]
        tag, head, _ = group[0]
        items = [item for sample in group for item in sample[2]]
        if tag == "dict":
            keys, values = ([pair[2][side] for pair in items] for side in (0, 1))
            names = list(dict.fromkeys(keys))
            repeated = len(keys) > 1.5 * len(names) or len(set(map(_kind_of, values))) > 1
            if repeated and len(names) <= 20 and all(type(name) is str for name in names):
                fields = {n: self._sampled([p[2][1] for p in items if p[2][0] == n]) for n in names}
                return Keyed(fields, [n for n in names if keys.count(n) == len(group)])
            return dictionary(self._sampled(keys) if keys else KEY, self._sampled(values))
        if tag == "tuple" and len({len(s[2]) for s in group}) == 1 and 1 < len(group[0][2]) <= 4:
            return Record(tag, "", map(self._sampled, zip(*(s[2] for s in group), strict=True)))
        if tag in ("list", "tuple", "set", "frozenset"):
            return Many(tag, self._sampled(items))
        if head == DECIMAL:
            return Fixed()
        if known := times.shape_for(group[0]):
            return Either([known, Choice(group)])
        with suppress(Exception):
            if tag == "call" and isinstance(cls := self.names.find(head), type) and _is_ours(cls):
                return Either([self.of(cls, ({}, {})), Choice(group)])
            if tag == "name" and isinstance(member := self.names.find(head), Enum):
                return self.of(type(member), ({}, {}))
        if (
            tag == "call"
            and len({len(s[2]) for s in group}) == 1
            and "kw" not in map(tag_of, items)
        ):
            return Record(tag, head, map(self._sampled, zip(*(s[2] for s in group), strict=True)))
        return Choice(group)

    def _sampled(self, samples: Sequence[Term]) -> Shape:
        shape = self.like(samples)
        adopted = (shape.adopt(sample) for sample in samples[:200])
        return Either([shape], [term for term in adopted if term is not INVALID])

    def of(self, hint: Any, scope: Scope, top: bool = False) -> Shape:
        """Return the shape of an annotation. At the `top`, one that says nothing is unresolved."""
        if isinstance(hint, typing.ForwardRef):
            hint = hint.__forward_arg__
        if hint is typing.Self:
            hint = scope[1].get("Self", Unknown)
        if isinstance(hint, str):
            text = hint
            return self._once(
                (text, scope[0].get("__name__"), scope[1].get("Self"), top),
                lambda: self.of(evaluate(text, *scope), scope, top),
            )
        if hint is inspect.Parameter.empty or hint is Unknown or (top and hint in (Any, object)):
            if top:
                raise Unresolved
            self.guesses.append("a type that cannot be found: anything")
        if hint is Any or hint is object or hint is Unknown:
            return ANYTHING
        if isinstance(hint, typing.TypeVar):
            options = hint.__constraints__ or [b for b in (hint.__bound__,) if b]
            with suppress(Unbuildable):
                return Either([self.of(o, scope) for o in options] or [Integer()] * 3 + [Text()])
            return Integer()
        if isinstance(hint, dataclasses.InitVar):
            return self.of(hint.type, scope, top)
        if hasattr(hint, "__supertype__"):
            return self.of(hint.__supertype__, scope)
        origin, args = get_origin(hint) or hint, get_args(hint)
        if type(origin).__name__ == "TypeAliasType":
            return self._once(
                (origin, repr(args)), lambda: self.of(_aliased(origin, args), scope, top)
            )
        if origin in (typing.Union, types.UnionType):
            return self._union(args, scope)
        if origin is typing.Literal:
            return Choice(capture(args, self.names))
        if origin is typing.Annotated:
            return self._constrained(hint, self.of(args[0], scope, top))
        if origin in (typing.Required, typing.NotRequired, typing.Final):
            return self.of(args[0], scope)
        if not isinstance(origin, abc.Hashable):
            raise Unresolved
        if origin in PLAIN:
            return PLAIN[origin]
        if top and not args and origin in (*AS_LIST, *AS_DICT, tuple, set, abc.Iterable):
            raise _Vague(self._generic(origin, args, scope), origin.__name__)
        return self._generic(origin, args, scope) or self._class(origin, hint)

    def _once(self, key: object, make: Callable[[], Shape]) -> Shape:
        """Make a shape once, letting it refer to itself meanwhile."""
        if key not in self._made:
            later = self._made[key] = Later()
            try:
                self._made[key] = later.become(make())
            except BaseException:
                del self._made[key]
                raise
        return self._made[key]

    def _union(self, args: Sequence[Any], scope: Scope) -> Shape:
        members, failure = [], None
        for arg in args:
            try:
                members.append(self.of(arg, scope, top=arg is Unknown))
            except (Unresolved, Unbuildable) as error:
                failure = error
        if failure and all(member is NONE for member in members):
            if isinstance(failure, Unresolved) or not members:
                raise failure
            self.guesses.append(f"only None is tried, as {failure}")
        return Either(members)

    def _constrained(self, hint: Any, shape: Shape) -> Shape:
        """Hypothesis knows the bounds of `annotated-types`, and strategies given as metadata."""
        packages = {type(note).__module__.partition(".")[0] for note in hint.__metadata__}
        if packages & {"annotated_types", "hypothesis"}:
            return self._foreign(hint)
        notes = [n for note in hint.__metadata__ for n in getattr(note, "metadata", ())]
        if notes and "pydantic" in packages:
            return self._foreign(typing.Annotated[(hint.__origin__, *notes)])
        return shape

    def _generic(self, origin: Any, args: Sequence[Any], scope: Scope) -> Shape | None:
        def arg(index: int, otherwise: Shape = SCALAR) -> Shape:
            known = index < len(args) and args[index] not in (Any, object)
            return self.of(args[index], scope) if known else otherwise

        if origin is tuple and args and args[-1] is not ...:
            return Record("tuple", "", (self.of(item, scope) for item in args))
        if origin in AS_LIST:
            return Many("list", arg(0))
        if origin in (tuple, set, frozenset, abc.Set, abc.MutableSet):
            return Many(origin.__name__ if origin in (tuple, frozenset) else "set", arg(0))
        if origin in AS_DICT:
            return dictionary(arg(0, KEY), arg(1, ANYTHING))
        if origin in (abc.Iterable, abc.Iterator, abc.Generator):
            listed = Many("list", arg(0))
            once = Converted("builtins:iter", listed)
            return Either([listed, listed, once]) if origin is abc.Iterable else once
        if origin is collections.deque:
            return Converted("collections:deque", Many("list", arg(0)))
        if origin in (collections.OrderedDict, collections.Counter):
            table = dictionary(arg(0, KEY), arg(1, Integer()))
            return Converted(f"collections:{origin.__name__}", table)
        if origin is collections.defaultdict:
            made = (get_origin(args[1]) or args[1]) if len(args) > 1 else int
            factory = Choice(capture([made if isinstance(made, type) else None], self.names))
            return Record(
                "call", "collections:defaultdict", (factory, dictionary(arg(0, KEY), arg(1)))
            )
        if origin is abc.Callable and args and get_origin(args[-1]) in _AWAITABLE:
            answer = self._answer(get_args(args[-1])[-1], scope)
            return stand_in({"return_value": answer}, awaited=True)
        if origin is abc.Callable:
            sources = list(LAMBDAS)
            fitting = RETURNING.get(args[-1]) if args and isinstance(args[-1], type) else None
            return Choice(node("lambda", head=sources[i]) for i in fitting or range(len(sources)))
        if origin is type:
            named = [a for a in args if isinstance(a, type) and a is not Any]
            return Choice(capture(named or [int, str, float, list], self.names))
        if getattr(origin, "__name__", "") == "ndarray":
            return array_shape(str(args))
        return None

    def _class(self, cls: Any, hint: Any) -> Shape:
        if not isinstance(cls, type):
            return self._foreign(hint)
        if known := BY_NAME.get(f"{cls.__module__.partition('.')[0]}.{cls.__name__}"):
            return known
        if issubclass(cls, Enum) and len(cls):
            members: list[Any] = list(cls)
            if issubclass(cls, Flag):
                members += [
                    cls(0),
                    *(a | b for a in members[:6] for b in members[:6] if a is not b),
                ]
            return Choice(dict.fromkeys(capture(members, self.names)))
        if issubclass(cls, BaseException) and not _is_ours(cls):
            return Converted(self.names.register(cls), Text())
        registered = is_registered(cls)
        if not registered and not _is_ours(cls) and self._steps and get_args(hint):
            # For a generic type Hypothesis takes seconds, which one step of a history is not worth.
            raise Unbuildable(f"there is no way to make a {cls.__name__}")
        if registered or not _is_ours(cls):
            return self._foreign(hint)
        return self._once(cls, lambda: self.instance(cls))

    def _foreign(self, hint: Any) -> Shape:
        try:
            return self.strategies().for_type(hint, self.names)  # type: ignore[no-any-return]
        except (ConfigError, TypeError):
            raise Unbuildable(
                f"there is no way to make a {inspect.formatannotation(hint)}"
            ) from None

    def instance(self, cls: type, history: bool = False) -> Shape:
        """Return the shape of a project's class: a call of its constructor, then of its methods."""
        if typing.is_typeddict(cls) or hasattr(cls, "__required_keys__"):
            return self._typed_dict(cls)
        if issubclass(cls, Enum):
            return self._class(cls, cls)
        if inspect.isabstract(cls) or getattr(cls, "_is_protocol", False):
            concrete = []
            for child in sorted(cls.__subclasses__(), key=lambda child: child.__qualname__):
                with suppress(Unbuildable):
                    concrete.append(self.instance(child, history))
            open_to_all = not concrete or getattr(cls, "_is_protocol", False)
            if not history and open_to_all and is_described(cls):
                concrete.append(self._stand_in(cls))
            if not concrete:
                raise Unbuildable(
                    f"{cls.__name__} is abstract, and has no subclass that can be made"
                )
            return Either(concrete)
        made = self.call("call", self.names.register(cls), cls)
        # A dataclass's constructor reaches every state. Other objects fill up through methods.
        if not history and (dataclasses.is_dataclass(cls) or issubclass(cls, tuple)):
            return made
        steps = []
        self._steps += 1
        try:
            for name, member in inspect.getmembers_static(cls, inspect.isfunction):
                if (not name.startswith("_") or name in STEP_DUNDERS) and _is_ours(member):
                    with suppress(Unbuildable):
                        steps.append(self.call("step", name, member))
        finally:
            self._steps -= 1
        return Lived(made, steps) if steps else made

    def _stand_in(self, cls: type) -> Shape:
        """Return a stand-in for an interface, which answers as its annotations say."""
        members = {}
        for base in reversed([base for base in cls.__mro__ if _is_ours(base)]):
            scope = self.scope_of(base)
            for name, hint in annotations_of(base).items():
                members[name] = self._answer(hint, scope)
            for name, member in vars(base).items():
                function = member.fget if isinstance(member, property) else member
                if inspect.isfunction(function) and (name == "__call__" or name[0] != "_"):
                    answer = self._answer(annotations_of(function).get("return"), scope)
                    if name == "__call__":
                        members["return_value"] = answer
                    elif member is function:
                        awaited = inspect.iscoroutinefunction(function)
                        members[name] = stand_in({"return_value": answer}, awaited)
                    else:
                        members[name] = answer
        self.guesses.append(f"{cls.__name__}: a stand-in, which notes the calls made on it")
        return stand_in(members)

    def _answer(self, hint: Any, scope: Scope) -> Shape:
        try:
            return self.of(hint, scope, top=True)
        except (Unresolved, Unbuildable):
            return ANY_ANSWER

    def _typed_dict(self, cls: Any) -> Shape:
        scope, hints = self.scope_of(cls), annotations_of(cls)
        texts = {name: getattr(hint, "__forward_arg__", "") for name, hint in hints.items()}
        # Under postponed evaluation, a TypedDict does not see these two markers.
        required = {n for n in hints if n in cls.__required_keys__ or "Required[" in texts[n]}
        required -= {name for name in hints if "NotRequired[" in texts[name]}
        return Keyed({name: self.of(hint, scope) for name, hint in hints.items()}, required)

    def call(self, tag: str, head: str, function: Any) -> Shape:
        signature = signature_of(function, drop_first=tag == "step")
        if signature is None:
            return Call(tag, head, [])
        listed = parameters_of(signature)
        slots = [(p.name, p.kind) for p in listed]
        rows = [
            row for found in self._calls(function) if (row := bind(slots, found[2])) is not None
        ]
        parameters = []
        for index, p in enumerate(listed):
            samples = [row[index] for row in rows if tag_of(row[index]) != "omitted"]
            if p.kind == "stars" or (p.kind == "star" and not p.annotation and not samples):
                continue
            self._inside.append(function.__name__)
            try:
                shape = self.parameter(function, p, signature.parameters[p.name], samples)
            except Unbuildable as error:
                if p.optional:
                    continue
                raise Unbuildable(f"{function.__name__} needs {error}") from None
            finally:
                self._inside.pop()
            parameters.append((p.name, p.kind, p.optional, shape))
        made = Call(tag, head, parameters)
        written = (made.adopt((tag, head, found[2])) for found in self._calls(function))
        known = [term for term in written if term is not INVALID]
        return Either([made], known) if known else made


def _aliased(alias: Any, args: tuple[Any, ...]) -> Any:
    """Return what a `type` statement's alias stands for, with its arguments filled in."""
    try:
        value = alias.__value__
    except NameError:  # It names something that only a type checker imports.
        raise Unresolved(alias.__name__) from None
    with suppress(TypeError, KeyError, AttributeError):
        given = dict(zip(alias.__type_params__, args, strict=False))
        return value[tuple(given[variable] for variable in value.__parameters__)]
    return value


def _is_ours(thing: Any) -> bool:
    """Whether a class or function is one whose constructor we should call ourselves."""
    package = thing.__module__.partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package not in ("numpy", "pandas")
    file = getattr(sys.modules.get(thing.__module__), "__file__", None)
    return bool(file) and not is_installed(str(file))


def _groups(samples: Iterable[Term]) -> list[list[Term]]:
    """Sort values by their type."""
    groups: dict[object, list[Term]] = {}
    for sample in samples:
        sample = sample[2][0] if tag_of(sample) == "shared" else sample
        groups.setdefault(sample[:2] if type(sample) is tuple else type(sample), []).append(sample)
    return list(groups.values())


def _kind_of(term: Term) -> str:
    if type(term) is not tuple:
        return type(term).__name__
    return short(term[1]) or str(term[0]).replace("restore", "object")
