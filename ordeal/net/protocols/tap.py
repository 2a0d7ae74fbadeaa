"""Listens to one connection: tells its protocol from its first bytes, and runs that reader."""

import re
from collections.abc import Callable, Iterator

from .dialect import Conversation, Dialect, Protocol, Request, Switch
from .http import Http
from .mysql import MySql
from .opaque import Habits, Opaque, Tls
from .postgres import Postgres
from .redis import Redis

_READERS: dict[Protocol, Callable[[Conversation], Dialect]] = {
    reader.protocol: reader for reader in (Postgres, MySql, Redis, Http)
}
_OPENINGS: dict[Protocol, re.Pattern[bytes]] = {
    "http": re.compile(rb"[A-Z-]{3,20} \S+ HTTP/1\.[01]\r?\n"),
    "postgresql": re.compile(rb"\0\0..(\0\x03\0.|\x04\xd2\x16[\x2e-\x30])", re.DOTALL),
    "redis": re.compile(rb"\*\d+\r\n\$"),
    "tls": re.compile(rb"\x16\x03[\0-\x04]..\x01", re.DOTALL),
}
_UNFINISHED_OPENING = re.compile(
    rb"[A-Z]{3,7} /\S{0,65536}( [HTP/1.0]{0,8}\r?)?"
    rb"|\0(\0.{0,2}|\0..(\0\x03?\0?|\x04\xd2?\x16?))?|\*\d*\r?\n?|\x16(\x03.{0,3})?",
    re.DOTALL,
)
_METHODS = (b"GET ", b"HEAD ", b"POST ", b"PUT ", b"PATCH ", b"DELETE ", b"OPTIONS ")
_MYSQL_GREETING = re.compile(rb".[\0\x01]\0\0\x0a\d", re.DOTALL)


class Tap:
    """Is given a copy of each direction's bytes, and says where calls and replies start."""

    def __init__(self, habits: Habits, named: Callable[[Protocol], None]) -> None:
        self.talk = Conversation()
        self._habits = habits
        self._named = named
        self._dialect: Dialect | None = None
        self._requests: Iterator[None] = iter(())
        self._replies: Iterator[None] = iter(())

    def from_caller(self, data: bytes) -> list[Request]:
        """Return the calls that these bytes let us name. None of them could have run before."""
        talk = self.talk
        talk.caller.feed(data)
        if self._dialect:
            self._run(self._requests)
        else:
            opening = talk.caller.data
            found = [name for name, pattern in _OPENINGS.items() if pattern.match(opening)]
            unfinished = any(method.startswith(opening) for method in _METHODS)
            if found or not (unfinished or _UNFINISHED_OPENING.fullmatch(opening)):
                self._switch(found[0] if found else "opaque")
        asked, talk.asked = talk.asked, []
        return asked

    def from_upstream(self, data: bytes, delivered: int) -> list[tuple[Request, int]]:
        """Return the requests whose replies start in these bytes, each with that offset."""
        talk = self.talk
        talk.delivered = delivered
        talk.upstream.feed(data)
        if self._dialect:
            self._run(self._replies)
        else:
            greeting = not talk.caller.data and _MYSQL_GREETING.match(data)
            self._switch("mysql" if greeting else "opaque")
        talk.asked.clear()  # Named only now that it has been answered: too late to hold.
        answered, talk.answered = talk.answered, []
        return answered

    def caller_left(self) -> None:
        if self._dialect:
            self._dialect.caller_left()

    def _run(self, reader: Iterator[None]) -> None:
        try:
            next(reader)
        except Switch as switch:
            self._switch(switch.protocol)
        except (ValueError, IndexError):
            self._switch("opaque")

    def _switch(self, protocol: Protocol) -> None:
        if protocol in _READERS:
            self._dialect = dialect = _READERS[protocol](self.talk)
        else:
            self._dialect = dialect = (Tls if protocol == "tls" else Opaque)(
                self.talk, self._habits
            )
        self._named(protocol)
        self._requests, self._replies = dialect.requests(), dialect.replies()
        self._run(self._requests)
        if self._dialect is dialect:
            self._run(self._replies)
