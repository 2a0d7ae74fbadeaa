"""Cutting a container from its networks, and putting it back where it was."""

import ipaddress
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile

from msgspec import Struct

from .engine import Engine
from .helpers import SHELL, Helpers
from .model import Data

_MAX_GAPS = 32


class Endpoint(Struct, frozen=True):
    """A container's place on one network.

    Attributes:
        settings: What was asked for (aliases, links, fixed addresses), in the engine's terms.
        address: The IPv4 address that it had, fixed or not.
    """

    settings: Data
    address: str = ""


def endpoints_of(container: Data) -> dict[str, Endpoint]:
    endpoints = {}
    for network, joined in (container["NetworkSettings"]["Networks"] or {}).items():
        settings = {key: joined.get(key) for key in ("IPAMConfig", "Links", "DriverOpts")}
        settings["GwPriority"] = joined.get("GwPriority")
        # The engine adds the short id by itself.
        settings["Aliases"] = [
            alias for alias in joined.get("Aliases") or () if alias != container["Id"][:12]
        ]
        if container["State"]["Status"] == "created":  # Only then is it one that was asked for.
            settings["MacAddress"] = joined.get("MacAddress")
        asked = {key: value for key, value in settings.items() if value}
        endpoints[network] = Endpoint(asked, joined.get("IPAddress") or "")
    return endpoints


def connect(engine: Engine, container: str, network: str, endpoint: Endpoint) -> None:
    # The SDK's own call knows only some of the settings.
    body = {"Container": container, "EndpointConfig": endpoint.settings}
    engine.call("POST", f"/networks/{network}/connect", json=body)


def cut(engine: Engine, container: str) -> None:
    for network in endpoints_of(engine.inspect(container)):
        engine.api.disconnect_container_from_network(container, network)


def rejoin(helpers: Helpers, container: str, saved: Mapping[str, Endpoint]) -> list[str]:
    """Reconnect it. Return the networks on which it could not get its old address back."""
    engine = helpers.engine
    found = engine.inspect(container)
    missing = {name: each for name, each in saved.items() if name not in endpoints_of(found)}
    for network, endpoint in missing.items():
        dynamic = found["State"]["Running"] and "IPAMConfig" not in endpoint.settings
        with _filling_gaps(helpers, network, endpoint.address if dynamic else ""):
            connect(engine, container, network, endpoint)
    now = endpoints_of(engine.inspect(container)) if missing else {}
    return [name for name in missing if now[name].address not in ("", saved[name].address)]


@contextmanager
def _filling_gaps(helpers: Helpers, network: str, address: str) -> Iterator[None]:
    """Hold the free addresses below `address`, so that it is the next to be handed out.

    An address can be asked for only on a network with a configured subnet. Elsewhere the engine
    gives the lowest that is free, and each finished job has left a gap.
    """
    holders: list[str] = []
    try:
        if address:
            details = helpers.engine.api.inspect_network(network)
            gaps = _gaps(details, ipaddress.IPv4Address(address))
            for _ in range(gaps if gaps and helpers.image_with(SHELL) else 0):
                holders.append(helpers.idle({"NetworkMode": network}))
        yield
    finally:
        for holder in holders:
            helpers.engine.remove(holder)


def occupy(helpers: Helpers, network: str, address: str) -> None:
    """Put a container that answers nothing at a free address, and at each free one below it."""
    for _ in range(_MAX_GAPS):
        holder = helpers.idle({"NetworkMode": network})
        given = endpoints_of(helpers.engine.inspect(holder))[network].address
        if ipaddress.IPv4Address(given) >= ipaddress.IPv4Address(address):
            return


def _gaps(network: Data, address: ipaddress.IPv4Address) -> int:
    pools = network["IPAM"]["Config"] or ()
    taken = {each["IPv4Address"].partition("/")[0] for each in network["Containers"].values()}
    for pool in pools:
        subnet = ipaddress.ip_network(pool["Subnet"], strict=False)
        span = ipaddress.ip_network(pool.get("IPRange") or subnet, strict=False)
        if address in span and str(address) not in taken:
            taken |= {pool.get("Gateway") or str(subnet[1]), str(subnet[0])}
            taken |= set((pool.get("AuxiliaryAddresses") or {}).values())
            lower = takewhile(lambda each: each != address, span)
            gaps = sum(str(each) not in taken for each in lower)
            return gaps if gaps <= _MAX_GAPS else 0
    return 0
