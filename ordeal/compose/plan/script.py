"""What every tactic writes its steps with.

A tactic is a generator. Each step that it yields is performed before it goes on, so it may look at
the history to choose the next.
"""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple, TypeVar

from ..faults import Target
from ..history.entries import History
from ..history.steps import Call, Check, Event, Inject, Intent, Step
from ..workload.operations import Operation
from .scenario import Scenario, Uses

T = TypeVar("T")
Writes = Generator[Step, None, T]
Steps = Writes[None]

# Past these sizes each cycle takes a rotating share, or the work would grow with the square.
WRITES_A_CYCLE = 4
READS_A_CYCLE = 12
_LOGIN_SECONDS = 20.0


class Trial(NamedTuple):
    """One piece of the plan. It can be run on any stack.

    Attributes:
        size: How many of the config's `steps` it counts as.
        target: The fault that it is about, if there is just one.
        slow: It mostly waits, so a spare stack may take it out of turn.
    """

    about: str
    write: Callable[["Script"], Steps]
    size: int = 1
    target: Target | None = None
    slow: bool = False


class Rota:
    """Hands out all of a list if it is short, and otherwise a share that moves on each time."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self.all, self._turn = ops, cycle(range(len(ops)))

    def take(self, count: int) -> Sequence[Operation]:
        if len(self.all) <= count:
            return self.all
        return [self.all[index] for index in sorted(islice(self._turn, count))]


class Script:
    """Numbers the steps for one stack, and keeps track of what they captured.

    Attributes:
        ops: The operations that this exploration uses, each after what it needs.
        background: The longest that a promise with `within` took to come true with no fault.
        scratch: The steps whose captures were made for one race, and are not rechecked.
    """

    def __init__(
        self, history: History, ops: Sequence[Operation], time_left: Callable[[], float]
    ) -> None:
        self.history, self.config, self.time_left = history, history.config, time_left
        self.workload, self.ops = history.config.workload, ops
        self.scenario = Scenario(self.config.initial_state)
        # Deletions go first, so that something is left to read back.
        writes = (op for op in ops if not (op.reads or op.name in self.workload.logins))
        self.writes = Rota(sorted(writes, key=lambda op: not op.removes))
        # A read that captures hides the value from before the fault, so those go last.
        self.reads = Rota(sorted((op for op in ops if op.reads), key=lambda op: bool(op.gives)))
        self.background = 0.0
        self.scratch: set[int] = set()
        self.rechecked: dict[tuple[str, str], int] = {}
        self._under_way: list[int] = []

    @property
    def next_id(self) -> int:
        return len(self.history.steps)

    def now(self) -> float:
        return self.history.entries[-1].at

    def long_wait(self) -> float:
        return min(self.config.outage, max(self.time_left(), 0.0))

    def step(self, do: Intent, *after: Event, client: int = 0) -> Writes[int]:
        id = self.next_id
        yield Step(id, client, do, after)
        return id

    def inject(
        self, target: Target, *after: Event, turn: int = 0, wait: float = 0.0, client: int = 0
    ) -> Writes[int]:
        """Put a fault in. Successive turns go to a service's replicas in order."""
        replicas = self.replicas(target.service) or [1]
        do = Inject(target, replicas[turn % len(replicas)], round(wait, 4))
        return (yield from self.step(do, *after, client=client))

    def replicas(self, service: str | None) -> list[int]:
        return [unit.replica for unit in self.history.units if unit.service == service]

    def send(
        self,
        op: Operation,
        uses: Uses,
        *after: Event,
        client: int = 0,
        timeout: float | None = None,
        tentative: bool = False,
        stream: bool = False,
    ) -> Writes[int]:
        call = Call(op.name, uses, timeout, tentative, stream)
        id = yield from self.step(call, *after, client=client)
        if client:
            self._under_way.append(id)
        else:
            self._record(id)
        return id

    def join(self, *, ready: bool = False) -> Steps:
        """Wait for every client."""
        yield from self.step(Check(ready))
        ids, self._under_way = self._under_way, []
        for id in ids:
            self._record(id)

    def _record(self, id: int) -> None:
        history, call = self.history, self.history.call(id)
        op, answer = self.workload.ops[call.name], history.answer(id)
        if answer and (answer.captured or history.ended[id].kind != "fail"):
            self.scenario.record(id, op, call.uses, answer.captured)
            if answer.polls > 1 and not history.disturbances and not call.stream:
                self.background = max(self.background, self.seconds(id))

    def seconds(self, id: int) -> float:
        return self.history.ended[id].at - self.history.began[id]

    def kept(self, id: int) -> bool:
        """Whether a call's answer was all that was promised."""
        answer = self.history.answer(id)
        return bool(answer and not answer.breaches and answer.error is None)

    def perform(self, op: Operation, chain: tuple[str, ...] = ()) -> Writes[int | None]:
        """Send an operation, after whatever captures the state that it lacks."""
        if (yield from self.prepare(op, chain)):
            return (yield from self.send(op, self.scenario.latest(op)))
        return None

    def prepare(self, op: Operation, chain: tuple[str, ...] = ()) -> Writes[bool]:
        """Send whatever captures the state that `op` lacks, and say whether it can now be sent."""
        chain, producers = (*chain, op.name), self.workload.producers
        for write, reads in self.workload.restated.items():
            # A read of a fixed value captures nothing from its write, but needs it all the same.
            unsent = op.name in reads and not self.history.calls[write] and write not in chain
            if unsent and self.workload.ops[write] in self.ops:
                yield from self.perform(self.workload.ops[write], chain)
        for _ in op.needs:
            name = self.scenario.lacking(op)
            if name not in producers or producers[name].name in chain:
                break
            yield from self.perform(producers[name], chain)
        if len(chain) == 1 and self.scenario.lacking(op):
            # The mismatch lies further up, so make the whole line anew.
            line, wanted = [], set(op.needs)
            for source in reversed(self.workload.flow):
                if any(producers[name] is source for name in wanted & {*source.gives}):
                    line.append(source)
                    wanted.update(source.needs)
            for source in reversed(line):
                if source is not op:
                    yield from self.perform(source, chain)
        return self.scenario.lacking(op) is None

    def fresh(self, *ops: Operation) -> Writes[list[Uses] | None]:
        """Return state for each operation, all about the same things, which are made for them."""
        self.spend(name for op in ops for name in op.subjects)
        for op in ops:
            yield from self.prepare(op)
        if any(self.scenario.lacking(op) for op in ops):
            return None
        return [self.scenario.latest(op) for op in ops]

    def spend(self, names: Iterable[str]) -> None:
        """Have these names captured anew, if some operation can do that from nothing."""
        producers = self.workload.producers
        self.scenario.spend(n for n in names if n in producers and n not in producers[n].needs)

    def log_in_again(self) -> None:
        """Have old logins repeated before they are next used, since a token may expire."""
        for name in self.workload.logins:
            calls = self.history.calls[name]
            if calls and self.now() - self.history.began[calls[-1]] > _LOGIN_SECONDS:
                self.spend(self.workload.ops[name].gives)

    def read_back(self, ids: Collection[int]) -> Steps:
        """Read all that these calls may have changed. Later steps then use other things."""
        sent = set()
        for op, uses in [*self._reads_about(ids)]:
            if (key := self.scenario.request_key(op, uses)) not in sent:
                sent.add(key)
                yield from self.send(op, uses)
        for id in ids:
            op = self.workload.ops[self.history.call(id).name]
            self.spend(() if op.reads else (*op.subjects, *op.gives))

    def _reads_about(self, ids: Collection[int]) -> Iterator[tuple[Operation, Uses]]:
        history, scenario = self.history, self.scenario
        writes = [id for id in ids if not self.workload.ops[history.call(id).name].reads]
        general = []
        for op in self.reads.all:
            if not op.subjects:
                general.append(op)
            for id in writes:
                known = history.call(id).uses | dict.fromkeys(history.captured(id), id)
                shared = [name for name in op.subjects if name in known]
                name = max(shared, key=known.__getitem__, default=None)
                if name and (uses := scenario.around(op, name, known[name])) is not None:
                    yield op, uses
        families = {self.workload.ops[history.call(id).name].family for id in writes}
        general.sort(key=lambda op: (bool(op.gives), op.family not in families))
        for op in general[:READS_A_CYCLE]:
            if (uses := scenario.current(op)) is not None:
                yield op, uses

    def write_round(self, op: Operation) -> Steps:
        """Send a share of the writes, and those that `op` reads."""
        writes = self.writes.take(WRITES_A_CYCLE)
        producers = (self.workload.producers.get(name) for name in op.needs)
        tallied = (self.workload.ops[name] for name in sorted(self.workload.tallied(op)))
        own = dict.fromkeys(p for p in (*producers, *tallied) if p in self.writes.all)
        for write in (*writes, *(p for p in own if p and p not in writes)):
            yield from self.perform(write)

    def is_entry(self, service: str | None, op: Operation) -> bool:
        """Whether an operation is sent straight to the only replica of a service."""
        if op.entry:
            direct = op.entry == service or f"//{service}:" in op.entry
        else:
            direct = service == self.history.facts.entry
        return direct and len(self.replicas(service)) == 1
