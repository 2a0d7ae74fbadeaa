"""What the readers of all protocols share."""

from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

Protocol = Literal["postgresql", "mysql", "redis", "http", "tls", "opaque"]

# Bytes of one statement, line or head that are read to name it.
MAX_TEXT = 1 << 20


class Meaning(NamedTuple):
    label: str
    writes: bool | None = None
    subjects: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class Request:
    """Something that the upstream will answer.

    Attributes:
        start: Its offset in the caller's stream.
        meaning: None for a handshake or a driver's set-up, which are not calls.
        decisive: Its reply tells the caller the outcome. A step of a transaction's does not.
        kind: Whatever its reader must remember until the reply.
    """

    start: int
    meaning: Meaning | None
    decisive: bool
    kind: str = ""


class Switch(Exception):
    """The rest of the connection is in another protocol."""

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol


class Stream:
    """One direction of a connection. Moving `at` past the end skips bytes that are yet to come."""

    __slots__ = ("at", "base", "data")

    def __init__(self) -> None:
        self.data = b""
        self.base = 0  # The offset of data[0] in the whole stream.
        self.at = 0

    @property
    def offset(self) -> int:
        return self.base + self.at

    @property
    def left(self) -> int:
        return len(self.data) - self.at

    def feed(self, data: bytes) -> None:
        used = min(self.at, len(self.data))
        self.data = self.data[used:] + data
        self.base += used
        self.at -= used

    def rest(self) -> bytes:
        data, self.at = self.data[self.at :], max(self.at, len(self.data))
        return data

    def take(self, size: int) -> Generator[None, None, bytes]:
        """Wait for `size` bytes and pass them. Return at most the first `MAX_TEXT`."""
        kept = min(size, MAX_TEXT)
        if size < 0:
            raise ValueError("a negative length")
        while len(self.data) - self.at < kept:
            yield
        self.at += size
        return self.data[self.at - size : self.at - size + kept]

    def line(self) -> Generator[None, None, bytes]:
        while (end := self.data.find(b"\n", self.at)) < 0:
            if self.left > MAX_TEXT:
                raise ValueError("a line with no end")
            yield
        line, self.at = self.data[self.at : end], end + 1
        return line.rstrip(b"\r")


@dataclass(slots=True, eq=False)
class Conversation:
    """The state of one connection that outlives a change of protocol.

    Attributes:
        waiting: Requests whose replies are due, oldest first.
        asked, answered: What was found in the latest bytes. A reply comes with its offset.
        delivered: How much of the caller's stream the upstream has been given.
        pause_at: An offset in the caller's stream at which to let the upstream finish speaking.
    """

    caller: Stream = field(default_factory=Stream)
    upstream: Stream = field(default_factory=Stream)
    waiting: deque[Request] = field(default_factory=deque)
    asked: list[Request] = field(default_factory=list)
    answered: list[tuple[Request, int]] = field(default_factory=list)
    delivered: int = 0
    pause_at: int | None = None


class Dialect:
    """Reads one protocol. Each generator yields when it needs more bytes.

    They raise `Switch` to hand over, and `ValueError` or `IndexError` at bytes that make no sense.
    """

    protocol: ClassVar[Protocol]

    def __init__(self, talk: Conversation) -> None:
        self.talk = talk

    def requests(self) -> Iterator[None]:
        raise NotImplementedError

    def replies(self) -> Iterator[None]:
        raise NotImplementedError

    def caller_left(self) -> None:
        """The caller has ended the connection of its own accord."""

    def ask(
        self, start: int, meaning: Meaning | None, *, decisive: bool = True, kind: str = ""
    ) -> None:
        request = Request(start, meaning, decisive and meaning is not None, kind)
        self.talk.waiting.append(request)
        if meaning:
            self.talk.asked.append(request)

    def answer(self, offset: int) -> Request | None:
        """Note that the oldest request's reply starts here, and return that request."""
        if not self.talk.waiting:
            return None
        request = self.talk.waiting.popleft()
        self.talk.answered.append((request, offset))
        return request
