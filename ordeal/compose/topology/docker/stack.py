"""The Docker topology's life: from the Compose files to a running stack, and back."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ....core.errors import HarnessError, OrdealError
from ....core.events import Event, OnEvent
from ..addresses import Address
from ..protocol import Disruption, Executed, StackFacts, Unit, UnitState
from ..proxies import Proxies
from ..spec import StackSpec
from ..tasks import Cancelled, Turns, to_the_end, together
from .command import Compose
from .model import Model
from .private.shared import Shared
from .project import find_project

if TYPE_CHECKING:
    from ....net.link import LinkProxy
    from .running import RunningStack

R = TypeVar("R")


class DockerCopies:
    """Makes the copies of one Compose project."""

    def __init__(self, spec: StackSpec, on_event: OnEvent, *, build: bool) -> None:
        self._spec, self._on_event, self._build = spec, on_event, build
        self._shared = Shared()

    def make(self) -> "DockerTopology":
        return DockerTopology(self._spec, self._on_event, build=self._build, shared=self._shared)

    def alone(self) -> bool:
        return self._spec.keep_running or not self._spec.fresh_volumes or self._shared.alone

    def may_add(self) -> bool:
        return self._shared.open_to_more

    def close(self) -> None:
        if self._shared.closers:
            to_the_end(self._shared.close)


class DockerTopology:
    """Runs a Compose project, leaving whatever was the user's as it was found.

    The work is a `RunningStack`'s. Here it is shielded from interrupts, its failures become our own
    errors, and its notes reach the listener on the caller's thread.
    """

    def __init__(
        self,
        spec: StackSpec,
        on_event: OnEvent,
        *,
        build: bool = True,
        shared: Shared | None = None,
    ) -> None:
        self._spec, self._on_event, self._build = spec, on_event, build
        self._in_pool, self._shared = shared is not None, shared or Shared()
        self._cancel = threading.Event()
        self._turns = Turns()
        self._proxies = Proxies()
        self._stack: RunningStack | None = None
        self._started = False

    def up(self) -> None:
        if self._started:
            return
        try:
            with self._turns.alone():
                self._cancel.clear()
                compose, model = self._read_and_connect()
                stack = self._running()
                plan = self._change("prepare the stack", partial(stack.prepare, compose, model))
                self._on_event(Event("stack", plan))
                self._change("create the stack", stack.create)
                self._change("start the stack", stack.start)
                self._started = True
        except BaseException as error:
            try:
                self.down()
            except OrdealError as also:
                error.add_note(str(also))
            raise

    def _read_and_connect(self) -> tuple[Compose, Model]:
        """Do both at once: importing the SDK takes about as long as Compose does to read."""
        spec, shared = self._spec, self._shared
        refusals: list[OrdealError] = []

        def read() -> None:
            if not (shared.read and spec.fresh_volumes):
                project = find_project(
                    spec.root,
                    files=spec.files,
                    name=spec.project_name,
                    profiles=spec.profiles,
                    env_file=spec.env_file,
                )
                compose = Compose(project, self._cancel)
                shared.read = compose, compose.read()

        def connect() -> None:
            from .adopted.stack import AdoptedStack
            from .private.stack import PrivateStack

            try:
                self._stack = (
                    PrivateStack(spec, self._proxies, self._cancel, shared, build=self._build)
                    if spec.fresh_volumes
                    else AdoptedStack(spec, self._proxies, self._cancel, build=self._build)
                )
            except OrdealError as error:  # Held back, so that a race does not choose the message.
                refusals.append(error)

        with _unless_cancelled():
            together([read, connect], self._cancel)
        if refusals:
            raise refusals[0]
        assert shared.read
        return shared.read

    def _running(self) -> "RunningStack":
        if not (stack := self._stack):
            raise HarnessError("The stack is not up.")
        return stack

    def _ask(self, what: str, work: Callable[[], R]) -> R:
        from .engine import doing

        with _unless_cancelled(), doing(what):
            return work()

    def _change(self, what: str, work: Callable[[], R]) -> R:
        stack = self._running()
        try:
            return to_the_end(partial(self._ask, what, work), cancel=self._cancel)
        finally:
            _pass_on(stack.news, self._on_event)

    def _in_turn(
        self, turn: AbstractContextManager[None], what: str, work: Callable[["RunningStack"], None]
    ) -> None:
        """Change the stack if it is still there. Waiting for the turn is shielded too."""
        stack = self._stack

        def change() -> None:
            with turn:
                if stack and self._stack is stack:
                    self._ask(what, partial(work, stack))

        try:
            to_the_end(change, cancel=self._cancel)
        finally:
            _pass_on(stack.news if stack else [], self._on_event)

    def reset(self) -> None:
        self._running()
        self._cancel.clear()
        self._in_turn(self._turns.alone(), "reset the stack", lambda stack: stack.reset())

    def down(self) -> None:
        def close() -> None:
            with self._turns.alone():
                keep = self._started and self._spec.keep_running
                stack, self._stack, self._started = self._stack, None, False
                try:
                    if stack:
                        self._ask("clean up", partial(stack.close, keep=keep))
                finally:
                    news.extend(stack.news if stack else ())
                    if not self._in_pool:
                        self._shared.close()

        news: list[Event] = []
        self._cancel.set()  # A start that is under way on another thread gives up.
        try:
            to_the_end(close)
        finally:
            _pass_on(news, self._on_event)

    def states(self, *, health: bool = False) -> Mapping[Unit, UnitState]:
        if not (self._started and (stack := self._stack)):
            return {}
        return self._ask("list the containers", partial(stack.states, health))

    def ready(self, unit: Unit) -> bool | None:
        return self._ask(f"probe {unit}", partial(self._running().ready, unit))

    def disrupt(self, unit: Unit, how: Disruption) -> None:
        self._running()
        what = f"inject {how!r} into {unit}"
        self._in_turn(self._turns.shared(), what, lambda stack: stack.disrupt(unit, how))

    def restore(self, unit: Unit) -> None:
        self._in_turn(self._turns.shared(), f"restore {unit}", lambda stack: stack.restore(unit))

    def exec(self, unit: Unit, command: Sequence[str], timeout: float) -> Executed:
        def run() -> Executed | None:
            try:
                return self._running().exec(unit, command, timeout)
            except ConnectionRefusedError:  # Not to be taken for the engine's own refusal.
                return None

        if not (done := self._ask(f"run a command in {unit}", run)):
            raise ConnectionRefusedError(f"{unit} is not running")
        return done

    def address(self, host: str, port: int) -> Address | None:
        return self._ask("look up a port", partial(self._running().address, host, port))

    def link(self, name: str) -> "LinkProxy":
        return self._proxies.get(name)

    def logs(self, service: str, lines: int) -> Sequence[str]:
        return [text for _, text in self.timed_logs(service, lines)]

    def timed_logs(self, service: str, lines: int) -> Sequence[tuple[float, str]]:
        if not (stack := self._stack) or lines < 1:
            return []
        return self._ask("read the logs", partial(stack.timed_logs, service, lines))

    def facts(self) -> StackFacts:
        return stack.facts() if self._started and (stack := self._stack) else StackFacts()


@contextmanager
def _unless_cancelled() -> Iterator[None]:
    try:
        yield
    except Cancelled:
        raise GivenUp("The stack was taken down while it was starting.") from None


class GivenUp(Cancelled, HarnessError):
    """Another thread ended the start."""


def _pass_on(news: list[Event], on_event: OnEvent) -> None:
    while True:
        try:
            event = news.pop(0)
        except IndexError:
            return
        on_event(event)
