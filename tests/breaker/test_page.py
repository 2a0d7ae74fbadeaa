import random

import pytest

from ordeal import BreakerConfig, BreakerModel, Outage, Traffic
from ordeal.breaker import BreakerPlan

from .cases import ERRORS_503, EVERY, REFUSED, SLOW, TIMEOUTS, model

RECORDS, THRESHOLD, WAIT = (
    "Exceptions recorded as failures",
    "Slow-call threshold",
    "Wait in open state",
)
DRILL, ASSERTIONS, INCIDENT = (
    "Fault injected by the gate drill",
    "Gate assertions",
    "Production incident",
)
TIE = "A call just as the wait ends"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return BreakerPlan().run().write_report(tmp_path_factory.mktemp("page") / "gate.html").as_uri()


def choose(page, control, option):
    page.get_by_label(control, exact=True).select_option(label=option)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def row(page, name):
    return page.locator(f"#table tr:has(th:text-is('{name}')) td").all_inner_texts()


def times(page):
    """Trip and close, in the drill and then in the incident."""
    return [
        cell.split()[0]
        for pair in zip(row(page, "Trips"), row(page, "Closes"), strict=True)
        for cell in pair
    ]


def clock(page):
    return float(page.get_by_label("Inspection time").input_value())


def test_the_story_from_false_confidence_to_slow_calls(page, example):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(example)
    assert page.inner_text("#headline").startswith("False confidence")
    assert times(page) == ["12.1", "36.1", "never", "never"]
    assert (row(page, "Calls permitted")[1], row(page, "Most calls in flight")[1]) == ("120", "10")
    choose(page, DRILL, "5 s timeouts")
    assert row(page, "Result") == ["FAIL", "not protected"]
    choose(page, RECORDS, "Every exception")
    assert (times(page), row(page, "Result")) == (["17", "43.6"] * 2, ["PASS", "protected"])
    assert "45.1 s" in page.inner_text("#fragility")
    choose(page, RECORDS, "HTTP 5xx only")
    for threshold in "2 s", "3 s":
        choose(page, THRESHOLD, threshold)
        assert row(page, "Result") == ["PASS", "protected"]
    press(page, "Back to the given settings")
    choose(page, RECORDS, "Every exception")
    choose(page, WAIT, "30 s")
    assert times(page) == ["12.1", "43.1", "17", "47.6"]
    assert row(page, "Result") == ["PASS", "not protected"]
    choose(page, WAIT, "120 s")
    assert (times(page), row(page, "Result")[0]) == (["12.1", "never", "17", "never"], "FAIL")
    choose(page, ASSERTIONS, "Trips only")
    assert page.inner_text("#headline").startswith("False confidence")
    choose(page, WAIT, "5 s")
    choose(page, INCIDENT, "Slow 4 s successes")
    assert times(page)[2:] == ["never", "never"]
    choose(page, THRESHOLD, "2 s")
    assert times(page)[2:] == ["16", "40.6"]
    assert "protected" in page.inner_text("#metrics")
    assert requests == [example]


def test_any_choice_shows_what_python_computes(page, example):
    faults = {
        "HTTP 503 errors": ERRORS_503,
        "5 s timeouts": TIMEOUTS,
        "Refused connections": REFUSED,
        "Slow 4 s successes": SLOW,
    }
    controls = {
        RECORDS: {"HTTP 5xx only": ["http_5xx"], "Every exception": EVERY},
        THRESHOLD: {"Off": None, "2 s": 2, "3 s": 3},
        WAIT: {"5 s": 5, "10 s": 10, "30 s": 30, "120 s": 120},
        TIE: {"Is a probe": True, "Is rejected (Resilience4j)": False},
        DRILL: faults,
        INCIDENT: faults,
        ASSERTIONS: {"Trips only": "trips", "Trips and recovers": "trips_and_recovers"},
    }
    rng = random.Random(5)
    page.goto(example)
    for _ in range(8):
        labels = {control: rng.choice(list(options)) for control, options in controls.items()}
        for control, label in labels.items():
            choose(page, control, label)
        records, slow, wait, tie, drill, incident, asks = (controls[c][labels[c]] for c in controls)
        breaker = model(
            records=records, slow_call_threshold=slow, wait_open=wait, probe_at_boundary=tie
        )
        gate = breaker.gate(drill, incident, assertions=asks)
        shown = [page.text_content(f"#{part}") for part in ("headline", "cause", "fragility")]
        assert shown == [gate.headline, gate.cause, gate.fragility]
        assert row(page, "Calls rejected") == [
            str(gate.drill.rejected),
            str(gate.incident.rejected),
        ]


def test_playing_stepping_and_rewinding(page, example):
    page.clock.install(time=0)
    page.goto(example)
    page.clock.pause_at(3600)
    assert clock(page) == 0
    press(page, "Play")
    page.clock.run_for(1000)
    assert clock(page) == pytest.approx(1, abs=0.2)
    choose(page, "Speed", "4×")  # noqa: RUF001
    page.clock.run_for(1000)
    assert clock(page) == pytest.approx(5, abs=0.3)
    choose(page, WAIT, "30 s")
    page.clock.run_for(1000)
    assert (clock(page), page.inner_text("#play")) == (0, "Play")
    for _ in range(3):
        press(page, "Next event")
    assert page.inner_text("#now") == "Drill 12.1 s: Opens: 5 of the last 10 calls failed."
    assert "12.1 s · open" in page.inner_text("#drill-run .readout")
    page.get_by_label("Inspection time").fill("42")
    assert "24.0 s · closed · up to 10 in flight" in page.inner_text("#incident-run .readout")
    page.get_by_label("Inspection time").fill("59")
    press(page, "Play")
    page.clock.run_for(1000)
    assert (clock(page), page.inner_text("#play")) == (60, "Play")
    assert page.inner_text("#now").startswith("Outcome: False confidence")
    press(page, "Restart")
    assert (clock(page), page.inner_text("#stages [aria-current]")) == (0, "Candidate")


def test_the_keyboard_reaches_everything_on_a_narrow_screen(page, example):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(example)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    keys = {"records": "ArrowDown", "next": "Enter", "time": "ArrowRight"}
    visited = []
    for _ in range(13):
        page.keyboard.press("Tab")
        visited.append(page.evaluate("document.activeElement.id"))
        if visited[-1] in keys:
            page.keyboard.press(keys[visited[-1]])
    assert visited[:7] == page.eval_on_selector_all("#inputs select", "all => all.map(e => e.id)")
    assert visited[7:] == ["reset", "play", "next", "restart", "speed", "time"]
    assert row(page, "Result") == ["PASS", "protected"]
    assert page.inner_text("#now").startswith("Drill 10.1 s")


def test_a_notebook_shows_the_users_own_values(page):
    config = BreakerConfig(records=["timeout"], slow_call_threshold=0.75, wait_open=0.5)
    busy = BreakerModel(config, Traffic(interval=0.05, duration=900, timeout=1))
    gate = busy.gate(Outage("slow", 100, 400, 0.9), Outage("timeout", 50, 700))
    page.set_content(gate._repr_html_())
    frame = page.frame_locator("iframe")
    assert frame.locator("#headline:not(:empty)").inner_text() == gate.headline
    chosen = frame.locator("#inputs option:checked").all_text_contents()
    assert chosen[:3] == ["Timeouts", "0.75 s", "0.5 s"]
    assert len(gate.incident.transitions) > 500 > frame.locator("#trace li").count()


def test_without_scripts_the_verdict_is_still_there(browser, example):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(example)
        assert "12.1 s (7.9 s to spare)" in page.inner_text("main")
