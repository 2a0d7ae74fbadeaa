"""What a module offers its callers."""

import inspect
import os
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, is_typeddict

from ..evidence.secrets import Secrets, secrets_of
from ..observe.observation import Kind, Parameter
from ..observe.subject import Subject, innermost
from ..values.names import name_of
from ..values.standard import standard
from ..values.terms import ATOMS
from .job import Home
from .names import is_public, is_special

SETTER = " (setter)"  # After a property's name.

# Not called directly, or called in ways that a direct call would misrepresent.
_MACHINERY = frozenset(
    f"__{name}__"
    for name in [
        *("init", "new", "del", "hash", "getattr", "getattribute", "setattr", "delattr", "dir"),
        *("class_getitem", "init_subclass", "subclasshook", "post_init", "set_name", "get", "set"),
        *("delete", "reduce", "reduce_ex", "getstate", "setstate", "getnewargs", "deepcopy"),
        *("exit", "aexit", "sizeof", "attrs_post_init", "annotate", "annotate_func"),
    ]
)


class Entry(NamedTuple):
    """One public name.

    Attributes:
        kind: How it is called. Or "constant"; "attribute", for one in a class; "class", if it has
            no constructor to compare; "unknown", if it cannot be inspected.
        home: Where it was defined. Several names may have one home.
        likeness: A function's code or a constant's value, by which it is known under a new name.
        promised: Callers are meant to use it: it is in `__all__`, if there is one.
        written: Where the source of its code is, and for a class its own.
        listed: It is in `__all__`.
        bases: The exceptions that a class derives from.
    """

    kind: str
    home: str
    parameters: tuple[Parameter, ...] | None = None
    likeness: str = ""
    promised: bool = True
    written: tuple[Home, ...] = ()
    listed: bool = False
    awaited: bool = False
    bases: tuple[str, ...] = ()


def subject_at(module: ModuleType, path: str, checkout: str) -> Subject:
    """Raises `AttributeError` if there is no such name."""
    *parents, last = path.removesuffix(SETTER).split(".")
    holder: Any = module
    for name in parents:
        holder = getattr(holder, name)
    if isinstance(holder, type):
        member = inspect.getattr_static(holder, last, None)
        held = member is None and _is_instance_attribute(holder, last)
        if path.endswith(SETTER):
            if (
                not held
                and getattr(member, "fset", member) is None
                and (member or not hasattr(holder, last))
            ):
                raise AttributeError(path)
            return Subject(holder, "setter", last, checkout)
        read = not callable(member) and not isinstance(member, staticmethod | classmethod | Enum)
        if held or (read and not issubclass(holder, Enum) and hasattr(holder, last)):
            return Subject(holder, "property", last, checkout)
        if isinstance(member, property | cached_property):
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


def entry_at(module: ModuleType, path: str, checkout: str) -> Entry | None:
    """Return None if there is no such name."""
    try:
        subject = subject_at(module, path, checkout)
    except AttributeError:
        return None
    except Exception:
        return Entry("unknown", "")
    try:
        return _entry(subject, path, checkout)
    except Exception:
        return Entry("unknown", "", written=_written(subject, checkout))


def _entry(subject: Subject, path: str, checkout: str) -> Entry:
    target, member = subject.target, subject.member
    if not subject.attribute and (not callable(target) or isinstance(target, Enum)):
        value = target.value if isinstance(target, Enum) else target
        return Entry("constant", "", likeness=_spelt(value, checkout))
    written = _written(subject, checkout)
    home = f"{name_of(target)}.{subject.attribute}" if subject.attribute else name_of(target)
    if "<" in home or not hasattr(target, "__qualname__"):
        home = f"{home}@{path}"  # Made by a factory: only its name tells.
    stored = subject.kind == "property" and not hasattr(type(member), "__get__")
    if stored and hasattr(target, subject.attribute):
        return Entry("attribute", home, likeness=_spelt(member, checkout))
    bases: tuple[str, ...] = ()
    if subject.kind == "constructor":
        if issubclass(target, BaseException):
            named = (b.__name__ for b in target.__mro__[1:] if issubclass(b, BaseException))
            bases = tuple(name for name in named if not name.startswith("_"))
        special = (
            issubclass(target, Enum)
            or is_typeddict(target)
            or getattr(target, "_is_protocol", False)
        )
        if special or (bases and innermost(target) is target) or inspect.isabstract(target):
            return Entry("class", name_of(target), bases=bases)
    code = getattr(innermost(member), "__code__", None)
    return Entry(
        subject.kind,
        home + (SETTER if subject.kind == "setter" else ""),
        subject.parameters,
        repr((code.co_code, code.co_names, code.co_varnames)) if code else "",
        written=written,
        awaited=any(map(inspect.iscoroutinefunction, (member, innermost(member)))),
        bases=bases,
    )


def _spelt(value: object, checkout: str) -> str:
    """Return a value as text, or "" if it is more than plain data."""
    items = [*value, *value.values()] if type(value) is dict else [value]
    items = list(value) if type(value) in (list, tuple, set, frozenset) else items  # type: ignore[call-overload]
    if not all(type(item) in ATOMS or standard(item, repr) is not None for item in items):
        return ""
    text = ascii(sorted(items, key=ascii) if isinstance(value, set | frozenset) else value)
    return Secrets(secrets_of()).text(text.replace(checkout, ""))


def _written(subject: Subject, checkout: str) -> tuple[Home, ...]:
    found = []
    with suppress(Exception):
        code = innermost(subject.member).__code__
        found.append((code.co_filename, code.co_qualname.partition(".<locals>")[0]))
    with suppress(Exception):
        if subject.kind == "constructor":
            found.append((inspect.getfile(subject.target), subject.target.__qualname__))
    return tuple((file.removeprefix(checkout + os.sep), name) for file, name in found)


def public_names(module: ModuleType, checkout: str) -> Iterator[tuple[str, bool]]:
    """Yield what the project defines or deliberately re-exports, and whether it is promised."""
    listed = vars(module).get("__all__")
    for name in dict.fromkeys([*(listed or ()), *vars(module)]):
        named = listed is not None and name in listed
        if type(name) is not str or name.startswith("__" if named else "_"):
            continue
        try:
            offered = _is_offered(module, name, named, checkout)
        except Exception:  # A lazy import, or a proxy that raises at any touch.
            offered = named
        if offered:
            yield name, listed is None or named


def _is_offered(module: ModuleType, name: str, named: bool, checkout: str) -> bool:
    value = getattr(module, name, module)
    if isinstance(value, ModuleType):
        return False
    if not callable(value) or isinstance(value, Enum):
        return named or (name.isupper() and name != "TYPE_CHECKING" and len(name) > 2)
    home = getattr(value, "__module__", None) or module.__name__
    meant = named or home == module.__name__ or hasattr(module, "__path__") or not is_public(home)
    generated = isinstance(value, type) and home == module.__name__
    return meant and (generated or _is_in(value, checkout))


def members(cls: object, checkout: str) -> Iterator[tuple[str, bool]]:
    """Yield a class's public members, if the project wrote them, and whether each is promised."""
    if not isinstance(cls, type):
        return
    found: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if _is_in(base, checkout):
            found.update(vars(base))
    abstract = getattr(cls, "_is_protocol", False)
    for name, member in found.items():
        private = name.startswith("_") and not is_special(name)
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
            yield name, True
            if getattr(member, "fset", None):
                yield name + SETTER, True
        elif isinstance(member, type) and member.__qualname__ == f"{cls.__qualname__}.{name}":
            yield name, False
            yield from ((f"{name}.{inner}", False) for inner, _ in members(member, checkout))
        elif type(member) in ATOMS and name in vars(cls) and not is_special(name):
            yield name, False
