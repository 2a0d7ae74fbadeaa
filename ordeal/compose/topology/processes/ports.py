"""`{port:8080}`: a port of this copy's own, in place of the one that the user thinks of."""

import random
import re
import socket
from collections.abc import Iterator

from msgspec.structs import replace

from ....core.errors import ConfigError, HarnessError
from ..addresses import LOOPBACK, Address, is_loopback, link_ends
from ..spec import Link, Process, StackSpec
from .locks import Release, try_lock

PLACEHOLDER = re.compile(r"(?<!\$)\{port:(\d+)\}")

# Below the ports that the kernel hands out, so that no connection takes one during a fault.
_STAND_INS = range(10_000, 20_000)
_FIXED = re.compile(r"(?i)(localhost|127\.0\.0\.1|0\.0\.0\.0|\]|\s):\d{2,5}\b|port\W{1,3}\d{4,5}\b")


def text_of(process: Process) -> str:
    """Return all that the config says about a process, to be searched."""
    ready = process.ready if isinstance(process.ready, tuple) else ()
    variables = (f"{name}={value}" for name, value in process.env.items())
    return " ".join([*process.command, *variables, *ready])


def ready_port(name: str, process: Process) -> int | None:
    if process.ready is None or isinstance(process.ready, tuple):
        return None
    text = PLACEHOLDER.sub(r"\1", str(process.ready))
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 65536):
        raise ConfigError(
            f"compose.processes.{name}.ready is {process.ready!r}: expected a port, or a command "
            'as a list, such as ["pg_isready", "-p", "5432"].'
        )
    return int(text)


def ends_of(link: Link, spec: StackSpec) -> tuple[Address, Address]:
    """Return a link's two addresses as the user wrote them."""
    plain = {key: PLACEHOLDER.sub(r"\1", getattr(link, key)) for key in ("listen", "upstream")}
    listen, upstream = (local(end, spec) for end in link_ends(replace(link, **plain)))
    for key, (host, port) in (("listen", listen), ("upstream", upstream)):
        if not is_loopback(host):
            raise ConfigError(
                f"link {link.name!r}: {key} names {host!r}, but local processes reach each "
                f"other on loopback. Use '{LOOPBACK}:{port}'."
            )
    if listen == upstream:
        raise ConfigError(
            f"link {link.name!r}: listen and upstream are the same. With local processes, "
            "give listen a port of its own and have the callers dial that."
        )
    return listen, upstream


def local(address: Address, spec: StackSpec) -> Address:
    return (LOOPBACK, address[1]) if address[0] in spec.processes else address


def with_stand_ins(spec: StackSpec) -> set[int]:
    """Return the ports that have a placeholder."""
    texts = (text_of(process) for process in spec.processes.values())
    return {int(port) for text in texts for port in PLACEHOLDER.findall(text)}


def has_fixed_ports(spec: StackSpec) -> bool:
    """Whether the config shows a port that two copies would share."""
    named = {port for _, port in (spec.endpoint, *spec.entries)}
    for link in spec.links:
        named |= {int(port) for end in (link.listen, link.upstream) for port in _last_number(end)}
    for process in spec.processes.values():
        if isinstance(process.ready, int | str):
            named |= set(map(int, _last_number(str(process.ready))))
        if _FIXED.search(PLACEHOLDER.sub("-", text_of(process))):
            return True
    return not named <= with_stand_ins(spec)


def _last_number(text: str) -> list[str]:
    return re.findall(r"\d{1,5}", text)[-1:]


class Ports:
    """One copy's ports, each locked until `release()`."""

    def __init__(self, spec: StackSpec) -> None:
        self._releases: list[Release] = []
        self._own: dict[int, int] = {}
        moved = with_stand_ins(spec) if spec.fresh_volumes and not spec.keep_running else set()
        if (port := spec.endpoint[1]) not in moved and not self._lock(port):
            raise HarnessError(
                f"Another run is using port {port}, and each would take the other's faults for "
                f"bugs. Wait for it to end, or write {{port:{port}}} in the command."
            )
        unused = self._unused()
        self._own = {port: next(unused) for port in moved}

    def _lock(self, port: int) -> bool:
        if release := try_lock(f"port {port}"):
            self._releases.append(release)
        return bool(release)

    def _unused(self) -> Iterator[int]:
        first = random.SystemRandom().randrange(len(_STAND_INS))
        for port in (*_STAND_INS[first:], *_STAND_INS[:first]):
            with socket.socket() as trial:
                try:
                    trial.bind(("", port))
                except OSError:
                    continue
            if self._lock(port):
                yield port
        self.release()
        raise HarnessError("No port between 10000 and 20000 is free.")

    def __getitem__(self, port: int) -> int:
        return self._own.get(port, port)

    @property
    def stand_ins(self) -> set[int]:
        return set(self._own.values())

    def follow(self, address: Address) -> Address:
        return (address[0], self[address[1]]) if is_loopback(address[0]) else address

    def fill(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda match: str(self[int(match[1])]), text)

    def release(self) -> None:
        while self._releases:
            self._releases.pop()()
