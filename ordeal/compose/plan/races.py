"""Two requests at once: one held at each of its calls while the other runs, and blind bursts."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice

from ..history.steps import Event, Release
from ..workload.operations import Operation
from .ground import Ground
from .script import Script, Steps, Trial, Writes
from .survey import Point, Survey

MOST_PAIRS = 200
# The other request is taken to be waiting for a lock after this long, or a few times its own time.
_PATIENCE = 0.25
_LONG_HOLDS_A_PAIR = 3
_BURSTS, _FEWEST_BURSTS = 50, 5
_SECONDS_FOR_BURSTS, _SECONDS_FOR_ALL_BURSTS = 2.0, 20.0

Pair = tuple[Operation, Operation]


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

    yield from ((op, op) for op in sorted(writes, key=lambda op: not op.subjects))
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


def _holds(survey: Survey, held: Operation, other: Operation, script: Script) -> Steps:
    patience = max(_PATIENCE, 4 * survey.seconds.get(other.name, 0.0))
    points = survey.points[held.name]
    outlast: dict[Point, str] = {}
    # Before its first call it has seen nothing yet, so that point comes last.
    for point in (*points[1:], points[0]):
        if script.time_left() > 0 and (
            how := (yield from _hold(script, held, other, point, patience))
        ):
            outlast[point] = how
    if held.reads or not script.config.outage:
        return
    # A lock may be a lease. Where the other only waited, it is a server's, and one try will do.
    likely = [point for point, how in outlast.items() if point.writes and how != "waited"]
    waited = [point for point, how in outlast.items() if how == "waited"]
    for point in (*likely[:_LONG_HOLDS_A_PAIR], *sorted(waited, key=lambda p: not p.writes)[:1]):
        if (seconds := script.long_wait()) > 0:
            late = outlast[point] == "refused"
            wait = (patience, seconds) if late else (seconds, 0.0)
            yield from _hold(script, held, other, point, *wait)


def _hold(
    script: Script,
    held: Operation,
    other: Operation,
    point: Point,
    patience: float,
    delay: float = 0.0,
) -> Writes[str]:
    """Race two operations. Say whether the other "polled", "waited" or was "refused" meanwhile."""
    history, first = script.history, script.next_id
    if not (state := (yield from script.fresh(held, other))):
        return ""
    timeout = round(script.config.request_timeout + patience + delay, 2)
    hold = yield from script.step(point.hold)
    one = yield from script.send(held, state[0], client=1, timeout=timeout)
    reached = Event(hold, "reached", delay=delay)
    two = yield from script.send(other, state[1], reached, client=2, timeout=timeout)
    release = yield from script.step(Release(), Event(two, "ended", round(patience, 2)))
    yield from script.join(ready=patience + delay > 1)
    yield from _finish(script, first, [one, two])
    if not history.landed(hold):
        return ""
    if history.ended[two].at <= history.began[release]:
        return "" if history.ended[two].kind == "ok" else "refused"
    heard = history.traffic(history.began[two], history.began[release])
    return "polled" if max(Counter(c.label for _, c in heard).values(), default=0) > 2 else "waited"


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
