"""A trace's rows. Each is one step as it is stored: what to do again, and what was seen of it.

Times are seconds, and `at` counts from the stack's start. `client` and `after` are the step's.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, structs

from ...core.validate import SecondsOrZero
from ..faults import Target
from . import steps
from .entries import Error
from .steps import Event, Step

Scalar = str | int | float | bool | None
Client = Annotated[int, Meta(ge=0, le=1000)]

_ZERO = 0.0


def rounded(seconds: float) -> float:
    """Round a time for the record. Zero is the default itself, so that it is always left out."""
    return round(seconds, 4) or _ZERO


class _Action(
    Struct, frozen=True, gc=False, tag_field="do", omit_defaults=True, forbid_unknown_fields=True
):
    pass


class Start(_Action, frozen=True, gc=False, tag="start"):
    """A fresh stack was started, and was ready after `seconds`."""

    at: float = _ZERO
    seconds: float = _ZERO
    jobs: tuple[str, ...] = ()
    rest: SecondsOrZero = _ZERO

    @property
    def name(self) -> str:
        return "start"


class Send(_Action, frozen=True, gc=False, tag="request"):
    """An operation was sent.

    Attributes:
        name: Which of the config's requests it is.
        uses: For each captured name that it needs, the index of the action that captured it.
        window: It began while a fault was in place.
        path: As sent, less any secret.
        error: Why there is no `status`.
        body: SHA-256 of the answer's body.
        polls: How many times it was sent.
        broken: The promises that the answer broke.
        excused: The promises that it did not keep, and did not have to.
        unchanged: What this write promises was there before it was sent.
        failed: How many sends of a stream failed, and `failed_seconds` the longest run of them.
    """

    name: str
    uses: dict[str, int] = {}
    timeout: SecondsOrZero | None = None

    window: bool = False
    at: float = _ZERO
    seconds: float = _ZERO
    path: str = ""
    status: int | None = None
    error: Error | None = None
    body: str = ""
    polls: int = 1
    captured: dict[str, Scalar] = {}
    broken: tuple[str, ...] = ()

    client: Client = 0
    after: tuple[Event, ...] = ()
    tentative: bool = False
    stream: bool = False
    excused: tuple[str, ...] = ()
    unchanged: bool = False
    failed: int = 0
    failed_seconds: float = _ZERO


class Inject(_Action, frozen=True, gc=False, tag="inject"):
    """A fault was put in, after a pause of `wait`."""

    fault: str
    service: str | None = None
    replica: Annotated[int, Meta(ge=1)] = 1
    wait: SecondsOrZero = _ZERO

    at: float = _ZERO
    seconds: float = _ZERO

    client: Client = 0
    after: tuple[Event, ...] = ()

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
        rest: How long the app was then left alone.
        landed: Whether it was seen to take effect.
        forced: A stop had to end in SIGKILL.
    """

    fault: str
    service: str | None = None
    held: SecondsOrZero = _ZERO
    rest: SecondsOrZero = _ZERO

    at: float = _ZERO
    seconds: float = _ZERO
    landed: bool = False
    note: str = ""

    after: tuple[Event, ...] = ()
    probe: bool = True
    forced: bool = False

    @property
    def target(self) -> Target:
        return Target(self.fault, self.service)

    @property
    def name(self) -> str:
        return f"recover from {self.target}"


class Hold(_Action, frozen=True, gc=False, tag="hold"):
    """A link was told to catch one call or its reply. If it `landed`, that took `seconds`."""

    link: str
    label: str
    occurrence: Annotated[int, Meta(ge=1)] = 1
    reply: bool = False

    at: float = _ZERO
    seconds: float = _ZERO
    landed: bool = False

    @property
    def name(self) -> str:
        nth = f" (call {self.occurrence})" if self.occurrence > 1 else ""
        return f"hold {'the reply to ' if self.reply else ''}{self.label}{nth} on {self.link}"


class Release(_Action, frozen=True, gc=False, tag="release"):
    """What was held was delivered, or discarded."""

    discard: bool = False
    after: tuple[Event, ...] = ()

    at: float = _ZERO
    seconds: float = _ZERO

    @property
    def name(self) -> str:
        return "discard" if self.discard else "release"


class Seen(Struct, frozen=True, gc=False, array_like=True):
    """One call on a link."""

    link: str
    label: str
    at: float


class Check(_Action, frozen=True, gc=False, tag="check"):
    """Every client had ended. `calls` are those on the links since the hold, if there was one."""

    ready: bool = False
    rest: SecondsOrZero = _ZERO

    at: float = _ZERO
    seconds: float = _ZERO
    calls: tuple[Seen, ...] = ()

    @property
    def name(self) -> str:
        return "wait for all"


Action = Start | Send | Inject | Restore | Hold | Release | Check


def step_of(index: int, action: Action) -> Step:
    """Return the part of an action that a replay follows."""
    do: steps.Intent
    match action:
        case Send():
            do = steps.Call(
                action.name, action.uses, action.timeout, action.tentative, action.stream
            )
        case Start():
            do = steps.Start(action.jobs, action.rest)
        case Inject():
            do = steps.Inject(action.target, action.replica, action.wait)
        case Restore():
            do = steps.Restore(action.target, action.held, action.rest, action.probe)
        case Hold():
            do = steps.Hold(action.link, action.label, action.occurrence, action.reply)
        case Release():
            do = steps.Release(action.discard)
        case Check():
            do = steps.Check(action.ready, action.rest)
    return Step(index, getattr(action, "client", 0), do, getattr(action, "after", ()))


def shifted(actions: Sequence[Action], by: int) -> Iterator[Action]:
    """Yield actions as they read once they stand `by` places later."""
    for action in actions:
        if by and isinstance(action, Send) and action.uses:
            action = structs.replace(action, uses={n: at + by for n, at in action.uses.items()})
        if by and (after := getattr(action, "after", ())):
            later = tuple(structs.replace(event, step=event.step + by) for event in after)
            action = structs.replace(action, after=later)
        yield action


class Judged(NamedTuple):
    """A request that was sent alone to a whole app.

    Attributes:
        after: The last fault that landed before it on its stack.
        first: Whether no other request came between the two.
    """

    place: int
    send: Send
    after: Target | None
    first: bool


def judged(actions: Sequence[Action]) -> Iterator[Judged]:
    after, first = None, False
    for index, action in enumerate(actions):
        if isinstance(action, Send):
            if not (action.window or action.client or action.error == "skipped"):
                if not action.tentative and (action.broken or not action.excused):
                    yield Judged(index, action, after, first)
                first = False
        elif isinstance(action, Restore):
            first = action.landed
            after = action.target if action.landed else after
        elif isinstance(action, Start):
            after, first = None, False
