"""An outage that outlasts a lease, a retry budget or a pool, and a timer set by a start."""

from collections.abc import Iterator

from ..faults import FAULTS, Target
from .cycle import Cycle, trial_of
from .ground import Ground
from .script import Trial


def waits(ground: Ground) -> Iterator[Trial]:
    if not ground.config.outage:
        return
    several = len({unit.service for unit in ground.units}) > 1
    outages: dict[tuple[str | None, str], Target] = {}
    for target in ground.reaching:
        fault = FAULTS[target.fault]
        # Alone in its stack, a service that is down has nobody to lose patience with it.
        if fault.window and (several or not fault.replaces):
            outages.setdefault((target.service, "down" if fault.replaces else target.fault), target)
    for target in outages.values():
        yield trial_of(Cycle(ground.reader(), target, window="outage"))
    if ground.hardest:  # Every service is restarted, and one rest serves them all.
        *earlier, last = ground.hardest
        op = ground.reader()
        yield trial_of(
            *(Cycle(op, target, window="quiet", reads=False) for target in earlier),
            Cycle(op, last, writes=0 if earlier else 1, window="quiet", rests=True),
        )
