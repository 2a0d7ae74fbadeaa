"""The worker that runs guards on the current code."""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from ..contain import Allow, Folders, confine, learn
from ..observe.compare import Comparator
from ..observe.effects import Effects
from ..observe.isolated import IsolatedSide, forking
from ..observe.labels import FILES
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
from .secrets import Secrets, lacking, secrets_of

_NOT_COPIED = (".git", ".venv", "venv", "node_modules", "__pycache__", ".tox", ".ordeal")


def main(channel: Channel) -> None:
    entered = False
    with suppress(EOFError):
        while True:
            folder, scratch, search_path, allow, record = channel.receive()
            try:
                if not entered:
                    _enter(folder, scratch, search_path, allow, record)
                    entered = True
                answer = _check(record)
            except (Exception, SystemExit) as error:
                answer = "could_not_run", f"{record.target}: {type(error).__name__}: {error}"
            channel.send((answer[0], Secrets(secrets_of()).text(answer[1])))


def _enter(
    folder: str, scratch: str, search_path: Sequence[str], allow: Allow, record: GuardRecord
) -> None:
    """The user's files are only read. A call that is judged by what it writes gets a copy."""

    def import_from(top: str) -> None:
        sys.path[:] = [
            *(os.path.normpath(os.path.join(top, r)) for r in record.roots),
            *search_path,
        ]

    import_from(folder)
    if captures := [resolve(capture) for capture, _ in record.side_effects.values()]:
        allow |= learn(lambda: [capture() for capture in captures])
    copy = ""
    if FILES in record.expected.after:
        skipped = shutil.ignore_patterns(*_NOT_COPIED)
        copy = shutil.copytree(folder, os.path.join(scratch, "checkout"), True, skipped)
    top = confine(Folders.under(scratch, copy), allow).folders.checkout or folder
    os.chdir(top)
    import_from(top)


def _helper(name: str) -> Any:
    try:
        return resolve(name)
    except ImportError:  # Another `tests` package hides the project's.
        return from_file(name, sys.path)


def _check(record: GuardRecord) -> tuple[str, str]:
    def term(data: object) -> Any:
        return decode(data, "the guard")

    names = Names()
    assert record.kind != "test"
    for label, own in record.twins.items():
        with suppress(ImportError, AttributeError):
            names.add_twin(label, resolve(own))
    if record.owner is None:
        subject = Subject(resolve(record.target), record.kind, record.attribute)
    else:
        owner = build(Secrets(secrets_of()).reveal(term(record.owner)), names, {})
        subject = Subject(getattr(owner, record.attribute) if record.attribute else owner)
    known = secrets_of()  # After the import, which may have loaded a `.env` file.
    if unset := lacking(record.secrets, known):
        return "could_not_run", f"{record.call}: {unset}"
    needed = Secrets({label: known[label] for label in record.secrets})
    options = Options(
        ignore=tuple(record.ignore),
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
        raw=tuple(build(needed.reveal(term(data)), names, {}) for data in record.expected.raw)
        or None,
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

    case = needed.reveal(node("tuple", map(term, record.arguments)))
    comparator = Comparator(record.rtol, record.atol, record.relaid)
    call = record.call.replace("\n", "; ")
    with effects.restored(), closing(IsolatedSide(forking(runner, options, "guard"))) as side:
        for _ in range(max(min(record.attempted, 100), 1)):
            side.start(Request([(case, False)], Limit(record.timeout, record.timeout), plain=True))
            (seen,) = side.finish()
            if seen.kind in ("failed", "skipped"):
                return "could_not_run", f"{call}: {thaw(seen.value)[1]}."
            seen = needed.observation(seen)
            if found := mismatch(expected, seen, comparator, options, names):
                seen = Secrets(known).observation(seen)
                place = place_of(found)
                told = f"{call}\n  expected: {outcome_text(expected)}"
                told += f"\n  observed: {outcome_text(seen)}"
                if place.where not in ("result", "outcome", "exception"):
                    told += f"\n  {place.where} should be {place.old}, and is {place.new}"
                return "broken", told
    return "held", f"{call} {outcome_text(expected)}"
