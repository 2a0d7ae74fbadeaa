import random
import re
from dataclasses import replace
from urllib.parse import urlencode

import pytest

from ordeal import BreakerConfig, BreakerModel, Outage, Traffic
from ordeal.breaker import BreakerPlan, Limits, LiveCall, LiveRun
from ordeal.breaker.gate import what_if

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


def matrix(page):
    return page.eval_on_selector_all(
        "#matrix td",
        "all => all.map(cell => [cell.textContent, cell.className.match(/o-(good|bad|warn)/)[1]])",
    )


def as_setting(name, slug):
    if name == "records":
        return slug.split("-")
    return {"none": None, "true": True, "false": False}[slug] if slug.isalpha() else float(slug)


@pytest.mark.parametrize(
    ("traffic", "tolerate"),
    [
        (Traffic(), [Outage("http_503", 10, 12)]),
        (Traffic(duration=44, attempts=2, bulkhead=4), []),
    ],
    ids=["tolerate", "retry and bulkhead, cut short"],
)
def test_any_choice_shows_what_python_computes(page, tmp_path, traffic, tolerate):
    plan = BreakerPlan(BreakerModel(traffic=traffic), tolerate=tolerate)
    page.goto(plan.run().write_report(tmp_path / "gate.html").as_uri())
    slugs = page.evaluate("Object.entries(data.controls).map(([name, menu]) => [name, menu.slugs])")
    faults = {each.kind: each for each in (ERRORS_503, TIMEOUTS, REFUSED, SLOW)}
    rng, seen = random.Random(5), set()
    for _ in range(25):
        page.evaluate("chooseFrom", "#" + urlencode({name: rng.choice(all) for name, all in slugs}))
        chosen = {
            name: all[index]
            for (name, all), index in zip(slugs, page.evaluate("menus.map(chosen)"), strict=True)
        }
        drill, incident = faults[chosen.pop("drill")], faults[chosen.pop("incident")]
        asked = {"assertions": chosen.pop("assertions"), "tolerate": tolerate}
        paced = replace(traffic, timeout=float(chosen.pop("timeout")))
        config = BreakerConfig(**{name: as_setting(name, slug) for name, slug in chosen.items()})
        breaker = BreakerModel(config, paced)
        gate = breaker.gate(drill, incident, **asked)
        shown = page.evaluate("['headline', 'cause', 'fragility'].map(id => byId(id).textContent)")
        assert shown == [gate.headline, gate.cause, gate.fragility]
        cells = [cell for row in gate.table().rows for cell in row[1:]]
        assert page.locator("#table tbody td").all_text_contents() == [
            getattr(c, "text", c) for c in cells
        ]
        assert page.locator("#incident-causes li").all_text_contents() == [
            c.text for c in gate.incident.causes
        ]
        assert page.locator("#easily li").last.text_content() in " ".join(gate.summary().split())
        table = breaker.blind_spots([*faults.values()], [*faults.values()], **asked).blocks()[0]
        assert matrix(page) == [[cell.text, cell.tone] for row in table.rows for cell in row[2:]]
        seen.add(gate.verdict)
    assert len(seen) > 1


def test_nothing_stale_or_wrongly_green_is_left_after_a_change(page, example):
    page.goto(example)
    assert ["caught", "warn"] in matrix(page)
    assert [text for text, tone in matrix(page) if tone == "good"] == ["protected"]
    assert "--search" in page.inner_text("main")
    choose(page, RECORDS, "Every exception")
    choose(page, THRESHOLD, "2 s")
    choose(page, "Client timeout", "2 s")
    assert page.inner_text("#headline").endswith("protected from 2 s timeouts.")
    assert page.locator(".o-verdict:visible").count() == 1
    assert not re.search("False confidence|BLIND|--search", page.inner_text("main"))


def test_the_address_keeps_the_choices(page, example):
    page.goto(example)
    choose(page, RECORDS, "Every exception")
    choose(page, "Window size", "20 calls")
    choose(page, "Minimum calls", "5")
    choose(page, "Failure rate", "30%")
    page.locator("#matrix td").nth(6).click()
    address, shown = page.url, page.inner_text("main")
    assert address.endswith(
        "&window_size=20&minimum_calls=5&failure_rate=30&drill=timeout&incident=refused"
    )
    page.reload()
    assert page.inner_text("main") == shown
    press(page, "Back to the given settings")
    assert page.url == example
    page.goto(f"{example}#wait_open=30&records=<b>&nonsense")
    page.wait_for_url(f"{example}#wait_open=30")
    assert page.locator("select.changed").count() == 1


def test_a_page_of_long_runs_offers_fewer_choices_and_says_so(page, monkeypatch):
    monkeypatch.setattr(what_if, "_BUDGET", 1)
    page.set_content(model().gate().to_html())
    assert "are fixed here: exceptions recorded" in page.inner_text("#cut-back")
    choose(page, INCIDENT, "HTTP 503 errors")
    assert row(page, "Result") == ["PASS", "protected"]


def test_a_stage_can_be_chosen(page, example):
    page.goto(example)
    press(page, "Gate verdict")
    assert (clock(page), page.inner_text("#stages [aria-current]")) == (29, "Gate verdict")
    assert page.inner_text("#now").startswith("Gate verdict: The gate says PASS")


def test_nothing_is_cut_off_on_a_phone(page, example):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(example)
    spare = "all => all.map(e => e.scrollWidth - e.clientWidth + e.scrollHeight - e.clientHeight)"
    assert set(page.eval_on_selector_all("#player .o-table", spare)) == {0}
    assert page.locator("#matrix td:text-is('BLIND'):visible").count() == 3


def test_a_live_drill_that_fails_leads_only_for_the_given_settings(page, monkeypatch):
    monkeypatch.setattr(what_if, "_BUDGET", 1)
    good = model(records=EVERY, wait_open=4)
    review = BreakerPlan(good).run()
    live = LiveRun(good.simulate(), Limits(), (LiveCall(0, 0, 0.1, 200),), 1, 0, 0.5)
    page.set_content(replace(review, live=(live,)).to_html())
    assert page.inner_text("#headline") == live.headline
    choose(page, DRILL, "5 s timeouts")
    assert page.inner_text("#headline").startswith("Agree: the gate passes")
    assert live.headline not in page.inner_text("main")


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
    for _ in range(22):
        page.keyboard.press("Tab")
        visited.append(page.evaluate("document.activeElement.id"))
        if visited[-1] in keys:
            page.keyboard.press(keys[visited[-1]])
    assert visited[:11] == page.eval_on_selector_all("#inputs select", "all => all.map(e => e.id)")
    assert visited[11:] == ["reset", "play", "next", "restart", "speed", "time", *[""] * 5]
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
