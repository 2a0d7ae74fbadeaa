"""What tactics choose from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from ..config import ComposeConfig
from ..faults import FAULTS, Target
from ..topology import StackFacts, Unit
from ..workload.operations import Operation


@dataclass
class Ground:
    """The config, the stack as it first started, and the seed's random numbers."""

    config: ComposeConfig
    ops: Sequence[Operation]
    units: Sequence[Unit]
    facts: StackFacts
    random: Random

    @cached_property
    def targets(self) -> list[Target]:
        """Every fault on everything that is running, the quick and the likely first."""
        running = {unit.service for unit in self.units}
        targets = [
            target
            for target in self.config.targets
            if FAULTS[target.fault].scope != "service" or target.service in running
        ]
        self.random.shuffle(targets)
        order = list(FAULTS)
        return sorted(targets, key=lambda t: (order.index(t.fault), t.service == self.facts.entry))

    @cached_property
    def reaching(self) -> list[Target]:
        """The targets that the app can notice."""
        return [target for target in self.targets if target.service]

    @cached_property
    def restarts(self) -> list[Target]:
        """The targets that come back as a new process. With no window, a stop is a restart."""
        replaced = [target for target in self.reaching if FAULTS[target.fault].replaces]
        graceful = {t.service: t for t in reversed(replaced) if FAULTS[t.fault].graceful}
        return [t for t in replaced if not FAULTS[t.fault].graceful or t == graceful[t.service]]

    @cached_property
    def hardest(self) -> list[Target]:
        """One restart for each service."""
        return list({target.service: target for target in reversed(self.restarts)}.values())

    @cached_property
    def writes(self) -> list[Operation]:
        """The writes that may overlap something else. A second login may void the first."""
        logins = self.config.workload.logins
        return [op for op in self.ops if not op.reads and op.name not in logins]

    def reader(self) -> Operation:
        """Choose one of the operations that show the most after a fault."""
        best = min(map(rank, self.ops))
        return self.random.choice([op for op in self.ops if rank(op) == best])

    def callers(self, link: str) -> list[str]:
        """Return the services that dial a link, or may, and that can be disrupted."""
        known = self.facts.callers.get(link) or ([self.facts.entry] if self.facts.entry else None)
        behind = self.facts.upstreams.get(link)
        return [s for s in self.config.services if s != behind and (known is None or s in known)]


def rank(op: Operation) -> tuple[bool, bool]:
    """Reading back what was written shows the most, and a write would hide it."""
    return not op.reads, not op.needs
