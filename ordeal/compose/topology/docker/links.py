"""Putting link proxies between containers.

A proxy runs in our process and listens on the gateway of one of the project's networks, which is
this machine as the containers see it. An entry in their /etc/hosts, which outranks Docker's DNS,
gives it its name. Where we cannot listen there, the name leads to a relay container instead.
"""

import ipaddress
import itertools
import re
import socket
import time
from collections.abc import Iterator, Sequence
from functools import partial

from ....core.errors import ConfigError, HarnessError
from ..addresses import LOOPBACK, Address, as_ip
from ..proxies import Proxies
from . import health
from .engine import PROJECT, doing
from .helpers import Helpers
from .member import Member
from .model import Data, Model, Service
from .relay import Relay
from .routes import Route, entry_for

_FRESH_SECONDS = 0.25


class Wiring:
    """Starts the proxies, and amends the blueprints of our containers to use them."""

    def __init__(
        self, helpers: Helpers, model: Model, members: Sequence[Member], proxies: Proxies
    ) -> None:
        self._helpers, self._engine = helpers, helpers.engine
        self._model, self._members, self._proxies = model, members, proxies
        self._known: dict[str, tuple[float, list[str]]] = {}
        self._turns = itertools.count()
        self._taken: set[Address] = set()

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
        upstreams = [m for m in self._members if m.service is first.service and first.transparent]
        others = {port for member in upstreams for port in health.exposed(member)} - linked
        gateway = self._gateway(first, linked | others)
        if gateway:
            self._listen(gateway, routes, others)
        elif first.on_loopback:
            self._listen(None, routes, others)
            return
        relay = None if gateway else self._relay(routes, others)
        for member in () if as_ip(first.name) else self._members:
            plan = member.blueprint
            if not plan or member in upstreams or plan.host["NetworkMode"].startswith("container:"):
                continue
            if address := relay.address_on(plan.endpoints) if relay else gateway:
                hosts = plan.host["ExtraHosts"] or ()
                kept = [entry for entry in hosts if re.split("[:=]", entry)[0] != first.name]
                plan.host["ExtraHosts"] = [*kept, f"{first.name}:{address}"]
                plan.amended = True

    def _listen(self, gateway: str | None, routes: list[Route], others: set[int]) -> None:
        for route in routes:
            dial = partial(self._find, route.service, route.upstream)
            if route.on_loopback:
                self._proxies.start(route.link, (LOOPBACK, route.port), dial)
                dial = partial(self._find, None, (LOOPBACK, route.port))
            if gateway:
                name = None if route.on_loopback else route.link
                self._proxies.start(name, (gateway, route.port), dial)
                self._taken.add((gateway, route.port))
        for port in others:
            if gateway:
                dial = partial(self._find, routes[0].service, (routes[0].name, port))
                self._proxies.start(None, (gateway, port), dial)
                self._taken.add((gateway, port))

    def _relay(self, routes: list[Route], others: set[int]) -> Relay:
        relay = Relay(self._helpers, self._model, routes, others)
        self._proxies.also_close(relay.close)
        for route in routes:
            dial = partial(self._through, relay, route)
            relay.feed(route, self._proxies.start(route.link, (LOOPBACK, 0), dial))
        return relay

    def _through(self, relay: Relay, route: Route) -> Address | None:
        place = self._find(route.service, route.upstream)
        return relay.way_to(route) if place and route.service else place

    def _gateway(self, route: Route, ports: set[int]) -> str | None:
        """Return a gateway on which we can listen on all these ports, if there is one."""
        gateways = list(self._gateways(route)) if self._engine.near else []
        if as_ip(route.name):
            if route.name not in gateways:
                raise ConfigError(
                    f"link {route.link!r}: listen is at {route.name}, which is neither loopback "
                    "nor this machine on the project's network. Make listen the same as upstream, "
                    "or give it a name."
                )
            return route.name
        for member in self._members:
            known = member.adopted and entry_for(route.name, member.found["HostConfig"])
            if known and known in gateways:
                return known
            if known:
                raise HarnessError(
                    f"link {route.link!r}: {member.unit} already has an address for "
                    f"{route.name!r}, at which no proxy can be put. Take the stack down first."
                )
        # A port that one of our containers is about to publish everywhere is as good as taken.
        plans = (member.blueprint for member in self._members if member.blueprint)
        bound = (each for plan in plans for each in (plan.host["PortBindings"] or {}).values())
        everywhere = {b["HostPort"] for each in bound for b in each if b["HostIp"] != LOOPBACK}
        if not gateways or everywhere & set(map(str, ports)):
            return None
        free = (g for g in gateways if not any((g, port) in self._taken for port in ports))
        gateway = next(free, None) or self._another_gateway()
        return gateway if gateway and all(_can_listen((gateway, p)) for p in ports) else None

    def _another_gateway(self) -> str | None:
        """Two upstreams use the same port. Any container with a way out reaches any gateway."""
        name = f"{self._model.name}_ordeal_link_{len(self._taken)}"
        labels = {**self._helpers.labels, PROJECT: self._model.name}
        made = self._engine.api.create_network(name, labels=labels)
        return _gateway_of(self._engine.api.inspect_network(made["Id"]))

    def _gateways(self, route: Route) -> Iterator[str]:
        """Yield those of the project's own networks, the likeliest to be reachable first."""

        def likelihood(network: Data) -> tuple[bool, int]:
            joined = [
                each.name
                for each in self._model.services.values()
                if network["Name"]
                in {self._model.engine_name("networks", n) for n in each.networks}
            ]
            return bool(route.service and route.service.name in joined), len(joined)

        networks = self._engine.networks(self._model.name)
        networks.sort(key=lambda network: (likelihood(network), network["Name"]), reverse=True)
        yield from filter(None, (_gateway_of(n) for n in networks if n["Driver"] == "bridge"))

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


def _can_listen(address: Address) -> bool:
    try:
        socket.create_server(address).close()
    except OSError:
        return False
    return True
