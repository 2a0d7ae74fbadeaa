"""Ways to make a failing trace simpler. Each pass proposes candidates, the boldest first."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec import structs

from ..faults import FAULTS
from ..history.steps import Call, Inject, Restore, Step, episodes, renumbered
from .shape import Shape

_IDLE_SECONDS = 1.0

Candidates = Iterator[Sequence[Step]]
Pass = Callable[[Shape], Candidates]


def sort_key(steps: Sequence[Step]) -> tuple[int, int, int, int]:
    """Simpler is fewer faults and races, then fewer steps, fewer things, and less waiting."""
    things = {source for step in steps for source in getattr(step.do, "uses", {}).values()}
    waits = sum(step.do.held + step.do.rest for step in steps if isinstance(step.do, Restore))
    return len(list(episodes(steps))), len(steps), len(things), round(waits)


def _dropping(shape: Shape, ids: set[int]) -> Candidates:
    keep = shape.without(ids - shape.needed)
    if keep != shape.all and shape.needed <= keep:
        yield shape.take(keep)


def drop_a_fault(shape: Shape) -> Candidates:
    """Of two or three, one may be a bystander. It would be named as the cause, so it goes first."""
    for episode in reversed(shape.episodes) if 1 < len(shape.episodes) <= 3 else ():
        if shape.needed.isdisjoint(episode):
            yield from _dropping(shape, set(episode))


def drop_reads(shape: Shape) -> Candidates:
    return _dropping(shape, shape.reads - shape.windows)


def drop_windows(shape: Shape) -> Candidates:
    return _dropping(shape, shape.windows)


def skip_idle_time(shape: Shape) -> Candidates:
    """A hang keeps its length, and a recovery with no probe its rest, to stay clear of any edge."""
    steps = list(shape.steps)
    for episode in shape.episodes:
        busy = sum(shape.trace.actions[id].seconds for id in episode if id in shape.calls)
        for id in episode:
            if isinstance(do := steps[id].do, Restore):
                idle = do.held - busy > _IDLE_SECONDS and not FAULTS[do.target.fault].hangs
                hurried = Restore(do.target, 0.0 if idle else do.held, 0.0) if do.probe else do
                steps[id] = structs.replace(steps[id], do=hurried)
    yield steps


def merge_windows(shape: Shape) -> Candidates:
    """Move the reads of each earlier window on the same service into the last."""

    def place(episode: range) -> str | None:
        do = shape.steps[episode.start].do
        plain = isinstance(do, Inject) and len(shape.frame(episode)) == 2
        return do.target.service if isinstance(do, Inject) and plain else None

    if len(shape.episodes) > 1 and (service := place(last := shape.episodes[-1])):
        alike = (e for e in shape.episodes[:-1] if place(e) == service and len(e) > 2)
        gone = {id for e in alike if shape.writes.isdisjoint(e) for id in e}
        if gone and shape.failing not in gone:
            before = (id for id in range(last[1]) if id not in gone)
            order = (*before, *sorted(gone & shape.windows), *range(last[1], len(shape.steps)))
            yield renumbered(shape.steps[id] for id in order)


def use_first_captures(shape: Shape) -> Candidates:
    """Have every call use the first capture of each name, which frees the rest."""
    first: dict[str, int] = {}
    steps = list(shape.steps)
    for step in shape.steps:
        if isinstance(step.do, Call) and step.do.uses:
            uses = {name: first.setdefault(name, at) for name, at in step.do.uses.items()}
            steps[step.id] = structs.replace(step, do=structs.replace(step.do, uses=uses))
    yield steps


def drop_namesakes(shape: Shape) -> Candidates:
    """Drop all the calls of one operation, since some can only go together."""
    groups = defaultdict(set)
    for id in sorted(shape.calls - shape.needed):
        groups[shape.name(id)].add(id)
    for group in groups.values():
        if len(group) > 1:
            yield from _dropping(shape, group)


def drop_pieces(shape: Shape) -> Candidates:
    """Drop halves, then quarters, and so on, of the calls and the episodes."""
    pieces = [{id} for id in (shape.calls | (shape.all - shape.inside)) - shape.needed]
    if len(shape.episodes) > 1:
        pieces += [set(episode) for episode in shape.episodes if shape.needed.isdisjoint(episode)]
    pieces.sort(key=min)
    size = len(pieces)
    while size > 1 or (size and len(pieces) == 1):
        size //= 2
        for start in range(0, len(pieces), max(size, 1)):
            yield from _dropping(shape, set().union(*pieces[start : start + max(size, 1)]))


def trade_faults_for_time(shape: Shape) -> Candidates:
    """Keep one of the last faults, with time in place of the others.

    A failure that needs a lease to run out or a timer to fire may first show after several short
    faults, only because they took that long. On a faster machine they would not.
    """
    for episode in shape.episodes[:-3:-1] if len(shape.episodes) > 1 else ():
        others = {id for other in shape.episodes if other != episode for id in other}
        keep = shape.without(others - shape.needed)
        if shape.needed <= keep and (longer := lengthened(shape, episode)):
            yield shape.take(keep, longer)


def lengthened(shape: Shape, episode: range) -> list[Step] | None:
    """Return the steps with one hang, or the rest after one recovery, as long as an outage."""
    steps, seconds = list(shape.steps), shape.trace.config.outage
    last = steps[episode[-1]]
    if not (seconds and isinstance(do := last.do, Restore)):
        return None
    if FAULTS[do.target.fault].hangs:
        do = structs.replace(do, held=max(do.held, seconds))
    else:
        do = structs.replace(do, rest=seconds)
    steps[last.id] = structs.replace(last, do=do)
    return steps


PASSES: tuple[Pass, ...] = (
    drop_a_fault,
    drop_reads,
    drop_windows,
    skip_idle_time,
    merge_windows,
    use_first_captures,
    drop_namesakes,
    drop_pieces,
    trade_faults_for_time,
)
