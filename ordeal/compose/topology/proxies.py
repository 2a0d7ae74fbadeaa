"""The running proxies of a stack's links."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...core.errors import ConfigError, OrdealError, did_you_mean
from .addresses import Address

if TYPE_CHECKING:
    from ...net.link import LinkProxy


class Proxies:
    def __init__(self) -> None:
        self._named: dict[str, LinkProxy] = {}
        self._all: list[LinkProxy] = []
        self._closers: list[Callable[[], None]] = []

    def start(
        self, name: str | None, listen: Address, upstream: Callable[[], Address | None]
    ) -> "LinkProxy":
        """Start a proxy. One without a name only passes traffic on."""
        from ...net.link import LinkProxy

        try:
            proxy = LinkProxy(listen, upstream)
            self._all.append(proxy)
            proxy.start()
        except OrdealError as error:
            raise type(error)(f"link {name!r}: {error}" if name else error) from None
        if name is not None:
            self._named[name] = proxy
        return proxy

    def also_close(self, close: Callable[[], None]) -> None:
        """Name something that feeds the proxies, and ends with them."""
        self._closers.append(close)

    def get(self, name: str) -> "LinkProxy":
        if name not in self._named:
            raise ConfigError(f"There is no link {name!r}. {did_you_mean(name, self._named)}")
        return self._named[name]

    def heal(self) -> None:
        for proxy in self._all:
            proxy.heal()

    def restart(self) -> None:
        """Drop every connection, so that nothing held for the old stack reaches the new one."""
        for proxy in self._all:
            proxy.close()
            proxy.start()

    def close(self) -> None:
        while self._closers:
            self._closers.pop()()
        while self._all:
            self._all.pop().close()
        self._named.clear()
