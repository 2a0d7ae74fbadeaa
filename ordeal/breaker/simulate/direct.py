"""The fast way to feed the breaker, for calls that go straight from it to the dependency.

Two kinds of stretch are counted and not stepped through, since nothing can happen in them: calls
that will all be rejected, and harmless calls through a closed breaker that remembers nothing bad.
So the cost of a run follows its outage, not its length.
"""

from collections.abc import Iterable
from functools import cached_property
from heapq import heappop, heappush
from itertools import count

from ..config.outage import Outage
from ..config.traffic import Traffic
from .fates import Fate, Fates, fate, is_foregone
from .machine import NEVER, Breaker
from .simulation import Simulation, calls_before
from .windows import CLEAN

# How long a call takes, its mark, whether it is retried, and whether it met the fault.
_Plan = tuple[int, int, bool, bool]
# What is still to happen: the time, a number, the attempts before this one, and the call's plan.
# A result has its call's number. Retries are numbered above all calls, and so come after results.
_Entry = tuple[int, int, int, _Plan]

_FIRST_RETRY = 1 << 59
_BATCH = 128


class Direct(Simulation):
    def __init__(self, breaker: Breaker, traffic: Traffic, outage: Outage) -> None:
        super().__init__(breaker, traffic, outage)
        self._agenda: list[_Entry] = []
        self._retry_on = traffic.retry_on if traffic.attempts > 1 else ()
        self._attempts_when_rejected = traffic.attempts if "rejected" in self._retry_on else 1
        self._fates = Fates(breaker.config, traffic, outage, self._plan)
        self._retry_numbers, self._last_retry = count(_FIRST_RETRY), 0
        self._first = calls_before(self.ticks, self.start)
        self._after = calls_before(self.ticks, self.end)

    def _plan(self, fate: Fate, spoilt: bool) -> _Plan:
        return fate.latency, fate.mark, fate.outcome in self._retry_on, spoilt

    @cached_property
    def _longest(self) -> int:
        config, kinds = self.breaker.config, (None, self.outage)
        return max(fate(config, self.traffic, kind, 100).latency for kind in kinds)

    @property
    def spoilt(self) -> int:
        return self.struck - self._fates.spared

    @property
    def spoilt_in_flight(self) -> int:
        return sum(plan[3] for _, number, _, plan in self._agenda if number < _FIRST_RETRY)

    def advance(self, until: int) -> None:
        stop = calls_before(self.ticks, until)
        self._phase(0, min(stop, self._first), None, until)
        self._phase(self._first, min(stop, self._after), self.outage, until)
        self._phase(self._after, stop, None, until)
        self._step((until,), stop, until)
        self.breaker.tick(until)

    def _phase(self, first: int, stop: int, outage: Outage | None, until: int) -> None:
        """Handle the arrivals below number `stop`. From number `first` on, all meet `outage`."""
        quiet = self._quiet_fate(outage) if stop - self.next_arrival > _BATCH else None
        while self.next_arrival < stop:
            if quiet and self.breaker.admits_all:
                self._skip_quiet(first, stop, outage, quiet)
            batch = self.ticks[self.next_arrival : min(stop, self.next_arrival + _BATCH)]
            self._step(batch, stop, until)
            self.limit_memory(len(self._agenda))

    def _step(self, arrivals: Iterable[int], stop: int, until: int) -> None:
        """Handle these arrivals, and all that is due by each. None begins at `until`."""
        breaker, agenda, start, end = self.breaker, self._agenda, self.start, self.end
        record, healthy, faulty = breaker.record, self._fates.healthy, self._fates.struck
        arrival, call, flying, peak = self.next_arrival, self.calls, self.in_flight, self.peak
        struck, doomed = self.struck, 0
        for due in arrivals:
            while True:
                if agenda and agenda[0][0] <= due:
                    now, number, earlier, plan = entry = heappop(agenda)
                    if number < _FIRST_RETRY:
                        flying -= 1
                        record(now, number, plan[1])
                        if plan[2]:
                            self._retry(now, earlier)
                        continue
                    if now == until:
                        heappush(agenda, entry)
                        break
                    self._last_retry = now
                elif due == until:
                    break
                else:
                    now, earlier = due, 0
                    arrival += 1
                if breaker.admits_all or breaker.admit(now, call):
                    if start <= now < end:
                        plan = next(faulty)
                        struck += 1
                        if earlier:
                            self.retries[now // 1000] += 1
                    else:
                        plan = next(healthy)
                    heappush(agenda, (now + plan[0], call, earlier, plan))
                    flying += 1
                    if flying > peak:
                        peak = flying
                else:
                    self.rejected += 1
                    if self._attempts_when_rejected > 1:
                        self._retry(now, earlier)
                    if not earlier:
                        doomed = max(0, min(stop, self._first_with_a_chance(until)) - arrival)
                call += 1
                if not earlier:
                    break
            if doomed:
                break
        self.rejected += doomed * self._attempts_when_rejected
        self.calls = call + doomed * self._attempts_when_rejected
        self.next_arrival = arrival + doomed
        self.in_flight, self.peak, self.struck = flying, peak, struck

    def _retry(self, now: int, earlier: int) -> None:
        if earlier < len(self.retry_waits):
            when, number = now + self.retry_wait(earlier), next(self._retry_numbers)
            heappush(self._agenda, (when, number, earlier + 1, (0, 0, False, False)))

    def _first_with_a_chance(self, until: int) -> int:
        """After a rejection, return the first arrival whose attempts may not all be rejected."""
        breaker = self.breaker
        if breaker.state == "open":
            chance = breaker.probe_from
        else:
            chance = min(breaker.timer, self._agenda[0][0] if self._agenda else NEVER)
        if self._attempts_when_rejected > 1:
            if self.traffic.retry_jitter:
                return 0
            chance = min(chance, until) - sum(self.retry_waits)
        return calls_before(self.ticks, chance)

    def _quiet_fate(self, outage: Outage | None) -> Fate | None:
        """Return the fate of all such calls, if they share one that harms and repeats nothing."""
        each = fate(self.breaker.config, self.traffic, outage)
        alike = is_foregone(self.traffic, outage) and (outage is None or outage.share == 1)
        return each if alike and not each.harmful and each.outcome not in self._retry_on else None

    def _skip_quiet(self, first: int, stop: int, outage: Outage | None, each: Fate) -> None:
        """Pass over harmless calls that will have ended, and left the window, by number `stop`."""
        breaker, traffic, ticks, arrival = self.breaker, self.traffic, self.ticks, self.next_arrival
        window = breaker.window
        if each.mark == CLEAN and (window.failures or window.slow):
            return
        if len(self._agenda) > self.in_flight:
            return  # Retries are waiting.
        closed = breaker.changes[-1].at if breaker.changes else 0
        steady = max(ticks[first], self._last_retry, closed)
        if arrival <= first or ticks[arrival - 1] - steady <= self._longest:
            return  # Calls of another fate may still be in flight.
        calls, span = window.reach
        skipped = calls_before(ticks, ticks[stop - 1] - each.latency - span) - calls - arrival
        if skipped <= 0:
            return
        if not isinstance(ticks, range):  # At a fixed interval the last call meets the peak anyway.
            self.peak = max(self.peak, traffic.crowding(each.latency).peak(arrival, stop))
        self.next_arrival += skipped
        self.calls += skipped
        self.struck += skipped if outage else 0
