"""The worker that runs guards on the current code."""

import sys
from contextlib import closing, suppress
from typing import Any

from ..observe.compare import Comparator
from ..observe.effects import Effects
from ..observe.isolated import IsolatedSide, forking
from ..observe.limits import Limit, Sandbox
from ..observe.observation import Observation, Parameter, Request
from ..observe.process import Channel
from ..observe.runner import Runner
from ..observe.snapshot import thaw
from ..observe.subject import Subject
from ..options import Options, SideEffect
from ..search.referee import mismatch
from ..values.build import build
from ..values.codec import decode
from ..values.names import Names, from_file, resolve
from ..values.terms import node, packed
from .card import outcome_text, place_of
from .records import GuardRecord


def main(channel: Channel) -> None:
    with suppress(EOFError):
        while True:
            sys.path[:], record = channel.receive()
            try:
                channel.send(_check(record))
            except (Exception, SystemExit) as error:
                channel.send(("could_not_run", f"{record.target}: {type(error).__name__}: {error}"))


def _helper(name: str) -> Any:
    try:
        return resolve(name)
    except ImportError:  # Another `tests` package hides the project's.
        return from_file(name, sys.path)


def _check(record: GuardRecord) -> tuple[str, str]:
    def term(data: object) -> Any:
        return decode(data, "the guard")

    names = Names()
    for label, own in record.twins.items():
        with suppress(ImportError, AttributeError):
            names.add_twin(label, resolve(own))
    if record.owner is None:
        subject = Subject(resolve(record.target), record.kind, record.attribute)
    else:
        owner = build(term(record.owner), names, {})
        subject = Subject(getattr(owner, record.attribute) if record.attribute else owner)
    options = Options(
        timeout=record.timeout,
        max_items=record.max_items,
        rtol=record.rtol,
        atol=record.atol,
        compare_output=record.compare_output,
        normalize=_helper(record.normalize) if record.normalize else None,
        compare=_helper(record.compare) if record.compare else None,
        side_effects={
            n: SideEffect(resolve(c), resolve(r)) for n, (c, r) in record.side_effects.items()
        },
    )
    parameters = [Parameter(*pair) for pair in record.parameters]
    expected = Observation(
        record.expected.kind,
        packed(term(record.expected.value)),
        tuple((label, packed(term(data))) for label, data in record.expected.after.items()),
        raw=tuple(build(term(data), names, {}) for data in record.expected.raw) or None,
    )

    effects = Effects(options.side_effects)

    def runner(sandbox: Sandbox) -> Runner:
        return Runner(
            subject,
            parameters,
            names,
            options,
            sandbox,
            effects,
            keywords=record.keywords,
            relaid=record.relaid,
            remote=True,
        )

    case = node("tuple", map(term, record.arguments))
    comparator = Comparator(record.rtol, record.atol, record.relaid)
    call = record.call.replace("\n", "; ")
    with effects.restored(), closing(IsolatedSide(forking(runner, options, "guard"))) as side:
        for _ in range(max(min(record.attempted, 100), 1)):
            side.start(Request([(case, False)], Limit(record.timeout, record.timeout), plain=True))
            (seen,) = side.finish()
            if seen.kind in ("failed", "skipped"):
                return "could_not_run", f"{call}: {thaw(seen.value)[1]}."
            if found := mismatch(expected, seen, comparator, options, names):
                place = place_of(found)
                told = f"{call}\n  expected: {outcome_text(expected)}"
                told += f"\n  observed: {outcome_text(seen)}"
                if place.where not in ("result", "outcome", "exception"):
                    told += f"\n  {place.where} should be {place.old}, and is {place.new}"
                return "broken", told
    return "held", f"{call} {outcome_text(expected)}"
