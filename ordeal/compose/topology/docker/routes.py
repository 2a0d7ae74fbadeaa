"""What a link means in a Compose project, and whether callers can be made to use it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ....core.errors import ConfigError, did_you_mean
from ..addresses import LOOPBACK, Address, as_ip, is_loopback, link_ends
from ..spec import Link
from .member import Member
from .model import Data, Model, Service

HOST_ALIAS = "host.docker.internal"


@dataclass(frozen=True)
class Route:
    """A link, understood.

    Attributes:
        name: What callers dial: a host name, or the address of a gateway.
        service: The upstream, or None for something on this machine.
        on_loopback: Whether callers on the host's own network dial `port` on loopback.
    """

    link: str
    name: str
    port: int
    service: Service | None
    upstream: Address
    on_loopback: bool

    @property
    def transparent(self) -> bool:
        """Whether it takes over a name that the upstream answers to."""
        return self.service is not None and self.name in self.service.host_names


def plan_route(link: Link, model: Model, existing: Sequence[Member]) -> Route:
    """Refuse, with the remedy, a link that callers could not be made to use."""
    (host, port), upstream = link_ends(link)
    place = f"link {link.name!r}"
    owners = {name: each for each in model.services.values() for name in each.host_names}
    service = model.services.get(upstream[0]) or owners.get(upstream[0])
    if upstream[0] == HOST_ALIAS:
        upstream = LOOPBACK, upstream[1]
    if not service and not is_loopback(upstream[0]):
        raise ConfigError(
            f"{place}: upstream names {upstream[0]!r}, which is not a service. "
            f"{did_you_mean(upstream[0], model.services)}"
        )
    if host in owners and not (service and host in service.host_names):
        raise ConfigError(
            f"{place}: listen names the service {host!r}, which is not its upstream. Make listen "
            "the same as upstream, or give it a name of its own for the callers to dial."
        )
    on_host = any(each.network_mode == "host" for each in model.services.values())
    loopback = is_loopback(host)
    route = Route(
        link.name, HOST_ALIAS if loopback else host, port, service, upstream, loopback and on_host
    )
    dials_itself = rf"(localhost|127\.0\.0\.1):{port}\b"
    for each in model.services.values() if loopback and not on_host else ():
        if each is not service and each.mentions(dials_itself):
            raise ConfigError(
                f"{place}: {each.name!r} dials port {port} on loopback, which inside a container "
                f"is that container. Have it dial '{HOST_ALIAS}:{port}', or have it dial "
                f"{link.upstream!r} and make listen the same."
            )
    # Containers that an earlier run kept running know the name already.
    unaware = [
        each.service
        for each in existing
        if each.service is not service and not entry_for(route.name, each.found["HostConfig"])
    ]
    dials_it = rf"(?<![\w.-]){re.escape(route.name)}(?![\w.-])"
    callers = [each for each in model.services.values() if each is not service]
    cut_out = all(each in unaware for each in callers) or any(s.mentions(dials_it) for s in unaware)
    if unaware and cut_out and not (route.on_loopback or as_ip(route.name)):
        raise ConfigError(
            f"{place}: your containers are used as they are, so {route.name!r} cannot be made "
            "to lead to the proxy in them. Take the stack down first (docker compose down), "
            "or leave out fresh_volumes = false to test a private copy."
        )
    return route


def callers_of(route: Route, model: Model) -> tuple[str, ...]:
    """Return the services that the files show to dial a link, or else all that could."""
    others = [each for each in model.services.values() if each is not route.service]
    others = [each for each in others if each.name not in model.jobs]
    behind = route.service.name if route.service and route.transparent else None
    shown = [each for each in others if each.dials(route.name) or behind in each.needs]
    return tuple(each.name for each in shown or others)


def entry_for(name: str, host_config: Data) -> str | None:
    entries = (re.split("[:=]", entry, maxsplit=1) for entry in host_config["ExtraHosts"] or ())
    return next((ip for host, ip in entries if host == name and as_ip(ip)), None)
