"""The other way to fail: opening when it must not. And verdicts that involve chance."""

import random
from dataclasses import replace

import pytest

from ordeal import BreakerConfig, BreakerModel, Outage, Traffic
from ordeal.breaker import BreakerPlan

from .cases import ERRORS_503, EVERY, TIMEOUTS, model, random_case, words

GOOD = {"records": EVERY, "wait_open": 4}
FOUR_ERRORS, FIVE_ERRORS = Outage("http_503", 10, 12), Outage("http_503", 10, 12.5)


def test_the_gate_and_the_blind_spots_respect_tolerate():
    breaker = model(**GOOD)
    breaker.gate(tolerate=FOUR_ERRORS).check()
    gate = breaker.gate(tolerate=[FOUR_ERRORS, FIVE_ERRORS])
    assert (gate.passed, gate.protected, gate.verdict) == (True, False, "false_confidence")
    assert "must stay closed through HTTP 503 errors from 10 s to 12.5 s" in gate.cause
    assert [case.outcome for case in gate.document().cases] == ["passed"] * 3 + ["failed"]
    breaker.blind_spots([ERRORS_503], [TIMEOUTS], tolerate=FOUR_ERRORS).check()
    assert breaker.blind_spots([ERRORS_503], [TIMEOUTS], tolerate=FIVE_ERRORS).status == "failed"


@pytest.mark.parametrize(
    "untested", [Outage(start=10.1, end=10.2), Outage(share=0.001), Outage(end=600, share=0.1)]
)
def test_what_the_traffic_does_not_try_is_not_tolerated_for_nothing(untested):
    breaker = model(**GOOD)
    assert breaker.gate(tolerate=untested).status == "inconclusive"
    assert breaker.search(tolerate=untested, choices={}).status == "inconclusive"


def test_timeouts_still_in_flight_at_the_end_are_waited_for():
    assert model(**GOOD).gate(tolerate=Outage("timeout", 55, 60)).status == "failed"


def test_the_search_raises_a_threshold_to_tolerate():
    search = model(**GOOD).search([ERRORS_503], tolerate=FIVE_ERRORS)
    assert search.best.changes
    for fix in search.fixes:
        BreakerModel(fix.config).gate(incident=ERRORS_503, tolerate=FIVE_ERRORS).check()
        assert fix.blip.calls > 5


def test_the_search_says_when_no_setting_can_do_both():
    search = model(**GOOD).search([ERRORS_503], trip_within=3, tolerate=Outage(start=10, end=15))
    assert (search.best, search.exhausted, search.status) == (None, True, "failed")
    assert search.headline.startswith("No setting searched can do both")


def test_the_smallest_blip_opens_it_and_one_request_less_does_not():
    rng, found = random.Random(4), 0
    for _ in range(60):
        breaker, outage = random_case(rng)
        breaker = replace(breaker, traffic=replace(breaker.traffic, attempts=1, arrivals=None))
        for blip in breaker.gate(outage, outage).blips:
            if blip and blip.calls:
                found += 1
                assert breaker.simulate(blip.outage).tripped_at is not None
                if blip.requests > 1:
                    shorter = replace(blip.outage, end=blip.outage.end - 0.001)
                    assert breaker.simulate(shorter).tripped_at is None
    assert found > 20


def test_a_random_wait_is_judged_by_its_worst_run():
    breaker = model(records=EVERY, wait_open=4, wait_jitter=0.9)
    gate = breaker.gate()
    each = [replace(breaker, traffic=Traffic(seed=seed)).simulate(TIMEOUTS) for seed in range(20)]
    late = [run for run in each if run.closed_at > 45]
    assert 0 < len(late) == gate.incident.missed_runs < 20
    assert gate.incident.closed_at == max(run.closed_at for run in each)
    assert f"{len(late)} of 20 runs; the worst has seed {gate.incident.traffic.seed}" in words(gate)
    assert (gate.protected, gate) == (False, breaker.gate())
    fix = breaker.search().best
    BreakerModel(fix.config).gate().check()


def test_errors_that_come_by_chance_open_what_evenly_spread_ones_do_not():
    breaker, even = model(**GOOD), Outage("http_503", 0, 60, share=0.25)
    assert breaker.gate(tolerate=even).tolerant
    assert not breaker.gate(tolerate=replace(even, spacing="random")).tolerant


def test_random_arrivals_keep_the_rate():
    ticks = Traffic(rate=100, spacing="random").ticks
    assert len(ticks) == pytest.approx(6000, rel=0.05)
    assert ticks != Traffic(rate=100, spacing="random", seed=1).ticks


def test_latencies_follow_their_percentiles():
    traffic = Traffic(rate=100, latency={"p50": 0.1, "p90": 1, "p99": 5, "max": 9})
    config = BreakerConfig(slow_call_threshold=1, initial_state="disabled")
    events = BreakerModel(config, traffic).simulate(Outage(start=100, end=101)).events
    ended = [event for event in events if event.kind == "completed" and event.call < 5000]
    assert sum(event.counted == "slow" for event in ended) == pytest.approx(500, rel=0.15)
    assert sum(event.outcome == "timeout" for event in ended) == pytest.approx(50, rel=0.4)


def test_a_plan_takes_all_of_this_from_toml(write):
    plan = BreakerPlan.load(
        write(
            "ordeal.toml",
            "[breaker]",
            "max_wait_half_open = false",
            "gobreaker = {interval = 60}",
            "tolerate = [{kind = 'timeout', share = 0.01, spacing = 'random'}, {end = 11}]",
            "traffic = {rate = 3, latency = {p50 = 0.1, 'p99.9' = 2}, runs = 5}",
        )
    )
    assert plan.tolerate == (Outage("timeout", share=0.01, spacing="random"), Outage(end=11))
    assert plan.model == BreakerModel(
        BreakerConfig.gobreaker(interval=60),
        Traffic(rate=3, latency={"median": 0.1, "p999": 2}, runs=5),
    )
