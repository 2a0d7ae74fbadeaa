import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal.report.document import Code, Document, Items, SideBySide, Table, Text
from ordeal.report.text import render_text
from ordeal.report.visible import visible, visible_line

from .samples import FINDING, HOSTILE, everywhere


def lines_of(*blocks, **options):
    return render_text(Document("title", "verdict", "good", blocks), **options).split("\n")[2:]


def test_a_whole_report():
    assert render_text(FINDING) == (
        """\
FAILED: read_order broke its promise after a restart of api

  Replay: attempted 3 / reproduced 3
  Trace:  traces/compose-42.json

What happened
   9. POST /orders: 201
  10. restart api
  11. GET /orders/1

Outcomes
    old                     | new
    {'total': 10, 'tax': 2} | {'total': 11, 'tax': 2}

Coverage
  operation   fault    status
  read_order  restart  FAIL
  list        kill     NOT EXERCISED
  ... 1 more row not shown

State outlives a reset, so the trace was not shrunk.

Next
    ordeal replay traces/compose-42.json"""
    )


def test_colour_changes_nothing_else():
    coloured = render_text(FINDING, colour=True)
    assert coloured.startswith("\x1b[1;31mFAILED")
    assert re.sub("\x1b\\[[0-9;]*m", "", coloured) == render_text(FINDING)


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_hostile_text_cannot_steer_a_terminal(text):
    report = render_text(everywhere(text), width=60)
    assert all(line.isprintable() for line in report.split("\n"))
    assert report.split("\n")[0] == visible_line(text)


def test_hidden_characters_are_spelt_out_and_ordinary_ones_kept():
    assert visible("a\x1b[2J\u202e\ud800\r") == r"a\x1b[2J\u202e\ud800\r"
    assert visible("café 日本 👩\u200d💻\r\n\tnext") == "café 日本 👩\u200d💻\n\tnext"


def test_every_control_and_reordering_character_is_covered():
    reordering = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    for character in map(chr, range(0x10000)):
        kind = unicodedata.category(character)
        if kind in ("Cc", "Cs", "Zl", "Zp") or unicodedata.bidirectional(character) in reordering:
            assert visible_line(character).isascii() and visible_line(character).isprintable()


def test_a_quoted_line_cannot_pose_as_a_verdict():
    assert lines_of(Text("it said\nPASSED")) == ["it said", "  PASSED"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("abc-/", min_size=1, max_size=15), min_size=1), st.integers(30, 100))
def test_wrapping_fits_the_width_and_splits_no_word(words, width):
    lines = lines_of(Items((Text(" ".join(words)),)), width=width)
    assert max(map(len, lines)) <= width
    assert " ".join(lines).split() == ["-", *words]


def test_a_pair_too_wide_for_the_terminal_is_stacked():
    pair = SideBySide(Code("a" * 30, "old"), Code("b" * 30, "new"))
    assert lines_of(pair, width=50) == ["old", "    " + "a" * 30, "new", "    " + "b" * 30]


def test_columns_line_up_under_wide_characters():
    table = Table(("name", "n"), (("日本語", "1"), ("e\u0301", "2")))
    assert lines_of(table) == ["  name    n", "  日本語  1", "  e\u0301       2"]


def test_a_long_story_keeps_its_end_and_counts_what_is_cut():
    lines = lines_of(Items((*[Text("fine")] * 99_999, Text("broke")), numbered=True))
    assert len(lines) == 1_001
    assert "... 99,000 more items not shown" in lines
    assert lines[-1] == "  100000. broke"


def test_long_logs_and_values_keep_both_ends():
    lines = lines_of(Code("first\n" + "noise\n" * 50_000 + "<" + "x" * 10**6 + ">"))
    assert (lines[0], lines[-1][:5], lines[-1][-1]) == ("    first", "    <", ">")
    assert "    [... 49,002 more lines not shown]" in lines
    assert "990,002 more characters not shown" in lines[-1]
