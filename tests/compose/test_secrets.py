"""No secret leaves a run, and no answer can steer one of our requests."""

import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ordeal import ComposeRunner, ConfigError, Replayer
from ordeal.core.secrets import Scrubber, credential_shaped

from .conftest import CREATE

quick = settings(derandomize=True, database=None, deadline=None)
secrets = st.text("abcXYZ019+/=&%?é\"\\' -_", min_size=4, max_size=20).map(lambda s: f"k9Q{s}w7Z")


def spellings(secret):
    raw = secret.encode()
    yield from (secret, quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1])
    for shift in range(3):
        yield base64.b64encode(b"x" * shift + raw + b"yy").decode()[4:-8]
        yield base64.urlsafe_b64encode(b"x" * shift + raw + b"yy").decode()[4:-8]


@quick
@given(secrets, st.binary(max_size=5), st.binary(max_size=5))
def test_a_secret_is_removed_in_every_encoding(secret, before, after):
    scrubber = Scrubber()
    scrubber.add(secret)
    encoded = base64.b64encode(before + secret.encode() + after).decode()
    for text in (secret, quote(secret), quote_plus(secret), json.dumps(secret), encoded):
        clean = scrubber.scrub(f"saw {text} here")
        assert "<redacted>" in clean and clean.startswith("saw ") and clean.endswith(" here")


def test_a_short_secret_is_removed_only_where_it_stands_alone():
    scrubber = Scrubber()
    scrubber.add("42")
    assert scrubber.scrub("pin 42 of 1425") == "pin <redacted> of 1425"


@pytest.mark.parametrize(
    "line",
    [
        'login failed for {"password": "hunter2hunter2"}',
        "GET /x?api_key=hunter2hunter2&y=1",
        "Authorization: Bearer hunter2hunter2",
        "dialling postgres://app:hunter2hunter2@db/shop",
    ],
)
def test_a_log_line_that_labels_a_credential_loses_it(line):
    assert "hunter2" not in Scrubber().scrub_output(line)


def test_which_names_are_credentials():
    yes = ["Authorization", "X-API-Key", "apiKey", "access_token", "db_password", "Set-Cookie"]
    no = ["author", "max_tokens", "token_type", "key", "Idempotency-Key", "next_page_token", "id"]
    assert [name for name in yes + no if credential_shaped(name)] == yes


@pytest.mark.slow
@settings(quick, max_examples=4, suppress_health_check=list(HealthCheck))
@given(secret=secrets)
def test_no_planted_secret_is_written_or_shown(local, monkeypatch, secret):
    places = ("env", "header", "body", "query", "user", "state", "issued", "cookie")
    planted = {place: f"{secret}{index}{place}" for index, place in enumerate(places)}
    planted["cookie"] = quote(planted["cookie"], safe="")
    for name in ("env", "issued", "cookie"):
        monkeypatch.setenv(f"PLANTED_{name}", planted[name])
    login = {"name": "login", "path": "/login", "capture": {"held": "json.access_token"}}
    echo = {
        "name": "echo",
        "method": "POST",
        "path": f"/echo?api_key={quote(planted['query'], safe='')}&t={{held}}",
        "headers": {"X-Tenant": "${PLANTED_env}", "X-Api-Key": planted["header"]},
        "json": {"password": planted["body"], "note": "{db_secret}"},
        "expect_json": {"json.forms": "something else"},
    }
    config = local.config(
        env={"ISSUED": "${PLANTED_issued}", "COOKIE": "${PLANTED_cookie}"},
        base_url=f"http://ada:{quote(planted['user'], safe='')}@{local.api}",
        initial_state={"db_secret": planted["state"]},
        requests=[login, echo],
        replay_attempts=1,
    )
    events = []
    result = ComposeRunner(config, on_event=events.append).run()
    assert result.failure.action_name == "echo" and result.trace.logs["api"]
    for suffix in ("html", "md", "xml", "txt"):
        result.write_report(local.folder / ".ordeal" / f"report.{suffix}")
    with pytest.raises(ConfigError, match=r"literal credential.*\$\{NAME\}") as refusal:
        Replayer(result.trace_path)
    shown = [config, *config.requests, result, result.trace, *result.trace.actions, result.failure]
    shown += [result.to_dict(), result.replay.attempts, *events, refusal.value]
    files = [path for path in (local.folder / ".ordeal").rglob("*") if path.is_file()]
    text = "\n".join([*map(repr, shown), *(path.read_text() for path in files)])
    assert "${PLANTED_env}" in text
    for place, value in planted.items():
        for spelling in spellings(value):
            assert len(spelling) < 8 or spelling not in text, place
    assert "k9Q" not in text


def echoed(local, captured, **request):
    """Capture a value from the service, and send it back in `request`."""
    seen = []
    echo = {"name": "echo", "check": lambda response: seen.append(response.json()) or True}
    config = local.config(
        env={"ID": captured.replace("${", "$${")},
        requests=[CREATE, echo | request],
        faults=[],
        steps=2,
        replay_attempts=1,
    )
    return ComposeRunner(config).run(), seen


def test_a_captured_value_stays_one_path_segment(local):
    _, seen = echoed(local, "../a/b?c=d#e@f", path="/echo/{id}?q={id}")
    value = "..%2Fa%2Fb%3Fc%3Dd%23e%40f"
    assert seen[0]["path"] == f"/echo/{value}?q={value}"


def test_a_captured_value_expands_no_variable(local, monkeypatch):
    monkeypatch.setenv("PRIVATE", "do-not-send")
    create = CREATE | {"json": {"id": "$${PRIVATE}"}}
    seen = []
    echo = {
        "path": "/echo",
        "headers": {"X-Id": "{id}"},
        "check": lambda response: seen.append(response.json()) or True,
    }
    ComposeRunner(local.config(requests=[create, echo], faults=[], steps=2)).run().check()
    assert seen[0]["headers"]["X-Id"] == "${PRIVATE}"


@pytest.mark.parametrize(
    ("captured", "request_"),
    [
        ("..", {"path": "/echo/{id}/x"}),
        ("a\r\nX-Admin: 1", {"path": "/echo", "headers": {"X-Id": "{id}"}}),
        ("other.example", {"path": "/echo", "headers": {"Host": "{id}"}}),
    ],
)
def test_a_captured_value_that_would_reshape_a_request_is_not_sent(local, captured, request_):
    result, seen = echoed(local, captured, **request_)
    assert (result.failure.kind, seen) == ("capture_error", [])
