"""What each service of a Compose project seems to be, and where the app is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...core.errors import ConfigError
from ..topology.docker.model import Model, Port, Service
from ..topology.docker.project import Project
from .sources import mounted_settings

# Databases, queues, mail, debuggers and the like, by the ports that they listen on.
_NOT_HTTP = {
    *(21, 22, 25, 53, 389, 587, 1025, 1433, 1521, 1883, 2181, 2345, 3306, 4222, 4317, 5005, 5432),
    *(5671, 5672, 5678, 6379, 6432, 9042, 9092, 9229, 11211, 26257, 27017, 29092, 35729, 50051),
}
_USUAL = (80, 8080, 8000, 3000, 5000, 4000, 8081, 9000)
_TLS = (443, 8443)
_APP = {"api", "app", "backend", "server", "web", "gateway"}
_PROXIES = re.compile(
    r"nginx|openresty|caddy|traefik|haproxy|envoy|kong|httpd|varnish|(reverse[-_]?)?proxy|ingress"
    r"|lb|(load[-_]?)?balancer"
)
_STORES = re.compile(
    r"postgres|postgis|mysql|mariadb|mongo|redis|valkey|rabbitmq|kafka|minio|elasticsearch"
    r"|opensearch|clickhouse|localstack|keycloak|nats|memcached|influxdb|meilisearch|vault|consul"
)
_TOOLS = re.compile(
    r"adminer|pgadmin|phpmyadmin|mongo-express|redis-?(commander|insight)|mailhog|mailpit|maildev"
    r"|mailcatcher|grafana|prometheus|jaeger|zipkin|kibana|swagger|portainer|kafka-ui|dozzle|flower"
    r"|[\w-]+[-_]exporter|watchtower|pgweb"
)
_JOB = re.compile(
    r"(db)?(migrat(e|ions?|or)|seed(s|er)?|init(db)?|setup|bootstrap|fixtures?)|flyway|liquibase"
    r"|create(buckets?|topics?)?|prestart|lint"
)
_RUNNERS = r"playwright|cypress|selenium|k6|locust|newman|jmeter|gatling|schemathesis|pytest|karma"
_RUNNER_NAME = re.compile(rf"{_RUNNERS}|e2e|(load|smoke|unit)?test(s|er)?|sut|specs?")
_RUNS_TESTS = re.compile(
    rf"(?<![\w./-])({_RUNNERS}|jest|vitest|mocha|rspec|phpunit|tox|unittest"
    r"|(npm|yarn|pnpm|go|cargo|mvn|gradlew?|make|rails|manage\.py)( run)? test)(?![\w/])"
)
_ENGINE_SOCKET = re.compile(r"(docker|podman)\.sock$")
_PASSES_ON = re.compile(
    r"(proxy|uwsgi|fastcgi|grpc)_pass|reverse_proxy|ProxyPass|backend|cluster|servers"
)
_LISTENS = re.compile(
    r"(?:--port[= ]|-p |http\.server |(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\s):|\bPORT=)(\d{2,5})\b"
)


class Entry(NamedTuple):
    """A port that may be the app's."""

    service: Service
    port: Port

    def url(self, project: Project) -> str:
        target, published, host = self.port
        scheme = "https" if target in _TLS else "http"
        # A port from a variable differs between machines, and the service's name follows it.
        written = re.compile(rf"""(?<![\w-]){published}["']?:{target}\b""")
        fixed = host in ("", "0.0.0.0", "127.0.0.1") and any(
            map(written.search, project.texts.values())
        )
        if fixed or self.service.network_mode == "host":
            return f"{scheme}://127.0.0.1:{published}"
        return f"{scheme}://{self.service.name}:{target}"


def words_of(service: Service) -> set[str]:
    return set(re.split(r"[-_.]", service.name.lower()))


def short_name(image: str) -> str:
    """Return the last part of an image's name, without its tag."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[0].lower()


def _pulled(service: Service) -> str:
    return "" if "build" in service.data else str(service.data.get("image"))


def spelt(service: Service, *keys: str) -> str:
    """Return some of a service's commands as one text."""
    values = (service.data.get(key) or [] for key in keys)
    return " ".join(each if isinstance(each, str) else " ".join(map(str, each)) for each in values)


def _is(kind: re.Pattern[str], service: Service) -> bool:
    return bool(kind.match(short_name(_pulled(service))) or kind.fullmatch(service.name.lower()))


def _runs_tests(service: Service, model: Model) -> bool:
    if re.search(rf"(^|/)({_RUNNERS})\b", _pulled(service)):
        return True
    if any(
        service.name in other.needs and not _is_named_runner(other)
        for other in model.services.values()
    ):
        return False  # Such as "test-db".
    return not _is(_STORES, service) and (
        _is_named_runner(service)
        or bool(_RUNS_TESTS.search(spelt(service, "entrypoint", "command")))
    )


def _is_named_runner(service: Service) -> bool:
    words = words_of(service)
    # "test-api" with a port is the app under test.
    return any(map(_RUNNER_NAME.fullmatch, words)) and not (words & _APP and service.ports)


def why_spared(service: Service, model: Model) -> str | None:
    """Return why a service should not be disrupted, if there is a reason."""
    if _runs_tests(service, model):
        return "a test runner"
    named_like_job = any(map(_JOB.fullmatch, words_of(service))) and not service.meant_to_last
    if service.name in model.jobs or named_like_job:
        return "a one-shot job"
    return "a development tool" if _is(_TOOLS, service) else None


def fronted_by(proxy: Service, model: Model) -> list[Service]:
    """Return the services that a reverse proxy passes requests to, the likeliest app first."""
    if not (_is(_PROXIES, proxy) or any(map(_PROXIES.fullmatch, words_of(proxy)))):
        return []
    # One that finds its services through the engine would find those of every copy.
    if any(_ENGINE_SOCKET.search(mount.source) for mount in proxy.mounts):
        return []
    settings = mounted_settings(proxy)
    if settings and not _PASSES_ON.search(settings):
        return []  # It only serves files.
    others = [
        each
        for each in model.services.values()
        if each is not proxy and not why_spared(each, model) and not _is(_STORES, each)
    ]
    named = [
        each for each in others if re.search(rf"(//|\s){re.escape(each.name)}[:;/\s]", settings)
    ]
    found = named or [each for each in others if each.name in proxy.needs or proxy.dials(each.name)]
    if not found and ("build" in proxy.data or settings):
        found = others
    return sorted(found, key=_app_likeness, reverse=True)


def _app_likeness(service: Service) -> tuple[bool, ...]:
    words = words_of(service)
    return (
        bool(words & _APP),
        "api" in words,
        "build" in service.data,
        "healthcheck" in service.data,
    )


def entries(project: Project, model: Model) -> list[Entry]:
    """Return the ports that may speak HTTP, the likeliest way in first."""
    proxies = {name for name, each in model.services.items() if fronted_by(each, model)}

    def likelihood(entry: Entry) -> tuple[object, ...]:
        service, port = entry.service, entry.port.target
        return (
            not why_spared(service, model) and not _is(_STORES, service),
            port not in _TLS,
            # Users come through the proxy, and it has bugs of its own, such as a stale address.
            service.name in proxies,
            _app_likeness(service),
            -_USUAL.index(port) if port in _USUAL else -len(_USUAL),
            len(service.needs),
        )

    found = [
        Entry(service, port)
        for _, service in sorted(model.services.items())
        for port in dict.fromkeys(_ports(service))
        if port.target not in _NOT_HTTP and not _runs_tests(service, model)
    ]
    if not found:
        raise ConfigError(
            f"No service in {project.title} publishes an HTTP port, so there is nothing to send "
            "requests to. Add one to the app's service, such as: ports: ['127.0.0.1::8080']"
        )
    return sorted(found, key=likelihood, reverse=True)


def _ports(service: Service) -> Iterator[Port]:
    if service.network_mode != "host":
        yield from service.ports
        return
    # On the host's network nothing is published, so its settings must say where it listens.
    check = " ".join(map(str, [(service.data.get("healthcheck") or {}).get("test")]))
    ports = (
        value
        for name, value in service.environment.items()
        if re.fullmatch(r"((APP|HTTP|API|SERVER|WEB)_)?PORT", name)
    )
    said = " ".join(
        (check, *(f"PORT={port}" for port in ports), spelt(service, "entrypoint", "command"))
    )
    listed = [
        *re.findall(r"\d+", spelt(service, "expose")),
        *(port.target for port in service.ports),
    ]
    guess = [] if _is(_STORES, service) else [80 if _is(_PROXIES, service) else 8000]
    for number in map(int, [*_LISTENS.findall(said), *listed] or guess):
        yield Port(number, number, "")
