"""`ordeal report`, on files that the engines really wrote."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ordeal

TRACE = Path(__file__).parents[1] / "fixtures/formats/compose-trace-v1.json"
MARKUP = "<img src=x onerror='window.hit = 1'>"


def polite(count: int) -> str:
    return "fine"


def rude(count: int) -> str:
    raise ValueError(f"\x1b[2J{MARKUP}")


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    return ordeal.diff(polite, rude).artifacts[0].save(tmp_path_factory.mktemp("cards") / "c.json")


@pytest.fixture(params=["trace", "card"])
def saved(request):
    return TRACE if request.param == "trace" else request.getfixturevalue("card")


def test_a_finding_is_shown_in_every_format_with_exit_0(cli, saved, tmp_path):
    options = "--html", "r.html", "--markdown", "r.md", "--junit", "r.xml"
    done = cli("report", saved, *options, cwd=tmp_path)
    assert done.returncode == 0
    assert done.stdout == ordeal.load_report(saved).summary() + "\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.html", "r.md", "r.xml"]
    assert int(ElementTree.parse(tmp_path / "r.xml").getroot().get("failures")) >= 1
    for text in (done.stdout, *(path.read_text("utf-8") for path in tmp_path.iterdir())):
        assert "\x1b" not in text


def test_the_recorded_outcome_is_kept_for_programs(cli, saved):
    assert json.loads(cli("report", saved, "--json").stdout)["status"] == "failed"
    with pytest.raises(AssertionError):
        ordeal.load_report(saved).check()


def test_a_file_that_an_editor_saved_again_reads_the_same(saved, tmp_path):
    text = json.dumps(json.loads(saved.read_bytes()), indent=4, sort_keys=True)
    copy = tmp_path / "saved é.txt"
    copy.write_text(text, "utf-8-sig", newline="\r\n")
    again, first = (ordeal.load_report(path).document() for path in (copy, saved))
    assert (again.verdict, again.tone) == (first.verdict, first.tone)


MISTAKES = {
    "not JSON": b"seed = 1\n",
    "truncated": TRACE.read_bytes()[:300],
    'no "schema"': b"[1]",
    "its schema is 'other/v1'": b'{"schema": "other/v1"}',
    "newer": b'{"schema": "ordeal.compose-trace/v9"}',
    "nested too deeply": b'{"a": ' + b"[" * 100_000,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_any_other_file_is_refused_by_name(tmp_path, message):
    (tmp_path / "f.json").write_bytes(MISTAKES[message])
    with pytest.raises(ordeal.ConfigError, match=rf"f\.json: .*{message}"):
        ordeal.load_report(tmp_path / "f.json")


def test_the_page_of_a_trace_shows_the_fault_and_the_failure(page, tmp_path):
    trace = ordeal.Trace.load(TRACE)
    page.goto(ordeal.load_report(TRACE).write_report(tmp_path / "r.html").as_uri())
    assert set(trace.config.services) <= set(page.locator(".o-lane .o-name").all_inner_texts())
    assert page.locator(".o-shades i").count() == trace.faults > 0
    assert trace.failure.action_name in page.get_attribute(".o-lane .o-span.o-bad", "title")
    assert "NOT EXERCISED" not in page.content()  # A shrunk trace was never meant to cover.


def test_the_page_of_a_card_sets_the_outcomes_side_by_side(page, card, tmp_path):
    page.goto(ordeal.load_report(card).write_report(tmp_path / "r.html").as_uri())
    old, new = page.locator(".o-pair").first.locator("pre").all_inner_texts()
    assert "fine" in old and "<img src=x" in new
    assert page.locator("img").count() == 0
