"""The Docker topology's life: from the Compose files to a running stack, and back."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ....core.errors import HarnessError, OrdealError
from ....core.events import Event, OnEvent
from ..addresses import Address
from ..protocol import Disruption, StackFacts, Unit, UnitState
from ..proxies import Proxies
from ..spec import StackSpec
from ..tasks import to_the_end, together
from .command import Compose
from .model import Model
from .project import find_project

if TYPE_CHECKING:
    from ....net.link import LinkProxy
    from .running import RunningStack

R = TypeVar("R")


class DockerTopology:
    """Runs a Compose project, leaving whatever was the user's as it was found.

    The work is `RunningStack`'s. Here it is shielded from interrupts, its failures become our own
    errors, and its notes reach the listener on the caller's thread.
    """

    def __init__(self, spec: StackSpec, on_event: OnEvent, *, build: bool = True) -> None:
        self._spec, self._on_event, self._build = spec, on_event, build
        self._cancel = threading.Event()
        self._proxies = Proxies()
        self._stack: RunningStack | None = None
        self._started = False

    def up(self) -> None:
        if self._started:
            return
        spec = self._spec
        self._cancel.clear()
        project = find_project(
            spec.root,
            files=spec.files,
            name=spec.project_name,
            profiles=spec.profiles,
            env_file=spec.env_file,
        )
        compose = Compose(project, self._cancel)
        try:
            model = self._read_and_connect(compose)
            stack = self._running()
            self._change("prepare the stack", partial(stack.prepare, model))
            self._on_event(Event("stack", stack.plan(build=self._build)))
            self._change("create the stack", partial(stack.create, build=self._build))
            self._change("start the stack", stack.start)
        except BaseException as error:
            try:
                self.down()
            except OrdealError as also:
                error.add_note(str(also))
            raise
        self._started = True

    def _read_and_connect(self, compose: Compose) -> Model:
        """Do both at once: importing the SDK takes about as long as Compose does to read."""
        models: list[Model] = []
        refusals: list[OrdealError] = []

        def connect() -> None:
            from .running import RunningStack

            try:
                self._stack = RunningStack(self._spec, compose, self._proxies, self._cancel)
            except OrdealError as error:  # Held back, so that a race does not choose the message.
                refusals.append(error)

        together([lambda: models.append(compose.read()), connect], self._cancel)
        if refusals:
            raise refusals[0]
        return models[0]

    def _running(self) -> "RunningStack":
        if not self._stack:
            raise HarnessError("The stack is not up.")
        return self._stack

    def _ask(self, what: str, work: Callable[[], R]) -> R:
        from .engine import doing

        with doing(what):
            return work()

    def _change(self, what: str, work: Callable[[], R]) -> R:
        stack = self._running()
        self._cancel.clear()
        try:
            return to_the_end(partial(self._ask, what, work), cancel=self._cancel)
        finally:
            while stack.news:
                self._on_event(stack.news.pop(0))

    def reset(self) -> None:
        self._change("reset the stack", self._running().reset)

    def down(self) -> None:
        keep = self._started and self._spec.keep_running
        if stack := self._stack:

            def close() -> None:
                self._stack, self._started = None, False
                stack.close(keep=keep)

            self._change("clean up", close)

    def states(self, *, health: bool = False) -> Mapping[Unit, UnitState]:
        if not self._stack:
            return {}
        return self._ask("list the containers", partial(self._stack.states, health))

    def disrupt(self, unit: Unit, how: Disruption) -> None:
        self._change(f"{how} {unit}", partial(self._running().disrupt, unit, how))

    def restore(self, unit: Unit) -> None:
        if self._stack:
            self._change(f"restore {unit}", partial(self._stack.restore, unit))

    def address(self, host: str, port: int) -> Address | None:
        return self._ask("look up a port", partial(self._running().address, host, port))

    def link(self, name: str) -> "LinkProxy":
        return self._proxies.get(name)

    def logs(self, service: str, lines: int) -> Sequence[str]:
        if not self._stack or lines < 1:
            return []
        return self._ask("read the logs", partial(self._stack.logs, service, lines))

    def facts(self) -> StackFacts:
        return self._stack.facts() if self._stack else StackFacts()
