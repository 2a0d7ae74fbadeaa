"""Turning plain data into typed values, with errors that name the file, the key and the value."""

import dataclasses
import json
import re
import reprlib
import sys
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec
from msgspec import Meta, inspect, structs

from .errors import ConfigError, did_you_mean

T = TypeVar("T")

MAX_DEPTH = 64
A_WEEK = 7 * 24 * 3600

# A bound also keeps out nan, and an upper one infinity.
Seconds = Annotated[float, Meta(gt=0, le=A_WEEK)]
SecondsOrZero = Annotated[float, Meta(ge=0, le=A_WEEK)]
Amount = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Count = Annotated[int, Meta(ge=1)]

_AT = re.compile(r"(.*?)(?: - at (?:`key` in )?`\$(.*)`)?", re.DOTALL)
_STEP = re.compile(r"\.(\w+)|\[(\d+|\.\.\.)\]")
_WORDS = {"object": "table", "array": "list", "str": "text", "float": "number", "int": "integer"}


def check_depth(value: object, where: str, limit: int = MAX_DEPTH) -> None:
    """Refuse lists and dicts nested more than `limit` deep."""
    level = [value]
    for _ in range(limit + 1):
        # Keyed by identity, so that shared parts (YAML aliases) cannot multiply the work.
        nested = {id(item): item for item in level if isinstance(item, dict | list | tuple)}
        if not nested:
            return
        level = [
            child
            for item in nested.values()
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    raise ConfigError(f"{where}: nested more than {limit} levels deep")


def convert(data: object, kind: type[T], *, source: str = "", key: str = "") -> T:
    """Validate `data`, found at `key` in the file `source`, as a `kind`.

    Nothing is coerced. Unknown keys are refused by Structs that set `forbid_unknown_fields`;
    for dataclasses, call `refuse_unknown_keys` too.
    A `ConfigError` from a `__post_init__` gets the file's name put in front.
    """
    prefix = f"{source}: " if source else ""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise ConfigError(prefix + _explain(str(error), data, kind, key)) from None
    except UnicodeError:
        raise ConfigError(f"{prefix}{key or 'it'} holds text that is not valid Unicode.") from None
    except ConfigError as error:
        raise ConfigError(f"{prefix}{error}") from None


def validate_fields(settings: Any, key: str = "") -> None:
    """Give a Struct or a dataclass that was built in Python the checks of one read from a file.

    Call it in `__post_init__`. Lists become tuples, and NumPy's numbers become Python's. A field
    whose type is a `Callable`, or any class that is not data, is only checked for being one.
    """
    store = structs.force_setattr if isinstance(settings, msgspec.Struct) else object.__setattr__
    for name, kind, default in _fields(settings.__class__):
        value = getattr(settings, name)
        if value is not default and kind is not Any:
            if not isinstance(value, int | str) and isinstance(value, Real):
                value = int(value) if isinstance(value, Integral) else float(value)
            value = convert(value, kind, key=f"{key}.{name}")
            store(settings, name, tuple(value) if isinstance(value, list) else value)


@cache
def _fields(kind: Any) -> list[tuple[str, Any, object]]:
    if issubclass(kind, msgspec.Struct):
        return [(field.name, field.type, field.default) for field in structs.fields(kind)]
    hints = get_type_hints(kind, include_extras=True)
    return [(f.name, hints[f.name], f.default) for f in dataclasses.fields(kind) if f.init]


def refuse_unknown_keys(data: object, kind: object, *, key: str = "") -> None:
    """Refuse keys that the dataclasses in `kind` lack, which `convert` would drop unseen."""
    _refuse_unknown(data, inspect.type_info(kind), key)


def _refuse_unknown(data: object, info: inspect.Type, key: str) -> None:
    info = _narrow(info, data)
    if isinstance(data, list) and hasattr(info, "item_type"):
        for index, item in enumerate(data):
            _refuse_unknown(item, info.item_type, f"{key}[{index}]")
    elif isinstance(data, Mapping) and isinstance(info, inspect.DictType):
        for name, item in data.items():
            _refuse_unknown(item, info.value_type, f"{key}.{name}")
    elif isinstance(data, Mapping) and isinstance(info, inspect.DataclassType):
        known = {field.name: field.type for field in info.fields}
        for name, item in data.items():
            if name not in known:
                raise ConfigError(_unknown(key, name, list(known)))
            _refuse_unknown(item, known[name], f"{key}.{name}")


def _unknown(key: str, name: str, known: list[str]) -> str:
    place = f"{key}.{name[:100]}".lstrip(".")
    return f"{place} is not a known key. {did_you_mean(name[:100], known)}"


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


def _explain(message: str, value: Any, kind: object, key: str) -> str:
    problem, path = _AT.fullmatch(message).groups("")  # type: ignore[union-attr]
    info, data = inspect.type_info(kind), value
    steps: list[str | int] = []
    for field, index in _STEP.findall(path):
        info = _narrow(info, value)
        step: str | int
        if field and isinstance(value, dict):
            step, key = field, f"{key}.{field}"
            info = next((f.type for f in getattr(info, "fields", ()) if f.name == field), info)
        elif index.isdigit() and isinstance(value, list | tuple):
            step, key = int(index), f"{key}[{index}]"
            info = getattr(info, "item_type", info)
        elif isinstance(info, inspect.DictType) and isinstance(value, dict):
            # msgspec does not say which entry of a dict is wrong, so look for the shortest run of
            # entries that gives the same error.
            entries = list(value.items())
            count = bisect_left(
                range(len(entries) - 1),
                True,
                key=lambda n: _error(_put(data, steps, dict(entries[: n + 1])), kind) == message,
            )
            step, info = entries[count][0], info.value_type
            key = f"{key}.{step}"
        else:
            break
        steps.append(step)
        value = value.get(step) if isinstance(value, dict) else value[int(step)]
    info = _narrow(info, value)
    key = key.lstrip(".")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        names = [field.encode_name for field in getattr(info, "fields", ())]
        return _unknown(key, unknown[1], names)
    if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return f"{key}.{missing[1]} is required.".lstrip(".")
    huge = isinstance(value, int) and abs(value) > 10**30
    stated = f"{key or 'the content'} is {'too large' if huge else reprlib.repr(value)}"
    if isinstance(info, inspect.LiteralType):
        return f"{stated}, which is not allowed. {did_you_mean('' if huge else value, info.values)}"
    problem = re.sub(r", got `.*`| \| null", "", problem).replace("`", "").replace(" | ", " or ")
    problem = re.sub(r"\w+", lambda word: _WORDS.get(word[0], word[0]), problem)
    return f"{stated}: {problem[:1].lower()}{problem[1:]}."


def _narrow(info: inspect.Type, value: object) -> inspect.Type:
    """Pick the member of a union that has the same shape as `value`."""
    if isinstance(info, inspect.Metadata):
        return _narrow(info.type, value)
    if not isinstance(info, inspect.UnionType):
        return info
    marks = (
        ("fields", "value_type")
        if isinstance(value, dict)
        else ("item_type",)
        if isinstance(value, list | tuple)
        else ("values",)
    )
    return next((part for part in info.types if any(hasattr(part, m) for m in marks)), info)


def _put(data: Any, steps: Sequence[str | int], value: object) -> object:
    """Return a copy of `data` with `value` at the end of `steps`."""
    if not steps:
        return value
    copy: Any = dict(data) if isinstance(data, dict) else list(data)
    copy[steps[0]] = _put(data[steps[0]], steps[1:], value)
    return copy


def _error(data: object, kind: object) -> str | None:
    try:
        msgspec.convert(data, kind)
    except (msgspec.ValidationError, ConfigError) as error:
        return str(error)
    return None
