"""The worker. It imports the base and searches there; the candidate answers from another process.

    caller ── driver (base) ─┬─ a fork that runs the base's calls
                             ├─ candidate ── a fork that runs the candidate's calls
                             └─ control (the base again) ── a fork, only to check a witness

Each function gets new forks, so its result does not depend on which worker had it, or when.
"""

import os
import re
import resource
import socket
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

from ...core.errors import ConfigError, did_you_mean
from ..evidence.card import Setting, conclude, portable
from ..evidence.pinned import Pinned
from ..evidence.records import FunctionRecord, SurfaceChange
from ..inputs.domain import calls_of, make_domain, parameters_for
from ..inputs.types import Shapes, Unbuildable
from ..observe.compare import Comparator
from ..observe.isolated import IsolatedSide, Spawn
from ..observe.observation import Parameter
from ..observe.process import Channel
from ..observe.subject import Profile, renamed
from ..options import Options
from ..search.examine import examine
from ..search.referee import Referee
from ..values.names import name_of
from . import surface
from .changes import Place
from .elsewhere import Elsewhere, Lost
from .job import Compared, Job, Key, Plan
from .library import Library
from .surface import Entry
from .world import World

_UNREACHED = 100  # Inputs for a function whose code and data are the same at both revisions.
_NEARBY = 500  # For one that is the same, but whose objects may have been through changed methods.
_ROLES = ("base", "candidate")


def main(channel: Channel) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError):
        driver = _Driver(channel, *channel.receive())
        while True:
            key = channel.receive()
            try:
                driver.load()
                channel.send(("done", driver.plan() if key is None else driver.compare(key)))
            except ConfigError as error:
                channel.send(("refused", str(error)))
            except Lost as error:
                channel.send(("lost", f"at the candidate, {error}"))
            except Exception:
                channel.send(("lost", f"ordeal itself failed:\n{traceback.format_exc(-4)}"))


class _Driver:
    def __init__(
        self,
        channel: Channel,
        job: Job,
        folders: tuple[str, str],
        unimportable: Mapping[tuple[int, str], str],
    ) -> None:
        self._channel, self._job, self._folders = channel, job, folders
        self._candidate = Elsewhere(World(job, folders[1], "candidate"))
        self._control = Elsewhere(World(job, folders[0], "control"))
        self._base = World(job, folders[0], "base")
        self._library = Library(folders)
        self._problems: dict[tuple[int, str], str] = dict(unimportable)
        self._loaded = self._control_loaded = False

    def load(self) -> None:
        if self._loaded:
            return
        for module in self._job.modules:
            if (1, module) not in self._problems:
                self._candidate.post("load", module)
            # Said first, so that the caller knows whom to blame if there is no answer.
            if (0, module) not in self._problems:
                self._channel.send(("importing", (0, module)))
                self._problems[0, module] = self._base.load(module)
            if (1, module) not in self._problems:
                self._channel.send(("importing", (1, module)))
                self._problems[1, module] = self._candidate.answer()
        self._channel.send(("importing", None))
        self._base.load_helpers()
        self._candidate.ask("load_helpers")
        self._loaded = True

    def plan(self) -> Plan:
        job, plan = self._job, Plan([], [], [], [])
        old = self._base.survey(())
        new: dict[Key, Entry] = self._candidate.ask("survey", list(old))
        for name in sorted({*self._base.supplied(), *self._candidate.ask("supplied")}):
            plan.notes.append(f"{name} asked for its installed version, and was told 0.0.0.")
        for module in job.modules:
            problems = [self._problems[side, module] for side in (0, 1)]
            if any(problems):
                self._without(
                    module,
                    problems,
                    plan,
                    [key for key in old if key.module == module and old[key].promised],
                )
                old, new = (
                    {k: e for k, e in side.items() if k.module != module} for side in (old, new)
                )
        if job.inside and not old and not plan.gaps and not plan.surface:
            if not new:
                known = [key.path for key in self._base.listing()]
                raise ConfigError(
                    f"{job.modules[0]} has no {job.inside} at either revision. "
                    f"{did_you_mean(job.inside, known)}"
                )
            plan.gaps.append(
                f"{job.modules[0]}.{job.inside}: it does not exist at the base, "
                f"{job.revisions[0].ref}."
            )
        elif job.inside and old and not new:
            before = self._base.listing()
            new = {k: e for k, e in self._candidate.ask("listing").items() if k not in before}
        changes = [
            c
            for c in surface.changes(old, new)
            if not job.inside or c.kind != "added" or job.inside in c.name
        ]
        # What a package re-exports changes under each of its names.
        homes = {str(key): entry.home for key, entry in (*new.items(), *old.items())}
        plan.surface.extend(
            {(homes[c.name] or c.name, c.kind, c.detail): c for c in reversed(changes)}.values()
        )
        plan.surface.sort(key=lambda change: change.name)
        chosen: dict[tuple[str, str], Key] = {}
        for key in sorted(old, key=lambda key: not old[key].home.startswith(f"{key.module}:")):
            kinds = {old[key].kind, new[key].kind} if key in new else {"constant"}
            if not kinds & {"constant", "class"} and ("property" not in kinds or len(kinds) == 1):
                chosen.setdefault((old[key].home, new[key].home), key)
        plan.keys.extend(
            key for key in old if chosen.get((old[key].home, new.get(key, old[key]).home)) == key
        )
        self._check_helpers([old[key] for key in plan.keys], plan.keys)
        return plan

    def _without(
        self, module: str, problems: Sequence[str], plan: Plan, offered: Sequence[Key]
    ) -> None:
        """Account for a module that one revision lacks, or cannot import."""
        job = self._job
        alone = len(job.modules) == 1 and not job.only_reached
        if problems == ["", "missing"] and (offered or alone):
            plan.surface.append(
                SurfaceChange(
                    module,
                    "removed",
                    f"The module is missing at the candidate, {job.revisions[1].ref}.",
                    True,
                )
            )
        elif problems == ["missing", ""] and not alone:
            plan.surface.append(
                SurfaceChange(module, "added", "No existing caller can see it.", False)
            )
        elif problems != ["", "missing"]:
            for side, problem in enumerate(problems):
                if problem and (
                    problem != "missing"
                    or not problems[1 - side]
                    or problems[1 - side] == "missing"
                ):
                    what = "is missing" if problem == "missing" else "fails to import"
                    why = "" if problem == "missing" else f": {problem}"
                    plan.gaps.append(
                        f"{module}: it {what} at the {_ROLES[side]}, "
                        f"{job.revisions[side].ref}{why}."
                    )

    def _check_helpers(self, entries: Sequence[Entry], keys: Sequence[Key]) -> None:
        """A strategy that fits nothing is a slip, which must not quietly widen the domain."""
        if self._job.only_reached or not keys:
            return
        options = self._base.options
        slots = [
            f"{key}.{p.name}"
            for key, entry in zip(keys, entries, strict=True)
            for p in entry.parameters or ()
        ]
        for name in options.strategies if self._job.helpers else ():
            if not any(slot.endswith(f".{name}") for slot in slots):
                raise ConfigError(
                    f"strategies names {name!r}, which is no parameter of the target. "
                    f"{did_you_mean(name, {s.rpartition('.')[2] for s in slots})}"
                )
        for number, example in enumerate(options.examples):
            if not any(_fits(example, entry.parameters or ()) for entry in entries):
                raise ConfigError(
                    f"examples[{number}] fits no function of the target: it gives "
                    f"{', '.join(example)}."
                )

    def compare(self, key: Key) -> Compared:
        job, base = self._job, self._base
        self._candidate.post("digest", key)
        changed = base.digest(key) != self._candidate.answer()
        changed = changed or (job.data_changed and base.subject.reach.outward)
        if job.only_reached and not changed:
            return Compared(None)
        classes = [name_of(cls) for cls in base.subject.reach.classes]
        self._candidate.post("profile", classes)
        old, _ = base.profile(classes)
        new, moved = self._candidate.answer()
        most = budget = job.options.max_examples
        if not changed:
            budget = min(most or _UNREACHED, _UNREACHED)
        elif most is None and classes and not job.data_changed:
            budget = (
                _NEARBY if base.narrow_digest() == self._candidate.ask("narrow_digest") else None
            )
        try:
            result = self._search(key, (old, new), budget, classes, moved)
            assert result.record is not None
            if budget != most and result.record.reason.startswith("none of"):
                result = self._search(key, (old, new), most, classes, moved)
        except Unbuildable as error:
            result = Compared(
                FunctionRecord(
                    str(key), "inconclusive", f"{error}. Give it a strategy, in strategies=."
                )
            )
        assert result.record is not None
        reached = self._places((old, new), None)
        # The advice is worded for `diff()`. Here the options are keys of the config.
        reason = result.record.reason.replace("a doctest, examples=", "a test")
        reason = re.sub(r"\b(strategies|normalize|timeout)=", r"[diff] \1", reason)
        return result._replace(
            record=replace(result.record, changed=changed, reason=reason), reached=reached
        )

    def _search(
        self,
        key: Key,
        profiles: tuple[Profile, Profile],
        most: int | None,
        classes: list[str],
        moved: dict[str, str],
    ) -> Compared:
        job, base = self._job, self._base
        subject, names = base.subject, base.names
        parameters = parameters_for(profiles[0].parameters, profiles[1].parameters, Options())
        keywords = renamed(parameters, profiles[1].parameters or ())
        options = _narrowed(base.options, key, parameters)
        written: dict[int, Any] = {}

        def calls(function: Any) -> Any:
            if id(function) not in written:
                written[id(function)] = function, calls_of(function, names, self._library)
            return written[id(function)][1]

        def local(end: socket.socket, generation: int) -> Callable[[], str]:
            child = base.spawn(parameters, {}, generation, end)
            return lambda: base.end(child)

        def control(end: socket.socket, generation: int) -> Callable[[], str]:
            self._prepare_control(key, classes)
            return _remote(self._control, parameters, {})(end, generation)

        with ExitStack() as stack:
            stack.enter_context(base.effects.restored())
            shapes = Shapes(names, subject.reach.classes, calls)
            stack.enter_context(shapes.resources)
            domain = make_domain(subject, parameters, shapes, options, calls(subject.member))
            spawns = (local, _remote(self._candidate, parameters, keywords), control)
            old, new, again = (
                stack.enter_context(closing(IsolatedSide(spawn))) for spawn in spawns
            )
            comparator = Comparator(options.rtol, options.atol, True, self._folders)
            referee = Referee(old, new, comparator, options, names)
            found = examine(domain, referee, profiles, most, self._heartbeat(), again)
        setting = Setting(
            str(key),
            subject.kind,
            subject.attribute,
            parameters,
            profiles,
            options,
            self._folders,
            job.revisions,
            key.path,
        )
        pinned = None
        if found.replay:
            trial = found.replay.first
            outcomes = portable(trial.old, names), portable(trial.new, names)
            target = (
                f"{key.module}:{key.path.rpartition('.')[0] if subject.attribute else key.path}"
            )
            roots = tuple(root or "." for root in job.roots)
            pinned = Pinned(
                subject.kind,
                subject.attribute,
                parameters,
                keywords,
                trial.case,
                *outcomes,
                True,
                target,
                None,
                moved,
                roots,
            )
        return Compared(conclude(found, setting), pinned, ran=self._places(profiles, found.ran))

    def _prepare_control(self, key: Key, classes: list[str]) -> None:
        """Values fixed at import, such as a start time, differ between any two imports."""
        if not self._control_loaded:
            self._base.effects.restore()  # It is about to take their first state.
            for module in self._job.modules:
                if not self._problems[0, module]:
                    self._control.ask("load", module)
            self._control.ask("load_helpers")
            self._control_loaded = True
        self._control.ask("digest", key)

    def _places(
        self, profiles: Sequence[Profile], ran: Sequence[set[int]] | None
    ) -> frozenset[Place]:
        return frozenset(
            (side, path, statement.first)
            for side, profile in enumerate(profiles)
            for statement in profile.reached
            if (path := statement.file.removeprefix(self._folders[side] + os.sep))
            in self._job.changed
            if ran is None or statement.feature in ran[side]
        )

    def _heartbeat(self) -> Callable[[str, int], None]:
        last = time.monotonic()

        def tick(phase: str, done: int) -> None:
            nonlocal last
            if time.monotonic() > last + 1:
                last = time.monotonic()
                self._channel.send(("working", done))

        return tick


def _remote(world: Elsewhere, parameters: Sequence[Parameter], keywords: dict[str, str]) -> Spawn:
    def spawn(end: socket.socket, generation: int) -> Callable[[], str]:
        child = world.ask("spawn", parameters, keywords, generation, end=end)
        return lambda: str(world.ask("end", child))

    return spawn


def _fits(example: Mapping[str, object], parameters: Sequence[Parameter]) -> bool:
    required = {p.name for p in parameters if not p.optional and p.kind not in ("star", "stars")}
    return required <= example.keys() <= {p.name for p in parameters}


def _narrowed(options: Options, key: Key, parameters: Sequence[Parameter]) -> Options:
    """Keep what applies to one function. `total.qty` is more particular than `qty`, and wins."""
    strategies = {
        p.name: options.strategies[name]
        for name in sorted(options.strategies, key=len)
        for p in parameters
        if f".{key}.{p.name}".endswith(f".{name}")
    }
    examples = tuple(example for example in options.examples if _fits(example, parameters))
    return replace(options, strategies=strategies, examples=examples)
