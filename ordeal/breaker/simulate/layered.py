"""The general way to feed the breaker, one event at a time, through every layer around it:

    retry ▶ lock ▶ breaker ▶ retry inside ▶ rate limiter ▶ timeout ▶ bulkhead ▶ dependency

Each layer hands the next one a function, to be told when and how the call ended. Long stretches
of healthy calls that no limiter holds back are counted and not stepped through.
"""

from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from heapq import heappop, heappush
from itertools import count

from ..config.outage import Outage
from ..config.traffic import Traffic
from ..config.values import millis
from .fates import Fates, Outcome, fate, mark_of
from .machine import NEVER, Breaker
from .simulation import Simulation, calls_before
from .windows import CLEAN

Action = Callable[[int], None]
Done = Callable[[int, Outcome], None]

# At equal times, what ends comes before what begins.
_ENDS, _BEGINS = 0, 1
_BATCH = 128


class _Call:
    """An attempt that has passed the rate limiter."""

    __slots__ = ("deadline", "done", "queued", "retry")

    def __init__(self, deadline: int, retry: bool, done: Done) -> None:
        self.deadline, self.retry, self.done, self.queued = deadline, retry, done, False


class Layered(Simulation):
    skips = True

    def __init__(self, breaker: Breaker, traffic: Traffic, outage: Outage) -> None:
        super().__init__(breaker, traffic, outage)
        self._fates = Fates(breaker.config, traffic, outage, lambda fate, spoilt: (fate, spoilt))
        self._agenda: list[tuple[int, int, int, Action]] = []
        self._order = count()
        self._timeout = millis(traffic.timeout)
        self._locked = False
        self._for_lock: deque[int] = deque()
        self._for_bulkhead: deque[_Call] = deque()
        self._queued = self._running = self._spoilt_running = 0
        self._cycle, self._turns = 0, traffic.rate_limit or 0
        self._put_off = 0  # Attempts that were retries, or had to wait for a limiter.
        self._tally: tuple[int, ...] = ()
        self._calm_since = 0

    @property
    def spoilt(self) -> int:
        return self.struck - self._fates.spared

    @property
    def spoilt_in_flight(self) -> int:
        return self._spoilt_running

    def advance(self, until: int) -> None:
        stop = calls_before(self.ticks, until)
        while self.next_arrival < stop:
            if self.skips and stop - self.next_arrival > _BATCH:
                self._skip_quiet(stop)
            first, self.next_arrival = self.next_arrival, min(stop, self.next_arrival + _BATCH)
            for now in self.ticks[first : self.next_arrival]:
                self._run(now + 1, _ENDS)
                self._attempt(0, now)
            self.limit_memory(len(self._agenda) + len(self._for_lock))
        self._run(until, _BEGINS)
        self.breaker.tick(until)

    @cached_property
    def _flows_freely(self) -> bool:
        """Healthy calls alone come evenly, take one time, and never meet a limit."""
        config, traffic, ticks = self.breaker.config, self.traffic, self.ticks
        if not isinstance(ticks, range) or traffic.is_random or config.one_at_a_time:
            return False
        outcome, latency, mark = fate(config, traffic, None)
        places = min(
            NEVER if traffic.bulkhead is None else traffic.bulkhead, traffic.bulkhead_core or NEVER
        )
        in_a_period = calls_before(ticks, millis(traffic.rate_period))
        return (
            (outcome, mark) == ("success", CLEAN)
            and max(1, calls_before(ticks, latency)) <= places
            and in_a_period <= (traffic.rate_limit or NEVER)
        )

    def _skip_quiet(self, stop: int) -> None:
        """Pass over healthy calls, once nothing else has happened for as long as could matter."""
        breaker, ticks, arrival = self.breaker, self.ticks, self.next_arrival
        now, window = ticks[arrival], breaker.window
        tally = self.struck, self._put_off, self.rejected, self.shed.total(), len(breaker.changes)
        if tally != self._tally:
            self._tally, self._calm_since = tally, now
        memory = self._timeout + millis(self.traffic.rate_period)
        calm = arrival > 0 and ticks[arrival - 1] - self._calm_since > memory
        idle = len(self._agenda) == self._running and not (window.failures or window.slow)
        if not (calm and idle and breaker.admits_all and self._flows_freely):
            return
        if now < self.end:
            stop = min(stop, calls_before(ticks, self.start))
        calls, span = window.reach
        target = calls_before(ticks, ticks[stop - 1] - memory - span) - calls if stop else 0
        if target > arrival:
            self.calls += target - arrival
            self.next_arrival = target

    def _at(self, time: int, phase: int, action: Action) -> None:
        heappush(self._agenda, (time, phase, next(self._order), action))

    def _run(self, time: int, phase: int) -> None:
        """Do all that comes before this."""
        agenda, horizon = self._agenda, (time, phase)
        while agenda and agenda[0] < horizon:
            now, _, _, action = heappop(agenda)
            action(now)

    def _end(self, time: int, outcome: Outcome, done: Done) -> None:
        self._at(time, _ENDS, lambda now: done(now, outcome))

    def _retries(self, earlier: int, outcome: Outcome, *, inside: bool) -> bool:
        traffic = self.traffic
        room = earlier + 1 < traffic.attempts and inside == traffic.retry_inside
        return room and outcome in traffic.retry_on

    # The outer retry, the lock and the breaker.

    def _attempt(self, earlier: int, now: int) -> None:
        if self._locked:
            self._for_lock.append(earlier)
            self.peak_waiting = max(self.peak_waiting, len(self._for_lock))
        else:
            self._ask(earlier, now)

    def _ask(self, earlier: int, now: int) -> None:
        call = self.calls
        self.calls += 1
        if not self.admit(now, call):
            self.rejected += 1
            self._retry_outside(earlier, now, "rejected")
            return
        self._locked = self.breaker.config.one_at_a_time
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)

        def done(end: int, outcome: Outcome) -> None:
            self.in_flight -= 1
            self.record(end, call, outcome, mark_of(self.breaker.config, outcome, end - now))
            if self._locked:
                self._at(end, _BEGINS, self._unlock)
            self._retry_outside(earlier, end, outcome)

        if self.traffic.retry_inside:
            self._attempt_inside(0, done, now)
        else:
            self._take_turn(now, earlier > 0, done)

    def admit(self, now: int, call: int) -> bool:
        return self.breaker.admit(now, call)

    def record(self, now: int, call: int, outcome: Outcome, mark: int) -> None:
        self.breaker.record(now, call, mark)

    def _unlock(self, now: int) -> None:
        self._locked = False
        while self._for_lock and not self._locked:
            self._ask(self._for_lock.popleft(), now)

    def _retry_outside(self, earlier: int, now: int, outcome: Outcome) -> None:
        if self._retries(earlier, outcome, inside=False):
            self._at(now + self.retry_wait(earlier), _BEGINS, partial(self._attempt, earlier + 1))

    def _attempt_inside(self, earlier: int, done: Done, now: int) -> None:
        def ended(end: int, outcome: Outcome) -> None:
            if self._retries(earlier, outcome, inside=True):
                again = partial(self._attempt_inside, earlier + 1, done)
                self._at(end + self.retry_wait(earlier), _BEGINS, again)
            else:
                done(end, outcome)

        self._take_turn(now, earlier > 0, ended)

    # The rate limiter. A call reserves a turn in a coming period, if that is soon enough.

    def _take_turn(self, now: int, retry: bool, done: Done) -> None:
        self._put_off += retry
        limit, period = self.traffic.rate_limit, millis(self.traffic.rate_period)
        if limit is None:
            self._enter(retry, done, now)
            return
        cycle, patience = now // period, millis(self.traffic.rate_wait)
        self._turns = min(limit, self._turns + (cycle - self._cycle) * limit)
        self._cycle = cycle
        turn = now if self._turns > 0 else (cycle + 1 + -self._turns // limit) * period
        if turn > now + patience:
            self.shed["rate_limited"] += 1
            self._end(now + patience, "rate_limited", done)
            return
        self._turns -= 1
        if turn == now:
            self._enter(retry, done, now)
        else:
            self._put_off += 1
            self._at(turn, _BEGINS, partial(self._enter, retry, done))

    # The bulkhead, and the dependency.

    def _enter(self, retry: bool, done: Done, now: int) -> None:
        traffic, call = self.traffic, _Call(now + self._timeout, retry, done)
        most, queue = traffic.bulkhead, traffic.bulkhead_queue
        if most is None or self._running < min(most, traffic.bulkhead_core or most):
            self._reach(call, now)
        elif queue is not None and self._queued < queue:
            self._queue(call, NEVER)
        elif self._running < most:
            self._reach(call, now)
        elif queue is None and traffic.bulkhead_wait:
            self._queue(call, now + millis(traffic.bulkhead_wait))
        else:
            self.shed["bulkhead_full"] += 1
            self._end(now, "bulkhead_full", done)

    def _queue(self, call: _Call, gives_up: int) -> None:
        call.queued = True
        self._put_off += 1
        self._queued += 1
        self._for_bulkhead.append(call)

        def leave(now: int) -> None:
            if call.queued:
                call.queued = False
                self._queued -= 1
                self.shed["bulkhead_full"] += now < call.deadline
                call.done(now, "bulkhead_full" if now < call.deadline else "timeout")

        self._at(min(gives_up, call.deadline), _ENDS, leave)

    def _reach(self, call: _Call, now: int) -> None:
        during = self.start <= now < self.end
        (outcome, latency, _), spoilt = next(self._fates.struck if during else self._fates.healthy)
        self.struck += during
        if during and call.retry:
            self.retries[now // 1000] += 1
        self._running += 1
        self._spoilt_running += spoilt

        def ended(end: int, outcome: Outcome) -> None:
            self._running -= 1
            self._spoilt_running -= spoilt
            call.done(end, outcome)
            self._serve_bulkhead(end)

        if now + latency > call.deadline:
            self._end(call.deadline, "timeout", ended)
        else:
            self._end(now + latency, outcome, ended)

    def _serve_bulkhead(self, now: int) -> None:
        while self._for_bulkhead:
            call = self._for_bulkhead.popleft()
            if call.queued and call.deadline > now:
                call.queued = False
                self._queued -= 1
                self._reach(call, now)
                return
