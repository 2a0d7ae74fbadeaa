"""The call-by-call log of a run, made by listening to the state machine."""

from dataclasses import dataclass
from typing import Literal

from ..core.errors import ConfigError
from .machine import FAILED, IGNORED, SLOW, Breaker, State
from .settings import BreakerConfig, Outage, Traffic
from .simulation import Outcome, begin
from .values import millis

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
        call: The call's number, from 0. For a transition, the call that caused it.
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


class _Listener(Breaker):
    def __init__(self, config: BreakerConfig, traffic: Traffic, outage: Outage) -> None:
        super().__init__(config)
        self.simulation = begin(self, traffic, outage, skip=False)
        self.log: list[CallEvent] = []
        self._outcomes: dict[int, Outcome] = {}

    def admit(self, now: int, call: int) -> bool:
        before = self.state
        admitted = super().admit(now, call)
        self._note_change(now, call, before)
        if admitted:
            self._outcomes[call] = self.simulation.fate_at(now).outcome
        kind: Kind = "permitted" if admitted else "rejected"
        self.log.append(CallEvent(now / 1000, kind, call, self.state, len(self._outcomes)))
        return admitted

    def record(self, now: int, call: int, mark: int) -> None:
        before, outcome = self.state, self._outcomes.pop(call)
        dropped = self.config.late_results == "drop" and call < self.first_call
        counted = "discarded" if dropped or before == "open" else _COUNTED[mark]
        left = len(self._outcomes)
        self.log.append(CallEvent(now / 1000, "completed", call, before, left, outcome, counted))
        super().record(now, call, mark)
        self._note_change(now, call, before)

    def _note_change(self, now: int, call: int, before: State) -> None:
        if self.state != before:
            left = len(self._outcomes)
            self.log.append(CallEvent(now / 1000, "transition", call, self.state, left))


def log_events(config: BreakerConfig, traffic: Traffic, outage: Outage) -> tuple[CallEvent, ...]:
    if len(traffic.ticks) > MAX_LOGGED_CALLS:
        raise ConfigError(
            f"Events are listed for runs of up to {MAX_LOGGED_CALLS:,} calls, and this one has "
            f"{len(traffic.ticks):,}. Use transitions, or shorten duration."
        )
    listener = _Listener(config, traffic, outage)
    listener.simulation.advance(millis(traffic.duration))
    return tuple(listener.log)
