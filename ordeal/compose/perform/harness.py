"""Stacks on loan: started when first needed, fresh for each run, and always given back."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Self, TypeVar

from ...core.errors import HarnessError, OrdealError
from ...core.events import Event, OnEvent
from ...core.signals import unwinding_on_termination
from ..config import ComposeConfig
from ..faults import FAULTS, ServiceFault
from ..history.entries import History
from ..history.recorder import Recorder
from ..history.run import Run
from ..history.steps import Step
from ..history.v2 import Engine
from ..topology import StackSpec, Topology, open_pool, pool_of
from .client import Client, find_variables
from .clock import Clock
from .driver import Driver, Jobs, Options

T = TypeVar("T")
R = TypeVar("R")

_POLL_SECONDS = 0.02


class Harness:
    """Gives each run a fresh stack. Several threads may play at once.

    Attributes:
        has_started: Whether any stack has been seen to be ready.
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
        self._engine: Engine = "processes" if config.processes else "compose"
        if topology is not None:
            self._engine = "custom"
        self._emitting, self._cancel = threading.Lock(), threading.Event()
        self._adopt(config)
        self._spec = _stack_spec(config, self.client)
        if topology is None:
            self.pool = open_pool(self._spec, self.emit, build=build, jobs=config.jobs)
        else:
            self.pool = pool_of(topology)
        self.has_started = False
        self._jobs = Jobs()
        self._leased = False

    def sibling(self, config: ComposeConfig) -> Self | None:
        """Return a harness for another workload on the same stacks, if it runs on the same."""
        other = copy(self)
        other._adopt(config)
        return other if _stack_spec(config, other.client) == self._spec else None

    def _adopt(self, config: ComposeConfig) -> None:
        self.config, self.variables = config, find_variables(config)
        self.recorder = Recorder(config, self._engine, self.variables)
        self.client = Client(config, self.variables)

    def emit(self, event: Event) -> None:
        message = self.recorder.redactor.message(event.message)
        with self._emitting:
            self._on_event(Event(event.phase, message, event.done, event.total, event.level))

    @contextmanager
    def open(self) -> Iterator[None]:
        """Take the stacks down again, whatever ends the block."""
        # A check may import more of the workspace when it is called, and we write nothing there.
        writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        with unwinding_on_termination():
            try:
                try:
                    yield
                finally:
                    sys.dont_write_bytecode = writes
                    self._cancel.set()
                    self.pool.close()
            except OrdealError as error:
                if (clean := self.recorder.redactor.message(str(error))) != str(error):
                    error.args, error.__context__, error.__cause__ = (clean,), None, None
                raise

    def pause(self) -> None:
        """Wait a moment, unless all work has been cancelled."""
        Clock(self._cancel, lambda: False).sleep(_POLL_SECONDS)

    def new_run(self, options: Options) -> Run:
        return Run(History(self.config, self.variables, one_outcome=options.one_outcome))

    def play(self, run: Run, steps: Iterable[Step], options: Options) -> Run:
        """Perform steps on a fresh stack. A generator may look at the run to choose the next."""
        clock, first, self._leased = Clock(self._cancel, options.unwanted), not self._leased, True
        if first:
            self.emit(Event("start", "starting the stack"))
        with self.pool.lease(meanwhile=partial(clock.sleep, 0)) as stack:
            if first:
                self._check_stale(stack)
            parts = self.client, self.recorder.redactor, clock, self._jobs, options, self.emit
            try:
                Driver(run, stack, *parts).play(steps)
            finally:
                self.has_started = self.has_started or bool(run.history.steps)
        return run

    def each(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Do work that plays, for each item, on as many stacks at once as there are."""
        return self.each_needed(work, items, lambda item: False)

    def each_needed(
        self, work: Callable[[T], R], items: Sequence[T], needless: Callable[[T], bool]
    ) -> list[R]:
        """Like `each`, but an item that becomes needless is not waited for, and gives nothing."""
        if min(self.pool.size, len(items)) < 2:
            return [work(item) for item in items]
        failures: list[BaseException] = []

        def guarded(item: T) -> R:
            try:
                return work(item)
            except BaseException as error:
                if not needless(item):
                    failures.append(error)
                    self._cancel.set()
                raise

        threads = ThreadPoolExecutor(self.pool.size, "ordeal-run")
        try:
            futures = {threads.submit(guarded, item): item for item in items}
            while not failures and (
                busy := [f for f, item in futures.items() if not (f.done() or needless(item))]
            ):
                wait(busy, _POLL_SECONDS)
            if failures:
                raise failures[0]
            return [future.result() for future, item in futures.items() if not needless(item)]
        except BaseException:
            self._cancel.set()
            raise
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _check_stale(self, stack: Topology) -> None:
        if stale := stack.facts().stale:
            problem = f"The stack that was already there is out of date: {'; '.join(stale)}."
            if self._refuse_stale:
                raise HarnessError(
                    f"{problem} A verdict on it would not be about your code. Take it down, or "
                    "bring it up to date with `docker compose up -d --build`."
                )
            self.emit(Event("start", f"{problem} It is used as it is.", level="warning"))


def _stack_spec(config: ComposeConfig, client: Client) -> StackSpec:
    faults = (FAULTS[name] for name in config.fault_names)
    return StackSpec(
        root=config.folder,
        endpoint=(client.endpoint.host, client.endpoint.port),
        entries=tuple(sorted({(entry.host, entry.port) for entry in client.entries.values()})),
        files=config.files,
        project_name=config.project_name,
        profiles=tuple(config.profiles),
        env_file=str(config.env_file) if config.env_file else None,
        processes=dict(config.processes),
        links=tuple(config.links),
        services=tuple(config.services),
        disruptions=tuple(fault.how for fault in faults if issubclass(fault, ServiceFault)),
        startup_timeout=config.startup_timeout,
        keep_running=config.keep_running,
        fresh_volumes=config.fresh_volumes,
        outputs=(str(config.trace_dir),),
    )
