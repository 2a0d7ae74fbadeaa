"""From a request's templates to an HTTP message. Values stay data wherever they are put."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote, urlencode, urlsplit

from ...core.errors import ConfigError
from . import templates
from .request import Request, Upload
from .templates import Lookup

_WRITTEN_AS_IS = "/?&=%:@!$'()*+,;[]~"
_NOT_IN_A_HEADER = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class Unsendable(Exception):
    """A value cannot be put where a template wants it without changing the request's shape."""

    def __init__(self, name: str, place: str) -> None:
        super().__init__(f"{name} must be fit to send in {place}")


class Endpoint:
    """Where a `base_url` points, as the user wrote it."""

    def __init__(self, template: str, lookup: Lookup, key: str = "compose.base_url") -> None:
        try:
            url = urlsplit(templates.fill_text(template, lookup))
            self.port = url.port or (443 if url.scheme == "https" else 80)
        except ValueError:
            raise ConfigError(f"{key} has no valid host and port.") from None
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ConfigError(f"{key} is not a URL like 'http://127.0.0.1:8080'.")
        self.scheme, self.host = url.scheme, url.hostname
        self.authority = url.netloc.rpartition("@")[2]
        self.prefix = quote(url.path.rstrip("/"), safe=_WRITTEN_AS_IS)
        self.query = quote(url.query, safe=_WRITTEN_AS_IS)
        self.headers = {"Host": self.authority}
        if url.username or url.password:
            pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
            self.headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"


class Message(NamedTuple):
    endpoint: Endpoint
    method: str
    target: str
    headers: Mapping[str, str]
    body: bytes | None = None

    @property
    def url(self) -> str:
        return f"{self.endpoint.scheme}://{self.endpoint.authority}{self.target}"


def prepare(
    request: Request,
    endpoint: Endpoint,
    lookup: Lookup,
    shared: Mapping[str, object],
    location: str | None = None,
) -> Message:
    """Fill in a request. `shared` are the default headers, and `location` replaces the path."""
    body, kind = encode_body(
        templates.fill(request.json, lookup),
        templates.fill(request.form, lookup),
        {
            name: Upload(*(templates.fill_text(text, lookup) for text in _parts(file)))
            for name, file in request.files.items()
        },
        None if request.body is None else templates.fill_text(request.body, lookup),
    )
    headers = {
        name: _header(name, templates.as_text(value), lookup)
        for name, value in merged(shared, request.headers).items()
    }
    if location is None:
        target = target_at(endpoint, _target("/" + request.path.removeprefix("/"), lookup))
    else:
        target = quote(location, safe=_WRITTEN_AS_IS)
    return Message(endpoint, request.method, target, merged(endpoint.headers | kind, headers), body)


def target_at(endpoint: Endpoint, path: str) -> str:
    """Put a path between the prefix and the query of a `base_url`."""
    target = endpoint.prefix + quote(path, safe=_WRITTEN_AS_IS)
    if endpoint.query:
        target += ("&" if "?" in target else "?") + endpoint.query
    return target


def merged(defaults: Mapping[str, object], own: Mapping[str, object]) -> dict[str, str]:
    """Return `own` headers, and those of `defaults` that they do not replace."""
    given = {name.lower() for name in own}
    kept = {name: value for name, value in defaults.items() if name.lower() not in given}
    return {name: templates.as_text(value) for name, value in {**kept, **own}.items()}


def encode_body(
    data: object, form: object, files: Mapping[str, Upload], raw: str | bytes | None
) -> tuple[bytes | None, dict[str, str]]:
    """Return whichever body is given, with its Content-Type header."""
    if data is not None:
        return json.dumps(data).encode(), {"Content-Type": "application/json"}
    if raw is not None:
        body = raw if isinstance(raw, bytes) else _utf8(raw)
        return body, {"Content-Type": "text/plain; charset=utf-8"}
    fields = [
        (name, _utf8(templates.as_text(item)))
        for name, value in (form.items() if isinstance(form, Mapping) else ())
        for item in (value if isinstance(value, list) else [value])
    ]
    if files:
        from urllib3 import encode_multipart_formdata

        if any(_NOT_IN_A_HEADER.search(file.type) for file in files.values()):
            raise Unsendable("a file's type", "a header")
        uploads = ((name, (f.filename, _utf8(f.content), f.type)) for name, f in files.items())
        body, kind = encode_multipart_formdata([*fields, *uploads])
        return body, {"Content-Type": kind}
    if form is not None:
        return urlencode(fields).encode(), {"Content-Type": "application/x-www-form-urlencoded"}
    return None, {}


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _parts(file: Upload | str) -> tuple[str, str, str]:
    assert isinstance(file, Upload)
    return file.content, file.filename, file.type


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
