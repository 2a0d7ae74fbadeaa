"""One proxied connection, and what each fault does to it.

For most faults, a request is what the caller sends after connecting or after hearing from the
upstream, and its reply is what the upstream sends next. Holds and `drop_reply` go by the calls that
the tap finds. Any of them may delay bytes or end the connection, but none removes bytes from a
connection that lives on.
"""

import re
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from selectors import EVENT_READ, EVENT_WRITE, BaseSelector
from typing import Literal

from .calls import CallLog, Hold
from .protocols import Habits, Protocol, Request, Tap
from .sockets import Route, is_ours

LinkMode = Literal["error", "hang", "slow", "reset", "drop_reply"]

# Bytes read at once. We stop reading from a side once this much of its data is waiting.
_CHUNK = 1 << 16
# Seconds that we wait for a sign before deciding without one.
_GRACE = 0.25
# Seconds of silence after which we stop listening to a side whose partner we cut off.
_LINGER = 5.0
# Seconds that a TLS server gets to send its session tickets, before the first request goes to it.
_TICKETS = 0.1

_REQUEST_LINE = re.compile(rb"[A-Z-]{3,20} \S+ HTTP/1\.[01]\r?\n")
_UNFINISHED_LINE = re.compile(rb"[A-Z-]{1,20}( \S*( [HTP/1.0]{0,8}\r?)?)?")
_CONTINUE = re.compile(rb"HTTP/1\.1 100 [^\r]*\r\n(?:[^\r]+\r\n)*\r\n")
_ERROR_BODY = b'{"error": "fault injected by ordeal"}'
_ERROR_HEAD = (
    b"HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\n"
    b"Content-Length: %d\r\nConnection: close\r\n\r\n" % len(_ERROR_BODY)
)


@dataclass(slots=True, eq=False)
class Fault:
    """One spell of a fault, or of health if `mode` is None."""

    mode: LinkMode | None
    delay: float = 0.0
    affected: int = 0


@dataclass(slots=True, eq=False)
class Switchboard:
    """What the relays of one proxy share."""

    routes: Callable[[], list[Route]]
    announce: Callable[[], None]
    fail: Callable[[Exception], None]
    fault: Fault = field(default_factory=lambda: Fault(None))
    relays: dict["Relay", None] = field(default_factory=dict)  # An ordered set: oldest first.
    timers: dict["Relay", float] = field(default_factory=dict)
    holding: dict["Relay", None] = field(default_factory=dict)
    log: CallLog = field(default_factory=CallLog)
    habits: Habits = field(default_factory=Habits)
    protocol: Protocol | None = None

    def heard(self, protocol: Protocol) -> None:
        # One stray connection, such as a probe, does not make a link opaque.
        if protocol != "opaque" or not self.protocol:
            self.protocol = protocol

    def idle_time(self) -> float | None:
        """Return the seconds until some relay has work that no socket will announce."""
        return min(min(self.timers.values()) - time.monotonic(), 3600) if self.timers else None

    def wake_due(self) -> None:
        if self.timers:
            now = time.monotonic()
            for relay in [relay for relay, due in self.timers.items() if due <= now]:
                relay.advance()

    def reset_all(self) -> None:
        for relay in list(self.relays):
            relay.close(reset=True)


@dataclass(slots=True, eq=False)
class _Side:
    """One end of a relay. `unsent` came from this end and is on its way to the other."""

    sock: socket.socket | None = None
    unsent: bytearray = field(default_factory=bytearray)
    passed: int = 0  # The offset of `unsent` in all that this end has sent.
    gates: dict[Hold, int] = field(default_factory=dict)  # The offset at which each hold stops it.
    watched: int = 0
    ended: bool = False  # It will send no more.
    shut: bool = False  # We will send it no more.
    broken: bool = False  # It was reset, which the other end must see as a reset too.


class Relay:
    """Carries bytes both ways between a caller and the upstream."""

    def __init__(self, board: Switchboard, selector: BaseSelector, caller: socket.socket) -> None:
        self._board = board
        self._selector = selector
        self._caller = _Side(_tuned(caller))
        self._upstream = _Side()
        self._routes: list[Route] = []
        self._phase: Literal["new", "dialling", "open", "cut", "closed"] = "new"
        self._awaiting_reply = False
        self._unexamined = True  # The request's start has not been passed on: it may get a 503.
        self._touched: Fault | None = None
        self._since = time.monotonic()  # When the present wait began.
        self._tap = Tap(board.habits, board.heard)
        self._reply_holds: dict[Request, list[Hold]] = {}
        self._paused_since: float | None = None
        board.log.connections += 1
        self._number = board.log.connections
        board.relays[self] = None

    def advance(self) -> None:
        """Do all that the current fault allows, then wait for whatever comes next."""
        if self._phase == "closed":
            return
        self._board.timers.pop(self, None)
        caller, upstream, fault = self._caller, self._upstream, self._board.fault
        if self in self._board.holding:
            self._settle_holds()
        send_request = send_reply = True
        if fault.mode and self._phase != "cut":
            send_request, send_reply = self._apply(fault)
        if self._phase == "new" and (send_request or fault.mode == "hang"):
            self._routes = self._board.routes()
            self._dial()
        if self._phase == "dialling":
            send_request = False
            # Without us, a caller that gave up on a silent host would never have sent its request.
            if caller.ended and self._waited(2 * _GRACE):
                self.close(reset=True)
        if self._phase == "cut" and self._waited(_LINGER):
            self.close()
        if self not in self._board.relays:
            return
        more_request = more_reply = False
        if send_request:
            self._unexamined &= not caller.unsent
            more_request = _flush(caller, upstream, self._pause())
        if send_reply:
            more_reply = _flush(upstream, caller)
        if (send_request and _lost(caller)) or (send_reply and _lost(upstream)):
            self.close(reset=True)
        elif caller.shut and upstream.shut and caller.ended and upstream.ended:
            self.close()
        else:
            self._watch(caller, more_reply)
            self._watch(upstream, more_request)

    def close(self, *, reset: bool = False) -> None:
        self._phase = "closed"
        self._board.relays.pop(self, None)
        self._board.timers.pop(self, None)
        self._board.holding.pop(self, None)
        self._release(self._caller, reset=reset)
        self._release(self._upstream, reset=reset)

    def _settle_holds(self) -> None:
        for side in (self._caller, self._upstream):
            for hold in [hold for hold in side.gates if hold.fate]:
                del side.gates[hold]
                if hold.fate == "discarded":
                    self.close()
        if not self._caller.gates and not self._upstream.gates:
            self._board.holding.pop(self, None)

    def _gate(self, side: _Side, offset: int, hold: Hold) -> None:
        # The start of a call may have gone already, but never the bytes that let it be named.
        if hold.catch():
            side.gates[hold] = offset
            self._board.holding[self] = None

    def _pause(self) -> int | None:
        """Return the offset at which the caller must wait for a TLS server's tickets, if any."""
        talk = self._tap.talk
        if talk.pause_at is None:
            return None
        self._paused_since = self._paused_since or time.monotonic()
        if not self._attentive or self._reached(self._paused_since + _TICKETS):
            talk.pause_at = None
        return talk.pause_at

    @property
    def _attentive(self) -> bool:
        """Whether bytes must be understood before they are passed on."""
        board = self._board
        return board.log.wanted or board.fault.mode == "drop_reply" or bool(self._reply_holds)

    def _apply(self, fault: Fault) -> tuple[bool, bool]:
        """Let the fault act. Return whether the request, and the reply, may move."""
        request, reply = self._caller.unsent, self._upstream.unsent
        if fault.mode == "hang":
            if request or reply:
                self._touch(fault)
            return False, False
        if fault.mode == "slow" and reply:
            if self._touch(fault):
                self._since = time.monotonic()
            return True, self._waited(fault.delay)
        if fault.mode == "reset" and (request or reply):
            self._touch(fault)
            # A real reset, such as a balancer's restart, takes the idle connections too.
            if fault.affected == 1:
                self._board.reset_all()
            self.close(reset=True)
        if fault.mode == "error" and self._unexamined:
            if _REQUEST_LINE.match(request):
                self._touch(fault)
                reply += _ERROR_HEAD + (b"" if request.startswith(b"HEAD ") else _ERROR_BODY)
                self._cut(self._upstream, self._caller)
            elif _UNFINISHED_LINE.fullmatch(request) if request else self._phase == "new":
                # Either more is coming, or this is a protocol in which the server speaks first.
                return self._waited(_GRACE), True
        return True, True

    def _on_ready(self, sock: socket.socket, events: int) -> None:
        side = self._caller if sock is self._caller.sock else self._upstream
        if sock is not side.sock:
            return  # Closed earlier in this round.
        data = b""
        if side is self._upstream and self._phase == "dialling":
            if sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                self._dial()
            else:
                self._phase = "open"
        elif events & EVENT_READ:
            data = self._read(side, sock)
        if data and self._attentive:
            self._hear(side, data, in_time=True)
            data = b""
        self.advance()
        if data:  # Read while the other end is busy with them, these bytes cost it no time.
            self._hear(side, data, in_time=False)

    def _hear(self, side: _Side, data: bytes, *, in_time: bool) -> None:
        """Find the calls or replies in new bytes. Only if they are still here can they be held."""
        board = self._board
        if side is self._caller:
            for request in self._tap.from_caller(data):
                board.log.calls += 1
                if in_time and request.meaning:
                    for hold in board.log.record(request.meaning, self._number):
                        if hold.reply:
                            self._reply_holds.setdefault(request, []).append(hold)
                        else:
                            self._gate(side, request.start, hold)
            return
        for request, offset in self._tap.from_upstream(data, self._caller.passed):
            if in_time and request.decisive and (fault := board.fault).mode == "drop_reply":
                self._touch(fault)
                self._cut(self._caller, side)
                return
            for hold in self._reply_holds.pop(request, ()):
                self._gate(side, offset, hold)

    def _read(self, side: _Side, sock: socket.socket) -> bytes:
        """Return the new bytes that are to be passed on."""
        try:
            data = sock.recv(_CHUNK)
        except BlockingIOError:
            return b""
        except OSError:
            data, side.broken = b"", True
        if not data:
            side.ended = True
            if side is self._caller and not self._touched:
                self._tap.caller_left()
        elif self._phase == "cut":
            self._since = time.monotonic()
            return b""
        elif side is self._caller:
            if not self._awaiting_reply:
                self._board.announce()
                self._awaiting_reply = True
                if not self._upstream.unsent:  # Or a stream of requests would prolong a delay.
                    self._unexamined = not side.unsent
                    self._touched, self._since = None, time.monotonic()
        # HTTP's "100 Continue" asks for the rest of the request. It is not yet the reply.
        elif self._awaiting_reply and not _CONTINUE.fullmatch(data):
            self._awaiting_reply = False
        side.unsent += data
        return data

    def _dial(self) -> None:
        """Start connecting to the next address of the upstream. With none left, it is dead."""
        upstream = self._upstream
        while self._routes:
            self._release(upstream)
            family, place = self._routes.pop(0)
            try:
                upstream.sock = _tuned(socket.socket(family))
                upstream.sock.connect(place)
            except BlockingIOError:
                pass
            except OSError as error:
                if is_ours(error):
                    self._board.fail(error)
                continue
            self._phase = "dialling"
            return
        self.close(reset=True)

    def _cut(self, dropped: _Side, kept: _Side) -> None:
        """Close one side, and hear the other out: closing on unread data would reset it."""
        self._release(dropped)
        dropped.ended = dropped.shut = True
        dropped.broken = False
        kept.unsent.clear()
        self._phase, self._since = "cut", time.monotonic()

    def _touch(self, fault: Fault) -> bool:
        """Count this exchange as affected. Return False if it already was."""
        if self._touched is fault:
            return False
        self._touched = fault
        fault.affected += 1
        return True

    def _waited(self, seconds: float) -> bool:
        return self._reached(self._since + seconds)

    def _reached(self, due: float) -> bool:
        """Say whether this time has come. If not, advance again when it has."""
        if time.monotonic() >= due:
            return True
        self._board.timers[self] = min(due, self._board.timers.get(self, due))
        return False

    def _watch(self, side: _Side, writing: bool) -> None:
        if side.sock is None:
            return
        if side is self._upstream and self._phase == "dialling":
            events = EVENT_WRITE
        else:
            reading = not side.ended and len(side.unsent) < _CHUNK
            events = EVENT_READ * reading | EVENT_WRITE * writing
        if events == side.watched:
            return
        if not events:
            self._selector.unregister(side.sock)
        elif side.watched:
            self._selector.modify(side.sock, events, self._on_ready)
        else:
            self._selector.register(side.sock, events, self._on_ready)
        side.watched = events

    def _release(self, side: _Side, *, reset: bool = False) -> None:
        if side.sock is None:
            return
        if side.watched:
            self._selector.unregister(side.sock)
        if reset:
            with suppress(OSError):
                side.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        side.sock.close()
        side.sock, side.watched = None, 0


def _tuned(sock: socket.socket) -> socket.socket:
    sock.setblocking(False)
    with suppress(OSError):  # Some systems refuse options on a socket that is already reset.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def _flush(source: _Side, sink: _Side, stop: int | None = None) -> bool:
    """Pass on what is not held, and then the end of the stream. Return whether the sink is full."""
    if sink.shut or sink.sock is None:
        source.unsent.clear()
        return False
    free = source.unsent
    if source.gates or stop is not None:
        stops = [*source.gates.values(), *([] if stop is None else [stop])]
        free = free[: max(min(stops) - source.passed, 0)]
    unsent = len(free)
    try:
        if unsent:
            sent = sink.sock.send(free)
            del source.unsent[:sent]
            source.passed += sent
            unsent -= sent
        if source.ended and not source.unsent and not source.broken:
            sink.shut = True
            sink.sock.shutdown(socket.SHUT_WR)
    except BlockingIOError:
        pass
    except OSError:
        # What it said before it went, such as an early refusal, is still to be read and passed on.
        sink.shut = sink.broken = True
        source.unsent.clear()
        return False
    return unsent > 0


def _lost(side: _Side) -> bool:
    return side.broken and side.ended and not side.unsent
