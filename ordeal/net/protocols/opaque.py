"""Connections that we cannot read. A call is a turn: what the caller says until it is answered."""

import re
from collections.abc import Iterator
from typing import ClassVar

from .dialect import Conversation, Dialect, Meaning, Protocol

_CALL = Meaning("call")
_LOGIN = re.compile(
    rb"(?i)(auth|authenticate|log[io]n|hello|helo|ehlo|user|pass|starttls)\b|AMQP\0"
)
_FAREWELL = re.compile(rb"(?i)(quit|bye|exit|logout)\s*$")
_WORD_WITH_A_DIGIT = re.compile(rb"[A-Za-z]*\d[\w-]*")
_VERB = re.compile(rb"[A-Za-z_]{3,24}(?=\s)")
_MAX_SHAPES = 4096

_HANDSHAKE, _CHANGE_CIPHER, _DATA = 22, 20, 23
# TLS 1.3 disguises an alert, such as its goodbye, as data of this length.
_ALERT_SIZE = 19


class Habits:
    """What a link's earlier connections have shown of its handshake.

    A turn is part of the handshake if turns of its shape have always led on to another, and have
    never come twice on one connection.
    """

    def __init__(self) -> None:
        self._handshake: dict[bytes, bool] = {}

    def is_handshake(self, shape: bytes) -> bool:
        return self._handshake.get(shape, False)

    def led_on(self, shape: bytes) -> None:
        if len(self._handshake) < _MAX_SHAPES:
            self._handshake.setdefault(shape, True)

    def is_work(self, shape: bytes) -> None:
        if len(self._handshake) < _MAX_SHAPES or shape in self._handshake:
            self._handshake[shape] = False


class Opaque(Dialect):
    protocol: ClassVar[Protocol] = "opaque"
    _GOODBYE_SIZE = 5  # An unanswered last turn of at most this many bytes only says goodbye.

    def __init__(self, talk: Conversation, habits: Habits) -> None:
        super().__init__(talk)
        self._habits = habits
        self._shapes: list[bytes] = []  # Of this connection's first turns.
        self._opening = True
        self._logging_in = True

    def requests(self) -> Iterator[None]:
        stream = self.talk.caller
        while True:
            start = stream.offset
            if (data := stream.rest()) and not self.talk.waiting:
                self._logging_in = self._logging_in and bool(_LOGIN.match(data))
                if self._logging_in or _FAREWELL.match(data):
                    self.ask(start, None)
                else:
                    self._turn(start, data)
            yield

    def replies(self) -> Iterator[None]:
        stream = self.talk.upstream
        while True:
            start = stream.offset
            if stream.rest():
                self._reply(start)
            yield

    def caller_left(self) -> None:
        shapes, talk = self._shapes, self.talk
        if talk.waiting:
            if talk.caller.offset - talk.waiting[0].start > self._GOODBYE_SIZE:
                return  # It gave up, so its last answered turn was not meant to be the last.
            shapes = shapes[:-1]
        if shapes:
            self._habits.is_work(shapes[-1])

    def _turn(self, start: int, data: bytes) -> None:
        if len(self._shapes) < 16:
            shape = self._shape(data)
            if self._shapes:
                self._habits.led_on(self._shapes[-1])
            if shape in self._shapes:
                self._habits.is_work(shape)
            self._shapes.append(shape)
            self._opening = self._opening and self._habits.is_handshake(shape)
        else:
            self._opening = False
        # It stays a call even so: what was learnt must not change how calls are counted.
        self.ask(start, _CALL, decisive=not self._opening)

    def _shape(self, data: bytes) -> bytes:
        verb = _VERB.match(data)
        return verb[0] if verb else _WORD_WITH_A_DIGIT.sub(b"?", data[:96])[:24]

    def _reply(self, start: int) -> None:
        waiting = self.talk.waiting
        while waiting and waiting[0].start < self.talk.delivered:
            self.answer(start)


class Tls(Opaque):
    """Only the records' types and lengths can be seen, which is enough to pass TLS's handshake."""

    protocol = "tls"
    _GOODBYE_SIZE = 70

    def requests(self) -> Iterator[None]:
        stream, finished, previous = self.talk.caller, False, 0
        while True:
            start = stream.offset
            header = yield from stream.take(5)
            kind, size = header[0], int.from_bytes(header[3:])
            stream.at += size
            if kind == _HANDSHAKE and previous == _CHANGE_CIPHER and size < 100:
                finished = True  # TLS 1.2's Finished. A second hello of TLS 1.3 is longer.
            elif kind == _DATA and not finished:
                # TLS 1.3's Finished. The session tickets that answer it look like a reply.
                finished, self.talk.pause_at = True, stream.offset
            elif kind == _DATA and size != _ALERT_SIZE and not self.talk.waiting:
                self._turn(start, header)
            previous = kind

    def replies(self) -> Iterator[None]:
        stream = self.talk.upstream
        while True:
            start = stream.offset
            header = yield from stream.take(5)
            stream.at += int.from_bytes(header[3:])
            if header[0] == _DATA:
                self._reply(start)

    def _shape(self, data: bytes) -> bytes:
        return data
