"""Putting things back. The end of a run and the healing of a killed one are the same work."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Literal

from docker.errors import NotFound
from msgspec import Struct

from .....core.errors import HarnessError
from .....report.words import count
from ...tasks import in_parallel, together
from ..engine import HELPER, PROJECT, RELAY, RUN, SERVICE, Engine, doing, is_anonymous, name_of
from ..helpers import Helpers
from ..model import Data
from ..network import Endpoint, rejoin


class Duty(Struct):
    """What we owe one container.

    Attributes:
        found: How to leave it. None for a container of ours.
        fault: The disruption that is, or is about to be, in place.
        started: When it had last been started as the fault began, as the engine writes times.
        endpoints: Its places on networks, while it is partitioned.
        may_finish: Whether an exit with code 0 is the end of a job, which must not run twice.
    """

    name: str
    service: str
    found: Literal["running", "paused", "stopped"] | None = None
    fault: str | None = None
    started: str = ""
    endpoints: dict[str, Endpoint] = {}
    may_finish: bool = False


class Record(Struct):
    """All that is needed to undo a run.

    Attributes:
        order: The services, each after those that it needs.
        containers_before: Ids of the user's containers, as `networks_before` is of networks.
        created: Ids of the containers that Compose made for us, or None while it is at work.
            Those that we make ourselves carry `run` in a label.
        duties: By container id.
    """

    project: str
    run: str
    order: list[str] = []
    containers_before: list[str] = []
    networks_before: list[str] = []
    named_volumes: list[str] = []
    created: list[str] | None = []
    duties: dict[str, Duty] = {}
    version: int = 1

    def owns(self, container: Data) -> bool:
        if container["Labels"].get(RUN) == self.run:
            return True
        if self.created is not None:
            return container["Id"] in self.created
        # Only Compose knows which it made, but one that never ran holds nothing to lose.
        return container["State"] == "created" and container["Id"] not in self.containers_before

    def anonymous(self, volume: str) -> bool:
        # A file can also name, by its id, a volume that began as an anonymous one.
        return is_anonymous(volume) and volume not in self.named_volumes

    def lasting_mounts(self, container: Data) -> Iterator[Data]:
        """Yield the mounts through which a container can write to what outlives it."""
        for mount in container["Mounts"] or ():
            if mount["RW"] and mount["Type"] == "volume":
                if not self.anonymous(mount["Name"]):
                    yield mount
            elif mount["RW"] and mount["Type"] == "bind" and _holds_data(mount["Source"]):
                yield mount


def _holds_data(path: str) -> bool:
    with suppress(OSError):
        mode = os.stat(path).st_mode
        return stat.S_ISDIR(mode) or stat.S_ISREG(mode) or stat.S_ISBLK(mode)
    return True


class Undoing:
    """Goes on past each failure, and names them all at the end."""

    def __init__(self, engine: Engine, record: Record) -> None:
        self._engine, self._record = engine, record
        self._broken: list[str] = []
        self.done: list[str] = []

    @contextmanager
    def _attempt(self, otherwise: str) -> Iterator[None]:
        try:
            with doing("put it right"), suppress(NotFound):
                yield
        except HarnessError as error:
            self._broken.append(f"{otherwise} {error}")

    def check(self) -> None:
        if self._broken:
            raise HarnessError(
                f"The stack {self._record.project!r} could not be put back as it was. The next run "
                "will try again." + "".join(f"\n  {line}" for line in sorted(self._broken))
            )

    def end_faults(self, *, ours_too: bool, revive: bool = True) -> None:
        """Undo the faults. With `revive`, also start the user's containers that fell over."""
        duties = [
            (container, duty)
            for container, duty in self._record.duties.items()
            if (duty.fault and (duty.found or ours_too)) or (revive and duty.found == "running")
        ]
        # What fell over may have done so for want of the one that was disrupted.
        in_parallel(self._end_fault, [each for each in duties if each[1].fault])
        for each in sorted(duties, key=lambda each: self._rank(each[1].service)):
            if not each[1].fault:
                self._end_fault(each)

    def _end_fault(self, entry: tuple[str, Duty]) -> None:
        container, duty = entry
        state, remedy = _LEFT.get(duty.fault or "", _LEFT["stop"])
        with self._attempt(f"{duty.name} may still be {state}: {remedy} {duty.name}."):
            found = self._engine.inspect(container)
            status, code = found["State"]["Status"], found["State"]["ExitCode"]
            cut_off = duty.endpoints.keys() - (found["NetworkSettings"]["Networks"] or {}).keys()
            if cut_off:
                images = [each["ImageID"] for each in self._engine.containers(self._record.project)]
                rejoin(Helpers(self._engine, self._record.run, images), container, duty.endpoints)
                self.done.append(f"reconnected {duty.service}")
            if duty.found == "stopped":
                return
            if status == "paused" and duty.fault:
                self._engine.start(container, duty.name)
                self.done.append(f"unpaused {duty.service}")
            elif duty.fault in ("stop", "kill") and found["State"]["StartedAt"] == duty.started:
                self._engine.stop(container)  # It was told to, and may be half way there.
                status = "exited"
            if status == "exited" and (duty.fault or code or not duty.may_finish):
                self._engine.start(container, duty.name)
                self.done.append(f"started {duty.service}")

    def put_to_rest(self) -> None:
        """Stop or pause again the user's containers that we woke."""
        woken = [each for each in self._record.duties.items() if each[1].found not in _AWAKE]
        for container, duty in sorted(woken, key=lambda each: -self._rank(each[1].service)):
            with self._attempt(f"{duty.name} was {duty.found}, and may now be running."):
                status = self._engine.status(container)
                if duty.found == "paused" and status != "paused":
                    self._engine.start(container, duty.name)
                    self._engine.pause(container)
                elif duty.found == "stopped" and status not in ("exited", "created"):
                    self._engine.stop(container)
                else:
                    continue
                self.done.append(f"{duty.found} {duty.service} again")

    def remove_containers(self, *, relays_too: bool = True) -> None:
        record, engine = self._record, self._engine
        with self._attempt(f"Containers labelled {PROJECT}={record.project} may be left."):
            ours = [each for each in engine.containers(record.project) if record.owns(each)]
            labelled = engine.api.containers(all=True, filters={"label": f"{RUN}={record.run}"})
            ours = list({each["Id"]: each for each in (*ours, *labelled)}.values())
            ours = [each for each in ours if relays_too or each["Labels"].get(HELPER) != RELAY]
            careful = [each for each in ours if any(record.lasting_mounts(each))]
            careful.sort(key=lambda each: -self._rank(each["Labels"].get(SERVICE)))
            plain = [each for each in ours if each not in careful]
            together([partial(self._retire, careful), *(partial(self._remove, c) for c in plain)])
            engine.remove_shared_volumes(ours, record.named_volumes)
            if ours:
                self.done.append(f"removed {count(len(ours), 'container')}")

    def _retire(self, containers: list[Data]) -> None:
        """Shut down gracefully, a service before those that it needs."""
        stopped = []
        for each in containers:
            with self._attempt(f"{name_of(each)} may still run: docker stop {name_of(each)}."):
                self._engine.stop(each["Id"])
                stopped.append(each)
        in_parallel(self._remove, stopped)

    def _remove(self, container: Data) -> None:
        name = name_of(container)
        with self._attempt(f"{name} is left: docker rm --force --volumes {name}."):
            self._engine.remove(container["Id"])

    def remove_networks(self) -> None:
        record = self._record
        with self._attempt(f"Networks labelled {PROJECT}={record.project} may be left."):
            networks = self._engine.networks(record.project)
            made = [each for each in networks if each["Id"] not in record.networks_before]
            in_parallel(self._remove_network, made)

    def _remove_network(self, network: Data) -> None:
        name = network["Name"]
        with self._attempt(f"The network {name} is left: docker network rm {name}."):
            if not self._engine.api.containers(all=True, filters={"network": name}):
                self._engine.api.remove_network(network["Id"])

    def everything(self, *, revive: bool = True) -> None:
        self.end_faults(ours_too=False, revive=revive)
        self.remove_containers()
        self.put_to_rest()
        self.remove_networks()
        self.check()

    def _rank(self, service: str | None) -> int:
        return self._record.order.index(service) if service in self._record.order else -1


_AWAKE = (None, "running")
_LEFT = {
    "stop": ("stopped", "docker start"),
    "pause": ("paused", "docker unpause"),
    "partition": ("cut from its networks", "docker network connect --alias SERVICE NETWORK"),
}
