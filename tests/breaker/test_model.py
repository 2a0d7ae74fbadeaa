import pickle
import random
import tracemalloc
from collections import Counter
from dataclasses import FrozenInstanceError, replace

import pytest

from ordeal import BreakerConfig, BreakerModel, ConfigError, Outage, Traffic
from ordeal.breaker.config import crowding
from ordeal.breaker.page.recording import calls_drawn
from ordeal.breaker.simulate import direct, layered, machine, simulation

from .cases import EVERY, TIMEOUTS, figures, model, random_case, recorded, replay, wild_case
from .reference import Reference

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    "name", ["resilience4j.jsonl", "resilience4j-extended.jsonl", "reports.jsonl"]
)
def test_every_recorded_resilience4j_run_is_reproduced(name):
    lines = recorded(name)
    assert lines
    for line in lines:
        breaker, outage = replay(line)
        expected = tuple(line[k] for k in ("transitions", "permitted", "rejected", "max_in_flight"))
        assert figures(breaker.simulate(outage)) == expected, line


@pytest.mark.parametrize("seed", range(4))
def test_the_model_matches_a_naive_reference(seed, monkeypatch):
    # Small batches make the simulation look for a stretch to skip at nearly every call.
    monkeypatch.setattr(direct, "_BATCH", [1, 3, 16, 128][seed])
    monkeypatch.setattr(crowding, "_BLOCK", [1024, 16, 3, 1][seed])
    rng = random.Random(seed)
    for _ in range(120):
        breaker, outage = random_case(rng)
        expected = Reference(breaker.config, breaker.traffic, outage)
        assert figures(breaker.simulate(outage)) == figures(expected), (breaker, outage)


def test_every_view_of_a_run_tells_the_same_story():
    """The events come from another way of feeding the breaker than the figures do."""
    rng = random.Random(11)
    for _ in range(150):
        breaker, outage = wild_case(rng)
        run = breaker.simulate(outage)
        kinds = Counter(event.kind for event in run.events)
        changes = tuple((e.at, e.state) for e in run.events if e.kind == "transition")
        assert (kinds["permitted"], kinds["rejected"]) == (run.permitted, run.rejected)
        assert changes == run.transitions
        assert max(event.in_flight for event in run.events) == run.max_in_flight
        assert [event.at for event in run.events] == sorted(event.at for event in run.events)
        _, *drawn = calls_drawn(run)
        totals = [sum(map(int.__mul__, row[::2], row[1::2])) for row in drawn]
        assert totals == [run.permitted, run.rejected]
        assert run.causes
        assert breaker.gate(outage, outage, tolerate=outage).document().verdict


def test_skipping_past_limiters_changes_no_figure(monkeypatch):
    monkeypatch.setattr(layered, "_BATCH", 4)
    rng = random.Random(6)
    for _ in range(60):
        breaker, outage = random_case(rng)
        limits = {"bulkhead": rng.choice([3, 30]), "rate_limit": rng.choice([None, 5, 10])}
        waits = {"bulkhead_wait": rng.choice([0, 1]), "rate_wait": rng.choice([0, 2])}
        traffic = replace(
            breaker.traffic, arrivals=None, retry_inside=rng.random() < 0.3, **limits, **waits
        )
        runs = []
        for skips in True, False:
            monkeypatch.setattr(layered.Layered, "skips", skips)
            runs.append(BreakerModel(breaker.config, traffic).simulate(outage))
        assert runs[0] == runs[1]


def test_events_say_how_each_result_was_counted():
    run = model(records=EVERY).simulate(TIMEOUTS)
    counted = Counter((e.outcome, e.counted) for e in run.events if e.kind == "completed")
    assert counted["timeout", "failure"] == 9
    assert counted["timeout", "discarded"] == 9
    assert run.rows()[0] == {
        "at": 0,
        "kind": "permitted",
        "call": 0,
        "state": "closed",
        "in_flight": 1,
        "outcome": None,
        "counted": None,
    }


def test_a_list_of_arrivals_in_any_order_equals_the_interval():
    config = BreakerConfig(records=EVERY)
    listed = Traffic(arrivals=(number / 2 for number in reversed(range(120))))
    assert figures(BreakerModel(config, listed).simulate(TIMEOUTS)) == figures(
        BreakerModel(config).simulate(TIMEOUTS)
    )


def test_arrivals_stretch_only_a_default_duration():
    assert Traffic(arrivals=[1, 100]).duration == 105
    assert len(Traffic(arrivals=[1, 100], duration=60).ticks) == 1


def test_a_day_of_traffic_takes_little_memory():
    day = BreakerModel(BreakerConfig(records=EVERY), Traffic(interval=0.001, duration=86_400))
    tracemalloc.start()
    try:
        run = day.simulate(Outage("timeout", 40_000, 40_060))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (run.permitted + run.rejected, run.max_in_flight) == (86_400_000, 5_000)
    assert peak < 2 << 20
    with pytest.raises(ConfigError, match="up to 1,000,000 calls"):
        run.rows()


def test_runs_that_would_fill_the_memory_are_refused(monkeypatch):
    monkeypatch.setattr(machine, "MAX_CHANGES", 5)
    monkeypatch.setattr(simulation, "MAX_IN_FLIGHT", 5)
    with pytest.raises(ConfigError, match="changes state over 5 times"):
        model().simulate(Outage())
    with pytest.raises(ConfigError, match="in flight at once"):
        model().simulate(TIMEOUTS)


@pytest.mark.parametrize(
    ("kind", "field", "values"),
    [
        (BreakerConfig, "window_size", [0, -1, 2.5, True, "10", None, NAN, 10**5000]),
        (BreakerConfig, "minimum_calls", [0, INF]),
        (BreakerConfig, "half_open_probes", [0]),
        (BreakerConfig, "consecutive_failures", [0]),
        (BreakerConfig, "failure_rate", [0, 0.5, 101, NAN]),
        (BreakerConfig, "slow_call_rate", [0, NAN]),
        (BreakerConfig, "wait_open", [0, -5, NAN, INF, "5s"]),
        (BreakerConfig, "slow_call_threshold", [-1, NAN]),
        (BreakerConfig, "window_type", ["sliding", 3]),
        (BreakerConfig, "records", [["timeouts"], 5, [["timeout"]], None]),
        (BreakerConfig, "probe_at_boundary", ["false", 0]),
        (BreakerConfig, "wait_multiplier", [0, NAN]),
        (BreakerConfig, "wait_jitter", [1, -0.1]),
        (BreakerConfig, "max_wait_half_open", [0]),
        (Traffic, "attempts", [0, 1.5, 10**6]),
        (Traffic, "retry_on", [["5xx"]]),
        (Traffic, "rate", [0, NAN]),
        (Traffic, "bulkhead_wait", [1]),
        (Traffic, "latency", [{}, {"p50": 2, "p99": 1}, {"p101": 1}, {"mean": 1}, {"p50": "1"}]),
        (Outage, "share", [-0.1, 50, NAN]),
        (Traffic, "interval", [0, -1, 0.0001, 0.0015, NAN]),
        (Traffic, "duration", [0, INF, 1e9]),
        (Traffic, "latency", [-0.1]),
        (Traffic, "timeout", [0]),
        (Traffic, "arrivals", [[], [1, -1.0], [NAN], [1.7e9], "1 2", 3]),
        (Outage, "kind", ["hang"]),
        (Outage, "start", [-1, NAN]),
        (Outage, "end", [5, 10, NAN]),
        (Outage, "latency", [-1]),
        (BreakerModel, "config", [{}, Traffic()]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nonsense_is_refused_by_name(kind, field, values):
    for value in values:
        with pytest.raises(ConfigError, match=f"^{field}"):
            kind(**{field: value})


def test_a_streak_breaker_takes_no_slow_call_threshold():
    with pytest.raises(ConfigError, match="no slow-call rate"):
        BreakerConfig(consecutive_failures=3, slow_call_threshold=2)


def test_settings_are_frozen_values():
    config = BreakerConfig(records=["timeout", "HTTP_5XX"], wait_open=30)
    assert config == replace(BreakerConfig(wait_open=30.0), records=("http_5xx", "timeout"))
    assert repr(config) == "BreakerConfig(wait_open=30.0, records=('http_5xx', 'timeout'))"
    assert BreakerConfig(**config.to_dict()) == config
    with pytest.raises(FrozenInstanceError):
        config.wait_open = 1
    gate = BreakerModel(config).gate()
    assert pickle.loads(pickle.dumps(gate)) == gate


def test_numpy_numbers_are_taken():
    numpy = pytest.importorskip("numpy")
    config = BreakerConfig(window_size=numpy.int64(10), wait_open=numpy.float32(5))
    run = BreakerModel(config, Traffic(arrivals=numpy.arange(0, 60, 0.5))).simulate(Outage())
    assert run.transitions == model().simulate(Outage()).transitions
