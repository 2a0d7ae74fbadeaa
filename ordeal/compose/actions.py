"""The steps of a run.

One type serves as instruction and as record: the executor reads the first group of fields, and
returns a copy with the rest filled in. Times are seconds, and `at` counts from the stack's start.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from .faults import Target
from .settings import SecondsOrZero

Scalar = str | int | float | bool | None

_ZERO = 0.0


def rounded(seconds: float) -> float:
    """Round a time for the record. Zero is the default itself, so that it is always left out."""
    return round(seconds, 4) or _ZERO


class _Action(
    Struct, frozen=True, gc=False, tag_field="do", omit_defaults=True, forbid_unknown_fields=True
):
    pass


class Start(_Action, frozen=True, gc=False, tag="start"):
    """The stack was started, and was ready after `seconds`."""

    at: float = _ZERO
    seconds: float = _ZERO

    @property
    def name(self) -> str:
        return "start"


class Send(_Action, frozen=True, gc=False, tag="request"):
    """A request.

    Attributes:
        name: Which of the config's requests it is.
        uses: For each captured name that it needs, the index of the action that captured it.
        timeout: Seconds to wait, where that is less than `request_timeout`.
        window: It was sent while a fault was in place, so it was not judged.
        path: As sent, less any secret.
        error: Why there is no `status`.
        body: SHA-256 of the answer's body.
        polls: How many times it was sent.
        broken: The promises that the answer broke.
    """

    name: str
    uses: dict[str, int] = {}
    timeout: SecondsOrZero | None = None

    window: bool = False
    at: float = _ZERO
    seconds: float = _ZERO
    path: str = ""
    status: int | None = None
    error: Literal["refused", "timeout", "closed", "malformed", "unsendable", "skipped"] | None = (
        None
    )
    body: str = ""
    polls: int = 1
    captured: dict[str, Scalar] = {}
    broken: tuple[str, ...] = ()


class Inject(_Action, frozen=True, gc=False, tag="inject"):
    """A fault was put in, after a pause of `wait` that lets background work get under way."""

    fault: str
    service: str | None = None
    replica: Annotated[int, Meta(ge=1)] = 1
    wait: SecondsOrZero = _ZERO

    at: float = _ZERO
    seconds: float = _ZERO

    @property
    def target(self) -> Target:
        return Target(self.fault, self.service)

    @property
    def name(self) -> str:
        return str(self.target)


class Restore(_Action, frozen=True, gc=False, tag="restore"):
    """The fault was taken out, and the app was ready again after `seconds`.

    Attributes:
        held: How long the fault stayed in place. A replay holds it at least as long.
        rest: How long the app was then left alone, for its timers to fire.
        landed: Whether it was seen to take effect.
    """

    fault: str
    service: str | None = None
    held: SecondsOrZero = _ZERO
    rest: SecondsOrZero = _ZERO

    at: float = _ZERO
    seconds: float = _ZERO
    landed: bool = False
    note: str = ""

    @property
    def target(self) -> Target:
        return Target(self.fault, self.service)

    @property
    def name(self) -> str:
        return f"recover from {self.target}"


Action = Start | Send | Inject | Restore


def subset(actions: Sequence[Action], order: Iterable[int]) -> list[Action]:
    """Return the actions at the given indices, in that order, with their references renumbered."""
    places = {old: new for new, old in enumerate(order)}
    kept = [actions[index] for index in places]
    return [
        structs.replace(action, uses={name: places[old] for name, old in action.uses.items()})
        if isinstance(action, Send) and action.uses
        else action
        for action in kept
    ]


def judged(actions: Sequence[Action]) -> Iterator[tuple[int, Send, Target | None, bool]]:
    """Yield each judged request: its index, itself, the last fault that landed before it, and
    whether it was the first request after that fault.
    """
    after, first = None, False
    for index, action in enumerate(actions):
        if isinstance(action, Send):
            if not action.window and action.error != "skipped":
                yield index, action, after, first
                first = False
        elif isinstance(action, Restore):
            first = action.landed
            after = action.target if action.landed else after
