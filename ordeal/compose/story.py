"""A trace in words, and on a time axis."""

from collections import defaultdict
from collections.abc import Iterator

from ..report.document import Block, Code, Facts, Heading, Items, Lane, Span, Text, Timeline, Tone
from .actions import Action, Inject, Restore, Send, judged
from .faults import FAULTS
from .trace import Trace

_STORY_ACTIONS = 14
_MOST_SPANS = 4_000


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(trace: Trace) -> str:
    return f"{count(trace.requests, 'request')} and {count(trace.faults, 'fault')}"


def cause(trace: Trace) -> str:
    """Say what came before the failure, as a phrase to follow its message."""
    assert trace.failure
    if not isinstance(trace.actions[trace.failure.action_index], Send):
        return ""
    *_, (_, _, after, _) = judged(trace.actions[: trace.failure.action_index + 1])
    return f"; it did not after {after}" if after else "; it did not, and no fault was involved"


def tell(trace: Trace, excerpt: str = "") -> Iterator[Block]:
    """Tell what was done, what was promised, what came back, and what the services logged."""
    failure, first = trace.failure, max(1, len(trace.actions) - _STORY_ACTIONS)
    yield Heading("What happened" if first == 1 else f"What happened after action {first - 1}")
    steps = (_step(trace, index) for index in range(first, len(trace.actions)))
    yield Items(tuple(steps), numbered=True, start=first)
    if failure is None:
        return
    facts = [("Promise", failure.message), ("Observed", failure.detail)]
    if excerpt:
        facts.append(("Body", excerpt))
    if healing := trace.healing:
        facts.append(
            (
                "Healed",
                f"by itself, after {healing.seconds:g} s. If that wait is acceptable, give the "
                f"request `within = {int(healing.seconds * 2) + 1}`. If not, make the health check "
                "fail until the app can really serve it."
                if healing.healed
                else f"no: still broken after {healing.seconds:.1f} s",
            )
        )
    yield Facts((*facts, ("Kind", failure.kind)))
    for service, lines in trace.logs.items():
        if lines:
            yield Code("\n".join(lines), f"Log of {service}")


def _step(trace: Trace, index: int) -> Text:
    action = trace.actions[index]
    failed = trace.failure is not None and index == trace.failure.action_index
    tone: Tone = "bad" if failed else "plain" if isinstance(action, Send) else "warn"
    return Text(_sentence(trace, action, failed), tone)


def _sentence(trace: Trace, action: Action, failed: bool) -> str:
    if isinstance(action, Send):
        request = f"{trace.config.operations[action.name].method} {action.path}"
        label = request if action.name == request else f"{action.name}: {request}"
        text = f"{label} -> {action.status or action.error}"
        if action.error == "skipped":
            return f"{action.name}: not sent, since the write that it reads back was refused"
        if action.polls > 1:
            text += f", after {action.seconds:.1f} s of polling"
        if action.captured:
            text += ", " + ", ".join(f"{name} = {value}" for name, value in action.captured.items())
        return text + (" (during the fault, not judged)" if action.window else "")
    if isinstance(action, Inject):
        text = action.name + (f", replica {action.replica}" if action.replica > 1 else "")
        return text + (f", {action.wait:.2f} s later" if action.wait else "")
    if isinstance(action, Restore):
        fault = FAULTS[action.fault]
        undone = f"start {action.service} again" if fault.replaces else f"end {action.target}"
        outcome = "did not recover" if failed else f"ready in {action.seconds:.2f} s"
        remark = f" ({'' if action.landed else 'did not land: '}{action.note})" * bool(action.note)
        when = f"after {action.held:.2f} s" if action.held >= 0.05 else "at once"
        rest = f", then left alone for {action.rest:g} s" if action.rest and not failed else ""
        return f"{undone} {when}: {outcome}{remark}{rest}"
    return action.name


def timeline(trace: Trace) -> Timeline:
    """A lane for the requests and one for each service, with the fault windows shaded."""
    config, failing = trace.config, trace.failure.action_index if trace.failure else None
    lanes: dict[str, list[Span]] = defaultdict(list, requests=[])
    for name in (*config.processes, *trace.stack.images, *config.services, *trace.logs):
        lanes.setdefault(name, [])
    # A page cannot show more marks than it has pixels, so a long trace is sampled.
    stride = 1 + len(trace.actions) // _MOST_SPANS
    windows, inject = [], None
    for index, action in enumerate(trace.actions):
        failed, end = index == failing, action.at + action.seconds
        if isinstance(action, Inject):
            inject = action
        elif isinstance(action, Restore) and inject:
            tone: Tone = "warn" if action.landed else "plain"
            windows.append(Span(inject.at, action.at, inject.name, tone))
            lanes[action.service or "our client"] += [
                Span(inject.at, action.at, action.fault, tone),
                Span(action.at, end, "recovering", "bad" if failed else "plain"),
            ]
        elif isinstance(action, Send) and (failed or index % stride == 0):
            tone = "bad" if failed else "plain" if action.window else "good"
            lanes["requests"].append(Span(action.at, end, _sentence(trace, action, failed), tone))
    return Timeline(
        tuple(Lane(name, tuple(spans)) for name, spans in lanes.items()), tuple(windows)
    )
