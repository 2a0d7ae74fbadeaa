"""What the planner and the executor know of any fault."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self

from ..topology import Disruption, Topology, Unit, UnitState

if TYPE_CHECKING:
    from ...net.link import LinkMode


class Target(NamedTuple):
    """A fault, and the service or link that it is put on. None is our own client."""

    fault: str
    service: str | None

    def __str__(self) -> str:
        return f"{self.fault} {self.service}" if self.service else self.fault


class Landing(NamedTuple):
    """Whether a fault was seen to take effect. `forced` is a stop that had to end in SIGKILL."""

    landed: bool
    note: str = ""
    forced: bool = False


@dataclass(frozen=True)
class Fault:
    """One injection, with its settings. The class says what kind of fault it is.

    Attributes:
        window: Whether requests are sent while it is in place.
        hangs: Whether callers are left waiting, so that the time it is held matters.
        replaces: Whether the service comes back as a new process.
        graceful: Whether the service is asked to end, and so may finish its work.
        sudden: Whether the service ends with no warning.
        drops_replies: Whether a call takes effect, and its caller is not told.
        protocols: The only protocols that it can act on, if there are such.
    """

    scope: ClassVar[Literal["service", "link", "client"]]
    window: ClassVar[bool] = True
    hangs: ClassVar[bool] = False
    replaces: ClassVar[bool] = False
    graceful: ClassVar[bool] = False
    sudden: ClassVar[bool] = False
    drops_replies: ClassVar[bool] = False
    protocols: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def at(cls, place: Unit, delay: float) -> Self:
        """Make the fault for a service or a link. `delay` is the config's `delay_seconds`."""
        return cls()

    def inject(self, stack: Topology) -> Landing:
        """Put the fault in place."""
        return Landing(False)

    def tamper(self, body: bytes) -> bytes | None:
        """Return what becomes of a body that arrives in the window. None leaves it alone."""
        return None

    def confirm(self, stack: Topology, seen: Landing) -> Landing:
        """Take a last look, at the end of the window, at whether it landed."""
        return seen

    def undo(self, stack: Topology) -> None:
        """Take the fault out. Also called when `inject` failed half way."""


@dataclass(frozen=True)
class ServiceFault(Fault):
    scope = "service"
    how: ClassVar[Disruption]

    unit: Unit

    @classmethod
    def at(cls, place: Unit, delay: float) -> Self:
        return cls(place)

    def shows_in(self, state: UnitState) -> bool:
        return state.phase in ("exited", "finished")

    def inject(self, stack: Topology) -> Landing:
        if stack.states()[self.unit].phase != "running":
            return Landing(False, "the service was not running")
        stack.disrupt(self.unit, self.how)
        state = stack.states()[self.unit]
        if not self.shows_in(state):
            return Landing(False, f"the service was seen {state.phase}")
        if self.graceful and state.exit_code == 137:
            return Landing(True, "it did not exit on SIGTERM, and was killed", forced=True)
        return Landing(True)

    def undo(self, stack: Topology) -> None:
        stack.restore(self.unit)


@dataclass(frozen=True)
class LinkFault(Fault):
    """`patience` is how long work in the background may take to reach the link."""

    scope = "link"
    mode: ClassVar["LinkMode"]

    link: str
    patience: float = 0.5

    @classmethod
    def at(cls, place: Unit, delay: float) -> Self:
        return cls(place.service)

    def inject(self, stack: Topology) -> Landing:
        stack.link(self.link).inject(self.mode)
        return Landing(False)

    def confirm(self, stack: Topology, seen: Landing) -> Landing:
        proxy, deadline = stack.link(self.link), time.monotonic() + self.patience
        while not proxy.affected and time.monotonic() < deadline:
            time.sleep(0.01)
        if proxy.affected:
            return Landing(True)
        return Landing(False, "the link saw no traffic that this fault applies to")

    def undo(self, stack: Topology) -> None:
        stack.link(self.link).heal()
