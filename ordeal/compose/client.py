"""Using the app like a client: send a request, poll if its promise allows, and judge the answer."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from ..core.errors import ConfigError
from ..net.http import NoResponse, Response
from . import templates
from .actions import Send
from .checks import load_check
from .config import ComposeConfig
from .portable import variables
from .promises import Breach, Judgement, judge
from .recorder import Recorder
from .request import Request
from .run import Run
from .topology import Topology
from .wire import Endpoint, Unsendable

# The last poll may run this far past `within`, so that it is not cut off the moment it is sent.
_LAST_POLL_SECONDS = 0.25


class Exchange(NamedTuple):
    """A request's record, with the raw answer and what was made of it."""

    record: Send
    answer: Response | NoResponse | None
    judgement: Judgement


class Client:
    """Sends a config's requests. Making one checks all that can be checked with nothing running."""

    def __init__(self, config: ComposeConfig, recorder: Recorder) -> None:
        self._config, self._recorder = config, recorder
        for part in variables(config):
            templates.from_environment(part)
        self.endpoint = Endpoint(config)
        self._checks = {op.name: load_check(op, config.folder) for op in config.requests}
        self._initial = {
            name: templates.fill(value, templates.from_environment)
            for name, value in config.initial_state.items()
        }
        health = Request(name="health", path=config.health_path or "/")
        self._health = self.endpoint.prepare(health, templates.from_environment)

    def probe(self, topology: Topology, timeout: float) -> Response | NoResponse:
        return self.endpoint.send(topology, self._health, timeout)

    def judge(self, run: Run, send: Send, request: Request, answer: Response) -> Judgement:
        """Judge an answer as if `request` had got it at that point of the run."""
        return judge(request, answer, self._lookup(run, send), self._checks[request.name])

    def send(
        self,
        topology: Topology,
        run: Run,
        send: Send,
        *,
        tamper: Callable[[bytes], bytes] | None = None,
        within: float | None = None,
    ) -> Exchange:
        """Perform one action. With `tamper` it is in a fault window, and is not judged.

        Args:
            within: Seconds to poll for, in place of the request's own.
        """
        request, lookup, at = self._config.operations[send.name], self._lookup(run, send), run.now()
        window = tamper is not None
        if not all(source in run.values for source in send.uses.values()):
            # It reads back a write that was acknowledged in a window, and this time was not.
            record = Send(send.name, send.uses, None, window, at, error="skipped")
            return Exchange(record, None, Judgement([], {}))
        try:
            message = self.endpoint.prepare(request, lookup)
        except Unsendable as problem:
            if not send.uses:
                raise ConfigError(f"request {request.name!r}: {problem}.") from None
            observed = (
                f"it is not, so nothing was sent: {[run.values[i] for i in send.uses.values()]}"
            )
            promise = f"be given state that it can use: {problem}"
            breaches = [] if window else [Breach("status", "capture_error", promise, observed)]
            broken = tuple(breach.property for breach in breaches)
            record = Send(send.name, send.uses, None, window, at, error="unsendable", broken=broken)
            return Exchange(record, None, Judgement(breaches, {}))

        patience = 0.0 if window else within or request.within or 0.0
        timeout = send.timeout or self._config.request_timeout
        began, polls = time.monotonic(), 0
        answer: Response | NoResponse | None = None
        judgement = Judgement([], {})
        while True:
            left = patience - (time.monotonic() - began)
            limit = min(timeout, max(left, 0) + _LAST_POLL_SECONDS) if patience else timeout
            latest, polls = self.endpoint.send(topology, message, limit), polls + 1
            cut_short = isinstance(latest, NoResponse) and latest.reason == "timeout"
            if answer is not None and cut_short and limit < timeout:
                break  # Our own deadline ended this poll, so the one before is the last answer.
            answer = latest
            if isinstance(answer, Response):
                self._recorder.learn(answer)
                answer = replace(answer, body=tamper(answer.body)) if tamper else answer
            if window:
                judgement = Judgement([], self._acknowledged(request, answer, lookup))
            else:
                judgement = judge(request, answer, lookup, self._checks[request.name])
            self._recorder.learn_captures(request, judgement.captured)
            waited = time.monotonic() - began
            if not judgement.breaches or waited >= patience:
                break
            time.sleep(min(0.02 + waited / 20, 0.5, patience - waited))

        record = Send(
            send.name,
            send.uses,
            send.timeout,
            window,
            at,
            run.since(at),
            message.target,
            answer.status if isinstance(answer, Response) else None,
            answer.reason if isinstance(answer, NoResponse) else None,
            sha256(answer.body).hexdigest() if isinstance(answer, Response) else "",
            polls,
            broken=tuple(breach.property for breach in judgement.breaches),
        )
        return Exchange(record, answer, judgement)

    def _acknowledged(
        self, request: Request, answer: Response | NoResponse, lookup: templates.Lookup
    ) -> Mapping[str, object]:
        """Return the captures of a write in a fault window, if it was answered as a success.

        The app may refuse it then. But once it has said yes, the write must be there afterwards.
        """
        if request.capture and not request.safe:
            with suppress(ConfigError):
                verdict = judge(request, answer, lookup, self._checks[request.name])
                return {} if verdict.breaches else verdict.captured
        return {}

    def _lookup(self, run: Run, send: Send) -> templates.Lookup:
        def lookup(part: templates.Part) -> object:
            if part.kind == "env":
                return templates.from_environment(part)
            source = send.uses.get(part.text)
            return self._initial[part.text] if source is None else run.values[source][part.text]

        return lookup
