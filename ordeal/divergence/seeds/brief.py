"""What the seeds are told, and what they report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..options import Options
from ..values.terms import Term

Place = tuple[int, str, int]  # A side (0 is the base), a file, and the first line of a statement.


@dataclass(frozen=True)
class Brief:
    """One comparison of revisions.

    Attributes:
        folders: The two checkouts, which are copied and not changed.
        scratch: An empty folder, which the caller removes.
        tests: Files and folders, relative to a checkout. None leaves the lookup to pytest.
        changed: The statements to report on, each with its last line.
        names: What changed, as in `package.module.Class.method`.
        deadline: By `time.monotonic`.
        repository: Under which to remember the tests that reached the change.
        prepare: Is given a checkout in each worker, and makes it importable. It is pickled.
    """

    folders: tuple[str, str]
    scratch: str
    roots: tuple[str, ...]
    python: str
    search_path: tuple[str, ...]
    environment: Mapping[str, str]
    options: Options
    tests: tuple[str, ...] | None
    changed: Mapping[Place, int]
    names: tuple[str, ...]
    deadline: float
    repository: str
    prepare: Callable[[str], object] | None = None


class Exercised(NamedTuple):
    """These statements ran in `runs` more runs of a test, on which the sides agreed."""

    test: str
    places: frozenset[Place]
    runs: int
    arms: frozenset[tuple[int, str, int, int]] = frozenset()  # Operands, with their column.


class Doubt(NamedTuple):
    """The sides differed where these statements ran, but not in a way that makes a witness."""

    test: str
    places: frozenset[Place]
    reason: str


class Calls(NamedTuple):
    """What tests passed to `module:name`, as call nodes for the search."""

    name: str
    calls: tuple[Term, ...]


class Found(NamedTuple):
    """A witness.

    Attributes:
        program: Shrunk, to paste.
        where, old, new: What differs, and what each side gave, in words.
        recipe, expected: JSON for `recheck`: how to run it again, and each side's observation.
        name: The changed function or class that it is put down to.
    """

    test: str
    program: str
    where: str
    old: str
    new: str
    places: frozenset[Place]
    attempts: int
    matches: int
    recipe: Any
    expected: tuple[Any, Any]
    name: str = ""
