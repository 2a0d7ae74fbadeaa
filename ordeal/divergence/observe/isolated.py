"""A side that runs in a child process, so that a crash or a hang in C is just an outcome."""

import socket
from collections.abc import Callable
from contextlib import suppress

from ..options import Options
from .limits import Sandbox
from .observation import Observation, Request, reason
from .process import Channel, Child, Silent
from .runner import SLICE, Runner

# Starts a process that serves the socket. Returns a function that ends it and says how it ended.
Spawn = Callable[[socket.socket, int], Callable[[], str]]
MakeRunner = Callable[[Sandbox], Runner]

_GRACE = 1.0


def sandbox_for(options: Options) -> Sandbox:
    return Sandbox(
        options.max_memory_mb << 20, bool(options.side_effects) or options.compare_output
    )


def serve(end: socket.socket, make: MakeRunner, options: Options, seed: object) -> None:
    """Answer requests until the other end goes."""
    channel, sandbox = Channel(end), sandbox_for(options)
    with sandbox.entered(seed), suppress(EOFError):
        runner = make(sandbox)
        # Lets the parent tell a call that hangs from a large result that is being looked at.
        runner.on_slow_call = lambda: channel.send(None)
        while request := channel.receive():
            runner.start(request)
            channel.send(runner.finish())


def forking(make: MakeRunner, options: Options, name: str) -> Spawn:
    """Serve from forks of this process."""

    def spawn(end: socket.socket, generation: int) -> Callable[[], str]:
        return Child(lambda: serve(end, make, options, (options.seed, name, generation))).end

    return spawn


class IsolatedSide:
    """Starts its process when first needed, and again after each death."""

    def __init__(self, spawn: Spawn) -> None:
        self._spawn = spawn
        self._channel: Channel | None = None
        self._end: Callable[[], str] = str
        self._generation = 0
        self._singly = 0  # Cases still to be sent one at a time, to find which of them kills.
        self._request: Request | None = None

    def start(self, request: Request) -> None:
        if self._channel is None:
            ours, theirs = socket.socketpair()
            self._generation += 1
            with theirs:
                self._end = self._spawn(theirs, self._generation)
            self._channel = Channel(ours)
        self._request = request._replace(cases=request.cases[:1]) if self._singly else request
        self._singly = max(self._singly - 1, 0)
        with suppress(OSError):  # If it has died, `finish` finds out.
            self._channel.send(self._request)

    def finish(self) -> list[Observation]:
        assert self._channel is not None and self._request is not None
        request = self._request
        try:
            answer = self._channel.receive(SLICE + request.limit.wall + _GRACE)
            while answer is None:
                answer = self._channel.receive(20 * request.limit.wall + 10)
            return answer  # type: ignore[no-any-return]
        except Silent:
            self._stop()
            lost = reason("timeout", f"no answer in {request.limit.cpu:g} s")
        except EOFError:
            lost = reason("crashed", f"the interpreter {self._stop()}")
        if len(request.cases) == 1:
            self._singly = 0
            return [lost]
        self._singly = len(request.cases)
        self.start(request)
        return self.finish()

    def _stop(self) -> str:
        channel, self._channel = self._channel, None
        if channel is None:
            return ""
        channel.close()
        return self._end()

    def renew(self) -> None:
        self._stop()

    def close(self) -> None:
        self._stop()
