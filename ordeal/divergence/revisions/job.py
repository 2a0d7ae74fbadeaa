"""What a worker is told, and what it answers. All of it is plain data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..evidence.pinned import Pinned, PinnedTest
from ..evidence.records import FunctionRecord, Revision, SurfaceChange
from ..interpreter import Interpreter
from ..observe.reasons import Reason
from ..options import Options
from ..values.terms import Term

Place = tuple[int, str, int]  # A side, a file, and the line on which a statement starts.
Arm = tuple[int, str, int, int]  # The same for a conditional operand, and its column.
Home = tuple[str, str]  # A file, and the qualified name of a function or a class in it.


@dataclass(frozen=True)
class Job:
    """One comparison of revisions, wherever it runs.

    Attributes:
        modules: What to import. `inside` narrows the one module to a name in it.
        roots: Import roots, relative to the repository.
        spans: The statements that matter to the change, each with its last line.
        values: Names, as `module:name`, whose values after import are to be compared.
        only_reached: Leave out the functions that the change cannot reach.
        options: Without the helpers, which are in `helpers`, pickled, or `named`.
        accepted: Reviewed witnesses, each a function's name and a card's id.
        deadline: By `time.time`, which other machines share.
        has_rules: There is a normalizer, a comparator, a strategy or a side effect.
    """

    repository: str
    revisions: tuple[Revision, Revision]
    borrow: tuple[str, ...]
    roots: tuple[str, ...]
    interpreter: Interpreter
    modules: tuple[str, ...]
    inside: str
    spans: dict[Place, int]
    values: tuple[str, ...]
    only_reached: bool
    options: Options
    helpers: bytes
    named: dict[str, str]
    accepted: frozenset[tuple[str, str]]
    deadline: float
    has_rules: bool

    def holds(self, name: str) -> bool:
        """Whether a dotted name is in the target."""
        starts = (f"{module}.{self.inside}".rstrip(".") for module in self.modules)
        return f"{name}.".startswith(tuple(f"{start}." for start in starts))


class Key(NamedTuple):
    """Where something is found: a module, and a dotted name in it."""

    module: str
    path: str

    def __str__(self) -> str:
        return f"{self.module}.{self.path}"


class Imported(NamedTuple):
    """What importing one revision did.

    Attributes:
        lines: Those that ran in the files that matter, each as a file and a number.
        values: For `Job.values`: a digest, which starts with "module" for a module. It is empty
            if the value cannot be seen whole, and missing if there is no such name.
        data: For those that are plain data, a digest that ignores order and kinds of container.
        dispatched: Those of them that are methods which override another, or which a computed
            name could find.
        variables: The environment variables that the project read.
        supplied: The distributions whose version was made up.
    """

    lines: frozenset[tuple[str, int]] = frozenset()
    values: dict[str, str] = {}  # noqa: RUF012
    data: dict[str, str] = {}  # noqa: RUF012
    dispatched: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()
    refused: frozenset[str] = frozenset()
    supplied: frozenset[str] = frozenset()


@dataclass
class Plan:
    """What a survey of both revisions found.

    Attributes:
        keys: What can be compared, each with where its code and its class are written.
        unimportable: The modules that neither revision can import, with why.
    """

    keys: dict[Key, tuple[Home, ...]] = field(default_factory=dict)
    surface: list[SurfaceChange] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    unimportable: dict[str, str] = field(default_factory=dict)
    imported: tuple[Imported, Imported] = (Imported(), Imported())
    containment: str = ""


class Task(NamedTuple):
    """One function to compare.

    Attributes:
        near: The statements that matter and that its source seems to lead to.
        seconds: For the search.
        recorded: The calls that tests were seen to make, by `module:name`.
    """

    key: Key
    near: frozenset[Place]
    seconds: float
    recorded: tuple[tuple[str, tuple[Term, ...]], ...] = ()


class Compared(NamedTuple):
    """One function's or one test's result, and what it showed of the statements that matter.

    Attributes:
        record: None for a function out of the change's reach, and for a test that matched.
        reached: Those that it could have run.
        accepted: Those that a reviewed witness ran.
        unseen: Those that ran and were not compared, with why.
        arms: On how many inputs each of them, and each conditional operand, was exercised.
        typed: Every argument was drawn from its annotation.
    """

    name: str
    record: FunctionRecord | None = None
    pinned: Pinned | PinnedTest | None = None
    reached: frozenset[Place] = frozenset()
    exercised: frozenset[Place] = frozenset()
    witnessed: frozenset[Place] = frozenset()
    accepted: frozenset[Place] = frozenset()
    unseen: tuple[tuple[Place, Reason], ...] = ()
    arms: tuple[tuple[Arm, int], ...] = ()
    typed: bool = False


def option_name(name: str) -> str:
    """Spell an option as the user of a comparison of revisions sets it."""
    return f"{name}=" if name in ("examples", "side_effects") else f"[diff] {name}"
