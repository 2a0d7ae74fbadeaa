"""A hang ends while a later request waits, which may get the reply to one that gave up."""

from collections.abc import Iterator
from functools import partial

from ..faults import FAULTS, Target
from ..history.steps import Restore
from ..workload.operations import Operation
from .ground import Ground, rank
from .script import Script, Steps, Trial

_WAITING_SECONDS = 0.1


def late_replies(ground: Ground) -> Iterator[Trial]:
    reads = [op for op in sorted(ground.ops, key=rank) if op.reads and op.in_faults]
    for target in ground.reaching if reads else ():
        if FAULTS[target.fault].hangs and target.service != ground.facts.entry:
            # The two must expect different answers: another thing, or another operation.
            first = reads[0] if reads[0].subjects else reads[-1]
            yield Trial(f"ending {target} mid-request", partial(_write, target, first, reads[0]))


def _write(target: Target, first: Operation, second: Operation, script: Script) -> Steps:
    one = yield from script.fresh(first)
    two = yield from script.fresh(second)
    if one and two:
        yield from script.inject(target)
        id = yield from script.send(first, one[0])
        yield from script.send(second, two[0], client=1)
        spent = script.history.ended[id].at - script.history.began[id]
        yield from script.step(Restore(target, round(spent + _WAITING_SECONDS, 4)))
        yield from script.join()
        yield from script.send(second, two[0])
