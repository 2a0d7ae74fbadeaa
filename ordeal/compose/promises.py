"""Judging one answer. Nothing here does I/O, so a kept answer can be judged again."""

import inspect
import json
from collections.abc import Mapping
from typing import NamedTuple

from ..core.errors import ConfigError
from ..net.http import NoResponse, Response
from . import selectors, templates
from .checks import Predicate
from .failure import FailureKind
from .request import Request
from .selectors import MISSING


class Breach(NamedTuple):
    """A broken promise. `promise` is the same in every run; `observed` may hold secrets."""

    property: str
    kind: FailureKind
    promise: str
    observed: str


class Judgement(NamedTuple):
    breaches: list[Breach]
    captured: Mapping[str, object]


def judge(
    request: Request,
    answer: Response | NoResponse,
    lookup: templates.Lookup,
    check: Predicate | None,
) -> Judgement:
    """Hold an answer to a request's promises. Under a wrong status the others are not tried."""
    if isinstance(answer, NoResponse):
        observed = f"no answer: {answer.detail}"
        return Judgement([Breach("status", "request_error", "answer", observed)], {})
    if answer.status not in request.statuses:
        codes = "2xx" if request.expect_status is None else " or ".join(map(str, request.statuses))
        promise, observed = f"answer with status {codes}", f"status {answer.status}"
        return Judgement([Breach("status", "unexpected_status", promise, observed)], {})

    reader, breaches, captured = _Reader(answer), [], {}
    for selector, template in request.expect_json.items():
        expected, found = templates.fill(template, lookup), reader.get(selector)
        if selectors.split(selector)[0] != "json":
            expected = templates.as_text(expected)
        if not selectors.same(found, expected):
            promise = f"answer with {selector} = {_shown(template)}"
            observed = f"{selector} is {'missing' if found is MISSING else _shown(found)}"
            if expected != template:
                observed += f", not {_shown(expected)}"
            breach = Breach(selector, "unexpected_json", promise, observed)
            breaches.append(reader.blame(selector, breach))
    for name, selector in request.capture.items():
        if (found := reader.get(selector)) is MISSING:
            promise = f"answer with {selector}, to capture as {name}"
            breach = Breach(f"capture:{name}", "capture_error", promise, f"{selector} is missing")
            breaches.append(reader.blame(selector, breach))
        else:
            captured[name] = found
    if check and (objection := _run_check(request, check, answer, reader)):
        breaches.append(objection)
    return Judgement(breaches, captured)


class _Reader:
    """Selects from an answer, parsing its body at most once."""

    def __init__(self, response: Response) -> None:
        self._response = response
        self._body: object = MISSING
        self._problem: str | None = None

    def get(self, selector: str) -> object:
        root, *steps = selectors.split(selector)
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
    request: Request, check: Predicate, response: Response, reader: _Reader
) -> Breach | None:
    try:
        verdict = check(response)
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
    return Breach("check", "unexpected_json", "pass its check", observed)


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
