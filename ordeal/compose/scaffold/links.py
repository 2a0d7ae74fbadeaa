"""Links to the databases and brokers that a project's services dial."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ..topology.docker.model import Model, Service
from .services import short_name, spelt, why_spared
from .sources import base_image, source_code

# Each kind by the start of its image's name, with its usual port.
_KINDS = [
    (re.compile(pattern), port)
    for pattern, port in (
        (r"postgres(ql)?(?![a-z])|postgis|pgvector|timescaledb", 5432),
        (r"pgbouncer", 6432),
        (r"mysql|mariadb|percona", 3306),
        (r"mssql|azure-sql-edge", 1433),
        (r"cockroach", 26257),
        (r"mongo(db)?(?![a-z])", 27017),
        (r"redis(?![a-z])|valkey|keydb|dragonfly", 6379),
        (r"memcached", 11211),
        (r"rabbitmq", 5672),
        (r"nats(?![a-z])", 4222),
        (r"(eclipse-)?mosquitto", 1883),
        (r"(cp-)?kafka(?![a-z])|redpanda", 9092),
        (r"(elastic|open)search(?!-dash)", 9200),
        (r"minio", 9000),
    )
]
_OWN_PORT = re.compile(r"(?:--port[= ]|-p |-c port=|\b(?:PGPORT|MYSQL_TCP_PORT)=)(\d{2,5})\b")
# A cluster's clients learn of other addresses from it, and go round a link.
_GOSSIP = (27017, 9092, 4222)
_CLUSTERED = re.compile(r"--replSet|cluster-enabled|sentinel")


class LinkDraft(NamedTuple):
    """A link that listens where its upstream does. With a `why_not`, it is commented out."""

    name: str
    address: str
    why_not: str = ""


def draft_links(model: Model) -> Iterator[LinkDraft]:
    apps = [each for each in model.services.values() if not why_spared(each, model)]
    apps = [each for each in apps if "backup" not in each.name + base_image(each)]
    stores = {each.name: port for each in apps if (port := _usual_port(each, apps))}
    for name, usual in sorted(stores.items()):
        store = model.services[name]
        # A store may dial another, as PgBouncer does.
        others = [each for each in apps if stores.get(each.name) != usual]
        hosts = sorted(store.host_names, key=lambda host: (host != name, host))
        dialled = [(host, each) for host in hosts for each in others if each.dials(host)]
        waiting = [each for each in others if name in each.needs]
        if not dialled and not waiting:
            dialled = list(islice(_dialled_in_code(hosts, others), 1))
        host = dialled[0][0] if dialled else name
        callers = [each for _, each in dialled] or waiting
        port = _dialled_port(host, callers, usual) or _own_port(store) or usual
        peers = [each for each in apps if each not in others and each is not store]
        why_not = ""
        if store.network_mode or (callers and all(each.network_mode == "host" for each in callers)):
            why_not = "it, or what dials it, has a network_mode"
        elif (
            store.replicas > 1
            or _CLUSTERED.search(spelt(store, "entrypoint", "command"))
            or (usual in _GOSSIP and any(each.dials(name) for each in peers))
        ):
            why_not = "it is part of a cluster, whose clients may dial any member"
        elif not callers:
            why_not = "no service is seen to dial it"
        elif not dialled and any(_goes_round(each, store) for each in callers):
            why_not = "it seems to be reached through a socket file or this machine"
        yield LinkDraft(name, f"{host}:{port}", why_not)


def _usual_port(service: Service, apps: list[Service]) -> int | None:
    """Tell a store by its image, by its name, or by the port on which it is dialled."""
    image = base_image(service)
    names = (short_name(image), short_name(image.partition("/server")[0]))
    for pattern, port in _KINDS:
        if any(map(pattern.match, names)) or pattern.fullmatch(service.name.lower()):
            return port
    for pattern, port in _KINDS:
        url = rf"(?:{pattern.pattern})[\w+]*://(\S*@)?{re.escape(service.name)}(?![\w.@-])"
        # Port 9000 is as likely to be an app's.
        address = url if port == 9000 else rf"{url}|(?<![\w.-]){re.escape(service.name)}:{port}\b"
        if any(each.mentions(address) for each in apps if each is not service):
            return port
    return None


def _dialled_in_code(hosts: list[str], apps: list[Service]) -> Iterator[tuple[str, Service]]:
    names = "|".join(map(re.escape, hosts))
    address = re.compile(rf"(?:://|@|(?i:host|server|addr)\w*\W{{1,5}})({names})(?![\w.-])")
    for app in apps:
        for _, code in source_code(app):
            if found := address.search(code):
                yield found[1], app


def _dialled_port(host: str, callers: list[Service], usual: int) -> int | None:
    settings = " ".join(
        f"{' '.join(map(str, each.environment.values()))} {spelt(each, 'command')}"
        for each in callers
    )
    found = re.findall(rf"(?<![\w.-]){re.escape(host)}:(\d{{2,5}})\b(?![^/\s]*@)", settings)
    return usual if str(usual) in found else int(found[0]) if found else None


def _own_port(store: Service) -> int | None:
    variables = " ".join(f"{name}={value}" for name, value in store.environment.items())
    match = _OWN_PORT.search(f"{spelt(store, 'entrypoint', 'command')} {variables}")
    return int(match[1]) if match else None


def _goes_round(caller: Service, store: Service) -> bool:
    sockets = {each.source for each in store.mounts if "/run/" in each.target and each.source}
    shared = any(each.source in sockets for each in caller.mounts)
    published = (rf"host\.docker\.internal:{port.published}\b" for port in store.ports)
    return shared or any(map(caller.mentions, published))
