"""A dependency restarts, and the workload is the first to meet the app's dead connections.

Our own health probe, or a request in the window, would use them up. So here we wait on the
dependency alone. A failure may then only mean that we were too early, and is put to the test again
after a rest.
"""

from collections.abc import Iterator
from functools import partial

from ..faults import Target
from ..history.steps import Restore
from ..workload.operations import Operation
from .ground import Ground, rank
from .script import READS_A_CYCLE, Script, Steps, Trial


def unprobed(ground: Ground) -> Iterator[Trial]:
    if len({unit.service for unit in ground.units}) > 1:
        ops = sorted(ground.ops, key=rank)
        reads = [op for op in ops if op.reads][:READS_A_CYCLE]
        writes = [op for op in ops if op in ground.writes and op.in_faults][:2]
        for target in ground.hardest:
            if target.service != ground.facts.entry and (reads or writes):
                yield Trial(f"{target}, with no probe", partial(_write, target, reads + writes))


def _write(target: Target, ops: list[Operation], script: Script) -> Steps:
    history = script.history
    yield from script.write_round(ops[0])
    for op in ops:  # Whatever the app connects to lazily is connected now.
        if op.reads:
            yield from script.perform(op)
    yield from script.inject(target)
    restore = yield from script.step(Restore(target, probe=False))
    sent, failing = [], None
    for op in ops:
        if (uses := script.scenario.current(op)) is not None and not failing:
            sent.append((yield from script.send(op, uses, tentative=True)))
            # With `within`, one failed try is no broken promise.
            failing = None if script.kept(sent[-1]) or op.within else op
    yield from script.join(ready=True)
    needed = history.ended[script.next_id - 1].at - history.ended[restore].at
    yield from script.read_back(sent)
    rest = script.config.outage or script.config.request_timeout
    # An app that took this long to be ready said so, and would need a longer rest than is fair.
    if failing and needed < rest / 2 and script.time_left() > rest:
        yield from script.perform(failing)
        if state := (yield from script.fresh(failing)):
            yield from script.inject(target)
            yield from script.step(Restore(target, rest=rest, probe=False))
            yield from script.send(failing, state[0])
            yield from script.join(ready=True)
