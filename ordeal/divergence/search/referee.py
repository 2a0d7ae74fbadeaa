"""Runs both sides on the same inputs, and says whether they agreed."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ..observe.compare import ABSENT, Comparator, Difference
from ..observe.effects import HelperFailed, helping
from ..observe.limits import Limit
from ..observe.observation import STUCK, Observation, Request, Side
from ..observe.snapshot import thaw
from ..observe.transfer import land
from ..options import Options
from ..values.names import Names
from ..values.terms import Term, packed

WRONG_TYPE = "a guessed type was wrong"
UNBUILT = "a constructor refused it"
TOO_SLOW = "it took too long"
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
    skipped: str = ""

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
    """Compare two observations. Raises `HelperFailed` if the user's comparator does not answer."""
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
        other = after.get(label, packed(ABSENT))
        if frozen == other or not (found := comparator.compare(thaw(frozen), thaw(other))):
            continue
        # What differed before the call is the doing of a constructor or of an earlier call.
        earlier = [dict(side.before).get(label) for side in (old, new)]
        if earlier[0] and earlier[1] and comparator.compare(thaw(earlier[0]), thaw(earlier[1])):
            continue
        return Mismatch(label, found)
    return None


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

    def run(
        self,
        cases: Sequence[tuple[Term, bool]],
        limit: Limit,
        mode: Literal["probed", "plain"] = "probed",
        before: bool = False,
    ) -> Iterator[Trial]:
        """Yield a trial for each case. A caller that stops early saves the work on the rest."""
        ready: tuple[deque[Observation], ...] = (deque(), deque())
        # The sides would share anything outside the process, and replays must not race.
        together = mode == "probed" and not self.options.side_effects
        for index, (case, detail) in enumerate(cases):
            if not (ready[0] and ready[1]):
                request = Request(cases[index:], limit, mode == "plain", before)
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
                trial = next(self.run([(case, detail)], limit, mode, before=True))
            yield trial

    def once(self, case: Term, limit: Limit, mode: Literal["probed", "plain"] = "probed") -> Trial:
        return next(self.run([(case, mode == "probed")], limit, mode))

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
        return Trial(case, old, new, self.differ(old, new))

    def _no_evidence(self, case: Term, old: Observation, new: Observation) -> str:
        for kind in ("failed", "skipped"):
            for seen in (old, new):
                if seen.kind == kind == "failed":
                    raise HelperFailed(thaw(seen.value)[1])
                if seen.kind == kind:
                    return str(thaw(seen.value)[1])
        if old.kind == "unbuilt" or (new.kind == "unbuilt" and self.on_object):
            return UNBUILT
        errors = error_name(old), error_name(new)
        limited = [
            s.kind in STUCK or e == "builtins:RecursionError"
            for s, e in zip((old, new), errors, strict=True)
        ]
        if any(
            e == "builtins:OverflowError" and b"index-sized" in s.value
            for s, e in zip((old, new), errors, strict=True)
        ):
            return "a number was too large to be a length"
        if all(limited):
            return (
                TOO_SLOW if "timeout" in (old.kind, new.kind) else "both ran out of memory or stack"
            )
        if old.kind == new.kind == "crashed":
            return "both crashed"
        mistyped = self.guessed and errors[0] in _WRONG_TYPE_ERRORS and not old.deliberate
        fixed = mistyped and new.kind == "returned" and packed(case) in self.trusted
        return WRONG_TYPE if mistyped and not fixed else ""
