"""Outages, readiness and several findings: neither a false green nor a false alarm."""

import json

import pytest

from ordeal import ComposeConfig, explore, verify

from .conftest import OPEN, SHOW, names
from .test_workloads import LOGIN, PAGE

pytestmark = pytest.mark.slow

PUT = {"name": "put", "method": "PUT", "path": "/profile", "json": {"name": "Ada"}}
GET = {"name": "get", "path": "/profile", "expect_json": {"json.name": "Ada"}}


def first_line(result):
    return result.summary().splitlines()[0]


def test_what_was_answered_in_a_fault_is_shown_and_can_be_promised(desk):
    config = desk("", OPEN, SHOW, services=["api", "store"], steps=4, clients=1)
    result = explore(config)
    assert result.status == "passed" and "wholly down" in result.summary()
    assert {o.service: set(o.answers) for o in result.outages} == {
        "api": {"refused"},
        "store": {"503"},
    }
    failed = explore(config.replace(survives=["store"], grace_seconds=0.2))
    assert failed.failure.message == "show must answer with status 2xx during kill store"
    assert failed.replay.reproduced == 1


def test_a_success_in_a_fault_must_be_true(desk, tmp_path, monkeypatch):
    config = desk("lies", OPEN, SHOW, services=["store"], steps=2, clients=1)
    assert explore(config).status == "passed"
    result = explore(config.replace(truthful=True), save_artifacts=True)
    assert names(result.trace) == ["open", "kill store", "show", "recover from kill store"]
    monkeypatch.setenv("FLAW", "")
    verify(workspace=tmp_path).check()


def test_an_app_that_needs_time_is_told_so_and_can_be_given_it(desk):
    config = desk("slow", OPEN, SHOW, services=["api"], steps=2, clients=1, heal_seconds=20)
    result = explore(config)
    assert result.trace.healing.needs_time and result.findings[0].severity == "transient"
    assert explore(config.replace(recover_within=4)).status == "passed"


def test_a_dead_pooled_connection_is_not_used_up_by_our_own_probe(desk, tmp_path, monkeypatch):
    settings = {"services": ["store"], "clients": 1, "outage_seconds": 4, "heal_seconds": 10}
    result = explore(desk("pool", OPEN, SHOW, **settings), save_artifacts=True)
    assert names(result.trace) == ["open", "kill store", "recover from kill store", "show"]
    assert "waiting does not help" in " ".join(result.summary().split())
    # The exception is far from the log's end, and every line has its time.
    assert any("Error" in line or "Disconnected" in line for line in result.trace.logs["api"])
    assert len(result.trace.log_times["api"]) == len(result.trace.logs["api"])
    assert "and more" not in result.finding.trace.read_text()
    monkeypatch.setenv("FLAW", "")
    verify(workspace=tmp_path).check()


def test_a_warm_up_is_waited_for(desk):
    result = explore(desk("cold", OPEN, SHOW, steps=2, heal_seconds=None))
    assert result.status == "passed", result.summary()


def test_a_slow_job_that_nothing_waits_for_is_waited_for(desk):
    script = """sleep 5; "$0" -c "import os, urllib.request as web
web.urlopen(web.Request(os.environ['URL'], b'{\\"name\\": \\"Ada\\"}', method='PUT'))" """
    env = {"URL": "http://127.0.0.1:{port:7001}/profile"}
    job = {"seed": {"command": ["sh", "-c", script, "{python}"], "env": env}}
    result = explore(desk("", GET, extra=job, steps=1, heal_seconds=None))
    assert result.status == "passed", result.summary()
    assert result.trace.actions[0].jobs == ("seed",)


def test_a_request_that_cannot_be_repeated_is_not_blamed_on_a_fault(desk, monkeypatch):
    monkeypatch.setenv("DESK_PASSWORD", "p w&=d-123")
    signup = {"name": "signup", "method": "POST", "path": "/signup", "json": {"user": "ada"}}
    for requests in ([signup], [PAGE, LOGIN]):
        result = explore(desk("", *requests, services=["store"], cookies=True, clients=1))
        assert result.exit_code == 2 and "setup = true" in result.reason
    varied = signup | {"json": {"user": "{unique}"}}
    assert explore(desk("", varied, services=["store"], steps=2)).status == "passed"


@pytest.mark.parametrize("captured", [False, True])
def test_a_write_that_changes_nothing_is_a_gap(desk, captured):
    put = PUT | {"capture": {"name": "json.name"}} if captured else PUT
    get = GET | {"expect_json": {"json.name": "{name}"}} if captured else GET
    result = explore(desk("", put, get, services=["store"], steps=2, clients=1))
    assert {cell.status for cell in result.coverage if cell.operation == "get"} == {"NOT EXERCISED"}
    assert "No data was checked" in first_line(result) and "{unique}" in result.summary()


def test_a_value_that_was_there_before_its_write_is_no_green(desk, tmp_path_factory, tmp_path):
    file = tmp_path_factory.mktemp("home") / "desk.json"
    config = desk("forgets", PUT, GET, env={"FILE": str(file)}, services=["store"], steps=2)
    assert explore(config, save_artifacts=True).finding
    file.write_text('{"profile": {"name": "Ada"}}')
    assert "was there before put wrote it" in explore(config).reason
    assert verify(workspace=tmp_path).exit_code == 2


def test_a_service_that_has_to_be_killed_is_named_or_breaks_drain(tmp_path, python_image):
    server = ["python3", "-m", "http.server", "8000"]  # As process 1, it ignores SIGTERM.
    api = {
        "image": python_image,
        "command": server,
        "ports": ["127.0.0.1::8000"],
        "stop_grace_period": "1s",
    }
    (tmp_path / "compose.yaml").write_text(json.dumps({"services": {"api": api}}))
    config = ComposeConfig(
        root=tmp_path,
        base_url="http://api:8000",
        services=["api"],
        faults=["stop"],
        requests=[{"path": "/"}],
        steps=1,
    )
    assert "api ignored SIGTERM" in first_line(explore(config))
    drained = explore(config.replace(drain=["api"], shrink=False, replay_attempts=1))
    assert drained.failure.message.startswith("api must exit on SIGTERM")


def test_one_timeout_that_never_comes_back_is_no_finding(desk, tmp_path):
    requests = {"path": "/echo"}, {"path": "/stall"}
    env = {"MARK": str(tmp_path / "mark")}
    result = explore(desk("", *requests, env=env, steps=2, request_timeout=2, shrink=False))
    assert result.exit_code == 2 and "raise request_timeout" in result.reason


def test_runs_that_show_nothing_say_so(desk):
    missing = {"path": "/nowhere", "expect_status": [200, 404]}
    assert "no request ever succeeded" in explore(desk("", missing, steps=1)).reason
    config = desk("shallow", {"path": "/echo"}, linked=True, services=["store"], steps=1)
    assert "no traffic ever reached the link 'kv'" in explore(config).reason
    assert "No data was checked" in first_line(explore(desk("", {"path": "/echo"}, steps=1)))


def test_every_finding_in_one_run_and_accepting_them(desk):
    wrong = {"name": "wrong", "path": "/echo", "expect_json": {"json.body": "x"}}
    settings = {"services": ["store"], "faults": ["kill", "restart"], "steps": 4, "clients": 1}
    config = desk("forgets", OPEN, SHOW, wrong, keep_going=True, **settings)
    result = explore(config)
    assert sorted(found.cause for found in result.findings) == ["", "kill store"]
    assert "2 findings" in first_line(result)

    known = [{"id": found.id, "reason": "known"} for found in result.findings]
    again = explore(config.replace(accept=known, keep_going=False, seed=7))
    assert again.status == "passed" and "2 known findings accepted" in first_line(again)
    assert {found.accepted for found in again.findings} == {"known"}


def test_a_finding_survives_a_workspace_that_cannot_be_written(desk, tmp_path):
    (tmp_path / ".ordeal").write_text("")
    result = explore(desk("forgets", OPEN, SHOW, services=["store"], clients=1))
    assert result.status == "failed" and "could not be written to" in result.summary()
    result.trace_path.unlink()
    result.exploration_path.unlink()
