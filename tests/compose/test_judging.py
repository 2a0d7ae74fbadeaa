"""The checkers, on histories that are written by hand or simulated. Nothing runs here."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal.compose.check.judge import judge_step
from ordeal.compose.check.verdicts import HOLDS, Broken, Holds
from ordeal.compose.history.entries import Answer, Entry, History
from ordeal.compose.history.steps import Call, Check, Start, Step

from .model import config_of

STATUS = {"ok": 200, "fail": 409, "unknown": 500}


def judge(history):
    verdicts = (judge_step(history, id) for id in range(len(history.steps)))
    return next((verdict for verdict in verdicts if not isinstance(verdict, Holds)), HOLDS)


def unique(number):
    return f"u0{number:012x}q"


def history_of(how, rounds, **write):
    """Each round is the writes that overlap, by outcome, and then what a read shows."""
    config = config_of(
        {"name": "w", "method": "POST", "json": "{unique}", **write},
        {"name": "r", "expect_history": {"json": {how: "w"}}},
    )
    history, sent = History(config), 0

    def add(do, client=0, kind="ok", **answer):
        id, at = len(history.steps), float(len(history.disturbances) * 100)
        history.add(Step(id, client, do))
        began = at + (10 if client else 0)
        history.record(Entry(id, began, "invoke"))
        value = Answer(sent_at=began, **answer) if answer else None
        history.record(Entry(id, began + 1, kind, value))

    add(Start())
    for outcomes, shown in rounds:
        for client, kind in enumerate(outcomes, 1):
            sent += 1
            add(Call("w"), client, kind, status=STATUS[kind], uniques=(unique(sent),))
        add(Check())
        add(Call("r"), status=200, tallies={"json": shown})
    return history


@pytest.mark.parametrize(
    ("how", "rounds", "holds"),
    [
        ("count", [(["ok", "ok"], 2)], True),
        ("count", [(["ok", "ok"], 1)], False),
        ("count", [(["ok", "fail"], 2)], False),
        ("count", [(["unknown"], 0), (["ok"], 2)], True),
        ("count", [(["unknown"], 2)], False),
        ("count", [(["unknown"], 1), (["ok"], 1)], False),
        ("count", [(["ok"], True)], False),
        ("last", [(["fail"], "first")], True),
        ("last", [(["fail"], unique(1))], False),
        ("last", [(["ok", "ok"], f"title {unique(1)}")], True),
        ("last", [(["ok"], unique(1)), (["ok"], unique(1))], False),
        ("last", [(["ok", "ok"], unique(1)), (["fail"], unique(2))], False),
        ("last", [(["unknown"], None), (["ok"], unique(1))], True),
        ("last", [(["unknown"], unique(1)), (["fail"], None)], False),
        ("each", [(["ok", "unknown"], [{"track": unique(1)}])], True),
        ("each", [(["ok", "ok"], [unique(2)])], False),
        ("each", [(["ok"], [unique(1), unique(1)])], False),
        ("each", [(["fail"], [unique(1)])], False),
        ("each", [(["unknown"], [unique(1)]), (["fail"], [])], False),
        ("each", [(["ok"], unique(1))], False),
    ],
)
def test_unknown_outcomes(how, rounds, holds):
    assert isinstance(judge(history_of(how, rounds)), Holds if holds else Broken)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(["count", "last", "each"]),
    st.lists(st.lists(st.sampled_from(list(STATUS)), min_size=1, max_size=3), max_size=6),
    st.integers(0, 999),
)
def test_a_correct_store_is_never_blamed_and_a_lost_write_always_is(how, outcomes, seed):
    random, applied, pending, rounds, sent = Random(seed), [], [], [], 0

    def shown(writes):
        return {"count": len(writes), "last": writes[-1:] and writes[-1], "each": writes[:]}[how]

    for kinds in outcomes:
        due = []
        for kind in kinds:
            sent += 1
            {"ok": due, "unknown": pending, "fail": []}[kind].append(unique(sent))
        late = [value for value in pending if random.random() < 0.4]
        pending = [value for value in pending if value not in late]
        applied += random.sample(due + late, len(due + late))
        rounds.append((kinds, shown(applied)))
    assert isinstance(judge(history_of(how, rounds)), Holds)
    assert isinstance(judge(history_of(how, [*rounds, (["ok"], shown(applied))])), Broken)


@pytest.mark.parametrize(("kinds", "holds"), [(["ok", "unknown"], True), (["ok", "ok"], False)])
def test_once(kinds, holds):
    verdict = judge(history_of("count", [(kinds, 2)], once=True))
    assert isinstance(verdict, Holds) if holds else verdict.properties == ("once",)
