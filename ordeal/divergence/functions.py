"""Comparing two callables that are both in this process."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any

from ..core.errors import ConfigError
from ..core.events import Event, OnEvent
from ..core.files import workspace_root
from .contain import enclosed
from .evidence.card import Setting, conclude, portable
from .evidence.pinned import Pinned
from .evidence.records import FunctionRecord
from .evidence.results import DiffResult
from .inputs.domain import calls_of, make_domain, parameters_for
from .inputs.types import Shapes, Unbuildable
from .observe.compare import Comparator
from .observe.effects import Effects, HelperFailed, helping
from .observe.isolated import IsolatedSide, forking, sandbox_for
from .observe.labels import GLOBAL
from .observe.limits import TURN, Sandbox
from .observe.observation import Side
from .observe.reasons import Reason
from .observe.runner import Runner
from .observe.subject import Profile, Subject, renamed, source_of
from .options import Options
from .search.examine import examine
from .search.referee import Referee
from .values.build import capture
from .values.names import Names, name_of, resolve, short, why_not_importable
from .values.terms import Term


def compare_functions(old: Any, new: Any, options: Options, on_event: OnEvent | None) -> DiffResult:
    for side, function in (("old", old), ("new", new)):
        if not callable(function):
            raise ConfigError(f"The {side} version is {function!r}, which cannot be called.")
    subjects = [
        Subject(f, "constructor" if isinstance(f, type) else "function") for f in (old, new)
    ]
    labels = dict.fromkeys(short(subject.profile.source.name) for subject in subjects)
    name = " and ".join(labels)
    names = Names()
    try:
        record, pinned = _compare(name, subjects, names, options, on_event)
    except (Unbuildable, HelperFailed) as error:
        why = Reason("unbuildable" if type(error) is Unbuildable else "helper_failed", str(error))
        record, pinned = FunctionRecord(name, "inconclusive", why.words(), code=why.code), None
    if options.equivalence_proof and record.status == "no_divergence_observed":
        record = _proved(record, options.equivalence_proof, old, new)
    return DiffResult(record, pinned, options, names)


def _compare(
    name: str, subjects: list[Subject], names: Names, options: Options, on_event: OnEvent | None
) -> tuple[FunctionRecord, Pinned | None]:
    old, new = subjects
    parameters = parameters_for(old.parameters, new.parameters, options)
    keywords = renamed(parameters, new.parameters or ())
    new_names, twins = _twinned(old, new, names)
    sandbox = sandbox_for(options)
    relaid = bool(twins)

    def runner(side: int, within: Sandbox) -> Runner:
        own = (names, new_names)[side]
        return Runner(
            subjects[side],
            parameters,
            own,
            options,
            within,
            effects,
            keywords=keywords if side else {},
            relaid=relaid,
            remote=options.isolate,
        )

    with ExitStack() as stack:
        stack.enter_context(TURN)
        boundary = stack.enter_context(enclosed(options.allow))
        stack.enter_context(sandbox.entered(options.seed))
        shapes = Shapes(
            names, [*old.reach.classes, *new.reach.classes], lambda f: calls_of(f, names, None)
        )
        stack.enter_context(shapes.resources)
        domain = make_domain(
            old, parameters, shapes, options, calls_of(old.target, names, None, new.target), new
        )
        effects = stack.enter_context(Effects(options.side_effects).restored())
        runners = [runner(0, sandbox), runner(1, sandbox)]
        for local in runners:
            stack.callback(local.close)
        sides: list[Side] = list(runners)
        if options.isolate:
            sides = [
                IsolatedSide(forking(partial(runner, side), options, str(side))) for side in (0, 1)
            ]
            for side in sides:
                stack.callback(side.close)
        referee = Referee(
            sides[0], sides[1], Comparator(options.rtol, options.atol, relaid), options, names
        )
        referee.in_turn = True
        profiles = _profile(old, new), _profile(new, old)
        tick = _ticker(name, options.max_examples, sandbox, on_event)
        found = examine(domain, referee, profiles, options.max_examples, tick)
    root = str(workspace_root(os.getcwd()))
    record = conclude(
        found,
        Setting(
            name, old.kind, "", parameters, profiles, options, (root, root), callee=_callee(old)
        ),
    )
    record.notes.extend(
        f"Parameter {a} is now {b}. They were compared by position, but calls by keyword break."
        for a, b in keywords.items()
    )
    if found.replay is None:
        record.notes.append(boundary.enforcement.line)
        return record, None
    trial = found.replay.first
    outcomes = portable(trial.old, names), portable(trial.new, names)
    target, attribute, owner = _address(new, names)
    return record, Pinned(
        new.kind,
        attribute,
        parameters,
        keywords,
        trial.case,
        *outcomes,
        relaid,
        target,
        owner,
        twins,
    )


def _profile(subject: Subject, other: Subject) -> Profile:
    """Two versions in one module have the same globals, but a private one may be for one alone."""
    held = subject.profile.held
    for key, scope in other.reach.scopes.items():
        if key in subject.reach.scopes:
            code = (f.__code__ for f in list(scope.values()) if type(f) is FunctionType)
            theirs = {f.__code__ for f in other.reach.functions}
            used = {name for part in code if part not in theirs for name in part.co_names}
            alone = other.reach.names - subject.reach.names - used
            held -= {GLOBAL + name for name in alone if name.startswith("_")}
    return subject.profile._replace(held=held)


def _callee(subject: Subject) -> str:
    """A bound method is called on an object, which the witness names after its class."""
    if subject.owner is None or isinstance(subject.target, partial):
        return ""
    variable = type(subject.owner).__name__.lower()
    return variable if subject.owner is subject.target else f"{variable}.{subject.target.__name__}"


def _address(subject: Subject, names: Names) -> tuple[str, str, Term]:
    """Say how another process gets this callable: by its name, or as a method of an object."""
    name = subject.profile.source.name
    if subject.owner is not None:
        method = "" if subject.owner is subject.target else getattr(subject.target, "__name__", "")
        return name, method, capture([subject.owner], names)[0]
    with suppress(Exception):
        if resolve(name) == subject.target:
            return name, "", None
    return name if why_not_importable(name) else f"{name}#", "", None


def _twinned(old: Subject, new: Subject, names: Names) -> tuple[Names, dict[str, str]]:
    """Pair up the classes of which each version has a copy of its own."""
    for cls in (*old.reach.classes, *new.reach.classes):
        names.register(cls)
    theirs = {
        short(name_of(c)): c for c in reversed(new.reach.classes) if c not in old.reach.classes
    }
    apart = old.profile.source.name.partition(":")[0] != new.profile.source.name.partition(":")[0]
    pairs = [
        (mine, twin)
        for mine in old.reach.classes
        if mine not in new.reach.classes and (twin := theirs.get(short(name_of(mine))))
        if apart or mine.__module__ == twin.__module__
    ]
    made = [s.target if s.kind == "constructor" else type(s.owner) for s in (old, new)]
    if made[0] is not made[1] and type(None) not in made:
        pairs.append((made[0], made[1]))
    if apart:
        homes = {cls.__module__ for cls in old.reach.classes}
        fresh = (cls for cls in theirs.values() if cls.__module__ not in homes)
        names.newcomers.update(fresh)
    own = Names(names.known)
    for mine, twin in pairs:
        own.add_twin(names.register(mine), twin)
    return own, {names.register(mine): names.register(twin) for mine, twin in pairs}


def _ticker(
    name: str, total: int | None, sandbox: Sandbox, on_event: OnEvent | None
) -> Callable[[str, int], None]:
    last = ("", 0.0)

    def tick(phase: str, done: int) -> None:
        nonlocal last
        if on_event and (phase != last[0] or time.monotonic() > last[1] + 0.25):
            last = phase, time.monotonic()
            with sandbox.lifted():
                on_event(
                    Event(phase, name, done, total) if phase == "search" else Event(phase, name)
                )

    return tick


def _proved(
    record: FunctionRecord, proof: Callable[[Any, Any], object], old: Any, new: Any
) -> FunctionRecord:
    source = source_of(proof)
    try:
        answer = helping("equivalence proof", proof, old, new)
    except HelperFailed as error:
        return replace(record, status="inconclusive", reason=f"{error}.")
    if answer is not True:
        return replace(
            record,
            notes=[*record.notes, f"The proof {short(source.name)} answered {answer!r}, not True."],
        )
    bound = f" (source SHA-256 {source.sha256[:16]})" if source.sha256 else ""
    return replace(
        record, status="proven_equivalent", reason=f"by your proof {short(source.name)}{bound}"
    )
