"""The order in which an exploration tries things. It depends on the config and the seed alone.

After the cells, it turns to the ways that recovery fails which one fault on a quiet app does not
show: damage that only the next start reads, a loss that another service's memory hides, an outage
that outlasts a lease, a retry budget or a pool, and a timer that fires some time after a start.
"""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from random import Random
from typing import Literal, NamedTuple

from .config import MAX_STEPS, ComposeConfig
from .faults import FAULTS, Target
from .request import Request

MIN_STEPS = 50
_FILL_FAULT_PROBABILITY = 0.2


class Step(NamedTuple):
    """One chosen operation, with the fault cycle around it if there is one.

    Attributes:
        writes: How many rounds of the workload's writes go just before the fault.
        window: What is sent while the fault is in place: nothing, one request, or many.
        reads: Whether anything is sent after recovery. If not, the next fault follows at once.
        rests: Whether the app is left alone for a while between recovery and those requests.
        read_back: For a write that the app acknowledges during the fault, what reads it first.
    """

    op: Request
    target: Target | None = None
    writes: int = 1
    window: Literal["quiet", "one", "outage"] = "one"
    reads: bool = True
    rests: bool = False
    read_back: Request | None = None


def schedule(config: ComposeConfig, running: Sequence[str], entry: str | None) -> list[Step]:
    """Choose the steps, given the services that are running and the one that we talk to."""
    random = Random(config.seed)
    targets = [
        target
        for target in config.targets
        if FAULTS[target.fault].scope != "service" or target.service in running
    ]
    random.shuffle(targets)
    order = list(FAULTS)
    targets.sort(key=lambda target: (order.index(target.fault), target.service == entry))
    hunt = list(_cells(config, targets, random))
    if hunt:
        hunt += _compounds(config, [t for t in targets if t.service], len(running) > 1, random)

    probability, budget = config.fault_probability, config.steps or MAX_STEPS
    if probability == 0:
        hunt = []
    cells, plain = [step for step in hunt if step.window == "one"], list(config.workflow)
    hunt.reverse()
    plain.reverse()
    steps: list[Step] = []
    while len(steps) < budget and (config.steps or hunt or len(steps) < MIN_STEPS or plain):
        default = 1.0 if hunt else _FILL_FAULT_PROBABILITY
        if cells and random.random() < (default if probability is None else probability):
            steps.append(hunt.pop() if hunt else random.choice(cells))
        else:
            steps.append(Step(plain.pop() if plain else random.choice(config.requests)))
        if cells and not hunt and not config.steps and len(steps) >= MIN_STEPS:
            break
    return steps


def _cells(config: ComposeConfig, targets: list[Target], random: Random) -> Iterator[Step]:
    """Put every operation first after every fault, visiting each fault early."""
    queues = []
    for target in targets:
        ops = [op for op in config.requests if target.applies_to(op)]
        random.shuffle(ops)
        ops.sort(key=_rank)
        queues.append([Step(op, target) for op in ops])
    steps = [step for round_ in zip_longest(*queues) for step in round_ if step]
    yield from sorted(steps, key=lambda step: step.target is None or step.target.service is None)


def _rank(op: Request) -> tuple[bool, bool]:
    """Reading back what was written shows the most, and a write would hide it."""
    return not op.safe, not op.needs


def _compounds(
    config: ComposeConfig, targets: list[Target], several: bool, random: Random
) -> Iterator[Step]:
    best = min(map(_rank, config.requests))
    readers = [op for op in config.requests if _rank(op) == best]

    def quiet(target: Target, writes: int, reads: bool) -> Step:
        return Step(random.choice(readers), target, writes, "quiet", reads)

    restarts = [target for target in targets if FAULTS[target.fault].replaces]
    # With nothing sent in the window, `stop` and `restart` are the same fault.
    restarts = [
        t for t in restarts if t.fault != "stop" or Target("restart", t.service) not in targets
    ]
    for target in restarts:
        yield from (quiet(target, 3, True), quiet(target, 0, True))
        yield from (quiet(target, 1, False), quiet(target, 0, True))
    hardest = list({target.service: target for target in reversed(restarts)}.values())
    for first in hardest:
        others = [target for target in hardest if target != first]
        for second in others if len(others) <= 3 else random.sample(others, 2):
            yield from (quiet(first, 1, False), quiet(second, 0, True))

    for write in config.requests:
        if write.repeatable and not write.safe:
            reader = next((op for op in readers if write.capture.keys() & {*op.needs}), None)
            for target in targets if reader else ():
                if FAULTS[target.fault].window:
                    yield Step(write, target, read_back=reader)

    outages: dict[tuple[str | None, str], Target] = {}
    for target in targets:
        fault = FAULTS[target.fault]
        # Alone in its stack, a service that is down has nobody to lose patience with it.
        if fault.window and (several or not fault.replaces):
            outages.setdefault((target.service, "down" if fault.replaces else target.fault), target)
    if config.outage_seconds != 0:
        for target in outages.values():
            yield Step(random.choice(readers), target, window="outage")
        for target in hardest:
            yield Step(random.choice(readers), target, window="quiet", rests=True)
