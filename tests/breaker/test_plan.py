import json
import shutil

import pytest

from ordeal import BreakerConfig, ConfigError, Outage, Traffic
from ordeal.breaker import BreakerPlan

from .cases import ERRORS_503, EVERY, FIXTURES, TIMEOUTS, model


@pytest.fixture
def load(tmp_path):
    folder = tmp_path / "mon café"
    folder.mkdir()

    def load(text):
        (folder / "ordeal.toml").write_bytes(text.encode())
        return BreakerPlan.load(folder / "ordeal.toml")

    load.folder = folder
    return load


def test_an_empty_table_is_the_example(load):
    assert load("[breaker]") == BreakerPlan()


@pytest.mark.parametrize(
    "text",
    [
        '[breaker]\nrecords = "all"\nwait_open = 4\nslow_call_threshold = "off"',
        '\ufeff[breaker]\r\nrecords = ["Timeout", "refused", "HTTP-5xx"]\r\nwait_open = 4.0\r\n',
        '[breaker.config]\nrecords = ["all"]\nwait_open = 4\n[breaker.drill]\nkind = "http_503"',
        'breaker.records = "all"\nbreaker.wait_open = 4\nbreaker.incident = ["timeout"]',
    ],
)
def test_ways_of_writing_a_plan(load, text):
    assert load(text) == BreakerPlan(model(records=EVERY, wait_open=4), [ERRORS_503], [TIMEOUTS])


def test_outages_share_their_times(load):
    plan = load(
        "[breaker]\ndrill = ['http_503', 'refused']\noutage = {start = 40, end = 50}\n"
        "[[breaker.incident]]\nkind = 'slow'\nlatency = 2\nend = 45"
    )
    assert plan.drills == (Outage("http_503", 40, 50), Outage("refused", 40, 50))
    assert plan.incidents == (Outage("slow", 40, 45, 2),)


def test_files_are_found_beside_the_plan(load):
    shutil.copy(FIXTURES / "application.yml", load.folder)
    (load.folder / "calls.txt").write_bytes(b"\xef\xbb\xbf# seconds\r\n2\r\n\r\n0.5 # first\r\n")
    plan = load(
        "[breaker]\nwait_open = 9\ntraffic.arrivals = 'calls.txt'\n"
        "[breaker.spring]\nfile = 'application.yml'\ninstance = 'search'\n"
        "[breaker.spring.exceptions]\nfeign.FeignException.FeignServerException = ['timeout']"
    )
    config = plan.model.config
    assert (config.window_size, config.wait_open, config.records) == (20, 9, ("timeout",))
    assert not config.probe_at_boundary
    assert plan.model.traffic == Traffic(arrivals=[0.5, 2])
    (load.folder / "calls.txt").write_text("1\n2,5\n")
    with pytest.raises(ConfigError, match=r"calls\.txt: line 2 is '2,5'"):
        load("breaker.traffic.arrivals = 'calls.txt'")


def test_pybreaker_arguments(load):
    assert load("[breaker.pybreaker]\nfail_max = 3").model.config == BreakerConfig.pybreaker(
        fail_max=3
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("window_size = 0", "breaker.window_size is 0"),
        ("wait_open = nan", "breaker.wait_open is nan"),
        ("wait_open = '5s'", "breaker.wait_open is '5s'"),
        ("wait_open = 00:00:05", "breaker.wait_open is"),
        ("wait_opn = 5", "Did you mean 'wait_open'"),
        ("interval = 1", "belongs under [breaker.traffic]"),
        ("traffic.wait_open = 1", "belongs under [breaker],"),
        ("traffic.interval = -1", "breaker.traffic.interval is -1"),
        ("traffic = 5", "breaker.traffic is 5"),
        ("traffic = {interval = 1, arrivals = [1]}", "both interval and arrivals"),
        ("incident = {start = 20, end = 15}", "breaker.incident.end is 15"),
        ("outage = {start = 20, end = 15}", "breaker.outage.end is 15"),
        ("drill = ['timeout', '503']", "breaker.drill[1].kind is '503'"),
        ("drill = []", "breaker.drill is []"),
        ("assertions = 'trip'", "Did you mean 'trips'"),
        ("wait_open = 1\nconfig.wait_open = 2", "under both"),
        ("spring = 'absent.yml'", "absent.yml: cannot be read"),
        ("spring = {file = 3}", "breaker.spring.file is 3"),
        ("pybreaker.fail_max = 0", "breaker.pybreaker.fail_max is 0"),
        ("live.url = 'http://127.0.0.1'", "breaker.live.listen is required"),
        ("live = {url = 'ftp://a', listen = 'a:1', upstream = 'a:2'}", "breaker.live.url must"),
        ("live = {url = 'http://a', listen = 1, upstream = 'a:2'}", "breaker.live.listen is 1"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_value(load, line, words):
    with pytest.raises(ConfigError, match=r"ordeal\.toml: ") as refusal:
        load(f"[breaker]\n{line}")
    assert words in str(refusal.value)


def test_the_example_exits_1_and_writes_the_interactive_page(cli, tmp_path):
    done = cli("breaker", "--example", "--search", "--json", "--html", "gate.html", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"]) == (1, "false_confidence")
    assert (result["drill"]["tripped_at"], result["drill"]["closed_at"]) == (12.1, 36.1)
    assert result["search"]["fixes"][0]["changes"]["wait_open"] == 4
    assert "Next event" in (tmp_path / "gate.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "flags", "code", "words"),
    [
        ("records = 'all'", [], 0, "The verdict is fragile"),
        ("drill = 'timeout'", [], 1, "the gate fails"),
        ("window_size = 0", [], 2, "window_size"),
        ("", ["--live"], 2, "[breaker.live]"),
    ],
)
def test_exit_codes(cli, tmp_path, line, flags, code, words):
    (tmp_path / "ordeal.toml").write_text(f"[breaker]\n{line}")
    done = cli("breaker", *flags, cwd=tmp_path)
    assert done.returncode == code
    assert words in " ".join((done.stdout + done.stderr).split())
    assert "Traceback" not in done.stderr
