"""The fast way to feed a breaker that runs one call at a time, if nothing is retried or limited."""

from bisect import bisect_right

from ..config.outage import Outage
from ..config.traffic import Traffic
from .fates import Fates, fate, is_foregone
from .machine import Breaker
from .simulation import Simulation, calls_before
from .windows import CLEAN


class Locked(Simulation):
    """Calls queue in order for a lock. Each meets the breaker, and its fate, when it gets it."""

    def __init__(self, breaker: Breaker, traffic: Traffic, outage: Outage) -> None:
        super().__init__(breaker, traffic, outage)
        config, ticks = breaker.config, self.ticks
        self._fates = Fates(config, traffic, outage, lambda f, spoilt: (f.latency, f.mark, spoilt))
        self._running: tuple[int, int, bool] | None = None
        self._free_at = 0
        # With no queue and no window, one success is as good as any number of them.
        healthy = fate(config, traffic, None)
        self._leaps = (
            isinstance(ticks, range)
            and healthy.latency <= ticks.step
            and healthy.mark == CLEAN
            and is_foregone(traffic, None)
            and config.consecutive_failures is not None
        )

    @property
    def spoilt(self) -> int:
        return self.struck - self._fates.spared

    @property
    def spoilt_in_flight(self) -> int:
        return int(self._running is not None and self._running[2])

    def advance(self, until: int) -> None:
        breaker, ticks, calls, leaps = self.breaker, self.ticks, len(self.ticks), self._leaps
        start, end, healthy, faulty = self.start, self.end, self._fates.healthy, self._fates.struck
        call, running, free_at = self.calls, self._running, self._free_at
        before = self.permitted
        while free_at <= until:
            if running:
                breaker.record(free_at, call - 1, running[1])
                running = None
            if call == calls:
                break
            now = ticks[call]
            if now < free_at:
                now, further = free_at, call + self.peak_waiting
                if further < calls and ticks[further] < now:
                    self.peak_waiting = bisect_right(ticks, now - 1, further) - call
            if now >= until:
                break
            if breaker.admits_all or breaker.admit(now, call):
                if start <= now < end:
                    running = next(faulty)
                    self.struck += 1
                else:
                    running = next(healthy)
                    if leaps and breaker.admits_all and now == ticks[call]:
                        call = calls_before(ticks, min(start, until) if now < start else until) - 1
                        now = ticks[call]
                free_at = now + running[0]
            else:
                self.rejected += 1
            call += 1
        self.calls, self._running, self._free_at = call, running, free_at
        self.in_flight = int(running is not None)
        self.peak_waiting = max(self.peak_waiting, calls_before(ticks, until) - call)
        self.peak = max(self.peak, int(self.permitted > before))
        breaker.tick(until)
