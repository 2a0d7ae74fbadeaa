"""Asking a `World` that is in another process."""

import os
import socket
import traceback
from contextlib import suppress
from typing import Any

from ...core.errors import ConfigError
from ..observe.process import Channel, Child, Silent, describe_exit
from .world import World

IMPORT_SECONDS = 120


class Lost(Exception):
    """The process that held a revision has gone. The argument says how."""


class Elsewhere:
    """A `World` in a process of its own. It must be made before any revision is imported."""

    def __init__(self, world: World) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            Child(lambda: _attend(world, Channel(theirs)))  # It ends when this process does.
        self._channel = Channel(ours)

    def post(self, method: str, *args: object, end: socket.socket | None = None) -> None:
        with suppress(OSError):
            self._channel.send((method, args), [end.fileno()] if end else [])

    def answer(self) -> Any:
        try:
            error, value = self._channel.receive(IMPORT_SECONDS)
        except EOFError:
            raise Lost("the interpreter died") from None
        except Silent:
            raise Lost(f"no answer in {IMPORT_SECONDS} s") from None
        if error:
            raise error
        return value

    def ask(self, method: str, *args: object, end: socket.socket | None = None) -> Any:
        self.post(method, *args, end=end)
        return self.answer()


def _attend(world: World, channel: Channel) -> None:
    """Say how the host ended. The driver, once it is contained, cannot wait for a process."""
    if host := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(host, 0)[1])
        channel.send((Lost(f"the interpreter {describe_exit(code)}"), None))
    else:
        _host(world, channel)


def _host(world: World, channel: Channel) -> None:
    while True:
        descriptors: list[int] = []
        method, args = channel.receive(descriptors=descriptors)
        ends = [socket.socket(fileno=descriptor) for descriptor in descriptors]
        answer: tuple[Exception | None, object]
        try:
            answer = None, getattr(world, method)(*args, *ends)
        except ConfigError as error:
            answer = error, None
        except Exception:
            answer = RuntimeError(traceback.format_exc()), None
        for end in ends:
            end.close()
        channel.send(answer)
