"""Turning scheduled steps into actions, one at a time, as the run goes."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from itertools import cycle, islice

from ..core.events import Event, OnEvent
from .actions import Action, Inject, Restore, Send, Start, rounded
from .config import ComposeConfig
from .faults import FAULTS, Target
from .request import Request
from .run import Run
from .scenario import Scenario, Uses
from .schedule import Step, schedule

# Past these sizes each cycle takes a rotating share, or the work would grow with the square.
_WRITES_A_CYCLE = 4
_READS_A_CYCLE = 12
_REQUESTS_IN_AN_OUTAGE = 12
# How far into a piece of background work successive faults on one target land.
_LEADS = (0.5, 0.0, 0.8, 0.2)

Actions = Generator[Action, None, None]


class Planner:
    """Yields the actions of an exploration. Each must be performed before the next is asked for."""

    def __init__(self, config: ComposeConfig, run: Run, on_event: OnEvent) -> None:
        self._config, self._run, self._on_event = config, run, on_event
        self._scenario = Scenario(config.initial_state)
        self._producers = {name: op for op in reversed(config.workflow) for name in op.capture}
        self._visits: Counter[Target] = Counter()
        self._background = 0.0
        self._deadline = float("inf")
        self._adopt(config.workflow)

    def __iter__(self) -> Iterator[Action]:
        config, run = self._config, self._run
        yield Start()
        if config.max_time:
            self._deadline = run.now() + config.max_time
        services = list(dict.fromkeys(unit.service for unit in run.units))
        steps = schedule(config, services, run.facts.entry)
        if first := next((step for step in steps if step.target), None):
            chosen = {step.op.name for step in steps}
            self._adopt([op for op in config.workflow if op.name in chosen])
            self._on_event(Event("explore", "trying each request with no fault"))
            # The first cycle's requests lead, so that they double as its control.
            for op in (first.op, *(op for op in self._workload if op is not first.op)):
                if self._time_left() > 0:
                    yield from self._perform(op)
        for done, step in enumerate(steps):
            if self._time_left() <= 0:
                return
            about = f"{step.target}, then {step.op.name}" if step.target else step.op.name
            self._on_event(Event("explore", about, done, len(steps)))
            yield from self._cycle(step, step.target) if step.target else self._perform(step.op)

    def _adopt(self, workload: Sequence[Request]) -> None:
        self._workload = workload
        # Deletions go first, so that something is left to read back.
        writes = sorted(
            (op for op in workload if not op.safe), key=lambda op: op.method != "DELETE"
        )
        # A read that captures hides the value from before the fault, so those go last.
        reads = sorted((op for op in workload if op.safe), key=lambda op: bool(op.capture))
        self._writes, self._reads = _Rota(writes), _Rota(reads)
        self._rechecks = [op for op in self._config.requests if op.recheck]

    def _time_left(self) -> float:
        return self._deadline - self._run.now()

    def _long_wait(self) -> float:
        return min(self._config.outage, max(self._time_left(), 0.0))

    def _send(self, op: Request, uses: Uses) -> Actions:
        index = len(self._run.actions)
        yield Send(op.name, uses)
        self._scenario.record(index, op, uses, self._run.values.get(index, {}))
        record = self._run.actions[index]
        if isinstance(record, Send) and record.polls > 1 and not self._visits:
            self._background = max(self._background, record.seconds)

    def _prepare(self, op: Request, chain: tuple[str, ...] = ()) -> Generator[Action, None, bool]:
        """Send whatever captures the state that `op` lacks, and say whether it can now be sent."""
        chain = (*chain, op.name)
        for _ in op.needs:
            name = self._scenario.lacking(op)
            if name is None or self._producers[name].name in chain:
                break
            yield from self._perform(self._producers[name], chain)
        if len(chain) == 1 and self._scenario.lacking(op):
            # The mismatch lies further up, so make the whole line anew.
            line, wanted = [], set(op.needs)
            for source in reversed(self._config.workflow):
                if any(self._producers[name] is source for name in wanted & {*source.capture}):
                    line.append(source)
                    wanted.update(source.needs)
            for source in reversed(line):
                if source is not op:
                    yield from self._perform(source, chain)
        return self._scenario.lacking(op) is None

    def _perform(self, op: Request, chain: tuple[str, ...] = ()) -> Actions:
        if (yield from self._prepare(op, chain)):
            yield from self._send(op, self._scenario.latest(op))

    def _cycle(self, step: Step, target: Target) -> Actions:
        op, visit = step.op, self._visits[target]
        self._visits[target] += 1
        for _ in range(step.writes):
            writes = self._writes.take(_WRITES_A_CYCLE)
            own = {p.name: p for name in op.needs if (p := self._producers.get(name))}
            for write in (*writes, *(p for p in own.values() if not p.safe and p not in writes)):
                yield from self._perform(write)
        if step.reads and not (yield from self._prepare(op)):
            return
        replicas = [unit.replica for unit in self._run.units if unit.service == target.service]
        lead = _LEADS[visit % len(_LEADS)] * self._background if step.writes else 0.0
        replica = replicas[visit % len(replicas)] if replicas else 1
        yield Inject(*target, replica=replica, wait=rounded(lead))
        opened = len(self._run.actions)
        hold = yield from self._window(step, target)
        yield Restore(*target, held=rounded(hold), rest=rounded(self._long_wait() * step.rests))
        if step.read_back and opened in self._run.values:
            op = op if self._scenario.lacking(step.read_back) else step.read_back
        if step.reads:
            uses = self._scenario.latest(op)
            yield from self._send(op, uses)
            if target.service:
                yield from self._sweep(op, uses, everything=visit == 0)

    def _window(self, step: Step, target: Target) -> Generator[Action, None, float]:
        """Yield the requests of a fault window, and return the least time to hold the fault."""
        config, fault = self._config, FAULTS[target.fault]
        if not fault.window or step.window == "quiet":
            return 0.0
        ops = [step.op] if step.op.repeatable else []
        if step.window == "outage" or not ops:
            others = self._reads.take(_REQUESTS_IN_AN_OUTAGE if step.window == "outage" else 1)
            ops += (op for op in others if self._scenario.lacking(op) is None)
        # A frozen front service never sees the request, so waiting for its answer shows nothing.
        deaf = fault.hangs and target.service == self._run.facts.entry
        timeout = min(max(config.delay_seconds, 0.1), config.request_timeout) if deaf else None
        hold, count = (config.delay_seconds if fault.hangs else 0.0), 1
        if step.window == "outage":
            hold, count = self._long_wait(), _REQUESTS_IN_AN_OUTAGE
        began = self._run.now()
        for op in islice(cycle(ops), 1 if deaf else count):
            index, uses = len(self._run.actions), self._scenario.latest(op)
            yield Send(op.name, uses, timeout, window=True)
            if index in self._run.values and op.method != "DELETE":
                self._scenario.record(index, op, uses, self._run.values[index])
            if self._run.since(began) >= hold:
                break
        return hold

    def _sweep(self, first: Request, used: Uses, *, everything: bool) -> Actions:
        """Follow a recovery with the other reads, and with every value that must be rechecked."""
        for op in self._rechecks:
            for uses in list(self._scenario.every(op)):
                if (op is not first or uses != used) and self._time_left() > 0:
                    yield from self._send(op, uses)
        for op in self._reads.take(None if everything else _READS_A_CYCLE):
            wanted = op is not first and not op.recheck and self._time_left() > 0
            if wanted and self._scenario.lacking(op) is None:
                yield from self._send(op, self._scenario.latest(op))


class _Rota:
    """Hands out all of a list if it is short, and otherwise a share that moves on each time."""

    def __init__(self, ops: Sequence[Request]) -> None:
        self._ops, self._turn = ops, cycle(range(len(ops)))

    def take(self, count: int | None) -> Sequence[Request]:
        if count is None or len(self._ops) <= count:
            return self._ops
        return [self._ops[index] for index in sorted(islice(self._turn, count))]
