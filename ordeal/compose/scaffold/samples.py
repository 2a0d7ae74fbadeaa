"""Values that a schema allows, with `{unique}` in them wherever it fits."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from ...core.secrets import credential_shaped
from .drafts import literal, snake_case
from .openapi import FORM, JSON, MULTIPART, PARAMETER, Api, Operation, Table, items, text

UNIQUE = "{unique}"
# Long enough, and of enough kinds, for most rules. Being new each time, it is no secret to keep.
PASSWORD = "Aa1!{unique}-Zq"
_A_UNIQUE = "u0f3a9c21b7d45q"
_MAX_DEPTH = 6
_MAX_VALUES = 300

_FORMATS = {
    "email": "{unique}@example.com",
    "uri": "https://example.com/{unique}",
    "url": "https://example.com/{unique}",
    "hostname": "{unique}.example.com",
    "date": "2030-01-02",
    "date-time": "2030-01-02T03:04:05Z",
    "time": "03:04:05",
    "duration": "PT1H",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "byte": "b3JkZWFs",
    "decimal": "1",
}
# The formats that a name implies, where a document states none.
_NAMED_FORMATS = {
    "email": "email",
    "url": "url",
    "uri": "url",
    "website": "url",
    "date": "date",
    "at": "date-time",
    "datetime": "date-time",
}
# Free text, which an app keeps as it was sent. The earlier, the likelier to be there.
_FREE_TEXT = (
    *("name", "title", "label", "subject", "text", "content", "body", "message", "note", "comment"),
    *("description", "summary", "value", "username", "slug", "key", "sku", "email", "url"),
)
# Text that may have to differ from every other thing's.
_DISTINCT = re.compile(
    r"((^|_)(sku|isbn|ean|slug|number|key|name|username|email|handle|ref|reference|serial|id)|^code)$"
)
_PATTERN_PART = re.compile(
    r"(\[(?:\\.|[^\]])+\]|\\.|[^\\\[])(?:([*+?])|\{(\d{1,3})(?:,\d*)?\})?\??"
)
_REFERENCE = re.compile(r"(.+?)_(id|uuid|pk)$")


class Lacks(Exception):
    """No valid value can be made. The message says what is needed."""


@dataclass
class Sampler:
    """Fills in one request.

    Attributes:
        reference: Given the noun in a field's name, returns the placeholder of such a thing's id.
        fixed: Templates for fields of these names, which are sent even if they are optional.
        nouns: The other kinds of thing that the API has.
        always: Other optional fields to send.
        texts: What each text field was given, by its name.
        marks: The fields of the body that were given `{unique}`, each with its template.
    """

    api: Api
    reference: Callable[[str], str | None] = lambda noun: None
    fixed: Mapping[str, str] = field(default_factory=dict)
    nouns: Collection[str] = ()
    always: Collection[str] = ()
    texts: dict[str, str] = field(default_factory=dict)
    marks: dict[tuple[str, ...], str] = field(default_factory=dict)
    _values: int = 0

    @property
    def repeated(self) -> list[str]:
        """The fields that are the same each time, though the app may want them to differ."""
        same = (name for name, template in self.texts.items() if UNIQUE not in template)
        return [name for name in same if _DISTINCT.search(snake_case(name))]

    def settings(self, operation: Operation) -> dict[str, Any]:
        """Return the config keys that send an operation's body."""
        if not (body := operation.body):
            return {}
        if body.kind not in (FORM, MULTIPART) and "json" not in body.kind:
            if body.schema["properties"] or "xml" in body.kind:
                raise Lacks(f"a body of type {body.kind}")
            self.marks[()] = UNIQUE
            return {"headers": {"Content-Type": literal(body.kind)}, "body": UNIQUE}
        value = self._value(body.schema, (), body.example)
        if body.kind not in (FORM, MULTIPART):
            headers = {} if body.kind == JSON else {"Content-Type": literal(body.kind)}
            return {"headers": headers, "json": value}
        if not isinstance(value, dict):
            raise Lacks("a form")
        files = {
            name: {"filename": "{unique}.txt", "content": UNIQUE, "type": "text/plain"}
            for name, each in body.schema["properties"].items()
            if name in value and _is_file(self.api.schema(each))
        }
        for name in files:
            self.marks.pop((name,), None)
        form = {name: each for name, each in value.items() if name not in files}
        return {"form": form or (None if files else {}), "files": files}

    def _value(self, given: object, steps: tuple[str, ...], hint: object) -> object:
        schema, name = self.api.schema(given), steps[-1] if steps else "the body"
        self._values += 1
        if "$ref" in schema:
            raise Lacks("a body that is described in another file")
        if len(steps) > _MAX_DEPTH or self._values > _MAX_VALUES:
            raise Lacks(f"a value for {name}")
        if name in self.fixed and schema["type"] != "object":
            return self.fixed[name]
        kind = schema["type"]
        for choice in (schema.get("const"), *_choices(schema)):
            if (value := _typed(choice, kind)) is not None:
                return value
        if kind == "object" or (not kind and not steps):
            return self._object(schema, steps, hint if isinstance(hint, dict) else {})
        if kind == "array":
            if (least := _number(schema.get("minItems")) or 0) > 20:
                raise Lacks(f"a value for {name}")
            marks, item = dict(self.marks), None
            try:
                item = self._value(schema.get("items"), steps, next(iter(items(hint)), None))
            except Lacks:
                if least:
                    raise
            self.marks = marks
            return [] if item is None else [item] * max(int(least), 1)
        if steps and (placeholder := self._reference(name, schema)):
            return placeholder
        offers = [] if credential_shaped(name) else [hint, *offered(schema)]
        if kind in ("integer", "number"):
            return _amount(schema, offers)
        if kind == "boolean":
            return next((each for each in offers if isinstance(each, bool)), True)
        template = self.texts[name] = _string(name, schema, offers)
        if UNIQUE in template and not credential_shaped(name):
            self.marks[steps] = template
        return template

    def _object(self, schema: Table, steps: tuple[str, ...], hints: Table) -> Table:
        fields = {name: self.api.schema(each) for name, each in schema["properties"].items()}
        if not fields and not steps and not schema["required"]:
            fields = {"name": self.api.schema({"type": "string"})}
        fields = {name: each for name, each in fields.items() if each.get("readOnly") is not True}
        # A lone object is an envelope, as in {"article": {...}}.
        lone = [name for name, each in fields.items() if len(fields) == 1 and each["properties"]]
        wanted = [
            name
            for name in dict.fromkeys([*fields, *schema["required"]])
            if name in (*schema["required"], *self.fixed, *self.always, *lone)
            and (name in fields or name not in schema["properties"])
        ]
        found = {
            literal(name): self._value(fields.get(name), (*steps, name), hints.get(name))
            for name in wanted
        }
        for name in sorted(fields.keys() - wanted, key=lambda name: (_freeness(name), name)):
            if self.marks or len(steps) > 1 or _freeness(name) == len(_FREE_TEXT):
                break
            with suppress(Lacks):
                if fields[name]["type"] == "string":
                    value = self._value(fields[name], (*steps, name), None)
                    if self.marks:
                        found[literal(name)] = value
                    else:
                        self.texts.pop(name, None)
        return found

    def _reference(self, name: str, schema: Table) -> str | None:
        """Return the placeholder for a field that names another thing."""
        plain = snake_case(name)
        match = _REFERENCE.fullmatch(plain.removesuffix("s") if plain.endswith("ids") else plain)
        could = schema["type"] == "integer" or schema.get("format") == "uuid"
        if (match or could) and (found := self.reference(match[1] if match else plain)):
            return found
        if plain == "id" and schema["type"] in ("integer", "number"):
            raise Lacks("a new number for each id")
        if match and (could or match[1] in self.nouns):
            raise Lacks(f"a capture of {{{plain}}}")
        return None


def _freeness(name: str) -> int:
    word = snake_case(name).rpartition("_")[2]
    return _FREE_TEXT.index(word) if word in _FREE_TEXT else len(_FREE_TEXT)


def _is_file(schema: Table) -> bool:
    binary = schema.get("format") == "binary" or "contentMediaType" in schema
    return binary or schema["type"] == "file"


def offered(source: Table) -> Iterator[object]:
    """Yield the values that a schema or a parameter suggests."""
    yield from (source.get(key) for key in ("example", "x-example", "default", "const"))
    yield from (*items(source.get("examples")), *items(source.get("enum")))


def _choices(schema: Table) -> list[object]:
    choices = items(schema.get("enum"))
    return [schema.get("default"), *choices] if schema.get("default") in choices else choices


def _typed(value: object, kind: str) -> object:
    """A YAML document's numbers were read as text."""
    if kind in ("integer", "number"):
        return _number(value)
    if isinstance(value, str):
        return literal(value)
    return value if isinstance(value, bool | int | float) else None


def _number(value: object) -> float | None:
    with suppress(ValueError):
        if abs(number := float(text(value))) < 2**53:
            return int(number) if number.is_integer() else number
    return None


def _amount(schema: Table, offers: list[object]) -> float:
    def bound(name: str, inward: float, default: float) -> float:
        strict = schema.get(f"exclusive{name.title()}")
        if (limit := _number(strict)) is not None:
            return limit + inward
        limit = _number(schema.get(name))
        return default if limit is None else limit + (inward if strict is True else 0)

    whole = schema["type"] == "integer"
    gap = 1 if whole else 0.5
    low, high = bound("minimum", gap, -math.inf), bound("maximum", -gap, math.inf)
    step = abs(_number(schema.get("multipleOf")) or 1)
    stepped = math.ceil(min(max(low, 1) / step, 2**53)) * step
    tries = (*map(_number, offers), stepped, high, low, (low + high) / 2)
    for number in tries:
        if number is not None and math.isfinite(number) and low <= number <= high:
            return int(number) if whole or number == int(number) else number
    return (low + high) / 2  # Bounds closer than our gap.


def _string(name: str, schema: Table, offers: list[object]) -> str:
    plain = snake_case(name)
    form = text(schema.get("format")) or _NAMED_FORMATS.get(plain.rpartition("_")[2], "")
    shortest = int(min(_number(schema.get("minLength")) or 0, 10_000))
    longest = _number(schema.get("maxLength")) or math.inf
    examples = [literal(each) for each in offers if isinstance(each, str) and each]
    if "password" in plain or form == "password":
        tries = [PASSWORD, "Aa1!{unique}", "Aa1{unique}", UNIQUE]
    elif form in _FORMATS:
        tries = [_FORMATS[form], *examples]
    elif form.startswith("uuid"):
        tries = []  # The same one again would be refused.
    elif _DISTINCT.search(plain) or _freeness(name) < len(_FREE_TEXT):
        tries = [UNIQUE, *examples]
    else:
        tries = [*examples, UNIQUE]
    pattern = schema.get("pattern")
    for template in (*tries, *((literal(_spelling(text(pattern))), "a") if tries else ())):
        template += ("a" if UNIQUE in template else template[-1:] or "a") * (
            max(shortest, 1) - len(_filled(template))
        )
        if len(value := _filled(template)) <= longest and _matches(pattern, value):
            return template
    raise Lacks(f"a value for {name}")


def _spelling(pattern: str) -> str:
    """Return a text that a simple regular expression matches. The caller checks that it does."""
    plain = re.sub(r"\((?:\?:)?([^()|]*)[^()]*\)(\?|\*)?", lambda m: "" if m[2] else m[1], pattern)
    spelt = ""
    for atom, repeat, times in _PATTERN_PART.findall(plain.partition("|")[0].strip("^$")):
        fitting = next((each for each in "aA1" + atom[::-1] if _matches(f"^{atom}$", each)), "")
        spelt += fitting * (int(times) if times else repeat not in ("*", "?"))
    return spelt


def _filled(template: str) -> str:
    return template.replace(UNIQUE, _A_UNIQUE)


def _matches(pattern: object, value: str) -> bool:
    if not isinstance(pattern, str):
        return True
    # A group that is repeated around a repeat can take for ever on a long text.
    if len(value) > 20 and re.search(r"[+*}]\??\)[+*{]", pattern):
        return False
    try:
        return bool(re.search(pattern.replace(r"\p{L}", "a-zA-Z").replace(r"\p{N}", "0-9"), value))
    except (re.error, RecursionError, OverflowError):
        return False


def target_of(
    operation: Operation, known: Mapping[str, str], sent: set[str]
) -> tuple[str, dict[str, str], list[str]]:
    """Return the template of an operation's path and query, its headers, and what it lacks.

    Args:
        known: The template for each path parameter that has one.
        sent: The headers that go with every request, in lower case.
    """
    # An example of an id names nothing in a stack that has just been started.
    names = PARAMETER.findall(operation.route)
    lacks = [f"a capture of {{{snake_case(name)}}}" for name in names if name not in known]
    parts = PARAMETER.split(operation.base + operation.route)
    path = "".join(
        known.get(part, f"{{{snake_case(part)}}}")
        if index % 2
        else quote(part, safe="/%:@,;=+", errors="replace")
        for index, part in enumerate(parts)
    )
    query, headers, api = {}, {}, operation.api
    for (place, name), parameter in operation.parameters.items():
        needed = parameter.get("required") is True and place not in ("path", "body", "formData")
        if "$ref" in parameter:
            lacks.append("a parameter that is described in another file")
        elif place == "header" and snake_case(name).endswith("idempotency_key"):
            headers[snake_case(name).replace("_", "-").title()] = UNIQUE
        elif needed and not (place == "header" and name.lower() in sent):
            named = [
                api.table(each).get("value")
                for each in api.table(parameter.get("examples")).values()
            ]
            offers = (*named, *offered(parameter), *offered(api.schema(parameter.get("schema"))))
            value = None if credential_shaped(name) else next(filter(None, map(text, offers)), None)
            if place == "query" and value:
                query[name] = value
            elif (
                place == "header"
                and value
                and re.fullmatch(r"[\w-]+ [ -~]+", f"{name} {value}", re.A)
            ):
                headers[name] = literal(value)
            else:
                lacks.append(f"the {snake_case(place)} parameter {snake_case(name)}")
    return f"{path}?{urlencode(query, errors='replace')}" if query else path, headers, lacks
