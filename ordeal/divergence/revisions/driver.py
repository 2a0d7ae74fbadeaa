"""The worker. It imports the base and searches there; the candidate answers from another process.

    caller ── driver (base) ─┬─ a fork that runs the base's calls
                             ├─ candidate ── a fork that runs the candidate's calls
                             └─ control (the base again) ── a fork, only to check a witness

Each of the three is contained, with a copy of its revision. Each function gets new forks, so its
result does not depend on which worker had it, or when.
"""

import os
import resource
import socket
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ...core.errors import ConfigError
from ..evidence.card import Setting, card_id, conclude, portable, unclaimed
from ..evidence.pinned import Pinned
from ..inputs.domain import calls_of, make_domain, parameters_for
from ..inputs.types import Shapes, Unbuildable
from ..observe.compare import Comparator
from ..observe.isolated import IsolatedSide, Spawn
from ..observe.observation import Parameter
from ..observe.process import Channel
from ..observe.reasons import Reason
from ..observe.subject import Profile, innermost, renamed
from ..options import Options
from ..search.examine import Examination, examine
from ..search.goal import Goal
from ..search.referee import Referee
from ..values.names import name_of
from .elsewhere import Elsewhere, Lost
from .job import Arm, Compared, Job, Key, Place, Plan, Task, option_name
from .library import Library
from .outline import WHOLE
from .surface import SETTER
from .survey import fits, make_plan
from .world import Site, World

_UNREACHED = 100  # Inputs for a function whose code and data are the same at both revisions.


def main(channel: Channel) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError):
        driver = _Driver(channel, *channel.receive())
        while True:
            task = channel.receive()
            try:
                driver.load()
                channel.send(("done", driver.plan() if task is None else driver.compare(task)))
            except ConfigError as error:
                channel.send(("refused", str(error)))
            except Lost as error:
                channel.send(("candidate lost", str(error)))
            except Exception:
                channel.send(("lost", f"ordeal itself failed:\n{traceback.format_exc(-4)}"))


class _Driver:
    def __init__(
        self,
        channel: Channel,
        job: Job,
        sources: tuple[str, str],
        scratch: str,
        unimportable: Mapping[tuple[int, str], str],
    ) -> None:
        def world(side: int, role: str) -> World:
            # Names of one length, so that where paths differ, nothing is laid out differently.
            private = os.path.join(scratch, role[:4])
            return World(job, Site(side, role, sources[side], private, shared))

        shared = os.path.join(os.path.dirname(scratch), "private")
        os.makedirs(shared, exist_ok=True)
        self._channel, self._job, self._sources = channel, job, sources
        self._private = (shared, *(os.path.join(scratch, r) for r in ("base", "cand", "cont")))
        self._candidate = Elsewhere(world(1, "candidate"))
        self._control = Elsewhere(world(0, "control"))
        self._base = world(0, "base")
        self._library = Library(sources)
        self._problems: dict[tuple[int, str], str] = dict(unimportable)
        self._loaded = self._control_loaded = False

    def load(self) -> None:
        if self._loaded:
            return
        self._candidate.post("enter")
        own, self._containment = self._base.enter()
        self._folders = own, self._candidate.answer()[0]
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
        self._candidate.post("imported")
        self._imported = self._base.imported(), self._candidate.answer()
        self._base.load_helpers()
        self._candidate.ask("load_helpers")
        self._loaded = True

    def plan(self) -> Plan:
        surveys = self._base.survey, partial(self._candidate.ask, "survey")
        plan = make_plan(self._job, surveys, self._problems, self._base.options)
        return replace(plan, imported=self._imported, containment=self._containment)

    def compare(self, task: Task) -> Compared:
        job, base, key = self._job, self._base, task.key
        self._candidate.post("turn_to", key, task.near)
        try:
            digest = base.turn_to(key, task.near)
        finally:
            theirs = self._candidate.answer()
        changed = digest != theirs
        if job.only_reached and not changed and not task.near:
            return Compared(str(key))
        classes = [name_of(cls) for cls in base.subject.reach.classes]
        self._candidate.post("profile", classes)
        old, _ = base.profile(classes)
        new, moved = self._candidate.answer()
        places = [self._places(side, profile) for side, profile in enumerate((old, new))]
        reached = frozenset(place for side in places for place in side.values())
        most = budget = job.options.max_examples
        if not changed and task.near.isdisjoint(reached):
            budget = min(most or _UNREACHED, _UNREACHED)
        search = partial(self._search, task, (old, new), places, classes, moved)
        try:
            result = search(budget)
            if budget != most and result.record and result.record.code == "none_returned":
                result = search(most)
        except Unbuildable as error:
            reason = Reason("unbuildable", str(error))
            result = Compared(str(key), unclaimed(str(key), reason, option_name))
        assert result.record is not None
        changed = changed or bool(result.exercised or result.witnessed or result.unseen)
        return result._replace(record=replace(result.record, changed=changed), reached=reached)

    def _places(self, side: int, profile: Profile) -> dict[int, Place]:
        """Return the statements that matter, by the feature that shows that each ran."""
        folder = self._folders[side] + os.sep
        found = {s.feature: (side, s.file.removeprefix(folder), s.first) for s in profile.reached}
        return {feature: place for feature, place in found.items() if place in self._job.spans}

    def _search(
        self,
        task: Task,
        profiles: tuple[Profile, Profile],
        places: Sequence[Mapping[int, Place]],
        classes: list[str],
        moved: dict[str, str],
        most: int | None,
    ) -> Compared:
        job, key = self._job, task.key
        subject, names = self._base.subject, self._base.names
        parameters = parameters_for(profiles[0].parameters, profiles[1].parameters, Options())
        keywords = renamed(parameters, profiles[1].parameters or ())
        setting = Setting(
            str(key),
            subject.kind,
            subject.attribute,
            parameters,
            profiles,
            _narrowed(self._base.options, key, parameters),
            self._folders,
            job.revisions,
            key.path,
            self._sources,
            option_name,
        )
        old, new = (
            frozenset(f for f, place in side.items() if place in task.near or not task.near)
            for side in places
        )
        goal = Goal(
            None,
            (old, new) if old or new else None,
            lambda replay: (str(key), card_id(replay, setting)) in job.accepted,
        )
        found = self._examine(task, setting, keywords, classes, most, goal)
        pinned = None
        if shown := found.replay or next(iter(found.accepted), None):
            trial = shown.first
            path = key.path.removesuffix(SETTER)
            pinned = Pinned(
                subject.kind,
                subject.attribute,
                parameters,
                keywords,
                trial.case,
                portable(trial.old, names),
                portable(trial.new, names),
                True,
                f"{key.module}:{path.rpartition('.')[0] if subject.attribute else path}",
                None,
                moved,
                tuple(root or "." for root in job.roots),
            )

        def at(features: Sequence[Iterable[int]]) -> frozenset[Place]:
            return frozenset(places[s][f] for s in (0, 1) for f in features[s] if f in places[s])

        record = conclude(found, setting)
        fresh = record.status == "divergent" and found.replay is not None and found.replay.stable
        return Compared(
            str(key),
            record,
            pinned,
            exercised=at(found.exercised),
            witnessed=at(found.witnessed) if fresh else frozenset(),
            accepted=frozenset() if fresh else at(found.witnessed),
            arms=tuple(self._counts(profiles, places, found)),
            unseen=tuple(
                (places[side][feature], reason)
                for side in (0, 1)
                for feature, reason in found.unseen[side].items()
                if feature in places[side]
            ),
            typed=not found.guessed and subject.kind == "function",
        )

    def _counts(
        self, profiles: Sequence[Profile], places: Sequence[Mapping[int, Place]], found: Examination
    ) -> Iterator[tuple[Arm, int]]:
        files = {path for _, path, _ in self._job.spans}
        for side, profile in enumerate(profiles):
            times = found.exercised[side]
            yield from (((*place, WHOLE), times[f]) for f, place in places[side].items())
            for arm in profile.arms:
                if (path := arm.file.removeprefix(self._folders[side] + os.sep)) in files:
                    yield (side, path, arm.line, arm.column), times[arm.feature]

    def _examine(
        self,
        task: Task,
        setting: Setting,
        keywords: dict[str, str],
        classes: list[str],
        most: int | None,
        goal: Goal,
    ) -> Examination:
        base, parameters, options = self._base, setting.parameters, setting.options
        subject, names = base.subject, base.names
        recorded = dict(task.recorded)
        written: dict[int, Any] = {}

        def calls(function: Any) -> Any:
            if id(function) not in written:
                seen = recorded.get(name_of(innermost(function)), ())
                written[id(function)] = function, [*seen, *calls_of(function, names, self._library)]
            return written[id(function)][1]

        def local(end: socket.socket, generation: int) -> Callable[[], str]:
            child = base.spawn(parameters, {}, generation, end)
            return lambda: base.end(child)

        def control(end: socket.socket, generation: int) -> Callable[[], str]:
            self._prepare_control(task)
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
            comparator = Comparator(options.rtol, options.atol, True, self._private)
            referee = Referee(old, new, comparator, options, names)
            # Only now, as getting ready can take longer than a short search.
            seconds = min(task.seconds, self._job.deadline - time.time())
            goal = replace(goal, deadline=time.monotonic() + seconds)
            found = examine(domain, referee, setting.profiles, most, self._heartbeat(), again, goal)
            return replace(found, guessed=bool(domain.guesses))

    def _prepare_control(self, task: Task) -> None:
        """Values fixed at import, such as a start time, differ between any two imports."""
        if not self._control_loaded:
            self._base.effects.restore()  # It is about to take their first state.
            self._control.ask("enter")
            for module in self._job.modules:
                if not self._problems[0, module]:
                    self._control.ask("load", module)
            self._control.ask("imported")
            self._control.ask("load_helpers")
            self._control_loaded = True
        self._control.ask("turn_to", task.key, task.near)

    def _heartbeat(self) -> Callable[[str, int], None]:
        last = "", 0.0

        def tick(phase: str, done: int) -> None:
            nonlocal last
            if phase != last[0] or time.monotonic() > last[1] + 1:
                last = phase, time.monotonic()
                self._channel.send(("working", phase))

        return tick


def _remote(world: Elsewhere, parameters: Sequence[Parameter], keywords: dict[str, str]) -> Spawn:
    def spawn(end: socket.socket, generation: int) -> Callable[[], str]:
        child = world.ask("spawn", parameters, keywords, generation, end=end)
        return lambda: str(world.ask("end", child))

    return spawn


def _narrowed(options: Options, key: Key, parameters: Sequence[Parameter]) -> Options:
    """Keep what applies to one function. `total.qty` is more particular than `qty`, and wins."""
    strategies = {
        p.name: options.strategies[name]
        for name in sorted(options.strategies, key=len)
        for p in parameters
        if f".{key}.{p.name}".endswith(f".{name}")
    }
    examples = tuple(example for example in options.examples if fits(example, parameters))
    return replace(options, strategies=strategies, examples=examples)
