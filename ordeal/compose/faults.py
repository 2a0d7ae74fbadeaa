"""Each fault: how it is put in, seen to have landed, and taken out."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from .topology import Disruption, Topology, Unit

if TYPE_CHECKING:
    from ..net.link import LinkMode
    from .request import Request


class Target(NamedTuple):
    """A fault, and the service or link that it is put on. None is our own client."""

    fault: str
    service: str | None

    def __str__(self) -> str:
        return f"{self.fault} {self.service}" if self.service else self.fault

    def applies_to(self, request: "Request") -> bool:
        """Whether the two make a cell. A fault at our client has to repeat the request itself."""
        return self.service is not None or request.repeatable


@dataclass(slots=True)
class Site:
    """Where one injection happens, and what has been seen of it."""

    topology: Topology
    unit: Unit
    delay: float
    landed: bool = False
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Fault:
    """What the planner and the executor know of any fault.

    Attributes:
        window: Whether requests are sent while it is in place.
        hangs: Whether callers are left waiting, so that the time it is held matters.
        replaces: Whether the service comes back as a new process.
    """

    scope: ClassVar[Literal["service", "link", "client"]]
    window: bool = True
    hangs: bool = False
    replaces: bool = False

    def inject(self, site: Site) -> None:
        """Put the fault in place."""

    def tamper(self, site: Site, body: bytes) -> bytes:
        """Handle the body of an answer that arrived in the window."""
        return body

    def confirm(self, site: Site) -> None:
        """Take a last look, at the end of the window, at whether it landed."""

    def undo(self, site: Site) -> None:
        """Take the fault out. Also called when `inject` failed half way."""


@dataclass(frozen=True, kw_only=True)
class ServiceFault(Fault):
    scope = "service"
    how: Disruption
    phases: tuple[str, ...]

    def inject(self, site: Site) -> None:
        was_running = site.topology.states()[site.unit].phase == "running"
        if not was_running:
            site.note = "the service was not running"
            return
        site.topology.disrupt(site.unit, self.how)
        state = site.topology.states()[site.unit]
        site.landed = state.phase in self.phases
        if not site.landed:
            site.note = f"the service was seen {state.phase}"
        elif self.how == "stop" and state.exit_code == 137:
            site.note = "it did not exit on SIGTERM, and was killed"

    def undo(self, site: Site) -> None:
        site.topology.restore(site.unit)


@dataclass(frozen=True, kw_only=True)
class LinkFault(Fault):
    scope = "link"
    mode: "LinkMode"

    def inject(self, site: Site) -> None:
        site.topology.link(site.unit.service).inject(self.mode, delay=site.delay)

    def confirm(self, site: Site) -> None:
        # Work that a request set off in the background may take a moment to reach the link.
        proxy, deadline = site.topology.link(site.unit.service), time.monotonic() + site.delay
        while not proxy.affected and time.monotonic() < deadline:
            time.sleep(0.01)
        site.landed = proxy.affected > 0
        site.note = "" if site.landed else "the link saw no traffic that this fault applies to"

    def undo(self, site: Site) -> None:
        site.topology.link(site.unit.service).heal()


class DelayResponse(Fault):
    scope = "client"

    def tamper(self, site: Site, body: bytes) -> bytes:
        time.sleep(site.delay)
        site.landed = True
        return body


class CorruptResponse(Fault):
    scope = "client"

    def tamper(self, site: Site, body: bytes) -> bytes:
        site.landed = True
        return b"\xff" + body[: len(body) // 2]


_DOWN = ("exited", "finished")

# In the order that a plan first tries them: the quick and the likely before the slow.
FAULTS: dict[str, Fault] = {
    "kill": ServiceFault(how="kill", phases=_DOWN, replaces=True),
    "restart": ServiceFault(how="stop", phases=_DOWN, replaces=True, window=False),
    "stop": ServiceFault(how="stop", phases=_DOWN, replaces=True),
    "link_reset": LinkFault(mode="reset"),
    "link_drop_reply": LinkFault(mode="drop_reply"),
    "link_error": LinkFault(mode="error"),
    "pause": ServiceFault(how="pause", phases=("paused",), hangs=True),
    "link_hang": LinkFault(mode="hang", hangs=True),
    "partition": ServiceFault(how="partition", phases=("isolated",), hangs=True),
    "link_slow": LinkFault(mode="slow"),
    "corrupt_response": CorruptResponse(),
    "delay_response": DelayResponse(),
}
