"""What passes between the caller and a side's worker. All of it is plain data."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from ..contain import Allow
from ..observe.probe import Comparison
from ..values.terms import Term

Span = tuple[int, int, int, int]  # First line and column, last line and column.
NOWHERE: Span = (0, 0, 0, 0)
UNSEEN: Term = ("note", "…", ())  # Stands for what was not looked at, and matches anything.


class Key(NamedTuple):
    """Where in a run something was observed.

    Attributes:
        kind: "result" is of a call into the project, and "value" of any other expression. "inner"
            is what a changed public function returned, whoever called it.
        name: For "inner", the function and a digest of its arguments.
    """

    kind: Literal["result", "value", "raised", "warned", "inner", "printed", "files", "environment"]
    span: Span = NOWHERE
    name: str = ""


class Program(NamedTuple):
    """Statements to run, and the test that they came from.

    Attributes:
        form: "test" runs in place of the test's body, with its fixtures and decorators. "session"
            runs on its own once the test's file is collected. "alone" needs no test runner at all.
    """

    source: str
    test: str
    form: Literal["test", "session", "alone"]


class Task(NamedTuple):
    """One run.

    Attributes:
        purpose: "scout" runs the test as it is, only to see what it reaches. "study" also learns
            what can be varied. In a "replay" the first exception ends the program, as if pasted.
        limit: Seconds.
    """

    program: Program
    purpose: Literal["scout", "study", "compare", "replay"] = "compare"
    limit: float = 5.0
    seed: int = 0


class Slot(NamedTuple):
    """A parameter. `default` is its source if that is a literal, "..." if not, "" if required."""

    name: str
    default: str
    annotation: str


class Facts(NamedTuple):
    """What a run showed of the expressions in its program.

    Attributes:
        parameters: Those of the project's callables, by the call.
        members: For each of the project's objects: its methods' parameters, and None for the rest.
        calls: What the changed functions were given, by their names.
        texts: The plain values that they were given, as `str` spells them.
    """

    parameters: dict[Span, tuple[Slot, ...]]
    members: dict[Span, dict[str, tuple[Slot, ...] | None]]
    calls: dict[str, list[Term]]
    texts: set[str]


class Run(NamedTuple):
    """What a program did on one side.

    Attributes:
        status: Only a run that "ran" is evidence. `why` explains any other.
        events: Packed terms, in the order in which each key was first met.
        features: The probes' own numbers for branches, and for how comparisons came out.
        lines: The watched statements that began, by file and first line.
        unfinished: Those of them that always raised before their end.
        arms: The conditional operands that ran, by file, line and column.
        variables: Digests of the watched functions' locals. They guide, and are no evidence.
    """

    status: Literal["ran", "skipped", "stuck", "refused"]
    why: str = ""
    events: Mapping[Key, list[bytes]] = {}
    features: frozenset[int] = frozenset()
    lines: frozenset[tuple[str, int]] = frozenset()
    comparisons: tuple[Comparison, ...] = ()
    facts: Facts | None = None
    seconds: float = 0.0
    variables: Mapping[str, int] = {}
    unfinished: frozenset[tuple[str, int]] = frozenset()
    arms: frozenset[tuple[str, int, int]] = frozenset()


class Listed(NamedTuple):
    """A collected test. The cases of one function share a `family`. `mentions` counts words."""

    test: str
    family: str
    mentions: int


class Reading(NamedTuple):
    """A test as programs.

    Attributes:
        body: For the form "test", or "" if its source is unknown.
        flat: For the form "session", or "" if it cannot do without its fixtures.
        header: Its `def` line and decorators.
        context: The source of what it relies on: decorators, fixtures and helpers.
    """

    body: str = ""
    flat: str = ""
    header: str = ""
    context: str = ""


class Setup(NamedTuple):
    """How to start a side.

    Attributes:
        writable: The checkout is a private copy.
        at: Where the private folders are to appear, as for `confine`.
        watched: For each file, the qualified names of the functions to watch.
        probes: Have them report their branches and comparisons too.
        session: Start the test runner.
        jitter: Moves objects about in memory, so that what depends on addresses is seen to vary.
    """

    checkout: str
    writable: bool
    scratch: str
    at: str
    roots: tuple[str, ...]
    search_path: tuple[str, ...]
    prepare: Callable[[str], object] | None
    allow: Allow
    tests: tuple[str, ...] | None
    watched: Mapping[str, tuple[str, ...]]
    max_items: int
    max_memory_mb: int
    probes: bool = True
    session: bool = True
    jitter: int = 0
