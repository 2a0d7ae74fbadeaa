import pytest

from ordeal import ConfigError
from ordeal.core.files import write_atomic
from ordeal.core.toml import MAX_CONFIG_BYTES, load_section


@pytest.mark.parametrize("text", ["[diff]\na = 1\n", "\ufeff[diff]\r\na = 1", "diff.a = 1"])
def test_ordinary_ways_of_saving_read_alike(tmp_path, text):
    assert load_section(write_atomic(tmp_path / "o.toml", text), "diff") == {"a": 1}


MISTAKES = {
    "line 2": "[diff]\na = yes",
    "Did you mean 'compose'": "[Compose]",
    "seed must stand under a table": "seed = 1",
    "there is no .diff. table": "[breaker]",
    "nested too deeply": "[diff]\na = " + "[" * 100_000,
    "nested more than 64": "[diff" + ".a" * 70 + "]",
    "not valid TOML": "[diff]\na = " + "9" * 5_000,
    "limit of 4 MiB": "#" * (MAX_CONFIG_BYTES + 1),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, message):
    with pytest.raises(ConfigError, match=rf"o\.toml: .*{message}"):
        load_section(write_atomic(tmp_path / "o.toml", MISTAKES[message]), "diff")
