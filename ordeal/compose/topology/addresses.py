"""`host:port` as users type it."""

import ipaddress
import re
import socket
from collections.abc import Iterable

from ...core.errors import ConfigError, HarnessError
from .spec import Link

Address = tuple[str, int]

LOOPBACK = "127.0.0.1"

_ADDRESS = re.compile(r"(?:\w+://)?(?:(?:\[([\w:.]*)\]|([\w.*-]*)):)?([0-9]{1,5})/?")


def link_ends(link: Link) -> tuple[Address, Address]:
    """Return a link's `listen` and `upstream`. A missing host is loopback."""
    listen, upstream = (_parse(link, key) for key in ("listen", "upstream"))
    if listen[0] == "*" or ((ip := as_ip(listen[0])) is not None and ip.is_unspecified):
        raise ConfigError(
            f"link {link.name!r}: listen is {link.listen!r}, which would open the proxy to other "
            f"machines. Use '{LOOPBACK}:{listen[1]}'."
        )
    return listen, upstream


def _parse(link: Link, key: str) -> Address:
    text = getattr(link, key).strip()
    match = _ADDRESS.fullmatch(text)
    if not match or not 0 < int(match[3]) < 65536:
        shown = re.sub(r".*@", "...@", text)
        raise ConfigError(f"link {link.name!r}: {key} is {shown!r}: expected 'host:port'.")
    host = match[1] or match[2] or LOOPBACK
    return LOOPBACK if host.lower() == "localhost" else host, int(match[3])


def as_ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    """Whether dialling `host` stays on this machine."""
    if (ip := as_ip(host)) is not None:
        return ip.is_loopback or ip.is_unspecified
    return host.lower().rpartition(".")[2] == "localhost"


def require_unused(addresses: Iterable[Address]) -> None:
    """Refuse to go on if something answers already: we would test it in place of the stack."""
    for host, port in addresses:
        try:
            with socket.create_connection((host, port), timeout=1) as probe:
                if probe.getsockname() == probe.getpeername():  # TCP can dial itself.
                    continue
        except OSError:
            continue
        raise HarnessError(
            f"Port {port} on {host} is already in use, so requests would go to whatever holds it "
            "and not to this stack. Stop that program, or choose another port."
        )
