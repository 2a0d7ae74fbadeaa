"""Putting link proxies between containers.

A proxy runs in our process and listens on the gateway of one of the project's networks, which is
this machine as the containers see it. An entry in their /etc/hosts, which outranks Docker's DNS,
gives it its name.
"""

import errno
import ipaddress
import itertools
import re
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ....core.errors import ConfigError, HarnessError, did_you_mean
from ..addresses import LOOPBACK, Address, as_ip, is_loopback, link_ends
from ..proxies import Proxies
from ..spec import Link
from .engine import PROJECT, Engine, doing
from .member import Member
from .model import Data, Model, Service

HOST_ALIAS = "host.docker.internal"

_FRESH_SECONDS = 0.25
_EVERYWHERE = ("", "0.0.0.0", "::")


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
    dials_itself = re.compile(rf"(localhost|127\.0\.0\.1):{port}\b")
    for each in model.services.values() if loopback and not on_host else ():
        if each is not service and _mentions(each, dials_itself):
            raise ConfigError(
                f"{place}: {each.name!r} dials port {port} on loopback, which inside a container "
                f"is that container. Have it dial '{HOST_ALIAS}:{port}', or have it dial "
                f"{link.upstream!r} and make listen the same."
            )
    # Containers that an earlier run kept running know the name already.
    unaware = [
        each.service
        for each in existing
        if each.service is not service and not _entry_for(route.name, each.found["HostConfig"])
    ]
    dials_it = re.compile(rf"(?<![\w.-]){re.escape(route.name)}(?![\w.-])")
    callers = [each for each in model.services.values() if each is not service]
    cut_out = all(each in unaware for each in callers) or any(
        _mentions(s, dials_it) for s in unaware
    )
    if unaware and cut_out and not (route.on_loopback or as_ip(route.name)):
        raise ConfigError(
            f"{place}: your containers are used as they are, so {route.name!r} cannot be made "
            "to lead to the proxy in them. Take the stack down first (docker compose down), "
            "or set fresh_volumes = true to test a private copy."
        )
    return route


def _mentions(service: Service, pattern: re.Pattern[str]) -> bool:
    settings = (*service.environment.values(), service.data.get("command"))
    return any(pattern.search(str(value)) for value in settings)


def _entry_for(name: str, host_config: Data) -> str | None:
    entries = (re.split("[:=]", entry, maxsplit=1) for entry in host_config["ExtraHosts"] or ())
    return next((ip for host, ip in entries if host == name and as_ip(ip)), None)


class Wiring:
    """Starts the proxies, and amends the blueprints of our containers to use them."""

    def __init__(
        self, engine: Engine, model: Model, members: Sequence[Member], proxies: Proxies
    ) -> None:
        self._engine, self._model, self._members, self._proxies = engine, model, members, proxies
        self._known: dict[str, tuple[float, list[str]]] = {}
        self._turns = itertools.count()
        self._taken: set[Address] = set()
        self.notes: list[str] = []

    def forget(self) -> None:
        """Look addresses up afresh, because containers have been changed."""
        self._known = {}

    def connect(self, routes: Sequence[Route]) -> None:
        for name in dict.fromkeys(route.name for route in routes):
            self._connect([route for route in routes if route.name == name])

    def _connect(self, routes: list[Route]) -> None:
        """Wire the links that share one name, and so one address."""
        first, linked = routes[0], {route.port for route in routes}
        # The name now leads to us for every port, so the others are passed on untouched.
        others = self._exposed(first.service) - linked if first.transparent else set()
        gateway = self._gateway(first, linked | others)
        for route in routes:
            dial = partial(self._find, route.service, route.upstream)
            if route.on_loopback:
                self._proxies.start(route.link, (LOOPBACK, route.port), dial)
                dial = partial(self._find, None, (LOOPBACK, route.port))
            if gateway:
                name = None if route.on_loopback else route.link
                self._listen(route, name, (gateway, route.port), dial)
        for port in others:
            if gateway and _refusal((gateway, port)) != errno.EACCES:
                dial = partial(self._find, first.service, (first.name, port))
                self._listen(first, None, (gateway, port), dial)
        for member in self._members if gateway and not as_ip(first.name) else ():
            plan, itself = member.blueprint, first.transparent and member.service is first.service
            if plan and not itself and not plan.host["NetworkMode"].startswith("container:"):
                kept = [
                    entry
                    for entry in plan.host["ExtraHosts"] or ()
                    if re.split("[:=]", entry)[0] != first.name
                ]
                plan.host["ExtraHosts"] = [*kept, f"{first.name}:{gateway}"]
                plan.amended = True

    def _exposed(self, service: Service | None) -> set[int]:
        ports = (
            port
            for member in self._members
            if member.service is service
            for port in member.found["Config"].get("ExposedPorts") or ()
        )
        return {int(port[:-4]) for port in ports if re.fullmatch(r"\d+/tcp", port)}

    def _gateway(self, route: Route, ports: set[int]) -> str | None:
        gateways = list(self._gateways(route))
        place = f"link {route.link!r}"
        if as_ip(route.name):
            if route.name not in gateways:
                raise ConfigError(
                    f"{place}: listen is at {route.name}, which is neither loopback nor on this "
                    "project's network. Make listen the same as upstream, or give it a name."
                )
            return route.name
        for member in self._members:
            known = member.adopted and _entry_for(route.name, member.found["HostConfig"])
            if known and known in gateways:
                return known
        if not gateways and route.on_loopback:
            return None
        for gateway in gateways:
            if not any((gateway, port) in self._taken for port in ports):
                return gateway
        # Two upstreams use the same port. Any container with a way out reaches any gateway.
        name = f"{self._model.name}_ordeal_link_{len(self._taken)}"
        made = self._engine.api.create_network(name, labels={PROJECT: self._model.name})
        return _gateway_of(self._engine.api.inspect_network(made["Id"]))

    def _gateways(self, route: Route) -> Iterator[str]:
        """Yield those of the project's own networks, the likeliest to be reachable first."""

        def likelihood(network: Data) -> tuple[bool, int]:
            joined = [
                each
                for each in self._model.services.values()
                if network["Name"]
                in {self._model.engine_name("networks", n) for n in each.networks}
            ]
            return route.service in joined, len(joined)

        networks = self._engine.networks(self._model.name)
        networks.sort(key=lambda network: (likelihood(network), network["Name"]), reverse=True)
        yield from filter(None, (_gateway_of(n) for n in networks if n["Driver"] == "bridge"))

    def _listen(
        self, route: Route, name: str | None, address: Address, dial: Callable[[], Address | None]
    ) -> None:
        self._make_room(address[1])
        if refusal := _refusal(address):
            remedy = _REMEDIES.get(refusal, _REMEDIES[errno.EADDRNOTAVAIL])
            raise HarnessError(
                f"link {route.link!r} cannot listen on port {address[1]} of the project's network: "
                f"{remedy}"
            )
        self._taken.add(address)
        self._proxies.start(name, address, dial)

    def _make_room(self, port: int) -> None:
        """A port published on every interface would take the gateway's as well."""
        for member in self._members:
            plan = member.blueprint
            for bindings in (plan.host["PortBindings"] or {}).values() if plan else ():
                for each in bindings:
                    if plan and each["HostPort"] == str(port) and each["HostIp"] in _EVERYWHERE:
                        each["HostIp"], plan.amended = (
                            "::1" if each["HostIp"] == "::" else LOOPBACK,
                            True,
                        )
                        self.notes.append(
                            f"{member.unit} publishes port {port} on loopback only in this run, "
                            "to make room for a link."
                        )

    def _find(self, service: Service | None, upstream: Address) -> Address | None:
        if service is None:
            return upstream
        known = self._known
        asked, hosts = known.get(service.name, (0.0, []))
        if not hosts or time.monotonic() - asked > _FRESH_SECONDS:
            with doing(f"say where {service.name!r} is"):
                hosts = list(self._hosts(service))
            known[service.name] = time.monotonic(), hosts
        return (hosts[next(self._turns) % len(hosts)], upstream[1]) if hosts else None

    def _hosts(self, service: Service) -> Iterator[str]:
        owner = service.network_mode.partition("service:")[2] or service.name
        for member in self._members:
            found = self._engine.find(member.id) if member.unit.service == owner else None
            if found and found["State"]["Status"] in ("running", "paused"):
                joined = found["NetworkSettings"]["Networks"] or {}
                addresses = [each["IPAddress"] for each in joined.values() if each["IPAddress"]]
                yield from [LOOPBACK] if "host" in joined else addresses[:1]


def _gateway_of(network: Data) -> str | None:
    for pool in network["IPAM"]["Config"] or ():
        subnet = ipaddress.ip_network(pool["Subnet"], strict=False)
        if subnet.version == 4:
            return str(pool.get("Gateway") or subnet[1])
    return None


def _refusal(address: Address) -> int | None:
    try:
        socket.create_server(address).close()
    except OSError as error:
        return error.errno
    return None


_ANOTHER_PORT = "give listen a name and a port of its own, and have the callers dial that."
_REMEDIES = {
    errno.EADDRINUSE: f"a program on this machine holds that port. Stop it, or {_ANOTHER_PORT}",
    errno.EACCES: f"only root may listen below port 1024, so {_ANOTHER_PORT}",
    errno.EADDRNOTAVAIL: (
        "that network is not on this machine, as with Docker Desktop, rootless Docker or a remote "
        "engine. Links need a Linux engine on this machine, or local processes."
    ),
}
