import json
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from ordeal import BreakerConfig, BreakerModel, ConfigError, HarnessError, Outage, Traffic
from ordeal.breaker import BreakerPlan, Limits, LiveCall, LiveRun, Review, Service

from .cases import ERRORS_503, EVERY, FIXTURES, SLOW, TIMEOUTS, model


@pytest.fixture
def serve(free_port):
    children = []

    def serve(fail_max=3, reset_timeout=0.6, timeout=5):
        port, link, dependency = free_port(), free_port(), free_port()
        arguments = map(str, (port, link, dependency, fail_max, reset_timeout, timeout))
        command = [sys.executable, FIXTURES / "service.py", *arguments]
        children.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        assert children[-1].stdout.readline() == b"ready\n"
        # The tolerance is wide because a test machine can stall. Exact times are tested below.
        return Service(
            url=f"http://127.0.0.1:{port}/price",
            listen=f"127.0.0.1:{link}",
            upstream=f"127.0.0.1:{dependency}",
            tolerance=5,
        )

    yield serve
    for child in children:
        child.kill()
        child.communicate()


def pybreaker_model(duration, timeout=5):
    config = BreakerConfig.pybreaker(fail_max=3, reset_timeout=0.6)
    return BreakerModel(
        config, Traffic(interval=0.1, duration=duration, latency=0.01, timeout=timeout)
    )


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "timeout"), [("refused", 5), ("timeout", 0.4)])
def test_a_real_pybreaker_trips_and_closes(serve, kind, timeout):
    events, service = [], serve(timeout=timeout)
    live = pybreaker_model(5, timeout).live_drill(
        Outage(kind, 0.3, 2.8), service, on_event=events.append
    )
    assert (live.status, live.agrees) == ("passed", True), live.summary()
    assert 0.3 < live.tripped_at < live.closed_at
    assert live.permitted + live.rejected == len(live.rows()) == 50
    assert live.affected >= 3
    assert events[-1].done == events[-1].total
    with socket.socket() as probe:
        assert probe.connect_ex(service.address("listen")), "the link is still listening"


@pytest.mark.slow
def test_the_command_fails_a_service_that_is_not_set_as_modelled(serve, cli, tmp_path):
    service = serve(fail_max=1000)
    (tmp_path / "ordeal.toml").write_text(
        "[breaker]\ndrill = 'http_503'\nincident = 'refused'\n"
        "pybreaker = {fail_max = 3, reset_timeout = 0.3}\noutage = {start = 0.2, end = 1.2}\n"
        "traffic = {interval = 0.1, duration = 2, latency = 0.01}\n"
        f"[breaker.live]\nurl = '{service.url}?key=s3cret'\nlisten = '{service.listen}'\n"
        f"upstream = '{service.upstream}'\ntolerance = 5\nheaders.Authorization = 's3cret'"
    )
    done = cli("breaker", "--live", "--json", "--html", "gate.html", cwd=tmp_path)
    result, html = json.loads(done.stdout), (tmp_path / "gate.html").read_text("utf-8")
    assert (done.returncode, result["passed"], result["protected"]) == (1, True, True)
    assert (result["live"][0]["tripped_at"], result["live"][0]["agrees"]) == (None, False)
    assert '"lead":["The real breaker never trips' in html
    assert "s3cret" not in done.stdout + done.stderr + html + repr(service)


def test_bad_wiring_is_found_before_any_fault(serve, free_port):
    service, breaker = serve(), pybreaker_model(60)
    for change, words in [
        ({"url": service.url.replace("price", "cached")}, "without calling"),
        ({"url": f"http://127.0.0.1:{free_port()}"}, "does not answer"),
        ({"upstream": f"127.0.0.1:{free_port()}"}, "is not up"),
    ]:
        with pytest.raises(HarnessError, match=words):
            breaker.live_drill(ERRORS_503, replace(service, **change))
    with pytest.raises(ConfigError, match="200 a second"):
        BreakerModel(traffic=Traffic(interval=0.001)).live_drill(ERRORS_503, service)


def seen_from_outside(real, believed):
    """Return the live run of a service that behaves exactly as the run `real`."""
    ends = {event.call: event.at for event in real.events if event.kind == "completed"}
    calls = tuple(
        LiveCall(e.at, e.at, ends[e.call], 200)
        if e.kind == "permitted"
        else LiveCall(e.at, None, e.at + 0.001, 503)
        for e in real.events
        if e.kind in ("permitted", "rejected")
    )
    return LiveRun(believed, Limits(), calls, real.permitted_in_outage, lag=0, tolerance=0.1)


@pytest.mark.parametrize("outage", [ERRORS_503, TIMEOUTS, SLOW])
@pytest.mark.parametrize("probes", [1, 2, 5])
@pytest.mark.parametrize("wait", [5.2, 7, 120])
def test_the_times_are_read_from_the_calls_alone(outage, probes, wait):
    settings = {"records": EVERY, "slow_call_threshold": 2, "half_open_probes": probes}
    run = model(**settings, wait_open=wait).simulate(outage)
    live = seen_from_outside(run, run)
    assert live.tripped_at == run.tripped_at
    assert live.closed_at == (run.closed_at and pytest.approx(run.closed_at, abs=0.51))
    assert live.agrees


@pytest.mark.parametrize(
    ("real", "part"), [({"window_size": 20}, "trip"), ({"wait_open": 3}, "first wait")]
)
def test_other_settings_than_the_models_are_a_finding(real, part):
    live = seen_from_outside(model(**real).simulate(ERRORS_503), model().simulate(ERRORS_503))
    assert all(check.result == "met" for check in live.checks)
    assert live.differences[0].startswith(f"The {part}:")
    green = BreakerPlan(incidents=[ERRORS_503]).run()
    review = Review(green.gate, green.blind_spots, live=(live,))
    assert (green.exit_code, review.exit_code) == (0, 1)
    assert review.summary().startswith("The real breaker")


@pytest.mark.parametrize(
    "flaw",
    [
        lambda live: {"affected": 0},
        lambda live: {"lag": 1},
        lambda live: {"calls": (LiveCall(0, None, 0.1, 200), *live.calls[1:])},
        lambda live: {"calls": (*live.calls[:-1], LiveCall(59.5, None, 60, None))},
    ],
    ids=["no fault landed", "behind schedule", "a cache", "the service died"],
)
def test_a_flawed_drill_is_inconclusive(flaw):
    run = model().simulate(ERRORS_503)
    live = seen_from_outside(run, run)
    live.check()
    assert replace(live, **flaw(live)).exit_code == 2
