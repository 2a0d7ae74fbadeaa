"""Reading old values again, at a cost that grows no faster than the run.

After each recovery: all that is new, the few before it, and a sample of the rest. At the end: all.
"""

from collections.abc import Iterator, Sequence

from ..workload.operations import Operation
from .scenario import Uses
from .script import Script, Steps

_RECENT = 4
_SAMPLED = 2


def recheck(script: Script, done: tuple[str, ...] = (), *, everything: bool = False) -> Steps:
    """`done` is the key of a request that has just been sent."""
    sent = {done}
    for op in script.ops:
        for uses in [*_states(script, op, everything)] if op.recheck else ():
            key = script.scenario.request_key(op, uses)
            if key not in sent and (everything or script.time_left() > 0):
                sent.add(key)
                yield from script.send(op, uses)


def _states(script: Script, op: Operation, everything: bool) -> Iterator[Uses]:
    scenario, chosen = script.scenario, []
    for name in op.subjects or op.sends:
        ids = scenario.captures(name)
        checked = script.rechecked.get((op.name, name), 0)
        script.rechecked[op.name, name] = len(ids)
        chosen += [(id, name) for id in (ids if everything else _share(script, ids, checked))]
    for id, name in sorted(chosen):
        if id not in script.scratch and (uses := scenario.around(op, name, id)) is not None:
            yield uses
    if scenario.lacking(op) is None:
        yield scenario.latest(op)


def _share(script: Script, ids: Sequence[int], checked: int) -> list[int]:
    old = max(checked - _RECENT, 0)
    turn = len(script.history.disturbances) * _SAMPLED
    # The oldest is what a store that keeps only so many loses first.
    sampled = {0, *((turn + step) % old for step in range(_SAMPLED))} if old else set()
    return [*(ids[place] for place in sampled), *ids[old:]]
