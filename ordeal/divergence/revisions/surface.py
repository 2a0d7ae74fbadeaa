"""What a module offers its callers, and how that changed."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from enum import Enum
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, is_typeddict

from ..evidence.records import SurfaceChange
from ..observe.observation import Kind, Parameter
from ..observe.subject import Subject, innermost, renamed
from ..values.names import name_of
from ..values.standard import standard
from ..values.terms import ATOMS
from .job import Key
from .layout import is_public

# Not called directly, or called in ways that a direct call would misrepresent.
_MACHINERY = frozenset(
    f"__{name}__"
    for name in [
        *("init", "new", "del", "hash", "getattr", "getattribute", "setattr", "delattr", "dir"),
        *("class_getitem", "init_subclass", "subclasshook", "post_init", "set_name", "get", "set"),
        *("delete", "reduce", "reduce_ex", "getstate", "setstate", "getnewargs", "deepcopy"),
        *("exit", "aexit", "sizeof", "attrs_post_init"),
    ]
)


class Entry(NamedTuple):
    """One public name.

    Attributes:
        kind: How it is called; or "constant"; or "class", if it has no constructor to compare.
        home: Where it was defined. Several names may have one home.
        likeness: A function's code or a constant's value, by which it is known under a new name.
        promised: Callers are meant to use it: it is in `__all__`, if there is one.
    """

    kind: str
    home: str
    parameters: tuple[Parameter, ...] | None = None
    likeness: str = ""
    promised: bool = True


def subject_at(module: ModuleType, path: str, checkout: str) -> Subject:
    """Raises `AttributeError` if there is no such name."""
    *parents, last = path.split(".")
    holder: Any = module
    for name in parents:
        holder = getattr(holder, name)
    if isinstance(holder, type):
        member = inspect.getattr_static(holder, last, None)
        held = member is None and _is_instance_attribute(holder, last)
        if (
            held
            or isinstance(member, property | cached_property)
            or inspect.ismemberdescriptor(member)
        ):
            return Subject(holder, "property", last, checkout)
        if callable(member) and not isinstance(member, staticmethod | type):
            return Subject(holder, "method", last, checkout)
    target = getattr(holder, last)
    kind: Kind = "constructor" if isinstance(target, type) else "function"
    return Subject(target, kind, checkout=checkout)


def _is_instance_attribute(cls: type, name: str) -> bool:
    code = getattr(innermost(cls), "__code__", None)
    return name in getattr(cls, "__dataclass_fields__", ()) or bool(code and name in code.co_names)


def _is_in(thing: Any, checkout: str) -> bool:
    with suppress(TypeError, OSError):
        return inspect.getfile(thing if isinstance(thing, type) else innermost(thing)).startswith(
            checkout
        )
    return False


def entry_at(module: ModuleType, path: str, checkout: str) -> Entry:
    subject = subject_at(module, path, checkout)
    target = subject.target
    if not subject.attribute and (not callable(target) or isinstance(target, Enum)):
        value = target.value if isinstance(target, Enum) else target
        simple = type(value) in ATOMS or standard(value, repr) is not None
        return Entry(
            "constant", "", likeness=ascii(value)[:200].replace(checkout, "") if simple else ""
        )
    if subject.kind == "constructor":
        special = (
            issubclass(target, Enum)
            or is_typeddict(target)
            or getattr(target, "_is_protocol", False)
        )
        inherited = issubclass(target, BaseException) and innermost(target) is target
        if special or inherited or inspect.isabstract(target):
            return Entry("class", name_of(target))
    code = getattr(innermost(subject.member), "__code__", None)
    likeness = repr((code.co_code, code.co_names, code.co_varnames)) if code else ""
    home = f"{name_of(target)}.{subject.attribute}" if subject.attribute else name_of(target)
    if "<" in home or not hasattr(
        target, "__qualname__"
    ):  # Made by a factory: only its name tells.
        home = f"{home}@{path}"
    return Entry(subject.kind, home, subject.parameters, likeness)


def public_names(module: ModuleType, checkout: str) -> Iterator[tuple[str, bool]]:
    """Yield what the project defines or deliberately re-exports, and whether it is promised."""
    listed = getattr(module, "__all__", None)
    for name in dict.fromkeys([*(listed or ()), *vars(module)]):
        promised = listed is None or name in listed
        if name.startswith("_") and not (listed and promised and not name.startswith("__")):
            continue
        value = getattr(module, name, module)
        if isinstance(value, ModuleType):
            continue
        if callable(value) and not isinstance(value, Enum):
            home = getattr(value, "__module__", None) or module.__name__
            offered = home == module.__name__ or hasattr(module, "__path__") or not is_public(home)
            generated = isinstance(value, type) and home == module.__name__
            if (generated or _is_in(value, checkout)) and (offered or (listed and promised)):
                yield name, promised
        elif (name.isupper() and name != "TYPE_CHECKING" and len(name) > 2) or (
            listed and promised
        ):
            yield name, promised


def members(cls: type, checkout: str) -> Iterator[str]:
    """Yield a class's public methods, properties and constants, if the project wrote them."""
    found: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if _is_in(base, checkout):
            found.update(vars(base))
    abstract = getattr(cls, "_is_protocol", False)
    for name, member in found.items():
        private = name.startswith("_") and not name.endswith("__")
        if (
            private
            or name in _MACHINERY
            or abstract
            or getattr(member, "__isabstractmethod__", False)
        ):
            continue
        code = isinstance(
            member, FunctionType | property | cached_property | staticmethod | classmethod
        )
        if isinstance(member, Enum) or (
            (code or hasattr(member, "__wrapped__")) and _is_in(member, checkout)
        ):
            yield name


def changes(old: Mapping[Key, Entry], new: Mapping[Key, Entry]) -> Iterator[SurfaceChange]:
    """A class that went or came is one change, not one for each of its methods."""

    def alone(key: Key, mine: Mapping[Key, Entry], other: Mapping[Key, Entry]) -> bool:
        parent = key._replace(path=key.path.rpartition(".")[0])
        return (
            key not in other and mine[key].promised and not (parent in mine and parent not in other)
        )

    added = [key for key in new if alone(key, new, old)]
    for key, entry in old.items():
        if alone(key, old, new):
            successor = _successor(key, entry, {k: new[k] for k in added})
            if successor is None:
                yield SurfaceChange(str(key), "removed", "Code that uses it breaks.", True)
            else:
                added.remove(successor)
                yield SurfaceChange(
                    str(key), "renamed", f"Removed; it is most likely {successor} now.", True
                )
        elif key in new and entry.kind == "constant":
            if entry.likeness != new[key].likeness and entry.likeness and new[key].likeness:
                yield SurfaceChange(
                    str(key), "constant", f"Was {entry.likeness}, is {new[key].likeness}.", False
                )
        elif key in new and entry.promised and (broken := list(_breaks(entry, new[key]))):
            yield SurfaceChange(str(key), "signature", " ".join(broken), True)
    for key in added:
        yield SurfaceChange(str(key), "added", "No existing caller can see it.", False)


def _successor(key: Key, entry: Entry, added: Mapping[Key, Entry]) -> Key | None:
    alike = {k: e for k, e in added.items() if e.kind == entry.kind}
    tests = (
        lambda k, e: k.path == key.path,
        lambda k, e: e.likeness and e.likeness == entry.likeness,
        lambda k, e: k.module == key.module and get_close_matches(key.path, [k.path], cutoff=0.75),
        lambda k, e: len(alike) == 1 and e.parameters and e.parameters == entry.parameters,
    )
    return next((k for test in tests for k, e in alike.items() if test(k, e)), None)


def _breaks(old: Entry, new: Entry) -> Iterator[str]:
    """Say which calls that the old signature accepted no longer bind, or bind differently."""
    if new.kind == "constant" or (old.kind == "property") != (new.kind == "property"):
        yield f"It was a {old.kind}, and is a {new.kind}."
    if old.parameters is None or new.parameters is None or old.kind != new.kind:
        return
    before, after = (
        [p for p in side if p.kind != "self"] for side in (old.parameters, new.parameters)
    )
    names, kinds = renamed(before, after), {p.kind for p in after}
    by_name = {p.name: p for p in after if p.kind not in ("star", "stars")}
    places = [_positional(side) for side in (before, after)]
    matched = set()
    for p in before:
        if p.kind in ("star", "stars"):
            if p.kind not in kinds and len(before) > 2:  # Bare `*args, **kwargs` promise nothing.
                yield f"It no longer takes {'*' if p.kind == 'star' else '**'}{p.name}."
            continue
        place = places[0].index(p.name) if p.name in places[0] else None
        name = names.get(p.name, p.name)
        if p.kind == "positional" and place is not None and place < len(places[1]):
            name = places[1][place]
        now = by_name.get(name)
        matched.add(name)
        if now is None:
            if not kinds >= {"stars", *(["star"] if place is not None else [])}:
                yield f"Parameter {p.name} is gone."
        elif p.name in names:
            yield f"Parameter {p.name} is now {name}, so calls by keyword break."
        elif p.kind != "positional" and now.kind == "positional":
            yield f"{p.name} can no longer be passed by keyword."
        elif place is not None and now.kind == "keyword":
            yield f"{p.name} can no longer be passed by position."
        elif place is not None and places[1].index(name) != place:
            yield f"{p.name} moved from position {place + 1} to {places[1].index(name) + 1}."
        if now and p.optional and not now.optional:
            yield f"{p.name} is now required."
    if not any(p.kind in ("star", "stars") for p in before):
        yield from (
            f"New parameter {p.name} is required."
            for p in by_name.values()
            if p.name not in matched and not p.optional
        )


def _positional(parameters: Sequence[Parameter]) -> list[str]:
    return [p.name for p in parameters if p.kind in ("positional", "either")]
