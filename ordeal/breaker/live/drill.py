"""Driving a running service through an outage, in real time."""

import socket
import threading
import time
from bisect import bisect_left
from dataclasses import replace

from ...core.errors import ConfigError, HarnessError
from ...core.events import Event, OnEvent
from ...net.http import HttpClient, NoResponse, Response
from ...net.link import LinkMode, LinkProxy
from ..config.breaker import BreakerConfig
from ..config.latency import percentile
from ..config.outage import Outage, OutageKind
from ..config.traffic import Traffic
from ..config.values import TICK
from ..gate.limits import Limits
from ..simulate.run import simulate
from .result import LiveCall, LiveRun
from .service import Service

MAX_CALLS = 100_000
MAX_CALLS_A_SECOND = 200
MAX_OPEN_REQUESTS = 1_000

_MODES: dict[OutageKind, LinkMode] = {
    "http_503": "error",
    "timeout": "hang",
    "refused": "reset",
    "slow": "slow",
}


class _Driver:
    """Sends requests on schedule, each on a thread, so that a hung one delays no other."""

    def __init__(self, service: Service) -> None:
        self._service, self._client = service, HttpClient()
        self._began = time.monotonic()
        self.open: set[threading.Thread] = set()
        self.answers: list[tuple[float, float, int | None]] = []
        self.dependency_calls: list[float] = []
        self.errors: list[Exception] = []

    def now(self) -> float:
        return time.monotonic() - self._began

    def restart_clock(self) -> None:
        self.dependency_calls.clear()
        self._began = time.monotonic()

    def saw_call(self) -> None:
        self.dependency_calls.append(self.now())

    def request(self, timeout: float) -> Response | NoResponse:
        target, headers = self._service.target(), self._service.headers
        return self._client.send("GET", *target, headers=headers, body=None, timeout=timeout)

    def launch(self, timeout: float) -> None:
        if len(self.open) >= MAX_OPEN_REQUESTS:
            raise HarnessError(f"The service has left {MAX_OPEN_REQUESTS:,} requests unanswered.")
        thread = threading.Thread(target=self._call, args=(self.now(), timeout), daemon=True)
        self.open.add(thread)
        thread.start()

    def _call(self, sent: float, timeout: float) -> None:
        try:
            answer = self.request(timeout)
            self.answers.append((self.now(), sent, getattr(answer, "status", None)))
        except Exception as error:
            self.errors.append(error)
        finally:
            self.open.discard(threading.current_thread())

    def calls(self) -> tuple[LiveCall, ...]:
        """Pair requests with calls to the dependency, by time alone.

        In order of answer, each request takes the earliest unclaimed call made while it was open.
        That pairs as many as can be paired; a request left without one was turned away.
        """
        unclaimed, calls = list(self.dependency_calls), []
        for answered, sent, status in sorted(self.answers, key=lambda answer: answer[0]):
            index = bisect_left(unclaimed, sent)
            through = index < len(unclaimed) and unclaimed[index] <= answered
            reached = round(unclaimed.pop(index), 3) if through else None
            calls.append(LiveCall(round(sent, 3), reached, round(answered, 3), status))
        return tuple(sorted(calls, key=lambda call: call.sent))


def drill(
    config: BreakerConfig,
    traffic: Traffic,
    outage: Outage,
    service: Service,
    limits: Limits,
    on_event: OnEvent,
) -> LiveRun:
    ticks = traffic.ticks
    if len(ticks) > min(MAX_CALLS, MAX_CALLS_A_SECOND * traffic.duration):
        raise ConfigError(
            f"A live drill sends at most {MAX_CALLS:,} calls, and {MAX_CALLS_A_SECOND} a second. "
            f"This traffic has {len(ticks):,} in {traffic.duration:g} s."
        )
    if outage.share < 1 or outage.is_random:
        raise ConfigError("A live drill fails every call alike. Leave out share and percentiles.")
    if traffic.attempts > 1:
        raise ConfigError(
            "A live drill cannot tell a retry from a new call. Turn the retry off in the service "
            "under test, and say so: attempts = 1 under [breaker.traffic]."
        )
    # The link fails a call at once, so that is what the model is asked about.
    if outage.kind in ("http_503", "refused"):
        outage = replace(outage, latency=TICK)
    # At equal times the fault's edge comes first, as in the model.
    steps = [(outage.end, "heal"), (outage.start, "inject"), *((t / 1000, "send") for t in ticks)]
    driver, upstream, lag = _Driver(service), service.address("upstream"), 0.0
    with LinkProxy(service.address("listen"), lambda: upstream, driver.saw_call) as link:
        _check_dependency(service)
        _check_wiring(driver, link, service, traffic.timeout + 5)
        driver.restart_clock()
        for done, (due, step) in enumerate(sorted(steps)):
            if due > traffic.duration or driver.errors:
                break
            time.sleep(max(0, due - driver.now()))
            lag = max(lag, driver.now() - due)
            if step == "inject":
                link.inject(_MODES[outage.kind], delay=percentile(outage.delay, 50))
            elif step == "heal":
                link.heal()
            else:
                # A service with a lock may keep a request queued for the rest of the run.
                driver.launch(traffic.duration - due + traffic.timeout + 5)
            phase = "outage" if outage.start <= due < outage.end else "healthy"
            on_event(Event("live drill", f"{due:.0f} s, {phase}", done + 1, len(steps)))
        link.heal()
        for thread in list(driver.open):
            thread.join()
        link.check()
        if driver.errors:
            raise driver.errors[0]
        _check_dependency(service)
        affected = link.affected
    model = simulate(config, traffic, outage)
    return LiveRun(model, limits, driver.calls(), affected, round(lag, 3), service.tolerance)


def _check_dependency(service: Service) -> None:
    """Calls to a dependency that is really down can end unseen, and would pass for rejections."""
    try:
        socket.create_connection(service.address("upstream"), timeout=5).close()
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise HarnessError(f"The dependency at {service.upstream} is not up: {why}.") from None


def _check_wiring(driver: _Driver, link: LinkProxy, service: Service, timeout: float) -> None:
    answer, target = driver.request(timeout), service.target()
    link.check()
    place = f"The service at {target.host}:{target.port}"
    if isinstance(answer, NoResponse):
        raise HarnessError(f"{place} does not answer: {answer.detail}.")
    if not driver.dependency_calls:
        raise HarnessError(
            f"{place} answered {answer.status} without calling {service.listen}. Point it at that "
            "address for its dependency, and start with its breaker closed."
        )
    if answer.status >= 400:
        raise HarnessError(f"{place} answers {answer.status} before any fault.")
