import random
from contextlib import suppress
from dataclasses import replace

import pytest

from ordeal import BreakerConfig, ConfigError
from ordeal.breaker.config.spring.durations import parse_duration

from .cases import EVERY, FIXTURES

APPLICATION = FIXTURES / "application.yml"
LIBRARY = BreakerConfig(
    window_size=100,
    minimum_calls=100,
    slow_call_rate=100,
    slow_call_threshold=60,
    wait_open=60,
    half_open_probes=10,
    records=EVERY,
    probe_at_boundary=False,
)
PAYMENTS = replace(
    LIBRARY,
    window_type="time",
    window_size=10,
    minimum_calls=8,
    failure_rate=37.5,
    wait_open=4,
    half_open_probes=3,
)


@pytest.fixture
def read(tmp_path):
    def read(text, *args, **options):
        path = tmp_path / "application.yml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return BreakerConfig.from_spring(path, *args, **options)

    return read


def instance(*lines):
    return "resilience4j.circuitbreaker.instances.a:\n" + "".join(f"  {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("payments", PAYMENTS),  # Its chain of bases does not take in `default`.
        ("search", replace(LIBRARY, window_size=20, wait_open=30, records=["http_5xx"])),
        ("stock", replace(LIBRARY, slow_call_threshold=1.5)),
        ("default", replace(LIBRARY, window_size=20, wait_open=30)),
    ],
)
def test_inheritance(name, expected):
    assert BreakerConfig.from_spring(APPLICATION, name) == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "---\n" + text.rstrip() + "\n---\n",
        lambda text: text.replace("\n", "  # why\n"),
        lambda text: text.replace("TIME_BASED", "time-based").replace(": 10", ': "10"'),
    ],
    ids=["bom", "crlf", "empty documents", "comments", "spelling"],
)
def test_ways_of_saving_give_the_same_breaker(read, save):
    assert read(save(APPLICATION.read_text("utf-8")), "payments") == PAYMENTS


def test_placeholders_take_the_environment_then_the_file(read, monkeypatch):
    text = "app.wait-time: 7s\n" + instance("waitDurationInOpenState: ${A_WAIT:${app.wait-time}}")
    assert read(text).wait_open == 7
    monkeypatch.setenv("A_WAIT", "2m")
    assert read(text).wait_open == 120
    monkeypatch.setenv("A_WAIT", "hunter2")
    with pytest.raises(ConfigError, match="A_WAIT") as refusal:
        read(text)
    assert "hunter2" not in str(refusal.value)


def test_profiles(read, tmp_path):
    text = APPLICATION.read_text("utf-8")
    with pytest.raises(ConfigError, match="only with the profile 'prod'"):
        read(text, "email")
    with pytest.raises(ConfigError, match="Did you mean 'prod'"):
        read(text, "email", profiles=["prd"])
    assert read(text, "email", profiles=[]).minimum_calls == 5
    assert read(text, "email", profiles=["prod"]).minimum_calls == 15
    assert read("spring.profiles.active: prod\n" + text, "email").minimum_calls == 15
    assert read(text.replace(": prod", ": '!dev & !qa'"), "email", profiles=[]).minimum_calls == 15
    override = "resilience4j.circuitbreaker.instances.email.minimumNumberOfCalls: 25"
    (tmp_path / "application-prod.yml").write_text(override)
    assert read(text, "email", profiles=["prod"]).minimum_calls == 25
    with pytest.raises(ConfigError, match="only with the profile 'prod'"):
        read(text.partition("---")[0], "email")
    assert read(text, "payments") == PAYMENTS


def test_an_io_class_beside_a_client_that_wraps_it_is_not_guessed(read):
    web = "org.springframework.web.client"
    listed = f"recordExceptions: [{web}.HttpServerErrorException, java.io.IOException"
    with pytest.raises(ConfigError, match="wrap it in classes of their own"):
        read(instance(f"{listed}]"))
    settled = read(instance(f"{listed}]"), exceptions={"java.io.IOException": []})
    assert settled.records == ("http_5xx",)
    assert read(instance(f"{listed}, {web}.ResourceAccessException]")).records == EVERY


def test_anchors_merge(read):
    text = "common: &common {slidingWindowSize: 7, minimumNumberOfCalls: 3}\n"
    config = read(text + instance("<<: *common", "minimumNumberOfCalls: 4"))
    assert (config.window_size, config.minimum_calls) == (7, 4)


@pytest.mark.parametrize(
    ("lines", "records"),
    [
        (["recordExceptions: []"], EVERY),
        (["recordExceptions:"], EVERY),
        (["recordExceptions: java.util.concurrent.TimeoutException"], ("timeout",)),
        (["recordExceptions: java.io.IOException, java.lang.Exception"], EVERY),
        (["recordExceptions[0]: java.net.ConnectException"], ("refused",)),
        (["recordExceptions: [java.lang.IllegalArgumentException]"], ()),
        (["recordExceptions: [com.shop.Down]"], ("http_5xx",)),
    ],
)
def test_a_list_of_classes_replaces_that_of_the_base(read, lines, records):
    base = "resilience4j.circuitbreaker.configs.default.recordExceptions: [java.io.IOException]\n"
    config = read(base + instance(*lines), exceptions={"com.shop.Down": ["http_5xx"]})
    assert config.records == records


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("automaticTransitionFromOpenToHalfOpenEnabled: maybe", "true or false"),
        ("initialState: SHUT", "METRICS_ONLY"),
        ("recordFailurePredicate: com.shop.Bad", '"com.shop.Bad" = []'),
        ("ignoreExceptionPredicate: com.shop.Bad", "depends on your code"),
        ("ringBufferSizeInClosedState: 5", "only by old versions"),
        ("slidingWindowSiz: 5", "Did you mean 'slidingWindowSize'"),
        ("slidingWindowSize: 0", "is '0'"),
        ("slidingWindowSize: [1, 2]", "single value"),
        ("slidingWindowType: SLIDING", "COUNT_BASED"),
        ("failureRateThreshold: 50%", "percentage"),
        ("failureRateThreshold: .nan", "percentage"),
        ("waitDurationInOpenState: 1.5s", "1500ms"),
        ("waitDurationInOpenState: 0", "1ms or more"),
        ("waitDurationInOpenState: ${ORDEAL_UNSET}", "has no default"),
        ("ignoreExceptions: [com.shop.Mine]", "com.shop.Mine"),
        ("recordExceptions: [java.lang.RuntimeException]", "depends on your code"),
        ("baseConfig: nowhere", "no such config"),
    ],
)
def test_a_key_that_cannot_be_honoured_is_refused_by_name(read, line, words):
    with pytest.raises(ConfigError) as refusal:
        read(instance(line))
    place = f"application.yml: line 2: resilience4j.circuitbreaker.instances.a.{line.split(':')[0]}"
    assert place in str(refusal.value)
    assert words in str(refusal.value)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CONFIGS = "resilience4j.circuitbreaker.configs: "


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no breaker"),
        ("- just\n- a list", "no breaker"),
        (instance() + instance().replace(".a:", ".b:"), "one of: a, b"),
        (instance("slidingWindowSize: 1", "slidingWindowSize: 2"), "line 3: .* twice"),
        (instance("slidingWindowSize: 1", "sliding-window-size: 2"), "another spelling"),
        (CONFIGS + "{a: {}}\n" + instance("baseConfig: a"), "lead back"),
        (
            CONFIGS + "{x: {baseConfig: y}, y: {baseConfig: x}}\n" + instance("baseConfig: x"),
            "back",
        ),
        ("resilience4j.circuitbreaker.slidingWindowSize: 5", "expected instances"),
        ("a:\n\tb: 1", "line 2: .* not tabs"),
        ("a: \0", "not valid YAML"),
        ("a: é".encode("cp1252"), "as UTF-8"),
        ("[" * 100_000, "nest"),
        ("[" * 70 + "]" * 70, "nested more than"),
        ("a: &a [*a]", "no anchor"),
        ("a: &a {<<: *a}", "no anchor"),
        (BOMB, "expands to more"),
        ("#" * (2 << 20), "larger than the limit"),
        ("x: ${x}${x}\n" + instance("slidingWindowSize: ${x}"), "never resolve"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_a_message(read, text, words):
    with pytest.raises(ConfigError, match=rf"application\.yml: .*{words}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("5000", 5),
        ("5", 0.005),
        ("2500000ns", 0.002),
        ("3000us", 0.003),
        ("250ms", 0.25),
        ("10S", 10),
        ("2m", 120),
        ("1h", 3600),
        ("1d", 86_400),
        ("PT1.5S", 1.5),
        ("pt0,25s", 0.25),
        ("P1DT1H1M1S", 90_061),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "1.5s", "1.5", "5 s", "-5s", "5sec", "P", "PT", "9" * 5000])
def test_what_is_no_duration(text):
    with pytest.raises(ConfigError):
        parse_duration(text)


def test_a_damaged_file_raises_only_our_error(read):
    rng, original, survived = random.Random(3), APPLICATION.read_text("utf-8"), 0
    for _ in range(200):
        at = rng.randrange(len(original))
        damage = rng.choice(["", ":", "- ", "\n", ".", "[", "${", "&x ", "*x", "!!set ", "? ", "9"])
        with suppress(ConfigError):
            read(original[:at] + damage + original[at + rng.randrange(12) :], "payments")
            survived += 1
    assert 0 < survived < 200
