import json
from dataclasses import replace

import pytest

from ordeal import BreakerConfig, BreakerModel, ConfigError, Outage, Traffic
from ordeal.breaker import BreakerPlan
from ordeal.breaker.gate import what_if

from .cases import ERRORS_503, EVERY, REFUSED, SLOW, TIMEOUTS, model, recorded, replay

NEVER = None, None
ALL = {"records": EVERY}


@pytest.mark.parametrize(
    ("settings", "drill", "drill_times", "incident", "incident_times", "passed", "protected"),
    [
        ({}, ERRORS_503, (12.1, 36.1), TIMEOUTS, NEVER, True, False),
        ({}, TIMEOUTS, NEVER, TIMEOUTS, NEVER, False, False),
        ({}, TIMEOUTS, NEVER, ERRORS_503, (12.1, 36.1), False, True),
        (ALL, TIMEOUTS, (17, 43.6), TIMEOUTS, (17, 43.6), True, True),
        (ALL, ERRORS_503, (12.1, 36.1), TIMEOUTS, (17, 43.6), True, True),
        ({"slow_call_threshold": 2}, TIMEOUTS, (17, 43.6), TIMEOUTS, (17, 43.6), True, True),
        ({"slow_call_threshold": 3}, TIMEOUTS, (17, 43.6), TIMEOUTS, (17, 43.6), True, True),
        (ALL | {"wait_open": 30}, ERRORS_503, (12.1, 43.1), TIMEOUTS, (17, 47.6), True, False),
        (ALL | {"wait_open": 120}, ERRORS_503, (12.1, None), TIMEOUTS, (17, None), False, False),
        (ALL, ERRORS_503, (12.1, 36.1), SLOW, NEVER, True, False),
        ({"slow_call_threshold": 3}, ERRORS_503, (12.1, 36.1), SLOW, (16, 40.6), True, True),
    ],
)
def test_the_story(settings, drill, drill_times, incident, incident_times, passed, protected):
    gate = model(**settings).gate(drill=drill, incident=incident)
    assert (gate.drill.tripped_at, gate.drill.closed_at) == drill_times
    assert (gate.incident.tripped_at, gate.incident.closed_at) == incident_times
    assert (gate.passed, gate.protected) == (passed, protected)
    disagreements = {(True, False): "false_confidence", (False, True): "false_alarm"}
    assert gate.verdict == disagreements.get((passed, protected), "agree")
    assert gate.exit_code == (0 if passed and protected else 1)


def test_timeouts_that_are_not_recorded_give_false_confidence():
    gate = BreakerModel(BreakerConfig(), Traffic()).gate(Outage("http_503"), Outage("timeout"))
    assert (gate.incident.permitted, gate.incident.max_in_flight) == (120, 10)
    assert (gate.verdict, gate.fragile) == ("false_confidence", False)
    assert "Timeouts are not recorded, so 50 failing calls counted as successes" in gate.cause
    assert [row["margin"] for row in gate.rows()] == [7.9, 8.9, None, None]
    with pytest.raises(AssertionError, match="False confidence"):
        gate.check()
    with pytest.raises(TypeError):
        bool(gate)


def test_a_verdict_that_hangs_on_the_tie_rule_is_fragile():
    ours, theirs = (model(**ALL, probe_at_boundary=rule).gate() for rule in (True, False))
    assert (ours.incident.closed_at, ours.protected, ours.fragile) == (43.6, True, True)
    assert (theirs.incident.closed_at, theirs.protected, theirs.fragile) == (45.1, False, True)
    assert "45.1 s" in ours.summary()
    assert (ours.exit_code, ours.document().tone) == (0, "good")
    assert "the close is 0.1 s late" in theirs.cause
    assert not model(**ALL, wait_open=4).gate().fragile


def test_trips_only_passes_a_breaker_that_never_recovers():
    gate = model(**ALL, wait_open=120).gate(assertions="trips")
    assert gate.verdict == "false_confidence"
    assert "does not assert recovery" in gate.cause
    assert "switched off until 137 s" in gate.cause


def test_a_limit_is_met_on_its_deadline_and_not_a_millisecond_later():
    def passes(**limits):
        return model().gate(ERRORS_503, ERRORS_503, **limits).passed

    assert passes(trip_within=2.1, recover_within=1.1)
    assert not passes(trip_within=2.099)
    assert not passes(recover_within=1.099)


def test_a_breaker_that_trips_on_healthy_calls_has_not_passed():
    gate = model(slow_call_threshold=0.05).gate(assertions="trips")
    assert gate.drill.tripped_at < 10
    assert not gate.passed
    assert "even with no outage" in gate.cause


@pytest.mark.parametrize(
    ("traffic", "outage"),
    [
        (Traffic(duration=35.5), ERRORS_503),
        (Traffic(), Outage(start=70, end=90)),
        (Traffic(interval=40), ERRORS_503),
        (Traffic(arrivals=[number / 2 for number in range(60)]), ERRORS_503),
    ],
)
def test_traffic_that_cannot_show_the_answer_is_inconclusive(traffic, outage):
    gate = BreakerModel(BreakerConfig(), traffic).gate(outage, outage)
    assert (gate.status, gate.exit_code, gate.protected) == ("inconclusive", 2, False)


def test_a_close_with_hung_calls_still_out_is_not_yet_a_close():
    config = BreakerConfig(**ALL, window_size=2, wait_open=1, half_open_probes=1)
    hung = BreakerModel(config, Traffic(timeout=12, duration=26.7))
    gate = hung.gate(*[Outage("timeout", 10, 25)] * 2, trip_within=20)
    assert gate.incident.unfinished
    assert not gate.protected


LESSONS = {
    "minimum-calls-unreachable": ("minimum_unreachable", "holds at most 50"),
    "timeouts-not-recorded": ("not_recorded", "160 failing calls"),
    "hung-calls-never-recorded": ("calls_still_hanging", "600 hung calls"),
    "wait-shorter-than-timeout": ("late_results_reopen", "counted as probes"),
    "trips-after-fault-ended": ("trips_after_outage", "A success opened it"),
    "minimum-capped-by-window": ("minimum_capped", "minimum of 10 calls at 5"),
    "retry-attempts-each-count": ("retries_each_count", "each attempt counts"),
    "default-minimum-delays-trip": ("minimum_delays_trip", "minimum of 100 calls"),
}


@pytest.mark.parametrize("line", recorded("reports.jsonl"), ids=lambda line: line["name"])
def test_the_report_names_each_lesson(line):
    breaker, outage = replay(line)
    code, words = LESSONS[line["name"]]
    gate = breaker.gate(outage, outage)
    assert code in [cause.code for cause in gate.incident.causes]
    assert words in " ".join(gate.summary().split())


@pytest.mark.parametrize(
    ("settings", "outage", "codes"),
    [
        ({}, ERRORS_503, ["threshold_reached"]),
        ({"window_size": 20}, Outage(end=38), ["window_dilutes", "threshold_reached"]),
        ({"ignores": ["timeout"]}, TIMEOUTS, ["ignored"]),
        ({}, SLOW, ["no_slow_threshold"]),
        ({"slow_call_threshold": 4}, SLOW, ["slow_threshold_too_high"]),
        ({}, Outage(end=11), ["too_few_bad_calls"]),
        ({}, Outage("slow", latency=6), ["not_recorded"]),
    ],
)
def test_only_true_causes_are_given(settings, outage, codes):
    assert [cause.code for cause in model(**settings).simulate(outage).causes] == codes


def test_the_matrix_holds_the_gate_of_every_pair():
    breaker = model(**ALL, wait_open=4)
    matrix = breaker.blind_spots()
    assert (
        matrix.drills
        == matrix.incidents
        == (ERRORS_503, TIMEOUTS, REFUSED, Outage("slow", latency=4))
    )
    for drill in matrix.drills:
        for incident in matrix.incidents:
            assert matrix.gate(drill, incident) == breaker.gate(drill, incident)
    assert {gate.incident.outage.kind for gate in matrix.blind} == {"slow"}
    assert matrix.exit_code == 1
    breaker.blind_spots([ERRORS_503], [TIMEOUTS, REFUSED]).check()


def test_outages_of_one_kind_are_told_apart():
    rows = model().blind_spots([ERRORS_503], [TIMEOUTS, replace(TIMEOUTS, end=20)]).rows()
    assert [row["incident"] for row in rows] == [
        "5 s timeouts from 10 s to 35 s",
        "5 s timeouts from 10 s to 20 s",
    ]


def test_a_plan_is_as_bad_as_its_worst_drill_and_incident():
    breaker = model(**ALL, wait_open=4)

    def verdict(drills, incidents):
        gate = BreakerPlan(breaker, drills, incidents).run().gate
        return gate.passed, gate.protected

    assert verdict([ERRORS_503, TIMEOUTS], [TIMEOUTS, REFUSED]) == (True, True)
    assert verdict([ERRORS_503, TIMEOUTS], [TIMEOUTS, SLOW, REFUSED]) == (True, False)
    assert verdict([ERRORS_503, SLOW, TIMEOUTS], [TIMEOUTS]) == (False, True)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: model().gate(assertions="recovers"),
        lambda: model().gate(trip_within=float("nan")),
        lambda: model().gate(incident="timeout"),
        lambda: model().blind_spots(incidents=[]),
    ],
)
def test_bad_arguments_are_refused(ask):
    with pytest.raises(ConfigError, match=r"^(assertions|trip_within|incident)"):
        ask()


@pytest.mark.slow
def test_every_result_suits_a_notebook(monkeypatch):
    monkeypatch.setattr(what_if, "_BUDGET", 1)
    pandas = pytest.importorskip("pandas")
    review = BreakerPlan().run(search=True)
    for result in review, review.gate, review.blind_spots, review.search, review.gate.drill:
        assert len(repr(result)) < 120
        assert result._repr_html_().startswith(("<div", "<iframe"))
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
        assert len(pandas.DataFrame(result.rows())) > 1
        assert result.summary()
