"""What a caller can learn from an exception, beyond its type and message."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..values.terms import Term, keyword, node, packed
from . import labels
from .snapshot import Camera, attributes

_MOST = 20


def described(errors: Sequence[BaseException], camera: Camera) -> list[tuple[str, bytes]]:
    """Describe the exception that a call raised, or those in its result."""
    details: list[Term] = []
    catchers: dict[str, None] = {}
    for error in errors[:_MOST]:
        cls = type(error)
        if public := _public(error):
            fields = (keyword(name, camera.snapshot(public[name])) for name in sorted(public))
            details.append(node("object", fields, camera.names.label(cls)))
        if cls.__module__ != "builtins":
            bases = (base for base in cls.__mro__[1:-1] if not base.__name__.startswith("_"))
            catchers.update(dict.fromkeys(map(camera.names.label, bases)))
    seen = []
    if details:
        one = details[0] if len(errors) == 1 else node("list", details)
        seen.append((labels.EXCEPTION, packed(one)))
    if catchers:
        seen.append((labels.CATCHERS, packed(node("list", (("name", c, ()) for c in catchers)))))
    return seen


def _public(error: BaseException) -> dict[str, Any]:
    names = [*attributes(error)]
    for base in type(error).__mro__:
        if base.__module__ != "builtins":
            names += vars(base)
    found = {}
    for name in names:
        if name == "__notes__" or not name.startswith("_"):
            with suppress(Exception):
                if not callable(value := getattr(error, name)) or isinstance(value, type):
                    found[name] = value
    if error.__cause__ is not None:
        found["__cause__"] = type(error.__cause__)
    if isinstance(error, BaseExceptionGroup):
        found["exceptions"] = list(error.exceptions)
    return found
