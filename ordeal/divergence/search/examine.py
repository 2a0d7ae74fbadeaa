"""One comparison from start to end: search, shrink, replay, and decide what may be claimed."""

import linecache
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..inputs.domain import Domain
from ..inputs.hints import Hints
from ..inputs.shape import Dice
from ..observe.effects import HelperFailed
from ..observe.instrument import Statement
from ..observe.observation import Side
from ..observe.snapshot import thaw
from ..observe.subject import Profile
from ..values.spell import spell
from ..values.terms import Term, packed
from .explore import Search
from .referee import UNBUILT, WRONG_TYPE, Mismatch, Referee, Trial, error_name
from .replay import Replay, replay, wavering
from .shrink import Shrinker

# Code that reads a clock wavers on some inputs and may still differ for good on others, so the
# search goes on past mismatches that do not replay, up to this many, or for this long.
_DOUBTS = 20
_DOUBT_SECONDS = 3.0
_ADVICE = "Show it a valid call, in a doctest, examples= or strategies=."


@dataclass
class Examination:
    """What was found. With neither a stable replay nor a `blocker`, no divergence was observed.

    Attributes:
        original: The input that the search found, before it was shrunk.
        blocker: Why no claim can be made, and what to do.
        ran: For each side, the statements that ran.
    """

    examples: int = 0
    returned: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    original: Term = None
    replay: Replay | None = None
    blocker: str = ""
    notes: list[str] = field(default_factory=list)
    ran: tuple[set[int], set[int]] = field(default_factory=lambda: (set(), set()))


def examine(
    domain: Domain,
    referee: Referee,
    profiles: Sequence[Profile],
    most: int | None,
    tick: Callable[[str, int], object],
    control: Side | None = None,
) -> Examination:
    referee.guessed = bool(domain.guesses)
    referee.trusted = {packed(case) for case in (*domain.examples, *domain.seeds)}
    referee.on_object = any(parameter.kind == "self" for parameter in domain.parameters)
    hints = Hints.of(profiles[0].constants, profiles[1].constants)
    search = Search(domain, referee, hints, most, lambda done: tick("search", done))
    found = Examination(ran=search.features)
    try:
        doubts, wasted = 0, 0.0
        for suspect in search:
            tick("shrink", search.examples)
            began = time.monotonic()
            settled = _settle(suspect, search, domain, referee, control)
            if settled and settled.stable and search.pace.set_aside(settled.first.case):
                # True, but a rounding at 2**53 must not hide a difference that people will meet.
                found.original, found.replay = suspect.case, settled
                continue
            if settled and (settled.stable or found.replay is None):
                found.original, found.replay = suspect.case, settled
            if settled:
                doubts, wasted = doubts + 1, wasted + time.monotonic() - began
            if settled and (settled.stable or doubts == _DOUBTS or wasted > _DOUBT_SECONDS):
                break
        if found.replay is None:
            found.blocker = _self_check(search, referee) or _too_little(search, profiles)
        elif not found.replay.stable:
            found.blocker = _unstable(found.replay.wavering)
    except HelperFailed as error:
        found.replay, found.blocker = None, f"{error}."
    found.examples, found.returned = search.examples, search.returned
    found.skipped = dict(search.skipped)
    found.notes = _notes(search, domain, diverged=found.replay is not None)
    return found


def _settle(
    suspect: Trial, search: Search, domain: Domain, referee: Referee, control: Side | None
) -> Replay | None:
    """Shrink and replay a mismatch. Return None if it was only a slow call."""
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
        return referee.once(case, pace.limit)

    dice = Dice(f"shrink {referee.options.seed}")
    dice.hints = search.hints
    shrinker = Shrinker(domain.shape, dice, run, suspect)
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
        # At the very edge of the stack, or of a cache, the smallest may not hold where this does.
        whole = replay(referee, suspect, attempts, control)
        checked = whole if whole.stable and not checked.wavering else checked
    if smallest.stuck and _merely_slow(checked, referee):
        search.too_costly(smallest)
        search.waited += time.monotonic() - began
        return None
    return checked


def _merely_slow(checked: Replay, referee: Referee) -> bool:
    first = checked.first
    if not first.mismatch:
        return True
    # One side just inside the limit and the other just outside it is no difference.
    slowest = max(trial.seconds for trial in (first, *checked.runs))
    return first.stuck and slowest > referee.options.timeout / 4


def _self_check(search: Search, referee: Referee) -> str:
    """Two versions can vary in step, as when each has a counter of its own."""
    for sample in search.samples:
        again = referee.once(sample.case, referee.full)
        if not (again.stuck or again.skipped) and (doubt := wavering(referee, sample, again)):
            return _unstable(doubt)
    return ""


def _unstable(doubt: tuple[str, Mismatch | None] | None) -> str:
    if doubt is None:
        return "a mismatch did not happen again. Look for state that is kept between calls."
    side, found = doubt
    where = "it raised from different lines"
    if found:
        path, a, b = found.difference
        where = f"{found.part}{path} was {spell(a, 60)}, then {spell(b, 60)}"
    return (
        f"the {side} version disagrees with itself on one input: {where}. Pass in its clock or "
        "random source, drop the varying part with normalize=, or declare state that it keeps "
        "between calls in side_effects=."
    )


def _too_little(search: Search, profiles: Sequence[Profile]) -> str:
    """Say why matching observations are too few to mean anything, if they are."""
    compared = search.examples - search.skipped.total()
    complete = all(
        p.own and not unrun(p.own, ran) for p, ran in zip(profiles, search.features, strict=True)
    )
    for why, count in search.skipped.most_common():
        if why.startswith("a made-up input"):
            return f"{why}, so the call was stopped. Give safe values with strategies=."
        if not compared or (
            count > compared and why not in (WRONG_TYPE, UNBUILT) and compared < 50
        ):
            advice = "Raise timeout=, or narrow strategies=." if "long" in why else _ADVICE
            if "nothing can be seen" in why:
                advice = "Turn it into data with normalize=."
            return (
                f"{count} of {search.examples} inputs could not be compared: "
                f"{why}{_example(search)}. {advice}"
            )
    if not search.examples:
        return f"no input could be run. {_ADVICE}"
    errors = search.errors.values()
    # A function whose whole job is to raise has been run, once all of it has.
    meant = complete and all(
        t.old.deliberate and "TypeError" not in error_name(t.old) for t in errors
    )
    if not search.returned and not meant:
        return f"none of {search.examples} inputs returned normally{_example(search)}. {_ADVICE}"
    return ""


def _example(search: Search) -> str:
    return "".join(f" (such as {spell(thaw(error), 160)})" for error in list(search.errors)[-1:])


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


def text_of(statement: Statement) -> str:
    return linecache.getline(statement.file, statement.first).strip()
