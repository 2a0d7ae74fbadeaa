"""`DivergenceDiff`, and `diff`, its shorthand."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from ..core.errors import ConfigError, did_you_mean, require_posix
from ..core.events import OnEvent, ignore
from ..core.files import StrPath
from .options import Options, SideEffect

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from hypothesis.strategies import SearchStrategy

    from .evidence.results import DiffResult, RevisionsResult


class DiffOptions(TypedDict, total=False):
    """The keywords of `DivergenceDiff` and `diff`."""

    max_examples: int | None
    replay_attempts: int
    seed: int
    timeout: float
    max_memory_mb: int
    max_items: int
    rtol: float | None
    atol: float | None
    compare_output: bool
    isolate: bool
    normalize: Callable[[Any], object] | None
    compare: Callable[[Any, Any], object] | None
    equivalence_proof: Callable[[Any, Any], object] | None
    strategies: "Mapping[str, SearchStrategy[object]] | None"
    examples: Iterable[Mapping[str, object]] | None
    side_effects: Mapping[str, SideEffect[Any]] | None
    allow: Mapping[str, Sequence[StrPath]] | None
    ignore: Sequence[str]
    artifact_dir: StrPath | None
    on_event: OnEvent | None


class DivergenceDiff:
    """Looks for an input on which two versions of some code behave differently. It runs that code.

    Args:
        max_examples: Distinct inputs to try on each function. By default the search goes on while
            it finds new behaviour, for up to 30,000 inputs or 15 seconds.
        replay_attempts: How many times a witness must happen again. The default is 3.
        seed: The same seed gives the same witness. The default is 0.
        timeout: Seconds for one call. The default is 2.
        max_memory_mb: MiB by which compared code may grow the process. The default is 1024.
        max_items: How many items of a generator are compared. The default is 500.
        rtol, atol: Numbers match when `|old - new| <= atol + rtol * |old|`. The default is exact.
        compare_output: Take a difference in what is printed or logged for a witness.
        isolate: Run the calls in child processes, so that a crash is an outcome.
        normalize: Turns each return value into what should be compared.
        compare: Says whether two return values, old then new, count as the same.
        equivalence_proof: Is given both functions if no divergence was observed. By returning True
            it vouches for every input.
        strategies: Hypothesis strategies by parameter name. No input goes outside them.
        examples: Inputs to try first, each a dict by parameter name.
        side_effects: State outside the arguments to compare and restore, by name.
        allow: The `paths`, `commands` and `hosts` that calls may use, outside their own folders.
        ignore: What not to compare: "calls", "environment", "exceptions", "files", "globals",
            "output", "process", "sharing", "tails" or "warnings".
        artifact_dir: Where to save evidence. Unset, no file is written.
        on_event: Is given progress.
    """

    def __init__(self, **options: Unpack[DiffOptions]) -> None:
        require_posix("Comparing code")
        given: dict[str, Any] = dict(options)
        for name in given.keys() - DiffOptions.__annotations__.keys():
            raise ConfigError(
                f"{name} is not an option. {did_you_mean(name, DiffOptions.__annotations__)}"
            )
        self._artifact_dir: StrPath | None = given.pop("artifact_dir", None)
        self._on_event: OnEvent | None = given.pop("on_event", None)
        for name in ("strategies", "examples", "side_effects"):
            if given.get(name) is None:
                given.pop(name, None)
        if isinstance(examples := given.get("examples"), Iterable):
            given["examples"] = tuple(examples)
        elif examples is not None:
            given["examples"] = (examples,)
        self._options = Options(**given)
        self._given = given

    def functions(self, old: Callable[..., object], new: Callable[..., object]) -> "DiffResult":
        """Compare two callables that are both in this process."""
        from .functions import compare_functions

        result = compare_functions(old, new, self._options, self._on_event)
        if self._artifact_dir is None:
            return result
        folder = Path(self._artifact_dir)
        saved = (card.save(folder / f"{card.artifact_id}.json") for card in result.artifacts)
        return replace(result, saved=tuple(saved))

    def revisions(
        self,
        target: str | None = None,
        *,
        base_ref: str | None = None,
        candidate_ref: str | None = None,
        executor: "Executor | None" = None,
        repository: StrPath = ".",
        config: StrPath | None = None,
        uncommitted: bool = False,
        roots: Sequence[str] = (),
        borrow: Sequence[str] = (),
        jobs: int | None = None,
        save_artifacts: bool = False,
        max_time: float | None = None,
        tests: Sequence[str] | None = None,
        python: StrPath | None = None,
    ) -> "RevisionsResult":
        """Compare two Git revisions. What is not given is taken from `[diff]` in `ordeal.toml`.

        Args:
            target: A function, class, module or package, by its dotted name or its path. Unset,
                whatever the change can reach.
            base_ref: The trusted revision. The default is where the candidate left the main branch.
            candidate_ref: The default is HEAD, as committed.
            executor: Runs shares of the functions. Its workers need the repository at this path.
            repository: Any folder inside the repository.
            config: The default is `ordeal.toml` in that folder or above it, if there is one.
            uncommitted: Take the working tree as the candidate.
            roots: Folders to import from, besides those that are found, relative to the repository.
            borrow: Files that Git does not have, to copy from the working tree into both revisions.
            jobs: Functions compared at once, without an executor. The default is one for each core.
            save_artifacts: Write the report under `.ordeal/diff`, if `artifact_dir` is not set.
            max_time: Seconds for the whole comparison. The default is 60.
            tests: The project's tests to run as seeds. Unset, pytest finds them; empty, none run.
            python: The interpreter, or the environment, that has the project's dependencies. The
                default is the active virtual environment, or else the running interpreter.
        """
        from .revisions.request import Request
        from .revisions.run import compare_revisions

        request = Request(
            target,
            base_ref,
            candidate_ref,
            repository,
            config,
            uncommitted,
            roots,
            borrow,
            jobs,
            save_artifacts,
            self._artifact_dir,
            max_time,
            tests,
            python,
        )
        return compare_revisions(request, self._given, executor, self._on_event or ignore)


def diff(
    old: Callable[..., object], new: Callable[..., object], **options: Unpack[DiffOptions]
) -> "DiffResult":
    """Find the simplest input on which two functions differ. `DivergenceDiff` lists the options."""
    return DivergenceDiff(**options).functions(old, new)
