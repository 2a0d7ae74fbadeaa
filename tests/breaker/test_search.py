import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from multiprocessing import get_context

import pytest

from ordeal import BreakerConfig, BreakerModel, ConfigError, Outage, Traffic

from .cases import ERRORS_503, EVERY, REFUSED, SLOW, TIMEOUTS, model

INCIDENTS = ERRORS_503, TIMEOUTS, REFUSED, SLOW


def protects(config, incidents):
    return all(
        BreakerModel(replace(config, probe_at_boundary=rule)).gate(each, each).protected
        for rule in (True, False)
        for each in incidents
    )


def test_recording_timeouts_is_not_enough_under_both_tie_rules():
    search = model().search([TIMEOUTS], drills=[ERRORS_503])
    changes = {change.name: change.new for change in search.best.changes}
    assert changes == {"records": ("http_5xx", "timeout"), "wait_open": 4}
    assert all(protects(fix.config, [TIMEOUTS]) and fix.passes_drills for fix in search.fixes)
    assert [(each.drill, each.escape) for each in search.missing_drills] == [(TIMEOUTS, ())]
    assert search.exit_code == 1


@pytest.mark.parametrize("seed", range(6))
def test_no_smaller_change_exists_than_the_one_found(seed):
    rng = random.Random(seed)
    choices = {
        "records": [("http_5xx",), EVERY],
        "slow_call_threshold": [None, 2],
        "window_size": [5, 30],
        "failure_rate": [30, 100],
        "wait_open": [3, 5, 60],
        "half_open_probes": [1, 8],
    }
    start = {name: rng.choice(options) for name, options in choices.items()}
    incidents = rng.sample(INCIDENTS, 2)
    sizes = [
        sum(value != start[name] for name, value in settings.items())
        for settings in (
            dict(zip(choices, each, strict=True)) for each in product(*choices.values())
        )
        if protects(BreakerConfig(**settings), incidents)
    ]
    best = model(**start).search(incidents, choices=choices).best
    assert len(best.changes) == min(sizes)
    assert protects(best.config, incidents)


def test_the_library_defaults_can_be_fixed_for_every_kind():
    library = {"window_size": 100, "minimum_calls": 100, "wait_open": 60, "half_open_probes": 10}
    best = model(**library, slow_call_rate=100, records=EVERY).search(INCIDENTS).best
    assert protects(best.config, INCIDENTS)


def test_good_settings_with_a_full_gate_are_green():
    search = model(records=EVERY, wait_open=4).search([TIMEOUTS], drills=[TIMEOUTS])
    assert (search.best.changes, search.missing_drills) == ((), ())
    search.check()


def test_a_gate_lacks_a_drill_even_while_the_settings_are_good():
    search = model(records=EVERY, wait_open=4).search([ERRORS_503, REFUSED], drills=[ERRORS_503])
    (missing,) = search.missing_drills
    assert (missing.drill, missing.escape[0].name) == (REFUSED, "records")
    assert search.status == "failed"


def test_a_gate_can_lack_the_assertion_of_recovery():
    search = model(records=EVERY, wait_open=120).search(
        [TIMEOUTS], drills=[TIMEOUTS], assertions="trips"
    )
    assert [each.drill for each in search.missing_drills] == [None]
    assert "Assert recovery" in search.summary()


def test_a_timeout_longer_than_the_limit_is_named_as_the_obstacle():
    search = BreakerModel(traffic=Traffic(timeout=12)).search(
        [TIMEOUTS], choices={"records": [EVERY]}
    )
    assert (search.best, search.status, search.exhausted) == (None, "failed", True)
    assert "Lower the client's timeout" in search.summary()


def test_a_search_that_is_cut_short_claims_nothing():
    events = []
    search = model().search(INCIDENTS, recover_within=0, max_settings=50, on_event=events.append)
    assert (search.status, search.exhausted) == ("inconclusive", False)
    assert events[-1].done == search.tried <= 50


def test_an_enormous_space_is_given_up_without_listing_it():
    choices = dict.fromkeys(("window_size", "minimum_calls", "failure_rate"), range(1, 101))
    assert (
        model().search([Outage("slow")], choices=choices, max_settings=500).status == "inconclusive"
    )


@pytest.mark.parametrize(
    "pool",
    [ThreadPoolExecutor, lambda size: ProcessPoolExecutor(size, get_context("spawn"))],
    ids=["threads", "processes"],
)
def test_an_executor_does_not_change_the_answer(pool):
    with pool(2) as executor:
        assert model().search(INCIDENTS, executor=executor) == model().search(INCIDENTS)


@pytest.mark.slow
def test_dask_serves_as_the_executor():
    distributed = pytest.importorskip("distributed")
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=1, **local) as client:
        assert model().search(INCIDENTS, executor=client.get_executor()) == model().search(
            INCIDENTS
        )


@pytest.mark.parametrize(
    ("choices", "message"),
    [({"wait": [1]}, "Did you mean 'wait_open'"), ({"wait_open": [-1]}, "wait_open is -1")],
)
def test_bad_choices_are_refused(choices, message):
    with pytest.raises(ConfigError, match=message):
        model().search(choices=choices)
