"""Whether a unit with no check of its own is ready, from what it runs and listens on."""

import os
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from .addresses import Address
from .handshakes import SERVERS, Server

_FIRST_EPHEMERAL_PORT = 32768
_AMQP_PORT = 5672
# A port may never be opened, and a server may take clients only on a Unix socket or through TLS.
_PORT_PATIENCE = 10.0
_SERVER_PATIENCE = 20.0


def program_of(command: str) -> str:
    """Return the program in a command line or a process title, such as `postgres: checkpointer`."""
    return os.path.basename(command.strip().partition(" ")[0]).rstrip(":")


def server_among(programs: Iterable[str]) -> Server | None:
    names = set(programs)
    return next((each for each in SERVERS if names.intersection(each.programs)), None)


@dataclass
class Probe:
    """What is known about one unit.

    Attributes:
        serves: Ports that others are known to dial.
        may_serve: Ports that it declares.
        server: What it is, once that has been seen.
    """

    serves: set[int] = field(default_factory=set)
    may_serve: set[int] = field(default_factory=set)
    server: Server | None = None
    _had: set[int] = field(default_factory=set)
    _identified: bool = False
    _was_ready: bool = False
    _first_asked: float | None = None

    def remember(self, listening: Collection[int]) -> None:
        """Note the ports that it has before a fault, and so must have again."""
        self._had = {port for port in listening if port < _FIRST_EPHEMERAL_PORT}

    def forget(self) -> None:
        self._had = set()

    def ready(
        self,
        listening: Collection[int],
        programs: Callable[[], Iterable[str]],
        reach: Callable[[int], Address | None],
    ) -> bool | None:
        """`reach` says where a port can be dialled without passing a link, if anywhere."""
        if not (self.server or self._identified):
            self.server, self._identified = server_among(programs()), bool(listening)
        if not (self.serves | self._had) <= set(listening):
            return False
        if listening and self._accepts(listening, reach):
            self._was_ready = True
            return True
        if not (listening or self.server or self.may_serve):
            return None
        # Until it has once been ready, what we expect of it is a guess, which must not stop a run.
        self._first_asked = self._first_asked or time.monotonic()
        patience = _SERVER_PATIENCE if self.server else _PORT_PATIENCE
        return False if self._was_ready or time.monotonic() - self._first_asked < patience else None

    def _accepts(self, ports: Collection[int], reach: Callable[[int], Address | None]) -> bool:
        """Shake hands on each port whose protocol is known."""
        known = {each.port: each for each in SERVERS if each.port in ports}
        if self.server and not known:
            # Not at its usual port. Of several, only one that others dial is surely for clients.
            moved = set(ports) if len(ports) == 1 else self.serves & set(ports)
            known = dict.fromkeys(moved if len(moved) == 1 else (), self.server)
        elif not self.server:  # RabbitMQ runs under the name of its runtime.
            known = {port: each for port, each in known.items() if port == _AMQP_PORT}
        places = ((server, reach(port)) for port, server in known.items())
        return all(address is None or server.accepts(address) for server, address in places)
