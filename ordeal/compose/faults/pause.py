"""A frozen service: connections stay open, and nothing answers."""

from ..topology import UnitState
from .fault import ServiceFault


class Pause(ServiceFault):
    how = "pause"
    hangs = True

    def shows_in(self, state: UnitState) -> bool:
        return state.phase == "paused"
