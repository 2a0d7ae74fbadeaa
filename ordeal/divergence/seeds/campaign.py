"""Shares the time between finding tests, comparing them as they are, and varying them."""

import ast
import heapq
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import count

from ..values.terms import packed
from . import witness
from .brief import Brief, Calls, Doubt, Exercised, Found, Place
from .focus import Focus
from .judge import Finding, Lenient, both_ran, first_difference, steady
from .layout import clone, copy_sides, has_tests, real_name
from .memory import Memory
from .pool import Pool, Seed
from .runs import Program, Reading, Run, Setup, Task
from .scout import Scout
from .sides import Clock, Lost, Over, Side, run_on
from .syntax import Source
from .vary import Varier

News = Exercised | Found | Doubt | Calls | str

_TESTS_AT_ONCE, _VARIANTS_AT_ONCE = 12, 40
_MOST_LIKELY, _MOST_CALLS, _MOST_WITNESSES = 60, 100, 5
_AFTER_A_WITNESS = 4.0  # Seconds in which to look for another cause.
_PARTING = 1.0  # Seconds before the deadline, so that the last news is heard.
_STALE = 30  # Tests in a row that show nothing new.
_FALSE_LEADS = 3  # From one test, before it counts as flaky.
_MOCKING = re.compile(r"patch|[mM]ock|setattr")


def run_seeds(brief: Brief, stop: threading.Event) -> Iterator[News]:
    """Yield what is learnt, and notes, until nothing new turns up, or the deadline, or `stop`."""
    if brief.tests == () or not (brief.tests or any(map(has_tests, brief.folders))):
        return
    focus = Focus(brief)
    if not focus.watched:
        return
    with ExitStack() as stack, suppress(Over):
        try:
            yield from _Campaign(brief, focus, Clock(brief.deadline - _PARTING, stop), stack).run()
        except (Lost, OSError) as error:
            yield f"The project's tests could not be used as seeds: {error}."


def _reaches_as_far(run: Run, other: Run) -> bool:
    return run.status == "ran" and run.lines >= other.lines


def _with_context(program: Program, reading: Reading) -> str:
    return f"{program.source}\n{reading.context}" if program.form == "test" else program.source


class _Campaign:
    def __init__(self, brief: Brief, focus: Focus, clock: Clock, stack: ExitStack) -> None:
        self._brief, self._focus, self._clock = brief, focus, clock
        self._scratch = os.path.realpath(brief.scratch)
        self._numbers = count(100)  # All of one length, as a path's length may show in output.
        os.makedirs(f"{self._scratch}/any")
        self._copies = [f"{self._scratch}/{name}/checkout" for name in ("old", "new")]
        self._newer = copy_sides(brief.folders, self._copies, {place[1] for place in brief.changed})
        self._sides = [stack.enter_context(closing(self._side(copy))) for copy in self._copies]
        self._control = stack.enter_context(
            closing(self._side(f"{self._scratch}/ctl/checkout", jitter=1))
        )
        clone(self._copies[0], self._control.setup.checkout)
        self._comparator = Lenient(brief.options.rtol, brief.options.atol)
        self._varier = Varier(focus, brief.options.seed)
        self._examiner = witness.Examiner(
            [*self._sides, self._control],
            self._fresh,
            self._comparator,
            brief.options,
            self._varier.dice,
        )
        sizes = Counter(place[0] for place in focus.edited)
        self._ahead = int(sizes[1] > sizes[0])  # Tests are found on the side with more to reach.
        memory = Memory(brief.repository, focus.edited.values())
        self._scout = Scout(self._sides, self._ahead, focus, clock, memory.recall())
        stack.callback(memory.keep, self._scout.reached)
        self._pool = Pool(focus, self._varier, brief.options.max_examples)
        self._witnessed: set[Place] = set()
        self._found = self._likely_taken = 0
        self._give_up = brief.deadline
        self._false_leads: Counter[str] = Counter()
        self._doubted: set[frozenset[Place]] = set()
        self._disturbances: dict[str, tuple[str, frozenset[Place]]] = {}
        self._calls: set[bytes] = set()

    def _side(self, checkout: str, **more: object) -> Side:
        brief, options = self._brief, self._brief.options
        setup = Setup(
            checkout=checkout,
            writable=True,
            scratch=os.path.dirname(checkout),
            at=f"{self._scratch}/any",
            roots=brief.roots,
            search_path=brief.search_path,
            prepare=brief.prepare,
            allow=options.allow,
            tests=brief.tests,
            watched=self._focus.watched,
            max_items=options.max_items,
            max_memory_mb=options.max_memory_mb,
        )
        return Side(setup._replace(**more), brief.python, brief.environment, self._clock)  # type: ignore[arg-type]

    def _fresh(self, session: bool, inner: Sequence[str]) -> list[Side]:
        sides = []
        for copy in self._copies:
            number = next(self._numbers)
            clone(copy, checkout := f"{self._scratch}/{number}/checkout")
            watched = self._focus.watched if inner else {}
            sides.append(
                self._side(checkout, probes=False, session=session, jitter=number, watched=watched)
            )
        return sides

    def run(self) -> Iterator[News]:
        try:
            yield from self._share_time()
        except Over:
            # The sides are known to compute different values, and the search for where that
            # shows was not finished. Runs that agree are then too little to go on.
            for name, (test, edits) in self._disturbances.items():
                if self._pool.was_cut_short() and not self._found:
                    variable = name.partition(" ")[2] or "an inner result"
                    reason = f"{variable} differs inside, and time ran out before that was followed"
                    yield from self._doubt(test, edits, reason)

    def _share_time(self) -> Iterator[News]:
        for side in self._sides:
            side.start()
        yield from self._scout.start()
        spent = {self._scout.step: 0.0, self._take_tests: 0.0, self._vary: 0.0}
        while time.monotonic() < self._give_up and not self._is_settled():
            ready = (not self._scout.done, self._has_tests(), self._pool.has_promise())
            if not (works := [work for work, can in zip(spent, ready, strict=True) if can]):
                return
            work = min(works, key=spent.__getitem__)
            began = time.monotonic()
            yield from work()
            # Once more tests only take known paths again, varying gets most of the time.
            dear = work != self._vary and self._pool.stale > _STALE
            spent[work] += (time.monotonic() - began) * (4 if dear else 1)

    def _is_settled(self) -> bool:
        names = self._focus.edited
        open_names = set(names.values()) - {names.get(place) for place in self._witnessed}
        return bool(self._found and not open_names) or self._found >= _MOST_WITNESSES

    def _has_tests(self) -> bool:
        return bool(self._scout.reaching) or self._wants_likely()

    def _wants_likely(self) -> bool:
        wanted = bool(self._focus.on_import) or len(self._pool) < 20
        return wanted and bool(self._scout.likely) and self._likely_taken < _MOST_LIKELY

    def _take_tests(self) -> Iterator[News]:
        """Compare some tests as they are written, and keep them to vary."""
        scout = self._scout
        tests = [heapq.heappop(scout.reaching)[2] for _ in scout.reaching[:_TESTS_AT_ONCE]]
        if self._wants_likely() and len(tests) < _TESTS_AT_ONCE:
            likely = [heapq.heappop(scout.likely)[2] for _ in scout.likely[: _TESTS_AT_ONCE // 2]]
            self._likely_taken += len(likely)
            tests += likely
        try:
            readings: list[Reading] = self._sides[self._ahead].ask("read", tests)
        except Lost:
            return
        versions = [self._versions(*pair) for pair in zip(tests, readings, strict=True)]
        limit = min(max(self._clock.left() / 5, 1), 10)
        tasks = [Task(seed.program, "study", limit) for seeds in versions for seed in seeds]
        pairs = iter(self._run(tasks, everything=True))
        for seeds in versions:
            tried = [(seed, next(pairs)) for seed in seeds]
            # Written out, a test must reach all that it reaches in its place.
            in_place = tried[-1][1]
            tried.sort(key=lambda one: not all(map(_reaches_as_far, one[1], in_place)))
            yield from self._calls_in(tried[0][1][0])
            for seed, runs in tried:
                if not self._is_settled():
                    yield from self._weigh(seed, runs, written=True)
            for seed, runs in tried:
                if both_ran(*runs) and not seed.private and seed.program.source:
                    self._pool.add(seed, runs, written=True)
                    break

    def _versions(self, test: str, reading: Reading) -> list[Seed]:
        """The last is the test in its place. One that looks at private names also comes without."""
        words = self._focus.private_words
        programs = [Program(reading.body, test, "test")]
        if reading.flat:
            programs.insert(0, Program(reading.flat, test, "session"))
        source = Source(programs[0].source)
        if prying := [s for s in source.all(ast.Expr) if words(source.of(s))]:
            outer = [s for s in prying if not _MOCKING.search(source.of(s))]
            programs.insert(
                0, programs[0]._replace(source=source.replaced(*((s, "pass") for s in outer)))
            )
        newer = test.partition("::")[0] in self._newer
        return [
            Seed(program, reading, bool(words(_with_context(program, reading))), off_type=newer)
            for program in dict.fromkeys(programs)
        ]

    def _calls_in(self, run: Run) -> Iterator[Calls]:
        for name, calls in run.facts.calls.items() if run.facts else ():
            fresh = {key: call for call in calls if (key := packed(call)) not in self._calls}
            if fresh and len(self._calls) < _MOST_CALLS * len(self._focus.names):
                self._calls.update(fresh)
                yield Calls(name, tuple(fresh.values()))

    def _run(self, tasks: Sequence[Task], everything: bool = False) -> list[tuple[Run, Run]]:
        pairs: list[tuple[Run, Run]] = []
        while len(pairs) < len(tasks) and (everything or not pairs):
            old, new = run_on(self._sides, tasks[len(pairs) :], seconds=5 if everything else 1.5)
            pairs += zip(old, new, strict=False)
            if len(old) != len(new) or "stuck" in (old[-1].status, new[-1].status):
                for side in self._sides:  # They must have one history, or counters would differ.
                    with suppress(Lost):
                        side.ask("forget")
        return pairs

    def _vary(self) -> Iterator[News]:
        seeds = self._pool.variants(_VARIANTS_AT_ONCE)
        pairs = self._run([Task(seed.program, "compare", seed.limit) for seed in seeds])
        agreed: Counter[Exercised] = Counter()
        novel = []
        for seed, runs in zip(seeds, pairs, strict=False):
            for news in self._weigh(seed, runs, written=False):
                if isinstance(news, Exercised):
                    agreed[news] += 1
                else:
                    yield news
            if self._is_settled():
                break
            if self._pool.note(seed, runs):
                novel.append(seed)
        yield from (news._replace(runs=runs) for news, runs in agreed.items())
        studies = self._run([Task(seed.program, "study", seed.limit) for seed in novel])
        for seed, runs in zip(novel, studies, strict=False):
            if both_ran(*runs):
                self._pool.add(seed, runs)

    def _weigh(self, seed: Seed, runs: Sequence[Run], written: bool) -> Iterator[News]:
        """Say what one program's two runs amount to."""
        test, places = real_name(seed.program.test), self._focus.places(*runs)
        edits = self._focus.edits_in(places)
        if not both_ran(*runs):
            hangs = [run.status for run in runs] == ["ran", "stuck"] and runs[0].seconds < 0.2
            if written and edits and hangs and not seed.private:
                yield from self._doubt(test, edits, f"at the candidate, it {runs[1].why}")
            return
        if self._pool.disturbed(runs) - self._disturbances.keys() and not seed.off_type:
            self._pool.noisy |= self._pool.disturbed((runs[0], self._again(seed)))
            for name in self._pool.disturbed(runs):
                self._disturbances.setdefault(name, (test, edits))
        finding = first_difference(runs[0].events, runs[1].events, self._comparator)
        noisy = False
        if (
            finding
            and edits
            and not self._is_excused(seed, finding)
            and not edits <= self._witnessed
        ):
            events, results_vary = steady(runs[0].events, self._again(seed).events)
            noisy = events != runs[0].events
            finding = first_difference(events, runs[1].events, self._comparator)
            if finding:
                yield from self._examine(seed, edits, noisy, written)
            if finding or results_vary:
                return
        if not finding and places and not seed.off_type:
            finished = (run._replace(lines=run.lines - run.unfinished) for run in runs)
            arms = frozenset((side, *arm) for side, run in enumerate(runs) for arm in run.arms)
            yield Exercised(test, self._focus.places(*finished) | self._focus.on_import, 1, arms)

    def _again(self, seed: Seed) -> Run:
        """Run it at the base once more, in another interpreter."""
        return run_on([self._control], [Task(seed.program, "compare", seed.limit + 5, 1)])[0][0]

    def _is_excused(self, seed: Seed, finding: Finding) -> bool:
        """Code owes nothing to a caller who breaks its rules, or reaches into it."""
        if finding.is_exhaustion:
            return True
        if seed.private:
            return finding.is_misuse or bool(
                _MOCKING.search(_with_context(seed.program, seed.reading))
            )
        newer = seed.program.test.partition("::")[0] in self._newer
        meant = finding.mends_a_crash and (newer or self._focus.checks_types)
        return seed.off_type and finding.is_misuse and not meant

    def _doubt(self, test: str, places: frozenset[Place], reason: str) -> Iterator[Doubt]:
        if places not in self._doubted:
            self._doubted.add(places)
            yield Doubt(test, places, reason)

    def _examine(
        self, seed: Seed, edits: frozenset[Place], noisy: bool, written: bool
    ) -> Iterator[News]:
        test, examiner = real_name(seed.program.test), self._examiner
        family = test.partition("[")[0]
        if self._false_leads[family] >= _FALSE_LEADS or (seed.private and edits in self._doubted):
            return
        self._false_leads[family] += 1
        task = Task(seed.program, "compare", max(seed.limit * 3, 5))
        finding, _ = examiner.look(task)
        if not finding or self._is_excused(seed, finding):
            return
        if not examiner.holds(task, finding):
            return
        kind = finding.key.kind
        if kind == "environment" or (kind == "printed" and not self._brief.options.compare_output):
            what = "what it prints" if kind == "printed" else "which environment variables it reads"
            yield from self._doubt(test, edits, f"the sides differ in {what}")
            return
        try:
            seconds = min(self._clock.left() / 4, 6)
            small = examiner.shrink(task, finding, noisy, seconds) if seed.program.source else task
            if private := self._focus.private_words(_with_context(small.program, seed.reading)):
                if written and not finding.is_misuse:
                    reason = f"the sides differ, but through the private name {min(private)}"
                    yield from self._doubt(test, edits, reason)
                return
            for attempt in dict.fromkeys((small,) if seed.private else (small, task)):
                if replayed := examiner.replay(attempt, finding):
                    self._false_leads[family] -= 1
                    yield self._witness(seed, examiner.look(attempt, 1, noisy)[1], *replayed)
                    return
        except Over:
            yield from self._doubt(test, edits, "the sides differ, with no time left to replay it")
            raise
        yield from self._doubt(test, edits, "the sides differed, but not again in new interpreters")

    def _witness(
        self, seed: Seed, runs: Sequence[Run], program: Program, finding: Finding, attempts: int
    ) -> Found:
        edited = self._focus.edited
        places = self._focus.edits_in(self._focus.places(*runs))
        name = min(places, key=lambda p: (p in self._witnessed, -p[0], p), default=None)
        self._witnessed |= places
        self._found += 1
        self._give_up = min(self._brief.deadline, time.monotonic() + _AFTER_A_WITNESS)
        return Found(
            real_name(program.test),
            witness.shown(program, seed.reading.header),
            witness.where(program, finding),
            witness.outcome(finding.key, finding.old, finding.difference.old),
            witness.outcome(finding.key, finding.new, finding.difference.new),
            places,
            attempts,
            attempts,
            witness.recipe_for(program, finding, self._focus.watched, self._brief.options),
            (witness.stored(finding.old), witness.stored(finding.new)),
            edited[name] if name else min(edited.values(), default=""),
        )
