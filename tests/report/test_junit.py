from xml.etree import ElementTree

import pytest

from ordeal.report.document import Case, Document
from ordeal.report.junit import render_junit
from ordeal.report.visible import visible

from .samples import FINDING, HOSTILE, everywhere


def suite_of(document):
    return ElementTree.fromstring(render_junit(document).encode()).find("testsuite")


def test_cases_are_counted_and_described():
    suite = suite_of(FINDING)
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped", "time")]
    assert counts == ["3", "1", "0", "1", "2.500"]
    assert suite.find("testcase/failure").get("message") == "state stayed queued"
    assert suite.findtext("system-out").startswith(FINDING.verdict)


@pytest.mark.parametrize("cases", [(), (Case("a", "passed"), Case("b", "skipped"))])
@pytest.mark.parametrize(
    ("tone", "failures", "errors"), [("good", "0", "0"), ("bad", "1", "0"), ("warn", "0", "1")]
)
def test_the_suite_is_green_only_if_the_verdict_is(cases, tone, failures, errors):
    suite = suite_of(Document("t", "v", tone, cases=cases))
    assert (suite.get("failures"), suite.get("errors")) == (failures, errors)
    assert int(suite.get("tests")) == len(suite.findall("testcase")) > 0


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_hostile_text_stays_text(text):
    failure = suite_of(everywhere(text)).find("testcase/failure")
    assert failure.get("message") == failure.text == visible(text)


def test_the_root_has_only_what_the_strict_schemas_allow():
    root = ElementTree.fromstring(render_junit(FINDING).encode())
    assert root.attrib.keys() == {"name", "tests", "failures", "errors", "time"}
