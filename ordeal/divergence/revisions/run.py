"""A comparison of revisions from start to end, in the caller's process, which imports neither."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.events import Event, OnEvent
from ...core.files import write_atomic
from ...core.machine import cores
from ...core.signals import unwinding_on_termination
from ...report.words import count
from ..evidence.formats import to_json
from ..evidence.records import Revision
from ..evidence.results import RevisionsResult
from ..interpreter import find_interpreter
from ..options import Named, Options
from .checkouts import checked_out
from .config import MAX_TIME, NAMED, load_config, options_in
from .extent import Extent, extent_of
from .git import Repository
from .job import Job, Plan
from .lanes import Lanes
from .layout import Layout
from .names import matches
from .request import HELPERS, Request, allowed, check, paths_in, pickled, revisions_of, roots_on
from .verdict import judge
from .work import Work

if TYPE_CHECKING:
    from concurrent.futures import Executor

_RESERVE = 0.08  # Of `max_time`, for the searches to wind up and the report to be made.


def compare_revisions(
    request: Request, given: Mapping[str, Any], executor: "Executor | None", on_event: OnEvent
) -> RevisionsResult:
    """A `KeyboardInterrupt` during the search has the result so far as its `partial`."""
    began = time.time()
    check(request, given)
    # Two functions at once would each see the other's side effects.
    shared = bool(given.get("side_effects"))
    jobs, executor = (1, None) if shared else (request.jobs or cores(), executor)
    repository = Repository(request.repository)
    here = Path(request.repository).resolve()
    config = load_config(request.config, here, repository.root)
    named = {key: config[key] for key in NAMED if key in config and not given.get(key)}
    by_name = {key: Named(name) for key, name in named.items() if key != "strategies"}
    options = Options(**{**options_in(config), **given, **by_name})
    interpreter = find_interpreter(request.python or config.get("python"))
    target = request.target or config.get("target")
    revisions = revisions_of(request, config, repository)
    commits = [revision.commit for revision in revisions]
    borrow = (*request.borrow, *config.get("borrow", ()))
    exclude = config.get("exclude", ())
    with unwinding_on_termination(), ExitStack() as stack:
        lanes = stack.enter_context(closing(Lanes(interpreter.program)))
        lanes.warm(1)
        on_event(Event("checkout", f"{revisions[0].ref} and {revisions[1].ref}"))
        checkouts = stack.enter_context(checked_out(repository, commits, borrow))
        stack.callback(lanes.close)  # Before the files that they are using go.
        folders = checkouts.folders
        roots = paths_in(folders, "roots", [*request.roots, *config.get("roots", ())])
        roots += roots_on([*interpreter.search_path, here], repository.root, folders)
        tests = config.get("tests") if request.tests is None else request.tests
        tests = None if tests is None else paths_in(folders, "tests", tests)
        layout = Layout(folders, roots)
        relative = os.path.relpath(here, repository.root)
        extent = extent_of(layout, repository.differing(*commits), target, relative, exclude)
        job = Job(
            str(repository.root),
            revisions,
            borrow,
            tuple(layout.roots),
            interpreter,
            tuple(extent.modules),
            extent.inside,
            extent.changes.spans,
            tuple(dict.fromkeys(name for change in extent.judged for name in change.values)),
            not target,
            replace(
                options,
                normalize=None,
                compare=None,
                strategies={},
                examples=(),
                side_effects={},
                allow=allowed(options),
            ),
            pickled({key: given[key] for key in HELPERS if given.get(key)}),
            named,
            frozenset((entry.name, entry.id) for entry in config.get("accept", ())),
            began + (request.max_time or config.get("max_time", MAX_TIME)) * (1 - _RESERVE),
            bool(named) or any(given.get(key) for key in HELPERS if key != "examples"),
        )
        on_event(Event("import", count(len(job.modules), "module")))
        lanes.prepare(job, checkouts)
        plan = lanes.plan() if job.modules else Plan()
        left_out = [key for key in plan.keys if matches(str(key), exclude)]
        plan.keys = {key: homes for key, homes in plan.keys.items() if key not in left_out}
        notes = [*checkouts.notes, *_left_out(extent, [*extent.excluded, *map(str, left_out)])]
        notes += [] if interpreter.is_ours else [f"The code ran under {interpreter.program}."]
        notes += [] if request.uncommitted else _context(repository, revisions, layout, job)
        work = Work(job, plan, extent, checkouts, on_event)

        def result(interrupted: bool = False) -> RevisionsResult:
            return judge(work, target, options, config.get("accept", ()), notes, interrupted)

        try:
            work.run(lanes, jobs, executor, tests)
        except KeyboardInterrupt as error:
            lanes.close()
            error.partial = result(interrupted=True)  # type: ignore[attr-defined]
            raise
        whole = result()
    folder = request.artifact_dir or (
        repository.root / ".ordeal" / "diff" if request.save_artifacts else None
    )
    return whole if folder is None else _saved(whole, Path(folder), target)


def _left_out(extent: Extent, excluded: list[str]) -> list[str]:
    lists = (
        ("Not imported, being scripts or examples", extent.aside),
        ("Excluded by the config", excluded),
    )
    return [f"{why}: {', '.join(names[:20])}." for why, names in lists if names]


def _context(
    repository: Repository, revisions: tuple[Revision, Revision], layout: Layout, job: Job
) -> list[str]:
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
            f"see only the candidate's, use --base-ref {fork[:10]}."
        )
    return notes


def _saved(result: RevisionsResult, folder: Path, target: str | None) -> RevisionsResult:
    from ...report.markdown import render_markdown

    stem = re.sub(r"[^\w.-]+", "_", target or "changes").strip("._")[:200] or "changes"
    data = write_atomic(folder / f"{stem}.json", to_json(result.to_dict()))
    page = write_atomic(folder / f"{stem}.md", render_markdown(result.document()))
    return replace(result, saved=(data, page))
