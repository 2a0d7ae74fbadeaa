"""Each write, sent once while a fault is in place. What was acknowledged is then read back.

The app may refuse a write then. But it may not half make it, or say yes and forget.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

from ..faults import FAULTS, Target
from ..history.steps import Restore
from ..workload.operations import Operation
from .cycle import send_during
from .ground import Ground
from .script import READS_A_CYCLE, WRITES_A_CYCLE, Script, Steps, Trial

_MOST_GROUPS = 30


def window_writes(ground: Ground) -> Iterator[Trial]:
    config, writes = ground.config, [op for op in ground.writes if op.in_faults]
    watched = config.truthful or config.survives
    shares = [writes[at : at + WRITES_A_CYCLE] for at in range(0, len(writes), WRITES_A_CYCLE)]
    for target in ground.reaching:
        for share in (shares or ([[]] if watched else [])) if FAULTS[target.fault].window else ():
            yield Trial(f"writing during {target}", partial(_write, [target], share), 1, target)


def overlapping_faults(ground: Ground) -> Iterator[Trial]:
    """Several services are down together, and come back in either order."""
    writes = [op for op in ground.writes if op.in_faults]
    sizes = range(2, min(ground.config.faults_at_once, len(ground.config.services)) + 1)
    faults = [t for t in ground.reaching if FAULTS[t.fault].scope == "service"]
    hardest = {target.service: target for target in reversed(faults)}
    groups = (group for size in sizes for group in combinations(hardest.values(), size))
    for group, _ in zip(groups, range(_MOST_GROUPS), strict=False):
        share = ground.random.sample(writes, min(len(writes), WRITES_A_CYCLE))
        for order in (group, group[::-1]):
            yield Trial(" and ".join(map(str, order)), partial(_write, order, share))


def _write(targets: Sequence[Target], writes: Sequence[Operation], script: Script) -> Steps:
    config, target = script.config, targets[0]
    fault = FAULTS[target.fault]
    judged = config.truthful or target.service in config.survives
    if (fault.replaces or fault.hangs) and target.service not in config.survives:
        # Nothing reaches the app through an entry that is down.
        writes = [op for op in writes if not script.is_entry(target.service, op)]
    if not (writes or judged or targets[1:]):
        return
    first = script.next_id
    if judged or targets[1:]:
        yield from script.write_round(script.ops[-1])
    earlier = list(range(first, script.next_id))
    reads = [op for op in script.reads.take(READS_A_CYCLE) if op.in_faults] if judged else []
    sends = [(op, uses) for op in reads if (uses := script.scenario.current(op)) is not None]
    for op in writes:
        if state := (yield from script.fresh(op)):
            sends.append((op, state[0]))
    for each in targets:
        yield from script.inject(each)
    ids = []
    for op, uses in sends:
        ids.append((yield from send_during(script, target, op, uses)))
    if judged and not any(script.is_entry(target.service, op) for op in script.reads.all):
        yield from script.read_back(ids)
    for each in targets:
        yield from script.step(Restore(each, config.delay_seconds if fault.hangs else 0.0))
    yield from script.read_back([*earlier, *ids])
    yield from retry(script, ids)


def retry(script: Script, ids: Sequence[int]) -> Steps:
    """Send again each write that is safe to repeat and was not acknowledged, as a client would."""
    again = []
    for id in ids:
        call = script.history.call(id)
        op = script.workload.ops[call.name]
        if op.repeatable and not op.reads and script.history.ended[id].kind != "ok":
            # The first may have gone through after all, so the second may be refused.
            again.append((yield from script.send(op, call.uses, tentative=True)))
    if again:
        yield from script.read_back(again)
