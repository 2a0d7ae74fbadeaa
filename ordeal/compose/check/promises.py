"""Which of an answer's breaches count, given what else was going on when it was sent."""

from collections.abc import Sequence
from typing import NamedTuple

from ..faults import FAULTS
from ..history.entries import Answer, Breach, History
from ..history.failure import Failure
from ..history.steps import Call, Inject, Release, Restore
from .doubts import in_doubt
from .tallies import earlier_success, history_breaches
from .verdicts import HOLDS, Broken, Holds, Unknown, Verdict

# A request that has been with a running service for this long has been accepted by it.
ACCEPTED_AFTER = 0.25


class Demand(NamedTuple):
    """That a call keeps all its promises, if it is sent at `since` or later.

    `during` is the phrase for the fault that it must survive.
    """

    since: float
    during: str = ""


def demand(history: History, id: int) -> Demand | None:
    """Return None for a call that may fail: it is raced, tentative, or meets a fault."""
    config, (faults, _, recovery) = history.config, history.settings[id]
    if history.steps[id].client or history.call(id).tentative:
        return None
    if faults:
        target = history.inject(faults[0]).target
        survived = target.service in config.survives and FAULTS[target.fault].scope == "service"
        if len(faults) == 1 and survived and history.landed(faults[0]):
            return Demand(history.ended[faults[0]].at + config.grace_seconds, f" during {target}")
        return None
    if recovery is not None and config.recover_within:
        return Demand(history.ended[recovery].at + config.recover_within)
    return Demand(0.0)


def standing(history: History, id: int, answer: Answer, now: float) -> Sequence[Breach]:
    """Return the breaches that nothing in the history explains."""
    if not (answer.breaches or answer.tallies):
        return ()
    request = history.config.operations[history.call(id).name]
    if not request.safe and answer.status and 400 <= answer.status < 500:
        # A write may be refused because it has been done already.
        resent = len(set(answer.uniques)) > 1
        if resent or (request.once and earlier_success(history, id, certain=False)):
            return ()
    own = (breach for breach in answer.breaches if not in_doubt(history, id, answer, breach))
    return [*own, *history_breaches(history, id, answer, now)]


def keeps_promises(history: History, id: int) -> Verdict:
    """The checker for one call's answer."""
    answer = history.answer(id)
    if answer is None:
        return HOLDS
    config, call, end = history.config, history.call(id), history.ended[id]
    request = config.operations[call.name]
    if request.once and end.kind == "ok" and earlier_success(history, id, certain=True):
        promise = f"{call.name} must succeed at most once for the same values"
        observed = f"status {answer.status}, a second time"
        return Broken(Failure("broken_history", promise, id, call.name, observed), ("once",))
    breaches = standing(history, id, answer, end.at)
    if not breaches:
        return Holds(tuple(b.property for b in answer.breaches)) if answer.breaches else HOLDS

    required, counted, suffix = demand(history, id), breaches, ""
    if required and answer.sent_at >= required.since:
        suffix = (f" within {request.within:g} s" if request.within else "") + required.during
    else:
        counted, suffix = _lies(history, id, answer, breaches)
    if not counted:
        return Holds(tuple(breach.property for breach in breaches))
    first, observed = counted[0], counted[0].observed
    if not history.disturbances and history.settings[id].episode is None:
        earlier = (history.ended[other].kind for other in history.calls[call.name] if other < id)
        if answer.status in (401, 403) and first.property == "status" and "ok" not in earlier:
            return Unknown(
                f"request {call.name!r} was answered {answer.status} before any fault, so its "
                "credentials are missing or wrong. Check its headers and the environment."
            )
        observed += "; no fault was involved"
    failure = Failure(
        first.kind, f"{call.name} must {first.promise}{suffix}", id, call.name, observed
    )
    return Broken(failure, tuple(breach.property for breach in counted))


def _lies(
    history: History, id: int, answer: Answer, breaches: Sequence[Breach]
) -> tuple[Sequence[Breach], str]:
    """Return what is wrong even in an answer that was allowed to fail, and the phrase for why."""
    call = history.call(id)
    request = history.config.operations[call.name]
    succeeded = history.ended[id].kind == "ok" and breaches[0].property != "status"
    if not succeeded or request.within or call.tentative:
        return (), ""
    episode = history.episode(id)
    targets = [step.do.target for step in episode if isinstance(step.do, Inject)]
    if not targets:
        # A raced request is judged by what is read back. Only tallies know of the other client.
        raced = bool(history.steps[id].client)
        ops = (history.config.workload.ops[s.do.name] for s in episode if isinstance(s.do, Call))
        if raced and history.config.truthful and request.safe and not any(o.removes for o in ops):
            return breaches, ""
        return [b for b in breaches if not raced or b.kind == "broken_history"], ""
    if targets[0].service is None:
        return (), ""
    if history.config.truthful:
        return breaches, f" if it succeeds during {targets[0]}"
    restores = [step.id for step in episode if isinstance(step.do, Restore)]
    outlasted = restores and history.began[restores[-1]] < history.ended[id].at
    if outlasted and request.safe and FAULTS[targets[0].fault].hangs and not call.stream:
        return breaches, " once the hang is over"
    return (), ""


def survives_in_stream(history: History, id: int) -> Verdict:
    """The checker for `survives` under steady traffic."""
    config, answer = history.config, history.answer(id)
    if not (answer and history.call(id).stream and answer.failed_seconds > config.grace_seconds):
        return HOLDS
    targets = [step.do.target for step in history.episode(id) if isinstance(step.do, Inject)]
    call = history.call(id)
    if call.tentative or not targets or any(t.service not in config.survives for t in targets):
        return HOLDS
    promise = f"{call.name} must work again within {config.grace_seconds:g} s during {targets[0]}"
    observed = f"{answer.failed} of {answer.polls} failed, for {answer.failed_seconds:.1f} s on end"
    return Broken(Failure("request_error", promise, id, call.name, observed), ("status",))


def drains(history: History, id: int) -> Verdict:
    """The checker for a call that was under way when a service of `drain` was told to stop."""
    step, answer = history.steps[id], history.answer(id)
    if not (answer and answer.breaches and step.client and isinstance(step.do, Call)):
        return HOLDS
    episode = history.episode(id)
    stops = [
        (other.id, other.do.target)
        for other in episode
        if isinstance(other.do, Inject)
        and FAULTS[other.do.target.fault].graceful
        and other.do.target.service in history.config.drain
    ]
    if not stops or step.do.tentative:
        return HOLDS
    stop, target = stops[0]
    hung_up = answer.error == "closed"
    if history.was_held(id):
        # Behind a proxy, the sign is an error for a call that the service did not wait for.
        released = next(other.id for other in episode if isinstance(other.do, Release))
        left = history.ended[stop].at <= history.began[released]
        dropped = hung_up or (left and history.ended[id].kind == "unknown")
    else:
        waited = history.began[stop] - answer.sent_at
        dropped = answer.cut or (hung_up and not step.do.stream and waited >= ACCEPTED_AFTER)
    if not dropped:
        return HOLDS
    promise = f"{step.do.name} must be answered in full if it is under way at {target}"
    failure = Failure("not_drained", promise, id, step.do.name, answer.breaches[0].observed)
    return Broken(failure, ("status",))
