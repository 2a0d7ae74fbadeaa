"""A comparison of revisions from start to end, in the caller's process, which imports neither."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core.errors import ConfigError
from ...core.events import Event, OnEvent
from ...core.files import StrPath, write_atomic
from ...core.signals import unwinding_on_termination
from ..evidence.documents import counted
from ..evidence.records import FunctionRecord, Line, ReportRecord, Revision
from ..evidence.results import DiffResult, RevisionsResult, to_json
from ..observe.installed import is_installed
from ..observe.worker import search_path
from ..options import Named, Options
from ..values.names import Names
from .changes import edits
from .checkouts import checked_out
from .config import NAMED, load_config, options_in
from .git import WORKING_TREE, Repository
from .job import Compared, Job, Key, Plan
from .lanes import Lanes, cores, on_executor
from .layout import Layout, is_test

if TYPE_CHECKING:
    from concurrent.futures import Executor

_HELPERS = ("normalize", "compare", "strategies", "examples", "side_effects")


class Request(NamedTuple):
    """The arguments of `DivergenceDiff.revisions`."""

    target: str | None
    base_ref: str | None
    candidate_ref: str | None
    repository: StrPath
    config: StrPath | None
    uncommitted: bool
    roots: Sequence[str]
    borrow: Sequence[str]
    jobs: int | None
    save_artifacts: bool
    artifact_dir: StrPath | None


def compare_revisions(
    request: Request, given: Mapping[str, Any], executor: "Executor | None", on_event: OnEvent
) -> RevisionsResult:
    _check(request, given)
    # Two functions at once would each see the other's side effects.
    shared = bool(given.get("side_effects"))
    jobs, executor = (1, None) if shared else (request.jobs or cores(), executor)
    with unwinding_on_termination(), ExitStack() as stack:
        lanes = stack.enter_context(closing(Lanes()))
        lanes.warm(1 if executor else min(jobs, 2))
        repository = Repository(request.repository)
        here = Path(request.repository).resolve()
        config = load_config(request.config, here, repository.root)
        named = {key: config[key] for key in NAMED if key in config and not given.get(key)}
        by_name = {key: Named(name) for key, name in named.items() if key != "strategies"}
        options = Options(**{**options_in(config), **given, **by_name})
        target = request.target or config.get("target")
        revisions = _revisions(request, config, repository)
        commits = [revision.commit for revision in revisions]
        borrow = (*request.borrow, *config.get("borrow", ()))
        on_event(Event("checkout", f"{revisions[0].ref} and {revisions[1].ref}"))
        folders, notes = stack.enter_context(checked_out(repository, commits, borrow))
        stack.callback(lanes.close)  # Before the files that they are using go.
        changed = repository.differing(*commits)
        layout = Layout(folders, _roots(request, config, repository, folders))
        if target:
            modules, inside = layout.locate(target, os.path.relpath(here, repository.root))
        else:
            (modules, aside), inside = layout.affected(changed), ""
            notes += (
                [f"Not imported, being scripts or examples: {', '.join(aside[:10])}."]
                if aside
                else []
            )
        excluded = config.get("exclude", ())
        job = Job(
            str(repository.root),
            revisions,
            borrow,
            tuple(layout.roots),
            tuple(search_path()),
            tuple(module for module in modules if not _matches(module, excluded)),
            inside,
            frozenset(changed),
            any(
                not path.endswith((".py", ".pyi", ".md", ".rst")) and not is_test(path)
                for path in changed
            ),
            not target,
            replace(
                options, normalize=None, compare=None, strategies={}, examples=(), side_effects={}
            ),
            _pickled({key: given[key] for key in _HELPERS if given.get(key)}, repository.root),
            named,
        )
        on_event(Event("import", counted(len(job.modules), "module")))
        lanes.prepare(job, folders)
        plan = lanes.plan()
        notes += plan.notes
        keys = [key for key in plan.keys if not _matches(str(key), excluded)]
        results = _compare_all(keys, job, lanes, jobs, executor, on_event, notes)
        never_ran = _unexercised(job, folders, results, plan, layout, excluded)
    left_out = [
        *(m for m in modules if m not in job.modules),
        *(str(k) for k in plan.keys if k not in results),
    ]
    notes += [f"Excluded by the config: {', '.join(left_out[:20])}."] if left_out else []
    notes += _context(request, repository, revisions, layout, job)
    if (
        target
        and not results
        and not plan.gaps
        and not any(change.breaks for change in plan.surface)
    ):
        plan.gaps.append(f"{target}: it has no public function that both revisions have.")
    compared = [results[key] for key in keys if results[key].record]
    report = ReportRecord(
        "ordeal.divergence-revisions/v1",
        target,
        *revisions,
        [c.record for c in compared if c.record],
        plan.surface,
        plan.gaps,
        never_ran,
        notes,
    )
    report = _accepting(report, config.get("accept", ()))
    if not options.compare_output:
        report.notes.append("Printed output was not compared; --compare-output does that.")
    functions = (
        DiffResult(record, c.pinned, options, Names())
        for record, c in zip(report.functions, compared, strict=True)
    )
    result = RevisionsResult(report, tuple(functions))
    folder = request.artifact_dir or (
        repository.root / ".ordeal" / "diff" if request.save_artifacts else None
    )
    return result if folder is None else _saved(result, Path(folder), target)


def _check(request: Request, given: Mapping[str, Any]) -> None:
    if given.get("equivalence_proof"):
        raise ConfigError(
            "equivalence_proof= is given two functions, so it cannot be used on revisions."
        )
    if request.uncommitted and request.candidate_ref:
        raise ConfigError(
            "The candidate is either the working tree (--uncommitted) or a ref, not both."
        )
    if request.jobs is not None and (type(request.jobs) is not int or request.jobs < 1):
        raise ConfigError(f"jobs is {request.jobs!r}, but must be a whole number from 1 up.")
    for name in ("target", "base_ref", "candidate_ref"):
        value = getattr(request, name)
        if value is not None and (not isinstance(value, str) or not value.strip()):
            raise ConfigError(f"{name} is {value!r}, but must be a name.")
    for name in ("roots", "borrow"):
        if isinstance(value := getattr(request, name), str):
            raise ConfigError(f"{name} is {value!r}, but must be a list of paths.")


def _revisions(
    request: Request, config: Mapping[str, Any], repository: Repository
) -> tuple[Revision, Revision]:
    ref = request.candidate_ref or (
        "HEAD" if request.uncommitted else config.get("candidate_ref", "HEAD")
    )
    base_ref = request.base_ref or config.get("base_ref")
    base = Revision(base_ref, repository.commit(base_ref)) if base_ref else None
    candidate = Revision(ref, repository.commit(ref))
    base = base or Revision(*repository.fork_point(candidate.commit))
    if request.uncommitted:
        return base, Revision(WORKING_TREE, WORKING_TREE)
    if base.commit == candidate.commit:
        raise ConfigError(
            f"{base.ref} and {candidate.ref} are the same commit, {base.commit[:10]}. Name an "
            "earlier "
            "one, as with --base-ref HEAD~1, or compare your edits with --uncommitted."
        )
    return base, candidate


def _roots(
    request: Request, config: Mapping[str, Any], repository: Repository, folders: Sequence[str]
) -> list[str]:
    """Those named, then those by which the caller would have imported the working tree."""
    named = [os.path.normpath(root) for root in (*request.roots, *config.get("roots", ()))]
    for root in named:
        if (
            os.path.isabs(root)
            or root.startswith("..")
            or not any(Path(f, root).is_dir() for f in folders)
        ):
            raise ConfigError(
                f"roots names {root!r}, which is not a folder at either revision. Give it relative "
                "to the repository."
            )
    entries = (Path(entry).resolve() for entry in (*search_path(), request.repository))
    inside = (e for e in entries if e.is_relative_to(repository.root) and not is_installed(f"{e}/"))
    found = (
        e.relative_to(repository.root).as_posix()
        for e in inside
        if not (e / "__init__.py").exists()
    )
    return [
        *named,
        *(root for root in found if root != "." and any(Path(f, root).is_dir() for f in folders)),
    ]


def _pickled(helpers: Mapping[str, Any], root: Path) -> bytes:
    """Pickle by value what the repository defines: a revision may lack it, or have another."""
    if not helpers:
        return b""
    import cloudpickle  # type: ignore[import-untyped]

    functions = [helpers.get("normalize"), helpers.get("compare")]

    modules = {sys.modules.get(getattr(function, "__module__", "")) for function in functions}
    local = [
        m for m in modules if m and not is_installed(getattr(m, "__file__", None) or "-packages/")
    ]
    local = [m for m in local if m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(dict(helpers)))
    except Exception as error:
        raise ConfigError(
            f"An option cannot be sent to another process: {error}. Name it in [diff] instead."
        ) from None
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, p) or fnmatchcase(name, f"{p}.*") for p in patterns)


def _compare_all(
    keys: Sequence[Key],
    job: Job,
    lanes: Lanes,
    jobs: int,
    executor: "Executor | None",
    on_event: OnEvent,
    notes: list[str],
) -> dict[Key, Compared]:
    results: dict[Key, Compared] = {}

    def collect(finished: Any) -> None:
        for key, result in finished:
            results[key] = result
            on_event(Event("compare", str(key), len(results), len(keys)))

    def failed(error: BaseException) -> None:
        message = (
            f"The executor lost a share ({type(error).__name__}: {error}), which is compared here."
        )
        on_event(Event("compare", message, level="warning"))

    on_event(Event("compare", counted(len(keys), "function"), 0, len(keys)))
    if executor is not None:
        collect(on_executor(executor, job, keys, failed))
    collect(lanes.compare([key for key in keys if key not in results], jobs))
    return results


def _unexercised(
    job: Job,
    folders: Sequence[str],
    results: Mapping[Key, Compared],
    plan: Plan,
    layout: Layout,
    excluded: Sequence[str],
) -> list[Line]:
    """Return the changed lines that never ran. A function whose whole change did not is a gap."""
    ran = {place for result in results.values() for place in result.ran}
    quiet = [
        r for r in results.values() if r.record and r.record.status == "no_divergence_observed"
    ]
    reached = {place for result in quiet for place in result.reached}
    # Code that only a search which ended early could reach is accounted for by that search.
    loud = {
        p
        for r in results.values()
        if r.record and r.record.status != "no_divergence_observed"
        for p in r.reached
    }
    lines = []
    importable = not plan.gaps
    for path in sorted(job.changed):
        module = (
            layout.module_of(path) if path.endswith(".py") and not layout.is_aside(path) else None
        )
        if module is None or not (job.only_reached or any(place[1] == path for place in reached)):
            continue
        for edit in edits(folders, path):
            places = edit.statements.keys()
            if not places.isdisjoint(loud) or _matches(f"{module}.{edit.name}", excluded):
                continue
            within = not places.isdisjoint(reached)
            if within:
                lines += [line for place, line in edit.statements.items() if place not in ran]
            stray = job.only_reached and importable and not edit.runs_on_import
            if edit.on_both_sides and places.isdisjoint(ran) and (within or stray):
                why = (
                    "no input reached what changed in it"
                    if within
                    else "it changed, but no public function was seen to reach it"
                )
                plan.gaps.append(
                    f"{module}.{edit.name}: {why}. Show how it is called, in a test or a doctest."
                )
    return lines


def _context(
    request: Request,
    repository: Repository,
    revisions: Sequence[Revision],
    layout: Layout,
    job: Job,
) -> list[str]:
    if request.uncommitted:
        return []
    notes = []
    packages = {module.partition(".")[0] for module in job.modules}
    dirty = [
        path
        for path in repository.uncommitted()
        if path.endswith(".py") and not layout.is_aside(path)
        if job.only_reached
        or (layout.module_of(path) or layout.in_package(path) or "").partition(".")[0] in packages
    ]
    if dirty:
        notes.append(
            f"Warning: uncommitted edits to {', '.join(dirty[:5])} were left out. Compare them "
            "with --uncommitted."
        )
    base, candidate = revisions
    if (fork := repository.merge_base(base.commit, candidate.commit)) and fork != base.commit:
        notes.append(
            f"{base.ref} has commits that {candidate.ref} lacks, and their changes count too. To "
            "see "
            f"only the candidate's, use --base-ref {fork[:10]}."
        )
    return notes


def _accepting(report: ReportRecord, accepted: Sequence[Any]) -> ReportRecord:
    """An acceptance names the very difference that was reviewed, so a later one still fails."""
    reasons = {(entry.name, entry.id): entry.reason for entry in accepted}

    def reviewed(record: FunctionRecord) -> FunctionRecord:
        card = record.card.artifact_id if record.card and record.status == "divergent" else ""
        return replace(record, accepted=reasons.get((record.name, card), ""))

    return replace(
        report,
        functions=[reviewed(record) for record in report.functions],
        surface=[replace(c, accepted=reasons.get((c.name, c.kind), "")) for c in report.surface],
    )


def _saved(result: RevisionsResult, folder: Path, target: str | None) -> RevisionsResult:
    from ...report.markdown import render_markdown

    stem = re.sub(r"[^\w.-]+", "_", target or "changes").strip("._")[:200] or "changes"
    data = write_atomic(folder / f"{stem}.json", to_json(result.to_dict()))
    page = write_atomic(folder / f"{stem}.md", render_markdown(result.document()))
    return replace(result, saved=(data, page))
