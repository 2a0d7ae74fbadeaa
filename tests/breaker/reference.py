"""The rules in docs/breaker-rules.md, written as plainly as possible, sharing no product code."""

from fractions import Fraction


def ms(seconds):
    return round(seconds * 1000)


class Reference:
    def __init__(self, config, traffic, outage):
        self.config, self.traffic, self.outage = config, traffic, outage
        self.state, self.results, self.transitions, self.flight = "closed", [], [], []
        self.permitted = self.rejected = self.max_in_flight = self.permits = 0
        duration, free_at = ms(traffic.duration), 0
        arrivals = range(0, duration, ms(traffic.interval))
        if traffic.arrivals is not None:
            arrivals = sorted(map(ms, traffic.arrivals))
        for now in arrivals:
            now = max(now, free_at) if config.one_at_a_time else now
            if now >= duration:
                break
            self.complete(now)
            if self.admit(now):
                outcome, latency = self.fate(now)
                free_at = now + latency
                self.flight.append((free_at, outcome, latency, len(self.transitions)))
                self.permitted += 1
                self.max_in_flight = max(self.max_in_flight, len(self.flight))
            else:
                self.rejected += 1
        self.complete(duration)

    def fate(self, now):
        outcome, latency = "success", ms(self.traffic.latency)
        if ms(self.outage.start) <= now < ms(self.outage.end):
            outcome = {"http_503": "http_5xx", "slow": "success"}.get(self.outage.kind)
            outcome, latency = outcome or self.outage.kind, ms(self.outage.latency)
        if outcome == "timeout" or latency > ms(self.traffic.timeout):
            return "timeout", ms(self.traffic.timeout)
        return outcome, latency

    def enter(self, state, now):
        self.state, self.results = state, []
        self.transitions.append((now / 1000, state))

    def admit(self, now):
        if self.state == "open":
            ready = ms(self.transitions[-1][0]) + ms(self.config.wait_open)
            if now > ready or (now == ready and self.config.probe_at_boundary):
                self.enter("half_open", now)
                self.permits = self.config.half_open_probes
        if self.state == "half_open" and self.permits:
            self.permits -= 1
            return True
        return self.state == "closed"

    def complete(self, until):
        due = sorted((call for call in self.flight if call[0] <= until), key=lambda call: call[0])
        self.flight = [call for call in self.flight if call[0] > until]
        for call in due:
            self.record(*call)

    def record(self, now, outcome, latency, era):
        config = self.config
        late = era != len(self.transitions)
        if self.state == "open" or (late and config.late_results == "drop"):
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
            self.enter("open", now)

    def judge_probes(self, now, bad):
        config = self.config
        usual = "first_failure" if config.consecutive_failures else "rate"
        if (config.half_open_rule or usual) == "first_failure":
            if bad or len(self.results) == config.half_open_probes:
                self.enter("open" if bad else "closed", now)
        elif len(self.results) == min(config.minimum_calls, config.half_open_probes):
            self.enter("open" if self.over(self.results) else "closed", now)

    def should_trip(self, now):
        config, size = self.config, self.config.window_size
        if streak := config.consecutive_failures:
            return sum(failed for _, failed, _ in self.results[-streak:]) == streak
        if config.window_type == "count":
            window, needed = self.results[-size:], min(config.minimum_calls, size)
        else:
            window = self.results = [r for r in self.results if r[0] // 1000 > now // 1000 - size]
            needed = config.minimum_calls
        return len(window) >= needed and self.over(window)

    def over(self, results):
        failures, slow = (sum(result[part] for result in results) for part in (1, 2))
        return (
            failures and Fraction(100 * failures, len(results)) >= self.config.failure_rate
        ) or (slow and Fraction(100 * slow, len(results)) >= self.config.slow_call_rate)
