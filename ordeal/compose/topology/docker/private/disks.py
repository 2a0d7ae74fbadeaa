"""Disks that can be filled: small, in memory, and never the machine's own."""

import re
from collections.abc import Iterator, Mapping, Sequence

from .....core.errors import HarnessError
from ...protocol import DISK_BYTES
from ...tasks import wait_until
from ..engine import Engine, is_anonymous
from ..helpers import FOREVER, SHELL, Helpers
from ..member import Member

IN_MEMORY = {"type": "tmpfs", "device": "tmpfs", "o": f"size={DISK_BYTES},mode=755"}

# It prints one line, and never writes much more than a disk holds.
_WRITE = f"LC_ALL=C dd if=/dev/zero bs=1048576 count={(DISK_BYTES >> 20) + 1} 2>&1 >&3 | head -n 1"
_FILL_SECONDS = 120.0
_NOT_DATA = re.compile(
    r"/(tmp|run|etc|dev|var/(run|log|cache|tmp|lock))/|.*/(__pycache__|\.cache)(/|$)"
)


def files_in_itself(engine: Engine, member: Member) -> Iterator[str]:
    """Yield what a container has written outside its mounts, and that may be its data."""
    paths = {each["Path"] for each in engine.api.diff(member.id) or () if each["Kind"] != 2}
    mounted = [each["Destination"] for each in engine.inspect(member.id)["Mounts"]]
    mounted += ["/sbin/docker-init", "/usr/sbin/docker-init"]
    parents = {path.rpartition("/")[0] for path in paths}
    for path in sorted(paths - parents):
        if not _NOT_DATA.match(f"{path}/") and not any(
            f"{path}/".startswith(f"{each}/") or each.startswith(f"{path}/") for each in mounted
        ):
            yield path


class Disks:
    """Puts in memory every volume of the services that may be disrupted.

    Making this amends the blueprints. A service with no volume gets one at /tmp.

    Attributes:
        volumes: Those that are to be made with the options `IN_MEMORY`.
        temporary: Those among them that stand for /tmp.
    """

    def __init__(
        self, helpers: Helpers, members: Sequence[Member], stand_ins: Mapping[str, set[str]]
    ) -> None:
        self._helpers = helpers
        self._of: dict[Member, set[str]] = {}
        self._fillers: dict[Member, str] = {}
        self.temporary: set[str] = set()
        helpers.require(SHELL, "The fault 'disk_full'")
        for member in members:
            plan = member.blueprint
            assert plan
            own = self._of[member] = set(stand_ins.get(member.unit.service, ()))
            for mount in member.found["Mounts"]:
                if mount["Type"] == "volume" and mount["RW"]:
                    name = mount["Name"]
                    if is_anonymous(name):
                        name = f"{plan.name}_disk_{len(own)}"
                        plan.mount(name, mount["Destination"])
                    own.add(name)
            if not own:
                if plan.host.get("Tmpfs"):
                    raise HarnessError(_no_volume(member, min(plan.host["Tmpfs"])))
                own.add(f"{plan.name}_disk_tmp")
                self.temporary |= own
                plan.mount(min(own), "/tmp", "nocopy")
        self.volumes = {volume for own in self._of.values() for volume in own}

    def options(self, volume: str) -> dict[str, str]:
        mode = ",mode=1777" if volume in self.temporary else ""
        return IN_MEMORY | {"o": IN_MEMORY["o"] + mode}

    def hold(self) -> None:
        """Keep the disks mounted, or each would be wiped when its service is down."""
        self._fillers = {}
        self._helpers.idle(_mounting(self.volumes))

    def fill(self, member: Member) -> None:
        engine, volumes = self._helpers.engine, self._of[member]
        if volumes <= self.temporary and (path := next(files_in_itself(engine, member), None)):
            raise HarnessError(_no_volume(member, path))
        for name in volumes:
            if engine.api.inspect_volume(name)["Options"] != self.options(name):
                raise HarnessError(f"The volume {name} is not a small disk, so it is not filled.")
        # The ballast has no name, so no service sees it, and it is freed with its container.
        steps = (
            f"(exec 3>/.ordeal/{n}/.ballast; rm /.ordeal/{n}/.ballast; {_WRITE}; {FOREVER}) &"
            for n in range(len(volumes))
        )
        self._fillers[member] = self._helpers.idle(_mounting(volumes), " ".join([*steps, "wait"]))
        filler = self._fillers[member]
        wait_until(lambda: len(engine.logs(filler, 100)) >= len(volumes), _FILL_SECONDS)
        if not self.is_full(member):
            said = " ".join(text for _, text in engine.logs(filler, 3))
            self.free(member)
            raise HarnessError(f"The disk of {member.unit} could not be filled. {said}")

    def is_full(self, member: Member) -> bool:
        engine, filler = self._helpers.engine, self._fillers.get(member)
        found = engine.find(filler) if filler else None
        if not (filler and found and found["State"]["Running"]):
            return False
        refusals = [text for _, text in engine.logs(filler, 100) if "No space left" in text]
        return len(refusals) >= len(self._of[member])

    def free(self, member: Member) -> None:
        if filler := self._fillers.pop(member, None):
            self._helpers.engine.remove(filler)


def _mounting(volumes: set[str]) -> dict[str, object]:
    binds = [f"{name}:/.ordeal/{index}:nocopy" for index, name in enumerate(sorted(volumes))]
    return {"Binds": binds, "NetworkMode": "none"}


def _no_volume(member: Member, path: str) -> str:
    return (
        f"The fault 'disk_full' fills a service's volumes, but {member.unit.service!r} has none, "
        f"and keeps files at {path!r}. Add that folder to its `volumes`, or leave out the service."
    )
