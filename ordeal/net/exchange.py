"""One request and its answer, over a connected socket, by a deadline.

urllib3 speaks the protocol, but its timeouts start again with each byte. So it is handed a `_Wire`
in place of the socket, and every read and write on that has only the time that is left.
"""

import io
import re
import socket
import ssl
from contextlib import ExitStack, suppress
from http.client import HTTPException
from typing import TYPE_CHECKING, Any

from urllib3.connection import HTTPConnection
from urllib3.exceptions import DecodeError, HTTPError
from urllib3.response import HTTPResponse

from ..core.errors import ConfigError, HarnessError
from .response import MAX_BODY, Headers, NoResponse, Response
from .sockets import Address, is_ours, time_left

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_CHUNK = 1 << 16
_MAX_HEAD = 1 << 18
# Framing and padding can go on for ever without adding a byte to the body.
_MAX_WIRE = 4 * MAX_BODY
_END_OF_HEAD = re.compile(rb"\n\r?\n")
# http.client skips only 100, and would take "103 Early Hints" for the answer.
_INTERIM = re.compile(rb"HTTP/1\.[01] 1(?!01)\d\d\b")


class _Malformed(Exception):
    """The answer is not HTTP. The message is ours, and quotes none of it."""


class _Reader(io.BufferedReader):
    def read(self, size: int | None = None, /) -> bytes:
        # Before 2.8, urllib3 takes a chunk size of -1 to mean all that will ever come.
        if size is not None and size < 0:
            raise _Malformed("a chunk of the answer has a negative size")
        return super().read(size)


class _Wire(io.RawIOBase):
    """Stands in for a socket, and remembers how the real one ended."""

    def __init__(self, sock: socket.socket, deadline: float) -> None:
        self.sock = sock
        self.received = 0
        self.ended = False
        self.error: OSError | None = None
        self._deadline = deadline
        self._request: list[bytes] = []
        self._ahead = bytearray()

    def secure(self, tls: ssl.SSLContext, name: str) -> socket.socket:
        # Wrapping a socket that was already reset can leak it; the handshake would fail anyway.
        try:
            self.sock.getpeername()
        except OSError:
            raise ConnectionResetError from None
        self.sock.settimeout(time_left(self._deadline))
        self.sock = tls.wrap_socket(self.sock, server_hostname=name)
        return self.sock

    def sendall(self, data: bytes) -> None:
        self._request.append(data)

    def transmit(self) -> None:
        """Send the request in one piece, and wait for the whole head of the final answer."""
        unsent = memoryview(b"".join(self._request))
        # A service may refuse a request and hang up without reading it all. That is an answer.
        with suppress(ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError):
            while unsent:
                self.sock.settimeout(time_left(self._deadline))
                unsent = unsent[self.sock.send(unsent) :]
        head, searched = self._ahead, 0
        while True:
            if not b"HTTP/".startswith(head[:5]):
                raise _Malformed("the answer is not HTTP")
            if end := _END_OF_HEAD.search(head, searched):
                if not _INTERIM.match(head):
                    return
                del head[: end.end()]
                searched = 0
            elif len(head) > _MAX_HEAD:
                raise _Malformed(f"the headers are longer than {_MAX_HEAD >> 10} KiB")
            else:
                searched = max(len(head) - 2, 0)
                head += self._receive(_CHUNK)
                if self.ended:  # http.client would take half a head for a whole, empty answer.
                    raise EOFError

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._ahead[: len(view)] or self._receive(min(len(view), _CHUNK))
        del self._ahead[: len(data)]
        view[: len(data)] = data
        return len(data)

    def readable(self) -> bool:
        return True

    def makefile(self, mode: str) -> io.BufferedReader:
        return _Reader(self)

    def settimeout(self, timeout: object) -> None:
        """Only the deadline counts."""

    def close(self) -> None:
        """http.client closes its socket before it reads the body. Ours is closed by its owner."""

    def _receive(self, size: int) -> bytes:
        if self.received > _MAX_WIRE:
            raise _Malformed(f"the answer's framing is longer than {_MAX_WIRE >> 20} MiB")
        try:
            self.sock.settimeout(time_left(self._deadline))
            data = self.sock.recv(size)
        except OSError as error:
            self.error = error  # urllib3 is about to wrap it, in a way that varies.
            raise
        self.received += len(data)
        self.ended = not data
        return data


class _Connection(HTTPConnection):
    """Keeps the target from urllib3, which would write it, query and all, to its log."""

    target = "/"

    def putrequest(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        super().putrequest(method, self.target, *args, **kwargs)


def exchange(
    sock: socket.socket,
    tls: ssl.SSLContext | None,
    server: Address,
    method: str,
    target: str,
    fields: dict[str, str],
    body: bytes | None,
    deadline: float,
) -> Response | NoResponse:
    """Send a checked request and read its answer. An `OSError` is a failure of this machine."""
    wire = _Wire(sock, deadline)
    try:
        connection = _Connection(*server)
        connection.target, connection.sock = target, wire
        connection.default_port = 443 if tls else 80  # type: ignore[misc]
        connection.request(method, "/", body, fields, preload_content=False)
    except (ValueError, HTTPException):
        raise ConfigError(f"A request to {server[0]!r} cannot be written as HTTP.") from None
    try:
        with ExitStack() as cleanup:
            if tls:
                cleanup.enter_context(wire.secure(tls, server[0]))
            wire.transmit()
            answer = cleanup.enter_context(connection.getresponse())
            lines = tuple(answer.headers.iteritems())
            return Response(answer.status, Headers(lines), *_read_body(answer, deadline), lines)
    except ssl.SSLCertVerificationError as error:
        raise HarnessError(
            f"The certificate of {server[0]} is not trusted: {error.verify_message.rstrip('.')}. "
            "If a private authority signed it, name that authority's PEM file as ca_file."
        ) from None
    except (OSError, EOFError, ValueError, HTTPException, HTTPError, _Malformed) as error:
        return _explain(wire.error or error, wire)


def _read_body(answer: HTTPResponse, deadline: float) -> tuple[bytes, bool]:
    """Return the decoded body, and whether it was cut at the cap."""
    content = io.BytesIO()
    # A 204 or 304 has no body even if it says "chunked", for which urllib3 would wait.
    for piece in answer.stream(_CHUNK) if answer.status not in (204, 304) else ():
        room = MAX_BODY - content.tell()
        content.write(piece[:room])
        if len(piece) > room:
            return content.getvalue(), True
        time_left(deadline)  # Inflating takes time without touching the wire.
    return content.getvalue(), False


def _explain(error: Exception, wire: _Wire) -> NoResponse:
    begun = bool(wire.received)
    when = "part-way through the answer" if begun else "before any answer"
    match error:
        case TimeoutError():
            return NoResponse("timeout", f"the deadline passed {when}", begun)
        case _Malformed():
            return NoResponse("malformed", str(error))
        case DecodeError():
            return NoResponse("malformed", "the body does not match its Content-Encoding")
        case ssl.SSLEOFError() | ssl.SSLZeroReturnError() | ssl.SSLSyscallError():
            return NoResponse("closed", f"the connection was closed {when}", begun)
        case ssl.SSLError():
            why = (error.reason or "unknown error").lower().replace("_", " ")
            if why.endswith("certificate required"):
                raise HarnessError(
                    "The service wants a client certificate; we have none."
                ) from None
            return NoResponse("malformed", f"TLS failed: {why}")
        case OSError() if is_ours(error):
            raise error
        case OSError():
            return NoResponse("closed", f"the connection was reset {when}", begun)
    if wire.ended:
        return NoResponse("closed", f"the connection was closed {when}", begun)
    return NoResponse("malformed", "the answer's status line, headers or framing are not valid")
