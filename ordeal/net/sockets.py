"""What the HTTP client and the link proxy both need to know about sockets."""

import errno
import socket
import time
from typing import Any

from ..core.errors import ConfigError, HarnessError

Address = tuple[str, int]
Route = tuple[socket.AddressFamily, tuple[Any, ...]]

_OUR_SIDE = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EACCES, errno.EPERM}


def is_ours(error: OSError) -> bool:
    """Say whether this machine ran out of something or forbade the call: no news of the peer."""
    return error.errno in _OUR_SIDE


def resolve(host: str, port: int) -> list[Route]:
    """Return the addresses of a host, IPv4 first, since that is what most services bind."""
    if not 0 <= port <= 65535:
        raise ConfigError(f"{port} is not a port: expected 0 to 65535.")
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except ValueError:
        raise ConfigError(f"{host!r} is not a host name.") from None
    except OSError as error:
        raise HarnessError(f"The host {host!r} cannot be resolved: {error.strerror}.") from None
    routes = dict.fromkeys((family, place) for family, _, _, _, place in found)
    return sorted(routes, key=lambda route: route[0] != socket.AF_INET)


def time_left(deadline: float) -> float:
    """Return the seconds until a `time.monotonic()` deadline, or raise `TimeoutError`."""
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return min(left, 1e6)  # A socket refuses a timeout that its clock cannot hold.
