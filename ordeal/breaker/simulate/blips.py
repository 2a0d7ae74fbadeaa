"""How small a blip opens a breaker."""

from bisect import bisect_left
from dataclasses import dataclass

from ...report.words import count
from ..config.breaker import BreakerConfig
from ..config.outage import Outage
from ..config.traffic import Traffic
from ..config.values import changed, millis, show
from .fates import can_harm, fate
from .figures import begin, first_opening
from .simulation import calls_before

_FAULTS = Outage("http_503"), Outage("refused"), Outage("timeout")
_NOUNS = {
    "http_503": "HTTP 503 error",
    "refused": "refused connection",
    "timeout": "timeout",
    "slow": "slow call",
}


@dataclass(frozen=True, slots=True)
class Blip:
    """The shortest outage that opens the breaker.

    Attributes:
        calls: The calls that it spoils, retries included. 0: healthy traffic opens the breaker.
        requests: The requests that arrive during it.
    """

    outage: Outage
    calls: int
    requests: int

    def __str__(self) -> str:
        what = count(self.calls, _NOUNS[self.outage.kind])
        if self.calls == 1:
            return what
        if self.requests == 1:
            return f"{what} from one request's attempts"
        return f"{what} within {show(self.outage.end - self.outage.start - 0.001)}"

    def to_dict(self) -> dict[str, object]:
        return {"outage": self.outage.to_dict(), "calls": self.calls, "requests": self.requests}


def blip_kinds(config: BreakerConfig, traffic: Traffic) -> list[Outage]:
    """Return the quickest fault for each way in which the breaker counts one against it."""
    faults = list(_FAULTS)
    if config.slow_call_threshold is not None:
        latency = min(round(config.slow_call_threshold + 0.001, 3), traffic.timeout)
        faults.append(changed(faults[0], kind="slow", latency=latency))
    fates = {fault: fate(config, traffic, fault) for fault in faults}
    by_mark = {each.mark: fault for fault, each in reversed(fates.items()) if each.harmful}
    return [fault for fault in faults if fault in by_mark.values()]


def smallest_blip(
    config: BreakerConfig, traffic: Traffic, start: float, longest: float
) -> Blip | None:
    """Return the blip from `start` on that opens the breaker with the fewest bad calls."""
    blips = (
        shortest(config, traffic, fault, start, longest) for fault in blip_kinds(config, traffic)
    )
    return min(filter(None, blips), key=lambda blip: blip.calls, default=None)


def shortest(
    config: BreakerConfig, traffic: Traffic, fault: Outage, start: float, longest: float
) -> Blip | None:
    ticks, first = traffic.ticks, calls_before(traffic.ticks, millis(start))
    if first == len(ticks):
        return None
    begins = ticks[first]
    last = min(millis(start + longest), millis(traffic.duration))
    # A blip grows by a request, or by a millisecond if retries fall between requests.
    ends = range(begins, last) if traffic.attempts > 1 else ticks[first : calls_before(ticks, last)]

    def play(index: int, share: int = 1) -> Blip | None:
        end = ends[index] + 1
        outage = changed(fault, start=begins / 1000, end=end / 1000, share=share)
        simulation, after = begin(config, traffic, outage), calls_before(ticks, end)
        # A later success can still open it, by bringing the window to its minimum.
        settled = ticks[min(len(ticks) - 1, after + config.results_needed)]
        until = settled + traffic.attempts * millis(traffic.timeout) + sum(simulation.retry_waits)
        simulation.advance(min(until, millis(traffic.duration)))
        trip = first_opening(simulation.breaker.changes)
        return None if trip is None else Blip(outage, simulation.spoilt, after - first)

    low, high = 0, 1
    while low < len(ends):
        if found := play(high - 1):
            if can_harm(config, traffic, None) and (unprovoked := play(high - 1, share=0)):
                return unprovoked
            index = bisect_left(range(high), True, low, high - 1, key=lambda i: bool(play(i)))
            return found if index == high - 1 else play(index)
        low, high = high, min(len(ends), high * 4)
    return None
