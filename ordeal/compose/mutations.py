"""Asking whether the workload would notice a wrong answer.

One clean replay is the control. Its real answers are kept, and each mutant is one of them judged
again after a change to the expectation or to the answer, which needs no stack at all.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest
from typing import NamedTuple

from msgspec import structs

from ..core.errors import ConfigError
from ..net.response import Response
from .check.answers import read_answer
from .check.coverage import NO_FAULT
from .check.promises import standing
from .faults import Target
from .history.actions import judged
from .history.entries import History
from .history.trace import Trace
from .perform.driver import Options
from .perform.harness import Harness
from .perform.readiness import StartupError
from .results.mutants import Mutant, Mutations, Outcome
from .workload import selectors
from .workload.request import Request


class _Change(NamedTuple):
    description: str
    request: Request
    answer: Response
    advice: str


def mutate(harness: Harness, trace: Trace, budget: int) -> Mutations:
    """Spend at most `budget` mutants on a trace that passed."""
    sites: dict[str, dict[Target, int]] = defaultdict(dict)
    for index, send, after, _ in judged(trace.actions):
        # What was written in a window may be refused in the control, and then is not read.
        sources = (trace.actions[source] for source in send.uses.values())
        steady = not any(getattr(a, "window", 0) or getattr(a, "client", 0) for a in sources)
        if steady and (after or not trace.faults):
            sites[send.name].setdefault(after or NO_FAULT, index)
    share = -(-budget // max(len(sites), 1))
    chosen = {}
    for turn, (name, places) in enumerate(islice(sites.items(), budget)):
        # Each operation starts at another fault, so that a small budget reaches them all.
        targets = list(places.items())
        turn %= len(targets)
        chosen[name] = (targets[turn:] + targets[:turn])[:share]
    indices = {index for places in chosen.values() for _, index in places}
    options = Options(keep=indices)
    run = harness.new_run(options)
    try:
        harness.play(run, trace.steps[: max(indices, default=0) + 1], options)
        problem = run.failure.message if run.failure else ""
        if not problem and not all(_response(run.history, index) for index in indices):
            problem = "a write that was acknowledged during a fault was refused this time"
    except StartupError as error:
        problem = str(error).partition("\n")[0]
    if problem:
        unjudged = (
            Mutant(name, *target, "not tried", "inconclusive")
            for name, places in chosen.items()
            for target, _ in places
        )
        return Mutations(tuple(islice(unjudged, budget)), problem)

    def mutants(name: str) -> Iterator[Mutant]:
        request, places = harness.config.operations[name], chosen[name]
        answers = (_response(run.history, index) for _, index in places)
        changes = [list(_changes(request, answer)) for answer in answers if answer]
        # Diagonally, so that every kind of change and every fault comes up early.
        for shift in range(len(places)):
            for kind in range(max(map(len, changes))):
                place = (kind + shift) % len(places)
                (target, index), ways = places[place], changes[place]
                if kind < len(ways):
                    change = ways[kind]
                    outcome = _outcome(harness, run.history, index, change)
                    advice = change.advice if outcome == "survived" else ""
                    certain = change.request is not request
                    yield Mutant(name, *target, change.description, outcome, advice, certain)

    rounds = zip_longest(*map(mutants, chosen))
    return Mutations(tuple(islice((m for round_ in rounds for m in round_ if m), budget)))


def _response(history: History, id: int) -> Response | None:
    answer = history.answer(id)
    return answer.response if answer else None


def _outcome(harness: Harness, history: History, id: int, change: _Change) -> Outcome:
    answer, check = history.answer(id), harness.client.checks.get(change.request.name)
    assert answer
    try:
        reading = read_answer(change.request, change.answer, answer.state, history.variables, check)
    except ConfigError:  # The check itself fell over on the changed answer.
        return "inconclusive"
    changed = replace(answer, breaches=(), tallies=reading.tallies)
    objected = reading.breaches or standing(history, id, changed, history.ended[id].at)
    return "killed" if objected else "survived"


def _changes(request: Request, answer: Response) -> Iterator[_Change]:
    """Yield the ways to be wrong, those that a weak workload would let through first."""
    other = next((code for code in request.statuses if code != answer.status), None)
    if other and not (request.call or request.exec):
        wrong = replace(answer, status=other)
        if request.expect_status is None and answer.status != 204:
            wrong = replace(answer, status=204, body=b"")
        advice = f"set expect_status = {answer.status}"
        yield _Change(f"status {wrong.status} for {answer.status}", request, wrong, advice)
    reads_body = any(selectors.split(key)[0] in ("json", "text") for key in request.expect_json)
    if (
        request.check
        or request.expect_history
        or not (reads_body or (request.capture and not request.safe))
    ):
        try:
            body = answer.json()
        except ValueError:
            body = None
        if body not in (None, {}, []):
            wrong = replace(answer, body=json.dumps(_altered(body)).encode())
            advice = "add expect_json for a value in the body"
            yield _Change("every value in the body changed", request, wrong, advice)
    for selector, value in request.expect_json.items():
        expected = {**request.expect_json, selector: _altered(value)}
        mutant = structs.replace(request, expect_json=expected)
        yield _Change(f"another {selector} expected", mutant, answer, f"check {selector}")
    status = 200 if answer.status == 500 else 500
    mutant = structs.replace(request, expect_status=status)
    yield _Change(f"status {status} expected", mutant, answer, "set expect_status")


def _altered(value: object) -> object:
    """Return a value of the same shape, with every leaf different."""
    if isinstance(value, dict):
        return {key: _altered(item) for key, item in value.items()} or {"changed": True}
    if isinstance(value, list):
        return [_altered(item) for item in value] or ["changed"]
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return -1 - value if value != -0.5 else 0
    return f"changed {value}"
