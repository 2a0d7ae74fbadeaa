"""The call-by-call log of a run, made by listening to the state machine."""

from dataclasses import dataclass
from typing import Literal

from ...core.errors import ConfigError
from ..config.breaker import BreakerConfig
from ..config.outage import Outage
from ..config.traffic import Traffic
from ..config.values import millis
from .fates import Outcome
from .layered import Layered
from .machine import Breaker, State
from .windows import FAILED, IGNORED, SLOW

MAX_LOGGED_CALLS = 1_000_000

Kind = Literal["permitted", "rejected", "completed", "transition"]
Counted = Literal["success", "failure", "slow", "slow_failure", "ignored", "discarded"]

_COUNTED: dict[int, Counted] = {
    0: "success",
    FAILED: "failure",
    SLOW: "slow",
    FAILED | SLOW: "slow_failure",
    IGNORED: "ignored",
}


@dataclass(frozen=True, slots=True)
class CallEvent:
    """One thing that happened in a run.

    Attributes:
        at: Seconds from the start.
        call: The call's number, from 0. For a transition, the call that caused it, or -1 for a
            timer.
        state: The state that met the call or its result. For a transition, the new state.
        in_flight: Calls admitted and not ended, after this event.
        outcome: How a completed call ended.
        counted: What the breaker made of that.
    """

    at: float
    kind: Kind
    call: int
    state: State
    in_flight: int
    outcome: Outcome | None = None
    counted: Counted | None = None


class _Listener(Layered):
    skips = False

    def __init__(self, config: BreakerConfig, traffic: Traffic, outage: Outage) -> None:
        super().__init__(Breaker(config, traffic), traffic, outage)
        self.log: list[CallEvent] = []
        self._changes_noted = 0

    def admit(self, now: int, call: int) -> bool:
        admitted = super().admit(now, call)
        self.note_changes(self.in_flight)
        kind: Kind = "permitted" if admitted else "rejected"
        flying = self.in_flight + admitted
        self.log.append(CallEvent(now / 1000, kind, call, self.breaker.state, flying))
        return admitted

    def record(self, now: int, call: int, outcome: Outcome, mark: int) -> None:
        dropped, left = self.breaker.discards(now, call), self.in_flight
        self.note_changes(left + 1)
        state = self.breaker.state
        counted = "discarded" if dropped or state == "open" else _COUNTED[mark]
        self.log.append(CallEvent(now / 1000, "completed", call, state, left, outcome, counted))
        super().record(now, call, outcome, mark)
        self.note_changes(left)

    def note_changes(self, flying: int) -> None:
        changes = self.breaker.changes
        for each in changes[self._changes_noted :]:
            self.log.append(CallEvent(each.at / 1000, "transition", each.call, each.state, flying))
        self._changes_noted = len(changes)


def log_events(config: BreakerConfig, traffic: Traffic, outage: Outage) -> tuple[CallEvent, ...]:
    if len(traffic.ticks) > MAX_LOGGED_CALLS:
        raise ConfigError(
            f"Events are listed for runs of up to {MAX_LOGGED_CALLS:,} calls, and this one has "
            f"{len(traffic.ticks):,}. Use transitions, or shorten duration."
        )
    listener = _Listener(config, traffic, outage)
    listener.advance(millis(traffic.duration))
    listener.note_changes(listener.in_flight)
    return tuple(listener.log)
