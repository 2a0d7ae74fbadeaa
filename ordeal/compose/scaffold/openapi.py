"""The operations of an OpenAPI 3 or Swagger 2 document, in one shape.

It is read leniently: a part of the wrong shape counts as absent.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...core.errors import ConfigError
from ...core.files import MIB, StrPath, read_bytes
from ...core.formats import load_json
from .drafts import snake_case

MAX_BYTES = 32 * MIB
MAX_DEPTH = 200
MAX_PATHS = 20_000
_MAX_ITEMS = 200  # Of one operation's parameters, or one schema's fields.

PARAMETER = re.compile(r"\{([^{}]*)\}")
JSON, FORM, MULTIPART = (
    "application/json",
    "application/x-www-form-urlencoded",
    "multipart/form-data",
)

Table = dict[str, Any]


def find_document(folders: list[Path]) -> Path | None:
    """Return the file in these folders that is named like an OpenAPI document, if just one is."""
    places = (folder / sub for folder in folders for sub in ("", "docs", "api"))
    names = [f"{stem}.{end}" for stem in ("openapi", "swagger") for end in ("json", "yaml", "yml")]
    found = {}
    for place in places:
        # The same document is often kept in both JSON and YAML.
        if file := next((place / name for name in names if (place / name).is_file()), None):
            found[file.resolve()] = file
    return next(iter(found.values())) if len(found) == 1 else None


def read_api(path: StrPath) -> "Api":
    from ...core.yaml import load_yaml, numbers_as_text

    if re.match(r"\w+://", str(path)):
        raise ConfigError("The OpenAPI document must be a file: save it first, as with curl -O.")
    content = read_bytes(path, limit=MAX_BYTES)
    if content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{"):
        data = load_json(content, str(path), max_depth=MAX_DEPTH)
    else:
        documents = load_yaml(content, str(path), scalars=numbers_as_text, max_depth=MAX_DEPTH)
        data = next(filter(None, documents), None)
    if not isinstance(data, dict) or not data.keys() & {"openapi", "swagger"}:
        raise ConfigError(f"{path}: not an OpenAPI document: it has no `openapi` or `swagger` key.")
    paths = data.get("paths") or {}
    if not isinstance(paths, dict) or len(paths) > MAX_PATHS:
        raise ConfigError(f"{path}: `paths` must be a mapping of at most {MAX_PATHS:,} paths.")
    return Api(data)


class Body(NamedTuple):
    """What an operation takes. `kind` is a media type."""

    kind: str
    schema: Table
    example: object


@dataclass(eq=False)
class Api:
    data: Table

    @cached_property
    def operations(self) -> list["Operation"]:
        found = []
        for route, entry in (self.data.get("paths") or {}).items():
            item, route = self.table(entry), route.strip()
            if route.startswith("/"):
                methods = [m for m in ("get", "post", "put") if isinstance(item.get(m), dict)]
                found += [Operation(self, route, m.upper(), item, item[m]) for m in methods]
                if "$ref" in item:
                    found.append(Operation(self, route, "GET", item, {}))
        return found

    @cached_property
    def schemes(self) -> dict[str, Table]:
        """The ways of proving who one is, by name."""
        listed = self.table(self.data.get("components")).get("securitySchemes")
        listed = self.table(listed or self.data.get("securityDefinitions"))
        return {name: self.table(scheme) for name, scheme in listed.items()}

    def table(self, value: object) -> Table:
        """Follow references within the document. One that leads nowhere stays a reference."""
        for _ in range(20):
            if not isinstance(value, dict):
                return {}
            if not (pointer := text(value.get("$ref"))).startswith("#/"):
                break
            keys = (
                unquote(key).replace("~1", "/").replace("~0", "~") for key in pointer[2:].split("/")
            )
            try:
                target = reduce(
                    lambda at, key: at[int(key) if isinstance(at, list) else key], keys, self.data
                )
            except (LookupError, TypeError, ValueError):
                break
            beside = {key: item for key, item in value.items() if key != "$ref"}
            value = target | beside if beside and isinstance(target, dict) else target
        return value if isinstance(value, dict) else {}

    def schema(self, value: object) -> Table:
        """Return one plain schema: `allOf` merged, and the first choice that is not null taken."""
        merged: Table = {}
        fields: Table = {}
        required: list[str] = []
        waiting = deque([value])
        for _ in range(_MAX_ITEMS):
            if not waiting:
                break
            part = self.table(waiting.popleft())
            choices = map(self.table, items(part.get("oneOf") or part.get("anyOf")))
            waiting += [each for each in choices if each.get("type") not in ("null", [None])][:1]
            waiting += items(part.get("allOf"))
            own = part.get("properties")
            for name, each in list(own.items())[:_MAX_ITEMS] if isinstance(own, dict) else ():
                fields.setdefault(name, each)
            required += map(text, items(part.get("required")))
            merged = part | merged
        kinds = merged.get("type")
        kinds = [text(each) for each in (kinds if isinstance(kinds, list) else [kinds])]
        implied = "object" if fields else "array" if "items" in merged else ""
        kind = next((each for each in kinds if each not in ("", "null")), implied)
        return merged | {"type": kind, "properties": fields, "required": required}

    def fields(self, value: object) -> Iterator[tuple[tuple[str, ...], Table]]:
        """Yield the fields that an answer has, the shallowest first, three levels deep."""
        waiting: deque[tuple[tuple[str, ...], Table]] = deque([((), self.schema(value))])
        for _ in range(_MAX_ITEMS):
            if not waiting:
                break
            steps, schema = waiting.popleft()
            for name, each in schema["properties"].items():
                field = self.schema(each)
                if field.get("writeOnly") is not True and name and '"' not in name:
                    yield (*steps, name), field
                    if len(steps) < 2 and field["properties"]:
                        waiting.append(((*steps, name), field))


@dataclass(eq=False)
class Operation:
    api: Api
    route: str
    method: str
    item: Table
    data: Table

    @property
    def elsewhere(self) -> bool:
        """Whether it is described in another file."""
        return "$ref" in self.item and not self.data

    @cached_property
    def name(self) -> str:
        given = snake_case(text(self.data.get("operationId")))
        return given or snake_case(f"{self.method.lower()} {self.route}")

    @cached_property
    def words(self) -> set[str]:
        """The words of its route and its id."""
        return {word for part in (*self.route.split("/"), self.name) for word in _words(part)}

    @cached_property
    def summary_words(self) -> set[str]:
        said = (self.data.get("summary"), *items(self.data.get("tags")))
        return {word for each in said for word in _words(text(each))}

    @property
    def deprecated(self) -> bool:
        return self.data.get("deprecated") is True

    @cached_property
    def shape(self) -> str:
        """Its route without the names of its parameters or a last slash."""
        return PARAMETER.sub("{}", self.route).rstrip("/")

    @cached_property
    def parameters(self) -> dict[tuple[str, str], Table]:
        """By place and name."""
        given = (*items(self.item.get("parameters")), *items(self.data.get("parameters")))
        tables = map(self.api.table, given)
        return {(text(each.get("in")), text(each.get("name"))): each for each in tables}

    @cached_property
    def security(self) -> list[set[str]]:
        """The sets of schemes that would each let a caller in. Empty if it is open."""
        listed = items(self.data.get("security", self.api.data.get("security")))
        choices = [set(self.api.table(each)) for each in listed]
        return choices if all(choices) else []

    @cached_property
    def responses(self) -> dict[str, Table]:
        listed = list(self.api.table(self.data.get("responses")).items())[:_MAX_ITEMS]
        return {code: self.api.table(response) for code, response in listed}

    @cached_property
    def statuses(self) -> list[int]:
        """Its documented successes, or else its redirects."""
        codes = sorted(int(code) for code in self.responses if re.fullmatch("[23][0-9]{2}", code))
        return [code for code in codes if code < 300] or [code for code in codes if code != 304]

    @cached_property
    def success(self) -> Table:
        listed = [each for code, each in self.responses.items() if code.startswith("2")]
        described = (each for each in listed if each.get("content") or each.get("schema"))
        return next(described, listed[0] if listed else self.responses.get("default", {}))

    @cached_property
    def produces(self) -> set[str]:
        kinds = set(self.api.table(self.success.get("content")))
        return kinds | set(map(text, items(self.data.get("produces"))))

    @cached_property
    def answer(self) -> dict[tuple[str, ...], Table]:
        """The documented fields of a successful JSON answer."""
        content = self.api.table(self.success.get("content"))
        media = next((each for kind, each in content.items() if _is_json(kind)), self.success)
        return dict(self.api.fields(_described(self.api.table(media), self.api)[0]))

    @cached_property
    def body(self) -> Body | None:
        api, given = self.api, self.api.table(self.data.get("requestBody"))
        if "$ref" in given:
            return Body(JSON, api.schema(given), None)
        if content := api.table(given.get("content")):
            liked = [*filter(_is_json, content), *(k for k in (FORM, MULTIPART) if k in content)]
            kind = [*liked, *content][0]
            schema, example = _described(api.table(content[kind]), api)
            return Body(JSON if "*" in kind else kind, schema, example)
        form = {name: each for (at, name), each in self.parameters.items() if at == "formData"}
        if form:
            required = [name for name, each in form.items() if each.get("required") is True]
            upload = any(each.get("type") == "file" for each in form.values())
            schema = api.schema({"properties": form, "required": required})
            return Body(MULTIPART if upload else FORM, schema, None)
        whole = (each for (at, _), each in self.parameters.items() if at == "body")
        return next((Body(JSON, *_described(each, api)) for each in whole), None)

    @cached_property
    def base(self) -> str:
        """The path of the server's URL. Its host is never used: ours is in `base_url`."""
        api = self.api
        listed = self.data.get("servers") or self.item.get("servers") or api.data.get("servers")
        servers = [api.table(each) for each in items(listed)]
        local = (s for s in servers if re.search(r"^/|//(localhost|127\.)", text(s.get("url"))))
        server = next(local, servers[0] if servers else {"url": api.data.get("basePath")})
        defaults = api.table(server.get("variables"))
        url = PARAMETER.sub(
            lambda name: text(api.table(defaults.get(name[1])).get("default")),
            text(server.get("url")),
        )
        path = re.sub(r"^(\w*:)?//[^/]*|^[\w-]+[.:][^/]+|^\.|[?#].*", "", url).strip("/")
        return f"/{path}" if path else ""


def _described(media: Table, api: Api) -> tuple[Table, object]:
    """Return a body's schema and its example. With no schema, the example stands for one."""
    named = [api.table(each).get("value") for each in api.table(media.get("examples")).values()]
    schema = api.schema(media.get("schema"))
    offers = (
        media.get("example"),
        *named[:1],
        schema.get("example"),
        *items(schema.get("examples")),
    )
    example = next((each for each in offers if each is not None), None)
    if not schema["properties"] and isinstance(example, dict):
        schema = api.schema(_schema_of(example))
    return schema, example


def _schema_of(example: object) -> Table:
    if isinstance(example, dict):
        fields = {key: _schema_of(item) for key, item in example.items() if item is not None}
        return {"type": "object", "properties": fields, "required": list(fields)}
    if isinstance(example, list):
        return {"type": "array", "items": _schema_of(example[0] if example else "")}
    if isinstance(example, bool):
        return {"type": "boolean"}
    return {"type": "number" if re.fullmatch(r"-?\d+(\.\d+)?", text(example)) else "string"}


def _is_json(kind: str) -> bool:
    return bool(re.match(r"application/(\S+\+)?json|\*/\*", kind))


def _words(name: str) -> list[str]:
    return snake_case(name).split("_")


def items(value: object) -> list[Any]:
    return value[:_MAX_ITEMS] if isinstance(value, list) else []


def text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)[:2_000].strip() if isinstance(value, str | int | float) else ""
