"""From a request's templates to bytes on a socket. Values stay data wherever they are put."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from ..core.errors import ConfigError
from ..net.http import HttpClient, NoResponse, Response
from . import templates
from .config import ComposeConfig
from .request import Request
from .templates import Lookup
from .topology import Topology

_WRITTEN_AS_IS = "/?&=%:@!$'()*+,;[]~"
_NOT_IN_A_HEADER = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class Unsendable(Exception):
    """A value cannot be put where a template wants it without changing the request's shape."""

    def __init__(self, name: str, place: str) -> None:
        super().__init__(f"{name} must be fit to send in {place}")


class Outgoing(NamedTuple):
    method: str
    target: str
    headers: Mapping[str, str]
    body: bytes | None = None


class Endpoint:
    """Where `base_url` points."""

    def __init__(self, config: ComposeConfig) -> None:
        try:
            url = urlsplit(templates.fill_text(config.base_url, templates.from_environment))
            self.port = url.port or (443 if url.scheme == "https" else 80)
        except ValueError:
            raise ConfigError("compose.base_url has no valid host and port.") from None
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ConfigError("compose.base_url is not a URL like 'http://127.0.0.1:8080'.")
        self.scheme, self.host = url.scheme, url.hostname
        self._prefix = quote(url.path.rstrip("/"), safe=_WRITTEN_AS_IS)
        self._query = quote(url.query, safe=_WRITTEN_AS_IS)
        self._headers = {}
        if url.username or url.password:
            pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
            self._headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        ca_file = str(config.folder / config.ca_file) if config.ca_file else None
        self._client = HttpClient(ca_file=ca_file)

    def prepare(self, request: Request, lookup: Lookup) -> Outgoing:
        headers = {
            name: _header(name, str(value), lookup) for name, value in request.headers.items()
        }
        implied, body = self._headers, None
        if request.json is not None:
            body = json.dumps(templates.fill(request.json, lookup)).encode()
            implied = implied | {"Content-Type": "application/json"}
        if implied:
            given = {name.lower() for name in headers}
            headers |= {name: text for name, text in implied.items() if name.lower() not in given}
        target = self._prefix + _target(request.path, lookup)
        if self._query:
            target += ("&" if "?" in target else "?") + self._query
        return Outgoing(request.method, target, headers, body)

    def send(self, topology: Topology, message: Outgoing, timeout: float) -> Response | NoResponse:
        address = topology.address(self.host, self.port)
        if address is None:
            return NoResponse("refused", "its port is not published while the service is down")
        return self._client.send(
            message.method,
            self.scheme,
            *address,
            message.target,
            headers=message.headers,
            body=message.body,
            timeout=timeout,
            server_name=self.host,
        )


def _spelt(part: templates.Part) -> str:
    return f"${{{part.text}}}" if part.kind == "env" else f"{{{part.text}}}"


def _target(path: str, lookup: Lookup) -> str:
    target = ""
    inserted: list[tuple[templates.Part, int]] = []
    for part in templates.parse(path):
        if part.kind == "text":
            target += quote(part.text, safe=_WRITTEN_AS_IS)
            continue
        in_path = "?" not in target
        if in_path and part.kind == "state":
            inserted.append((part, target.count("/")))
        keep = "/" if in_path and part.kind == "env" else ""
        target += quote(templates.as_text(lookup(part)), safe=keep, errors="surrogatepass")
    segments = target.partition("?")[0].split("/")
    for part, index in inserted:
        # No escape helps here: servers and proxies resolve "%2E%2E" as they do "..".
        if segments[index] in ("", ".", ".."):
            raise Unsendable(_spelt(part), "a path: not empty, '.' or '..'")
    return target


def _header(name: str, template: str, lookup: Lookup) -> str:
    def checked(part: templates.Part) -> str:
        text = templates.as_text(lookup(part))
        if part.kind == "env":
            text = text.strip()  # A secret read from a file tends to keep its last line end.
        if _NOT_IN_A_HEADER.search(text) or (name.lower() == "host" and part.kind == "state"):
            raise Unsendable(_spelt(part), f"the header {name}")
        return text

    return templates.fill_text(template, checked)
