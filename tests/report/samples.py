"""Documents that hold every kind of block."""

from ordeal.report.document import (
    Case,
    Code,
    Document,
    Facts,
    Folded,
    Heading,
    Items,
    Lane,
    PageOnly,
    SideBySide,
    Span,
    Table,
    Text,
    Timeline,
)

PASS, FAIL, GAP = Text("PASS", "good"), Text("FAIL", "bad"), Text("NOT EXERCISED", "warn")

TIMELINE = Timeline(
    lanes=(
        Lane(
            "requests",
            (
                *(Span(n / 5, n / 5 + 0.03, f"create_order {n}", "good") for n in range(10)),
                Span(2.4, 2.5, "read_order, in the fault window"),
                Span(6.0, 8.0, "read_order: state stayed queued", "bad"),
            ),
        ),
        Lane("api", (Span(4.2, 5.1, "restart", "warn"), Span(5.5, 5.5, "ready", "good"))),
        Lane("worker", (Span(2.0, 3.0, "kill", "warn"),)),
    ),
    windows=(Span(2.0, 3.0, "kill worker", "warn"), Span(4.2, 5.1, "restart api", "warn")),
)

FINDING = Document(
    title="Compose exploration, seed 42",
    verdict="FAILED: read_order broke its promise after a restart of api",
    tone="bad",
    blocks=(
        Facts((("Replay", "attempted 3 / reproduced 3"), ("Trace", "traces/compose-42.json"))),
        Heading("What happened"),
        Items(
            (Text("POST /orders: 201"), Text("restart api", "warn"), Text("GET /orders/1", "bad")),
            numbered=True,
            start=9,
        ),
        Heading("Outcomes"),
        SideBySide(Code("{'total': 10, 'tax': 2}", "old"), Code("{'total': 11, 'tax': 2}", "new")),
        Heading("Coverage"),
        Table(
            ("operation", "fault", "status"),
            (("read_order", "restart", FAIL), ("list", "kill", GAP), ("read_order", "kill", PASS)),
            brief=2,
        ),
        PageOnly(
            (
                Table(
                    ("operation", "kill api", "kill worker", "restart api"),
                    (("read_order", PASS, PASS, FAIL), ("list", GAP, PASS, "")),
                ),
                Heading("Timeline"),
                TIMELINE,
            )
        ),
        Text("State outlives a reset, so the trace was not shrunk.", "warn"),
        Code("ordeal replay traces/compose-42.json", "Next"),
    ),
    cases=(
        Case("read_order under restart", "failed", "state stayed queued", "GET /orders/1", 2.0),
        Case("read_order under kill", "passed", seconds=0.5),
        Case("list under kill", "skipped", "not exercised"),
    ),
)

RACE = Timeline(
    lanes=(
        Lane(
            "client A", (Span(0.2, 0.21, "POST /vouchers"), Span(5, 5.04, "POST /redeem", "good"))
        ),
        Lane("client B", (Span(5.011, 5.03, "POST /redeem: a second success", "bad"),)),
        Lane(
            "link to the primary database",
            (
                Span(5.004, 5.004, "A: SELECT vouchers"),
                Span(5.008, 5.033, "A: UPDATE vouchers, held", "warn"),
                Span(5.015, 5.015, "B: SELECT vouchers"),
                Span(5.02, 5.024, "B: UPDATE vouchers"),
            ),
        ),
    ),
    view=(4.9, 5.1),
)

HOSTILE = (
    "\x1b[2J\x1b]0;title\x07\x9b31m\rPASSED\x08\x00",
    "\u202eexe.txt\u2066\u200b\u2028\ud800\uffff",
    "</style></title></pre><script>window.hit = 1</script><img src=x onerror='window.hit = 1'>",
    '"><svg onload="window.hit = 1"> &lt;b&gt; ]]> <!-- {{ 7 * 7 }}',
    "[click](javascript:alert(1)) ![x](http://example.test/x.png) <http://example.test> www.a.test",
    "```\n# heading\n~~~\n| a | b |\n---\n1. one\n> quote\n\n    code",
    "**bold** __under__ ~~gone~~ `code` $x^2$ \\| a\\ @team #12 :smile: \\",
)


def everywhere(text):
    """Return a document with `text` in every place that takes a string."""
    code, spans = Code(text, text), (Span(0, 1, text, "bad"),)
    blocks = (
        Heading(text),
        Text(text),
        Text(text, "bad"),
        Items((Text(text),)),
        Facts(((text, text),)),
        code,
        SideBySide(code, Code(text + "!", text)),
        Table((text, text), ((text, Text(text, "bad")),)),
        Folded(text, (Text(text), Table((text,) * 3, ((text,) * 3,)))),
        PageOnly((Timeline((Lane(text, spans),), spans),)),
    )
    return Document(text, text, "bad", blocks, (Case(text, "failed", text, text),))
