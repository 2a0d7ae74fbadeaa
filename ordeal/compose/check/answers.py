"""Reading one answer: what it gives, and which of its request's promises it does not keep."""

import inspect
import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from ...core.errors import ConfigError
from ...net.response import NoResponse, Response
from ..history.entries import Breach
from ..workload import selectors, templates
from ..workload.functions import Predicate
from ..workload.request import Pattern, Request
from ..workload.selectors import MISSING
from ..workload.templates import UNIQUE


class Reading(NamedTuple):
    """`tallies` has the value at each path of `expect_history`."""

    breaches: list[Breach]
    captured: Mapping[str, object] = {}
    tallies: Mapping[str, object] = {}


def read_answer(
    request: Request,
    answer: Response | NoResponse,
    state: Mapping[str, object],
    variables: Mapping[str, str],
    check: Predicate | None,
) -> Reading:
    """Hold an answer to a request's promises. Under a wrong status the others are not tried."""
    if isinstance(answer, NoResponse):
        observed = f"no answer: {answer.detail}"
        return Reading([Breach("status", "request_error", "answer", observed)])
    if answer.status not in request.statuses:
        codes = "2xx" if request.expect_status is None else " or ".join(map(str, request.statuses))
        promise, observed = f"answer with status {codes}", f"status {answer.status}"
        if request.exec:
            promise, observed = "exit with code 0", f"exit code {answer.headers['exit-code']}"
        return Reading([Breach("status", "unexpected_status", promise, observed)])

    reader, breaches = _Reader(answer), []
    lookup = templates.lookup_in(variables, state)
    for selector, template in request.expect_json.items():
        expected, found = expectation(selector, template, lookup), reader.get(selector)
        if not selectors.same(found, expected):
            promise = f"answer with {selector} = {shown(template)}"
            observed = f"{selector} is {shown(found)}"
            if expected != template:
                observed += f", not {shown(expected)}"
            breach = Breach(selector, "unexpected_json", promise, observed, found)
            breaches.append(reader.blame(selector, breach))
    captured = {}
    for name, source in request.capture.items():
        selector = request.sources.get(name, "")
        found = reader.get(selector) if selector else state[UNIQUE]
        if isinstance(source, Pattern) and found is not MISSING:
            match = re.search(source.regex, templates.as_text(found))
            found = match[min(match.re.groups, 1)] if match else MISSING
        if found is MISSING:
            what = f"a match in {selector}" if isinstance(source, Pattern) else selector
            promise = f"answer with {what}, to capture as {name}"
            breach = Breach(f"capture:{name}", "capture_error", promise, f"{what} is missing")
            breaches.append(reader.blame(selector, breach))
        else:
            captured[name] = found
    if check and (objection := _run_check(request, check, answer, state, reader)):
        breaches.append(objection)
    return Reading(breaches, captured, {path: reader.get(path) for path in request.expect_history})


def expectation(selector: str, template: object, lookup: templates.Lookup) -> object:
    """Return the value that is expected at a path. Outside a JSON body, that is text."""
    expected = templates.fill(template, lookup)
    return expected if selectors.split(selector)[0] == "json" else templates.as_text(expected)


def shown(value: object) -> str:
    return "missing" if value is MISSING else json.dumps(value, ensure_ascii=False, sort_keys=True)


class _Reader:
    """Selects from an answer, parsing its body at most once."""

    def __init__(self, response: Response) -> None:
        self._response = response
        self._body: object = MISSING
        self._problem: str | None = None

    def get(self, selector: str) -> object:
        root, *steps = selectors.split(selector)
        if root == "text":
            return self._response.text.strip()
        if root == "headers":
            return self._response.headers.get(steps[0], MISSING)
        if root == "cookies":
            lines = self._response.headers.get_all("set-cookie")
            pairs = (line.partition(";")[0].partition("=") for line in lines)
            return {name.strip(): value.strip() for name, _, value in pairs}.get(steps[0], MISSING)
        if self._body is MISSING and self._problem is None:
            try:
                self._body = self._response.json()
            except ValueError as error:
                self._problem = str(error)
        return selectors.pick(self._body, steps)

    def blame(self, selector: str, breach: Breach) -> Breach:
        """Name a body that is not JSON as the cause, rather than the value missing from it."""
        if self._problem and selectors.split(selector)[0] == "json":
            return Breach(breach.property, "invalid_json", "answer with JSON", self._problem)
        return breach


def _run_check(
    request: Request,
    check: Predicate,
    response: Response,
    state: Mapping[str, object],
    reader: _Reader,
) -> Breach | None:
    try:
        verdict = check(response, state)
        if inspect.iscoroutine(verdict) or inspect.isgenerator(verdict):
            verdict.close()
            raise TypeError("it must return true or false, not a coroutine or a generator")
        if verdict:
            return None
        observed = f"the check returned {verdict!r}"
    except AssertionError as error:
        observed = f"the check raised AssertionError: {error}"
    except (Exception, SystemExit) as error:
        reader.get("json")
        breach = reader.blame("json", Breach("check", "unexpected_json", "", ""))
        if breach.observed == str(error) and isinstance(error, ValueError):
            return breach
        if not isinstance(error, LookupError):
            raise ConfigError(
                f"request {request.name!r}: its check raised {type(error).__name__}: {error}"
            ) from None
        observed = f"the answer lacks what the check reads: {type(error).__name__}: {error}"
    return Breach("check", "unexpected_json", "pass its check", observed, check.reads_state)
