"""One fault cycle: write, break, send into the window, mend, and read."""

from itertools import cycle as rotate
from itertools import islice
from typing import Literal, NamedTuple

from ..faults import FAULTS, Target
from ..history.steps import Restore
from ..workload.operations import Operation
from .recheck import recheck
from .scenario import Uses
from .script import READS_A_CYCLE, Script, Steps, Trial, Writes

_REQUESTS_IN_AN_OUTAGE = 12
# How far into a piece of background work successive faults on one target land.
_LEADS = (0.5, 0.0, 0.8, 0.2)


class Cycle(NamedTuple):
    """`op` is the first operation after the recovery.

    Attributes:
        visit: How many cycles on this target come before it in the plan.
        writes: How many rounds of the workload's writes go just before the fault.
        window: What is sent while the fault is in place: nothing, one request, or many.
        reads: Whether anything is sent after recovery. If not, the next fault follows at once.
        rests: Whether the app is left alone for a while between recovery and those requests.
    """

    op: Operation
    target: Target
    visit: int = 1
    writes: int = 1
    window: Literal["quiet", "one", "outage"] = "one"
    reads: bool = True
    rests: bool = False


def trial_of(*cycles: Cycle) -> Trial:
    """Make one trial of cycles that must follow each other on the same stack."""

    def write(script: Script) -> Steps:
        for cycle in cycles:
            yield from _write(script, cycle)

    faults = ", ".join(str(cycle.target) for cycle in cycles)
    about, last = f"{faults}, then {cycles[-1].op.name}", cycles[-1]
    return Trial(about, write, len(cycles), last.target, last.rests or last.window == "outage")


def _write(script: Script, cycle: Cycle) -> Steps:
    op, target, scenario = cycle.op, cycle.target, script.scenario
    for _ in range(cycle.writes if target.service else 0):
        yield from script.write_round(op)
    done = [(write, scenario.latest(write)) for write in script.writes.all if write.once]
    done = [(write, uses) for write, uses in done if not scenario.lacking(write)]
    if op.once:
        script.spend(op.subjects)
    if cycle.reads and not (yield from script.prepare(op)):
        return
    lead = _LEADS[cycle.visit % len(_LEADS)] * script.background if cycle.writes else 0.0
    yield from script.inject(target, turn=cycle.visit, wait=lead if target.service else 0.0)
    held = yield from _window(script, cycle)
    rest = script.long_wait() if cycle.rests else 0.0
    yield from script.step(Restore(target, held, rest))
    if not cycle.reads:
        return
    uses = scenario.latest(op)
    yield from script.send(op, uses)
    if target.service:
        yield from sweep(script, op, uses, everything=cycle.visit == 0)
        for write, spent in done:  # What may succeed once must remember that it has.
            if not write.removes:
                yield from script.send(write, spent)


def _window(script: Script, cycle: Cycle) -> Writes[float]:
    """Send the requests of a fault window, and return the least time to hold the fault."""
    config, fault, scenario = script.config, FAULTS[cycle.target.fault], script.scenario
    if not fault.window or cycle.window == "quiet":
        return 0.0
    ops = [cycle.op] if cycle.op.repeatable else []
    if cycle.window == "outage" or not ops:
        others = script.reads.take(_REQUESTS_IN_AN_OUTAGE if cycle.window == "outage" else 1)
        ops += (op for op in others if op.in_faults and scenario.lacking(op) is None)
    held, count = (config.delay_seconds if fault.hangs else 0.0), 1
    if cycle.window == "outage":
        held, count = script.long_wait(), _REQUESTS_IN_AN_OUTAGE
    first = script.next_id
    for op in islice(rotate(ops), count):
        if (uses := scenario.current(op)) is None:
            continue
        id = yield from send_during(script, cycle.target, op, uses)
        spent = script.history.ended[id].at - script.history.began[first]
        if spent >= held or (fault.hangs and script.is_entry(cycle.target.service, op)):
            break
    return held


def send_during(script: Script, target: Target, op: Operation, uses: Uses) -> Writes[int]:
    """Send an operation into a fault."""
    config, direct = script.config, script.is_entry(target.service, op)
    # A frozen front service never sees the request, so waiting for its answer shows nothing.
    deaf = direct and FAULTS[target.fault].hangs
    timeout = min(max(config.delay_seconds, 0.1), config.request_timeout) if deaf else None
    # A member of a cluster cannot answer for itself while it is down. The others must.
    excused = direct and target.service in config.survives and len(config.survives) > 1
    return (yield from script.send(op, uses, timeout=timeout, tentative=excused))


def sweep(script: Script, first: Operation, used: Uses, *, everything: bool = False) -> Steps:
    """Follow a recovery with the values to recheck, and with the other reads."""
    yield from recheck(script, script.scenario.request_key(first, used))
    for op in script.reads.all if everything else script.reads.take(READS_A_CYCLE):
        wanted = op is not first and not op.recheck and script.time_left() > 0
        if wanted and script.scenario.lacking(op) is None:
            yield from script.send(op, script.scenario.latest(op))
