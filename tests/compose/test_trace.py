import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal import ConfigError, Failure, OrdealError, Trace
from ordeal.compose import Send

STORED = Path(__file__).parents[1] / "fixtures/formats/compose-trace-v1.json"
DIGEST = "ea29b8da9b46b473cea7f15a54735dcb1b60ee030d699537e9e4bfb2c7012726"

quick = settings(derandomize=True, database=None, deadline=None)


def test_the_first_format_still_opens_whole():
    trace = Trace.load(STORED)
    assert trace.digest() == DIGEST
    assert json.loads(trace.to_bytes()) == json.loads(STORED.read_bytes())
    assert (trace.requests, trace.faults, trace.replay.reproduced) == (2, 1, 3)
    assert [row["do"] for row in trace.rows()][:3] == ["start", "request", "inject"]


def test_the_second_format_still_opens_whole():
    path = STORED.with_name("compose-trace-v2.json")
    trace = Trace.load(path)
    assert trace.digest() == "485013a54dfc922c56e36e584ea1dadf50b15cc0c46b4a79d43f88d161b28fab"
    assert trace.finding_id == "fnd_compose_1f1fc8e507ab"
    assert json.loads(trace.to_bytes()) == json.loads(path.read_bytes())
    assert {"hold", "release", "check"} <= {row["do"] for row in trace.rows()}


def test_each_action_has_a_line_of_its_own():
    lines = Trace.load(STORED).to_bytes().splitlines()
    assert sum(line.lstrip().startswith(b'{"do":') for line in lines) == 5


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: json.dumps(json.loads(text), sort_keys=True, indent="\t"),
        lambda text: text.replace(".0,", ","),
    ],
)
def test_a_formatter_does_not_change_the_digest(reformat):
    assert Trace.from_bytes(reformat(STORED.read_text()).encode()).digest() == DIGEST


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("trace/v1", 'trace/v3", "novel": "1', "newer.*Upgrade"),
        ("ordeal.compose-trace/v1", "other", "not a trace"),
        ('"root": "."', '"root": "../x"', "leaves the workspace"),
        ('"order_id":1', '"order_id":4', "does not give it"),
        ('"do":"inject","fault":"kill"', '"do":"inject","fault":"pause"', "not a fault that"),
        ('"action_index": 4', '"action_index": 9', "no such action"),
        ('"status":404', '"status":"404"', r"actions\[4\].status"),
        ('"seed": 42', '"seed": ' + "[" * 5000 + "]" * 5000, "nested"),
        ("\n  ]\n}", "", "not valid JSON"),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_trace_is_refused_with_the_cause(old, new, message):
    assert old in STORED.read_text()
    with pytest.raises(ConfigError, match=f"x.json: .*{message}"):
        Trace.from_bytes(STORED.read_text().replace(old, new).encode(), source="x.json")


scalars = st.none() | st.booleans() | st.integers() | st.text() | st.floats(0.1, 0.9)


@quick
@given(st.lists(st.tuples(st.text(), st.dictionaries(st.text(), scalars, max_size=2)), max_size=4))
def test_any_text_survives_a_round_trip(records):
    stored = Trace.load(STORED)
    sends = (Send("place_order", path=path, captured=captured) for path, captured in records)
    trace = replace(stored, actions=(*stored.actions, *sends))
    again = Trace.from_bytes(trace.to_bytes())
    assert (again, again.digest()) == (trace, trace.digest())


@quick
@given(st.integers(0, STORED.stat().st_size), st.integers(0, 9), st.binary(max_size=4))
def test_only_our_errors_come_out_of_the_decoder(place, cut, noise):
    data = STORED.read_bytes()
    try:
        assert Trace.from_bytes(data[:place] + noise + data[place + cut :]).document().verdict
    except OrdealError as error:
        assert "the trace" in str(error)


def test_a_signature_frames_its_fields_and_leaves_out_the_detail():
    def signature(message, name, detail=""):
        return Failure("request_error", message, 1, name, detail).signature

    assert signature("a", "b") == hashlib.sha256(b'["request_error","a",1,"b"]').hexdigest()
    assert signature("a", "b", "seen") == signature("a", "b") != signature('a",1,"b', "")
