"""What the search says of each statement, and what it does with a goal."""

import linecache
import time
from contextlib import ExitStack

from ordeal.divergence.contain import enclosed
from ordeal.divergence.inputs.domain import make_domain
from ordeal.divergence.inputs.types import Shapes
from ordeal.divergence.observe.compare import Comparator
from ordeal.divergence.observe.effects import Effects
from ordeal.divergence.observe.isolated import sandbox_for
from ordeal.divergence.observe.runner import Runner
from ordeal.divergence.observe.subject import Subject
from ordeal.divergence.options import Options
from ordeal.divergence.search.examine import examine
from ordeal.divergence.search.goal import Goal
from ordeal.divergence.search.referee import Referee
from ordeal.divergence.search.tally import changed_between
from ordeal.divergence.values.build import capture
from ordeal.divergence.values.names import Names, name_of
from ordeal.divergence.values.terms import node


def examined(old, new, most=300, recorded=(), focused=False, **goal):
    """Return the examination, and the new side's statements by their text."""
    subjects = [s if isinstance(s, Subject) else Subject(s) for s in (old, new)]
    options, names, own = Options(), Names(), Names()
    parameters, sandbox = subjects[0].parameters, sandbox_for(options)
    own.known = names.known
    if subjects[0].attribute:
        own.add_twin(name_of(subjects[0].target), subjects[1].target)
    calls = [(*node("call"), *capture([receiver], names)) for receiver in recorded]
    profiles = [subject.profile for subject in subjects]
    with ExitStack() as stack:
        stack.enter_context(enclosed(options.allow))
        stack.enter_context(sandbox.entered(0))
        domain = make_domain(
            subjects[0], parameters, Shapes(names, (), lambda _: ()), options, calls
        )
        sides = [
            Runner(subject, parameters, mine, options, sandbox, Effects({}), relaid=True)
            for subject, mine in zip(subjects, (names, own), strict=True)
        ]
        referee = Referee(*sides, Comparator(relaid=True), options, names)
        aim = Goal(changed=changed_between(profiles) if focused else None, **goal)
        found = examine(domain, referee, profiles, most, lambda *_: None, None, aim)
    lines = {linecache.getline(s.file, s.first).strip(): s for s in profiles[1].reached}
    return found, lines


def down(x):
    raise ConnectionError


def test_a_statement_counts_only_if_its_work_was_seen():
    def f(x: int):
        if x == 1:
            raise ValueError(f"bad {x}")
        if x == 2:
            label = str(x).upper()
            return down(label) + 1
        if x == 3:
            try:
                return down(x).lower()
            except ConnectionError:
                return None
        return "usual" if x == x else "never"

    found, lines = examined(f, f)
    exercised = {text for text, s in lines.items() if s.feature in found.exercised[1]}
    assert {'raise ValueError(f"bad {x}")', "return None", "if x == 3:"} <= exercised
    for text in ("label = str(x).upper()", "return down(label) + 1", "return down(x).lower()"):
        assert text not in exercised and found.unseen[1][lines[text].feature].code == "raised"
    arms = lines['return "usual" if x == x else "never"'].arms
    assert [arm.feature in found.exercised[1] for arm in arms] == [True, False]


def test_what_leads_to_a_refused_act_is_a_gap(tmp_path):
    def f(x: int):
        if x == 5:
            (tmp_path / "outside").write_text("x")
        return x

    found, lines = examined(f, f)
    assert found.reason.code == "refused" and not list(tmp_path.iterdir())
    assert found.unseen[1][lines["if x == 5:"].feature].overrides
    assert lines["return x"].feature in found.exercised[1]


def fee(cents: int):
    if cents < -40:
        raise ValueError("negative")
    return 0 if cents >= 7500 else 495


def one_change(cents: int):
    if cents < -40:
        raise ValueError("negative")
    return 0 if cents >= 7500 else 500


def two_changes(cents: int):
    if cents < -40:
        raise ValueError("negative")
    return 0 if cents > 7500 else 500


def test_the_search_goes_on_past_an_accepted_witness():
    def accepted(replay):
        return replay.first.case[2] == (0,)

    found, _ = examined(fee, one_change, accepted=accepted)
    assert (found.replay, found.reason, len(found.accepted)) == (None, None, 1)
    found, lines = examined(fee, two_changes, accepted=accepted)
    assert (found.replay.first.case[2], len(found.accepted)) == ((7500,), 1)
    assert lines["return 0 if cents > 7500 else 500"].feature in found.witnessed[1]


def test_a_search_that_has_no_time_clears_nothing():
    found, lines = examined(fee, fee, most=None, deadline=time.monotonic())
    assert found.examples < 10 and not found.exercised[1]
    assert found.unseen[1][lines["if cents < -40:"].feature].code == "hurried"


def test_the_search_ends_sooner_once_the_change_is_well_exercised():
    found, _ = examined(lambda n: n * 2, lambda n: n + n, most=None, focused=True)
    assert 300 < found.examples < 2500


class Opaque:
    """No annotation says how to make what its constructor needs."""

    def __init__(self, source):
        self._items = [*source.rows]

    def size(self):
        return len(self._items)


class Wrong:
    def __init__(self, source):
        self._items = [*source.rows]

    def size(self):
        return len(set(self._items))


class Relaid:
    def __init__(self, source):
        self._rows = [*source.rows]

    def size(self):
        return len(self._rows)


def test_a_recorded_object_is_an_input_unless_the_change_may_have_outdated_it():
    recorded = Opaque.__new__(Opaque)
    recorded._items = [1, 1]
    old = Subject(Opaque, "method", "size")
    found, _ = examined(old, Subject(Wrong, "method", "size"), 30, [recorded])
    assert found.replay.stable
    found, _ = examined(old, Subject(Relaid, "method", "size"), 30, [recorded])
    assert found.replay is None and found.reason is not None


def test_a_condition_that_was_never_false_has_an_arm_that_did_not_run():
    def f(xs: list[int]):
        if len(xs) >= 0:
            xs = [x for x in xs if x == x if x]
        return xs

    found, lines = examined(f, f, 50)
    arms = [arm.feature in found.exercised[1] for s in lines.values() for arm in s.arms]
    assert arms == [False, False, True]


def test_a_change_beyond_the_part_of_an_iterator_that_was_seen_is_a_gap():
    found, lines = examined(lambda: iter(range(10**6)), lambda: iter(range(10**7)))
    assert not found.exercised[1]
    assert [found.unseen[1][s.feature].overrides for s in lines.values()] == [True]
