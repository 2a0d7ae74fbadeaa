"""Marked lines of a diff, in each format."""

from ordeal.report.document import Diff, DiffLine, Document, Text
from ordeal.report.formats import render

LINES = (
    DiffLine(" ", 9, "def f(x):"),
    DiffLine("-", 10, "\treturn '```'", Text("exercised", "good")),
    DiffLine("+", 10, "\treturn '<b>\x1b'", Text("gap", "warn")),
)
DOCUMENT = Document("m", "Inconclusive", "warn", (Diff("m.py", LINES),))


def test_the_marks_stand_in_one_column():
    assert render(DOCUMENT, "text").splitlines()[3:] == [
        "     9           | def f(x):",
        "  - 10 exercised |     return '```'",
        r"  + 10 gap       |     return '<b>\x1b'",
    ]


def test_source_stays_text():
    assert "````diff\n   9 " in render(DOCUMENT, "markdown")
    assert "<b>" not in render(DOCUMENT, "html")
