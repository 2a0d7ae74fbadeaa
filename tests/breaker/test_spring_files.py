"""Which files and variables are read, in which order, and what stands around the breaker."""

import json

import pytest

from ordeal import BreakerConfig, BreakerModel, ConfigError, Traffic
from ordeal.breaker import review_file

from .cases import PAY, WEB, sound, words

SIZE = f"{PAY}.slidingWindowSize"
CONFIGS = "resilience4j.circuitbreaker.configs"


def config(file="application.yml", **options):
    return BreakerConfig.from_spring(file, **options)


def traffic(**options):
    return BreakerModel(config(**options)).traffic


def test_each_source_overrides_all_before_it(write, monkeypatch):
    files = {
        "bootstrap.yml": "",
        "application.yaml": "",
        "application.yml": "spring.config.import: optional:a.yml, optional:file:b[.properties]",
        "a.yml": "spring.config.import: a.yml",
        "a-eu.yml": "",
        "b": "",
        "application.properties": "",
        "config/application.yml": "",
        "application-prod.yml": "",
        "config/application-prod.properties": "",
        "application-eu.yml": "",
    }
    monkeypatch.setenv("SPRING_PROFILES_ACTIVE", "prod,eu")
    for size, (name, more) in enumerate(files.items(), 1):
        write(name, f"{SIZE}: {size}", more)
        if size > 1:
            assert config("application.yaml").window_size == size, name
    monkeypatch.setenv("RESILIENCE4J_CIRCUITBREAKER_INSTANCES_PAY_SLIDINGWINDOWSIZE", "50")
    assert config().window_size == 50
    monkeypatch.setenv("SPRING_APPLICATION_JSON", json.dumps({SIZE: 51}))
    assert config().window_size == 51


def test_variables_in_each_spelling(write, monkeypatch):
    write(
        "application.yml",
        "resilience4j.circuitbreaker.instances.my-Pay.recordExceptions: [a.B, a.C]",
    )
    start = "RESILIENCE4J_CIRCUITBREAKER_INSTANCES"
    monkeypatch.setenv(f"{start}_MY_PAY_MAX_WAIT_DURATION_IN_HALF_OPEN_STATE", "7s")
    monkeypatch.setenv(f"{start}_MYPAY_RECORDEXCEPTIONS_0_", "java.net.ConnectException")
    monkeypatch.setenv("resilience4j.timelimiter.instances.my-pay.timeout-duration", "9s")
    assert (config().max_wait_half_open, config().records, traffic().timeout) == (
        7,
        ("refused",),
        9,
    )
    assert f"variable {start}_MYPAY_RECORDEXCEPTIONS_0_" in " ".join(config().origin.notes)
    monkeypatch.setenv(f"{start}_MYPAY_SLIDINGWINDOWSIZE", "hunter2")
    with pytest.raises(ConfigError, match="MYPAY_SLIDINGWINDOWSIZE: expected") as refusal:
        config()
    assert "hunter2" not in str(refusal.value)


def test_the_syntax_of_properties(write):
    path = write(
        "application.properties",
        "! a comment that ends in a backslash \\",
        f"  {SIZE} = 3",
        f"{SIZE}:7  ",
        f"{PAY}.wait\\u0044urationInOpenState 9s",
        f"{PAY}.recordExceptions=java.net.ConnectException,\\",
        "    java.net.SocketTimeoutException",
        "#---",
        "spring.config.activate.on-profile=prod",
        f"{SIZE}=8",
    )
    path.write_bytes(b"# caf\xe9\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    read = config(path, profiles=[])
    assert (read.window_size, read.wait_open, read.records) == (7, 9, ("timeout", "refused"))
    assert config(path, profiles=["prod"]).window_size == 8
    path.write_text(f"{SIZE}=3", "utf-16")
    with pytest.raises(ConfigError, match="Save the file as UTF-8"):
        config(path)


@pytest.mark.parametrize(
    ("expression", "holds"),
    [("a & (b | c)", True), ("!(a | c)", False), ("c, b", True), ("!a & b", False), ("deep", True)],
)
def test_profile_expressions_and_groups(write, expression, holds):
    start = "spring.profiles: {active: all, group: {all: [a, b], b: deep}}"
    write(
        "application.yml",
        start,
        f"{SIZE}: 1",
        "---",
        f"spring.profiles: '{expression}'",
        f"{SIZE}: 2",
    )
    assert config().window_size == (2 if holds else 1)


def test_a_profile_is_asked_for_only_if_it_changes_the_verdict(write):
    write("application.yml", sound("spring.profiles.active: @profile@"))
    write("application-dev.yml", f"{PAY}.minimumNumberOfCalls: 8")
    assert "same for every answer to: which profile is active" in words(
        review_file("application.yml")
    )
    write("application-prod.yml", f"{PAY}.waitDurationInOpenState: 10m")
    with pytest.raises(ConfigError, match=r'profiles = \["prod"\]'):
        review_file("application.yml")
    assert review_file("application-prod.yml").gate.drill.config.wait_open == 600
    write("application.yml", sound("spring.profiles.active: dev"))
    assert "The settings differ under prod" in words(review_file("."))
    assert review_file(".", profiles=["prod"]).status == "failed"


def test_what_cannot_be_read_is_said(write):
    imports = "spring.config.import: ['configserver:http://me:hunter2@config', 'optional:gone.yml']"
    write(
        "application.yml",
        sound(imports, "resilience4j.retry.instance.pay.maxAttempts: 9", colour="red"),
    )
    report = words(review_file("application.yml"))
    for said in (
        "from configserver",
        "optional file",
        "Spring does not look",
        "pay.colour is not a known",
    ):
        assert said in report
    assert "hunter2" not in report
    write("application.yml", sound("spring.config.import: gone.yml"))
    with pytest.raises(ConfigError, match=r"line 5: spring\.config\.import .* no such file"):
        config()


@pytest.mark.parametrize(
    ("base", "own", "expected"),
    [
        ("enableExponentialBackoff: true", "enableExponentialBackoff: false", (2, 1.5, None, 0)),
        ("enableExponentialBackoff: true", "waitDurationInOpenState: 3s", (3, 1, None, 0)),
        ("enableExponentialBackoff: on, exponentialBackoffMultiplier: 2", "", (2, 2, 9, 0)),
        ("exponentialBackoffMultiplier: 2", "enableRandomizedWait: true", (2, 1, None, 0)),
        ("enableRandomizedWait: true", "randomizedWaitFactor: 0.1", (2, 1, None, 0.5)),
    ],
)
def test_the_keys_of_the_wait_are_one_group(write, base, own, expected):
    wait = "waitDurationInOpenState: 2s, exponentialMaxWaitDurationInOpenState: 9s"
    write("application.yml", f"{CONFIGS}.default: {{{wait}, {base}}}", f"{PAY}: {{{own}}}")
    read = config()
    assert (read.wait_open, read.wait_multiplier, read.max_wait_open, read.wait_jitter) == expected


def test_a_retry_inherits_by_rules_of_its_own(write):
    write(
        "application.yml",
        sound(),
        "resilience4j.retry:",
        "  configs.default: {maxAttempts: 4, enableExponentialBackoff: true}",
        "  configs.pay.maxAttempts: 9",
        "  configs.slow.exponentialBackoffMultiplier: 3",
        "  instances.pay: {baseConfig: slow, waitDuration: 2s}",
        f"  instances.other.retryExceptions: [{WEB}.HttpServerErrorException]",
    )
    assert traffic() == Traffic(attempts=4, retry_wait=2, retry_multiplier=3)
    assert traffic(retry="other") == Traffic(attempts=4, retry_on=["http_5xx"])
    assert traffic(retry=False) == Traffic()
    with pytest.raises(ConfigError, match="Did you mean 'other'"):
        traffic(retry="othr")


def test_the_order_of_aspects(write):
    around = (
        "timelimiter.instances.pay: {}",
        "retry.instances.pay: {}",
        "bulkhead.instances.pay: {}",
    )
    lines = [f"resilience4j.{each}" for each in around]
    write("application.yml", sound(*lines))
    assert (traffic(), config().bulkhead_full) == (
        Traffic(timeout=1, attempts=3, bulkhead=25),
        "failure",
    )
    orders = "circuitbreaker.circuitBreakerAspectOrder: 3", "timelimiter.timeLimiterAspectOrder: 1"
    write("application.yml", sound(*lines, *(f"resilience4j.{each}" for each in orders)))
    assert traffic() == Traffic(attempts=3, retry_inside=True, bulkhead=25)


def test_whichever_gives_up_first_decides_the_class_of_a_timeout(write):
    limiter = "resilience4j.timelimiter.instances.pay.timeoutDuration: 3s"
    write("application.yml", sound(limiter, recordExceptions=f"[{WEB}.RestClientException]"))
    for client, timeout, protected in (9, 3, False), (2, 2, True):
        write(
            "ordeal.toml", "[breaker]", "spring = 'application.yml'", f"traffic.timeout = {client}"
        )
        gate = review_file().gate
        assert (gate.traffic.timeout, gate.protected) == (timeout, protected)
    with pytest.raises(ConfigError, match="Pass it to from_spring too"):
        BreakerModel(config(), Traffic(timeout=2))
    BreakerModel(config(timeout=2), Traffic(timeout=2)).gate().check()


def test_timeouts_elsewhere_in_the_file_are_not_passed_over(write):
    write(
        "application.yml", sound("spring.cloud.openfeign.client.config.default.readTimeout: 60000")
    )
    assert review_file("application.yml").gate.verdict == "false_confidence"
    limiters = "resilience4j.timelimiter: {configs.default.timeoutDuration: 30s, instances.b: {}}"
    write("application.yml", sound(limiters))
    with pytest.raises(ConfigError, match=r"\[breaker.spring.time_limiter\]\npay = false"):
        review_file("application.yml")
    write("ordeal.toml", "[breaker.spring]", "file = 'application.yml'", "time_limiter.pay = false")
    review_file().check()


def test_a_class_is_asked_about_only_if_it_changes_the_verdict(write):
    own = {"ignoreExceptions": "[com.shop.Declined]"}
    review = review_file(write("application.yml", sound(waitDurationInOpenState="10m", **own)))
    assert "same for every answer to: what com.shop.Declined stands for" in words(review)
    assert "includes refused connections. The blind spots suppose not" in words(review)
    assert "wait of 600 s" in review.gate.cause
    with pytest.raises(ConfigError, match=r'"com\.shop\.Declined" = \[\]'):
        review_file(write("application.yml", sound(**own)))


def test_a_list_of_classes_drops_the_predicate_of_its_base(write):
    base = f"{CONFIGS}.default.recordFailurePredicate: com.shop.Bad"
    write("application.yml", sound(base, recordExceptions="[java.net.ConnectException]"))
    assert config().records == ("refused",)


def test_the_command_reports_on_every_instance_with_no_config(write, cli, tmp_path):
    others = (
        PAY.replace("pay", "<b>slow") + ": {}",
        sound(ignoreExceptions="[a.Mine]").replace(".pay", ".own"),
    )
    write("application.yml", sound(*others))
    write("ordeal.toml", "[breaker]", "wait_open = 99")  # It is about another breaker.
    done = cli("breaker", "application.yml", "--json", "--html", "all.html", cwd=tmp_path)
    result = json.loads(done.stdout)
    statuses = {name: each and each["status"] for name, each in result["instances"].items()}
    assert (done.returncode, statuses) == (1, {"pay": "passed", "<b>slow": "failed", "own": None})
    assert result["toml"].endswith('"a.Mine" = []')
    assert "&lt;b&gt;slow" in (tmp_path / "all.html").read_text("utf-8")
    assert cli("breaker", "application.yml", "--instance", "pay", cwd=tmp_path).returncode == 0
    write("application.yml", sound(others[1]))
    assert review_file("application.yml").exit_code == 2
