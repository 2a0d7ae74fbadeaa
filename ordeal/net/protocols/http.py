"""HTTP/1: a call is a request, named by its method and path."""

import re
from collections.abc import Generator, Iterator
from functools import lru_cache

from .dialect import MAX_TEXT, Dialect, Meaning, Stream, Switch
from .names import pattern_of

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_REQUEST_LINE = re.compile(rb"\s*([A-Z-]+) (?:\w+://[^/\s]*)?([^?#;\s]*)\S* HTTP/1\.[01]\r?\n")
_STATUS_LINE = re.compile(rb"\s*HTTP/1\.[01] (\d{3})")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*(\d+)")
_CHUNKED = re.compile(rb"\ntransfer-encoding:[^\n]*chunked")
_LOGIN = re.compile(r"/(log-?in|sign-?in|auth|authenticate|token)/?$")
_READS = {"GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "PROPFIND"}


class Http(Dialect):
    protocol = "http"

    def requests(self) -> Iterator[None]:
        stream = self.talk.caller
        while True:
            start = stream.offset
            head = yield from _head(stream)
            if not (line := _REQUEST_LINE.match(head)):
                stream.at -= len(head)
                raise ValueError("not a request")
            method, meaning, decisive = _meaning(line[1], line[2][:2048])
            self.ask(start, meaning, decisive=decisive, kind=method)
            yield from _body(stream, head)

    def replies(self) -> Iterator[None]:
        stream = self.talk.upstream
        while True:
            start = stream.offset
            while stream.left < len(b"HTTP/1.1 200"):
                yield
            if not (line := _STATUS_LINE.match(stream.data, stream.at)):
                raise ValueError("not a response")
            status = int(line[1])
            interim = status < 200 and status != 101
            request = None if interim else self.answer(start)
            head = yield from _head(stream)
            method = request.kind if request else ""
            if status == 101 or (method == "CONNECT" and status < 300):
                raise Switch("opaque")
            if interim or status in (204, 304) or method == "HEAD":
                continue
            if not (yield from _body(stream, head)):
                stream.at += 1 << 62  # This body ends with the connection.


@lru_cache(maxsize=1024)
def _meaning(verb: bytes, target: bytes) -> tuple[str, Meaning | None, bool]:
    method, path = verb.decode(), pattern_of(target.decode("latin-1")) or "/"
    if method == "CONNECT":
        return method, None, False
    meaning = Meaning(f"{method} {path}", method not in _READS, (path,))
    return method, meaning, not _LOGIN.search(path)


def _head(stream: Stream) -> Generator[None, None, bytes]:
    while not (end := _END_OF_HEAD.search(stream.data, stream.at)):
        if stream.left > MAX_TEXT:
            raise ValueError("a head with no end")
        yield
    head, stream.at = stream.data[stream.at : end.end()], end.end()
    return head


def _body(stream: Stream, head: bytes) -> Generator[None, None, bool]:
    """Pass a body. Return False if the head declares none."""
    head = head.lower()
    if _CHUNKED.search(head):
        while size := int((yield from stream.line()).partition(b";")[0], 16):
            if size < 0:
                raise ValueError("a negative length")
            stream.at += size
            yield from stream.line()
        while (yield from stream.line()):
            pass  # Trailers.
        return True
    if length := _LENGTH.search(head):
        stream.at += int(length[1])
    return bool(length)
