"""Telling a real difference from luck, by running the witness again on the original code."""

import time
from typing import NamedTuple

from ..observe.observation import Observation, Request, Side
from .referee import Mismatch, Referee, Trial

# A coin toss passes this many runs on both sides about once in 10^14 times.
SELF_CHECKS = 24
_LEAST_SELF_CHECKS = 10
_SECONDS = 3.0


class Replay(NamedTuple):
    """Attributes are about `first`, the witness's first run on the original code.

    Attributes:
        runs: The replays. `matches` says for each whether both sides did exactly as at first.
        self_checks: Further runs in which each version was compared with itself.
        wavering: "old" or "new" if that version disagreed with itself, with where it did.
    """

    first: Trial
    runs: tuple[Trial, ...] = ()
    matches: tuple[bool, ...] = ()
    self_checks: int = 0
    wavering: tuple[str, Mismatch | None] | None = None

    @property
    def stable(self) -> bool:
        return bool(self.first.mismatch) and all(self.matches) and self.wavering is None


def wavering(referee: Referee, first: Trial, again: Trial) -> tuple[str, Mismatch | None] | None:
    """Say which version, if either, did not do the same in two runs of one input."""
    for side, a, b in (("old", first.old, again.old), ("new", first.new, again.new)):
        if (found := referee.differ(a, b)) or a.where != b.where:
            return side, found
    return None


def replay(referee: Referee, found: Trial, attempts: int, control: Side | None) -> Replay:
    """`control` is the old version again, imported separately, as the new one was."""
    for side in referee.sides:
        side.renew()
    case = found.case
    first = referee.once(case, referee.full, "plain")
    if not first.mismatch and found.stuck:
        return Replay(first)
    # Probes may shift where the stack overflows, and a hang may be noticed as lack of memory.
    unsure = None if first.mismatch else wavering(referee, found, first)
    subject = first if first.mismatch else found
    runs = tuple(referee.run([(case, False)] * attempts, referee.full, "plain"))
    doubts = [wavering(referee, subject, run) for run in runs]
    matches = tuple(
        not doubt and bool(run.mismatch) for doubt, run in zip(doubts, runs, strict=True)
    )
    checks, deadline = 0, time.monotonic() + _SECONDS
    ended_badly = first.stuck or "crashed" in (first.old.kind, first.new.kind)
    while not ended_badly and not any(doubts) and checks < SELF_CHECKS:
        if checks >= _LEAST_SELF_CHECKS and time.monotonic() > deadline:
            break
        more = referee.run([(case, False)] * 2, referee.full, "plain")
        doubts += [wavering(referee, subject, run) for run in more]
        checks += 2
    if control and not any(doubts) and first.old.kind in ("returned", "raised"):
        other = referee.differ(first.old, _observe(control, referee, found))
        doubts.append(("old", other) if other else None)
    known = [doubt for doubt in (unsure, *doubts) if doubt]
    # The old version is the yardstick, so its own wavering is what the user must hear of first.
    return Replay(
        subject, runs, matches, checks, min(known, key=lambda d: d[0] != "old", default=None)
    )


def _observe(side: Side, referee: Referee, trial: Trial) -> Observation:
    side.start(Request([(trial.case, False)], referee.full, plain=True))
    return side.finish()[0]
