"""What the caller asked for, checked, and completed from the config and the repository."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import ConfigError
from ...core.files import StrPath
from ..contain import Allow, learn
from ..evidence.records import Revision
from ..observe.installed import is_installed
from ..options import Options
from .config import check_max_time
from .git import WORKING_TREE, Repository

HELPERS = ("normalize", "compare", "strategies", "examples", "side_effects")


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
    max_time: float | None
    tests: Sequence[str] | None
    python: StrPath | None


def check(request: Request, given: Mapping[str, Any]) -> None:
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
    if request.max_time is not None:
        check_max_time(request.max_time)
    for name in ("target", "base_ref", "candidate_ref"):
        value = getattr(request, name)
        if value is not None and (not isinstance(value, str) or not value.strip()):
            raise ConfigError(f"{name} is {value!r}, but must be a name.")
    for name in ("roots", "borrow", "tests"):
        if isinstance(value := getattr(request, name), str | os.PathLike):
            raise ConfigError(f"{name} is {value!r}, but must be a list of paths.")


def revisions_of(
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
            "earlier one, as with --base-ref HEAD~1, or compare your edits with --uncommitted."
        )
    return base, candidate


def paths_in(folders: Sequence[str], key: str, named: Sequence[StrPath]) -> list[str]:
    """Check the folders of `roots`, or the files and folders of `tests`, and normalize them."""
    found = []
    for entry in map(str, named):
        path, colons, test = entry.partition("::")
        path = os.path.normpath(path)
        there = os.path.isdir if key == "roots" else os.path.exists
        outside = os.path.isabs(path) or path.split(os.sep)[0] == ".."
        if outside or not any(there(os.path.join(folder, path)) for folder in folders):
            raise ConfigError(
                f"{key} names {entry!r}, which is not a {'folder' if key == 'roots' else 'path'} "
                "at either revision. Give it relative to the repository."
            )
        found.append(path + colons + test)
    return found


def roots_on(search_path: Sequence[StrPath], root: Path, folders: Sequence[str]) -> list[str]:
    """Return the folders from which an interpreter would have imported the working tree."""
    entries = (Path(entry).resolve() for entry in search_path)
    inside = (e for e in entries if e.is_relative_to(root) and not is_installed(f"{e}/"))
    found = (e.relative_to(root).as_posix() for e in inside if not (e / "__init__.py").exists())
    return [r for r in found if r != "." and any(Path(f, r).is_dir() for f in folders)]


def allowed(options: Options) -> Allow:
    """What a declared side effect's own helper uses, calls may use too."""
    allow = options.allow

    def capture() -> None:
        for effect in options.side_effects.values():
            with suppress(Exception):  # A worker calls it again, and says what is wrong with it.
                effect.capture()

    return allow | learn(capture) if options.side_effects else allow


def pickled(helpers: Mapping[str, Any]) -> bytes:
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
