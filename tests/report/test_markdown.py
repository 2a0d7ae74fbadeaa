"""Markdown is checked by what a GitHub-flavoured parser makes of it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ordeal.report.document import Code, Document, Items, Table, Text
from ordeal.report.markdown import render_markdown
from ordeal.report.visible import visible

from .samples import FINDING, HOSTILE, everywhere

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def parse(document):
    return PARSER.parse(render_markdown(document))


def shown(token):
    """Return the text that a reader sees, having checked that none of it became markup."""
    parts = [(part.type, part.content) for part in token.children]
    parts = [("text", "\n") if part == ("html_inline", "<br>") else part for part in parts]
    assert {kind for kind, _ in parts} <= {"text", "code_inline", "strong_open", "strong_close"}
    return "".join(text for _, text in parts)


def test_a_report_has_its_structure_and_leaves_out_what_is_for_pages():
    page = PARSER.render(render_markdown(FINDING))
    assert page.startswith(f"<h2>{FINDING.verdict}</h2>")
    assert '<ol start="9">' in page
    assert "<td><strong>FAIL</strong></td>" in page
    assert "1 more row not shown" in page
    assert page.count("<table>") == 1 and "Timeline" not in page


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_hostile_text_adds_no_structure(text):
    tokens = parse(everywhere(text))
    assert [token.type for token in tokens] == [token.type for token in parse(everywhere("x"))]
    assert visible(text) in [shown(token) for token in tokens if token.type == "inline"]


PIECES = [*"\\`*_[]()<>&|#~$!-+=.:@ \n1aé", "```", "http://", "&amp;", "---", "1. ", "    "]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip))
def test_any_text_reads_back_as_written(text):
    blocks = Text(text), Text(text, "bad"), Items((Text(text),)), Table(("h",), ((text,),))
    tokens = parse(Document("t", "v", "good", (*blocks, Code(text))))
    clean = text.strip()
    expected = ["v", "t", clean, clean, clean, "h", clean]
    assert [shown(token) for token in tokens if token.type == "inline"] == expected
    assert tokens[-1].content == text.rstrip("\n") + "\n"


def test_a_forge_finds_nothing_to_link_or_to_notify():
    text = "see http://a.test/x www.b.test @team #12 :smile: but read_order stays"
    assert (
        "see `http://a.test/x` `www.b.test` `@team` `#12` `:smile:` but read_order stays"
    ) in render_markdown(Document("t", "v", "good", (Text(text),)))
