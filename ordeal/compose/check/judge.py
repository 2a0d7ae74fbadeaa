"""Judging a history. This is a pure function of it, so it can be tried on one written by hand."""

from collections.abc import Callable

from ..history.entries import History
from .promises import drains, keeps_promises, survives_in_stream
from .services import recovers, stays_up
from .verdicts import HOLDS, Holds, Verdict

Checker = Callable[[History, int], Verdict]

CHECKERS: tuple[Checker, ...] = (stays_up, drains, survives_in_stream, keeps_promises, recovers)


def judge_step(history: History, id: int) -> Verdict:
    """Return the first objection to one step. Its episode, if it is in one, must be over."""
    verdict: Verdict = HOLDS
    for checker in CHECKERS:
        found = checker(history, id)
        if not isinstance(found, Holds):
            return found
        if found.excused:
            verdict = found
    return verdict
