"""The Docker engine, through its SDK."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal
from urllib.parse import urlsplit

import docker
import urllib3
from docker.errors import APIError, DockerException, NotFound

from ....core.errors import HarnessError
from ..addresses import LOOPBACK, is_loopback
from ..tasks import wait_until
from .model import Data

PROJECT = "com.docker.compose.project"
SERVICE = "com.docker.compose.service"
NUMBER = "com.docker.compose.container-number"
ONE_OFF = "com.docker.compose.oneoff"
FOLDER = "com.docker.compose.project.working_dir"
RUN = "dev.ordeal.run"

GRACE_SECONDS = 10
_DEAF_SECONDS = 1.0
_SIGTERM_BIT = 1 << 14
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
                self.api: Any = docker.from_env(max_pool_size=64).api
        except HarnessError as error:
            raise HarnessError(
                f"{error} Start Docker, or check DOCKER_HOST and your access to its socket. "
                "Local processes, in [compose.processes], need no Docker."
            ) from None
        self.api.trust_env = False  # Proxy variables are not for the engine, and cost each call.
        self._graceful: set[str] = set()
        ssh = getattr(getattr(self.api, "_custom_adapter", None), "ssh_host", None)
        url = urlsplit(f"ssh://{ssh}" if ssh else self.api.base_url)
        self.local = url.scheme.startswith("http+") or is_loopback(url.hostname or "")
        self.host = LOOPBACK if self.local else str(url.hostname)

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

    def logs(self, container: str, lines: int) -> list[tuple[str, str]]:
        """Return its last lines, each after its time. Some log drivers keep none."""
        try:
            raw = self.api.logs(container, tail=lines, timestamps=True)
        except APIError:
            return []
        stamped = (line.partition(" ") for line in raw.decode(errors="replace").split("\n") if line)
        return [(time, text.rstrip("\r")[:16_384]) for time, _, text in stamped][-lines:]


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
