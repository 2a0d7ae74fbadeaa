"""Faults in a row: damage that only the next start reads, or that another service hides."""

from collections.abc import Iterator

from ..faults import Target
from .cycle import Cycle, trial_of
from .ground import Ground
from .script import Trial


def repeats(ground: Ground) -> Iterator[Trial]:
    def quiet(target: Target, writes: int, reads: bool) -> Cycle:
        return Cycle(ground.reader(), target, writes=writes, window="quiet", reads=reads)

    for target in ground.restarts:
        yield trial_of(quiet(target, 3, True), quiet(target, 0, True))
        yield trial_of(quiet(target, 1, False), quiet(target, 0, True))
    for first in ground.hardest:
        others = [target for target in ground.hardest if target != first]
        for second in others if len(others) <= 3 else ground.random.sample(others, 2):
            yield trial_of(quiet(first, 1, False), quiet(second, 0, True))
