"""One comparison from start to end: search, shrink, replay, and decide what may be claimed."""

import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from ..inputs.domain import Domain
from ..inputs.hints import Hints
from ..inputs.shape import Dice
from ..observe import labels
from ..observe.effects import HelperFailed
from ..observe.instrument import Statement
from ..observe.observation import Side
from ..observe.reasons import Reason
from ..observe.snapshot import thaw
from ..observe.subject import Profile
from ..values.spell import spell
from ..values.terms import Term, has_raw_state, packed
from .causes import cause_of
from .explore import Search
from .goal import Goal
from .pace import RUNG
from .referee import Mismatch, Referee, Trial, error_name
from .replay import Replay, replay, wavering
from .shrink import Shrinker
from .tally import Tally, changed_between, features_of
from .twists import Twists

# Code that reads a clock wavers on some inputs and may still differ for good on others, so the
# search goes on past mismatches that do not replay, up to this many, or for this long.
_DOUBTS = 20
_DOUBT_SECONDS = 3.0
_RARE = 50
_FEWEST = 10  # Inputs on which a statement must have matched, if time cut the search short.
_UNSOUND = ("unstable", "not_repeated", "helper_failed")
_OUR_FAULT = ("wrong_type", "unbuilt", "refused_setup", "stale")  # The input was bad, not the code.


@dataclass
class Examination:
    """What was found. With neither a stable replay nor a `reason`, no divergence was observed.

    Statements are known by their features, and each pair is for the old side and the new.

    Attributes:
        original: The input that the search found, before it was shrunk.
        reason: Why no claim can be made.
        accepted: The reviewed witnesses that the search went past.
        ran: The statements that began to run.
        exercised: On how many inputs each ran to its end, in a call that was compared and matched.
        unseen: Why others, which did run, are no evidence.
        witnessed: Those that the witnesses ran, the accepted ones included.
        guessed: Some argument has no annotation to go by.
    """

    guessed: bool = False
    examples: int = 0
    returned: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    original: Term = None
    replay: Replay | None = None
    reason: Reason | None = None
    notes: list[str] = field(default_factory=list)
    accepted: list[Replay] = field(default_factory=list)
    ran: tuple[set[int], set[int]] = field(default_factory=lambda: (set(), set()))
    exercised: tuple[Counter[int], ...] = field(default_factory=lambda: (Counter(), Counter()))
    unseen: tuple[dict[int, Reason], ...] = field(default_factory=lambda: ({}, {}))
    witnessed: tuple[set[int], set[int]] = field(default_factory=lambda: (set(), set()))


def examine(
    domain: Domain,
    referee: Referee,
    profiles: Sequence[Profile],
    most: int | None,
    tick: Callable[[str, int], object],
    control: Side | None = None,
    goal: Goal | None = None,
) -> Examination:
    return _Examiner(domain, referee, profiles, most, tick, control, goal or Goal()).run()


class _Examiner:
    def __init__(
        self,
        domain: Domain,
        referee: Referee,
        profiles: Sequence[Profile],
        most: int | None,
        tick: Callable[[str, int], object],
        control: Side | None,
        goal: Goal,
    ) -> None:
        self._domain, self._referee, self._profiles = domain, referee, profiles
        self._tick, self._control, self._goal = tick, control, goal
        referee.guessed = bool(domain.guesses)
        referee.trusted = {packed(case) for case in (*domain.examples, *domain.seeds)}
        referee.on_object = any(parameter.kind == "self" for parameter in domain.parameters)
        referee.held = tuple(profile.held for profile in profiles)
        hints = Hints.of(profiles[0].constants, profiles[1].constants)
        modest = (n for n in dict.fromkeys(hints.integers) if abs(n) <= 100_000)
        referee.constants = (*list(modest)[:6], *list(dict.fromkeys(hints.texts))[:4])
        self._tally = Tally(referee, profiles, goal.changed or changed_between(profiles))
        if any(map(has_raw_state, domain.seeds)):
            referee.makers = tuple(
                frozenset(s.entry for s in profile.reached if s.feature in changed)
                for profile, changed in zip(profiles, changed_between(profiles), strict=True)
            )
        self._search = Search(
            domain, referee, hints, most, lambda done: tick("search", done), self._tally, goal
        )
        self._found = Examination(ran=self._search.features)
        self._doubts = 0
        self._passed: set[Hashable] = set()  # The causes of accepted witnesses.

    def run(self) -> Examination:
        found, search, tally = self._found, self._search, self._tally
        try:
            self._look_for_witness()
            if found.replay is None:
                Twists(search, self._referee, tally, self._domain, self._profiles).try_all()
                found.reason = self._self_check()
            elif not found.replay.stable:
                found.reason = _unstable(found.replay.wavering)
            else:
                self._witness(found.replay)
        except HelperFailed as error:
            found.replay, found.reason = None, Reason("helper_failed", str(error))
        tally.close(search.returned)
        old, new = tally.lines(0), tally.lines(1)
        found.exercised, found.unseen = (old[0], new[0]), (old[1], new[1])
        if found.replay is None and found.reason is None:
            found.reason = self._too_little() or self._left_unseen()
        # A few inputs that reach a clock say nothing against the many that do not.
        rare = 0 < self._doubts * _RARE < search.returned
        if found.reason and ((found.reason.code in _UNSOUND and not rare) or not search.returned):
            self._withdraw(found.reason)
        elif search.hurried:
            self._withdraw(Reason("hurried"), _FEWEST)
        found.examples, found.returned = search.examples, search.returned
        skipped: Counter[str] = Counter()
        for why, count in search.skipped.most_common():
            same = (text for text in skipped if text.startswith(why._replace(detail="").what))
            skipped[next(same, why.what)] += count
        found.skipped = dict(skipped)
        found.notes = _notes(search, self._domain, diverged=found.replay is not None)
        return found

    def _withdraw(self, why: Reason, fewer_than: float = math.inf) -> None:
        """Take back matches that do not amount to evidence."""
        for exercised, unseen in zip(self._found.exercised, self._found.unseen, strict=True):
            for feature in [f for f, count in exercised.items() if count < fewer_than]:
                unseen[feature] = why
                del exercised[feature]

    def _look_for_witness(self) -> None:
        found, search = self._found, self._search
        wasted = 0.0
        for suspect in search:
            if found.replay and found.replay.stable and search.pace.is_large(suspect.case, RUNG):
                continue
            began = time.monotonic()
            settled = self._unless_accepted(suspect)
            if settled is None:
                continue
            if settled.stable or found.replay is None:
                found.original, found.replay = suspect.case, settled
            if (
                settled.stable
                and not suspect.stuck
                and search.pace.is_large(settled.first.case, RUNG)
            ):
                search.wind_down()  # True, but it may hide a difference that people will meet.
                continue
            self._doubts += 1
            wasted += time.monotonic() - began
            if settled.stable or self._doubts == _DOUBTS or wasted > _DOUBT_SECONDS:
                break

    def _cause(self, trial: Trial) -> Hashable:
        seen = trial.old.signals
        if not trial.stuck and (seen is None or seen.comparisons is None):
            again = self._referee.once(trial.case, self._referee.full)
            trial = again if again.mismatch else trial
        return cause_of(trial, self._profiles, self._tally.changed)

    def _unless_accepted(self, suspect: Trial) -> Replay | None:
        accepted = self._goal.accepted
        # First freely, as that is how the accepted witness was found. Then within its own cause.
        for narrow in (False, True):
            if self._passed and self._cause(suspect) in self._passed:
                return None
            self._tick("shrink", self._search.examples)
            settled = self._without_noise(suspect, narrow)
            if not (settled and settled.stable and accepted and accepted(settled)):
                return settled
            self._passed.add(self._cause(settled.first))
            if all(settled.first.case != other.first.case for other in self._found.accepted):
                self._found.accepted.append(settled)
                self._witness(settled)
        self._passed.add(self._cause(suspect))
        return None

    def _witness(self, settled: Replay) -> None:
        trial = self._referee.once(settled.first.case, self._search.pace.limit)
        for witnessed, seen in zip(self._found.witnessed, (trial.old, trial.new), strict=True):
            witnessed.update(feature for feature in features_of(seen) if feature < 0)

    def _without_noise(self, suspect: Trial, narrow: bool) -> Replay | None:
        """A time kept in an object or a global is a gap, but must not hide a wrong result."""
        referee = self._referee
        while suspect.mismatch:
            if not (
                _is_beside(suspect.mismatch) and suspect.mismatch.part.startswith(referee.muted)
            ):
                settled = self._settle(suspect, narrow)
                noise = settled and settled.wavering and settled.wavering[1]
                if not (settled and noise and _is_beside(noise)):
                    return settled
                if noise.part.startswith(referee.muted):
                    return settled
                self._tally.doubt(suspect, _unstable(settled.wavering))
                referee.muted += (noise.part,)
            suspect = referee.once(suspect.case, referee.full)
        return None

    def _settle(self, suspect: Trial, narrow: bool) -> Replay | None:
        """Shrink and replay a mismatch. Return None if it was only a slow call."""
        referee, search, control = self._referee, self._search, self._control
        pace, attempts = search.pace, referee.options.replay_attempts
        began = time.monotonic()
        if not suspect.stuck:  # Shrinking noise would be a waste.
            again = referee.run([(suspect.case, False)] * 4, referee.full)
            if any(wavering(referee, suspect, trial) for trial in again):
                checked = replay(referee, suspect, attempts, None)
                if not checked.stable:
                    return checked

        def run(case: Term) -> Trial | None:
            untried = pace.inspect(case)
            if untried is None and not suspect.stuck:
                return None
            trial = referee.once(case, pace.limit)
            passed = narrow and trial.mismatch and self._cause(trial) in self._passed
            return trial._replace(mismatch=None) if passed else trial

        dice = Dice(f"shrink {referee.options.seed}")
        dice.hints = search.hints
        shrinker = Shrinker(self._domain.shape, dice, run, suspect, self._goal.deadline)
        smallest = shrinker.shrink()
        # A hang is a cliff. Time that climbs with the input, or only a huge input, is just work.
        climbing = shrinker.slowest > max(0.02, 20 * pace.usual)
        work = smallest.stuck and pace.is_large(smallest.case, 16 if climbing else 100_000)
        checked = (
            Replay(smallest._replace(mismatch=None))
            if work
            else replay(referee, smallest, attempts, control)
        )
        if not checked.stable and not smallest.stuck and smallest is not suspect:
            # At the very edge of the stack or of a cache, the smallest may not hold.
            whole = replay(referee, suspect, attempts, control)
            checked = whole if whole.stable and not checked.wavering else checked
        if smallest.stuck and _merely_slow(checked, referee):
            search.too_costly(smallest)
            search.waited += time.monotonic() - began
            return None
        return checked

    def _self_check(self) -> Reason | None:
        """Two versions can vary in step, as when each has a counter of its own."""
        referee = self._referee
        for sample in self._search.samples:
            again = referee.once(sample.case, referee.full)
            if again.stuck or again.skipped or not (doubt := wavering(referee, sample, again)):
                continue
            if not (doubt[1] and doubt[1].part.startswith(referee.muted)):
                return _unstable(doubt)
        return None

    def _too_little(self) -> Reason | None:
        """Say why matching observations are too few to mean anything, if they are."""
        search = self._search
        compared = search.examples - search.skipped.total()
        example = "".join(spell(thaw(error), 160) for error in list(search.errors)[-1:])
        counts = Counter(why.code for why in search.skipped.elements())
        for code, count in counts.most_common():
            if not compared or (count > compared and code not in _OUR_FAULT and compared < 50):
                why = next(why for why in search.skipped if why.code == code)
                scope = f"{count} of {search.examples} inputs could not be compared"
                return why._replace(scope=scope, example="" if why.detail else example)
        if not search.examples:
            return Reason("no_input")
        # A function whose whole job is to raise has been run, once all of it has.
        complete = all(
            p.own and all(s.done in ran for s in p.own)
            for p, ran in zip(self._profiles, search.features, strict=True)
        )
        meant = complete and all(
            t.old.deliberate and "TypeError" not in error_name(t.old)
            for t in search.errors.values()
        )
        if not search.returned and not meant and not self._found.accepted:
            detail = f"{search.examples} inputs returned normally"
            return Reason("none_returned", detail, example=example)
        return None

    def _left_unseen(self) -> Reason | None:
        """Say what differed without making a witness, or what hid the work of changed code."""
        for why in self._tally.doubts.values():
            return why
        sourceless = not all(profile.reached for profile in self._profiles)
        refusals = [why for why in self._search.skipped if why.code == "refused"]
        if sourceless and refusals:
            return refusals[0]
        ran = zip(self._tally.changed, self._search.features, strict=True)
        if self._tally.endless and any(changed - seen for changed, seen in ran):
            return Reason("endless")
        for unseen, changed in zip(self._found.unseen, self._tally.changed, strict=True):
            for feature, why in unseen.items():
                if why.overrides or (feature in changed and why.code in ("cut_short", "opaque")):
                    return why
        return None


def _is_beside(found: Mismatch) -> bool:
    """Whether it is in something other than the value that was returned, or the error's message."""
    if found.part == labels.EXCEPTION:
        return bool(found.difference.path)
    return found.part not in ("outcome", "result")


def _merely_slow(checked: Replay, referee: Referee) -> bool:
    first = checked.first
    if not first.mismatch:
        return True
    # One side just inside the limit and the other just outside it is no difference.
    slowest = max(trial.seconds for trial in (first, *checked.runs))
    return first.stuck and slowest > referee.options.timeout / 4


def _unstable(doubt: tuple[str, Mismatch | None] | None) -> Reason:
    if doubt is None:
        return Reason("not_repeated")
    side, found = doubt
    where = "it raised from different lines"
    if found:
        path, a, b = found.difference
        where = f"{found.part}{path} was {spell(a, 60)}, then {spell(b, 60)}"
    return Reason("unstable", f"the {side} version disagrees with itself on one input: {where}")


def _notes(search: Search, domain: Domain, diverged: bool) -> list[str]:
    notes = [f"Guessed {guess}." for guess in domain.guesses[:8]]
    if diverged:
        return notes
    if search.ended:
        notes.append(f"The search stopped early: {search.ended}.")
    for (index, axis), cap in search.pace.caps.items():
        what = {"+": f"numbers above {cap:.0f}", "-": f"numbers below {-cap:.0f}"}.get(
            axis, f"lengths above {cap:.0f}"
        )
        notes.append(f"In {domain.parameters[index].name}, {what} were too slow to try.")
    if search.blind:
        notes.append(
            "Results held values whose insides were not compared: "
            f"{', '.join(sorted(search.blind))}."
        )
    return notes


def unrun(statements: Sequence[Statement], ran: set[int]) -> list[Statement]:
    return [statement for statement in statements if statement.feature not in ran]
