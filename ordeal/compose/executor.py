"""Performing actions on a stack. Exploring, replaying, shrinking and mutating all come here."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from msgspec import structs

from ..core.errors import ConfigError, HarnessError
from ..net.http import Response
from .actions import Action, Inject, Restore, Send, Start
from .client import Client, Exchange
from .config import ComposeConfig
from .failure import Failure
from .faults import FAULTS, Site
from .readiness import Casualty, Readiness, StartupError
from .recorder import Recorder
from .run import Run
from .topology import Topology, Unit
from .trace import Healing

_LOG_LINES = 15
_LOGGED_SERVICES = 4


@dataclass(frozen=True, kw_only=True)
class Options:
    """How one run differs from another.

    Attributes:
        linger: Seconds to watch, after the last action, for a service that exits.
        patience: Seconds allowed for each recovery, in place of `startup_timeout`.
        watch_healing: After a failure, see whether it goes away by itself.
        keep: Indices of the actions whose responses are wanted afterwards.
    """

    linger: float = 0.0
    patience: float | None = None
    watch_healing: bool = False
    keep: Collection[int] = ()


class Executor:
    """Plays actions on a stack that has just been started, and stops at the first failure."""

    def __init__(
        self,
        config: ComposeConfig,
        topology: Topology,
        client: Client,
        recorder: Recorder,
        run: Run,
        options: Options,
    ) -> None:
        self._config, self._topology, self._client = config, topology, client
        self._recorder, self._run, self._options = recorder, run, options
        self._readiness = Readiness(config, topology, partial(client.probe, topology))
        self._recovery: int | None = None  # The last Restore whose fault landed.

    def play(self, actions: Iterable[Action], jobs: set[Unit], *, first: bool) -> None:
        """Perform the actions. `jobs` is filled on a stack's first run, and read on later ones."""
        run, pending = self._run, iter(actions)
        for action in pending:
            if isinstance(action, Start):
                self._start(jobs, first)
            elif isinstance(action, Send):
                self._request(action)
            elif isinstance(action, Inject):
                self._cycle(action, pending)
            if run.failure:
                break
        else:
            deadline = time.monotonic() + self._options.linger
            while not self._blame_exit(self._readiness.casualty()) and time.monotonic() < deadline:
                time.sleep(0.05)
        for link in self._config.links:
            self._topology.link(link.name).check()
        run.facts = self._topology.facts()
        if run.failure:
            self._gather_logs()

    def _start(self, jobs: set[Unit], first: bool) -> None:
        run, timeout = self._run, self._config.startup_timeout
        obstacle = self._readiness.wait(timeout, None, first=True)
        run.facts = self._topology.facts()
        self._recorder.learn_all(run.facts.secrets)
        obstacle = obstacle or self._readiness.wait_for_jobs(run.facts, jobs, learn=first)
        if isinstance(obstacle, Casualty):
            raise self._startup_error(f"{obstacle} while the stack was starting.", obstacle.service)
        if obstacle:
            raise self._startup_error(
                f"The app was not ready within startup_timeout, {timeout:g} s: {obstacle}."
            )
        states = self._topology.states()
        run.units = [unit for unit in sorted(states) if states[unit].phase == "running"]
        self._readiness.serving = {
            unit for unit in run.units if unit.service in (*self._config.services, run.facts.entry)
        }
        run.actions.append(Start(seconds=run.now()))

    def _request(self, send: Send, tamper: Callable[[bytes], bytes] = bytes) -> None:
        run, index = self._run, len(self._run.actions)
        # A window request stays unjudged even in a control, where its fault is taken out.
        exchange = self._client.send(
            self._topology, run, send, tamper=tamper if send.window else None
        )
        run.actions.append(exchange.record)
        if exchange.judgement.captured:
            run.values[index] = exchange.judgement.captured
        if index in self._options.keep and isinstance(exchange.answer, Response):
            run.answers[index] = exchange.answer
        if exchange.judgement.breaches:
            self._blame_request(index, exchange)

    def _cycle(self, inject: Inject, pending: Iterator[Action]) -> None:
        run, fault = self._run, FAULTS[inject.fault]
        time.sleep(inject.wait)
        if self._blame_exit(self._readiness.casualty()):
            return
        unit = Unit(inject.service or "", inject.replica)
        if fault.scope == "service" and unit not in run.units:
            raise HarnessError(f"Replica {unit.replica} of {unit.service} is not running.")
        site = Site(self._topology, unit, self._config.delay_seconds)
        at = run.now()
        run.actions.append(structs.replace(inject, at=at))
        try:
            fault.inject(site)
            run.actions[-1] = structs.replace(inject, at=at, seconds=run.since(at))
            in_place, planned = run.now(), Restore(*inject.target)
            for action in pending:
                if not isinstance(action, Send):
                    planned = action if isinstance(action, Restore) else planned
                    break
                self._request(action, partial(fault.tamper, site))
            time.sleep(max(0.0, planned.held - run.since(in_place)))
            fault.confirm(site)
            held, at = run.since(in_place), run.now()
        finally:
            fault.undo(site)

        timeout = self._options.patience or self._config.startup_timeout
        disrupted = unit if fault.scope == "service" else None
        obstacle = self._readiness.wait(timeout, disrupted, first=False)
        restore = structs.replace(
            planned, held=held, at=at, seconds=run.since(at), landed=site.landed, note=site.note
        )
        if site.landed or obstacle:
            self._recovery = len(run.actions)
        run.actions.append(restore)
        if isinstance(obstacle, Casualty):
            self._blame_exit(obstacle)
        elif obstacle:
            promise = (
                f"the app must be ready within {self._config.startup_timeout:g} s "
                f"after {inject.target}"
            )
            index = len(run.actions) - 1
            run.failure = Failure("readiness_timeout", promise, index, restore.name, obstacle)
        else:
            time.sleep(restore.rest)

    def _blame_exit(self, casualty: Casualty | None) -> bool:
        """Charge a service's exit to the last fault, however late it is noticed.

        That gives one signature, whether it is first seen by a probe, a request or the next cycle.
        """
        if casualty is None:
            return False
        if self._recovery is None:
            raise self._startup_error(f"{casualty} before any fault.", casualty.service)
        restore = self._run.actions[self._recovery]
        assert isinstance(restore, Restore)
        self._run.failure = Failure(
            "readiness_timeout",
            f"{casualty.service} must be running after {restore.target}",
            self._recovery,
            restore.name,
            f"{casualty}, and nothing will start it again",
        )
        self._run.logs[casualty.service] = ()
        return True

    def _blame_request(self, index: int, exchange: Exchange) -> None:
        run, send, breach = self._run, exchange.record, exchange.judgement.breaches[0]
        request, observed = self._config.operations[send.name], breach.observed
        if send.error == "closed":
            time.sleep(0.1)  # A process that is going down closes its sockets first.
        casualty = self._readiness.casualty()
        if self._recovery is None:
            if breach.kind == "unexpected_status" and send.status in (401, 403):
                raise ConfigError(
                    f"request {send.name!r} was answered {send.status} before any fault, so its "
                    "credentials are missing or wrong. Check its headers and the environment."
                )
            if casualty and send.error and run.facts.entry in (None, casualty.service):
                observed, casualty = f"{observed}; {casualty}", None  # The request brought it down.
            observed += "; no fault was involved"
        if self._blame_exit(casualty):
            return
        deadline = f" within {request.within:g} s" if request.within else ""
        promise = self._recorder.promise(f"{send.name} must {breach.promise}{deadline}")
        run.failure = Failure(breach.kind, promise, index, send.name, observed)
        if isinstance(exchange.answer, Response):
            run.excerpt = exchange.answer.text
        if self._options.watch_healing and request.repeatable and exchange.answer:
            self._gather_logs()  # Before our polls fill them.
            self._watch_healing(send)

    def _watch_healing(self, send: Send) -> None:
        seconds = self._config.heal_seconds
        if seconds is None:
            # Wrong data seldom comes right. An app that says "not now" deserves longer.
            seconds = 3.0 if send.status is None or send.status >= 429 else 1.0
        if seconds:
            again = self._client.send(self._topology, self._run, send, within=seconds)
            healed = not again.judgement.breaches
            self._run.healing = Healing(healed, round(self._run.since(send.at), 2))

    def _gather_logs(self) -> None:
        run = self._run
        if any(run.logs.values()):
            return
        faulted = (a.service for a in reversed(run.actions) if isinstance(a, Inject))
        running = [unit.service for unit in run.units]
        by_bearing = [*run.logs, next(faulted, None), run.facts.entry, *running]
        services = dict.fromkeys(name for name in by_bearing if name and name in running)
        run.logs = {
            name: self._topology.logs(name, _LOG_LINES)
            for name in [*({*run.logs} - {*services}), *services][:_LOGGED_SERVICES]
        }

    def _startup_error(self, message: str, service: str | None = None) -> StartupError:
        services = [service] if service else [unit.service for unit in self._topology.states()]
        for name in list(dict.fromkeys(services))[:_LOGGED_SERVICES]:
            if lines := self._topology.logs(name, _LOG_LINES):
                message += f"\nLast lines from {name}:"
                message += "".join(f"\n  {self._recorder.line(line.rstrip())}" for line in lines)
        return StartupError(message)
