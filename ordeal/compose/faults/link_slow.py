"""Each reply starts late."""

from dataclasses import dataclass
from typing import Self

from ..topology import Topology, Unit
from .fault import Landing, LinkFault


@dataclass(frozen=True)
class LinkSlow(LinkFault):
    mode = "slow"

    delay: float = 0.5

    @classmethod
    def at(cls, place: Unit, delay: float) -> Self:
        return cls(place.service, delay=delay)

    def inject(self, stack: Topology) -> Landing:
        stack.link(self.link).inject(self.mode, delay=self.delay)
        return Landing(False)
