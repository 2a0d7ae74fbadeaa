"""Pages, in a real browser."""

import re
from itertools import combinations

import pytest

from ordeal.report.document import (
    Code,
    Document,
    Folded,
    Lane,
    SideBySide,
    Span,
    Table,
    Text,
    Timeline,
)
from ordeal.report.html import render_fragment, render_page
from ordeal.report.visible import visible, visible_line

from .samples import FINDING, HOSTILE, PASS, RACE, everywhere

TAGS = "[...new Set([...document.querySelectorAll('*')].map(e => e.localName))].sort()"
COLOURS = """element => {
    let under = element;
    while (getComputedStyle(under).backgroundColor == 'rgba(0, 0, 0, 0)')
        under = under.parentElement;
    return [getComputedStyle(element).color, getComputedStyle(under).backgroundColor];
}"""


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_a_page_opens_from_a_file_and_fetches_nothing(page, tmp_path):
    file = tmp_path / "report.html"
    file.write_text(render_page(FINDING), encoding="utf-8")
    fetched, complaints = [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(file.as_uri())
    assert (fetched, complaints) == ([file.as_uri()], [])
    assert page.inner_text("h1") == FINDING.verdict
    assert page.locator("mark").all_inner_texts() == ["10", "11"]
    assert page.locator(".o-grid td.o-status").count() == 5
    old, new = (figure.bounding_box() for figure in page.locator(".o-pair figure").all())
    assert old["y"] == new["y"] and old["x"] + old["width"] <= new["x"]


def test_a_window_shades_every_lane_over_its_own_time_at_any_zoom(page):
    page.set_content(render_page(FINDING))
    widths = []
    for zoom in ("1", "4"):
        page.check(f"[name=zoom][value='{zoom}']")
        shade = page.locator(".o-shades i").first.bounding_box()
        kill = page.locator(".o-lane [title^='kill']").bounding_box()
        tick = page.locator(f".o-ticks-{zoom}").get_by_text("2 s", exact=True).bounding_box()
        assert shade["x"] == pytest.approx(kill["x"], abs=1) == tick["x"]
        assert shade["width"] == pytest.approx(kill["width"], abs=1)
        for lane in (lane.bounding_box() for lane in page.locator(".o-lane").all()):
            assert shade["y"] <= lane["y"] <= shade["y"] + shade["height"] - lane["height"]
        widths.append(kill["width"])
    assert widths[1] >= 4 * widths[0]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_colour_schemes_are_legible(page, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_content(render_page(FINDING))
    assert (luminance(page.locator("body").evaluate(COLOURS)[1]) > 0.5) == (scheme == "light")
    texts = "h1, p, dt, li, mark, .o-status, .o-lane .o-span span"
    for colours in page.locator(texts).evaluate_all(f"all => all.map({COLOURS})"):
        dark, light = sorted(map(luminance, colours))
        assert (light + 0.05) / (dark + 0.05) >= 4.5, colours


def test_nothing_pushes_a_phone_sideways(page):
    page.set_viewport_size({"width": 340, "height": 700})
    for document in (FINDING, everywhere("x" * 500)):
        page.set_content(render_page(document))
        assert page.evaluate("document.documentElement.scrollWidth") == 340


@pytest.mark.parametrize("render", [render_page, render_fragment])
def test_hostile_text_stays_text(page, render):
    page.set_content(render(everywhere("x")))
    tags = page.evaluate(TAGS)
    for text in HOSTILE:
        page.set_content(render(everywhere(text)))
        assert page.evaluate(TAGS) == tags
        assert page.evaluate("window.hit") is None
        assert page.text_content("h1") == visible_line(text)
        for place in ("li", "dd", "td", "pre"):
            assert page.locator(place).first.text_content() == visible(text)
        assert page.get_attribute(".o-lane .o-span", "title").startswith(visible_line(text))


def test_fragments_leave_their_host_and_each_other_alone(page):
    host = "<h1>h</h1><p class='o-bad'>p</p><table><tr><td>c</td></tr></table><pre>x</pre>"
    styles = """[document.body, ...document.querySelectorAll('#host *')].map(element => {
        const {color, background, font, margin, padding, border} = getComputedStyle(element);
        return [color, background, font, margin, padding, border];
    })"""
    page.set_content(f"<div id=host>{host}</div>")
    before = page.evaluate(styles)
    page.set_content(f"<div id=host>{host}</div>" + render_fragment(FINDING) * 2)
    assert page.evaluate(styles) == before
    assert page.locator("[id], script").count() == 1
    page.locator("[name=zoom][value='4']").first.check()
    zoomed, other = (plot.bounding_box()["width"] for plot in page.locator(".o-plot").all())
    assert zoomed == pytest.approx(4 * other)


@pytest.mark.slow
def test_a_million_actions_make_a_small_page_that_still_shows_the_failure(page):
    spans = [Span(n / 100, n / 100 + 0.005, "read", "good") for n in range(1_000_000)]
    spans[750_000] = Span(7_500, 7_500.001, "the one that broke", "bad")
    blocks = Timeline((Lane("api", tuple(spans)),)), Table(("a", "b"), (("x", PASS),) * 1_000_000)
    html = render_page(Document("t", "v", "bad", blocks))
    assert len(html) < 1_000_000
    page.set_content(html)
    assert "1,000,000 spans" in page.inner_text(".o-tools")
    assert page.inner_text(".o-note") == "... 995,000 more rows not shown"
    assert page.inner_text(".o-callout") == "the one that broke"
    page.locator(".o-span.o-bad").hover(timeout=60_000)  # This fails if anything covers it.


@pytest.mark.parametrize(
    "spans",
    [
        (),
        (Span(0, 0, "point"),),
        (Span(5, 2, "backwards"), Span(-3, 1e-9, "early")),
        (Span(0, float("inf"), "endless"), Span(float("nan"), 1, "unknown"), Span(0, 1e300, "far")),
    ],
)
def test_odd_times_give_sound_positions(spans):
    html = render_page(Document("t", "v", "good", (Timeline((Lane("a", spans),), spans),)))
    positions = re.findall(r'style="left:(.*?)%;width:(.*?)%"', html)
    assert bool(positions) == bool(spans)
    assert all(0 <= float(a) <= float(a) + float(b) <= 100.001 for a, b in positions)


def test_one_changed_item_among_thousands_is_the_one_marked():
    numbers = list(range(1_500))
    pair = SideBySide(Code(str(numbers)), Code(str([*numbers[:700], "x", *numbers[701:]])))
    html = render_page(Document("t", "v", "bad", (pair, Text("end"))))
    assert re.findall("<mark>(.*?)</mark>", html) == ["700", "&#x27;x&#x27;"]


@pytest.mark.parametrize("width", [390, 1200])
def test_zoom_goes_to_the_failure_and_then_lets_the_reader_scroll(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    page.set_content(render_page(FINDING))
    plot = page.locator(".o-scroll")
    for zoom in ("4", "16", "1", "16", "4"):
        page.check(f"[name=zoom][value='{zoom}']")
        page.wait_for_function("() => document.getAnimations().length == 0")
        assert width / 4 < page.locator(".o-span.o-bad").bounding_box()["x"] < width
        assert plot.evaluate("plot => { plot.scrollLeft = 0; return plot.scrollLeft }") == 0


def test_calls_that_overlap_do_not_cover_each_other(page):
    page.set_content(render_page(Document("t", "v", "bad", (RACE,))))
    boxes = [span.bounding_box() for span in page.locator(".o-span").all()]
    assert len(boxes) == 6  # The first request is out of view.
    for one, other in combinations(boxes, 2):
        assert any(
            a[start] + a[size] <= b[start]
            for a, b in ((one, other), (other, one))
            for start, size in (("x", "width"), ("y", "height"))
        )


def test_a_fold_opens_on_a_click(page):
    page.set_content(render_page(Document("t", "v", "bad", (Folded("more", (Text("inside"),)),))))
    assert not page.get_by_text("inside").is_visible()
    page.click("summary")
    assert page.get_by_text("inside").is_visible()


def test_nothing_is_cut_off_on_a_phone(page):
    """A label inside a mark may be, and so the list under the plot has them all in full."""
    page.set_viewport_size({"width": 390, "height": 800})
    cut = """() => [...document.querySelectorAll('main *:not(.o-track, .o-track *, thead *)')]
        .filter(part => part.clientWidth > 1 && part.scrollWidth > part.clientWidth + 1)
        .map(part => part.className || part.localName)"""
    for document in (
        FINDING,
        everywhere("long " * 30 + "x" * 80),
        Document("t", "v", "bad", (RACE,)),
    ):
        page.set_content(render_page(document).replace("<details", "<details open"))
        assert page.evaluate(cut) == []
    assert "A: UPDATE vouchers, held" in page.inner_text(".o-listing")
