"""What a Compose file suggests: where the app is, what may be disrupted, and its health path."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import ConfigError
from ...core.files import MIB
from ..topology.docker.model import Model, Port, Service
from ..topology.docker.project import Project

# Databases, queues, mail, debuggers and the like, by the ports that they listen on.
_NOT_HTTP = {
    *(21, 22, 25, 53, 389, 587, 1025, 1433, 1521, 1883, 2181, 2345, 3306, 4222, 4317, 5005, 5432),
    *(5671, 5672, 5678, 6379, 6432, 9042, 9092, 9229, 11211, 26257, 27017, 29092, 35729, 50051),
}
_USUAL = (80, 8080, 8000, 3000, 5000, 4000, 8081, 9000)
_TLS = (443, 8443)
_APP = {"api", "app", "backend", "server", "web", "gateway"}
_FRONT = {"nginx", "proxy", "caddy", "traefik", "haproxy", "frontend"}
_STORES = re.compile(
    r"postgres|postgis|mysql|mariadb|mongo|redis|valkey|rabbitmq|kafka|minio|elasticsearch"
    r"|opensearch|clickhouse|localstack|keycloak|nats|memcached|influxdb|meilisearch|vault|consul"
)
_TOOLS = re.compile(
    r"adminer|pgadmin|phpmyadmin|mongo-express|redis-?(commander|insight)|mailhog|mailpit|maildev"
    r"|mailcatcher|grafana|prometheus|jaeger|zipkin|kibana|swagger|portainer|kafka-ui|dozzle|flower"
)
_JOB = re.compile(
    r"(db)?(migrat(e|ions?|or)|seed(s|er)?|init(db)?|setup|bootstrap|fixtures?)|flyway|liquibase"
    r"|create(buckets?|topics?)?|tests?|lint"
)
_CHECKED_URL = re.compile(
    r"(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(\$?\{?[\w:-]+\}?))?(/[\w./-]*)"
)

# The likelier to mean "ready for requests", the earlier.
HEALTH_WORDS = ("readyz", "ready", "health", "healthz", "healthcheck", "livez", "ping")
_ROUTE = re.compile(
    rb"""["'`](?:GET )?((?:/(?:api|v\d))*/(%b)/?)["'`]""" % "|".join(HEALTH_WORDS).encode()
)
_SOURCES = (".py", ".js", ".mjs", ".ts", ".go", ".rb", ".rs", ".java", ".kt", ".cs", ".php", ".ex")
_NOT_OURS = {"node_modules", "vendor", "venv", "site-packages", "target", "dist", "test", "tests"}
_MAX_ENTRIES, _MAX_SOURCE_BYTES = 20_000, 32 * MIB


class Entry(NamedTuple):
    """A published port that may be the app's."""

    service: Service
    port: Port

    def url(self, project: Project) -> str:
        scheme, (target, published, host) = (
            "https" if self.port.target in _TLS else "http",
            self.port,
        )
        # A port from a variable differs between machines, and the service's name follows it.
        written = re.compile(rf"""(?<![\w-]){published}["']?:{target}\b""")
        if host in ("", "0.0.0.0", "127.0.0.1") and any(
            map(written.search, project.texts.values())
        ):
            return f"{scheme}://127.0.0.1:{published}"
        return f"{scheme}://{self.service.name}:{target}"


def _words(service: Service) -> set[str]:
    return set(re.split(r"[-_.]", service.name.lower()))


def _is(kind: re.Pattern[str], service: Service) -> bool:
    image = "" if "build" in service.data else str(service.data.get("image")).rpartition("/")[2]
    return bool(kind.match(image) or kind.fullmatch(service.name.lower()))


def entries(project: Project, model: Model) -> list[Entry]:
    """Return the ports that may speak HTTP, the likeliest to be the app's first."""

    def likelihood(entry: Entry) -> tuple[object, ...]:
        service, port = entry.service, entry.port.target
        return (
            not (_is(_TOOLS, service) or _is(_STORES, service)),
            port not in _TLS,
            bool(_words(service) & _APP),
            "api" in _words(service),
            "build" in service.data or bool(_words(service) & _FRONT),
            checked_path(entry) is not None,
            -_USUAL.index(port) if port in _USUAL else -len(_USUAL),
            len(service.needs),
        )

    found = [
        Entry(service, port)
        for _, service in sorted(model.services.items())
        for port in dict.fromkeys(service.ports)
        if port.target not in _NOT_HTTP
    ]
    if not found:
        raise ConfigError(
            f"No service in {project.title} publishes an HTTP port, so there is nothing to send "
            "requests to. Add one to the app's service, such as: ports: ['127.0.0.1::8080']"
        )
    return sorted(found, key=likelihood, reverse=True)


def why_spared(service: Service, model: Model) -> str | None:
    """Return why a service should not be disrupted, if there is a reason."""
    named_like_job = any(map(_JOB.fullmatch, _words(service))) and not service.meant_to_last
    if service.name in model.jobs or named_like_job:
        return "a one-shot job"
    return "a development tool" if _is(_TOOLS, service) else None


def checked_path(entry: Entry) -> str | None:
    """Return the path that the service's own health check asks this port for."""
    test = (entry.service.data.get("healthcheck") or {}).get("test") or ""
    for port, path in _CHECKED_URL.findall(str(test).replace("$$", "$")):
        if port.startswith("$") or (port or "80") == str(entry.port.target):
            return str(path)
    return None


def routed_path(service: Service) -> tuple[str, str] | None:
    """Return a health route that the service's source code spells out, and the file's name."""
    found = []
    budget = _MAX_SOURCE_BYTES
    for order, file in enumerate(_source_files(service)):
        with suppress(OSError), open(file, "rb") as source:
            code = source.read(MIB)
            for path, word in _ROUTE.findall(code):
                found.append((HEALTH_WORDS.index(word.decode()), order, path.decode(), file.name))
            if (budget := budget - len(code)) < 0:
                break
    return min(found)[2:] if found else None


def _source_files(service: Service) -> Iterator[Path]:
    """Yield the code in its bind mounts and build context, the shallowest first."""
    build = service.data.get("build")
    context = build.get("context") if isinstance(build, dict) else build
    places = [mount.source for mount in service.mounts if mount.kind == "bind"]
    waiting = deque(Path(place) for place in dict.fromkeys((*places, context)) if place)
    seen = 0
    while waiting and seen < _MAX_ENTRIES:
        path = waiting.popleft()
        with suppress(OSError):
            if path.is_dir():
                inside = sorted(path.iterdir())
                seen += len(inside)
                waiting += (
                    each
                    for each in inside
                    if each.name[0] != "." and each.name not in _NOT_OURS and not each.is_symlink()
                )
            elif path.suffix in _SOURCES and path.is_file():
                yield path
