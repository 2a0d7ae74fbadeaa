"""All that a workload can say, against a real server."""

import json

import pytest

from ordeal import ConfigError, Replayer, explore, verify
from ordeal.compose import Send

from .conftest import OPEN, SHOW, names

PAGE = {
    "name": "page",
    "path": "/login",
    "setup": True,
    "capture": {"csrf": {"regex": 'name="csrf" value="([^"]+)"'}},
}
LOGIN = {
    "name": "login",
    "method": "POST",
    "path": "/login",
    "form": {"csrf": "{csrf}", "password": "${DESK_PASSWORD}"},
    "expect_status": 302,
    "capture": {"home": "headers.location"},
}
HOME = {"name": "home", "path": "{home}", "expect_json": {"json.user": "ada"}}
ECHO = {"method": "POST", "path": "/echo", "effect": "read"}

OPERATIONS = """
async def open_ticket(session, state):
    answer = session.post("/tickets", json={"title": session.unique})
    assert answer.status == 201
    return answer.json()

def show(session, state):
    return session.get(f"/tickets/{state['ticket']}")

def same_title(response, state):
    return response.json()["title"] == state["title"]

def wrong(session, state):
    return 1 / 0
"""


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("DESK_PASSWORD", "p w&=d-123")


def test_a_form_login_is_sent_once_and_its_location_followed(desk):
    result = explore(desk("", PAGE, LOGIN | {"setup": True}, HOME, cookies=True, steps=8))
    assert result.status == "passed", result.summary()
    assert names(result.trace) == ["page", "login", *["home"] * 8]
    assert result.trace.actions[3].path == "/me?tab=1"
    for secret in ("c5f1e7a2d9", "s3ss10n", "d-123"):
        assert secret not in result.trace_path.read_text()


def test_a_default_header_is_sent_once_its_value_is_captured(desk):
    login = ECHO | {"name": "login", "setup": True, "body": "abc", "capture": {"key": "json.body"}}
    keyed = ECHO | {"expect_json": {"json.x-key": "abc"}}
    requests = login, keyed | {"name": "prepare", "setup": True}, keyed
    explore(desk("", *requests, headers={"X-Key": "{key}"}, steps=1)).check()


def test_a_location_outside_the_stack_is_not_followed(desk):
    away = {"method": "POST", "path": "/away", "capture": {"there": "headers.location"}}
    result = explore(desk("", away, {"path": "{there}"}, shrink=False))
    assert result.failure.kind == "capture_error" and "outside the stack" in result.failure.message


def test_bodies_headers_entry_points_and_commands(desk):
    def multipart(response):
        sent = response.json()
        boundary = sent["content-type"].partition("boundary=")[2]
        parts = sent["body"].split(f"--{boundary}")
        return 'name="note"' in parts[1] and 'filename="a%22b.txt"' in parts[2]

    upload = {"doc": {"filename": 'a"b.txt', "content": "{unique}"}}
    config = desk(
        "",
        ECHO | {"name": "raw", "body": "é {word}", "expect_json": {"json.body": "é {x}{{y}}"}},
        ECHO | {"name": "form", "form": {"a": [1, "&"]}, "expect_json": {"json.body": "a=1&a=%26"}},
        ECHO | {"name": "file", "form": {"note": "n"}, "files": upload, "check": multipart},
        ECHO | {"name": "host", "expect_json": {"json.host": "127.0.0.1:7000", "json.x-a": "1"}},
        ECHO | {"name": "own", "headers": {"x-a": "2"}, "expect_json": {"json.x-a": "2"}},
        {"name": "store", "base_url": "http://127.0.0.1:7001", "path": "/ping"},
        {
            "exec": ["echo", "{word}; $HOME"],
            "service": "store",
            "effect": "read",
            "expect_json": {"text": "{word}; $HOME"},
        },
        headers={"X-A": 1},
        initial_state={"word": "-{{y}}", "x": "-"},
        steps=7,
    )
    result = explore(config)
    assert result.status == "passed", result.summary()
    assert len(set(names(result.trace))) == 7


@pytest.mark.slow
def test_python_operations_become_a_guard(desk, tmp_path, monkeypatch):
    (tmp_path / "ops.py").write_text(OPERATIONS)
    opening = {"name": "open", "call": "ops:open_ticket", "capture": OPEN["capture"]}
    showing = {
        "call": "ops:show",
        "effect": "read",
        "requires": "ticket",
        "check": "ops:same_title",
    }
    config = desk("forgets", opening, showing, services=["store"], clients=1)
    result = explore(config, save_artifacts=True)
    assert names(result.trace) == ["open", "kill store", "recover from kill store", "ops:show"]
    assert verify(workspace=tmp_path).status == "failed"
    monkeypatch.setenv("FLAW", "")
    verify(workspace=tmp_path).check()

    broken = explore(desk("", {"call": "ops:wrong"}))
    assert broken.exit_code == 2 and "ZeroDivisionError" in broken.summary()


def test_each_send_has_its_own_unique(desk):
    actions = explore(desk("", OPEN, SHOW, steps=12, clients=1)).trace.actions
    titles = [a.captured["title"] for a in actions if isinstance(a, Send) and a.name == "open"]
    assert len(set(titles)) == len(titles) > 2


@pytest.mark.parametrize(
    "place",
    [
        lambda secret: {"headers": {"Authorization": f"Bearer {secret}"}},
        lambda secret: {"request": {"form": {"password": secret}}},
        lambda secret: {"request": {"body": json.dumps({"api_key": secret})}},
        lambda secret: {"request": {"body": f"password={secret}"}},
        lambda secret: {"request": {"base_url": f"http://me:{secret}@127.0.0.1:7000"}},
        lambda secret: {
            "request": {"files": {"f": secret}, "headers": {"X-Token": secret}},
        },
    ],
)
def test_a_literal_credential_is_stored_from_no_setting(desk, place):
    settings = place("hunter2-4f9a")
    result = explore(desk("", ECHO | settings.pop("request", {}), steps=1, **settings))
    assert "hunter2" not in result.trace_path.read_text()
    with pytest.raises(ConfigError, match="literal credential"):
        Replayer(result.trace_path)


def test_a_default_and_a_user_name_are_no_credentials(desk):
    request = ECHO | {"json": {"password": "${UNSET_PASSWORD:-throwaway}"}}
    env = {"DATABASE_URL": "postgresql://desk@127.0.0.1/shop"}
    trace = explore(desk("", request, env=env, steps=1)).trace
    assert not trace.blockers and "desk.py" in trace.config.processes["api"].command


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"json": {}, "body": ""}, "both json and body"),
        ({"call": "a:b", "path": "/x"}, "both call and"),
        ({"exec": ["ls"]}, "exec and service go together"),
        ({"exec": "ls -l", "service": "api"}, "as a list"),
        ({"capture": {"a": {"regex": "("}}}, "regex is not valid"),
        ({"once": True}, "only reads"),
        ({"setup": True, "path": "/{ticket}"}, "must be too"),
        ({"expect_history": {"json": {"count": "opn"}}}, "Did you mean 'open'"),
        ({"expect_history": {"json": {"count": "open", "last": "open"}}}, "one of count"),
    ],
)
def test_a_request_that_cannot_be_meant_is_refused(desk, request_, message):
    with pytest.raises(ConfigError, match=message):
        desk("", OPEN, request_)
