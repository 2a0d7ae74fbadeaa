"""Asking whether the workload would notice a wrong answer.

One clean replay is the control. Its real answers are kept, and each mutant is one of them judged
again after a change to the expectation or to the answer, which needs no stack at all.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from msgspec import structs

from ..core.errors import ConfigError
from ..net.http import Response
from . import selectors
from .actions import Send, judged
from .coverage import NO_FAULT
from .executor import Options
from .faults import Target
from .readiness import StartupError
from .request import Request
from .stage import Stage
from .trace import Trace

Outcome = Literal["killed", "survived", "inconclusive"]


@dataclass(frozen=True, slots=True)
class Mutant:
    """One wrong expectation or answer, and whether the workload objected to it."""

    operation: str
    fault: str
    service: str | None
    change: str
    outcome: Outcome
    advice: str = ""


@dataclass(frozen=True, slots=True)
class Mutations:
    """How strong the workload is. `problem` says why the control was unstable, if it was."""

    mutants: tuple[Mutant, ...]
    problem: str = ""

    @property
    def killed(self) -> int:
        return self._count("killed")

    @property
    def survived(self) -> int:
        return self._count("survived")

    @property
    def inconclusive(self) -> int:
        return self._count("inconclusive")

    @property
    def weak(self) -> tuple[str, ...]:
        """The operations to strengthen."""
        return tuple(dict.fromkeys(m.operation for m in self.mutants if m.outcome == "survived"))

    def _count(self, outcome: Outcome) -> int:
        return Counter(mutant.outcome for mutant in self.mutants)[outcome]

    def __repr__(self) -> str:
        return (
            f"<Mutations killed={self.killed} survived={self.survived} "
            f"inconclusive={self.inconclusive}>"
        )


class _Change(NamedTuple):
    description: str
    request: Request
    answer: Response
    advice: str


def mutate(stage: Stage, trace: Trace, budget: int) -> Mutations:
    """Spend at most `budget` mutants on a trace that passed."""
    sites: dict[str, dict[Target, int]] = defaultdict(dict)
    for index, send, after, _ in judged(trace.actions):
        # What was written in a window may be refused in the control, and then is not read.
        steady = not any(getattr(trace.actions[i], "window", False) for i in send.uses.values())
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
    prefix = trace.actions[: max(indices, default=0) + 1]
    try:
        run = stage.play(lambda _: prefix, Options(keep=indices))
        problem = run.failure.message if run.failure else ""
        if not problem and indices - run.answers.keys():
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
        request, places = stage.config.operations[name], chosen[name]
        changes = [list(_changes(request, run.answers[index])) for _, index in places]
        # Diagonally, so that every kind of change and every fault comes up early.
        for shift in range(len(places)):
            for kind in range(max(map(len, changes))):
                place = (kind + shift) % len(places)
                (target, index), options = places[place], changes[place]
                if kind < len(options):
                    change, send = options[kind], run.actions[index]
                    assert isinstance(send, Send)
                    try:
                        verdict = stage.client.judge(run, send, change.request, change.answer)
                        outcome: Outcome = "killed" if verdict.breaches else "survived"
                    except ConfigError:  # The check itself fell over on the changed answer.
                        outcome = "inconclusive"
                    advice = change.advice if outcome == "survived" else ""
                    yield Mutant(name, *target, change.description, outcome, advice)

    rounds = zip_longest(*map(mutants, chosen))
    return Mutations(tuple(islice((m for round_ in rounds for m in round_ if m), budget)))


def _changes(request: Request, answer: Response) -> Iterator[_Change]:
    """Yield the ways to be wrong, those that a weak workload would let through first."""
    if other := next((code for code in request.statuses if code != answer.status), None):
        wrong = replace(answer, status=other)
        if request.expect_status is None and answer.status != 204:
            wrong = replace(answer, status=204, body=b"")
        advice = f"set expect_status = {answer.status}"
        yield _Change(f"status {wrong.status} for {answer.status}", request, wrong, advice)
    reads_body = any(selectors.split(key)[0] == "json" for key in request.expect_json)
    if request.check or not (reads_body or (request.capture and not request.safe)):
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
