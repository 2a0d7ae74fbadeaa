"""Sending one operation, of any kind, to one stack."""

import asyncio
import inspect
import json
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

import msgspec

from ...core.errors import ConfigError, OrdealError
from ...net.http import HttpClient
from ...net.response import Headers, NoResponse, Response
from ..config import ComposeConfig
from ..history.portable import variables
from ..topology import Executes, Topology, Unit, compose_variables
from ..workload import templates
from ..workload.cookies import Jar
from ..workload.functions import Predicate, load_function
from ..workload.message import Endpoint, Message, Unsendable, prepare
from ..workload.request import Request
from ..workload.session import Session, Unanswered
from ..workload.templates import UNIQUE

# A function may make several requests, each of which has `request_timeout`.
_TIMEOUTS_FOR_A_FUNCTION = 6
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Raised(Exception):
    """A Python operation raised something other than a lost connection."""


def find_variables(config: ComposeConfig) -> Mapping[str, str]:
    """Return our environment, and from Compose's `.env` the variables that it lacks."""
    missing = {part.text for part in variables(config) if not os.environ.get(part.text)}
    if config.processes or not missing:
        return dict(os.environ)
    env_file = str(config.env_file) if config.env_file else None
    try:
        return {**os.environ, **compose_variables(config.folder, config.files, env_file, missing)}
    except OrdealError:  # Starting the stack says what is wrong with Compose, if it is needed.
        return dict(os.environ)


class Client:
    """Sends a config's operations. Making one checks all that can be, with nothing running."""

    def __init__(self, config: ComposeConfig, environment: Mapping[str, str]) -> None:
        self._config, self._environment = config, environment
        lookup = templates.lookup_in(environment)
        for part in variables(config):
            lookup(part)
        self.endpoint = Endpoint(config.base_url, lookup)
        self.entries = {
            op.name: Endpoint(op.base_url, lookup, f"request {op.name!r}: base_url")
            for op in config.requests
            if op.base_url
        }
        self.initial = {
            name: templates.fill(value, lookup) for name, value in config.initial_state.items()
        }
        self.checks = {
            op.name: Predicate(load_function(op, "check", config.folder))
            for op in config.requests
            if op.check
        }
        self._functions = {
            op.name: load_function(op, "call", config.folder) for op in config.requests if op.call
        }
        self._http = HttpClient(
            ca_file=str(config.folder / config.ca_file) if config.ca_file else None
        )
        health = Request(name="health", path=config.health_path or "/")
        self._health = prepare(health, self.endpoint, lookup, self._shared({}))

    def probe(self, stack: Topology, timeout: float) -> Response | NoResponse:
        return self._exchange(stack, None, timeout, self._health)

    def ready(
        self,
        stack: Topology,
        request: Request,
        state: Mapping[str, object],
        jar: Jar | None,
        origins: Mapping[str, str],
    ) -> tuple[str, Callable[[float], Response | NoResponse]]:
        """Return an operation's path, and a function that sends it with a timeout.

        Args:
            origins: For each name that holds a `Location`, the path that answered with it.
        """
        lookup = templates.lookup_in(self._environment, state)
        if request.call:
            return "", partial(self._call, stack, request, state, jar)
        if request.exec:
            words = [templates.fill_text(word, lookup) for word in request.exec]
            if any("\0" in word for word in words):
                raise Unsendable("a value", "a command")
            return "", partial(self._execute, stack, request, words)
        endpoint, location = self.entries.get(request.name, self.endpoint), None
        if len(parts := templates.parse(request.path)) == 1 and parts[0].kind == "state":
            name, value = parts[0].text, templates.as_text(lookup(parts[0]))
            if name in origins or value.startswith(("/", "http://", "https://")):
                url = urljoin(origins.get(name, "/"), value)
                endpoint, location = self._follow(stack, endpoint, name, url)
        message = prepare(request, endpoint, lookup, self._shared(state), location)
        return message.target, partial(self._exchange, stack, jar, message=message)

    def _shared(self, state: Mapping[str, object]) -> dict[str, object]:
        """Return the default headers whose state has been captured."""
        headers = self._config.headers.items()
        return {k: v for k, v in headers if all(name in state for name in templates.names(v))}

    def _follow(self, stack: Topology, own: Endpoint, name: str, url: str) -> tuple[Endpoint, str]:
        try:
            parts = urlsplit(url)
            place = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError:
            raise Unsendable(f"{{{name}}}", "a URL") from None
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        for endpoint in (own, self.endpoint, *self.entries.values()):
            if place == (endpoint.host, endpoint.port):
                return endpoint, target
        # An app may call itself by a name or a port that holds only inside the stack.
        inside = {None, own.host, *_LOOPBACK, *(unit.service for unit in stack.states())}
        if place[0] not in inside:
            raise Unsendable(f"{{{name}}}", "a request: it points outside the stack")
        return own, target

    def _exchange(
        self, stack: Topology, jar: Jar | None, timeout: float, message: Message
    ) -> Response | NoResponse:
        endpoint = message.endpoint
        address = stack.address(endpoint.host, endpoint.port)
        if address is None:
            return NoResponse("refused", "its port is not published while the service is down")
        message = jar.added_to(message) if jar else message
        answer = self._http.send(
            message.method,
            endpoint.scheme,
            *address,
            message.target,
            headers=message.headers,
            body=message.body,
            timeout=timeout,
            server_name=endpoint.host,
        )
        if jar and isinstance(answer, Response):
            jar.take_from(message, answer)
        return answer

    def _execute(
        self, stack: Topology, request: Request, words: list[str], timeout: float
    ) -> Response | NoResponse:
        if not isinstance(stack, Executes):
            raise ConfigError(f"request {request.name!r}: this topology has no exec().")
        unit = Unit(str(request.service))
        if unit not in stack.states():
            raise ConfigError(f"request {request.name!r}: there is no service {unit.service!r}.")
        try:
            code, out, err = stack.exec(unit, words, timeout)
        except ConnectionRefusedError:
            return NoResponse("refused", f"{unit.service} is not running")
        if code is None:
            return NoResponse("timeout", "the command did not end by the deadline")
        headers = Headers([("exit-code", str(code))])
        return Response(500, headers, out + err) if code else Response(200, headers, out)

    def _call(
        self,
        stack: Topology,
        request: Request,
        state: Mapping[str, object],
        jar: Jar | None,
        timeout: float,
    ) -> Response | NoResponse:
        lookup = templates.lookup_in(self._environment, state)
        headers = templates.fill(self._shared(state), lookup)
        assert isinstance(headers, dict)
        send = partial(self._exchange, stack, jar, timeout)
        session = Session(self.endpoint, headers, str(state[UNIQUE]), send, stack.address)
        result: Future[Any] = Future()

        def work() -> None:
            try:
                value = self._functions[request.name](session, dict(state))
                result.set_result(asyncio.run(value) if inspect.iscoroutine(value) else value)
            except BaseException as error:
                result.set_exception(error)

        threading.Thread(target=work, name="ordeal-call", daemon=True).start()
        try:
            error = result.exception(timeout * _TIMEOUTS_FOR_A_FUNCTION)
        except TimeoutError:
            return NoResponse("timeout", "the function did not return by the deadline")
        if isinstance(error, Unanswered):  # An earlier request of its may have gone through.
            return NoResponse("closed", error.answer.detail)
        if isinstance(error, OrdealError):
            raise error
        if error:
            raise Raised(f"{type(error).__name__}: {error}")
        if isinstance(value := result.result(), Response):
            return value
        try:
            return Response(200, body=json.dumps(msgspec.to_builtins(value)).encode())
        except TypeError as problem:
            raise ConfigError(
                f"request {request.name!r}: its function must return JSON data or a response: "
                f"{problem}"
            ) from None
