"""Every operation is the first after every fault. Each fault is visited early."""

from itertools import zip_longest

from .cycle import Cycle
from .ground import Ground, rank


def cells(ground: Ground) -> list[Cycle]:
    queues = []
    for target in ground.targets:
        # A fault at our own client has to repeat the request itself.
        ops = [op for op in ground.ops if target.service or op.repeatable]
        ground.random.shuffle(ops)
        queues.append([Cycle(op, target, visit) for visit, op in enumerate(sorted(ops, key=rank))])
    cycles = [cycle for round_ in zip_longest(*queues) for cycle in round_ if cycle]
    return sorted(cycles, key=lambda cycle: cycle.target.service is None)
