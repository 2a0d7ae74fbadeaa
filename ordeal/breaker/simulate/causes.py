"""Why a breaker tripped when it did, or never, and what held up its recovery, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ...report.words import count
from ..config.breaker import BreakerConfig
from ..config.latency import show_latency
from ..config.values import ERROR_WORDS, changed, millis, show
from .fates import Fate, Outcome, fate, mark_of
from .figures import Figures, begin, first_opening
from .machine import TIMER, Change
from .simulation import calls_before
from .windows import CLEAN, FAILED, IGNORED

# Resilience4j's Retry, and most others, make this many attempts unless told otherwise.
_USUAL_ATTEMPTS = 3
_NOTABLE_DELAY = 4000


@dataclass(frozen=True, slots=True)
class Cause:
    """One reason. The codes, by what they explain:

    - What counts: not_recorded, ignored, no_slow_threshold, slow_threshold_too_high,
      healthy_calls_count_as_bad, calls_shed.
    - No trip: outage_missed, too_few_bad_calls, successes_between, count_cleared,
      minimum_unreachable, calls_still_hanging, initial_state.
    - The trip: threshold_reached, trips_after_outage, counted_only_at_end, calls_queue_for_lock,
      minimum_delays_trip, minimum_capped, window_dilutes.
    - The close: late_results_reopen, probe_spans_recovery, half_open_limit_reopens,
      wait_outlasts_outage, probes_take_long, closes_during_outage.
    - Retries: retries_each_count, retries_add_load.

    Attributes:
        code: A stable name for it, such as "not_recorded".
        about: The limit that it bears on, or "note" for a risk that neither covers.
    """

    code: str
    about: Literal["trip", "close", "both", "note"]
    text: str


def find_causes(run: Figures) -> tuple[Cause, ...]:
    healthy, faulty = fate(run.config, run.traffic, None), fate(run.config, run.traffic, run.outage)
    causes = [*_initial_state(run), *_healthy_counts_as_bad(run, healthy)]
    if trip := run.trip:
        story = [*_lock(run), *_trip(run, trip, faulty), *_recovery(run, faulty)]
        early = trip.at < millis(run.outage.start)
        causes += [*_shed(run), *story] if early else [*story, *_shed(run)]
    elif run.config.initial_state in ("disabled", "forced_open"):
        pass
    elif faulty.harmful:
        causes += [*_lock(run), *_no_trip(run, faulty), *_shed(run)]
    else:
        causes += [*_no_trip(run, faulty), *_lock(run), *_shed(run)]
    return (*causes, *_notes(run), *_retries(run, faulty))


def judged_on(change: Change, config: BreakerConfig, *, probes: bool) -> str:
    """Say what the breaker saw: `5 of the last 10 calls failed`."""
    if change.call == TIMER:
        return f"it had been half-open for {show(config.max_wait_half_open or 0)}"
    if config.consecutive_failures and not probes:
        return f"{count(change.failures, 'call')} in a row failed"
    of = count(change.results, "probe") if probes else f"the last {count(change.results, 'call')}"
    if change.slow and not change.failures:
        return f"{change.slow:,} of {of} ran slow"
    slow = f" and {change.slow:,} ran slow" if change.slow else ""
    return f"{change.failures:,} of {of} failed{slow}"


def _ms(time: int) -> str:
    return show(time / 1000)


def _initial_state(run: Figures) -> Iterator[Cause]:
    texts = {
        "disabled": "It is disabled, so nothing opens it.",
        "forced_open": "It is forced open, and rejects every call.",
        "open": "It starts open, and rejects calls before any has failed.",
    }
    if run.config.initial_state in texts:
        yield Cause("initial_state", "both", texts[run.config.initial_state])


def _shed(run: Figures) -> Iterator[Cause]:
    counts = {FAILED: "as failures", IGNORED: "for nothing", CLEAN: "as successes"}
    limiters: dict[Outcome, tuple[str, int]] = {
        "rate_limited": ("rate limiter", run.rate_limited),
        "bulkhead_full": ("bulkhead", run.bulkhead_full),
    }
    for outcome, (name, calls) in limiters.items():
        if calls:
            counted = counts[mark_of(run.config, outcome, 0)]
            text = f"The {name} turned {count(calls, 'call')} away, and those count {counted}."
            yield Cause("calls_shed", "trip", text)


def _healthy_counts_as_bad(run: Figures, healthy: Fate) -> Iterator[Cause]:
    if healthy.harmful:
        limit = "client timeout" if healthy.outcome == "timeout" else "slow-call threshold"
        yield Cause(
            "healthy_calls_count_as_bad",
            "both",
            f"Healthy calls take {show_latency(run.traffic.healthy_latency)}, longer than the "
            f"{limit}, so they count against the dependency even with no outage.",
        )


def _lock(run: Figures) -> Iterator[Cause]:
    if run.max_waiting > 1:
        yield Cause(
            "calls_queue_for_lock",
            "trip",
            "The breaker runs one call at a time, so results come one after another while up to "
            f"{count(run.max_waiting, 'call')} wait for its lock.",
        )


def _no_trip(run: Figures, faulty: Fate) -> Iterator[Cause]:
    config, struck = run.config, run.spoilt
    if not struck:
        what = "meets the fault" if run.requests_in_outage else "arrives during the outage"
        yield Cause("outage_missed", "trip", f"No call {what}.")
    elif not faulty.harmful:
        yield _unseen(run, faulty)
    elif run.unfinished * 2 > struck:
        yield Cause(
            "calls_still_hanging",
            "trip",
            f"A call is judged, as failed or as slow, only when it ends. With a client timeout of "
            f"{show(run.traffic.timeout)}, {count(run.unfinished, 'hung call')} had piled up "
            "unrecorded by the end of the run.",
        )
    elif config.clear_interval and _opens_without(run, clear_interval=None):
        yield Cause(
            "count_cleared",
            "trip",
            f"The count is cleared every {show(config.clear_interval)}, before the failures have "
            "added up.",
        )
    elif (room := _most_results(run)) < config.results_needed and not config.failures_needed:
        holder = f"{show(config.window_size)} window" if config.window_type == "time" else "run"
        yield Cause(
            "minimum_unreachable",
            "trip",
            f"The minimum of {count(config.results_needed, 'call')} is never reached: at this "
            f"traffic the {holder} holds at most {room:,}, so no rate is ever judged.",
        )
    else:
        rate = config.failure_rate if faulty.mark & FAILED else config.slow_call_rate
        goal = f"{rate:g}% of a window of at least {count(config.results_needed, 'result')}"
        if config.consecutive_failures:
            goal = f"{config.consecutive_failures:,} in a row"
        elif config.failure_count:
            goal = f"{config.failure_count:,} in one window"
        if run.outage.share < 1:
            spoilt = f"{struck:,} of {count(run.permitted_in_outage, 'call')}"
            text = f"The outage spoilt {spoilt}, which with successes between never made {goal}."
            yield Cause("successes_between", "trip", text)
        else:
            text = f"The outage spoilt only {count(struck, 'call')}, which never made {goal}."
            yield Cause("too_few_bad_calls", "trip", text)


def _opens_without(run: Figures, **settings: object) -> bool:
    simulation = begin(changed(run.config, **settings), run.traffic, run.outage)
    simulation.advance(millis(run.traffic.duration))
    return first_opening(simulation.breaker.changes) is not None


def _unseen(run: Figures, faulty: Fate) -> Cause:
    """Explain an outage whose calls do not count against the dependency."""
    struck, threshold = run.spoilt, run.config.slow_call_threshold
    if faulty.outcome == "success":
        calls = f"{count(struck, 'call')} of {_ms(faulty.latency)} counted as healthy"
        if threshold is None:
            return Cause("no_slow_threshold", "trip", f"No slow-call threshold is set, so {calls}.")
        text = f"Only calls over the slow-call threshold of {show(threshold)} are slow, so {calls}."
        return Cause("slow_threshold_too_high", "trip", text)
    errors, failing = ERROR_WORDS[faulty.outcome], count(struck, "failing call")
    if faulty.mark == IGNORED:
        return Cause("ignored", "trip", f"The breaker ignores {errors}, so it never saw {failing}.")
    text = f"{errors[0].upper()}{errors[1:]} are not recorded, so {failing} counted as successes."
    return Cause("not_recorded", "trip", text)


def _most_results(run: Figures) -> int:
    """Return the most calls that can arrive within one window's reach."""
    ticks, span = run.traffic.ticks, run.config.window_size * 1000
    if run.config.window_type == "count":
        return run.permitted - run.unfinished
    attempts = 1 if run.traffic.retry_inside else run.traffic.attempts
    if isinstance(ticks, range):
        return calls_before(ticks, span) * attempts
    most = 1
    for index, tick in enumerate(ticks):
        most += index >= most and tick - ticks[index - most] < span
    return most * attempts


def _trip(run: Figures, trip: Change, faulty: Fate) -> Iterator[Cause]:
    config, start, end = run.config, millis(run.outage.start), millis(run.outage.end)
    needed, seen = config.results_needed, judged_on(trip, config, probes=False)
    by_success = trip.mark == CLEAN
    # A count window always holds the minimum once it is full, so there only its filling counts.
    at_minimum = (
        trip.results == needed > 1
        and not config.failures_needed
        and (config.window_type == "time" or trip.call < needed)
    )
    earlier = needed - 1
    overdue = (trip.failures - 1) * 100 >= config.failure_rate * earlier or (
        (trip.slow - 1) * 100 >= config.slow_call_rate * earlier
    )
    if trip.at >= end:
        why = ""
        if by_success and at_minimum:
            why = (
                f" A success opened it, by bringing the window to its minimum of {needed:,} calls."
            )
        yield Cause(
            "trips_after_outage",
            "trip",
            f"It opened {_ms(trip.at - end)} after the outage had ended, and cut off a healthy "
            f"dependency for {_ms(trip.wait)}.{why}",
        )
    elif at_minimum and overdue:
        yield Cause(
            "minimum_delays_trip",
            "trip",
            f"The rate was already over its threshold, but nothing is judged before the minimum "
            f"of {count(needed, 'call')}, which was reached only at {_ms(trip.at)}.",
        )
    if faulty.harmful and trip.at >= start and faulty.latency * 2 >= max(trip.at - start, 2000):
        yield Cause(
            "counted_only_at_end",
            "trip",
            f"A call counts only when it ends, so nothing was seen of the outage for its first "
            f"{_ms(faulty.latency)}.",
        )
    outvoting = trip.at - start - faulty.latency
    diluted = trip.results > max(trip.failures, trip.slow) and not (
        by_success or (at_minimum and overdue)
    )
    if diluted and run.outage.share == 1 and outvoting >= _NOTABLE_DELAY:
        unit = "call" if config.window_type == "count" else "second"
        yield Cause(
            "window_dilutes",
            "trip",
            f"The window of {count(config.window_size, unit)} still held healthy calls from "
            f"before the outage, and the bad ones took {_ms(outvoting)} to outweigh them.",
        )
    yield Cause("threshold_reached", "trip", f"It opened at {_ms(trip.at)}, when {seen}.")


def _recovery(run: Figures, faulty: Fate) -> Iterator[Cause]:
    config, changes, end = run.config, run.changes, millis(run.outage.end)
    last = next(i for i in reversed(range(len(changes))) if changes[i].state == "open")
    opened, since = changes[last], changes[last + 1 :]
    reopened = [change for change in changes[1:] if change.state == "open" and change.at > end]
    if timed_out := [change for change in reopened if change.call == TIMER]:
        yield Cause(
            "half_open_limit_reopens",
            "close",
            f"The {count(config.probes_needed, 'probe result')} needed did not come within the "
            f"{show(config.max_wait_half_open or 0)} allowed in half-open. That reopened the "
            f"breaker {count(len(timed_out), 'time')} after the dependency had recovered.",
        )
    elif late := [change for change in reopened if change.late]:
        yield Cause(
            "late_results_reopen",
            "close",
            f"The wait of {show(config.wait_open)} is shorter than the {_ms(faulty.latency)} that "
            "a failing call takes. Late results of earlier calls were counted as probes, and "
            f"reopened the breaker {count(len(late), 'time')} after the dependency had recovered.",
        )
    elif reopened and faulty.harmful and opened.at <= end + faulty.latency + 1000:
        yield Cause(
            "probe_spans_recovery",
            "close",
            f"A probe sent during the outage reopened the breaker at {_ms(opened.at)}, after the "
            f"dependency had recovered, for another {_ms(opened.wait)}.",
        )
    probe_from = opened.at + opened.wait
    probing = (since[1].at if len(since) > 1 else millis(run.traffic.duration)) - probe_from
    delays = []
    if probe_from - end >= 1000:
        grown = "" if config.wait_multiplier <= 1 or last == 0 else ", grown by backoff,"
        text = (
            f"The wait of {_ms(opened.wait)}{grown} that began at {_ms(opened.at)} keeps a "
            f"recovered dependency switched off until {_ms(probe_from)}."
        )
        delays.append((probe_from - end, Cause("wait_outlasts_outage", "close", text)))
    if probing > 2000:
        needs = count(config.probes_needed, "probe result")
        took = "took" if len(since) > 1 else "had not come in after"
        text = f"After the last wait, the {needs} needed to close {took} {_ms(probing)}."
        delays.append((probing, Cause("probes_take_long", "close", text)))
    yield from (cause for _, cause in sorted(delays, key=lambda delay: -delay[0]))
    if len(since) > 1 and since[1].at < end and faulty.harmful:
        text = f"It closed for good at {_ms(since[1].at)}, while the outage was still going on."
        yield Cause("closes_during_outage", "note", text)


def _notes(run: Figures) -> Iterator[Cause]:
    config = run.config
    if config.results_needed < config.minimum_calls and not config.failures_needed:
        yield Cause(
            "minimum_capped",
            "note",
            f"A count window of {config.window_size:,} silently caps the minimum of "
            f"{config.minimum_calls:,} calls at {config.window_size:,}.",
        )


def _retries(run: Figures, faulty: Fate) -> Iterator[Cause]:
    traffic, trip, lasts = run.traffic, run.trip, run.outage.end - run.outage.start
    attempts = traffic.attempts if traffic.attempts > 1 else _USUAL_ATTEMPTS
    if trip and faulty.mark & FAILED and 0 < trip.failures <= attempts and not traffic.retry_inside:
        blip = f", as this {show(lasts)} blip does" if lasts * 2 < run.config.wait_open else ""
        retry = f"its {attempts} attempts" if traffic.attempts > 1 else "a retry outside it"
        yield Cause(
            "retries_each_count",
            "note",
            f"It takes only {count(trip.failures, 'failure')} to open the breaker. With {retry} "
            f"each attempt counts as a call, so one request can open it for "
            f"{_ms(trip.wait)}{blip}.",
        )
    if run.retries_in_outage:
        yield Cause(
            "retries_add_load",
            "note",
            f"The failing dependency got {count(run.permitted_in_outage, 'call')} for "
            f"{count(run.requests_in_outage, 'request')}. Retries made {run.retries_in_outage:,} "
            f"of them, up to {run.max_retries_a_second:,} in one second.",
        )
