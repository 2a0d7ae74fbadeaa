import json
from dataclasses import dataclass

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal import ConfigError
from ordeal.core.formats import (
    Format,
    NewerFormat,
    Version,
    WrongFormat,
    canonical_struct,
    load_json,
    schema_of,
)


class First(msgspec.Struct, forbid_unknown_fields=True):
    schema: str
    name: str


class Second(msgspec.Struct, forbid_unknown_fields=True):
    schema: str
    names: list[str]


def notes(versions, bulk):
    canonical = canonical_struct if bulk else None
    known = (
        Version(First, lambda old: Second("notes/v2", [old.name]), canonical),
        Version(Second, None, canonical),
    )
    return Format("notes", "note", known[:versions], max_bytes=10_000, bulk=bulk)


OLD = b'{"schema": "notes/v1", "name": "a"}'
both = pytest.mark.parametrize("bulk", [False, True])


@both
def test_a_new_version_changes_no_stored_digest(bulk):
    before, after = notes(1, bulk).decode(OLD, "f"), notes(2, bulk).decode(OLD, "f")
    assert (after.value, after.version) == (Second("notes/v2", ["a"]), 1)
    assert after.stored == before.value
    assert after.digest == before.digest
    assert after.digest != notes(2, bulk).decode(OLD.replace(b'"a"', b'"b"'), "f").digest


@both
def test_layout_does_not_change_the_digest(bulk):
    saved = b'\xef\xbb\xbf{\r\n\t"name": "\\u0061",\r\n\t"schema": "notes/v1"\r\n}\r\n'
    assert notes(2, bulk).decode(saved, "f").digest == notes(2, bulk).decode(OLD, "f").digest


@both
@pytest.mark.parametrize(
    ("data", "kind", "message"),
    [
        (OLD.replace(b"v1", b"v3"), NewerFormat, "notes/v3, is newer than notes/v2. Upgrade"),
        (OLD.replace(b"v1", b"v0"), WrongFormat, "not a note: its schema is 'notes/v0'"),
        (b"[]", WrongFormat, 'it has no "schema"'),
        (OLD[:-1], ConfigError, "not valid JSON"),
        (b"", ConfigError, "not JSON"),
        (OLD.replace(b"name", b"nme"), ConfigError, "nme"),
        (OLD[:-1] + b', "schema": "notes/v2"}', ConfigError, "stands twice"),
        (OLD.replace(b' "name', b'\n<<<<<<< HEAD\n"name'), ConfigError, "merge conflict"),
        (b"[" * 4_000 + b"]" * 4_000, ConfigError, "nested|it has no"),
        (OLD + b" " * 10_000, ConfigError, "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(bulk, data, kind, message):
    with pytest.raises(kind, match=f"^f: .*({message})"):
        notes(2, bulk).decode(data, "f")


def test_a_closed_format_refuses_keys_that_its_dataclasses_lack():
    @dataclass
    class Row:
        size: int = 0

    @dataclass
    class Sheet:
        schema: str
        rows: list[Row]

    data = b'{"schema": "sheet/v1", "rows": [{}, {"sise": 1}]}'
    assert Format("sheet", "sheet", (Version(Sheet),)).decode(data, "f").value.rows[1] == Row()
    with pytest.raises(ConfigError, match=r"rows\[1\].sise is not a known key. Did you mean 'size"):
        Format("sheet", "sheet", (Version(Sheet),), closed=True).decode(data, "f")


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999"])
def test_only_finite_numbers_are_json(number):
    with pytest.raises(ConfigError, match="is not a JSON number"):
        load_json(f"[{number}]", "f")


def test_the_schema_is_found_in_whatever_the_loader_takes():
    assert schema_of(b'{"a": "\\ud800", "schema": "x/v1"}', "f") == "x/v1"
    assert schema_of(OLD.decode().encode("utf-16"), "f") == "notes/v1"


@both
@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.integers(0, len(OLD)), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_file_is_read_rightly_or_refused(bulk, at, cut, put):
    data = OLD[:at] + put + OLD[at + cut :]
    try:
        loaded = notes(2, bulk).decode(data, "f")
    except ConfigError:
        return
    assert loaded.value.names == [json.loads(data)["name"]]
