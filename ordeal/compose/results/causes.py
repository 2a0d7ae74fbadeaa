"""What a failure came after, and how bad it is."""

from collections.abc import Sequence
from hashlib import sha256

from ...core.formats import canonical_struct
from ..faults import FAULTS
from ..history.actions import Action, Hold, Inject, Restore, Send
from ..history.steps import episodes
from ..history.trace import Trace, failing_part
from .types import Severity


def last_episode(trace: Trace) -> Sequence[Action]:
    """Return the last fault or race that the app can have noticed before the failure, if any."""
    part = failing_part(trace)
    assert part.failure
    failing = part.failure.action_index
    found: Sequence[Action] = ()
    for episode in episodes(part.steps):
        inside = part.actions[episode.start : episode.stop]
        landed = all(a.landed for a in inside if isinstance(a, Restore | Hold))
        if episode.start <= failing and (landed or failing in episode):
            found = inside
    return found


def cause(trace: Trace) -> str:
    """Name the fault or the race. Empty if there was none."""
    episode = last_episode(trace)
    faults = " and ".join(dict.fromkeys(a.name for a in episode if isinstance(a, Inject)))
    racers = [a.name for a in episode if isinstance(a, Send) and a.client and not a.stream]
    if faults:
        return f"{faults} in the middle of {racers[0]}" if racers else faults
    if len(racers) == 1:
        return f"a lost reply in {racers[0]}"
    return f"a race of {racers[0]} with {racers[-1]}" if racers else ""


def circumstance(trace: Trace) -> str:
    """Say what came before the failure, as a phrase to follow its message."""
    assert trace.failure
    action = trace.actions[trace.failure.action_index]
    if not isinstance(action, Send) or action.window or trace.failure.kind == "not_drained":
        return ""
    if not (before := cause(trace)):
        return "; it did not, and no fault was involved"
    return f"; that broke in {before}" if action.client else f"; it did not after {before}"


def cause_id(trace: Trace) -> str:
    """Return an id for the promise and its cause. Faults that act alike on a service share it."""
    assert trace.failure
    episode, promise = last_episode(trace), trace.failure.message
    faults = set()
    for action in episode:
        if isinstance(action, Inject):
            kind = FAULTS[action.fault]
            alike = "down" if kind.replaces else "hang" if kind.hangs else action.fault
            faults.add(f"{alike} {action.service}")
            promise = promise.replace(action.name, "")
    racers = sorted({a.name for a in episode if isinstance(a, Send) and a.client and not faults})
    identity = canonical_struct((trace.root, promise, sorted(faults), racers))
    return f"fnd_{sha256(identity).hexdigest()[:12]}"


def severity(trace: Trace) -> Severity:
    assert trace.failure
    kind, action = trace.failure.kind, trace.actions[trace.failure.action_index]
    if kind == "not_drained" or (trace.healing and trace.healing.healed):
        return "transient"
    if not isinstance(action, Send):
        return "stuck"
    wrong = kind in ("unexpected_json", "broken_history") or action.status in (404, 410)
    if action.window and not wrong:
        return "transient"
    return "lost data" if wrong else "stuck"
