"""The rules in docs/breaker-settings.md, written as plainly as can be, with no product code."""

import math
from fractions import Fraction

TIMER, RESULT, RETRY, ARRIVAL = range(4)


def ms(seconds):
    return round(seconds * 1000)


class Reference:
    def __init__(self, config, traffic, outage):
        self.config, self.traffic, self.outage = config, traffic, outage
        self.state, self.results, self.transitions = "closed", [], []
        self.permitted = self.rejected = self.max_in_flight = self.permits = 0
        self.openings = self.struck = self.era = self.era_began = self.free_at = 0
        self.pending, duration = [], ms(traffic.duration)
        arrivals = list(range(0, duration, ms(traffic.interval)))
        if traffic.arrivals is not None:
            arrivals = sorted(map(ms, traffic.arrivals))
        while True:
            due = self.pending[:]
            if arrivals:
                due.append((max(arrivals[0], self.free_at), ARRIVAL, 1))
            event = min(due, key=lambda event: event[:2], default=(math.inf, TIMER))
            now, kind, *details = event
            if (now, kind) > (duration, RESULT):
                break
            if kind == ARRIVAL:
                arrivals.pop(0)
            else:
                self.pending.remove(event)
            [self.enter, self.complete, self.attempt, self.attempt][kind](now, *details)

    def attempt(self, now, number):
        if not self.admit(now):
            self.rejected += 1
            self.retry(now, number, "rejected")
            return
        outcome, latency = self.fate(now)
        self.free_at = now + latency if self.config.one_at_a_time else 0
        self.pending.append((now + latency, RESULT, outcome, latency, self.era, number))
        self.permitted += 1
        flying = sum(event[1] == RESULT for event in self.pending)
        self.max_in_flight = max(self.max_in_flight, flying)

    def retry(self, now, number, outcome):
        if number < self.traffic.attempts and outcome in self.traffic.retry_on:
            self.pending.append((now + ms(self.traffic.retry_wait), RETRY, number + 1))

    def fate(self, now):
        outcome, latency = "success", ms(self.traffic.latency)
        if ms(self.outage.start) <= now < ms(self.outage.end):
            self.struck += 1
            share = Fraction(str(self.outage.share))
            if math.floor(self.struck * share) > math.floor((self.struck - 1) * share):
                outcome = {"http_503": "http_5xx", "slow": "success"}.get(self.outage.kind)
                outcome, latency = outcome or self.outage.kind, ms(self.outage.latency)
        if outcome == "timeout" or latency > ms(self.traffic.timeout):
            return "timeout", ms(self.traffic.timeout)
        return outcome, latency

    def wait(self):
        wait = ms(self.config.wait_open)
        for _ in range(self.openings - 1):
            wait = min(int(wait * float(self.config.wait_multiplier)), 2**63 - 1)
        return min(wait, ms(self.config.max_wait_open or 1e12))

    def enter(self, now, state):
        self.state, self.results, self.era, self.era_began = state, [], self.era + 1, now
        self.transitions.append((now / 1000, state))
        self.pending = [event for event in self.pending if event[1] != TIMER]
        self.openings = 0 if state == "closed" else self.openings + (state == "open")
        self.permits = self.config.half_open_probes
        if state == "open" and self.config.auto_half_open:
            self.pending.append((now + self.wait(), TIMER, "half_open"))
        if state == "half_open" and self.config.max_wait_half_open:
            limit = ms(self.config.max_wait_half_open)
            self.pending.append((now + limit, TIMER, self.config.after_max_wait))

    def clear(self, now):
        interval = self.config.clear_interval
        if self.state == "closed" and interval and now > self.era_began + ms(interval):
            self.results, self.era, self.era_began = [], self.era + 1, now

    def admit(self, now):
        self.clear(now)
        if self.state == "open":
            ready = self.era_began + self.wait()
            if now > ready or (now == ready and self.config.probe_at_boundary):
                self.enter(now, "half_open")
        if self.state == "half_open" and self.permits:
            self.permits -= 1
            return True
        return self.state == "closed"

    def complete(self, now, outcome, latency, era, number):
        config = self.config
        self.retry(now, number, outcome)
        self.clear(now)
        if self.state == "open" or (era != self.era and config.late_results == "drop"):
            return
        if outcome in config.ignores:
            self.permits += self.state == "half_open"
            return
        failed = outcome in config.records
        slow = config.slow_call_threshold is not None and latency > ms(config.slow_call_threshold)
        self.results.append((now, failed, slow))
        if self.state == "half_open":
            self.judge_probes(now, failed or slow)
        elif (failed or slow or config.trip_on == "any_result") and self.should_trip(now):
            self.enter(now, "open")

    def judge_probes(self, now, bad):
        config = self.config
        usual = "first_failure" if config.consecutive_failures or config.failure_count else "rate"
        if (config.half_open_rule or usual) == "first_failure":
            if bad or len(self.results) == config.half_open_probes:
                self.enter(now, "open" if bad else "closed")
        elif len(self.results) == min(config.minimum_calls, config.half_open_probes):
            self.enter(now, "open" if self.over(self.results) else "closed")

    def should_trip(self, now):
        config, size = self.config, self.config.window_size
        if streak := config.consecutive_failures:
            return sum(failed for _, failed, _ in self.results[-streak:]) == streak
        if config.window_type == "count":
            window, needed = self.results[-size:], min(config.minimum_calls, size)
        else:
            window = self.results = [r for r in self.results if r[0] // 1000 > now // 1000 - size]
            needed = config.minimum_calls
        if config.failure_count:
            return sum(failed for _, failed, _ in window) >= config.failure_count
        return len(window) >= needed and self.over(window)

    def over(self, results):
        failures, slow = (sum(result[part] for result in results) for part in (1, 2))
        return (
            failures and Fraction(100 * failures, len(results)) >= self.config.failure_rate
        ) or (slow and Fraction(100 * slow, len(results)) >= self.config.slow_call_rate)
