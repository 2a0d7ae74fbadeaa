"""How to make a container again without Compose."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .engine import RUN, Engine, name_of
from .model import SHARED_NAMESPACES, Data, Model, Service
from .network import Endpoint, connect, endpoints_of


@dataclass
class Blueprint:
    """Taken from a container that Compose has created and nothing has started.

    Attributes:
        amended: Whether it now differs from that container.
    """

    name: str
    config: Data = field(repr=False)
    endpoints: dict[str, Endpoint]
    amended: bool = False

    @classmethod
    def of(cls, container: Data, names: Mapping[str, str], run: str) -> "Blueprint":
        """`names` gives the name of each container of the stack, by the id that a reset changes."""
        config = copy.deepcopy(container["Config"])
        host = config["HostConfig"] = copy.deepcopy(container["HostConfig"])
        config["Image"] = container["Image"]  # The tag may be moved while we run.
        config["Labels"][RUN] = run
        if config["Hostname"] == container["Id"][:12]:
            del config["Hostname"]

        def by_name(reference: str) -> str:
            return re.sub(r"\w{64}", lambda found: names.get(found[0], found[0]), reference)

        for key in SHARED_NAMESPACES.values():
            host[key] = by_name(host.get(key) or "")
        host["VolumesFrom"] = [by_name(each) for each in host.get("VolumesFrom") or ()]
        return cls(name_of(container), config, endpoints_of(container))

    @property
    def host(self) -> Data:
        host: Data = self.config["HostConfig"]
        return host

    def mount(self, source: str, target: str, *options: str) -> None:
        """Put a volume or a path of the engine's machine at `target`, in place of what is there."""
        host = self.host
        binds = [each for each in host.get("Binds") or () if each.split(":")[1:2] != [target]]
        host["Binds"] = [*binds, ":".join([source, target, ",".join(options) or "rw"])]
        host["Mounts"] = [each for each in host.get("Mounts") or () if each["Target"] != target]
        self.amended = True

    @property
    def stands_alone(self) -> bool:
        """Whether it can be created out of turn: it names no container, and fills no volume."""
        host = self.host
        shares = any(host[key].startswith("container:") for key in SHARED_NAMESPACES.values())
        volumes = any(not each.startswith("/") for each in host.get("Binds") or ())
        return not (shares or volumes or any(map(host.get, ("VolumesFrom", "Links", "Mounts"))))

    def complete(self, model: Model, service: Service, names: Mapping[str, Sequence[str]]) -> None:
        """Add what Compose 1 puts off until it starts a container. `names` is by service."""
        for option, key in SHARED_NAMESPACES.items():
            if owner := str(service.data.get(option)).partition("service:")[2]:
                self.host[key] = f"container:{next(iter(names.get(owner, ())), owner)}"
                self.amended = True
        if service.network_mode.startswith("service:"):
            self.endpoints = {}
        for network, endpoint in wanted_endpoints(model, service, names).items():
            if network not in self.endpoints or "Links" in endpoint.settings:
                self.endpoints[network] = endpoint
                self.amended = True

    def create(self, engine: Engine) -> str:
        first = self.host["NetworkMode"]
        settings = {name: each.settings for name, each in self.endpoints.items() if name == first}
        config = self.config | {"NetworkingConfig": {"EndpointsConfig": settings}}
        made = str(engine.api.create_container_from_config(config, self.name)["Id"])
        if self.endpoints.keys() - settings.keys():
            joined = endpoints_of(engine.inspect(made))  # The first may go by another name.
            for network in self.endpoints.keys() - joined.keys():
                connect(engine, made, network, self.endpoints[network])
        return made


def wanted_endpoints(
    model: Model, service: Service, names: Mapping[str, Sequence[str]]
) -> dict[str, Endpoint]:
    """Return the places on networks that the file gives a service."""
    links = []
    for entry in service.data.get("links", ()):
        target, _, alias = entry.partition(":")
        links += [f"{name}:{alias or target}" for name in names.get(target, ())]
    for entry in service.data.get("external_links", ()):
        links.append(entry if ":" in entry else f"{entry}:{entry}")
    endpoints = {}
    for key, options in service.networks.items():
        fixed = {
            "IPv4Address": options.get("ipv4_address"),
            "IPv6Address": options.get("ipv6_address"),
            "LinkLocalIPs": options.get("link_local_ips"),
        }
        settings = {
            "Aliases": [service.name, *options.get("aliases", ())],
            "IPAMConfig": {name: value for name, value in fixed.items() if value},
            "Links": links,
        }
        asked = {name: value for name, value in settings.items() if value}
        endpoints[model.engine_name("networks", key)] = Endpoint(asked)
    return endpoints
