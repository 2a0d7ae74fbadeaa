"""An HTTP client that reports exactly what one request met.

It never retries, follows a redirect, reuses a connection or reads proxy variables: each of those
would hide the very failures that we look for, or send a request where the user did not aim it.
"""

import errno
import math
import os
import re
import socket
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..core.errors import ConfigError, HarnessError
from .response import MAX_BODY, MAX_JSON_DEPTH, Headers, NoResponse, Response
from .sockets import Address, Route, is_ours, resolve, time_left

if TYPE_CHECKING:
    from ssl import SSLContext

__all__ = ["MAX_BODY", "MAX_JSON_DEPTH", "Headers", "HttpClient", "NoResponse", "Response"]

_TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_TARGET = re.compile(r"/[!-~]*|\*")
_NOT_IN_A_HEADER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_DEFAULT_HEADERS = {"User-Agent": "ordeal", "Accept": "*/*", "Connection": "close"}


class HttpClient:
    """Sends requests, each on a connection of its own. Threads may share one client.

    Args:
        ca_file: PEM certificates to trust for HTTPS, in place of the system's.
    """

    def __init__(self, *, ca_file: str | None = None) -> None:
        self._tls = None if ca_file is None else _tls_context(ca_file)
        self._routes: dict[Address, list[Route]] = {}

    def send(
        self,
        method: str,
        scheme: str,
        host: str,
        port: int,
        target: str,
        *,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout: float,
        server_name: str | None = None,
    ) -> Response | NoResponse:
        """Send one request. All that the service can do is returned, never raised.

        Args:
            target: The path and query, already percent-encoded. It is sent as it is.
            timeout: Seconds for all of it, from connecting to the last byte of the body.
            server_name: For HTTPS, the name that the certificate must hold, if not `host`.

        Raises:
            ConfigError: The request cannot be written as HTTP.
            HarnessError: We could not ask: no descriptors, an unknown host, an untrusted peer.
        """
        _check(method, scheme, target, timeout)
        fields = _fields(headers, body)
        name = (server_name or host if scheme == "https" else host).strip("[]")
        try:
            from .exchange import exchange  # It imports urllib3, which is slow to load.

            if scheme == "https" and not self._tls:
                self._tls = _tls_context(None)
            if not (routes := self._routes.get((host, port))):
                # The system's resolver takes no deadline, so it is asked only once.
                routes = self._routes[host, port] = resolve(host, port)
            deadline = time.monotonic() + timeout
            sock = _connect(routes, deadline)
            if isinstance(sock, NoResponse):
                return sock
            with sock:
                tls = self._tls if scheme == "https" else None
                return exchange(sock, tls, (name, port), method, target, fields, body, deadline)
        except OSError as error:
            why = error.strerror or type(error).__name__
            raise HarnessError(f"This machine cannot send a request to {host}: {why}.") from None


def _check(method: str, scheme: str, target: str, timeout: float) -> None:
    if scheme not in ("http", "https"):
        raise ConfigError(f"The scheme {scheme!r} is not supported: expected http or https.")
    if not _TOKEN.fullmatch(method):
        raise ConfigError(f"{method!r} is not an HTTP method.")
    if not _TARGET.fullmatch(target):
        raise ConfigError(
            "A request's path must start with '/', with spaces, control characters and "
            "characters outside ASCII percent-encoded."
        )
    if not 0 < timeout < math.inf:
        raise ConfigError(f"A request's timeout is {timeout!r}: expected seconds, above 0.")


def _fields(headers: Mapping[str, str], body: bytes | None) -> dict[str, str]:
    """Return the header fields to send. urllib3's own refusals would quote their values."""
    given = {name.lower() for name in headers}
    fields = {name: value for name, value in _DEFAULT_HEADERS.items() if name.lower() not in given}
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name):
            # Only the start is shown: a common slip is to put the whole line in the name.
            start = match[0] if (match := _TOKEN.match(name)) else ""
            raise ConfigError(f"The header name that starts {start!r} is not valid in HTTP.")
        if _NOT_IN_A_HEADER.search(value):
            raise ConfigError(f"The header {name} holds a line break or a control character.")
        if name.lower() == "content-length" and value.strip() != str(len(body or b"")):
            raise ConfigError(f"The header {name} does not match the body. Leave it out.")
        # http.client writes Latin-1, so this puts UTF-8 on the wire.
        fields[name] = value.encode().decode("latin-1")
    return fields


def _connect(routes: list[Route], deadline: float) -> socket.socket | NoResponse:
    errors: list[OSError] = []
    for family, place in routes:
        sock = None
        try:
            sock = socket.socket(family)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(time_left(deadline))
            sock.connect(place)
        except BaseException as error:
            if sock:
                sock.close()
            if not isinstance(error, OSError):
                raise
            errors.append(error)
        else:
            return sock
    # The first address speaks for the host: a later one may only show that IPv6 is off here.
    first = errors[0]
    if any(map(is_ours, errors)) or first.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
        raise next(filter(is_ours, errors), first)
    if isinstance(first, TimeoutError):
        return NoResponse("timeout", "no connection by the deadline")
    if isinstance(first, ConnectionResetError):
        return NoResponse("closed", "the connection was reset before any answer")
    return NoResponse("refused", os.strerror(first.errno or errno.ECONNREFUSED).lower())


def _tls_context(ca_file: str | None) -> "SSLContext":
    import ssl

    # Not create_default_context(): from Python 3.13 it refuses most home-made authorities.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if ca_file is None:
        context.load_default_certs()
        return context
    try:
        context.load_verify_locations(ca_file)
    except ssl.SSLError:
        raise ConfigError(f"{ca_file}: holds no certificate in PEM form.") from None
    except OSError as error:
        raise ConfigError(f"{ca_file}: cannot be read: {error.strerror}.") from None
    return context
