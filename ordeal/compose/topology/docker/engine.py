"""The Docker engine, through its SDK."""

import os
import re
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Literal
from urllib.parse import urlsplit

import docker
import urllib3
from docker.context import ContextAPI
from docker.errors import APIError, DockerException, NotFound

from ....core.errors import HarnessError
from ..addresses import LOOPBACK, Address, as_ip, is_loopback
from ..tasks import wait_until
from .model import Data

PROJECT = "com.docker.compose.project"
SERVICE = "com.docker.compose.service"
NUMBER = "com.docker.compose.container-number"
ONE_OFF = "com.docker.compose.oneoff"
FOLDER = "com.docker.compose.project.working_dir"
RUN = "dev.ordeal.run"
OWNER = "dev.ordeal.owner"
HELPER = "dev.ordeal.helper"
RELAY = "relay"

GRACE_SECONDS = 10
_DEAF_SECONDS = 1.0
_SIGTERM_BIT = 1 << 14
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)")
_PORT_TAKEN = re.compile(r":(\d+)(?:/tcp)?\b[^,]*(?:already allocated|already in use)")


@contextmanager
def doing(what: str) -> Iterator[None]:
    """Turn whatever the SDK raises into "Docker could not <what>"."""
    try:
        yield
    except APIError as error:
        raise HarnessError(f"Docker could not {what}: {error.explanation}") from None
    except (DockerException, OSError, urllib3.exceptions.HTTPError) as error:
        raise HarnessError(f"Docker could not {what}: {_cause(error)}.") from None


def _cause(error: BaseException) -> str:
    chain = [error]
    while deeper := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(deeper)
    why = getattr(chain[-1], "strerror", None) or chain[-1]
    return f"its engine does not answer ({why})" if len(chain) > 1 else str(why)


class Engine:
    """Calls that read the state first, so that each is safe to repeat.

    Attributes:
        host: Where we reach published ports.
        local: Whether the engine's files are our files.
    """

    def __init__(self) -> None:
        try:
            with doing("be reached"):
                named = _named_url()
                if named.startswith("ssh:") and not find_spec("paramiko"):
                    raise DockerException("ssh:// needs paramiko (pip install 'docker[ssh]')")
                self.api: Any = docker.from_env(max_pool_size=64).api
        except HarnessError as error:
            raise HarnessError(
                f"{error} Start Docker, or check DOCKER_HOST and your access to its socket. "
                "Local processes, in [compose.processes], need no Docker."
            ) from None
        self.api.trust_env = False  # Proxy variables are not for the engine, and cost each call.
        self._graceful: set[str] = set()
        url = urlsplit(named if named.startswith("ssh:") else self.api.base_url)
        self.local = url.scheme.startswith("http+") or is_loopback(url.hostname or "")
        self.host = LOOPBACK if self.local else str(url.hostname)

    @cached_property
    def _info(self) -> Data:
        return dict(self.api.info())

    @property
    def rootless(self) -> bool:
        return any("rootless" in each for each in self._info.get("SecurityOptions") or ())

    @property
    def can_pause(self) -> bool:
        return self._info.get("CgroupDriver") != "none"

    @property
    def same_kernel(self) -> bool:
        """Whether it runs on this Linux machine. Docker Desktop runs in a virtual one."""
        kernel = os.uname().release if hasattr(os, "uname") else None
        desktop = "Desktop" in self._info.get("OperatingSystem", "")
        return self.local and self._info.get("KernelVersion") == kernel and not desktop

    @property
    def near(self) -> bool:
        """Whether this machine and the containers can reach each other's addresses."""
        return self.same_kernel and not self.rootless

    def call(self, method: str, path: str, **options: Any) -> Any:
        """Make a request for which the SDK has no method, or one that knows too few settings."""
        url = f"{self.api.base_url}/v{self.api.api_version}{path}"
        response = self.api.request(method, url, timeout=self.api.timeout, **options)
        if not response.ok:
            kind = NotFound if response.status_code == 404 else APIError
            raise kind(path, response, response.text.strip())
        return response.json() if response.content else None

    def close(self) -> None:
        self.api.close()

    def containers(self, project: str) -> list[Data]:
        """List a project's containers, stopped ones too, without those of `compose run`."""
        found = self.api.containers(all=True, filters={"label": f"{PROJECT}={project}"})
        return [each for each in found if each["Labels"].get(ONE_OFF, "").lower() != "true"]

    def networks(self, project: str) -> list[Data]:
        return list(self.api.networks(filters={"label": f"{PROJECT}={project}"}))

    def volumes(self, project: str) -> list[Data]:
        return self.api.volumes(filters={"label": f"{PROJECT}={project}"})["Volumes"] or []

    def inspect(self, container: str) -> Data:
        return dict(self.api.inspect_container(container))

    def find(self, container: str) -> Data | None:
        try:
            return self.inspect(container)
        except NotFound:
            return None

    def status(self, container: str) -> str:
        return str(self.inspect(container)["State"]["Status"])

    def start(self, container: str, title: str) -> None:
        """Make a container run, whether it is stopped or paused."""
        try:
            if self.status(container) == "paused":
                self.api.unpause(container)
            else:
                self.api.start(container)
        except APIError as error:
            if not (taken := _PORT_TAKEN.search(str(error.explanation))):
                raise HarnessError(f"{title!r} could not start: {error.explanation}") from None
            raise self.port_in_use(int(taken[1]), title) from None

    def port_in_use(self, port: int, title: str) -> HarnessError:
        holders = (
            f"the container {name_of(each)!r}"
            for each in self.api.containers()
            if any(held.get("PublicPort") == port for held in each["Ports"])
        )
        return HarnessError(
            f"{title!r} cannot publish port {port}: it is already in use by "
            f"{next(holders, 'another program')}. Stop that, or publish no fixed port "
            "(ports: ['127.0.0.1::8080']) and name the service in base_url ('http://api:8080')."
        )

    def kill(self, container: str) -> None:
        with self._unless_down(container):
            self.api.kill(container)
        wait_until(lambda: self.status(container) not in ("running", "paused"), GRACE_SECONDS)

    def pause(self, container: str) -> None:
        with self._unless_down(container):
            self.api.pause(container)

    @contextmanager
    def _unless_down(self, container: str) -> Iterator[None]:
        try:
            yield
        except APIError:
            if self.status(container) == "running":
                raise

    def stop(self, container: str) -> None:
        """Send its stop signal, and SIGKILL when its grace period is over."""
        found = self.inspect(container)
        if found["State"]["Paused"]:
            self.api.unpause(container)
        grace = found["Config"].get("StopTimeout")
        hurry = threading.Timer(_DEAF_SECONDS, self._hurry, [found])
        # Asked before the signal too: some programs drop their handler while they shut down.
        if grace is None and self._may_miss_sigterm(found):
            hurry.start()
        try:
            self.api.stop(container, timeout=GRACE_SECONDS if grace is None else grace)
        finally:
            hurry.cancel()
            if hurry.is_alive():
                hurry.join()

    def _hurry(self, found: Data) -> None:
        """Kill a container that missed its signal, or repeat that if it was only still starting."""
        with suppress(HarnessError), doing("signal a container"):
            hearing = self._hearing(found)
            if hearing in ("deaf", "handles"):
                self.api.kill(found["Id"], "SIGKILL" if hearing == "deaf" else "SIGTERM")

    def _hearing(self, found: Data) -> Literal["handles", "awaits", "deaf", "unsure"]:
        """Say how its PID 1 takes SIGTERM. With no use for it there, the kernel drops it."""
        with suppress(APIError, ValueError):
            table = self.api.top(found["Id"], ps_args="-o pid,caught,blocked,wchan:32")
            for pid, caught, blocked, waits_in in table["Processes"] or ():
                if int(pid) != found["State"]["Pid"]:
                    continue
                if int(caught, 16) & _SIGTERM_BIT:
                    self._graceful.add(found["Id"])
                    return "handles"
                # Inside sigwait(), the awaited signals show as neither caught nor blocked.
                if int(blocked, 16) & _SIGTERM_BIT or "sigtimedwait" in waits_in:
                    return "awaits"
                return "deaf" if re.search("[a-z]", waits_in) else "unsure"
        return "unsure"

    def _may_miss_sigterm(self, found: Data) -> bool:
        host = found["HostConfig"]
        usual = found["Config"].get("StopSignal", "") in ("", "SIGTERM", "15")
        if found["Id"] in self._graceful or not usual or host.get("Init") or host.get("PidMode"):
            return False
        return self._hearing(found) in ("deaf", "unsure")

    def remove(self, container: str) -> None:
        """Remove a container with its anonymous volumes. The engine never takes named ones."""
        try:
            self.api.remove_container(container, v=True, force=True)
        except NotFound:
            pass
        except APIError as error:
            # The conflict is with a removal that a killed run had begun.
            if error.status_code != 409 or not wait_until(lambda: not self.find(container), 30):
                raise

    def remove_shared_volumes(self, removed: Iterable[Data], named: Collection[str] = ()) -> None:
        """Remove anonymous volumes that `volumes_from` kept from going with their containers."""
        names = Counter(m.get("Name", "") for each in removed for m in each["Mounts"] or ())
        for name, users in names.items():
            ours = users > 1 and is_anonymous(name) and name not in named
            if ours and not self.api.containers(all=True, filters={"volume": name}):
                with suppress(NotFound):
                    self.api.remove_volume(name)

    def logs(self, container: str, lines: int) -> list[tuple[float, str]]:
        """Return its last lines, each after its time. Some log drivers keep none."""
        try:
            raw = self.api.logs(container, tail=lines, timestamps=True)
        except APIError:
            return []
        stamped = (line.partition(" ") for line in raw.decode(errors="replace").split("\n") if line)
        return [
            (seconds(time), text.rstrip("\r")[:16_384])
            for time, _, text in stamped
            if _STAMP.fullmatch(time)
        ][-lines:]


def _named_url() -> str:
    context = None if os.environ.get("DOCKER_HOST") else ContextAPI.get_current_context()
    return str(context.Host if context else os.environ.get("DOCKER_HOST", ""))


def seconds(stamp: str) -> float:
    """Read one of the engine's times."""
    return datetime.fromisoformat(stamp).timestamp()


def published_at(engine: Engine, container: Data, port: int) -> Address | None:
    """Return where we reach a port of an inspected container, if it is published."""
    bindings = (container["NetworkSettings"]["Ports"] or {}).get(f"{port}/tcp") or ()
    for each in sorted(bindings, key=lambda each: ":" in each["HostIp"]):
        ip = as_ip(each["HostIp"])
        return str(ip) if ip and not ip.is_unspecified else engine.host, int(each["HostPort"])
    return None


def is_anonymous(volume: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{64}", volume))


def name_of(container: Data) -> str:
    """Return the name of a listed or an inspected container."""
    return str(container.get("Name") or min(container["Names"], key=len)).lstrip("/")


def variables_of(config: Data) -> dict[str, str]:
    """Return the environment in the config of a container or an image."""
    return dict(entry.split("=", 1) for entry in config.get("Env") or () if "=" in entry)


def tcp_ports(bindings: Data | None) -> set[tuple[int, int | None]]:
    """Return each port with the host's for it, or with None where the engine is to choose."""
    pairs = (
        (int(port.removesuffix("/tcp")), each["HostPort"])
        for port, listed in (bindings or {}).items()
        if port.endswith("/tcp")
        for each in listed or ()
    )
    return {(inner, int(outer) or None if outer.isdigit() else None) for inner, outer in pairs}
