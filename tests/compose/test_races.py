"""Forced races and faults in mid-request, on real processes and a real link."""

import pytest

from ordeal import Replayer, Trace, explore, verify
from ordeal.compose import Hold

from .conftest import COUNT, LIKE, OPEN, SHOW, names

pytestmark = pytest.mark.slow

RETITLE = {
    "name": "retitle",
    "method": "PUT",
    "path": "/tickets/{ticket}/title",
    "json": {"title": "{unique}"},
    "capture": {"title": "unique"},
}
MOVE = {"name": "move", "method": "POST", "path": "/tickets/{ticket}/move"}
SIDES = {"name": "sides", "path": "/tickets/{ticket}/sides", "expect_json": {"json": 0}}
CLAIM = {"name": "claim", "method": "POST", "path": "/tickets/{ticket}/claim", "once": True}


def test_a_lost_update_is_forced_and_its_guard_follows_the_code(desk, tmp_path, monkeypatch):
    result = explore(desk("lost_like", OPEN, LIKE, COUNT, linked=True), save_artifacts=True)
    assert [a.name for a in result.trace.actions if not isinstance(a, Hold)][1:] == [
        *("open", "like", "like", "release", "wait for all", "show")
    ]
    story = " ".join(result.summary().split())
    assert "and ran GET /likes/" in story and "to its end" in story
    assert Trace.load(result.trace_path) == result.trace
    assert Replayer(result.trace_path).replay(10).reproduced == 10
    assert any(cell.fault == "race" and cell.status == "FAIL" for cell in result.coverage)

    monkeypatch.setenv("FLAW", "moved_bug")
    assert verify(workspace=tmp_path).guards[0].outcome == "reproduced"
    monkeypatch.setenv("FLAW", "")
    verify(workspace=tmp_path).check()


def test_waiting_on_a_lock_and_either_of_two_writes_are_no_bugs(desk):
    requests = OPEN, LIKE, RETITLE, CLAIM, COUNT | {"recheck": True}
    result = explore(desk("locked", *requests, linked=True))
    assert result.status == "passed", result.summary()
    pairs = {(c.operation, c.service) for c in result.coverage if c.fault == "race"}
    assert {("like", "like"), ("retitle", "retitle"), ("show", "like")} <= pairs


def test_a_race_that_crosses_no_link_is_found_by_bursts(desk, tmp_path, monkeypatch):
    result = explore(desk("claims", OPEN, CLAIM), save_artifacts=True)
    assert names(result.trace) == ["open", "claim", "claim", "wait for all"]
    assert result.failure.message == "claim must succeed at most once for the same values"
    assert result.trace.rounds > 1
    monkeypatch.setenv("FLAW", "")
    verify(workspace=tmp_path).check()


def test_a_crash_between_two_calls(desk):
    result = explore(desk("", OPEN, MOVE, SIDES, linked=True, services=["api"]))
    assert result.findings[0].cause == "kill api in the middle of move"
    assert (result.trace.requests, result.trace.faults, result.replay.reproduced) == (3, 1, 1)


def test_a_call_that_is_repeated_after_its_reply_was_lost(desk):
    config = desk("retries", OPEN, LIKE, COUNT, linked=True, faults=["link_drop_reply"])
    assert explore(config).failure.detail.startswith("json.likes is 2")


@pytest.mark.parametrize("linked", [True, False])
def test_a_stop_must_let_requests_finish(desk, tmp_path, monkeypatch, linked):
    requests = [OPEN, SHOW] if linked else [{"path": "/slow"}]
    settings = {"services": ["api"], "faults": ["stop"], "drain": ["api"], "clients": 1, "steps": 6}
    result = explore(desk("", *requests, linked=linked, **settings), save_artifacts=True)
    assert result.failure.kind == "not_drained"
    monkeypatch.setenv("FLAW", "drains")
    verify(workspace=tmp_path).check()


def test_a_correct_app_passes_the_whole_plan_on_several_stacks(desk):
    config = desk(
        "",
        *(OPEN, LIKE, RETITLE, COUNT | {"recheck": True}),
        linked=True,
        services=["api", "store"],
        faults=["kill", "pause", "link_drop_reply"],
        faults_at_once=2,
        request_timeout=3,
        delay_seconds=0.1,
        truthful=True,
        jobs=3,
    )
    result = explore(config)
    assert result.status == "passed", result.summary()
    assert names(result.trace).count("start") == 2
    assert Trace.load(result.trace_path) == result.trace
    assert any(" and " in outage.service for outage in result.outages)
    assert any(cell.property.startswith("at ") for cell in result.coverage)
