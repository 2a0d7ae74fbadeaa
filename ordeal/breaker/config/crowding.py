"""How many calls overlap, in any stretch of a list of arrivals, without stepping through it."""

from collections.abc import Sequence

_BLOCK = 1024


class Crowding:
    """For calls that all get through and all take `latency` milliseconds."""

    def __init__(self, ticks: Sequence[int], latency: int) -> None:
        self._in_flight: list[int] = []
        oldest = 0
        for call, now in enumerate(ticks):
            while oldest < call and ticks[oldest] + latency <= now:
                oldest += 1
            self._in_flight.append(call - oldest + 1)
        starts = range(0, len(ticks), _BLOCK)
        self._blocks = [max(self._in_flight[start : start + _BLOCK]) for start in starts]

    def peak(self, first: int, stop: int) -> int:
        """Return the most calls in flight as any of those from `first` up to `stop` arrives."""
        low, high = -(-first // _BLOCK), stop // _BLOCK
        if low >= high:
            return max(self._in_flight[first:stop])
        edges = self._in_flight[first : low * _BLOCK] + self._in_flight[high * _BLOCK : stop]
        return max(edges + self._blocks[low:high])
