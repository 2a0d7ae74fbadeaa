import json

import pytest

from ordeal.net.http import MAX_JSON_DEPTH, Headers, Response


def nested(depth):
    return b"[" * depth + b"]" * depth


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (b'\xef\xbb\xbf{"a": 1}\r\n', {"a": 1}),
        (b"[%d]" % 10**400, [10**400]),
        (b'"\\ud800"', "\ud800"),
        (b'"NaN ' + b"[" * 999 + b'"', "NaN " + "[" * 999),
        (b"null", None),
        (nested(MAX_JSON_DEPTH), json.loads(nested(MAX_JSON_DEPTH))),
    ],
    ids=["bom", "big int", "surrogate", "brackets in text", "null", "deepest"],
)
def test_odd_but_valid_json_is_read(body, value):
    assert Response(200, body=body).json() == value


REFUSED = {
    "holds NaN": b'{"a": NaN}',
    "holds -Infinity": b"[-Infinity]",
    "number too large": b"1e999",
    "too large to read": b"9" * 100_000,
    "not UTF-8": '"café"'.encode("latin-1"),
    "is not UTF-8": "{}".encode("utf-16"),
    "empty": b"",
    r"not JSON \(line 1, column 1\)": b"<html>hunter2",
    "not JSON": b"{} {}",
    "nested more than 200": nested(MAX_JSON_DEPTH + 1),
    "200 levels deep": nested(100_000),
    "levels deep": b'{"a":' * 100_000,
}


@pytest.mark.parametrize("reason", REFUSED)
def test_other_bodies_are_refused_with_a_reason(reason):
    with pytest.raises(ValueError, match=reason) as caught:
        Response(200, body=REFUSED[reason]).json()
    assert caught.value.__context__ is None


def test_a_truncated_body_is_not_json_even_if_it_parses():
    with pytest.raises(ValueError, match="longer than 16 MiB"):
        Response(200, body=b"123", truncated=True).json()


def test_text_never_fails():
    assert Response(200, body=b"caf\xe9").text == "caf\ufffd"


def test_reprs_hold_no_values():
    response = Response(200, Headers([("Set-Cookie", "hunter2")]), b"hunter2")
    assert "hunter2" not in repr(response) + repr(response.headers)
