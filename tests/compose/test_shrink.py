"""Shrinking against modelled bugs whose shortest traces are known."""

import pytest

from ordeal.compose import Restore, Send
from ordeal.compose.shrink.shape import Shape
from ordeal.compose.shrink.shrinker import Screen, shrink

from .conftest import CREATE, READ, STATIC
from .model import config_of, explored, perform, replayed


def faults(done, service, start=0):
    return [i for i, a in enumerate(done) if i > start and a.name == f"recover from kill {service}"]


def lost_on_kill(done):
    return done[-1].name == "read" and bool(faults(done, "a", done[-1].uses["id"]))


def lost_on_second_kill(done):
    return done[-1].name == "read" and len(faults(done, "a", done[-1].uses["id"])) > 1


def hidden_until_the_other_restarts(done):
    first = faults(done, "b", done[-1].uses["id"]) if done[-1].name == "read" else []
    return bool(first and faults(done, "a", first[0]))


def five_failed_calls(done):
    down, failed = False, 0
    for action in done:
        if isinstance(action, Send):
            failed += down
        else:
            down = action.name == "kill a"
    return failed >= 5


def long_outage(done):
    return any(isinstance(a, Restore) and a.held > 3 and a.service == "b" for a in done)


def timer_after_a_start(done):
    """Each later recovery takes two seconds, and the damage comes after three."""
    first = faults(done, "a", done[-1].uses["id"]) if done[-1].name == "read" else []
    since = [a for a in done[first[0] :] if isinstance(a, Restore)] if first else []
    return sum(a.rest + 2 for a in since) - 2 > 3


def needs_an_uncaptured_write(done):
    """Also fails on correct code, if the write is missing."""
    writes = [index for index, action in enumerate(done) if action.name == "create"]
    return done[-1].name == "static" and (not writes or bool(faults(done, "a", writes[-1])))


def needs_no_fault(done):
    return done[-1].name == "create" and sum(a.name == "create" for a in done) > 4


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("bug", "shortest"),
    [
        (lost_on_kill, 3),
        (lost_on_second_kill, 4),
        (hidden_until_the_other_restarts, 4),
        (five_failed_calls, 7),
        (long_outage, 2),
        (timer_after_a_start, 3),
        (needs_an_uncaptured_write, 3),
        (needs_no_fault, 5),
    ],
)
def test_a_failure_is_shrunk_to_about_its_shortest(bug, shortest, seed):
    config = config_of(CREATE, READ, STATIC, seed=seed, clients=1)
    found = explored(config, bug)
    shrunk = shrink(found, lambda *candidate: replayed(config, *candidate, bug), 60).trace
    assert shrunk.failure.action_name == found.failure.action_name
    slack = 0 if bug in (lost_on_kill, needs_an_uncaptured_write, needs_no_fault) else 2
    assert shortest <= shrunk.requests + shrunk.faults <= shortest + slack
    assert (shrunk.faults == 0) == (bug is needs_no_fault)
    if shrunk.faults:
        assert perform(config, Shape(shrunk).control(), bug).failure is None


@pytest.mark.parametrize("seed", range(3))
def test_candidates_tried_together_give_the_same_trace(seed):
    config, batches = config_of(CREATE, READ, STATIC, seed=seed, clients=1), []
    bug = five_failed_calls
    found = explored(config, bug)

    def play(steps, rounds):
        return replayed(config, steps, rounds, bug)

    def together(candidates):
        batches.append(len(candidates))
        return [play(*candidate) for candidate in candidates]

    assert shrink(found, play, 60, Screen(together, 3)).trace == shrink(found, play, 60).trace
    assert batches and max(batches) <= 3


def test_the_common_case_takes_one_try():
    config, tries = config_of(CREATE, READ, services=["a"]), []

    def play(actions, rounds):
        tries.append(actions)
        return perform(config, actions, lost_on_kill)

    assert shrink(explored(config, lost_on_kill), play, 60).first_try
    assert len(tries) == 1


def test_a_shrunk_trace_never_skips_the_wait_for_the_app():
    def stuck_after_an_unprobed_restart(done):
        return any(isinstance(action, Restore) and not action.probe for action in done)

    def stuck(done):
        return any(isinstance(action, Restore) for action in done)

    config = config_of(STATIC, services=["a", "b"])
    found = explored(config, stuck_after_an_unprobed_restart)
    shrunk = shrink(found, lambda *candidate: replayed(config, *candidate, stuck), 60).trace
    assert [action.probe for action in shrunk.actions if isinstance(action, Restore)] == [True]


def test_a_spent_budget_is_reported():
    config = config_of(CREATE, READ)
    result = shrink(explored(config, lost_on_kill), lambda steps, _: perform(config, steps), -1)
    assert (result.trace, result.finished) == (None, False)
