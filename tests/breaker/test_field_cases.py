"""Configurations from the field on which a verdict is easily wrong."""

import tomllib

import pytest

from ordeal import BreakerConfig, BreakerModel, ConfigError, Outage, Traffic
from ordeal.breaker import review_file

from .cases import EVERY, FIXTURES, PAY, WEB, model, sound, words


def test_the_automatic_move_to_half_open_is_modelled(write):
    file = write("application.yml", sound(automaticTransitionFromOpenToHalfOpenEnabled="true"))
    review = review_file(file)
    assert review.gate.drill.transitions[:2] == ((12.1, "open"), (16.1, "half_open"))
    review.check()


def test_a_long_time_limiter_in_the_same_file_is_false_confidence(write):
    file = write(
        "application.yml", sound("resilience4j.timelimiter.instances.pay.timeoutDuration: 30s")
    )
    for gate in (
        review_file(file).gate,
        BreakerModel(BreakerConfig.from_spring(file), Traffic()).gate(),
    ):
        assert (gate.incident.traffic.timeout, gate.verdict) == (30, "false_confidence")
        assert "The time limiter pay is taken to apply" in words(gate)


@pytest.mark.parametrize(
    ("line", "other"),
    [
        ("", "application.properties"),
        ("spring.profiles.active: prod", "application-prod.properties"),
        ("spring.config.import: classpath:more/waits.properties", "more/waits.properties"),
    ],
)
def test_a_wait_that_is_set_in_another_file_is_read(write, line, other):
    write(other, f"{PAY}.wait-duration-in-open-state=600s")
    gate = review_file(write("application.yml", sound(line))).gate
    assert (gate.incident.config.wait_open, gate.protected) == (600, False)


def test_a_timeout_exception_that_nothing_throws_is_not_taken_on_trust(write):
    listed = f"[{WEB}.HttpServerErrorException, java.util.concurrent.TimeoutException]"
    with pytest.raises(ConfigError, match="no time limiter to throw it"):
        review_file(write("application.yml", sound(recordExceptions=listed)))
    limiter = "resilience4j.timelimiter.instances.pay.timeoutDuration: 2s"
    review_file(write("application.yml", sound(limiter, recordExceptions=listed))).check()


def test_one_message_lists_all_that_is_needed(write):
    base = "resilience4j.circuitbreaker.configs.default"
    lists = {"recordExceptions": "[com.shop.Down]", "ignoreExceptions": "[com.shop.Declined]"}
    write(
        "application.yml", sound(f"{base}.baseConfig: default", failureRateThreshold="50%", **lists)
    )
    with pytest.raises(ConfigError) as refusal:
        review_file("application.yml")
    message = str(refusal.value)
    assert "lead back" in message
    assert "failureRateThreshold is '50%'" in message
    toml = message[message.index("[breaker.spring]") :]
    assert tomllib.loads(toml)["breaker"]["spring"] == {
        "file": "application.yml",
        "exceptions": {"com.shop.Down": [], "com.shop.Declined": []},
    }
    write("application.yml", sound(**lists))
    write("ordeal.toml", toml.replace('Down" = []', 'Down" = ["http_5xx", "timeout"]'))
    review_file().check()
    review_file("application.yml").check()


def test_a_count_of_failures_opens_on_the_background_errors_of_busy_traffic():
    config = BreakerConfig(
        failure_count=5, window_type="time", window_size=5, records=EVERY, wait_open=3
    )
    busy = BreakerModel(config, Traffic(rate=840, timeout=1, duration=45))
    gate = busy.gate(tolerate=Outage("timeout", 0, 45, share=0.0014))
    assert (gate.passed, gate.tolerant, gate.exit_code) == (True, False, 1)
    assert "opens when it must not, on 1 s timeouts on 0.14% of calls" in gate.headline


def test_failures_in_a_row_never_come_when_half_of_the_calls_fail():
    half = Outage("http_503", share=0.5)
    gate = model(consecutive_failures=5).gate(incident=half)
    assert (gate.incident.tripped_at, gate.verdict) == (None, "false_confidence")
    assert "25 of 50 calls, which with successes between never made 5 in a row" in gate.cause


def test_one_failed_first_call_is_red_under_tolerate():
    touchy = model(minimum_calls=1, wait_open=30, records=EVERY)
    lenient = {"recover_within": 20}
    assert "Just after it starts, a blip of 1 HTTP 503 error does" in words(touchy.gate(**lenient))
    touchy.gate(**lenient).check()
    gate = touchy.gate(tolerate=[Outage("http_503", 0, 0.1)], **lenient)
    assert (gate.status, gate.tolerated[0].transitions[0]) == ("failed", (0.1, "open"))


def test_gobreakers_interval_clears_the_count_before_it_adds_up():
    traffic, outage = Traffic(interval=19, duration=900), Outage("refused", 0, 900, 0)
    kept, cleared = (
        BreakerModel(BreakerConfig.gobreaker(failures=10, interval=interval), traffic).simulate(
            outage
        )
        for interval in (0, 60)
    )
    assert (kept.tripped_at, cleared.tripped_at) == (171, None)
    assert cleared.causes[0].code == "count_cleared"


def test_one_request_with_three_attempts_trips_a_minimum_of_three(write):
    write(
        "application.yml",
        sound("resilience4j.retry.instances.pay.maxAttempts: 3", minimumNumberOfCalls=3),
    )
    write(
        "ordeal.toml",
        "[breaker]",
        "spring = 'application.yml'",
        "traffic.interval = 10",
        "tolerate = {start = 0, end = 2}",
    )
    review = review_file()
    (run,) = review.gate.tolerated
    assert (run.requests_in_outage, run.permitted_in_outage, run.tripped_at) == (1, 3, 1.3)
    assert "2 HTTP 503 errors from one request's attempts" in words(review)


def test_every_key_loads_but_for_one_predicate_that_changes_the_verdict(write):
    write("application.yml", (FIXTURES / "every-key.yml").read_text("utf-8"))
    start = "[breaker]", "traffic.runs = 2", "[breaker.spring]", "file = 'application.yml'"
    write("ordeal.toml", *start)
    with pytest.raises(ConfigError) as refusal:
        review_file()
    assert str(refusal.value).count("\n- ") == 1
    assert str(refusal.value).endswith('"com.shop.IsCallersFault" = []')
    answer = "exceptions.com.shop.IsCallersFault = []"
    for choice, (setting, value) in {
        "": ("bulkhead", 30),
        "thread_pool = 'pay'": ("bulkhead_core", 8),
    }.items():
        write("ordeal.toml", *start, answer, choice)
        review = review_file()
        review.check()
        assert getattr(review.gate.traffic, setting) == value
        assert review.gate.drill.config.origin.warnings == ()
    write("ordeal.toml", *start, answer, "retry = 'custom'", "[breaker.incident]", "end = 30")
    assert "the wait between retries" in words(review_file())
