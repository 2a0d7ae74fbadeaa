"""What cannot be made private, found before anything is changed."""

import ipaddress
import re
from collections.abc import Iterator, Sequence

from .....core.errors import ConfigError, HarnessError
from ...spec import StackSpec
from ..engine import Engine, name_of
from ..model import SHARED_NAMESPACES, Model, Service
from ..routes import HOST_ALIAS, Route

_CONSENT = "Or set fresh_volumes = false, to test your own containers and data."
_ENGINE_SOCKET = re.compile(r"(docker|podman)\.sock$|^(/var)?/run/?$")


def check_can_be_private(model: Model, routes: Sequence[Route]) -> None:
    for service in model.services.values():
        for problem, remedy in _ties(service, model, routes):
            raise ConfigError(
                f"The stack cannot run as a private copy: {service.name!r} {problem}. "
                f"{remedy}, in an override file if you like. {_CONSENT}"
            )


def _ties(service: Service, model: Model, routes: Sequence[Route]) -> Iterator[tuple[str, str]]:
    """Yield each way in which a copy of it would touch what is real, with a remedy."""
    data = service.data
    if service.network_mode == "host":
        yield "has network_mode: host", "Take that out and publish its ports"
    elif service.network_mode.partition(":")[0] not in (
        "",
        "bridge",
        "none",
        "service",
        "container",
    ):
        yield f"joins the network {service.network_mode!r}", "Give it a network of the project"
    for key in (*SHARED_NAMESPACES, "volumes_from"):
        values = data.get(key) if key == "volumes_from" else [data.get(key)]
        if any(str(value).startswith("container:") for value in values or ()):
            yield f"has {key} of a container outside the project", "Make that one a service"
    if data.get("external_links"):
        yield "has external_links", "Make what it links to a service"
    for key in service.networks:
        network = (model.data.get("networks") or {}).get(key) or {}
        name = model.engine_name("networks", key)
        if network.get("external"):
            yield (
                f"joins the external network {name!r}, where it could reach real services",
                "Give that network `external: false`, and add any service that it needs there",
            )
        if network.get("driver") in ("macvlan", "ipvlan"):
            yield f"joins {name!r}, which is this machine's own network", "Make that a bridge"
    if any(each.kind == "bind" and each.writable and each.source == "/" for each in service.mounts):
        yield "can write to all of this machine's files", "Mount / read-only"
    linked = {route.port for route in routes if route.name == HOST_ALIAS}
    for other in model.services.values():
        for port in other.ports:
            dialled = rf"{re.escape(HOST_ALIAS)}:{port.published}\b"
            if port.published not in linked and service.mentions(dialled):
                yield (
                    f"dials {HOST_ALIAS}:{port.published}, which is your own {other.name!r}",
                    f"Have it dial {other.name}:{port.target}",
                )


def check_possible(service: Service, how: str) -> None:
    fixed = any(joined.get("ipv4_address") for joined in service.networks.values())
    if how == "readdress" and (fixed or service.network_mode):
        why = "a fixed ipv4_address" if fixed else f"network_mode {service.network_mode!r}"
        raise ConfigError(
            f"{service.name!r} has {why}, so it cannot come back at another address. "
            "Leave out the service, or the fault 'readdress'."
        )


def check_faults(spec: StackSpec, model: Model) -> None:
    for name in spec.services:
        for how in spec.disruptions:
            check_possible(model.services[name], how)


def sees_the_engine(engine: Engine, model: Model) -> bool:
    """Whether a service, such as Traefik, is given the engine and so would act on every copy."""
    for service in model.services.values():
        if any(
            each.kind == "bind" and _ENGINE_SOCKET.search(each.source) for each in service.mounts
        ):
            for each in engine.containers(model.name):
                if each["State"] == "running":
                    raise HarnessError(
                        f"{service.name!r} mounts the engine's socket, so it would take your "
                        f"running {name_of(each)!r} and its copy for one service. Stop your stack "
                        f"first (docker compose stop). {_CONSENT}"
                    )
            return True
    return False


def subnets_to_keep(engine: Engine, model: Model) -> set[str]:
    """Return the networks whose configured subnets are free. A copy does without the others'."""
    keep = set()
    used = {key for service in model.services.values() for key in service.networks}
    for key in used:
        network = (model.data.get("networks") or {}).get(key) or {}
        pools = (network.get("ipam") or {}).get("config") or ()
        wanted = [ipaddress.ip_network(p["subnet"], strict=False) for p in pools if "subnet" in p]
        holders = [
            each["Name"]
            for each in (engine.api.networks() if wanted else ())
            for pool in each["IPAM"]["Config"] or ()
            if any(ipaddress.ip_network(pool["Subnet"], strict=False).overlaps(w) for w in wanted)
        ]
        if wanted and not holders:
            keep.add(key)
        elif holders and any(
            _relies_on(each, key, str(wanted[0])) for each in model.services.values()
        ):
            raise HarnessError(
                f"The stack cannot run as a private copy: its services have fixed addresses in "
                f"{wanted[0]}, which the network {holders[0]!r} holds. Take that stack down first "
                f"(docker compose down), or use service names in place of addresses. {_CONSENT}"
            )
    return keep


def _relies_on(service: Service, network: str, subnet: str) -> bool:
    joined = service.networks.get(network, {})
    prefix = re.escape(".".join(subnet.split(".")[:2]))
    return bool(joined.keys() & {"ipv4_address", "ipv6_address"}) or service.mentions(
        rf"\b{prefix}\."
    )
