"""Giving settings built in Python the same checks as those read from a file."""

import json
from functools import cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, structs

from ..core.errors import ConfigError
from ..core.validate import check_depth, convert

A_WEEK = 7 * 24 * 3600

Seconds = Annotated[float, Meta(gt=0, le=A_WEEK)]
SecondsOrZero = Annotated[float, Meta(ge=0, le=A_WEEK)]

_fields = cache(structs.fields)


def validate_fields(settings: Struct, key: str = "") -> None:
    """Check every field's type, which a Struct's constructor does not, and freeze its lists."""
    for field in _fields(type(settings)):
        value = getattr(settings, field.name)
        if value is not field.default:
            value = convert(value, field.type, key=f"{key}.{field.name}")
            frozen = isinstance(value, list) and field.type is not Any
            structs.force_setattr(settings, field.name, tuple(value) if frozen else value)


def plain_json(value: object, key: str) -> Any:
    """Return a copy made of JSON's own types. Dates and times become ISO 8601 text."""
    check_depth(value, key)
    try:
        plain = msgspec.to_builtins(value, str_keys=True)
        return json.loads(json.dumps(plain, allow_nan=False, ensure_ascii=False).encode())
    except TypeError as error:
        raise ConfigError(f"{key} cannot be written as JSON: {error}") from None
    except ValueError:
        raise ConfigError(f"{key} holds nan, inf or broken text, which JSON lacks.") from None
