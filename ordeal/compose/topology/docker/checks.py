"""Reasons not to start, found before anything is changed."""

import os
import socket
from collections.abc import Sequence

from ....core.errors import ConfigError, HarnessError, did_you_mean
from ..addresses import is_loopback, require_unused
from ..spec import StackSpec
from .command import Compose
from .engine import FOLDER, PROJECT, Engine, name_of, tcp_ports
from .member import Member
from .model import Model
from .project import Project


def check_services(spec: StackSpec, compose: Compose, model: Model) -> None:
    """Refuse a list of services that cannot be disrupted as asked."""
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


def why_absent(name: str, compose: Compose, model: Model) -> str:
    if name in model.data["services"]:
        return "which is scaled to 0 replicas."
    if compose.has_inactive(name):
        return "which belongs to a profile that is not active. Name it in compose.profiles."
    return (
        f"which is not a service in {compose.project.title}. {did_you_mean(name, model.services)}"
    )


def find_entry(
    spec: StackSpec, compose: Compose, model: Model, existing: Sequence[Member]
) -> str | None:
    """Return the service behind the endpoint, if it can be told.

    An endpoint that is not this stack's is refused: it would sail through every fault.
    """
    host, port = spec.endpoint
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
        if named in on_host or any(target == port for target, _ in published[named]):
            return named
    else:
        if not (is_loopback(host) or "." in host or ":" in host or _resolves(host)):
            raise ConfigError(
                f"compose.base_url names {host!r}, {why_absent(host, compose, model)}"
            )
        for name, service in model.services.items():
            addresses = {joined.get("ipv4_address") for joined in service.networks.values()}
            if host in addresses or port in {outer for _, outer in published[name]}:
                return name
        if on_host:
            return on_host[0] if len(on_host) == 1 else None
    urls = sorted({f"http://{name}:{port}" for name in published for port, _ in published[name]})
    who = f"{named!r} does not publish its" if named else "no service publishes"
    remedy = f"Add to the service: ports: ['127.0.0.1::{port}']"
    raise ConfigError(
        f"compose.base_url is at {host}:{port}, but {who} port {port}. "
        + (f"Published are: {', '.join(urls[:10])}." if urls else remedy)
    )


def _resolves(host: str) -> bool:
    try:
        return bool(socket.getaddrinfo(host, None))
    except (OSError, UnicodeError):
        return False


def check_endpoint_free(
    engine: Engine, spec: StackSpec, model: Model, entry: str | None, existing: Sequence[Member]
) -> None:
    """Refuse if something answers at the endpoint before the service behind it has started."""
    host, port = spec.endpoint
    if entry is None or not engine.local:
        return
    if any(each.unit.service == entry and each.found["State"]["Running"] for each in existing):
        return
    named = model.service_called(host)
    if not named or model.services[named].network_mode == "host":
        try:
            require_unused([(engine.host if named else host, port)])
        except HarnessError:
            if named or is_loopback(host):
                raise engine.port_in_use(port, entry) from None
            raise


def check_sidecars(spec: StackSpec, existing: Sequence[Member]) -> None:
    """Refuse to restart a container of the user's whose network another of theirs has joined."""
    for member in existing if {"kill", "stop"} & {*spec.disruptions} else ():
        if (owner := member.service.network_mode.partition("service:")[2]) in spec.services:
            raise ConfigError(
                f"Your {member.unit.service!r} shares the network of {owner!r}, and would be left "
                f"without one if that were restarted. Take your stack down first, or take "
                f"{owner!r} out of compose.services."
            )


def check_same_folder(project: Project, existing: Sequence[Member]) -> None:
    """Refuse to adopt the containers of another project whose folder has the same name."""
    for member in [] if project.named else existing:
        folder = member.found["Config"]["Labels"].get(FOLDER)
        if folder and os.path.realpath(folder) != os.path.realpath(project.folder):
            raise HarnessError(
                f"The container {name_of(member.found)!r} belongs to a project that is also called "
                f"{project.name!r}, but was started in {folder}. Set compose.project_name: to "
                f"another name for a stack of its own, or to {project.name!r} to test that one."
            )


def check_names_free(engine: Engine, model: Model, missing: Sequence[str]) -> None:
    for service in missing:
        name = model.services[service].data.get("container_name")
        if name and (holder := engine.find(name)) and name_of(holder) == name:
            other = (holder["Config"]["Labels"] or {}).get(PROJECT)
            raise HarnessError(
                f"{service!r} has the fixed container_name {name!r}, which is already taken by a "
                f"container{f' of the project {other!r}' if other else ''}. Such names are shared "
                "by all projects, private ones too. Remove that container, or drop container_name."
            )


def check_isolated(engine: Engine, project: Project, private: Model) -> None:
    """Refuse a private stack whose services could reach their namesakes, and so real data."""
    used = {key for service in private.services.values() for key in service.networks}
    networks = {private.engine_name("networks", key) for key in used}
    for each in engine.containers(project.name):
        if each["State"] == "running" and (
            both := networks & {*each["NetworkSettings"]["Networks"]}
        ):
            raise HarnessError(
                f"fresh_volumes would put a second copy of the stack on the external network "
                f"{min(both)!r}, where it could reach your running {name_of(each)!r} by the same "
                "service name. Stop your stack first."
            )
