"""One run on one fresh stack: perform steps and judge them, until one breaks a promise."""

from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ...core.errors import ConfigError
from ...core.events import Event, OnEvent
from ..check.judge import judge_step
from ..check.verdicts import Broken, Unknown
from ..history.entries import Casualty, Entry
from ..history.redaction import Redactor
from ..history.run import Run
from ..history.steps import Call, Inject, Start, Step
from ..history.v2 import Healing
from ..topology import Topology
from .caller import Caller
from .client import Client
from .clock import Clock
from .executor import Executor
from .logs import bearing_logs, excerpt
from .readiness import Readiness, StartupError

_LOGGED_SERVICES = 4
# What may be a job gets this many times `startup_timeout`, if the app is failing meanwhile.
_TIMEOUTS_FOR_A_JOB = 4


@dataclass(frozen=True, kw_only=True)
class Options:
    """How one run differs from another.

    Attributes:
        linger: Seconds to watch, after the last step, for a service that exits.
        patience: Seconds allowed for each recovery, in place of `startup_timeout`.
        watch: See whether a failure goes away by itself: "always", or only one that may show that
            the stack was still warming up.
        keep: The steps whose responses are wanted afterwards.
        one_outcome: See `History`.
        unwanted: Once it is true, the run gives up.
        on_failure: Is called as soon as a promise has broken, before any watching.
    """

    linger: float = 0.0
    patience: float | None = None
    watch: Literal["never", "early", "always"] = "never"
    keep: Collection[int] = ()
    one_outcome: bool = False
    unwanted: Callable[[], bool] = lambda: False
    on_failure: Callable[[], object] = lambda: None


class Jobs:
    """The services that have turned out to be one-shot jobs, which later starts wait for."""

    def __init__(self) -> None:
        self.known: set[str] = set()
        self.looked_for = False


class TooEarly(Exception):
    """An operation failed before any fault and then came right, so the start was not over."""

    def __init__(self, operation: str, start: Start) -> None:
        self.operation, self.start = operation, start


@dataclass
class Driver:
    run: Run
    stack: Topology
    client: Client
    redactor: Redactor
    clock: Clock
    jobs: Jobs
    options: Options
    emit: OnEvent

    def __post_init__(self) -> None:
        self._history, self._config = self.run.history, self.run.history.config
        history, stack, clock = self._history, self.stack, self.clock
        self._readiness = Readiness(self._config, stack, clock, partial(self.client.probe, stack))
        self._caller = Caller(history, stack, self.client, self.redactor, clock, self.options.keep)
        patience = self.options.patience or self._config.startup_timeout
        self._executor = Executor(history, stack, self._caller, self._readiness, clock, patience)
        self._judged = 1

    def play(self, steps: Iterable[Step]) -> None:
        history, run = self._history, self.run
        history.origin = self.clock.origin
        history.protocol = lambda link: self.stack.link(link).protocol
        with ExitStack() as held:
            held.callback(self._executor.close)
            for step in steps:
                if isinstance(step.do, Start):
                    self._start(step, step.do)
                    for link in self._config.links:
                        proxy = self.stack.link(link.name)
                        history.links[link.name] = held.enter_context(proxy.watch())
                elif self._died_before(step) or self._perform(step):
                    break
            else:
                self._linger()
        for link in self._config.links:
            proxy = self.stack.link(link.name)
            proxy.check()
            carried = proxy.protocol or ("opaque" if proxy.connections else "nothing")
            run.carried = {**run.carried, link.name: carried}
        history.facts = self.stack.facts()
        if run.failure:
            run.logs = bearing_logs(self.stack, history, self.clock.wall_origin)
            self.options.on_failure()
            self._watch()

    def _start(self, step: Step, do: Start) -> None:
        history, readiness, timeout = self._history, self._readiness, self._config.startup_timeout
        facts = self.stack.facts()
        self.redactor.learn_all(facts.secrets)
        jobs = {*do.jobs, *facts.jobs, *self.jobs.known} - {*self._config.services}
        obstacle = readiness.wait_for_jobs(jobs) or readiness.wait(timeout, first=True)
        if not (obstacle or self.jobs.looked_for):
            obstacle = readiness.wait_for_likely_jobs(self.stack.facts())
        if not obstacle:
            self.clock.sleep(do.rest)
        if isinstance(obstacle, Casualty):
            raise self._startup_error(f"{obstacle} while the stack was starting.", obstacle.service)
        if obstacle:
            raise self._startup_error(
                f"The app was not ready within startup_timeout, {timeout:g} s: {obstacle}. "
                "Raise that if it is only slow."
            )
        self.jobs.known |= readiness.finished_jobs()
        self.jobs.looked_for = True
        history.facts, states = self.stack.facts(), self.stack.states()
        history.units = [unit for unit in sorted(states) if states[unit].phase == "running"]
        readiness.checked = readiness.answered.intersection(history.units)
        must_run = {*self._config.services, history.facts.entry}
        readiness.serving = {unit for unit in history.units if unit.service in must_run}
        history.add(Step(step.id, 0, Start(tuple(sorted(self.jobs.known)), do.rest)))
        history.record(Entry(step.id, 0.0, "invoke"))
        history.record(Entry(step.id, self.clock.now(), "ok"))

    def _died_before(self, step: Step) -> bool:
        """Look for a service that has exited, before a fault can start it again."""
        first = isinstance(step.do, Inject) and not self._history.unfinished
        return first and self._executor.look(step.id - 1) and self._judge(step.id - 1)

    def _perform(self, step: Step) -> bool:
        """Perform a step, judge all that is finished, and say whether a promise broke."""
        self._executor.perform(step)
        if self._history.unfinished:
            return False
        ids, self._judged = range(self._judged, step.id + 1), step.id + 1
        # Every step is judged, so that the trace says what each was allowed.
        return sum(map(self._judge, ids)) > 0

    def _judge(self, id: int) -> bool:
        history, run = self._history, self.run
        verdict = judge_step(history, id)
        answer = history.answer(id)
        if isinstance(verdict, Broken) and answer and history.settings[id].episode is None:
            if answer.error == "closed":
                self.clock.sleep(0.1)  # A process that is going down closes its sockets first.
            if not history.casualty and self._executor.look(id):
                verdict = judge_step(history, id)
        if isinstance(verdict, Unknown):
            if verdict.service:
                raise self._startup_error(verdict.reason, verdict.service)
            raise ConfigError(verdict.reason)
        if isinstance(verdict, Broken):
            run.failure, run.broken[id] = run.failure or verdict.failure, verdict.properties
        elif verdict.excused:
            run.excused[id] = verdict.excused
        return isinstance(verdict, Broken)

    def _linger(self) -> None:
        last, deadline = len(self._history.steps) - 1, self.clock.now() + self.options.linger
        while not self._executor.look(last):
            if self.clock.now() >= deadline:
                return
            self.clock.sleep(0.05)
        self._judge(last)

    def _watch(self) -> None:
        """Send the failed call again, to see whether it comes right by itself."""
        history, config = self._history, self._config
        assert self.run.failure
        id = self.run.failure.action_index
        call, answer = history.steps[id].do, history.answer(id)
        alone = history.settings[id].episode is None and not history.casualty
        if not (isinstance(call, Call) and answer and alone and answer.error != "unsendable"):
            return
        op, ready_at = config.workload.ops[call.name], history.ended[0].at
        early = not history.disturbances and history.calls[call.name] == [id]
        if self.options.watch == "never" or not (early or self.options.watch == "always"):
            return
        if not (op.repeatable or (early and history.facts.private)):
            return
        # Wrong data seldom comes right. An app that says "not now" deserves longer.
        not_now = answer.error != "raised" and (answer.status or 500) >= 429
        seconds, jobs = 3.0 if not_now or early else 1.0, set()
        if early:
            jobs = self._readiness.likely_jobs(history.facts)
            if not_now or jobs:
                seconds = config.startup_timeout * (_TIMEOUTS_FOR_A_JOB if not_now and jobs else 1)
                self.emit(Event("start", f"{call.name} fails: waiting, in case it is too early"))
        if not (seconds := seconds if config.heal_seconds is None else config.heal_seconds):
            return
        healed = self._caller.heals(id, seconds)
        self.run.healing = Healing(healed, round(self.clock.now() - history.began[id], 2))
        if early and healed:
            self._readiness.wait_for_jobs(jobs, 1.0)  # One that did the work is about to end.
            ended = jobs & self._readiness.finished_jobs()
            self.jobs.known |= ended
            start = history.steps[0].do
            assert isinstance(start, Start)
            rest = start.rest + (0.0 if ended else 1.25 * (self.clock.now() - ready_at) + 0.5)
            raise TooEarly(call.name, Start(rest=round(rest, 1)))

    def _startup_error(self, message: str, service: str | None = None) -> StartupError:
        services = [service] if service else [unit.service for unit in self.stack.states()]
        entry = self.stack.facts().entry
        for name in sorted(dict.fromkeys(services), key=lambda s: s != entry)[:_LOGGED_SERVICES]:
            if not (lines := excerpt(self.stack, name, self.clock.wall_origin)):
                message += f"\n{name} has printed nothing."
            else:
                message += f"\nLast lines from {name}:"
                message += "".join(f"\n  {self.redactor.line(line.rstrip())}" for _, line in lines)
        return StartupError(message)
