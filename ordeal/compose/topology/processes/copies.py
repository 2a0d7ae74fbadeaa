"""Deciding whether several copies of the processes can run at once."""

from ....core.events import OnEvent
from ..spec import StackSpec
from .ports import has_fixed_ports
from .stack import ProcessTopology


class ProcessCopies:
    """A second copy waits until the first is seen to keep to its own ports and folder."""

    def __init__(self, spec: StackSpec, on_event: OnEvent) -> None:
        self._spec, self._on_event = spec, on_event
        self._alone = spec.keep_running or not spec.fresh_volumes or has_fixed_ports(spec)
        self._made: list[ProcessTopology] = []
        self._apart = False

    def make(self) -> ProcessTopology:
        self._made.append(ProcessTopology(self._spec, self._on_event))
        return self._made[-1]

    def alone(self) -> bool:
        return self._alone or any(each.shares for each in self._made)

    def may_add(self) -> bool:
        self._apart = self._apart or self._made[-1].has_settled()
        return self._apart and not self.alone()

    def close(self) -> None:
        """Copies share nothing."""
