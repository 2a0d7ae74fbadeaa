"""How many copies of a stack this machine has room for."""

import time

from ...core.machine import cores

_MOST_JOBS = 8
_BYTES_FOR_A_COPY = 2 << 30
_SAMPLE_SECONDS = 0.8
_IDLE_CORES = 0.8


class Room:
    """One copy for each core and one more may always run. Others only use CPU that lies idle.

    Attributes:
        most: What the memory allows, and the cores would if the copies did little but wait.
    """

    def __init__(self) -> None:
        import psutil

        fitting = int(psutil.virtual_memory().available) // _BYTES_FOR_A_COPY
        self.most = max(1, min(4 * cores(), fitting, _MOST_JOBS))
        self._always = cores() + 1
        self._sample: tuple[float, float] | None = None

    def allows(self, copies: int, one_is_starting: bool) -> bool:
        """Whether to add a copy to so many. While it is not, ask again soon."""
        import psutil

        if copies < self._always or one_is_starting:
            self._sample = None
            return copies < self._always
        now, idle = time.monotonic(), psutil.cpu_times().idle
        then, before = self._sample = self._sample or (now, idle)
        if now - then < _SAMPLE_SECONDS:
            return False
        self._sample = None
        return bool(idle - before > _IDLE_CORES * (now - then))
