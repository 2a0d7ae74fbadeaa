"""Performing one `Call`: send it, again where its promise allows, and say what came back."""

import secrets
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

from ...core.errors import ConfigError
from ...net.response import NoResponse, Response
from ..check.answers import Reading, read_answer
from ..check.promises import demand, standing
from ..history.entries import Answer, Breach, Entry, History, Kind
from ..history.redaction import Redactor
from ..history.steps import Call, Step
from ..topology import Topology
from ..workload.cookies import Jar
from ..workload.message import Unsendable
from ..workload.request import Request
from ..workload.templates import UNIQUE
from .client import Client, Raised
from .clock import Clock

# The last poll may run this far past `within`, so that it is not cut off the moment it is sent.
_LAST_POLL_SECONDS = 0.25
_STREAM_PAUSE = 0.01

Tamper = Callable[[bytes], bytes]


def new_unique() -> str:
    """Return a value that is valid in a name, an address and a path, and that was never used."""
    return f"u0{secrets.token_hex(6)}q"


class Caller:
    """The clients of one stack. `keep` are the steps whose responses are wanted afterwards."""

    def __init__(
        self,
        history: History,
        stack: Topology,
        client: Client,
        redactor: Redactor,
        clock: Clock,
        keep: Collection[int] = (),
    ) -> None:
        self._history, self._config, self._stack = history, history.config, stack
        self._client, self._redactor, self._clock, self._keep = client, redactor, clock, keep
        self._jar = Jar() if self._config.cookies else None
        self._latest: dict[str, object] = {}

    def perform(self, step: Step, tamper: Tamper | None, stop: threading.Event) -> None:
        """Record the call's start and its end. A stream goes on until `stop`."""
        history, call = self._history, self._history.call(step.id)
        # Another client is the same user on another connection, so it starts with the same cookies.
        jar = Jar(self._jar) if self._jar and step.client else self._jar
        before = self._look_first(step)
        history.record(Entry(step.id, self._clock.now(), "invoke"))
        if not all(name in history.captured(source) for name, source in call.uses.items()):
            # It reads back a write that was acknowledged in a window, and this time was not.
            answer = Answer(error="skipped")
        elif call.stream:
            answer = self._stream(step.id, jar, stop)
        else:
            answer = self._insist(step.id, jar, tamper)
        request = self._config.operations[call.name]
        disturbed = step.client or history.settings[step.id].faults
        if answer.breaches or (request.safe and disturbed):
            answer.captured = {}
        if not (answer.breaches or answer.tallies or step.id in self._keep):
            answer.response = None
        kind = _kind(request, answer)
        answer.unchanged = kind == "ok" and self._changed_nothing(call, answer, before)
        self._latest.update(answer.captured)
        history.record(Entry(step.id, self._clock.now(), kind, answer))

    def heals(self, id: int, seconds: float) -> bool:
        """Send a failed call again for a while, off the record, and say whether it came right."""
        deadline, began = self._clock.now() + seconds, self._clock.now()
        while (now := self._clock.now()) < deadline:
            answer = self._send(
                id, self._jar, min(self._config.request_timeout, deadline - now + 1)
            )
            if not standing(self._history, id, answer, self._clock.now()):
                return True
            self._clock.sleep(min(0.02 + (now - began) / 20, 0.5))
        return False

    def _insist(self, id: int, jar: Jar | None, tamper: Tamper | None) -> Answer:
        """Send until the promises hold, or until there is no more excuse for them not to."""
        clock, call = self._clock, self._history.call(id)
        request, required = self._config.operations[call.name], demand(self._history, id)
        timeout, began = call.timeout or self._config.request_timeout, clock.now()
        if required is None:
            return self._send(id, jar, timeout, tamper)
        deadline = max(began, required.since) + (request.within or 0.0)

        def limit() -> float:
            left = max(deadline - clock.now(), 0.0)
            return min(timeout, left + _LAST_POLL_SECONDS) if request.within else timeout

        answer = self._send(id, jar, limit())
        while answer.error != "unsendable" and standing(self._history, id, answer, clock.now()):
            now = clock.now()
            if answer.sent_at >= required.since and now >= deadline:
                break
            if request.repeatable:
                clock.sleep(min(0.02 + (now - began) / 20, 0.5, deadline - now))
            else:  # The same send is never repeated. A new one follows once the grace is over.
                clock.sleep(required.since - now)
            allowed = limit()
            unique = answer.uniques[-1] if request.repeatable else None
            latest = self._send(id, jar, allowed, unique=unique)
            latest.polls = answer.polls + 1
            if latest.error == "timeout" and allowed < timeout and answer.sent_at >= required.since:
                answer.polls += 1
                break  # Our own deadline ended this poll, so the one before is the last answer.
            if not request.safe and _kind(request, answer) != "fail":
                latest.uniques = (*answer.uniques, *latest.uniques)
            answer = latest
        return answer

    def _stream(self, id: int, jar: Jar | None, stop: threading.Event) -> Answer:
        """Return the worst answer, with the counts of all."""
        worst: Answer | None = None
        sent = failed = 0
        longest, failing_since = 0.0, None
        while worst is None or not stop.wait(_STREAM_PAUSE):
            answer = self._send(id, jar, self._config.request_timeout)
            sent += 1
            if answer.breaches:
                failed += 1
                failing_since = failing_since or answer.sent_at
                longest = max(longest, self._clock.now() - failing_since)
            else:
                failing_since = None
            if not worst or (answer.cut, bool(answer.breaches)) > (worst.cut, bool(worst.breaches)):
                worst = answer
        return replace(worst, polls=sent, failed=failed, failed_seconds=longest, tallies={})

    def _send(
        self,
        id: int,
        jar: Jar | None,
        timeout: float,
        tamper: Tamper | None = None,
        *,
        unique: str | None = None,
    ) -> Answer:
        history, call = self._history, self._history.call(id)
        request, unique = self._config.operations[call.name], unique or new_unique()
        state = self._state(call, unique)
        answer = Answer(state=state, uniques=(unique,), sent_at=self._clock.now())
        try:
            answer.path, send = self._client.ready(
                self._stack, request, state, jar, self._origins(call)
            )
            response = send(timeout)
        except Unsendable as problem:
            if not call.uses:
                raise ConfigError(f"request {request.name!r}: {problem}.") from None
            observed = f"it is not, so nothing was sent: {[state[name] for name in call.uses]}"
            promise = f"be given state that it can use: {problem}"
            answer.breaches = [Breach("status", "capture_error", promise, observed)]
            answer.error = "unsendable"
            return answer
        except Raised as error:
            answer.breaches = [Breach("status", "request_error", "return", f"it raised {error}")]
            answer.error = "raised"
            return answer
        if isinstance(response, NoResponse):
            answer.error = response.reason
            answer.cut = response.reason == "closed" and response.begun
        else:
            self._redactor.learn(response)
            response = replace(response, body=tamper(response.body)) if tamper else response
            answer.status, answer.response = response.status, response
            answer.body = sha256(response.body).hexdigest()
        try:
            check = self._client.checks.get(request.name)
            reading = read_answer(request, response, state, history.variables, check)
        except ConfigError as error:
            if demand(history, id):
                raise
            # A check need not be written for what an app answers in an outage.
            reading = Reading([Breach("check", "unexpected_json", "pass its check", str(error))])
        answer.breaches, answer.captured, answer.tallies = reading
        self._redactor.learn_captures(request, answer.captured)
        return answer

    def _state(self, call: Call, unique: str) -> dict[str, object]:
        """Return all state: what the call uses, what came with that, and else the latest."""
        history = self._history
        state = {UNIQUE: unique, **self._client.initial}
        if call.name in self._client.checks or self._config.operations[call.name].call:
            state |= self._latest
            for source in sorted(call.uses.values()):
                state |= history.state(source)
        return state | {name: history.captured(at)[name] for name, at in call.uses.items()}

    def _origins(self, call: Call) -> Mapping[str, str]:
        origins = {}
        for name, source in call.uses.items():
            selector = self._config.operations[self._history.call(source).name].capture[name]
            if str(selector).lower() in ("headers.location", "headers.content-location"):
                answer = self._history.answer(source)
                origins[name] = answer.path if answer else "/"
        return origins

    def _look_first(self, step: Step) -> dict[str, Response | NoResponse]:
        """Before the first send of a write that is always the same, send the reads of it."""
        history, call = self._history, self._history.call(step.id)
        reads = self._config.workload.restated.get(call.name, ())
        if not reads or history.calls[call.name] != [step.id]:
            return {}
        setting = history.settings[step.id]
        if setting.episode is not None or setting.recovery == step.id - 1:
            return {}  # The first request after a recovery must be the workload's own.
        state, seen = {UNIQUE: new_unique(), **self._client.initial, **self._latest}, {}
        for name in reads:
            with suppress(Raised, Unsendable):
                request = self._config.operations[name]
                _, send = self._client.ready(self._stack, request, state, self._jar, {})
                seen[name] = send(self._config.request_timeout)
        return seen

    def _changed_nothing(
        self, call: Call, answer: Answer, before: Mapping[str, Response | NoResponse]
    ) -> bool:
        """Whether what a write promises was there already, so that its loss would not show."""
        history, workload = self._history, self._config.workload
        if not (reads := workload.restated.get(call.name)) or answer.breaches:
            return False
        if before:
            state = {**answer.state, **self._latest, **answer.captured}
            return all(self._holds(name, response, state) for name, response in before.items())
        done = (id for id in reversed(history.calls[call.name]) if id in history.ended)
        last = next((id for id in done if history.ended[id].kind == "ok"), None)
        expected = {name for read in reads for name in workload.expected(read)}
        return last is not None and all(
            history.captured(last).get(name) == answer.captured.get(name) for name in expected
        )

    def _holds(self, name: str, seen: Response | NoResponse, state: Mapping[str, object]) -> bool:
        request, check = self._config.operations[name], self._client.checks.get(name)
        try:
            return not read_answer(request, seen, state, self._history.variables, check).breaches
        except ConfigError:  # Its check was not written for a value that is not there yet.
            return False


def _kind(request: Request, answer: Answer) -> Kind:
    """Say whether the operation took effect."""
    status = answer.status
    if status is None:
        return "fail" if answer.error in ("refused", "unsendable", "skipped") else "unknown"
    if 400 <= status < 500:
        return "fail"
    return "ok" if status < 400 and status in request.statuses else "unknown"
