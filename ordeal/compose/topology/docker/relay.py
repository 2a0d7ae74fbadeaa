"""A container that stands for link proxies where the others cannot dial this machine."""

import inspect
import ipaddress
import itertools
import json
import socket
import threading
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from ....core.errors import HarnessError
from ....net.link import LinkProxy
from ..addresses import LOOPBACK, Address
from ..tasks import wait_until
from . import relay_program
from .engine import PROJECT, RELAY, published_at
from .helpers import PYTHON, Helpers
from .model import Data, Model
from .network import Endpoint, connect, endpoints_of
from .routes import Route

_START_SECONDS = 60.0
_RETRY_SECONDS = 0.05


class Relay:
    """Serves the links that share one name. It lasts through resets, and so keeps its addresses."""

    def __init__(
        self,
        helpers: Helpers,
        model: Model,
        routes: Sequence[Route],
        others: Collection[int],
    ) -> None:
        engine, first, project = helpers.engine, routes[0], model.name
        networks = [engine.api.inspect_network(each["Id"]) for each in engine.networks(project)]
        fixed = {
            model.engine_name("networks", key)
            for service in model.services.values()
            for key, joined in service.networks.items()
            if joined.get("ipv4_address")
        }
        image = helpers.require(PYTHON, f"On this engine or port, link {first.link!r}")
        used = {*others, *(route.port for route in routes)}
        spare = (port for port in itertools.count(7700) if port not in used)
        self._ports = {route.link: (next(spare), next(spare)) for route in routes}
        plan = {
            "links": [[r.port, *self._ports[r.link], _host_of(r), r.upstream[1]] for r in routes],
            "others": [[port, _host_of(first)] for port in others],
        }
        published = [f"{port}/tcp" for pair in self._ports.values() for port in pair]
        anywhere = [{"HostIp": LOOPBACK if engine.local else "", "HostPort": ""}]
        open_ones = [each["Name"] for each in networks if not each["Internal"]]
        if not open_ones:  # Ports are published only through a network with a way out.
            open_ones = [f"{project}_ordeal_relay_{first.port}"]
            engine.api.create_network(open_ones[0], labels={**helpers.labels, PROJECT: project})
        places = {
            each["Name"]: _out_of_the_way(each) if each["Name"] in fixed else {}
            for each in networks
        }
        home = open_ones[0]
        container = helpers.create(
            image,
            ["python3", "-I", "-c", inspect.getsource(relay_program), json.dumps(plan)],
            {"NetworkMode": home, "PortBindings": dict.fromkeys(published, anywhere)},
            RELAY,
            ExposedPorts={port: {} for port in published},
            NetworkingConfig={"EndpointsConfig": {home: places.pop(home, {})}},
        )
        for name, settings in places.items():
            connect(engine, container, name, Endpoint(settings))
        engine.start(container, f"the relay of link {first.link}")
        wait_until(lambda: engine.logs(container, 1), _START_SECONDS)
        if [text for _, text in engine.logs(container, 1)] != ["listening"]:
            raise HarnessError(f"The relay of link {first.link!r} did not start.")
        found = engine.inspect(container)
        self._addresses = {name: each.address for name, each in endpoints_of(found).items()}
        self._published = {
            port: published_at(engine, found, port)
            for pair in self._ports.values()
            for port in pair
        }
        self._closed = threading.Event()
        self._waiting: dict[str, socket.socket] = {}

    def address_on(self, networks: Iterable[str]) -> str | None:
        """Return its address for a container that is on these networks."""
        return next((self._addresses[name] for name in networks if name in self._addresses), None)

    def way_to(self, route: Route) -> Address | None:
        """Return where this machine reaches a link's upstream."""
        return self._published[self._ports[route.link][1]]

    def feed(self, route: Route, proxy: LinkProxy) -> None:
        """From now on, bring the link's callers to its proxy."""
        arguments = route.link, proxy
        threading.Thread(
            target=self._feed, args=arguments, name="ordeal-relay", daemon=True
        ).start()

    def _feed(self, link: str, proxy: LinkProxy) -> None:
        pick_up = self._published[self._ports[link][0]]
        while pick_up and not self._closed.is_set():
            caller = self._waiting[link] = socket.socket()
            with suppress(OSError):
                caller.connect(pick_up)
                if not self._closed.is_set() and caller.recv(1):
                    work, arguments = relay_program.pass_on, (caller, *proxy.address)
                    threading.Thread(target=work, args=arguments, daemon=True).start()
                    continue
            caller.close()
            self._closed.wait(_RETRY_SECONDS)

    def close(self) -> None:
        self._closed.set()
        for each in list(self._waiting.values()):
            relay_program.abort(each)


def _host_of(route: Route) -> str:
    """Return the name under which the engine's DNS knows the upstream."""
    service = route.service
    return service.network_mode.partition("service:")[2] or service.name if service else ""


def _out_of_the_way(network: Data) -> Data:
    """Ask for a high address where services may have fixed ones, as the relay starts first."""
    pools = (ipaddress.ip_network(p["Subnet"], strict=False) for p in network["IPAM"]["Config"])
    subnet = next(pool for pool in pools if pool.version == 4)
    return {"IPAMConfig": {"IPv4Address": str(subnet[-2 - len(network["Containers"] or ())])}}
