"""Paths into a response, such as `json.items.0.id` and `headers.location`."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Final

from ...core.errors import ConfigError

MISSING: Final = object()
ROOTS = ("json", "headers", "cookies", "text")

_STEP = re.compile(r"""\.([^.\[\]]+)|\[(-?\d+)\]|\["([^"]*)"\]|\['([^']*)'\]""")
_INDEX = re.compile(r"-?[0-9]{1,18}")


@lru_cache(maxsize=8192)
def split(selector: str) -> tuple[str, ...]:
    """Return a selector's root and its steps. `json["a.b"]` reaches a key with a dot in it."""
    text, steps, position = f".{selector}", [], 0
    while position < len(text):
        if not (match := _STEP.match(text, position)):
            raise ConfigError(f"{selector!r} is not a path like 'json.items.0.id'.")
        steps.append(match[match.lastindex or 0])
        position = match.end()
    if steps[0] not in ROOTS:
        guess = "json." + selector.removeprefix("$.").removeprefix("body.")
        raise ConfigError(
            f"{selector!r} must begin with json, text, headers or cookies. Did you mean {guess!r}?"
        )
    if steps[0] == "text" and len(steps) > 1:
        raise ConfigError(f"{selector!r} goes on after 'text', which is the whole body.")
    if steps[0] in ("headers", "cookies") and len(steps) != 2:
        raise ConfigError(f"{selector!r} must give one name, as in '{steps[0]}.name'.")
    return tuple(steps)


def flatten(expectations: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Join the nested tables that TOML makes of an unquoted `json.a.b = 1` into one selector."""
    for key, value in expectations.items():
        yield from _leaves(key, value) if key in ROOTS else [(key, value)]


def _leaves(selector: str, value: object) -> Iterator[tuple[str, object]]:
    if not (isinstance(value, Mapping) and value):
        yield selector, value
        return
    for key, item in value.items():
        plain = re.fullmatch(r"[^.\[\]]+", key)
        step = f".{key}" if plain else f"[{json.dumps(key, ensure_ascii=False)}]"
        yield from _leaves(selector + step, item)


def pick(value: object, steps: Iterable[str]) -> object:
    """Walk into a JSON value, and return what is there or `MISSING`."""
    for step in steps:
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif (
            isinstance(value, list)
            and _INDEX.fullmatch(step)
            and -len(value) <= int(step) < len(value)
        ):
            value = value[int(step)]
        else:
            return MISSING
    return value


def same(left: object, right: object) -> bool:
    """Compare as JSON does: `1` equals `1.0`, and `true` is neither."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[k], right[k]) for k in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and left == right
