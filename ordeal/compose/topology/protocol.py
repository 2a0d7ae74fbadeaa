"""What the runner needs from whatever runs the services. A harness may bring its own."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    from ...net.link import LinkProxy

MAX_OUTPUT_BYTES = 16 << 20
DISK_BYTES = 512 << 20  # The size of a disk that "disk_full" can fill.

Disruption = Literal["kill", "stop", "pause", "partition", "readdress", "disk_full"]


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
        healthy: What `Probes.ready` would say, or None if that was not asked.
        exit_code: Of a unit that is down. Death by signal N is 128 + N.
        disk_full: Whether the place where it keeps its data has no space left.
    """

    phase: Literal["running", "paused", "isolated", "restarting", "exited", "finished"]
    healthy: bool | None = None
    exit_code: int | None = None
    disk_full: bool = False


@dataclass(frozen=True, slots=True)
class StackFacts:
    """What a report must say about the stack. No entry holds a path of this machine.

    Attributes:
        adopted: Services whose containers were the user's before the run.
        lasting: State that outlives a reset, each as a phrase: "the named volume 'data'".
        stale: Ways in which an adopted container differs from its Compose file, image or code.
        images: The id of the image that each service runs.
        secrets: Values, such as passwords in a service's environment, to scrub from logs.
        entry: The service that serves the endpoint, if that is known.
        servers: Services that are known not to be one-shot jobs.
        jobs: Services that are known to be one-shot jobs.
        dependants: By service, those that need it, directly or through others.
        callers: By link, the services that dial it.
        upstreams: By link, the service behind it.
        private: Whether this is a copy of our own, and not the user's containers and data.
    """

    adopted: tuple[str, ...] = ()
    lasting: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    images: Mapping[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    entry: str | None = None
    servers: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    dependants: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    callers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    upstreams: Mapping[str, str] = field(default_factory=dict)
    private: bool = False


class Topology(Protocol):
    """A stack of services that can be started, broken, mended and thrown away.

    A failure of the machinery itself raises an `OrdealError`. Methods may be called from several
    threads: one asks for `states`, `address` or `logs` while another waits in `disrupt`.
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
        """Break one unit, and return once that has taken effect. Raise if it cannot be done.

        "readdress" takes it down, and `restore` brings it back at another address, with nothing
        answering as it at the old one. "disk_full" leaves it running with no space for its data.
        """

    def restore(self, unit: Unit) -> None:
        """Undo whatever `disrupt` did, keeping the unit's files. Safe to repeat."""

    def address(self, host: str, port: int) -> tuple[str, int] | None:
        """Return where we reach `host:port` now, or None while it is down.

        The user wrote a service's name and port, or a published port. Either is followed to this
        copy of the stack. Any other address comes back unchanged.
        """

    def link(self, name: str) -> "LinkProxy":
        """Return the running proxy of a configured link."""

    def logs(self, service: str, lines: int) -> Sequence[str]:
        """Return the last lines of a service's output, across its restarts."""

    def facts(self) -> StackFacts:
        """Describe the stack as it is now: a bind mount counts as lasting once it was written."""


class StackPool(Protocol):
    """Lends stacks."""

    def lease(self) -> AbstractContextManager[Topology]:
        """Lend a started stack that no one has used, waiting for one if need be."""


class Executed(NamedTuple):
    """How a command ended. `code` is None if its time ran out. Output is cut at 16 MiB."""

    code: int | None
    stdout: bytes
    stderr: bytes


@runtime_checkable
class Executes(Protocol):
    """A topology that can run a command beside a service."""

    def exec(self, unit: Unit, command: Sequence[str], timeout: float) -> Executed:
        """Run it for at most `timeout` seconds. Raise ConnectionRefusedError if `unit` is down."""


@runtime_checkable
class Probes(Protocol):
    """A topology that can tell whether one unit is ready, without disturbing any other."""

    def ready(self, unit: Unit) -> bool | None:
        """Say whether the unit's own check passes or, with none, whether it accepts clients.

        Nothing is sent through a link or to the app. None means that it cannot be known.
        """


@runtime_checkable
class TimedLogs(Protocol):
    """A topology that knows when each line of output was written."""

    def timed_logs(self, service: str, lines: int) -> Sequence[tuple[float, str]]:
        """Return what `logs` would, each line after its `time.time()`."""
