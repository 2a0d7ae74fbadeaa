"""`{name}` and `${NAME}` in text that the user wrote.

A template is split once, and a value put into it is never scanned again. That is what keeps a
service's answer from expanding a variable of ours.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from ...core.errors import ConfigError

UNIQUE = "unique"
NAME = r"[^\W\d][\w-]*"
_TOKEN = re.compile(
    rf"\$\$(?=\{{)|\$\{{(?P<env>\w+)(?::-(?P<default>[^{{}}]*))?\}}|(?P<bad>\$\{{)"
    rf"|\{{(?P<escaped>\{{{NAME}\}})\}}|\{{(?P<state>{NAME})\}}"
)


class Part(NamedTuple):
    """Literal text, or the name of a state value or of an environment variable."""

    kind: Literal["text", "state", "env"]
    text: str
    default: str | None = None


Lookup = Callable[[Part], object]


@lru_cache(maxsize=8192)
def parse(template: str) -> tuple[Part, ...]:
    """Split a template. `{{name}}` and `$${NAME}` stand for the text itself."""
    parts, position = [], 0
    while match := _TOKEN.search(template, position):
        parts.append(Part("text", template[position : match.start()]))
        position = match.end()
        if match["bad"]:
            raise ConfigError(
                f"the '${{' at character {match.start() + 1} does not begin ${{NAME}} or "
                "${NAME:-default}. Write '$${' for the text itself."
            )
        if match["env"]:
            parts.append(Part("env", match["env"], match["default"]))
        elif match["state"]:
            parts.append(Part("state", match["state"]))
        elif match["escaped"]:
            parts.append(Part("text", match["escaped"]))
        else:
            parts.append(Part("text", "${"))
            position += 1
    parts.append(Part("text", template[position:]))
    return tuple(part for part in parts if part.text)


def strings(value: object) -> Iterator[str]:
    """Yield every string in a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield key
            yield from strings(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)


def placeholders(value: object, kind: Literal["state", "env"]) -> list[Part]:
    """Return the placeholders of one kind in a JSON value, in order."""
    return [part for text in strings(value) for part in parse(text) if part.kind == kind]


def names(value: object) -> list[str]:
    """Return the state names in a JSON value, in order."""
    return [part.text for part in placeholders(value, "state")]


def lookup_in(variables: Mapping[str, str], state: Mapping[str, object] = {}) -> Lookup:
    """Resolve placeholders. An empty variable is unset: CI hands on a missing secret that way."""

    def lookup(part: Part) -> object:
        if part.kind == "state":
            return state[part.text]
        value = variables.get(part.text) or part.default
        if value is None:
            raise ConfigError(f"${{{part.text}}} is needed, but {part.text} is unset or empty.")
        return value

    return lookup


def as_text(value: object) -> str:
    """Spell a value inside a longer text, the way JSON would."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def fill_text(template: str, lookup: Lookup) -> str:
    return "".join(
        part.text if part.kind == "text" else as_text(lookup(part)) for part in parse(template)
    )


def fill(value: object, lookup: Lookup) -> object:
    """Fill every template in a JSON value. A lone `{name}` keeps its value's type."""
    if isinstance(value, str):
        parts = parse(value)
        if len(parts) == 1 and parts[0].kind == "state":
            return lookup(parts[0])
        return fill_text(value, lookup)
    if isinstance(value, Mapping):
        return {fill_text(key, lookup): fill(item, lookup) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [fill(item, lookup) for item in value]
    return value
