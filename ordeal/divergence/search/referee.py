"""Runs both sides on the same inputs, and says whether they agreed."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ..observe import labels
from ..observe.compare import Comparator, Difference, is_rehoused
from ..observe.effects import HelperFailed, helping
from ..observe.installed import is_installed
from ..observe.limits import Limit
from ..observe.observation import STUCK, USUAL, Observation, Request, Side, Twist
from ..observe.reasons import Reason
from ..observe.snapshot import thaw
from ..observe.transfer import land
from ..options import Options
from ..values.names import Missing, Names, short
from ..values.terms import Term, has_raw_state, packed

_LARGE = 100_000  # Bytes.
_WRONG_TYPE_ERRORS = ("builtins:TypeError", "builtins:AttributeError")


class Mismatch(NamedTuple):
    """`part` is "outcome", "result", "exception", or a label from `Observation.after`."""

    part: str
    difference: Difference


class Trial(NamedTuple):
    """One input on both sides. `skipped` says why it is no evidence either way."""

    case: Term
    old: Observation
    new: Observation
    mismatch: Mismatch | None = None
    skipped: Reason | None = None

    @property
    def stuck(self) -> bool:
        return self.old.kind in STUCK or self.new.kind in STUCK

    @property
    def seconds(self) -> float:
        return max(self.old.seconds, self.new.seconds)


def error_name(seen: Observation) -> str:
    return str(thaw(seen.value)[1]) if seen.kind == "raised" else ""


def mismatch(
    old: Observation, new: Observation, comparator: Comparator, options: Options, names: Names
) -> Mismatch | None:
    """Compare two observations, in the parts that `old` has.

    Raises `HelperFailed` if the user's comparator does not answer.
    """
    if old.kind != new.kind and not (old.kind in STUCK and new.kind in STUCK):
        return Mismatch("outcome", Difference("", thaw(old.value), thaw(new.value)))
    if old.kind in STUCK:
        return None
    found = None
    if options.compare and old.raw is not None and new.raw is not None:
        if not _accepts(options, names, old, new):
            a, b = thaw(old.value), thaw(new.value)
            found = Difference("", a, b)
    elif old.value != new.value:
        found = comparator.compare(thaw(old.value), thaw(new.value))
    if found:
        return Mismatch(
            {"returned": "result", "raised": "exception"}.get(old.kind, "outcome"), found
        )
    if old.after == new.after:
        return None
    after = dict(new.after)
    for label, frozen in old.after:
        other = after.get(label) or packed(labels.nothing(label))
        if frozen == other:
            continue
        if not (found := _difference(label, thaw(frozen), thaw(other), comparator, names)):
            continue
        # What differed before the call is the doing of a constructor or of an earlier call.
        earlier = [dict(side.before).get(label) for side in (old, new)]
        if earlier[0] and earlier[1] and comparator.compare(thaw(earlier[0]), thaw(earlier[1])):
            continue
        return Mismatch(label, found)
    return None


def _difference(
    label: str, old: Term, new: Term, comparator: Comparator, names: Names
) -> Difference | None:
    if label == labels.CATCHERS:
        return Difference("", old, new) if _is_caught_otherwise(old, new, names) else None
    if label == labels.LIBRARY_WARNINGS:  # To stop using what is deprecated breaks no caller.
        return Difference("", old, new) if set(new[2]) - set(old[2]) else None
    if label == labels.EXCEPTION:  # No existing caller reads a new attribute.
        if old == labels.nothing(label):
            return None
        comparator = replace(comparator, relaid=True)
    elif label.startswith(labels.GLOBAL) and labels.is_private(label):
        if labels.nothing(label) not in (old, new) and is_rehoused(old, new):
            return None
        comparator = replace(comparator, hidden=True)
    return comparator.compare(old, new)


def _is_caught_otherwise(old: Term, new: Term, names: Names) -> bool:
    """A base class that is new to the project is one that no existing `except` names."""
    before, after = ({short(item[1]): item[1] for item in side[2]} for side in (old, new))
    if before.keys() - after.keys():
        return True
    for name in after.keys() - before.keys():
        module = after[name].partition(":")[0]
        file = getattr(sys.modules.get(module), "__file__", None)
        if module == "builtins" or (file and is_installed(file)):
            return True
        try:
            found = names.find(after[name])
        except Missing:
            continue
        if found not in names.newcomers:
            return True
    return False


def _accepts(options: Options, names: Names, old: Observation, new: Observation) -> bool:
    values = [
        helping("transfer of a result to the comparator", land, s.raw, names) for s in (old, new)
    ]
    answer = helping("comparator", options.compare, *values)
    if answer is None or answer is NotImplemented:
        raise HelperFailed(f"the comparator returned {answer}, not True or False")
    return bool(helping("comparator's answer", bool, answer))


class Referee:
    """Judges trials.

    Attributes:
        guessed: Some types were guessed, so a `TypeError` from the old version is our mistake.
        trusted: Inputs that people wrote, to which that does not apply.
        in_turn: The sides share files or other state, and so must not run at once.
        held: For each side, the labels of the globals that it has.
        muted: Labels, or their beginnings, that are not compared.
        makers: For each side, the entry features of the changed functions. Set only if some
            inputs are objects in the state that the old version left them in.
        constants: Values with which to try a function that is returned.
    """

    def __init__(
        self, old: Side, new: Side, comparator: Comparator, options: Options, names: Names
    ) -> None:
        self.sides = old, new
        self.comparator, self.options, self.names = comparator, options, names
        self.full = Limit(options.timeout, options.timeout)
        self.guessed = False
        self._last: tuple[object, Mismatch | None] = None, None
        self.on_object = False
        self.trusted: set[bytes] = set()
        self.in_turn = bool(options.side_effects or options.allow.paths)
        self.held: tuple[frozenset[str], ...] = (frozenset(), frozenset())
        self.muted = tuple(p for name in options.ignore for p in labels.IGNORED_BY.get(name, ()))
        self.makers: tuple[frozenset[int], ...] = ()
        self.constants: tuple[Term, ...] = ()

    def run(
        self,
        cases: Sequence[tuple[Term, bool]],
        limit: Limit,
        mode: Literal["probed", "plain"] = "probed",
        before: bool = False,
        twist: Twist = USUAL,
    ) -> Iterator[Trial]:
        """Yield a trial for each case. A caller that stops early saves the work on the rest."""
        ready: tuple[deque[Observation], ...] = (deque(), deque())
        together = mode == "probed" and not self.in_turn  # Replays must not race.
        for index, (case, detail) in enumerate(cases):
            if not (ready[0] and ready[1]):
                request = Request(
                    cases[index:], limit, mode == "plain", before, twist, self.constants
                )
                idle = [
                    (side, queue)
                    for side, queue in zip(self.sides, ready, strict=True)
                    if not queue
                ]
                for side, _ in idle if together else ():
                    side.start(request)
                for side, queue in idle:
                    if not together:
                        side.start(request)
                    queue += side.finish()
            trial = self._judge(case, ready[0].popleft(), ready[1].popleft())
            part = trial.mismatch.part if trial.mismatch else ""
            if self.comparator.relaid and not before and part.startswith(("state", "argument")):
                # Each side made these objects from its own classes, so they may never have matched.
                trial = next(self.run([(case, detail)], limit, mode, True, twist))
            yield trial

    def once(self, case: Term, limit: Limit, mode: Literal["probed", "plain"] = "probed") -> Trial:
        return next(self.run([(case, mode == "probed")], limit, mode))

    def twisted(self, case: Term, limit: Limit, twist: Twist) -> Trial:
        return next(self.run([(case, False)], limit, twist=twist))

    def differ(self, a: Observation, b: Observation) -> Mismatch | None:
        if a[:3] == b[:3] and not self.options.compare:
            return None
        if len(a.value) < _LARGE or self.options.compare:
            return mismatch(a, b, self.comparator, self.options, self.names)
        if self._last[0] != (a[:4], b[:4]):  # A witness is replayed many times over.
            self._last = (a[:4], b[:4]), mismatch(a, b, self.comparator, self.options, self.names)
        return self._last[1]

    def _judge(self, case: Term, old: Observation, new: Observation) -> Trial:
        normal = old.kind == new.kind == "returned"
        if not normal and (why := self._no_evidence(case, old, new)):
            return Trial(case, old, new, skipped=why)
        if old.after != new.after or self.muted:
            old, new = self._aligned(old, new)
        found = self.differ(old, new)
        if found and self.makers and self._may_be_stale(case, old, new):
            return Trial(case, old, new, skipped=Reason("stale"))
        return Trial(case, old, new, found)

    def _may_be_stale(self, case: Term, old: Observation, new: Observation) -> bool:
        """Changed code that this call did not run may lay the new version's objects out anew."""
        ran = (seen.signals.features if seen.signals else None for seen in (old, new))
        idle = any(r is not None and m - r for m, r in zip(self.makers, ran, strict=True))
        return idle and has_raw_state(case)

    def _aligned(self, old: Observation, new: Observation) -> tuple[Observation, Observation]:
        """Give both observations the same labels: those that are to be compared."""
        mine, theirs = dict(old.after), dict(new.after)
        both_ended = {old.kind, new.kind} <= {"returned", "raised"}
        kept = [
            label
            for label in {**mine, **theirs}
            if not label.startswith(self.muted)
            and self._is_shared(label, label in mine, label in theirs)
        ]

        def padded(seen: Observation, has: dict[str, bytes]) -> Observation:
            listed = (label for label in kept if both_ended or label in has)
            after = ((label, has.get(label) or packed(labels.nothing(label))) for label in listed)
            return seen._replace(after=tuple(after))

        return padded(old, mine), padded(new, theirs)

    def _is_shared(self, label: str, in_old: bool, in_new: bool) -> bool:
        """A global that only one version has is seen by no caller, unless it was public."""
        if (in_old and in_new) or not label.startswith(labels.GLOBAL):
            return True
        return label in self.held[in_old] or (in_old and not labels.is_private(label))

    def _no_evidence(self, case: Term, old: Observation, new: Observation) -> Reason | None:
        for kind in ("failed", "skipped"):
            for seen in (old, new):
                if seen.kind == kind == "failed":
                    raise HelperFailed(thaw(seen.value)[1])
                if seen.kind == kind:
                    return seen.why
        if old.kind == "unbuilt" or (new.kind == "unbuilt" and self.on_object):
            return Reason("unbuilt")
        errors = error_name(old), error_name(new)
        limited = [
            s.kind in STUCK or e == "builtins:RecursionError"
            for s, e in zip((old, new), errors, strict=True)
        ]
        if any(
            e == "builtins:OverflowError" and b"index-sized" in s.value
            for s, e in zip((old, new), errors, strict=True)
        ):
            return Reason("oversized")
        if all(limited):
            return Reason("too_slow" if "timeout" in (old.kind, new.kind) else "exhausted")
        if old.kind == new.kind == "crashed":
            return Reason("crashed")
        mistyped = self.guessed and errors[0] in _WRONG_TYPE_ERRORS and not old.deliberate
        fixed = mistyped and new.kind == "returned" and packed(case) in self.trusted
        return Reason("wrong_type") if mistyped and not fixed else None
