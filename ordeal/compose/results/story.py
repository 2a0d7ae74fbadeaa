"""A trace in words."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from string import ascii_uppercase

from ...report.document import Block, Code, Facts, Heading, Items, Text, Tone
from ...report.words import count
from ..faults import FAULTS
from ..history.actions import Action, Check, Hold, Inject, Release, Restore, Seen, Send, Start
from ..history.trace import Trace
from ..history.v2 import Healing
from ..topology.handshakes import PROBE_USER

_STORY_ACTIONS = 16
_CALLS_TOLD = 4
_LONGEST_LABEL = 120
_OUR_LOGIN = PROBE_USER.decode()  # A database logs our handshake as a failed login.


def size(trace: Trace) -> str:
    return f"{count(trace.requests, 'request')} and {count(trace.faults, 'fault')}"


def client_name(client: int) -> str:
    return ascii_uppercase[client - 1] if client <= len(ascii_uppercase) else str(client)


def tell(trace: Trace) -> Iterator[Block]:
    """Tell what was done, what was promised, and what came back."""
    failure, actions = trace.failure, trace.actions
    end = min(len(actions), failure.action_index + 6) if failure else len(actions)
    first = max(1, end - _STORY_ACTIONS)
    yield Heading("What happened" if first == 1 else f"What happened after action {first - 1}")
    lines = (line for index in range(first, end) for line in _lines(trace, index))
    yield Items(tuple(lines), numbered=True, start=first)
    if trace.rounds > 1:
        yield Text(f"It shows on only some tries, so one attempt makes up to {trace.rounds}.")
    if failure is None:
        return
    facts = [("Promise", failure.message), ("Observed", failure.detail)]
    if trace.excerpt:
        facts.append(("Body", trace.excerpt))
    if trace.healing:
        facts.append(("Healed", _healing(trace.healing)))
    yield Facts((*facts, ("Kind", failure.kind)))


def logs(trace: Trace) -> Iterator[Block]:
    """Show what the services logged around a failure."""
    if trace.failure is None:
        return
    for service, texts in trace.logs.items():
        timed = zip_longest(texts, trace.log_times.get(service, ()))
        theirs = ((text, at) for text, at in timed if text and _OUR_LOGIN not in text)
        log = [text if at is None else f"{at:7.2f} s  {text}" for text, at in theirs]
        if log:
            yield Code("\n".join(log), f"Log of {service}")


def _healing(healing: Healing) -> str:
    if not healing.healed:
        return f"no: still broken after {healing.seconds:.1f} s"
    if healing.needs_time is False:
        return (
            f"on a later try. It also fails after a rest of {healing.rest:g} s, so waiting does "
            "not help: the first request meets something stale, such as a dead pooled connection. "
            "Test a connection before it is used, or retry once on a new one."
        )
    rested = f", and holds after a rest of {healing.rest:g} s" if healing.needs_time else ""
    return (
        f"by itself, after {healing.seconds:g} s{rested}. Make the health check fail until the app "
        f"can really serve it or, if that wait is acceptable, set "
        f"`recover_within = {int(healing.seconds * 2) + 1}`."
    )


def _lines(trace: Trace, index: int) -> Iterator[Text]:
    """Yield an action's line. What a held request did is told where it did it."""
    actions, action = trace.actions, trace.actions[index]
    failed = trace.failure is not None and index == trace.failure.action_index
    tone: Tone = "bad" if failed else "plain" if isinstance(action, Send) else "warn"
    if isinstance(action, Hold) or (isinstance(action, Check) and not failed):
        return
    if isinstance(action, Send) and isinstance(hold := actions[index - 1], Hold):
        yield Text(_until_held(trace, action, hold, _calls(actions, index)), "warn")
    elif isinstance(action, Release):
        place = next(at for at in range(index, 0, -1) if isinstance(actions[at], Hold))
        failed = trace.failure is not None and trace.failure.action_index == place + 1
        yield Text(_after_release(actions, place, action), "bad" if failed else "warn")
    else:
        yield Text(sentence(trace, action, failed) + _meanwhile(actions, index), tone)


def _calls(actions: Sequence[Action], index: int) -> Sequence[Seen]:
    return next((a.calls for a in actions[index:] if isinstance(a, Check)), ())


def brief(label: str) -> str:
    """Shorten a call's label. An ORM's list of columns says the least."""
    if len(label) > _LONGEST_LABEL:
        label = re.sub(r"(?is)^(SELECT )(.{30,}?)( FROM )", r"\1...\3", label)
    return label if len(label) <= _LONGEST_LABEL else f"{label[:_LONGEST_LABEL]}..."


def _listed(calls: Sequence[Seen]) -> str:
    labels = [brief(call.label) for call in calls]
    if len(labels) > _CALLS_TOLD:
        labels[: 1 - _CALLS_TOLD] = [count(len(labels) + 1 - _CALLS_TOLD, "other call")]
    return "; ".join(labels)


def _held_place(hold: Hold, calls: Sequence[Seen]) -> int:
    places = [
        at for at, call in enumerate(calls) if (call.link, call.label) == (hold.link, hold.label)
    ]
    return places[hold.occurrence - 1] if len(places) >= hold.occurrence else 0


def _until_held(trace: Trace, send: Send, hold: Hold, calls: Sequence[Seen]) -> str:
    text = f"{client_name(send.client)} sent {_request(trace, send)}"
    if not hold.landed:
        return f"{text}, and never made the call to hold, {brief(hold.label)}"
    if before := calls[: _held_place(hold, calls) + hold.reply]:
        text += f", and ran {_listed(before)}"
    where = "before it got the reply" if hold.reply else f"before {brief(hold.label)}"
    return f"{text}. It was held on {hold.link}, {where}"


def _meanwhile(actions: Sequence[Action], index: int) -> str:
    send = actions[index]
    release = actions[index + 1] if index + 1 < len(actions) else None
    if not (isinstance(send, Send) and isinstance(release, Release)):
        return ""
    ended = send.at + send.seconds <= release.at
    if not ended:
        return ", which waited for A"
    waited = release.at - actions[index - 1].at
    return f", to its end{f', with A held for {waited:.1f} s' if waited >= 1 else ''}"


def _after_release(actions: Sequence[Action], place: int, release: Release) -> str:
    hold, send = actions[place], actions[place + 1]
    assert isinstance(hold, Hold)
    if not isinstance(send, Send):
        return release.name
    who, calls = client_name(send.client), _calls(actions, place)
    if release.discard:
        return f"{who}'s {'reply' if hold.reply else 'call'} was lost -> {_outcome(send)}"
    if (end := send.at + send.seconds) <= release.at:
        return f"{who}'s request ended while it was still held -> {_outcome(send)}"
    rest = [call for call in calls if release.at < call.at < end]
    if hold.landed and not hold.reply:
        rest.insert(0, Seen(hold.link, hold.label, release.at))
    ran = f", and ran {_listed(rest)}" if rest else ""
    return f"{who} was released{ran} -> {_outcome(send)}"


def _request(trace: Trace, send: Send) -> str:
    request = trace.config.operations[send.name]
    what = f"{request.method} {send.path}" if send.path else request.label
    return what if send.name == what else f"{send.name}: {what}"


def _outcome(send: Send) -> str:
    text = str(send.status or send.error)
    return ", ".join((text, *(f"{name} = {value}" for name, value in send.captured.items())))


def sentence(trace: Trace, action: Action, failed: bool) -> str:
    match action:
        case Send(error="skipped"):
            return f"{action.name}: not sent, since the write that it reads back was refused"
        case Send(stream=True):
            tally = f"{action.failed:,} of {action.polls:,} failed"
            longest = f", for {action.failed_seconds:.2f} s on end" if action.failed else ""
            return f"{_request(trace, action)}, sent again and again: {tally}{longest}"
        case Send():
            who = f"{client_name(action.client)} sent " if action.client else ""
            text = f"{who}{_request(trace, action)} -> {_outcome(action)}"
            if action.polls > 1:
                text += f", after {action.seconds:.1f} s of polling"
            if action.window and not action.client:
                text += " (during the fault)" if failed else " (during the fault, not judged)"
            return text
        case Inject():
            text = action.name + (f", replica {action.replica}" if action.replica > 1 else "")
            return text + (f", {action.wait:.2f} s later" if action.wait else "")
        case Restore():
            return _recovery(action, failed)
        case Check() if failed:
            return "the app did not recover"
        case Start():
            return "start a fresh stack"
    return action.name


def _recovery(restore: Restore, failed: bool) -> str:
    fault = FAULTS[restore.fault]
    when = f"after {restore.held:.2f} s" if restore.held >= 0.05 else "at once"
    if not fault.replaces:
        text = f"end {restore.target} {when}: "
    else:  # A fault with no window includes its new start.
        text = f"start {restore.service} again {when}: " if fault.window else ""
    who = "the app" if restore.probe else str(restore.service)
    if failed and not restore.forced:
        text += f"{who} did not recover"
    else:
        text += f"{who} was ready in {restore.seconds:.2f} s"
    if restore.note:
        text += f" ({'' if restore.landed else 'did not land: '}{restore.note})"
    if restore.rest and not failed:
        text += f", then left alone for {restore.rest:g} s"
    return text
