"""What the runner needs from whatever runs the services. A harness may bring its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from ...net.link import LinkProxy

Disruption = Literal["kill", "stop", "pause", "partition"]


class Unit(NamedTuple):
    """One replica of a service, counted from 1."""

    service: str
    replica: int = 1

    def __str__(self) -> str:
        return self.service if self.replica == 1 else f"{self.service}#{self.replica}"


@dataclass(frozen=True, slots=True)
class UnitState:
    """What a unit is doing now, as observed and not as intended.

    Attributes:
        phase: "restarting" is down but coming back by itself; "exited" stays down; "finished" is a
            one-shot job that ended with code 0; "isolated" runs, cut from all its networks.
        healthy: Whether its own health check passes, or None if it has none or was not asked.
        exit_code: Of a unit that is down. Death by signal N is 128 + N.
    """

    phase: Literal["running", "paused", "isolated", "restarting", "exited", "finished"]
    healthy: bool | None = None
    exit_code: int | None = None


@dataclass(frozen=True, slots=True)
class StackFacts:
    """What a report must say about the stack. No entry holds a path of this machine.

    Attributes:
        adopted: Services whose containers were the user's before the run.
        lasting: State that outlives a reset, each as a phrase: "the named volume 'data'".
        stale: Ways in which an adopted container differs from its Compose file or image.
        images: The id of the image that each service runs.
        secrets: Values, such as passwords in a service's environment, to scrub from logs.
        entry: The service that serves the endpoint, if that is known.
        servers: Services that are known not to be one-shot jobs.
    """

    adopted: tuple[str, ...] = ()
    lasting: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    images: Mapping[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    entry: str | None = None
    servers: tuple[str, ...] = ()


class Topology(Protocol):
    """A stack of services that can be started, broken, mended and thrown away.

    A failure of the machinery itself raises an `OrdealError`.
    """

    def up(self) -> None:
        """Start the stack. It need not be ready yet."""

    def reset(self) -> None:
        """Replace all that we started with new copies that hold no state, and start them."""

    def down(self) -> None:
        """Undo every disruption and remove what we started. Safe at any time, and to repeat."""

    def states(self, *, health: bool = False) -> Mapping[Unit, UnitState]:
        """Observe every unit. With `health`, also give an up-to-date `healthy`."""

    def disrupt(self, unit: Unit, how: Disruption) -> None:
        """Break one unit, and return once that has taken effect."""

    def restore(self, unit: Unit) -> None:
        """Undo whatever `disrupt` did, keeping the unit's files. Safe to repeat."""

    def address(self, host: str, port: int) -> tuple[str, int] | None:
        """Return where we reach `host:port` now, or None while it is down.

        A host that is not the name of a service comes back unchanged.
        """

    def link(self, name: str) -> "LinkProxy":
        """Return the running proxy of a configured link."""

    def logs(self, service: str, lines: int) -> Sequence[str]:
        """Return the last lines of a service's output, across its restarts."""

    def facts(self) -> StackFacts:
        """Describe the stack as it is now: a bind mount counts as lasting once it was written."""
