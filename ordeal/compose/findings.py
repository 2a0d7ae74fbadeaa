"""From a failure to a finding: shrink it, replay it, and see whether time would mend it."""

from contextlib import closing
from dataclasses import replace

from msgspec import structs

from ..core.errors import ConfigError
from .attempts import Watch, count_matches, play_again
from .history import steps
from .history.actions import Inject, Restore, Send
from .history.trace import Trace
from .perform.harness import Harness
from .results.causes import cause, cause_id, last_episode, severity
from .results.types import Attempt, Found, ReplayResult
from .shrink.guesses import rounds_for
from .shrink.shape import Shape
from .shrink.shrinker import way
from .shrink.steady import with_room
from .shrinking import Watcher, shrink_on

_SHORTEST_REST = 2.0
_ROUNDS_TO_SPARE = 8


def found_in(trace: Trace, replay: ReplayResult | None = None, note: str = "") -> Found:
    return Found(
        id=cause_id(trace),
        cause=cause(trace),
        severity=severity(trace),
        trace=trace,
        replay=replay,
        notes=(note,) if note else (),
    )


def confirm(harness: Harness, whole: Trace) -> Found:
    """Make a finding of the trace of one stack. All of its evidence comes from one run."""
    with closing(Watcher()) as watcher:
        return _confirm(harness, whole, watcher)


def _confirm(harness: Harness, whole: Trace, watcher: Watcher) -> Found:
    config = harness.config
    attempts, shrunk, note, first_try = config.replay_attempts, None, "", False
    harness.pool.settle()
    if config.shrink:
        spare = harness.pool.size > 2
        (shrunk, first_try, _), note = shrink_on(harness, whole, watcher if spare else None)
    if shrunk is None:
        replay = count_matches(harness, whole, attempts)
        return found_in(replay.trace, replay, note)

    if shrunk.rounds == 1 and _passed_before(whole, shrunk):
        shrunk = replace(shrunk, rounds=rounds_for(Shape(shrunk)))
    made = [Attempt("reproduced", shrunk)] if first_try and attempts > 1 else []
    watch: Watch = "never" if watcher.watches(shrunk) else "always"
    replay = count_matches(harness, shrunk, attempts, made=made, watch=watch, seen_alone=True)
    if watcher.watches(shrunk):
        if watcher.is_busy and replay.reproduced == attempts and not config.keep_going:
            harness.pool.trim()
        replay = replace(replay, trace=replace(replay.trace, healing=watcher.healing()))
    if replay.reproduced < attempts and shrunk.rounds == 1 and last_episode(shrunk):
        # It shows on only some tries. Many rounds on one stack are cheaper than many stacks.
        repeated = replace(shrunk, rounds=rounds_for(Shape(shrunk)))
        if len(Shape(repeated).episodes) > 1:
            repeated = shrink_on(harness, repeated)[0].trace or repeated
        again = count_matches(harness, repeated, attempts, watch="always", seen_alone=True)
        replay = again if again.reproduced >= replay.reproduced else replay
    if not replay.reproduced and len(shrunk.actions) < len(whole.actions):
        replay = count_matches(harness, whole, attempts)
        note = f"Not shrunk: a shorter trace failed once, but in none of {attempts} replays."
        return found_in(replay.trace, replay, note)
    trace = replay.trace
    reproduced = (a.trace for a in replay.attempts if a.outcome == "reproduced")
    watched = (each for each in (trace, *reproduced) if each.healing)
    if (shown := next(watched, None)) and [a.name for a in shown.actions] == [
        a.name for a in trace.actions
    ]:
        trace = _after_a_rest(harness, replace(shown, replay=trace.replay))
    if replay.reproduced == replay.attempted:  # A bug that shows soon needs fewer rounds.
        most = max(attempt.trace.rounds_made for attempt in replay.attempts)
        enough = max(_ROUNDS_TO_SPARE * most, trace.rounds // 4)
        trace = replace(trace, rounds=min(trace.rounds, enough))
    trace = with_room(trace)
    return found_in(trace, replace(replay, trace=trace), note)


def why_not_repeatable(harness: Harness, trace: Trace) -> str:
    """Explain a refusal that comes of sending an operation again, and of no fault or race."""
    assert trace.failure
    index = trace.failure.action_index
    send = trace.actions[index]
    if not (isinstance(send, Send) and send.status and 400 <= send.status < 500):
        return ""
    op = trace.config.workload.ops[send.name]
    if send.status != 429 and (op.reads or send.status in (404, 410)):
        return ""
    earlier = [a for a in trace.actions[:index] if isinstance(a, Send) and a.name == send.name]
    if not any(a.status and a.status < 400 for a in earlier):
        return ""
    if last_episode(trace):
        try:
            control = (
                None
                if trace.stack.outliving
                else play_again(harness, trace, Shape(trace).control())
            )
        except ConfigError:
            control = None
        if way(control) != way(trace):
            return ""
    return (
        f"{send.name} is refused with {send.status} when it is sent again, with no fault involved. "
        "If it is a login or a sign-up, give it `setup = true`. If it must differ each time, put "
        "{unique} in it. If only its first send may succeed, give it `once = true`. If the app "
        "limits its rate, raise the limit for this stack"
    )


def _passed_before(whole: Trace, shrunk: Trace) -> bool:
    """Whether the exploration once came through the very cycle that now fails."""
    faults = [action for action in shrunk.actions if isinstance(action, Inject | Restore)]
    if len(faults) != 2 or shrunk.requests > 2 or not isinstance(restore := faults[1], Restore):
        return False
    assert whole.failure and shrunk.failure
    plain = not (restore.rest or restore.held > 1 or last_episode(shrunk)[2:])
    ending = [a.name for a in shrunk.actions[shrunk.actions.index(restore) :]]
    names = [a.name for a in whole.actions[: whole.failure.action_index]]
    return plain and any(names[at : at + len(ending)] == ending for at in range(len(names)))


def _after_a_rest(harness: Harness, trace: Trace) -> Trace:
    """Tell an app that needs time from one that fails once however long it is left alone."""
    healing = trace.healing
    last = next((s for s in reversed(trace.steps) if isinstance(s.do, steps.Restore)), None)
    if not (healing and healing.healed and last and isinstance(last.do, steps.Restore)):
        return trace
    rest, needs_time = max(_SHORTEST_REST, round(2 * healing.seconds + 1)), False
    if last.do.rest >= rest:
        rest = last.do.rest
    else:
        rested = structs.replace(last, do=structs.replace(last.do, rest=rest))
        order = [rested if step is last else step for step in trace.steps]
        needs_time = not play_again(harness, trace, order, min(trace.rounds, 3)).failure
    return replace(trace, healing=structs.replace(healing, rest=rest, needs_time=needs_time))
