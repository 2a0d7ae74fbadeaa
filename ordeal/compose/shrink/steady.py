"""Changes that make a short trace fail on any machine, though they make it no simpler."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from ..history.steps import Check, Inject, Release, Restore, Step
from ..history.trace import Trace
from .passes import lengthened
from .shape import Shape

# On a busy machine the other request may need this long to end while the first is held.
_PATIENCE = 1.5


def with_room(trace: Trace) -> Trace:
    """Give a request that ended during a hold ample time to do so again."""
    actions = list(trace.actions)
    for step in trace.steps:
        if isinstance(step.do, Release) and step.after and (event := step.after[0]).patience:
            other, release = actions[event.step], actions[step.id]
            if not isinstance(trace.steps[event.step].do, Inject) and (
                other.at + other.seconds <= release.at
            ):
                patience = max(event.patience, _PATIENCE, round(2 * other.seconds, 1))
                longer = structs.replace(event, patience=patience)
                actions[step.id] = structs.replace(release, after=(longer,))
    return trace if actions == list(trace.actions) else replace(trace, actions=tuple(actions))


def with_long_hang(shape: Shape) -> Sequence[Step] | None:
    """A hang that no request runs into does its harm by its length alone, so make that ample."""
    if len(shape.episodes) != 1 or shape.windows:
        return None
    fault, last = shape.fault(shape.episodes[0]), shape.steps[shape.episodes[0][-1]].do
    brief = isinstance(last, Restore) and last.held < shape.trace.config.outage
    return lengthened(shape, shape.episodes[0]) if fault and fault.hangs and brief else None


def probing(shape: Shape) -> Sequence[Step]:
    """Have each recovery wait for the app itself, where a later step did that for it.

    Otherwise dropping that step would leave a trace that fails only because it is too early.
    """
    steps = list(shape.steps)
    for step in shape.steps:
        if isinstance(do := step.do, Restore) and not do.probe:
            wait = next((s.id for s in steps[step.id :] if isinstance(s.do, Check)), len(steps))
            if not do.rest or (shape.failing == step.id and wait < len(steps)):
                steps[step.id] = structs.replace(step, do=structs.replace(do, probe=True))
    return steps
