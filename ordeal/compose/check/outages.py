"""What the app answered while each fault was in place."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from ..faults import Target
from ..history.actions import Inject, Restore, Send
from ..history.steps import episodes
from ..history.trace import Trace


@dataclass(frozen=True, slots=True)
class Outage:
    """The requests that were sent during one kind of fault, over all the times that it landed.

    Attributes:
        answers: How many got each status, or each way of getting none.
        kept: How many kept their promises.
        steady: They were steady traffic, of which `failed_seconds` is the longest run of failures.
    """

    fault: str
    service: str
    sent: int
    kept: int
    answers: dict[str, int]
    steady: bool = False
    failed_seconds: float = 0.0


def outages(trace: Trace) -> tuple[Outage, ...]:
    during: dict[tuple[Target, bool], list[Send]] = defaultdict(list)
    for episode in episodes(trace.steps):
        inside = trace.actions[episode.start : episode.stop]
        targets = list(dict.fromkeys(a.target for a in inside if isinstance(a, Inject)))
        if not any(isinstance(a, Restore) and a.landed and a.service for a in inside):
            continue
        target = Target(targets[0].fault, " and ".join(str(t.service) for t in targets))
        for send in inside:
            if isinstance(send, Send) and send.error != "skipped" and (send.window or send.stream):
                during[target, send.stream].append(send)
    return tuple(
        Outage(
            target.fault,
            str(target.service),
            sum(send.polls if steady else 1 for send in sends),
            sum(s.polls - s.failed if steady else not (s.broken or s.excused) for s in sends),
            {} if steady else dict(Counter(str(send.status or send.error) for send in sends)),
            steady,
            max(send.failed_seconds for send in sends),
        )
        for (target, steady), sends in during.items()
    )
