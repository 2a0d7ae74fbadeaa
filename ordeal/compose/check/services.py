"""Promises about the services themselves: that they stop when asked, come back, and stay up."""

from ..history.entries import Casualty, History, Recovered
from ..history.failure import Failure
from ..history.steps import Call, Restore
from .verdicts import HOLDS, Broken, Unknown, Verdict


def stays_up(history: History, id: int) -> Verdict:
    """Charge a service's exit to the last fault, however late it is noticed.

    That gives one signature, whether it is first seen by a probe, a request or the next fault.
    """
    entry = history.casualty
    if entry is None or entry.step != id:
        return HOLDS
    casualty = entry.value
    assert isinstance(casualty, Casualty)
    if (blamed := _last_disturbance(history, id)) is None:
        answer = history.answer(id) if isinstance(history.steps[id].do, Call) else None
        if answer and answer.error and history.facts.entry in (None, casualty.service):
            return HOLDS  # The request brought it down, and is what broke.
        return Unknown(f"{casualty} before any fault.", casualty.service)
    cause, name = _phrases(history, blamed)
    promise = f"{casualty.service} must be running after {cause}"
    observed = f"{casualty}, and nothing will start it again"
    return Broken(Failure("readiness_timeout", promise, blamed, name, observed))


def recovers(history: History, id: int) -> Verdict:
    entry = history.ended.get(id)
    if not (entry and isinstance(recovered := entry.value, Recovered)):
        return HOLDS
    do = history.steps[id].do
    drained = isinstance(do, Restore) and do.target.service in history.config.drain
    if isinstance(do, Restore) and drained and recovered.landing.forced:
        promise = f"{do.target.service} must exit on SIGTERM, so that no answer is cut off"
        name = _phrases(history, id)[1]
        return Broken(Failure("not_drained", promise, id, name, recovered.landing.note))
    if recovered.obstacle is None:
        return HOLDS
    blamed = id if isinstance(do, Restore) else _last_disturbance(history, id)
    if blamed is None:
        return Unknown(f"The app stopped being ready before any fault: {recovered.obstacle}.")
    cause, name = _phrases(history, blamed)
    promise = f"the app must be ready within {history.config.startup_timeout:g} s after {cause}"
    return Broken(Failure("readiness_timeout", promise, blamed, name, recovered.obstacle))


def _last_disturbance(history: History, id: int) -> int | None:
    """Return the `Restore` of the last fault that landed, or the `Check` of a later race."""
    for other in reversed(history.disturbances):
        if other > id:
            continue
        if isinstance(history.steps[other].do, Restore):
            if other == id or history.landed(other):
                return other
        elif not any(isinstance(step.do, Restore) for step in history.episode(other)):
            return other
    return None


def _phrases(history: History, id: int) -> tuple[str, str]:
    """Return what a step ended, and its action's name."""
    do = history.steps[id].do
    if isinstance(do, Restore):
        return str(do.target), f"recover from {do.target}"
    return "a race", "wait for all"
