"""The process topology."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from ....core.errors import ConfigError, HarnessError
from ....core.events import Event, OnEvent
from ..addresses import Address
from ..protocol import Disruption, Executed, StackFacts, Unit, UnitState
from ..proxies import Proxies
from ..spec import StackSpec
from ..tasks import Turns, in_parallel, to_the_end
from . import ports
from .running import RunningProcesses, require_known, require_possible, uses_scratch

if TYPE_CHECKING:
    from ....net.link import LinkProxy

_SETTLING_SECONDS = 5.0


class ProcessTopology:
    """Runs each service as a process group, in the config's folder.

    The work is `RunningProcesses`'s. Here it is shielded from interrupts and from other threads.
    """

    def __init__(self, spec: StackSpec, on_event: OnEvent) -> None:
        self._spec, self._on_event = spec, on_event
        self._proxies = Proxies()
        self._turns = Turns()
        self._running: RunningProcesses | None = None
        self._since = 0.0

    def up(self) -> None:
        if self._running:
            return
        _check(self._spec)

        def start() -> str | None:
            with self._turns.alone():
                running = RunningProcesses(self._spec, self._proxies)
                try:
                    note = running.open()
                except BaseException:
                    running.close(keep=False)
                    raise
                self._running, self._since = running, time.monotonic()
                return note

        try:
            self._note(to_the_end(start))
        except BaseException:
            self.down()
            raise

    def _note(self, message: str | None) -> None:
        if message:
            self._on_event(Event("stack", message, level="note"))

    def _stack(self) -> RunningProcesses:
        if not (running := self._running):
            raise HarnessError("The stack is not up.")
        return running

    def _change(
        self, turn: AbstractContextManager[None], work: Callable[[RunningProcesses], None]
    ) -> None:
        def change() -> None:
            with turn:
                if self._running:
                    work(self._running)

        to_the_end(change)

    def reset(self) -> None:
        self._stack()
        self._change(self._turns.alone(), RunningProcesses.reset)

    def down(self) -> None:
        def close() -> str | None:
            with self._turns.alone():
                running, self._running = self._running, None
                return running.close(keep=self._spec.keep_running) if running else None

        self._note(to_the_end(close))

    @property
    def shares(self) -> bool:
        """Whether it was seen to use a port or a file that another copy would use too."""
        return bool((running := self._running) and running.shares)

    def has_settled(self) -> bool:
        """Whether it has run long enough for `shares` to be trusted."""
        if not (running := self._running):
            return False
        return running.look() or time.monotonic() - self._since > _SETTLING_SECONDS

    def states(self, *, health: bool = False) -> Mapping[Unit, UnitState]:
        if not (running := self._running):
            return {}
        units = [Unit(name) for name in self._spec.processes]
        if health:
            states = in_parallel(lambda unit: running.state(unit, health=True), units)
            return dict(zip(units, states, strict=True))
        return {unit: running.state(unit) for unit in units}

    def ready(self, unit: Unit) -> bool | None:
        return self._stack().state(unit, health=True).healthy

    def exec(self, unit: Unit, command: Sequence[str], timeout: float) -> Executed:
        return self._stack().exec(unit, command, timeout)

    def disrupt(self, unit: Unit, how: Disruption) -> None:
        self._stack()
        self._change(self._turns.shared(), lambda running: running.disrupt(unit, how))

    def restore(self, unit: Unit) -> None:
        self._change(self._turns.shared(), lambda running: running.restore(unit))

    def address(self, host: str, port: int) -> Address | None:
        return self._stack().address(host, port)

    def link(self, name: str) -> "LinkProxy":
        return self._proxies.get(name)

    def logs(self, service: str, lines: int) -> Sequence[str]:
        return [text for _, text in self.timed_logs(service, lines)]

    def timed_logs(self, service: str, lines: int) -> Sequence[tuple[float, str]]:
        return running.timed_logs(service, lines) if (running := self._running) else []

    def facts(self) -> StackFacts:
        return running.facts() if (running := self._running) else StackFacts()


def _check(spec: StackSpec) -> None:
    if os.name != "posix":
        raise ConfigError("compose.processes needs process groups. On Windows, use WSL.")
    for how in spec.disruptions:
        require_possible(how)
    for name in spec.services:
        require_known(name, spec)
    for name, process in spec.processes.items():
        if not process.command or process.ready == ():
            key = "ready" if process.command else "command"
            raise ConfigError(f"compose.processes.{name}.{key} is empty.")
        ports.ready_port(name, process)
    if not spec.root.is_dir():
        raise ConfigError(f"{spec.root}: there is no such folder to start the processes in.")
    for link in spec.links:
        ports.ends_of(link, spec)
    targets = [spec.processes[name] for name in spec.services]
    if "disk_full" in spec.disruptions and not any(map(uses_scratch, targets)):
        raise ConfigError(
            "The fault 'disk_full' fills {scratch}, and never the real disk, but no process in "
            "compose.services uses {scratch}. Keep their data there, or leave out the fault."
        )
