"""What is to be done. A step holds no fact, so any list of steps can be performed again.

Steps begin in the order of their ids. One of client 0 ends before the next begins. One of any
other client goes on in the background, until the next `Check`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct, structs

from ...core.validate import SecondsOrZero
from ..faults import Target


class _Intent(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Event(_Intent, frozen=True, gc=False):
    """Something that a step waits for: a hold that has caught its call, or another step's end.

    Attributes:
        patience: Go on without it after this long.
        delay: Then wait this much longer.
    """

    step: int
    what: Literal["reached", "ended"]
    patience: SecondsOrZero | None = None
    delay: SecondsOrZero = 0.0


class Start(_Intent, frozen=True, gc=False):
    """Take a fresh stack. Wait for its one-shot `jobs`, for readiness, and then for `rest`."""

    jobs: tuple[str, ...] = ()
    rest: float = 0.0


class Call(_Intent, frozen=True, gc=False):
    """Send an operation.

    Attributes:
        uses: For each captured name that it needs, the step that captured it.
        timeout: Seconds to wait, in place of `request_timeout`.
        tentative: The answer is recorded, and may be anything.
        stream: Send it again and again, until the next `Check`.
    """

    name: str
    uses: dict[str, int] = {}
    timeout: float | None = None
    tentative: bool = False
    stream: bool = False


class Inject(_Intent, frozen=True, gc=False):
    """Put a fault in, after a pause of `wait` that lets background work get under way."""

    target: Target
    replica: int = 1
    wait: float = 0.0


class Restore(_Intent, frozen=True, gc=False):
    """Take a fault out once it has been in place for `held`, wait until ready, and then `rest`.

    Attributes:
        probe: Ask the app whether it is ready. If false, only the disrupted service is asked, so
            that the workload is the first to meet what the fault left behind.
    """

    target: Target
    held: float = 0.0
    rest: float = 0.0
    probe: bool = True


class Hold(_Intent, frozen=True, gc=False):
    """Catch one call on a link, or its reply. `occurrence` counts that label from now."""

    link: str
    label: str
    occurrence: int = 1
    reply: bool = False


class Release(_Intent, frozen=True, gc=False):
    """Deliver what the latest `Hold` caught, or discard it."""

    discard: bool = False


class Check(_Intent, frozen=True, gc=False):
    """Wait for every client, so that what they did can be judged.

    Attributes:
        ready: Also wait until the app is ready.
        rest: Then leave the app alone for this long.
    """

    ready: bool = False
    rest: float = 0.0


Intent = Start | Call | Inject | Restore | Hold | Release | Check


class Step(Struct, frozen=True, gc=False):
    """One intent. `id` is its place in the run, whenever it ends."""

    id: int
    client: int
    do: Intent
    after: tuple[Event, ...] = ()


def moved(step: Step, places: Mapping[int, int]) -> Step:
    """Return a step with its own id, and each that it refers to, looked up in `places`."""
    do = step.do
    if isinstance(do, Call) and do.uses:
        do = structs.replace(do, uses={name: places[old] for name, old in do.uses.items()})
    after = (structs.replace(e, step=places[e.step]) for e in step.after if e.step in places)
    return Step(places[step.id], step.client, do, tuple(after))


def renumbered(steps: Iterable[Step]) -> list[Step]:
    """Number some of a run's steps from 0, in the given order."""
    kept = list(steps)
    places = {step.id: new for new, step in enumerate(kept)}
    return [moved(step, places) for step in kept]


class Openings:
    """Counts what is unfinished: faults in place, and holds or clients that await a `Check`."""

    def __init__(self) -> None:
        self._faults, self._overlapping = 0, False

    def __bool__(self) -> bool:
        return bool(self._faults or self._overlapping)

    def follow(self, step: Step) -> None:
        do = step.do
        self._faults += isinstance(do, Inject) - isinstance(do, Restore)
        if step.client or isinstance(do, Hold | Check):
            self._overlapping = not isinstance(do, Check)


def episodes(steps: Sequence[Step]) -> Iterator[range]:
    """Yield each stretch from a fault or an overlap's first step until nothing is unfinished."""
    unfinished, first = Openings(), None
    for step in steps:
        unfinished.follow(step)
        if unfinished and first is None:
            first = step.id
        elif first is not None and not unfinished:
            yield range(first, step.id + 1)
            first = None
