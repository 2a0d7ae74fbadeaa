"""Reasons not to start, found before anything is changed."""

import socket
from collections.abc import Sequence

from ....core.errors import ConfigError, did_you_mean
from ..addresses import Address, is_loopback
from ..spec import StackSpec
from .command import Compose
from .engine import Engine, tcp_ports
from .member import Member
from .model import Model


def check_services(spec: StackSpec, compose: Compose, model: Model) -> None:
    """Refuse a list of services that cannot be disrupted as asked."""
    for name, body in model.data["services"].items():
        if outside := next((key for key in ("provider", "models") if body.get(key)), None):
            raise ConfigError(
                f"The service {name!r} has `{outside}`, so Compose would set up something that is "
                "not a container, which could be neither reset nor taken down. Put it in a profile "
                "that is not active, or replace it with a container in an override file."
            )
    for index, name in enumerate(spec.services):
        place = f"compose.services[{index}] is {name!r}"
        if name not in model.services:
            raise ConfigError(f"{place}, {why_absent(name, compose, model)}")
        if name in model.jobs:
            raise ConfigError(
                f"{place}, a one-shot job that others wait for. Take it off the list."
            )
        mode = model.services[name].network_mode
        if "partition" in spec.disruptions and mode not in ("", "bridge"):
            raise ConfigError(
                f"{place}, which has network_mode {mode!r} and so no network of its own to be cut "
                "from. Leave out the service, or the fault 'partition'."
            )


def check_engine(spec: StackSpec, engine: Engine) -> None:
    if "pause" in spec.disruptions and not engine.can_pause:
        raise ConfigError(
            "The fault 'pause' needs cgroups, and this engine has none: a rootless one gets them "
            "only with cgroup v2 and systemd. Name the other faults in compose.faults."
        )


def why_absent(name: str, compose: Compose, model: Model) -> str:
    if name in model.data["services"]:
        return "which is scaled to 0 replicas."
    if compose.has_inactive(name):
        return "which belongs to a profile that is not active. Name it in compose.profiles."
    return (
        f"which is not a service in {compose.project.title}. {did_you_mean(name, model.services)}"
    )


def find_entries(
    spec: StackSpec, compose: Compose, model: Model, existing: Sequence[Member] = ()
) -> dict[Address, tuple[str, int]]:
    """Return the service and its own port behind each entry point, where that can be told.

    One that is not this stack's is refused: it would sail through every fault.
    """
    found = {
        entry: _behind(entry, spec, compose, model, existing)
        for entry in (spec.endpoint, *spec.entries)
    }
    return {entry: place for entry, place in found.items() if place}


def _behind(
    entry: Address, spec: StackSpec, compose: Compose, model: Model, existing: Sequence[Member]
) -> tuple[str, int] | None:
    host, port = entry
    key = "compose.base_url" if entry == spec.endpoint else "A request's base_url"
    published = {
        name: {(each.target, each.published) for each in service.ports}
        for name, service in model.services.items()
    }
    published |= {member.unit.service: set() for member in existing}
    for member in existing:
        now = member.found["NetworkSettings"].get("Ports")
        published[member.unit.service] |= tcp_ports(member.found["HostConfig"]["PortBindings"])
        published[member.unit.service] |= tcp_ports(now)
    on_host = [name for name, service in model.services.items() if service.network_mode == "host"]
    if named := model.service_called(host):
        service = model.services[named]
        exposed = str(port) in (
            str(each).partition("/")[0] for each in service.data.get("expose", ())
        )
        # A private copy publishes what it needs, unless the file shows the port to be a mistake.
        ours = spec.fresh_volumes and not service.network_mode and (exposed or not service.ports)
        if ours or named in on_host or any(target == port for target, _ in published[named]):
            return named, port
    else:
        if not (is_loopback(host) or "." in host or ":" in host or _resolves(host)):
            raise ConfigError(f"{key} names {host!r}, {why_absent(host, compose, model)}")
        for name, service in model.services.items():
            addresses = {joined.get("ipv4_address") for joined in service.networks.values()}
            if host in addresses:
                return name, port
            for target, outer in published[name]:
                if outer == port:
                    return name, target
        if on_host:
            return (on_host[0], port) if len(on_host) == 1 else None
    urls = sorted({f"http://{name}:{port}" for name in published for port, _ in published[name]})
    who = f"{named!r} does not publish its" if named else "no service publishes"
    remedy = f"Add to the service: ports: ['127.0.0.1::{port}']"
    raise ConfigError(
        f"{key} is at {host}:{port}, but {who} port {port}. "
        + (f"Published are: {', '.join(urls[:10])}." if urls else remedy)
    )


def _resolves(host: str) -> bool:
    try:
        return bool(socket.getaddrinfo(host, None))
    except (OSError, UnicodeError):
        return False
