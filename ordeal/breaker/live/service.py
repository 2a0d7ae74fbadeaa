"""Where a live drill finds the service, and where it stands in front of the dependency."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from ...core.errors import ConfigError
from ...core.validate import convert
from ..config.values import Time, refusal


class Target(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str


@dataclass(frozen=True, kw_only=True)
class Service:
    """A running service with a breaker in it.

    A request that is answered without a call to the dependency was rejected, whatever its status.
    The trip, the first wait and the close must agree with the model, though the close may be off by
    one round of probing. A drill is inconclusive if the fault touched no call, the service bypassed
    the dependency or stopped answering, or this machine fell behind.

    An outage is total. `http_503` needs plain HTTP/1, and a call that is still held when a
    `timeout` ends succeeds. A drill may have 200 calls a second, 100,000 in all, and 1,000
    unanswered.

    Attributes:
        url: A GET of this makes the service call its dependency, through the breaker.
        listen: The `host:port` at which the service looks for its dependency. The drill listens
            there.
        upstream: The `host:port` of the real dependency.
        headers: Sent with each request, and never shown.
        tolerance: Seconds by which the service may differ from the model, on top of the gap
            between two calls.
    """

    url: str = field(repr=False)
    listen: str
    upstream: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    tolerance: float = 0.5

    def __post_init__(self) -> None:
        self.target()
        if self.address("listen") == self.address("upstream"):
            raise refusal("upstream", self.upstream, "it must differ from listen.")
        convert(self.tolerance, Time, key="tolerance")
        if not isinstance(self.headers, Mapping) or not all(
            isinstance(part, str) for pair in self.headers.items() for part in pair
        ):
            raise ConfigError("headers must be a table of text values.")

    def target(self) -> Target:
        try:
            parts = urlsplit(self.url if isinstance(self.url, str) else "")
            if parts.scheme in ("http", "https") and parts.hostname and parts.username is None:
                path = (parts.path or "/") + (parts.query and f"?{parts.query}")
                port = parts.port or (443 if parts.scheme == "https" else 80)
                return Target(parts.scheme, parts.hostname, port, quote(path, "%/?&=:@+,;!$'()*"))
        except ValueError:
            pass
        # The value is not shown, since it may hold a password.
        raise ConfigError("url must be like http://127.0.0.1:8080/path, with no user or password.")

    def address(self, name: str) -> tuple[str, int]:
        value = getattr(self, name)
        host, _, port = value.rpartition(":") if isinstance(value, str) else ("", "", "")
        if (
            host
            and "/" not in host
            and port.isdecimal()
            and len(port) < 6
            and 0 < int(port) < 65536
        ):
            return host.strip("[]"), int(port)
        raise refusal(name, value, "expected a host and a port, such as 127.0.0.1:9000.")
