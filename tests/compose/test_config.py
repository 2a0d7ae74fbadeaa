import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal import ComposeConfig, ConfigError, OrdealError, Request
from ordeal.compose.workload import selectors, templates

HEAD = '[compose]\nbase_url = "http://127.0.0.1:8080"\n'
CLEAN = (
    HEAD
    + """health_path = "/health"
[[compose.requests]]
name = "read"
method = "GET"
path = "/a"
expect_json = {"json.a.b" = 1, "json.day" = "2024-02-29"}
"""
)


def load(folder, text):
    (folder / "ordeal.toml").write_bytes(text.encode())
    return ComposeConfig.load(folder / "ordeal.toml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"GET"', '"get"'),
        CLEAN.replace(':8080"', ':8080/"'),
        CLEAN.replace('"/a"', '"a"').replace('"/health"', '"health"'),
        CLEAN.replace('"json.a.b"', "json.a.b").replace('"json.day"', "json.day"),
        CLEAN.replace('"2024-02-29"', "2024-02-29"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_config(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


REQUEST = "[[compose.requests]]\nname = 'r'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fautls = []", "compose.fautls is not a known key. Did you mean 'faults'"),
        ("services = ['a']\nfaults = ['kill', 'kil']", r"faults\[1\] is 'kil'.*mean 'kill'"),
        ("faults = ['kill']", "services lists nothing"),
        ("faults = ['link_hang']", "compose.links"),
        ("services = 'api'", "compose.services is 'api': expected list"),
        ("steps = 2.5", "compose.steps is 2.5"),
        ("request_timeout = nan", "compose.request_timeout is nan"),
        ("max_time = inf", "compose.max_time is inf"),
        ("shrink = 'false'", "compose.shrink is 'false'"),
        ("services = ['wrker']\n[compose.processes.worker]\ncommand = ['x']", "mean 'worker'"),
        ("[compose.processes.a]\ncommand = 'x y'", "compose.processes.a.command is 'x y'"),
        (REQUEST + "expect_stauts = 200", r"requests\[0\].expect_stauts.*'expect_status'"),
        (REQUEST + "expect_status = 2000", "expect_status is 2000"),
        (REQUEST + "method = 'GTE'", "request 'r': method is 'GTE'. Did you mean 'GET'"),
        (REQUEST + "expect_json = {state = 1}", "Did you mean 'json.state'"),
        (REQUEST + "expect_json = {json.a = nan}", "nan"),
        (
            REQUEST + "path = '/{idd}'\n" + "[[compose.requests]]\ncapture.id = 'json.id'",
            "mean 'id'",
        ),
        (REQUEST + "path = '/{id}'\ncapture.id = 'json.id'", "can never be sent"),
        (REQUEST + "path = '/${X'", r"does not begin \$\{NAME\}"),
        (REQUEST + "path = 'http://elsewhere/a'", "whole URL"),
        (REQUEST + "method = 'POST'\nwithin = 5", "would repeat a write"),
        (REQUEST + REQUEST, "2 named 'r'"),
        (REQUEST + "json = " + "[" * 100 + "]" * 100, "nested more than"),
    ],
)
def test_a_mistake_names_the_file_and_the_place(tmp_path, text, message):
    with pytest.raises(ConfigError, match=rf"ordeal\.toml: .*{message}"):
        load(tmp_path, HEAD + text)


def test_python_gets_the_same_config_and_the_same_checks(tmp_path):
    request = Request(name="read", path="/a", expect_json={"json.a.b": 1, "json.day": "2024-02-29"})
    built = ComposeConfig(
        base_url="http://127.0.0.1:8080", health_path="/health", requests=[request], root=tmp_path
    )
    assert built == load(tmp_path, CLEAN)
    with pytest.raises(ConfigError, match=r"compose\.seed is 'x'"):
        built.replace(seed="x")
    with pytest.raises(ConfigError, match="within is -1"):
        Request(within=-1)


def test_templates_keep_types_and_other_braces():
    values = {"n": 7, "flag": True}
    body = {"a": "{n}", "b": "n={n} {flag}", "c": "{{n}} $${n} { n } {}", "{n}": ["{flag}"]}
    assert templates.fill(body, lambda part: values[part.text]) == {
        "a": 7,
        "b": "n=7 true",
        "c": "{n} ${n} { n } {}",
        "7": [True],
    }


def test_selectors():
    body = {"a": [{"b": None}, 2], "x.y": 3, "0": 4}
    paths = ["json.a.0.b", "json.a[-1]", 'json["x.y"]', "json.0", "json.a.2", "json.a.b"]
    found = [selectors.pick(body, selectors.split(path)[1:]) for path in paths]
    assert found == [None, 2, 3, 4, selectors.MISSING, selectors.MISSING]
    assert selectors.same([1, {"a": 2.0}], [1.0, {"a": 2}])
    assert not selectors.same([{"a": 1}], [{"a": True}])


@settings(derandomize=True, database=None, max_examples=300)
@given(st.text("${}a.:-[]\"'json0\\é", max_size=16))
def test_only_our_errors_come_out_of_the_parsers(text):
    for field in ({"path": text}, {"capture": {"a": text}}, {"headers": {"Authorization": text}}):
        try:
            assert Request(**field).name
        except OrdealError as error:
            assert "request" in str(error)
