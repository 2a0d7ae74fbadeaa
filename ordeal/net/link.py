"""A TCP proxy between two services, on which faults can be switched on and off.

One thread serves every connection. Other threads only swap the current `Fault` or settle a `Hold`,
and wake it. No lock is held around the callbacks, so they are free to call back into the proxy.
"""

import errno
import ipaddress
import math
import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Self, get_args

from ..core.errors import ConfigError, HarnessError, OrdealError, did_you_mean
from .calls import Call, Hold
from .protocols import Protocol
from .relay import Fault, LinkMode, Relay, Switchboard
from .sockets import Address, Route, resolve

__all__ = ["Call", "Hold", "LinkMode", "LinkProxy"]

_ACCEPT_PAUSE = 0.05


class LinkProxy:
    """Passes connections made to `listen` on to wherever `upstream()` says the service is now.

    It can apply a fault to all of them, show the calls that cross it, and hold one call:

        with LinkProxy(("127.0.0.1", 0), upstream=lambda: ("127.0.0.1", 8000)) as link:
            hold = link.hold("GET /orders/?")
            ...  # A caller sends GET /orders/7 to `link.address`.
            hold.reached.wait(30)
            hold.release()  # Or discard(), to lose it.

    In a label, a part of a key or path counts as a value unless it is made of plain words. Where
    the protocol cannot be read, dropping a reply spares the opening exchanges that always led on
    to another in earlier connections.

    Args:
        listen: One address of this machine, never a wildcard. Port 0 takes a free port.
        upstream: Asked for each new connection. None means down, and the caller is reset.
        on_call: Called when a caller begins a request, before any fault is applied to it.
            Both callbacks run on the proxy's thread, so they should be quick.
    """

    def __init__(
        self,
        listen: Address,
        upstream: Callable[[], Address | None],
        on_call: Callable[[], object] | None = None,
    ) -> None:
        self.on_call = on_call
        self._route = _listening_route(listen)
        self._address = listen
        self._upstream = upstream
        self._injected = Fault(None)
        self._board = Switchboard(self._routes, self._announce, self._fail)
        self._failure: OrdealError | None = None
        self._running: tuple[threading.Thread, socket.socket] | None = None

    def __repr__(self) -> str:
        return f"<LinkProxy {self._name} {self._board.fault.mode or 'healthy'}>"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def address(self) -> Address:
        """Where callers connect. After `start()` it holds the real port."""
        return self._address

    @property
    def affected(self) -> int:
        """How many exchanges the last fault has touched. It keeps its value after `heal()`."""
        return self._injected.affected

    @property
    def protocol(self) -> Protocol | None:
        """What the callers speak, or None before any traffic."""
        return self._board.protocol

    @property
    def calls(self) -> int:
        """How many calls have arrived since `start()`."""
        return self._board.log.calls

    @property
    def connections(self) -> int:
        """How many connections have been made since `start()`."""
        return self._board.log.connections

    def start(self) -> None:
        """Start listening. Safe to repeat."""
        if self._running:
            return
        family, place = self._route
        try:
            listener = socket.create_server(place, family=family, backlog=socket.SOMAXCONN)
        except OSError as error:
            why = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise HarnessError(f"The link cannot listen on {self._name}: {why}.") from None
        self._address = listener.getsockname()[:2]
        self._failure = None
        self._board.log.calls = self._board.log.connections = 0
        bell, alarm = socket.socketpair()
        for each in (listener, bell, alarm):
            each.setblocking(False)
        thread = threading.Thread(
            target=self._run, args=(listener, alarm), name="ordeal-link", daemon=True
        )
        thread.start()
        self._running = thread, bell

    def close(self) -> None:
        """Stop listening, reset the open connections and discard the holds. Safe to repeat."""
        running, self._running = self._running, None
        if running:
            thread, bell = running
            # A forked child may hold a copy of the bell; unlike close(), this still ends it.
            with suppress(OSError):
                bell.shutdown(socket.SHUT_WR)
            bell.close()
            if thread is not threading.current_thread():
                thread.join()
        self._board.fault = Fault(None)
        self._board.log.cancel_holds()

    def inject(self, mode: LinkMode, *, delay: float = 0.5) -> None:
        """Apply a fault to all traffic from now on. `delay` is in seconds, for `slow`."""
        if mode not in (modes := get_args(LinkMode)):
            raise ConfigError(f"{mode!r} is not a link fault. {did_you_mean(mode, modes)}")
        if not 0 <= delay < math.inf:
            raise ConfigError(f"A link's delay is {delay!r}: expected 0 or more seconds.")
        self._check_running()
        self._injected = Fault(mode, delay)
        self._switch(self._injected)

    def heal(self) -> None:
        """End the fault. What it held back goes out ahead of any new traffic. Never raises."""
        self._switch(Fault(None))

    def watch(self) -> AbstractContextManager[list[Call]]:
        """Give a list that grows with each call as it arrives, held ones too."""
        return self._board.log.watch()

    def hold(self, label: str, occurrence: int = 1, *, reply: bool = False) -> Hold:
        """Hold one call while other connections flow. `heal()` does not end a hold.

        Args:
            label: As `watch()` shows it.
            occurrence: Which call with that label, counted from now over all connections.
            reply: Let the call through, and hold its reply.
        """
        if not isinstance(occurrence, int) or occurrence < 1:
            raise ConfigError(f"A hold's occurrence is {occurrence!r}: expected 1 or more.")
        self._check_running()
        hold = Hold(label, occurrence, reply, self._ring)
        self._board.log.expect(hold)
        return hold

    def check(self) -> None:
        """Raise if the proxy itself has failed a caller, which is not the service's fault."""
        if self._failure:
            raise self._failure

    @property
    def _name(self) -> str:
        return "{}:{}".format(*self._address)

    def _check_running(self) -> None:
        self.check()
        if not self._running:
            raise HarnessError(f"The link on {self._name} is not running.")

    def _switch(self, fault: Fault) -> None:
        self._board.fault = fault
        self._ring()

    def _ring(self) -> None:
        if running := self._running:
            with suppress(OSError):  # A full bell is already ringing.
                running[1].send(b".")

    def _routes(self) -> list[Route]:
        try:
            target = self._upstream()
            routes = resolve(*target) if target else []
            if any(place[:2] == self._address for _, place in routes):
                raise ConfigError("its upstream is the link itself.")
        except Exception as error:
            self._fail(error)
            return []
        return routes

    def _announce(self) -> None:
        try:
            if self.on_call:
                self.on_call()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not self._failure:
            why = error if isinstance(error, OrdealError | OSError) else repr(error)
            self._failure = HarnessError(f"The link on {self._name} failed: {why}")
            self._failure.__cause__ = error

    def _run(self, listener: socket.socket, alarm: socket.socket) -> None:
        try:
            with listener, alarm, selectors.DefaultSelector() as selector:
                selector.register(listener, selectors.EVENT_READ)
                selector.register(alarm, selectors.EVENT_READ)
                try:
                    self._serve(selector, listener, alarm)
                finally:
                    # Unlike close(), this frees the port even if a forked child has a copy.
                    with suppress(OSError):
                        listener.shutdown(socket.SHUT_RDWR)
                    self._board.reset_all()
        except Exception as error:
            self._fail(error)

    def _serve(
        self, selector: selectors.BaseSelector, listener: socket.socket, alarm: socket.socket
    ) -> None:
        board = self._board
        applied = board.fault
        while True:
            ready = selector.select(board.idle_time())
            if applied is not board.fault:
                applied = board.fault
                for relay in list(board.relays):
                    relay.advance()
            for key, events in ready:
                if key.data:
                    key.data(key.fileobj, events)
                elif key.fileobj is listener:
                    self._accept(selector, listener)
                elif not alarm.recv(4096):
                    return
                else:
                    for relay in list(board.holding):
                        relay.advance()
            board.wake_due()

    def _accept(self, selector: selectors.BaseSelector, listener: socket.socket) -> None:
        try:
            caller, _ = listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:
            self._fail(error)
            time.sleep(_ACCEPT_PAUSE)  # Out of descriptors: the listener stays readable.
            return
        Relay(self._board, selector, caller).advance()


def _listening_route(listen: Address) -> Route:
    host, port = listen
    route = resolve(host, port)[0] if host not in ("", "*") else None
    if route:
        ip = ipaddress.ip_address(route[1][0])
        if not (getattr(ip, "ipv4_mapped", None) or ip).is_unspecified:
            return route
    raise ConfigError(
        f"A link cannot listen on {host!r}: that would open the upstream to every network. "
        "Name one address, such as 127.0.0.1."
    )
