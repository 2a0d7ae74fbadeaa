"""The GET operations of an OpenAPI 3 or Swagger 2 document."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any
from urllib.parse import quote, unquote, urlencode

from ...core.errors import ConfigError
from ...core.files import StrPath
from ..secrets import credential_shaped
from .documents import load_document

MAX_PATHS = 20_000
_MAX_ITEMS = 200  # Of one operation's parameters or responses.

# Some APIs act on a GET. These words in a path or an operation's id give them away.
_ACTS = re.compile(
    r"(^|_)(cancel|clear|crash|create|delete|destroy|disable|drop|enable|flush|kill|purge|reboot"
    r"|refresh|remove|reset|restart|revoke|send|shut_?down|stop|sync|trigger|unsubscribe|update"
    r"|(log|sign)_?(out|off))(_|$)"
)
_ENDLESS = ("text/event-stream", "multipart/x-mixed-replace")

Table = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Operation:
    """A request for the config.

    Attributes:
        path: As a template, with any query.
        lacks: Why it cannot be sent as it stands. Empty if it can.
    """

    name: str
    path: str
    statuses: tuple[int, ...] = ()
    lacks: str = ""


def read_operations(path: StrPath) -> list[Operation]:
    """Return the operations that only read, in the document's order."""
    if re.match(r"\w+://", str(path)):
        raise ConfigError("The OpenAPI document must be a file: save it first, as with curl -O.")
    data = load_document(path)
    if not isinstance(data, dict) or not data.keys() & {"openapi", "swagger"}:
        raise ConfigError(f"{path}: not an OpenAPI document: it has no `openapi` or `swagger` key.")
    paths = data.get("paths") or {}
    if not isinstance(paths, dict) or len(paths) > MAX_PATHS:
        raise ConfigError(f"{path}: `paths` must be a mapping of at most {MAX_PATHS:,} paths.")
    return list(_Document(data).operations(paths))


@dataclass
class _Document:
    """Reads leniently: a part of the wrong shape counts as absent."""

    data: Table

    def operations(self, paths: Table) -> Iterator[Operation]:
        for route, entry in paths.items():
            item = self._table(entry)
            route = str(route).strip()
            if not route.startswith("/"):
                continue
            if "$ref" in item:
                yield Operation(
                    _name(route), _template(route), lacks="is described in another file"
                )
            elif isinstance(item.get("get"), dict) and self._only_reads(route, item["get"]):
                yield self._operation(route, item, item["get"])

    def _only_reads(self, route: str, get: Table) -> bool:
        words = "_".join(map(_name, (*route.split("/"), _text(get.get("operationId")))))
        kinds = {
            kind
            for each in self._responses(get).values()
            for kind in self._table(each.get("content"))
        }
        kinds.update(map(_text, _items(get.get("produces"))))
        endless = kinds.intersection(_ENDLESS) or "101" in self._responses(get)
        return not (get.get("deprecated") is True or _ACTS.search(words) or endless)

    def _responses(self, get: Table) -> dict[str, Table]:
        listed = list(self._table(get.get("responses")).items())[:_MAX_ITEMS]
        return {str(code): self._table(response) for code, response in listed}

    def _operation(self, route: str, item: Table, get: Table) -> Operation:
        given = (*_items(item.get("parameters")), *_items(get.get("parameters")))
        parameters = {
            (_text(each.get("in")), _text(each.get("name"))): each
            for each in map(self._table, given)
        }
        # An example of an id names nothing in a stack that has just been started.
        lacks = [f"a capture of {{{_name(name)}}}" for name in re.findall(r"\{([^{}]*)\}", route)]
        query = {}
        for (place, name), parameter in parameters.items():
            if "$ref" in parameter:
                lacks.append("a parameter that is described in another file")
            elif parameter.get("required") is True and place != "path":
                value = None if credential_shaped(name) else self._sample(parameter)
                if place == "query" and value is not None:
                    query[name] = value
                else:
                    lacks.append(f"the {_name(place)} parameter {_name(name)}")
        security = _items(get.get("security", self.data.get("security")))
        if security and {} not in security:
            lacks.append('credentials, as in headers = { Authorization = "Bearer ${API_TOKEN}" }')
        codes = sorted(
            int(code) for code in self._responses(get) if re.fullmatch("[23][0-9]{2}", code)
        )
        statuses = [code for code in codes if code < 300] or [code for code in codes if code != 304]
        path = _template(self._base(item, get) + route)
        return Operation(
            name=_name(_text(get.get("operationId"))) or _name(f"get {route}"),
            path=f"{path}?{urlencode(query, errors='replace')}" if query else path,
            statuses=tuple(statuses),
            lacks=f"needs {' and '.join(dict.fromkeys(lacks))}" if lacks else "",
        )

    def _sample(self, parameter: Table) -> str | None:
        schema = self._table(parameter.get("schema"))
        named = list(self._table(parameter.get("examples")).values())[:1]
        offers = [self._table(each).get("value") for each in named]
        for source in (parameter, schema):
            offers += [source.get(key) for key in ("example", "x-example", "default", "const")]
            offers += [*_items(source.get("examples")), *_items(source.get("enum"))]
        return next((_text(offer) for offer in offers if isinstance(offer, str | bool)), None)

    def _base(self, item: Table, get: Table) -> str:
        """Return the path of the server's URL. Its host is never used: ours is in `base_url`."""
        listed = _items(get.get("servers") or item.get("servers") or self.data.get("servers"))
        servers = [self._table(each) for each in listed]
        local = (s for s in servers if re.search(r"^/|//(localhost|127\.)", _text(s.get("url"))))
        server = next(local, servers[0] if servers else {"url": self.data.get("basePath")})
        defaults = self._table(server.get("variables"))
        url = re.sub(
            r"\{([^{}]*)\}",
            lambda name: _text(self._table(defaults.get(name[1])).get("default")),
            _text(server.get("url")),
        )
        path = re.sub(r"^(\w*:)?//[^/]*|^[\w-]+[.:][^/]+|^\.|[?#].*", "", url).strip("/")
        return f"/{path}" if path else ""

    def _table(self, value: object) -> Table:
        """Follow references within the document. One that leads nowhere stays a reference."""
        for _ in range(20):
            if not isinstance(value, dict):
                return {}
            if not (pointer := _text(value.get("$ref"))).startswith("#/"):
                break
            keys = (
                unquote(key).replace("~1", "/").replace("~0", "~") for key in pointer[2:].split("/")
            )
            try:
                value = reduce(
                    lambda at, key: at[int(key) if isinstance(at, list) else key], keys, self.data
                )
            except (LookupError, TypeError, ValueError):
                break
        return value if isinstance(value, dict) else {}


def _items(value: object) -> list[Any]:
    return value[:_MAX_ITEMS] if isinstance(value, list) else []


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value[:2_000].strip() if isinstance(value, str) else ""


def _name(text: str) -> str:
    """Turn any text into snake_case."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", text)
    return "_".join(re.findall(r"[^\W_]+", spaced)).lower()[:80]


def _template(route: str) -> str:
    """Encode a route, so that nothing in it but its own parameters is read as a placeholder."""
    parts = re.split(r"\{([^{}]*)\}", route)
    return "".join(
        f"{{{_name(part)}}}" if index % 2 else quote(part, safe="/%:@,;=+", errors="replace")
        for index, part in enumerate(parts)
    )
