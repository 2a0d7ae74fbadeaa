"""What happened. A history holds raw values, so it never leaves memory: see `Recorder`."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...net.response import Response
from ..config import ComposeConfig
from ..faults import Landing
from ..topology import StackFacts, Unit
from .failure import FailureKind
from .steps import Call, Check, Hold, Inject, Openings, Restore, Step

if TYPE_CHECKING:
    from ...net.link import Call as LinkCall

Kind = Literal["invoke", "ok", "fail", "unknown"]
Error = Literal["refused", "timeout", "closed", "malformed", "raised", "unsendable", "skipped"]


class Breach(NamedTuple):
    """A promise that an answer did not keep. Whether that counts is for the checkers to say.

    Attributes:
        promise: The same in every run.
        observed: May hold secrets.
        found: The value at the promise's path. For a `check`, whether it looks at the state.
    """

    property: str
    kind: FailureKind
    promise: str
    observed: str
    found: object = None


@dataclass(slots=True, kw_only=True)
class Answer:
    """What came of a `Call`.

    Attributes:
        state: The values that it was sent with.
        uniques: The `{unique}` of each send, the last one last.
        sent_at: When the last send began.
        tallies: The value at each path of `expect_history`.
        cut: The answer had begun when its connection ended.
        unchanged: For a write, that what it promises was there before it was sent.
        failed: For a stream, how many sends failed, and `failed_seconds` the longest run of them.
        response: Kept only if it broke a promise, or was asked for.
    """

    state: Mapping[str, object] = field(default_factory=dict)
    uniques: tuple[str, ...] = ()
    sent_at: float = 0.0
    path: str = ""
    status: int | None = None
    error: Error | None = None
    body: str = ""
    polls: int = 1
    breaches: Sequence[Breach] = ()
    captured: Mapping[str, object] = field(default_factory=dict)
    tallies: Mapping[str, object] = field(default_factory=dict)
    cut: bool = False
    unchanged: bool = False
    failed: int = 0
    failed_seconds: float = 0.0
    response: Response | None = None


class Casualty(NamedTuple):
    """A service that is down, and that nothing will start again."""

    service: str
    exit_code: int | None

    def __str__(self) -> str:
        return f"{self.service} exited with code {self.exit_code}"


class Recovered(NamedTuple):
    """What came of a `Restore` or a `Check`. `obstacle` is why the app was not ready in time."""

    landing: Landing = Landing(False)
    held: float = 0.0
    obstacle: str | None = None


class Entry(NamedTuple):
    """One fact. A write with a 5xx or no answer is "unknown": it may have happened."""

    step: int
    at: float
    kind: Kind
    value: Answer | Landing | Recovered | Casualty | None = None


class Setting(NamedTuple):
    """Where a step stands among the others. This follows from the steps alone.

    Attributes:
        faults: The `Inject` steps whose faults were in place when it began.
        episode: The first step of the fault or overlap that it is part of.
        recovery: The latest `Restore` before it.
    """

    faults: tuple[int, ...]
    episode: int | None
    recovery: int | None


class History:
    """The steps that were begun on one fresh stack, and the entries for them.

    Attributes:
        variables: What `${NAME}` stands for.
        one_outcome: Judge as if a write that was not acknowledged never happened.
        units: What was running when the stack was first ready.
        links: Each link's calls, in order. Their times count from `origin`.
        protocol: Gives what a link has been seen to carry.
        calls: The ids of the `Call` steps, by operation.
        disturbances: The ids of the `Restore` and `Check` steps that ended an episode.
    """

    def __init__(
        self,
        config: ComposeConfig,
        variables: Mapping[str, str] = {},
        *,
        one_outcome: bool = False,
    ) -> None:
        self.config, self.variables, self.one_outcome = config, variables, one_outcome
        self.facts = StackFacts()
        self.units: Sequence[Unit] = ()
        self.origin = 0.0
        self.links: dict[str, Sequence[LinkCall]] = {}
        self.protocol: Callable[[str], str | None] = lambda link: None
        self.steps: list[Step] = []
        self.settings: list[Setting] = []
        self.entries: list[Entry] = []
        self.began: dict[int, float] = {}
        self.ended: dict[int, Entry] = {}
        self.casualty: Entry | None = None
        self.calls: dict[str, list[int]] = defaultdict(list)
        self.disturbances: list[int] = []
        self.unfinished = Openings()
        self._setting = Setting((), None, None)
        self._about: dict[tuple[str, tuple[str, ...]], _Index] = {}

    def add(self, step: Step) -> None:
        """Take note that a step is next."""
        assert step.id == len(self.steps)
        faults, episode, recovery = self._setting
        self.unfinished.follow(step)
        if episode is None and self.unfinished:
            episode = step.id
        self.steps.append(step)
        self.settings.append(Setting(faults, episode, recovery))
        if isinstance(do := step.do, Call):
            self.calls[do.name].append(step.id)
        elif isinstance(do, Inject):
            faults = (*faults, step.id)
        elif isinstance(do, Restore):
            faults, recovery = tuple(id for id in faults if id != self.injection(step.id)), step.id
        if episode is not None and isinstance(do, Restore | Check):
            self.disturbances.append(step.id)
        self._setting = Setting(faults, episode if self.unfinished else None, recovery)

    def record(self, entry: Entry) -> None:
        """Add a fact. Each client may call this from its own thread."""
        self.entries.append(entry)
        if isinstance(entry.value, Casualty):
            self.casualty = self.casualty or entry
        elif entry.kind == "invoke":
            self.began[entry.step] = entry.at
        else:
            self.ended[entry.step] = entry

    def injection(self, restore: int) -> int:
        """Return the `Inject` that a `Restore` undoes."""
        do = self.steps[restore].do
        assert isinstance(do, Restore)
        return next(
            id for id in self.settings[restore].faults if self.inject(id).target == do.target
        )

    def inject(self, id: int) -> Inject:
        do = self.steps[id].do
        assert isinstance(do, Inject)
        return do

    def call(self, id: int) -> Call:
        do = self.steps[id].do
        assert isinstance(do, Call)
        return do

    def answer(self, id: int) -> Answer | None:
        """Return what came of a `Call`, or None while it is under way."""
        entry = self.ended.get(id)
        return entry.value if entry and isinstance(entry.value, Answer) else None

    def captured(self, id: int) -> Mapping[str, object]:
        answer = self.answer(id)
        return answer.captured if answer else {}

    def state(self, id: int) -> dict[str, object]:
        """Return the captured values that a `Call` used or gave."""
        uses = self.call(id).uses
        used = {name: self.captured(source).get(name) for name, source in uses.items()}
        return {**self.captured(id), **used}

    def landed(self, id: int) -> bool:
        """Whether a fault was seen to take effect, or a hold caught its call."""
        value = self.ended[id].value if id in self.ended else None
        landing = value.landing if isinstance(value, Recovered) else value
        return isinstance(landing, Landing) and landing.landed

    def episode(self, id: int) -> list[Step]:
        """Return the steps so far of the episode that a step is part of."""
        first = last = self.settings[id].episode
        if first is None or last is None:
            return []
        while last < len(self.settings) and self.settings[last].episode == first:
            last += 1
        return self.steps[first:last]

    def was_held(self, id: int) -> bool:
        """Whether a `Call` is the one whose call on a link was caught."""
        return isinstance(self.steps[id - 1].do, Hold) and self.landed(id - 1)

    def about(self, name: str, state: Mapping[str, object]) -> list[int]:
        """Return the calls of an operation that used or gave these values, or may yet give them."""
        names = tuple(sorted(state))
        index = self._about.setdefault((name, names), _Index())
        calls = self.calls[name]
        # Only client 0 adds to the index, and only calls that have ended.
        while not self.unfinished and index.done < len(calls) and calls[index.done] in self.ended:
            id = calls[index.done]
            index.ids[_key(self.state(id), names)].append(id)
            index.done += 1
        key = _key(state, names)
        recent = (id for id in calls[index.done :] if _key(self.state(id), names) == key)
        return [*index.ids.get(key, ()), *recent]

    def traffic(self, start: float, end: float) -> list[tuple[str, "LinkCall"]]:
        """Return the calls on all links between two times, in order, each after its link."""
        found = []
        for link, calls in self.links.items():
            first, last = (
                bisect_left(calls, self.origin + at, key=lambda call: call.at)
                for at in (start, end)
            )
            found += [(link, call) for call in calls[first:last]]
        return sorted(found, key=lambda pair: pair[1].at)


class _Index:
    def __init__(self) -> None:
        self.done = 0
        self.ids: dict[str, list[int]] = defaultdict(list)


def _key(state: Mapping[str, object], names: tuple[str, ...]) -> str:
    return repr([state.get(name) for name in names])
