"""MySQL and MariaDB: a call is a query, or one run of a prepared statement."""

import re
from collections.abc import Iterator

from .dialect import Conversation, Dialect, Switch
from .sql import Session

_COMPRESSED, _TLS, _ZSTD, _ATTRIBUTES = 1 << 5, 1 << 11, 1 << 26, 1 << 27
_QUERY, _PREPARE, _EXECUTE, _BULK_EXECUTE, _CLOSE, _RESET = 3, 22, 23, 250, 25, 31
_UNANSWERED = (1, 24, _CLOSE)
# MariaDB's name for the statement that was prepared last, whose id may not be known yet.
_LATEST = b"\xff\xff\xff\xff"
_VERB = re.compile(rb"(?i)(select|insert|update|delete|replace|call|commit|rollback|set|with)\b")


class MySql(Dialect):
    protocol = "mysql"

    def __init__(self, talk: Conversation) -> None:
        super().__init__(talk)
        self._offered = 0
        self._statements: dict[bytes, str] = {}
        self._reply_is_next = False

    def requests(self) -> Iterator[None]:
        stream, session = self.talk.caller, Session(mysql=True)
        header = yield from stream.take(4)
        login = yield from stream.take(int.from_bytes(header[:3], "little"))
        agreed = int.from_bytes(login[:4], "little") & self._offered
        if agreed & (_TLS | _COMPRESSED | _ZSTD):
            raise Switch("tls" if agreed & _TLS else "opaque")
        while True:
            start, previous = stream.offset, header[3]
            header = yield from stream.take(4)
            size = int.from_bytes(header[:3], "little")
            if header[3] or previous == 255 or not size:
                stream.at += size  # More of a login, a long command or a file.
                continue
            packet = yield from stream.take(size)
            command, body = packet[0], packet[1:]
            meaning, decisive, prepared = None, False, ""
            if command == _QUERY:
                text = _past_attributes(body) if agreed & _ATTRIBUTES else body
                meaning, decisive = session.run_text(text)
            elif command == _PREPARE:
                prepared = self._statements[_LATEST] = session.label(body)
            elif command in (_EXECUTE, _BULK_EXECUTE):
                meaning, decisive = session.run(self._statements.get(body[:4], "EXECUTE ?"))
            elif command == _CLOSE:
                self._statements.pop(body[:4], None)
            elif command == _RESET:
                session = Session(mysql=True)
            if command not in _UNANSWERED:
                self._reply_is_next = self._reply_is_next or not self.talk.waiting
                self.ask(start, meaning, decisive=decisive, kind=prepared)

    def replies(self) -> Iterator[None]:
        stream = self.talk.upstream
        header = yield from stream.take(4)
        greeting = yield from stream.take(int.from_bytes(header[:3], "little"))
        flags = greeting[greeting.index(b"\0") + 14 :]
        self._offered = int.from_bytes(flags[:2] + flags[5:7], "little")
        previous = 0
        while True:
            while len(stream.data) - stream.at < 4:
                yield
            header = stream.data[stream.at : stream.at + 4]
            size = int.from_bytes(header[:3], "little")
            # Packets are numbered from 1 in each reply, and from 0 again after 255.
            request = None
            if self._reply_is_next or (header[3] == 1 and previous != 0):
                request, self._reply_is_next = self.answer(stream.offset), False
            previous = header[3]
            stream.at += 4
            if request and request.kind:
                packet = yield from stream.take(size)
                if packet[0] == 0:
                    self._statements[packet[1:5]] = request.kind
            else:
                stream.at += size


def _past_attributes(body: bytes) -> bytes:
    if body.startswith(b"\0"):
        return body[2:]
    return body[verb.start() :] if (verb := _VERB.search(body)) else b"EXECUTE ?"
