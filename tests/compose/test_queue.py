"""Handing out trials, and making room for stacks."""

from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal.compose.plan.queue import Queue
from ordeal.compose.plan.script import Trial
from ordeal.compose.topology.room import Room


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=30), st.randoms())
def test_however_trials_are_taken_all_before_the_first_failure_are_run_once(trials, chance):
    queue = Queue(Trial(str(fails), None, slow=slow) for slow, fails in trials)
    run = []
    while entry := queue.take(slow_first=chance.random() < 0.5):
        run.append(entry[0])
        if trials[entry[0]][1]:
            queue.cut = min(queue.cut, entry[0])
    first = next((place for place, (_, fails) in enumerate(trials) if fails), len(trials) - 1)
    assert len(run) == len(set(run)) and set(range(first + 1)) <= set(run)
    queue.cut = len(trials)
    while entry := queue.take(slow_first=False):
        run.append(entry[0])
    assert sorted(run) == list(range(len(trials))) and queue.is_drained


def test_nothing_is_planned_ahead_for_a_stack_that_goes_in_turn():
    coming = iter([Trial("first", None), Trial("second", None, slow=True)])
    assert Queue(coming).take(slow_first=False)[0] == 0
    assert next(coming).about == "second"


def test_a_copy_beyond_the_cores_must_wait_for_idle_time():
    room = Room()
    assert room.allows(1, one_is_starting=True) and not room.allows(10_000, one_is_starting=True)
    assert not room.allows(10_000, one_is_starting=False)  # It has not looked for long enough.
