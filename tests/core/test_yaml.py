import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal import ConfigError
from ordeal.core.yaml import Scalar, load_yaml, located, numbers_as_text, read_yaml


def test_scalars_are_those_of_version_1_2():
    text = "[no, on, =, 0000-00-00, 2024-01-01T10:00:00, 1_000, 22:22, '1', !!str 2, !reset x]"
    assert all(isinstance(value, str) for value in load_yaml(text, "f")[0])
    assert load_yaml("[010, 0o10, 0x10, -1.5e3, .inf, True, ~]", "f") == [
        [10, 8, 16, -1500.0, float("inf"), True, None]
    ]


def test_numbers_can_stay_as_they_were_written():
    [values] = load_yaml("{200: 0x5F, b: 1.10, c: false, d: }", "f", scalars=numbers_as_text)
    assert values == {"200": "0x5F", "b": "1.10", "c": False, "d": None}


def test_each_document_is_read_and_a_value_can_keep_its_line():
    assert load_yaml("a: 1\n---\n\nb: '2'", "f", scalars=located) == [
        {"a": Scalar("1", True, 1)},
        {"b": Scalar("2", False, 4)},
    ]
    assert load_yaml("# Nothing.", "f") == []


def test_a_mapping_wins_over_what_it_merges_and_the_first_base_over_the_next():
    [data] = load_yaml("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}", "f")
    assert data["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "f").write_bytes("a:\r\n  - é\r\n".encode(encoding))
    assert read_yaml(tmp_path / "f") == [{"a": ["é"]}]


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
MISTAKES = {
    "line 2: not valid YAML: .*not tabs": "a:\n\tb: 1",
    "line 2: not valid YAML: .*Save the file as UTF-8": b"a: 1\n# caf\xe9 au lait\n",
    "line 2: a is given twice": "a: 1\na: 2",
    r"line 1: \*a names no anchor": "&a [*a]",
    "line 1: a key must be plain text": "a: {{ b }}",
    "line 1: << can merge only a mapping": "<<: 1",
    "line 1: .*nest": "[" * 100_000,
    r"line \d\d: nested more than 64": TOWER,
    r"line \d+: expands to more than": LAUGHS,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_with_its_line(message):
    with pytest.raises(ConfigError, match=f"^f: {message}"):
        load_yaml(MISTAKES[message], "f", unique_keys=True)


WORDS = st.text("ab01 :#-'\"\\\n", max_size=5)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None)
@given(DATA)
def test_json_is_yaml(data):
    assert load_yaml(json.dumps(data), "f") == [data]
