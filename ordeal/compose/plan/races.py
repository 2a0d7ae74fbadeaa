"""Two requests at once: one held at each of its calls while the other runs, and blind bursts."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Literal

from ..history.steps import Event, Release
from ..workload.operations import Operation
from .ground import Ground
from .script import Script, Steps, Trial, Writes
from .survey import Point, Survey

MOST_PAIRS = 200
# The other request is taken to be waiting for a lock after this long, or a few times its own time.
_PATIENCE = 0.25
_FEWEST_HOLDS, _SECONDS_FOR_HOLDS = 8, 4.0
_LONG_HOLDS_A_PAIR = 3
_BURSTS, _FEWEST_BURSTS = 50, 5
_SECONDS_FOR_BURSTS, _SECONDS_FOR_ALL_BURSTS = 2.0, 20.0

Pair = tuple[Operation, Operation]
# What became of the other request while one was held. One that was "queued" made no call at all.
Fate = Literal["ran", "refused", "polled", "waited", "queued"]


def races(ground: Ground, survey: Survey) -> Iterator[Trial]:
    """Yield the pairs, the likeliest first. The survey must be done before one is asked for."""
    pairs = list(islice(_pairs(ground, survey), MOST_PAIRS))
    for one, other in pairs:
        if survey.points[one.name]:
            yield Trial(f"holding {one.name} for {other.name}", partial(_holds, survey, one, other))
    seconds = min(_SECONDS_FOR_BURSTS, _SECONDS_FOR_ALL_BURSTS / max(len(pairs), 1))
    for one, other in pairs:
        if ground.ops.index(one) <= ground.ops.index(other):
            # Holds have tried the calls on links. A write that meets a read is less often a race.
            likely = not (survey.points[one.name] or one.reads or other.reads)
            bursts = partial(_bursts, one, other, _BURSTS if likely else _BURSTS // 5, seconds)
            yield Trial(f"{one.name} and {other.name} at once", bursts)


def _pairs(ground: Ground, survey: Survey) -> Iterator[Pair]:
    workload, writes = ground.config.workload, ground.writes

    def meet(one: Operation, other: Operation) -> bool:
        if one.subjects and other.subjects:
            return not {*one.subjects}.isdisjoint(other.subjects)
        if {*one.gives} & {*other.subjects} or {*other.gives} & {*one.subjects}:
            return False  # One makes a new thing, which the other cannot know of yet.
        tallied = one.name in workload.tallied(other) or other.name in workload.tallied(one)
        return tallied or one.family == other.family or shares_data((one, other))

    def shares_data(pair: Pair) -> bool:
        return bool(survey.touches[pair[0].name] & survey.touches[pair[1].name])

    yield from ((op, op) for op in writes if op.subjects or not op.gives)
    others = [*writes, *(op for op in ground.ops if op.reads)]
    mixed = [
        (write, other)
        for place, write in enumerate(writes)
        for other in others[place + 1 :]
        if meet(write, other)
    ]
    mixed.sort(
        key=lambda pair: (not (pair[0].subjects and pair[1].subjects), not shares_data(pair))
    )
    for write, other in mixed:
        yield from ((other, write), (write, other))
    yield from ((op, op) for op in writes if op.gives and not op.subjects)


def _holds(survey: Survey, held: Operation, other: Operation, script: Script) -> Steps:
    patience = max(_PATIENCE, 4 * survey.seconds.get(other.name, 0.0))
    first, *later = survey.points[held.name]
    # Before its first call it has seen nothing yet. What it has seen matters most at a write.
    points = [*sorted(later, key=lambda point: (not point.writes, not point.written)), first]
    deadline, fates = script.now() + _SECONDS_FOR_HOLDS, dict[Point, Fate]()
    for point in points:
        late = len(fates) >= _FEWEST_HOLDS and script.now() > deadline and not point.writes
        # A server that takes one request at a time cannot be raced, however often we wait for it.
        enough = 1 if survey.serial_pairs > 1 and not survey.overlapped else 3
        serial = list(fates.values()) == ["queued"] * enough
        if late or serial or script.time_left() <= 0:
            survey.serial_pairs += serial
            break
        if fate := (yield from _hold(script, held, other, point, patience)):
            fates[point] = fate
            survey.overlapped |= fate != "queued"
    if held.reads or not script.config.outage:
        return
    # A lock may be a lease. Where the other only waited, it is a server's, and one try will do.
    long = [p for p in fates if p.writes and fates[p] in ("polled", "refused")][:_LONG_HOLDS_A_PAIR]
    if held.name not in survey.outlasted and "waited" in fates.values():
        survey.outlasted.add(held.name)
        long.append(next(point for point in fates if fates[point] == "waited"))
    for point in long:
        if (seconds := script.long_wait()) > 0:
            wait = (patience, seconds) if fates[point] == "refused" else (seconds, 0.0)
            yield from _hold(script, held, other, point, *wait)


def _hold(
    script: Script,
    held: Operation,
    other: Operation,
    point: Point,
    patience: float,
    delay: float = 0.0,
) -> Writes[Fate | None]:
    """Race two operations. Return None if the hold was not reached."""
    history, first = script.history, script.next_id
    if not (state := (yield from script.fresh(held, other))):
        return None
    timeout = round(script.config.request_timeout + patience + delay, 2)
    hold = yield from script.step(point.hold)
    one = yield from script.send(held, state[0], client=1, timeout=timeout)
    reached = Event(hold, "reached", delay=delay)
    two = yield from script.send(other, state[1], reached, client=2, timeout=timeout)
    release = yield from script.step(Release(), Event(two, "ended", round(patience, 2)))
    yield from script.join(ready=patience + delay > 1)
    yield from _finish(script, first, [one, two])
    if not history.landed(hold):
        return None
    if history.ended[two].at <= history.began[release]:
        return "ran" if history.ended[two].kind == "ok" else "refused"
    heard = history.traffic(history.began[two], history.began[release])
    most = max(Counter(call.label for _, call in heard).values(), default=0)
    return "polled" if most > 2 else "waited" if most else "queued"


def _bursts(one: Operation, other: Operation, count: int, seconds: float, script: Script) -> Steps:
    deadline = script.now() + seconds
    ops = [(one, other)[client % 2] for client in range(script.config.clients)]
    for turn in range(count):
        if script.time_left() <= 0 or (turn >= _FEWEST_BURSTS and script.now() > deadline):
            return
        first, ids = script.next_id, []
        if not (state := (yield from script.fresh(*ops))):
            return
        # Whichever is sent first has a head start, so they take turns.
        sends = list(zip(ops, state, strict=True))[:: -1 if turn % 2 else 1]
        for client, (op, uses) in enumerate(sends, 1):
            ids.append((yield from script.send(op, uses, client=client)))
        yield from script.join()
        yield from _finish(script, first, ids)


def _finish(script: Script, first: int, ids: list[int]) -> Steps:
    yield from script.read_back(ids)
    script.scratch.update(range(first, script.next_id))
