"""What `compose config` prints, in one shape for every version. It holds secrets: never show it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, Self

from ....core.errors import ConfigError
from ..relations import transitive

Data = dict[str, Any]

STARTED, HEALTHY, COMPLETED = (
    f"service_{state}" for state in ("started", "healthy", "completed_successfully")
)
SHARED_NAMESPACES = {"network_mode": "NetworkMode", "pid": "PidMode", "ipc": "IpcMode"}

_PORT = re.compile(r"(?:(?:\[?(.*?)\]?:)?([\d-]*):)?(\d+)(?:-(\d+))?(?:/(\w+))?")


class Port(NamedTuple):
    """A published TCP port. `published` is None where the engine chooses."""

    target: int
    published: int | None
    host: str


class Mount(NamedTuple):
    kind: str
    source: str
    target: str
    writable: bool


@dataclass(frozen=True)
class Service:
    name: str
    data: Data = field(repr=False)

    @cached_property
    def needs(self) -> dict[str, str]:
        """The services that come first, each with its condition."""
        data = self.data
        joined = [str(data.get(key)).partition("service:")[2] for key in SHARED_NAMESPACES]
        for entry in (*data.get("links", ()), *data.get("volumes_from", ())):
            joined.append(entry.removeprefix("service:").partition(":")[0])
        needs = dict.fromkeys(filter(None, joined), STARTED)
        for name, how in _table(data.get("depends_on")).items():
            needs[name] = how.get("condition", STARTED)
        return needs

    def can_do_without(self, other: str) -> bool:
        return _table(self.data.get("depends_on")).get(other, {}).get("required") is False

    @cached_property
    def environment(self) -> dict[str, str | None]:
        pairs = (self.data.get("environment") or {}).items()
        return {str(key): None if value is None else unescape(value) for key, value in pairs}

    @cached_property
    def ports(self) -> tuple[Port, ...]:
        return tuple(port for entry in self.data.get("ports", ()) for port in _ports(entry))

    @cached_property
    def mounts(self) -> tuple[Mount, ...]:
        return tuple(map(_mount, self.data.get("volumes", ())))

    @property
    def network_mode(self) -> str:
        return str(self.data.get("network_mode") or "")

    @property
    def networks(self) -> dict[str, Data]:
        return {} if self.network_mode else _table(self.data.get("networks") or ["default"])

    @property
    def host_names(self) -> set[str]:
        """Every name by which other services can dial it."""
        aliases = (name for joined in self.networks.values() for name in joined.get("aliases", ()))
        return {self.name, self.data.get("container_name", self.name), *aliases}

    def mentions(self, pattern: str) -> bool:
        """Whether its environment or its command matches a regular expression."""
        settings = (*self.environment.values(), *map(self.data.get, ("command", "entrypoint")))
        return any(re.search(pattern, str(value)) for value in settings)

    def dials(self, host: str) -> bool:
        """Whether its settings use `host` as an address: a database may be called the same."""
        name = re.escape(host)
        hosts = (v for k, v in self.environment.items() if re.search("(?i)host|server|addr", k))
        address = rf"(//|@){name}(?![\w.-]|:[^/@]*@)|(?<![\w./-]){name}:\d|host(=|\W+){name}\b"
        return host in hosts or self.mentions(address)

    @property
    def replicas(self) -> int:
        deploy: Data = self.data.get("deploy") or {}
        return int(deploy["replicas"] if "replicas" in deploy else self.data.get("scale", 1))

    @property
    def meant_to_last(self) -> bool:
        """Whether the file shows it to be no one-shot job."""
        return bool(self.ports) or self.data.get("restart") in ("always", "unless-stopped")


@dataclass(frozen=True)
class Model:
    """The services that are to run, each after those that it needs."""

    name: str
    data: Data = field(repr=False)
    services: Mapping[str, Service]

    @classmethod
    def of(cls, name: str, data: Data) -> Self:
        services = {key: Service(key, body) for key, body in (data.get("services") or {}).items()}
        graph = {key: service.needs for key, service in services.items()}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            raise ConfigError(f"Services wait for each other: {', '.join(error.args[1])}") from None
        running = {
            key: services[key] for key in order if key in services and services[key].replicas
        }
        return cls(name, data, running)

    @property
    def legacy(self) -> bool:
        """Whether Compose 1 printed it."""
        return "name" not in self.data

    @cached_property
    def jobs(self) -> frozenset[str]:
        """The services that another waits to see finish."""
        needs = (need for service in self.services.values() for need in service.needs.items())
        return frozenset(name for name, condition in needs if condition == COMPLETED)

    @property
    def built(self) -> tuple[str, ...]:
        return tuple(name for name, each in self.services.items() if "build" in each.data)

    def service_called(self, host: str) -> str | None:
        """Return the service that a URL's host names. Hosts have no case; services do."""
        alike = (name for name in self.services if name.lower() == host.lower())
        return host if host in self.services else next(alike, None)

    def image(self, service: str) -> str:
        built = f"{self.name}{'_' if self.legacy else '-'}{service}".lower()
        return str(self.services[service].data.get("image") or built)

    def engine_name(self, kind: str, key: str) -> str:
        """Return what the engine calls one of the file's "networks" or "volumes"."""
        entry = (self.data.get(kind) or {}).get(key) or {}
        external = entry.get("external")
        given = external.get("name") if isinstance(external, dict) else entry.get("name")
        return str(given or (key if external else f"{self.name}_{key}"))

    def dependants_with(self, aliases: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
        """Return, by service, those that wait for it or dial it, at any remove.

        `aliases` gives the service behind each further host name.
        """
        direct = {}
        for name, each in self.services.items():
            hosts = {*each.host_names, *(host for host in aliases if aliases[host] == name)}
            direct[name] = [
                other.name
                for other in self.services.values()
                if name in other.needs or any(map(other.dials, hosts))
            ]
        return transitive(direct)

    def unconditional(self) -> Data:
        """Return overrides, by service, without which Compose 1 would wait for ever.

        It waits for a condition in `depends_on` even when it is told to start nothing.
        """
        return {
            name: {
                "depends_on": {other: {"condition": STARTED} for other in each.data["depends_on"]}
            }
            for name, each in self.services.items()
            if self.legacy and set(each.needs.values()) - {STARTED}
        }

    def dump(self) -> str:
        overrides = self.unconditional()
        services = {
            key: body | overrides.get(key, {}) for key, body in self.data["services"].items()
        }
        # JSON is YAML with no doubt about what is a string; YAML has no surrogate pairs, though.
        return json.dumps(self.data | {"services": services}, ensure_ascii=False, default=str)


def unescape(value: object) -> str:
    """Undo the doubling of `$` by which `config` keeps its output a valid input."""
    return str(value).replace("$$", "$")


def _table(value: Any) -> dict[str, Data]:
    """Read a setting that is either a list of names or a table of options by name."""
    if isinstance(value, dict):
        return {str(name): options or {} for name, options in value.items()}
    return {str(name): {} for name in value or ()}


def _ports(entry: Any) -> Iterator[Port]:
    if isinstance(entry, dict):
        host, published = entry.get("host_ip"), entry.get("published")
        first, last, protocol = entry["target"], None, entry.get("protocol")
    elif match := _PORT.fullmatch(str(entry)):
        host, published, first, last, protocol = match.groups()
    else:
        return
    if (protocol or "tcp") == "tcp":
        fixed = int(str(published)) if str(published).isdigit() else 0
        for target in range(int(first), int(last or first) + 1):
            yield Port(target, fixed or None, host or "")


def _mount(entry: Any) -> Mount:
    if isinstance(entry, dict):
        source, target = unescape(entry.get("source") or ""), unescape(entry["target"])
        return Mount(entry.get("type", "volume"), source, target, not entry.get("read_only"))
    source, target, mode = [*unescape(entry).rsplit(":", 2), "", ""][:3]
    if not target:
        return Mount("volume", "", source, True)
    kind = "bind" if re.search(r"[/\\]", source) else "volume"
    return Mount(kind, source, target, "ro" not in mode.split(","))
