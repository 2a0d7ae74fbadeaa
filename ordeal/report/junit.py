"""A document as JUnit XML, which CI systems show as test results."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .document import Case, Document
from .limits import PAGE, clip, clip_lines
from .text import render_text
from .visible import visible, visible_line

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def render_junit(document: Document) -> str:
    """Return one suite. It is never green unless the document is."""
    report = render_text(document)
    cases = _cases(document, report)
    counts = Counter(case.outcome for case in cases)
    totals = {
        "name": visible_line(clip(document.title)),
        "tests": str(len(cases)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
    root = Element("testsuites", totals)
    del root.attrib["skipped"]  # The strict schemas allow it only on a suite.
    suite = SubElement(root, "testsuite", totals)
    for case in cases:
        name, time = visible_line(clip(case.name)), f"{case.seconds:.3f}"
        element = SubElement(suite, "testcase", classname=totals["name"], name=name, time=time)
        if case.outcome != "passed":
            message = visible(clip(case.message))
            problem = SubElement(element, _ELEMENTS[case.outcome], message=message)
            problem.text = visible(clip_lines(case.detail, PAGE.lines))
    SubElement(suite, "system-out").text = report
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _cases(document: Document, report: str) -> tuple[Case, ...]:
    if document.tone == "good":
        return document.cases or (Case("verdict", "passed"),)
    if any(case.outcome in ("failed", "error") for case in document.cases):
        return document.cases
    # CI sees only the cases, so a verdict that none of them carries becomes one.
    found = document.tone == "bad"
    verdict = Case("verdict", "failed" if found else "error", document.verdict, report)
    return verdict, *document.cases
