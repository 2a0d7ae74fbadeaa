"""A service that runs on, cut from all its networks."""

from ..topology import UnitState
from .fault import ServiceFault


class Partition(ServiceFault):
    how = "partition"
    hangs = True

    def shows_in(self, state: UnitState) -> bool:
        return state.phase == "isolated"
