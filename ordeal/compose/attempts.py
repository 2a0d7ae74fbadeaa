"""Performing a trace's steps again on fresh stacks, and counting the matches."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from ..core.events import Event
from .check.soundness import there_before, why_unsound
from .history.actions import Check, Hold, Restore, Send
from .history.steps import Step
from .history.trace import Trace, by_stack, joined
from .history.v2 import ReplayCount
from .perform.driver import Options, TooEarly
from .perform.harness import Harness
from .perform.readiness import StartupError
from .plan.rounds import Rounds
from .results.types import Attempt, ReplayResult

LINGER_SECONDS = 0.3

Watch = Literal["never", "always"]


def play_again(
    harness: Harness,
    recorded: Trace,
    steps: Sequence[Step],
    rounds: int = 1,
    *,
    patience: float | None = None,
    watch: Watch = "never",
    calls: set[tuple[str, str]] | None = None,
    on_failure: Callable[[Trace], object] | None = None,
    unwanted: Callable[[], bool] = lambda: False,
) -> Trace:
    """Perform steps that were chosen from the trace of one stack.

    `on_failure` is given the trace before its failure is watched.
    """
    linger = 0.0 if recorded.failure else LINGER_SECONDS
    if recorded.failure and recorded.failure.kind == "readiness_timeout":
        # A service may exit some time after its recovery. Watch for twice as long as that took.
        restore, last = recorded.actions[recorded.failure.action_index], recorded.actions[-1]
        linger = 1.0 + 2 * (last.at + last.seconds - restore.at - restore.seconds)

    def trace() -> Trace:
        script.show()
        made = harness.recorder.trace(run, "replay")
        return replace(made, rounds=rounds, rounds_made=script.made)

    options = Options(
        linger=linger,
        patience=patience,
        watch=watch,
        one_outcome=recorded.one_outcome,
        unwanted=unwanted,
        on_failure=lambda: on_failure and on_failure(trace()),
    )
    run = harness.new_run(options)
    script = Rounds(run, steps, rounds, calls)
    with suppress(TooEarly):  # The trace says that it came right.
        harness.play(run, script, options)
    return trace()


def attempt(harness: Harness, trace: Trace, watch: Watch = "never") -> Attempt:
    parts = []
    try:
        for part in by_stack(trace):
            seen = [a.calls for a in part.actions if isinstance(a, Check) and a.calls]
            shrunk = part.failure and part.purpose == "replay" and seen
            calls = {(call.link, call.label) for call in seen[-1]} if shrunk else None
            parts.append(
                play_again(harness, part, part.steps, part.rounds, watch=watch, calls=calls)
            )
            if parts[-1].failure:
                break
    except StartupError as error:
        # Once the stack has been seen to start, this is damage left by an earlier attempt.
        if not harness.has_started:
            raise
        why = harness.recorder.redactor.line(str(error).partition("\n")[0])
        lost = replace(trace, actions=(), failure=None, replay=None, ending="error", error=why)
        return Attempt("unsound", lost, why)
    again = joined(parts)
    if again.failure:
        same = trace.failure and trace.failure.signature == again.failure.signature
        return Attempt("reproduced" if same else "different", again)
    reason = _why_not_clean(trace, again)
    return Attempt("unsound" if reason else "clean", again, reason)


def _why_not_clean(recorded: Trace, again: Trace) -> str:
    for before, now in zip(recorded.actions, again.actions, strict=False):
        if isinstance(now, Restore) and getattr(before, "landed", False) and not now.landed:
            return f"{now.target} did not land{f': {now.note}' if now.note else ''}"
        chosen = recorded.purpose == "replay"
        if isinstance(now, Hold) and chosen and getattr(before, "landed", False) and not now.landed:
            return f"the request made no call on a link that could be held, not even {now.label}"
    if not recorded.failure:
        return why_unsound(again)
    if not again.faults and _racers_succeeded(recorded) and not _racers_succeeded(again):
        return "neither of the raced requests succeeded, so nothing was raced"
    return there_before(again, recorded.failure.action_name)


def _racers_succeeded(trace: Trace) -> bool:
    sends = (action for action in trace.actions if isinstance(action, Send) and action.client)
    statuses = [send.status or 500 for send in sends]
    return len(statuses) > 1 and min(statuses) < 400


def count_matches(
    harness: Harness,
    trace: Trace,
    attempts: int,
    *,
    made: Sequence[Attempt] = (),
    enough: int | None = None,
    watch: Watch = "never",
    seen_alone: bool = False,
    width: int | None = None,
) -> ReplayResult:
    """Replay a trace, on several stacks at once where there are.

    Args:
        made: Attempts that count already.
        enough: Once this many are made and one has failed, make no more.
        watch: Whether the first new attempt watches its failure heal.
        seen_alone: The failure has just been seen with no other stack at work.
        width: The most attempts to make at once.
    """
    done, width = list(made), width or harness.pool.size
    while len(done) < attempts:
        if enough and len(done) >= enough and any(each.failure for each in done):
            break
        harness.emit(Event("replay", f"attempt {len(done) + 1}", len(done), attempts))
        count = min(width, harness.pool.size, attempts - len(done))
        watches: list[Watch] = ["never" if turn else watch for turn in range(count)]
        batch = harness.each(lambda how: attempt(harness, trace, how), watches)
        watch = "never"
        timed = [each for each in batch if is_about_time(each.trace)]
        if count > 1 and timed and not (seen_alone and timed[0].outcome == "reproduced"):
            # Our own load may never cause a finding.
            alone = attempt(harness, trace)
            seen_alone = bool(alone.failure)
            if not seen_alone:
                batch, width = [*(each for each in batch if each not in timed), alone], 1
        done += batch
    tally = ReplayCount(len(done), sum(each.outcome == "reproduced" for each in done))
    return ReplayResult(replace(trace, replay=tally), tuple(done))


def is_about_time(trace: Trace) -> bool:
    """Whether a trace's failure could come of a machine that is only slow."""
    if trace.failure is None:
        return trace.ending == "error"
    action = trace.actions[trace.failure.action_index]
    if not isinstance(action, Send):
        return " must be running " not in trace.failure.message
    return action.polls > 1 or action.error == "timeout" or (action.status or 0) >= 500
