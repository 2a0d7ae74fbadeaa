"""PostgreSQL: a call is a simple query, or one run of a prepared statement."""

from collections.abc import Iterator

from .dialect import Conversation, Dialect, Switch
from .sql import Session

_WANTS_TLS, _WANTS_GSS = 80877103, 80877104
# Messages that may come at any time, or that ask for the rest of a call: no reply starts with one.
_ASIDES = b"NAS13tG"
_ENDS_A_RUN = b"CIs"


class Postgres(Dialect):
    protocol = "postgresql"

    def __init__(self, talk: Conversation) -> None:
        super().__init__(talk)
        self._asked_to_encrypt = False

    def requests(self) -> Iterator[None]:
        stream = self.talk.caller
        while True:
            while stream.left < 1:
                yield
            if stream.data[stream.at] == 0x16:
                raise Switch("tls")
            size = int.from_bytes((yield from stream.take(4)))
            code = int.from_bytes((yield from stream.take(size - 4))[:4])
            if code not in (_WANTS_TLS, _WANTS_GSS):
                break
            self._asked_to_encrypt = True
        self.ask(0, None, kind="sync")  # The login ends with ReadyForQuery too.
        yield from self._messages()

    def _messages(self) -> Iterator[None]:
        stream, session = self.talk.caller, Session(mysql=False)
        statements: dict[bytes, str] = {}
        portals: dict[bytes, str] = {}
        # Parse takes locks and may take the snapshot, so a call starts with the Parse sent with it.
        start, bound = stream.offset, None
        while True:
            header = yield from stream.take(5)
            kind, size = header[:1], int.from_bytes(header[1:]) - 4
            if kind not in b"QPBEC":
                if size < 0:
                    raise ValueError("a negative length")
                stream.at += size
                if kind in b"SF":
                    self.ask(start, None, kind="sync")
                if kind != b"D":
                    start, bound = stream.offset, None
                continue
            first, _, rest = (yield from stream.take(size)).partition(b"\0")
            second = rest.partition(b"\0")[0]
            if kind == b"Q":
                meaning, decisive = session.run_text(first)
                self.ask(start, meaning, decisive=decisive, kind="sync")
            elif kind == b"P":
                statements[first] = session.label(second)
            elif kind == b"C":
                (statements if first[:1] == b"S" else portals).pop(first[1:], None)
            elif kind == b"B" or bound != first:
                if kind == b"B":
                    portals[first], bound = statements.get(second, "EXECUTE ?"), first
                meaning, decisive = session.run(portals.get(first, "EXECUTE ?"))
                self.ask(start, meaning, decisive=decisive, kind="run")
            if kind in b"QE":
                start, bound = stream.offset, None

    def replies(self) -> Iterator[None]:
        stream, waiting = self.talk.upstream, self.talk.waiting
        current = None  # The request whose reply is under way.
        while True:
            while stream.left < 1:
                yield
            if self._asked_to_encrypt:
                self._asked_to_encrypt = False
                if (choice := (yield from stream.take(1))) != b"N":
                    raise Switch("tls" if choice == b"S" else "opaque")
                continue
            while len(stream.data) - stream.at < 5:
                yield
            data, at = stream.data, stream.at
            kind = data[at]
            if current is None and kind not in _ASIDES:
                current = self.answer(stream.offset)
            if kind == ord("Z"):
                # After an error the server skips every call up to the next Sync.
                while current and current.kind != "sync":
                    current = self.answer(stream.offset)
                current = None
            elif kind in _ENDS_A_RUN and current and current.kind == "run":
                current = None
            elif kind == ord("G") and [each.kind for each in waiting][-2:] == ["run", "sync"]:
                waiting.pop()  # The server ignores a Sync during COPY.
            stream.at = at + 1 + int.from_bytes(data[at + 1 : at + 5])
