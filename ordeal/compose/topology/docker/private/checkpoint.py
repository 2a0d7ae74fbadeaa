"""Saving databases as their first start leaves them, so that a reset need not set them up again.

It is taken before any other service has run. So everything else still starts for the first time
after each reset, and a bug of a first or a second start shows as it would without this.
"""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ...probe import server_among
from ...protocol import Unit
from ...tasks import in_parallel, wait_until
from .. import health
from ..engine import Engine
from ..member import Member
from ..model import Model
from .archives import Archive
from .disks import files_in_itself

_SETTINGS = ("/docker-entrypoint-initdb.d", "/etc/")


def foundation(members: Sequence[Member], original: Model) -> list[Member]:
    """Return the databases whose whole state is in volumes, and the jobs that only fill them."""
    chosen: list[Member] = []
    for member in members:
        service, names = original.services[member.unit.service], {m.unit.service for m in chosen}
        others = (each for each in original.services.values() if each.name not in names)
        hosts = (host for each in others if each is not service for host in each.host_names)
        if service.needs.keys() - names or any(map(service.dials, hosts)):
            continue
        written = [each for each in service.mounts if each.writable and each.kind != "volume"]
        in_memory = service.data.get("tmpfs") or any(
            (original.data["volumes"][each.source] or {}).get("driver_opts")
            for each in service.mounts
            if each.kind == "volume" and each.source
        )
        if in_memory or service.replicas > 1 or service.data.keys() & {"post_start", "pre_start"}:
            continue
        if member.probe.server and member.probe.server.durable and not service.needs:
            data = [each for each in written if not each.target.startswith(_SETTINGS)]
            if all(each.kind == "bind" and not os.path.lexists(each.source) for each in data):
                chosen.append(member)
        elif service.name in original.jobs and service.needs and not written:
            chosen.append(member)
    return chosen


@dataclass
class Checkpoint:
    """The content of some mounts, by unit and path, and the jobs that need not run again."""

    archives: dict[tuple[Unit, str], Archive]
    jobs: set[Unit]

    def restore(self, engine: Engine, members: Sequence[Member]) -> None:
        """Fill containers that have not been started."""
        ids = {member.unit: member.id for member in members}
        for (unit, path), archive in self.archives.items():
            engine.api.put_archive(ids[unit], path, iter(archive))
        for member in members:
            member.finished = member.unit in self.jobs

    def close(self) -> None:
        for archive in self.archives.values():
            archive.close()


def come_up(
    engine: Engine, servers: Sequence[Member], timeout: float, cancel: threading.Event
) -> bool:
    """Wait for servers that have been started, and return whether they all take clients."""
    for member in servers:
        if not wait_until(partial(_is_settled, engine, member, timeout, cancel), timeout, cancel):
            return False
    return all(engine.status(member.id) == "running" for member in servers)


def _is_settled(engine: Engine, member: Member, timeout: float, cancel: threading.Event) -> bool:
    return engine.status(member.id) != "running" or bool(
        health.ready(engine, member, timeout, cancel)
    )


def take(engine: Engine, members: Sequence[Member]) -> Checkpoint | None:
    """Stop the servers and save their files, unless some of those would be missed."""
    servers = [member for member in members if not member.finished]
    for member in servers:
        # A script beside the server may not have done its work yet.
        programs = set(health.programs(engine, member)) - {"docker-init", "tini"}
        bare = all(server_among([each]) for each in programs)
        if not bare or next(files_in_itself(engine, member), None):
            return None
    in_parallel(engine.stop, (member.id for member in servers))
    if any(engine.inspect(member.id)["State"]["ExitCode"] for member in members):
        return None
    archives = {
        (member.unit, path): Archive(engine.api.get_archive(member.id, f"{path}/.")[0])
        for member in members
        for mount in engine.inspect(member.id)["Mounts"]
        if mount["RW"] and not (path := mount["Destination"]).startswith(_SETTINGS)
    }
    return Checkpoint(archives, {member.unit for member in members if member.finished})
