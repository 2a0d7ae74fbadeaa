"""Which statements were really compared, and why the others that ran were not."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..observe.instrument import Statement
from ..observe.labels import GLOBAL
from ..observe.observation import Observation, Twist
from ..observe.reasons import Reason
from ..observe.runner import FURTHER
from ..observe.sharing import REPEATED
from ..observe.snapshot import thaw
from ..observe.subject import Profile
from ..values.spell import spell
from ..values.terms import Term, node
from .referee import Referee, Trial
from .replay import wavering

Features = frozenset[int]
Verdict = Reason | str  # Or "returned" or "raised", for a call that was compared.

_FOLLOWED = 24  # Inputs on which an iterator is followed further.
_NONE: Features = frozenset()
_RAISED = Reason("raised")
_CUT_SHORT = Reason("cut_short")
_NUMBERS = re.compile(r"[0-9a-fA-F-]*\d[0-9a-fA-F-]*")


def features_of(seen: Observation) -> Features:
    return seen.signals.features if seen.signals else frozenset()


def changed_between(profiles: Sequence[Profile]) -> tuple[Features, Features]:
    """Return the features of each side's statements that the other side has nothing like."""
    old, new = ({s.digest for s in profile.reached} for profile in profiles)
    mine, theirs = (
        frozenset(s.feature for s in profile.reached if s.digest not in other)
        for profile, other in zip(profiles, (new, old), strict=True)
    )
    return mine, theirs


class Tally:
    """Takes in every trial of a search.

    Attributes:
        doubts: What differed, or varied, without making a witness.
        resumable: Inputs on which both sides gave a generator or a context manager.
    """

    def __init__(
        self, referee: Referee, profiles: Sequence[Profile], changed: tuple[Features, Features]
    ) -> None:
        self._referee, self._profiles, self.changed = referee, profiles, changed
        self._ignored = referee.options.ignore
        self._paths: Counter[tuple[Features, Features, Verdict]] = Counter()
        self._read: tuple[dict[str, Trial], dict[str, Trial]] = ({}, {})
        self._followed = 0
        self._sharing: list[Trial] = []
        self.resumable: list[Term] = []
        self._noisy: set[str] = set()
        self._changed_globals: set[str] = set()
        self._ended = self._unended = False
        # An endless iterator passes on a long start, unless the change may count past that.
        old, new = ({c for c in p.constants if type(c) in (int, float)} for p in profiles)
        sight = referee.options.max_items * FURTHER
        self._beyond_sight = any(sight <= abs(number) < math.inf for number in old ^ new)
        self.doubts: dict[str, Reason] = {}

    def add(self, trial: Trial) -> None:
        old, new = trial.old, trial.new
        verdict: Verdict = old.kind
        if trial.mismatch:
            return
        if old.lasting or new.lasting:
            self._changed_globals.update(old.lasting, new.lasting)
        if trial.skipped:
            verdict = trial.skipped
        elif old.kind != "returned" and not (old.deliberate and new.deliberate):
            verdict = _RAISED
        if (old.aside or new.aside) and not trial.skipped:
            verdict = self._aside(trial) or verdict
        elif verdict == "returned":
            self._ended = True
        self._paths[features_of(old), features_of(new), verdict] += 1

    def doubt(self, trial: Trial, why: Reason) -> Reason:
        why = self.doubts.setdefault(why.code, why)
        self._paths[features_of(trial.old), features_of(trial.new), why] += 1
        return why

    def _aside(self, trial: Trial) -> Reason | None:
        old, new = dict(trial.old.aside), dict(trial.new.aside)
        for read, seen in zip(self._read, (old, new), strict=True):
            for name in thaw(seen["environment"]) if "environment" in seen else ():
                read.setdefault(name, trial)
        if "interrupted" in old and "interrupted" in new and len(self.resumable) < _FOLLOWED:
            self.resumable.append(trial.case)
        if "shared" in new and "shared" not in old:
            self._sharing.append(trial)
        if old.get("output") != new.get("output") and (why := self._printed(trial)):
            return self.doubt(trial, why)
        if old.get("closure") != new.get("closure") and self._functions_differ(trial):
            return self.doubt(trial, Reason("closure"))
        if old.get("unseen") != new.get("unseen") and (why := self._effects(trial)):
            return self.doubt(trial, why)
        if ("cut_short" in old or "cut_short" in new) and "tails" not in self._ignored:
            return self._follow(trial)
        return None

    def _varies(self, trial: Trial, code: str) -> bool:
        """Whether the old version differs from itself in this, as when it holds a time."""
        if code not in self._noisy and code not in self.doubts:
            again = self._referee.once(trial.case, self._referee.full).old
            if dict(again.aside).get(code) != dict(trial.old.aside).get(code):
                self._noisy.add(code)
        return code in self._noisy

    def _functions_differ(self, trial: Trial) -> bool:
        old, new = (dict(seen.aside).get("closure") for seen in (trial.old, trial.new))
        if not (old and new):
            return True
        # What they answered, their instructions, and what they hold.
        parts = list(zip(thaw(old)[2], thaw(new)[2], strict=True))
        kept = parts[1:2] if self._varies(trial, "closure") else parts
        return any(self._referee.comparator.compare(a, b) for a, b in kept)

    def _effects(self, trial: Trial) -> Reason | None:
        if "process" in self._ignored:
            return None
        frozen = (dict(seen.aside).get("unseen") for seen in (trial.old, trial.new))
        sides = [[("step", c[2][0], c[2][1][2]) for c in thaw(f)[2]] if f else [] for f in frozen]
        # Merely to be slower or faster is no change. To wait for another length of time is.
        waits = all(any(c[1] == "sleep" and c[2] != (0,) for c in side) for side in sides)
        old, new = (node("list", (c for c in side if waits or c[1] != "sleep")) for side in sides)
        found = self._referee.comparator.compare(old, new)
        if not found or self._varies(trial, "unseen"):
            return None
        return Reason("unseen", f"{spell(old, 60)} became {spell(new, 60)}")

    def _printed(self, trial: Trial) -> Reason | None:
        if "output" in self._ignored:
            return None
        old, new = _output(trial.old), _output(trial.new)
        if self._varies(trial, "output"):
            old, new = (tuple(_NUMBERS.sub("0", text) for text in side) for side in (old, new))
        for a, b in zip(old, new, strict=True):
            if self._referee.comparator.compare(a, b):
                return Reason("output", f"{spell(a, 60)} became {spell(b, 60)}")
        return None

    def _follow(self, trial: Trial) -> Reason | None:
        """Look further along an iterator that was cut short, for a few inputs."""
        referee = self._referee
        new_path = (features_of(trial.old), features_of(trial.new), _CUT_SHORT) not in self._paths
        if self._followed >= _FOLLOWED * (2 if new_path else 1):
            return _CUT_SHORT
        self._followed += 1
        far = referee.twisted(trial.case, referee.full, Twist(further=True))
        if far.stuck or far.skipped or far.seconds > 0.1:
            self._followed += _FOLLOWED // 2
        if far.stuck or far.skipped:
            return _CUT_SHORT
        if far.mismatch:
            again = referee.twisted(trial.case, referee.full, Twist(further=True))
            if not wavering(referee, far, again):
                path, a, b = far.mismatch.difference
                detail = f"{far.mismatch.part}{path} was {spell(a, 60)}, and is {spell(b, 60)}"
                return self.doubt(trial, Reason("tail", detail))
        if far.mismatch:
            return _CUT_SHORT
        if "cut_short" not in dict(far.old.aside):
            self._ended = True
            return None
        self._unended = True
        return self.doubt(trial, Reason("endless")) if self._beyond_sight else None

    @property
    def endless(self) -> bool:
        """Whether the old version never came to the end of an iterator."""
        return self._unended and not self._ended

    def close(self, returned: int) -> None:
        """Judge what only the whole search shows: a variable may be read on some inputs only."""
        if "environment" not in self._ignored:
            self._judge_variables()
        if "globals" not in self._ignored:
            self._judge_resets()
            if frozen := sorted(self._profiles[1].frozen - self._profiles[0].frozen):
                why = self.doubts.setdefault("memoized", Reason("memoized", ", ".join(frozen)))
                for old, new, _ in list(self._paths):
                    self._paths[old, new, why] += 1
        for trial in () if "sharing" in self._ignored else self._sharing:
            # To hand back an input that needs no work is common. Never to copy is a change.
            what = thaw(dict(trial.new.aside)["shared"])
            if what == REPEATED or len(self._sharing) >= returned:
                self.doubt(trial, Reason("shared", what))
                break

    def variables(self) -> dict[str, Term]:
        """Return the environment variables that both sides read, each with an input that did."""
        old, new = self._read
        return {name: old[name].case for name in sorted(old.keys() & new.keys())}

    def _judge_resets(self) -> None:
        """Each call starts from the first state, where emptying what is empty shows nothing."""
        seen = {re.split(r"[.\[]", label)[0] for label in self._changed_globals}
        old, new = ({s.resets for s in profile.reached} for profile in self._profiles)
        for side, alone in enumerate((old - new, new - old)):
            for statement in (
                s for s in self._profiles[side].reached if s.resets and s.resets in alone
            ):
                label = GLOBAL + statement.resets
                ran = any(statement.feature in key[:2][side] for key in self._paths)
                if ran and label not in seen and label in self._profiles[1 - side].held:
                    why = self.doubts.setdefault("reset", Reason("reset", statement.resets))
                    only = frozenset([statement.feature])
                    self._paths[(_NONE, only, why) if side else (only, _NONE, why)] += 1

    def _judge_variables(self) -> None:
        alone = [sorted(a.keys() - b.keys()) for a, b in (self._read, self._read[::-1])]
        words = [
            f"only the {side} one reads {', '.join(names[:5])}"
            for side, names in zip(("old", "new"), alone, strict=True)
            if names
        ]
        for read, names in zip(self._read, alone, strict=True):
            for name in names:
                self.doubt(read[name], Reason("environment", ", and ".join(words)))

    def _counts(self, side: int, statements: Iterable[Statement]) -> Counter[int]:
        paths: Counter[tuple[Features, Verdict]] = Counter()
        for key, count in self._paths.items():
            if type(key[2]) is str:
                paths[key[:2][side], key[2]] += count
        ended = {statement.done: statement for statement in statements}
        counts: Counter[int] = Counter()
        for (features, verdict), count in paths.items():
            for statement in map(ended.__getitem__, ended.keys() & features):
                if verdict == "returned" or statement.failing:
                    for feature in features.intersection(statement.features):
                        counts[feature] += count
        return counts

    def least_exercised(self) -> int:
        """On how many inputs the least exercised of the changed statements was compared."""
        least = []
        for side, (profile, changed) in enumerate(zip(self._profiles, self.changed, strict=True)):
            counts = self._counts(side, (s for s in profile.reached if s.feature in changed))
            for statement in (s for s in profile.reached if s.feature in changed):
                # An arm is often for a rare case, so it is enough to have met it.
                met = all(counts[arm.feature] for arm in statement.arms)
                least.append(counts[statement.feature] if met else 0)
        return min(least, default=0)

    def lines(self, side: int) -> tuple[Counter[int], dict[int, Reason]]:
        """Return how often each statement was compared, and why the others that ran were not."""
        statements = self._profiles[side].reached
        known = {feature for statement in statements for feature in statement.features}
        exercised = self._counts(side, statements)
        compared = {f for key in self._paths if key[2] == "returned" for f in key[:2][side]}
        unseen: dict[int, Reason] = {}
        for *paths, verdict in self._paths:
            why = _RAISED if isinstance(verdict, str) else verdict
            ran = known & paths[side]
            # A path that other inputs took to its end was only given a bad target this time.
            if why.code == "refused" and ran <= compared:
                continue
            for feature in ran:
                known_why = unseen.get(feature, _RAISED)
                unexplained = feature not in exercised and known_why is _RAISED
                if unexplained or (why.overrides and not known_why.overrides):
                    unseen[feature] = why
        for feature in unseen:
            del exercised[feature]
        return exercised, unseen


def _output(seen: Observation) -> tuple[str, ...]:
    frozen = dict(seen.aside).get("output")
    return tuple(thaw(frozen)) if frozen else ("", "")
