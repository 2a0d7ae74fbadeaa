"""A stack on loan: started when first needed, reset between runs, and always given back."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

from ..core.errors import HarnessError, OrdealError
from ..core.events import Event, OnEvent
from ..core.signals import unwinding_on_termination
from .actions import Action
from .client import Client
from .config import ComposeConfig
from .executor import Executor, Options
from .faults import FAULTS, ServiceFault
from .recorder import Recorder
from .run import Run
from .topology import StackSpec, Topology, Unit, open_topology
from .wire import Endpoint


class Stage:
    """Gives each run a fresh stack.

    Attributes:
        run: The latest run, which an exception may have cut short.
        has_started: Whether any run has come to its end.
    """

    def __init__(
        self,
        config: ComposeConfig,
        topology: Topology | None,
        on_event: OnEvent,
        *,
        build: bool = True,
        refuse_stale: bool = False,
    ) -> None:
        self._on_event, self._refuse_stale = on_event, refuse_stale
        self._custom = topology is not None
        self.config, self.recorder, self.client = self._cast(config)
        self._spec = _stack_spec(config, self.client.endpoint)
        if topology is None:
            topology = open_topology(self._spec, self.emit, build=build)
        self._topology = topology
        self.run: Run | None = None
        self.has_started = False
        self._jobs: set[Unit] = set()

    def recast(self, config: ComposeConfig) -> bool:
        """Go on with another workload, if it runs on the same stack. Return whether it does."""
        cast = self._cast(config)
        if _stack_spec(config, cast[2].endpoint) != self._spec:
            return False
        self.config, self.recorder, self.client = cast
        return True

    def _cast(self, config: ComposeConfig) -> tuple[ComposeConfig, Recorder, Client]:
        own: Literal["processes", "compose"] = "processes" if config.processes else "compose"
        recorder = Recorder(config, "custom" if self._custom else own)
        return config, recorder, Client(config, recorder)

    def emit(self, event: Event) -> None:
        message = self.recorder.message(event.message)
        self._on_event(Event(event.phase, message, event.done, event.total, event.level))

    @contextmanager
    def open(self) -> Iterator[None]:
        """Take the stack down again, whatever ends the block."""
        with unwinding_on_termination():
            try:
                try:
                    yield
                finally:
                    self._topology.down()
            except OrdealError as error:
                if (clean := self.recorder.message(str(error))) != str(error):
                    error.args, error.__context__, error.__cause__ = (clean,), None, None
                raise

    def play(self, script: Callable[[Run], Iterable[Action]], options: Options) -> Run:
        """Run actions on a fresh stack. The script may look at the run to choose its next one."""
        first = self.run is None
        run = self.run = Run()
        if first:
            self.emit(Event("start", "starting the stack"))
            self._topology.up()
            self._check_stale()
        else:
            self._topology.reset()
        executor = Executor(self.config, self._topology, self.client, self.recorder, run, options)
        executor.play(script(run), self._jobs, first=first)
        self.has_started = True
        return run

    def _check_stale(self) -> None:
        if stale := self._topology.facts().stale:
            problem = f"The stack that was already there is out of date: {'; '.join(stale)}."
            if self._refuse_stale:
                raise HarnessError(
                    f"{problem} A verdict on it would not be about your code. Take it down, or "
                    "bring it up to date with `docker compose up -d --build`."
                )
            self.emit(Event("start", f"{problem} It is used as it is.", level="warning"))


def _stack_spec(config: ComposeConfig, endpoint: Endpoint) -> StackSpec:
    faults = (FAULTS[name] for name in config.fault_names)
    return StackSpec(
        root=config.folder,
        endpoint=(endpoint.host, endpoint.port),
        files=config.files,
        project_name=config.project_name,
        profiles=tuple(config.profiles),
        env_file=str(config.env_file) if config.env_file else None,
        processes=dict(config.processes),
        links=tuple(config.links),
        services=tuple(config.services),
        disruptions=tuple(fault.how for fault in faults if isinstance(fault, ServiceFault)),
        startup_timeout=config.startup_timeout,
        keep_running=config.keep_running,
        fresh_volumes=config.fresh_volumes,
        outputs=(str(config.trace_dir),),
    )
