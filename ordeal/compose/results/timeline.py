"""A trace on a time axis."""

from collections import defaultdict
from collections.abc import Iterator

from ...report.document import Block, Heading, Lane, Span, Text, Timeline, Tone
from ..faults import FAULTS
from ..history.actions import Check, Hold, Inject, Release, Restore, Send, Start
from ..history.trace import Trace
from .story import brief, client_name, sentence

_MOST_SPANS = 4_000


def timelines(trace: Trace) -> Iterator[Block]:
    """Yield the whole run and, for a short trace with an overlap, that stretch close up."""
    whole = timeline(trace)
    yield from (Heading("Timeline"), whole)
    if (stacks := sum(isinstance(action, Start) for action in trace.actions)) > 1:
        yield Text(f"The {stacks} stacks are drawn end to end, even if they ran side by side.")
    sends = [a for a in trace.actions if isinstance(a, Send) and a.client and not a.stream]
    if not 0 < len(sends) <= 4:
        return
    start, end = min(s.at for s in sends), max(s.at + s.seconds for s in sends)
    if 3 * (end - start) < trace.actions[-1].at - trace.actions[1].at:
        margin = (end - start) / 10
        yield Heading("The overlap, close up")
        yield Timeline(whole.lanes, whole.windows, view=(start - margin, end + margin))


def timeline(trace: Trace) -> Timeline:
    """A lane for each client, link and service, with the fault windows shaded."""
    config, failing = trace.config, trace.failure.action_index if trace.failure else None
    clients: dict[int, list[Span]] = defaultdict(list, {0: []})
    links: dict[str, list[Span]] = {link.name: [] for link in config.links}
    services: dict[str, list[Span]] = defaultdict(list)
    for name in config.services:
        services.setdefault(name, [])
    # A page cannot show more marks than it has pixels, so a long trace is sampled.
    stride = 1 + len(trace.actions) // _MOST_SPANS
    windows, injected, hold = [], {}, None
    offset = latest = 0.0
    for index, action in enumerate(trace.actions):
        if isinstance(action, Start):  # Each stack's times count from its own start.
            offset = latest
        failed, at = index == failing, offset + action.at
        latest = max(latest, end := at + action.seconds)
        if isinstance(action, Inject):
            injected[action.target] = at
        elif isinstance(action, Restore) and action.service:
            tone: Tone = "warn" if action.landed else "plain"
            began, place = injected[action.target], action.service
            windows.append(Span(began, at, str(action.target), tone))
            lanes = links if FAULTS[action.fault].scope == "link" else services
            lanes[place] += [
                Span(began, at, action.fault, tone),
                Span(at, end, "recovering", "bad" if failed else "plain"),
            ]
        elif isinstance(action, Hold):
            hold = action if action.landed else None
        elif isinstance(action, Release) and hold:
            links[hold.link].append(
                Span(offset + hold.at + hold.seconds, at, f"held: {brief(hold.label)}", "warn")
            )
        elif isinstance(action, Check) and stride == 1:
            for call in action.calls:
                moment = offset + call.at
                links.setdefault(call.link, []).append(Span(moment, moment, brief(call.label)))
        elif isinstance(action, Send) and (failed or index % stride == 0):
            tone = "bad" if failed else "plain" if action.window or action.excused else "good"
            clients[action.client].append(Span(at, end, sentence(trace, action, failed), tone))
    named = [
        *((f"client {client_name(n)}" if n else "requests", clients[n]) for n in sorted(clients)),
        *((f"link {name}", spans) for name, spans in links.items() if spans),
        *services.items(),
    ]
    return Timeline(tuple(Lane(name, tuple(spans)) for name, spans in named), tuple(windows))
