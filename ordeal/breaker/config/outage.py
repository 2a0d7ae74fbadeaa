"""What goes wrong with the dependency, and when."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

from msgspec import Meta

from .latency import Latency, Percentiles, as_latency, percentile, plain_latency, show_latency
from .traffic import Traffic
from .values import Spacing, Time, instance, listed, refusal, settle, show, store

OutageKind = Literal["http_503", "timeout", "refused", "slow"]

OUTAGE_KINDS: tuple[OutageKind, ...] = get_args(OutageKind)
MAX_OUTAGES = 50


@dataclass(frozen=True)
class Outage:
    """What the dependency does to calls that arrive from `start` up to, but not at, `end`.

    Attributes:
        kind: It answers 503, hangs until the client's timeout, refuses to connect, or succeeds
            slowly.
        latency: Seconds that such a call takes, or percentiles; a `timeout` outage has no use for
            it. None: 4 for `slow`, else 0.1.
        share: The part of those calls that meet the fault, from 0 to 1. The others are healthy.
        spacing: Whether they are spread evenly, or each call takes its chance.
    """

    kind: OutageKind = "http_503"
    start: Time = 10
    end: Time = 35
    latency: Time | Mapping[str, Time] | None = None
    share: Annotated[float, Meta(ge=0, le=1)] = 1
    spacing: Spacing = field(default="even", kw_only=True)

    def __post_init__(self) -> None:
        settle(self, times=("start", "end", "latency"))
        if self.latency is not None:
            store(self, "latency", self.delay)
        if self.end <= self.start:
            raise refusal("end", self.end, f"it must be after start, which is {self.start:g}.")

    @property
    def delay(self) -> Latency:
        """`latency`, or its default for this kind."""
        if self.latency is None:
            return 4 if self.kind == "slow" else 0.1
        return as_latency(self.latency)

    @property
    def is_random(self) -> bool:
        by_chance = self.spacing == "random" and self.share < 1
        return by_chance or (isinstance(self.latency, Percentiles) and self.kind != "timeout")

    def name(self, traffic: Traffic) -> str:
        """Say what callers meet, such as `5 s timeouts`."""
        part = "" if self.share == 1 else f" on {100 * self.share:g}% of calls"
        if self.kind == "timeout":
            return f"{show(traffic.timeout)} timeouts{part}"
        if self.kind == "slow":
            late = "responses" if percentile(self.delay, 100) > traffic.timeout else "successes"
            if isinstance(self.delay, Percentiles):
                return f"slow {late} ({show_latency(self.delay)}){part}"
            return f"slow {show(self.delay)} {late}{part}"
        what = "HTTP 503 errors" if self.kind == "http_503" else "refused connections"
        after = "" if self.delay == 0.1 else f" after {show_latency(self.delay)}"
        return f"{what}{after}{part}"

    def describe(self, traffic: Traffic) -> str:
        return f"{self.name(traffic)} from {show(self.start)} to {show(self.end)}"

    def to_dict(self) -> dict[str, object]:
        plain = {name: getattr(self, name) for name in ("kind", "start", "end", "share", "spacing")}
        return plain | {"latency": None if self.kind == "timeout" else plain_latency(self.delay)}


DRILL = Outage("http_503")
INCIDENT = Outage("timeout")


def outages(name: str, given: object, *, least: int = 1) -> tuple[Outage, ...]:
    """Check a list of outages, or a single one, and drop repeats."""
    items = [given] if isinstance(given, Outage) else listed(name, given)
    found = tuple(dict.fromkeys(instance(name, each, Outage) for each in items))
    if not least <= len(found) <= MAX_OUTAGES:
        raise refusal(name, given, f"expected from {least} to {MAX_OUTAGES} outages.")
    return found


def each_kind(given: Sequence[Outage], traffic: Traffic) -> tuple[Outage, ...]:
    """Return `given`, with an outage of every other kind at the time of the last of them."""
    start, end = given[-1].start, given[-1].end
    slow = min(4, round(traffic.timeout * 0.8, 3))  # Any longer, and it is just a timeout.
    others = [
        Outage(kind, start, end, slow if kind == "slow" else None)
        for kind in OUTAGE_KINDS
        if all(outage.kind != kind for outage in given)
    ]
    ordered = sorted(dict.fromkeys([*given, *others]), key=lambda o: OUTAGE_KINDS.index(o.kind))
    return tuple(ordered)


def outage_names(outages: Sequence[Outage], traffic: Traffic) -> dict[Outage, str]:
    """Name each outage, with its times only if they are needed to tell it from another."""
    short = {outage: outage.name(traffic) for outage in outages}
    names = list(short.values())
    return {
        outage: name if names.count(name) == 1 else outage.describe(traffic)
        for outage, name in short.items()
    }
