"""A service that runs on with no space for its data."""

from ..topology import UnitState
from .fault import ServiceFault


class DiskFull(ServiceFault):
    how = "disk_full"

    def shows_in(self, state: UnitState) -> bool:
        return state.disk_full
