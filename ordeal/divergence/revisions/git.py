"""Reading a repository. Nothing here writes to it, registers anything in it or runs its hooks."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from ...core.errors import ConfigError, HarnessError, did_you_mean
from ...core.files import StrPath

WORKING_TREE = "working tree"

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    *("core.fsmonitor=false", "core.sparseCheckout=false", "core.splitIndex=false"),
    *("core.quotePath=false", "index.sparse=false", "diff.autoRefreshIndex=false", "gc.auto=0"),
)
_MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


def _run(
    folder: StrPath, args: tuple[str, ...], env: Mapping[str, str]
) -> "subprocess.CompletedProcess[bytes]":
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    try:
        return subprocess.run(
            ["git", *settings, *args],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        raise HarnessError(f"Git cannot be run in {folder}: {error.strerror}.") from None


@cache
def _repository_variables() -> frozenset[str]:
    """Settings given through the environment, such as `safe.directory`, belong to no repository."""
    listed = _run("/", ("rev-parse", "--local-env-vars"), os.environ).stdout.decode().split()
    return frozenset(listed) - {"GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"}


def clean_environment() -> dict[str, str]:
    """The environment without what a Git hook exports, which would point children at its index."""
    inherited = any(name.startswith("GIT_") for name in os.environ)
    local = _repository_variables() if inherited else frozenset()
    return {name: value for name, value in os.environ.items() if name not in local}


class Repository:
    def __init__(self, folder: StrPath) -> None:
        self._env = {**clean_environment(), "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        if not Path(folder).is_dir():
            raise ConfigError(f"{folder} is not a folder.")
        found = _run(folder, ("rev-parse", "--show-toplevel"), self._env)
        if found.returncode:
            said = found.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
            where = Path(folder).resolve()
            if said.startswith("not a git repository"):
                raise ConfigError(
                    f"{where} is not in a Git repository. Run this inside the one to compare."
                )
            raise ConfigError(f"{where}: Git says: {said}")
        self.root = Path(os.fsdecode(found.stdout.rstrip(b"\n"))).resolve()

    def git(self, *args: str, **env: str) -> str:
        done = _run(self.root, args, {**self._env, **env})
        if done.returncode:
            raise HarnessError(f"Git failed: {done.stderr.decode(errors='replace').strip()}")
        return os.fsdecode(done.stdout)

    def _paths(self, *args: str) -> list[str]:
        return self.git(args[0], "-z", *args[1:]).split("\0")[:-1]

    def _ask(self, *args: str) -> str:
        done = _run(self.root, args, self._env)
        return "" if done.returncode else os.fsdecode(done.stdout).strip()

    def find(self, ref: str) -> str:
        if "\0" in ref:
            return ""
        return self._ask(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
        )

    def commit(self, ref: str) -> str:
        """Return the commit that a ref names. There is no fallback to another."""
        if found := self.find(ref):
            return found
        missing = f"The ref {ref!r} does not exist in this repository."
        if not self._ask("rev-list", "-n1", "--all"):
            raise ConfigError(f"{missing} It has no commits yet.")
        if self._is_shallow():
            raise ConfigError(f"{missing} {self._fetch_advice(ref)}")
        if re.search(r"[~^]", ref) and self.find(re.split(r"[~^]", ref)[0]):
            raise ConfigError(f"{missing} Its history does not go back that far.")
        known = self._ask("for-each-ref", "--format=%(refname:short)").split()
        raise ConfigError(
            f"{missing} {did_you_mean(ref, known)} If it is on a remote, run `git fetch`."
        )

    def fork_point(self, commit: str) -> tuple[str, str]:
        """Return a name for where a commit left the main branch, and that commit."""
        for branch in _MAIN_BRANCHES:
            if (tip := self.find(branch)) and (found := self.merge_base(tip, commit)):
                return (branch if found == tip else f"merge base with {branch}"), found
        if self._is_shallow():
            raise ConfigError(f"There is no base to compare with. {self._fetch_advice('main')}")
        raise ConfigError(
            "There is no main or master branch to compare with. Name one with --base-ref."
        )

    def _is_shallow(self) -> bool:
        return self._ask("rev-parse", "--is-shallow-repository") == "true"

    def _fetch_advice(self, ref: str) -> str:
        """Deepening a clone of one branch does not bring any other."""
        start = re.split(r"[~^]", ref)[0]
        advice = "The clone is shallow: deepen it with `git fetch --unshallow`"
        if not self.find(start) and not re.fullmatch("[0-9a-f]{7,}", start):
            branch = start.removeprefix("origin/")
            wanted = shlex.quote(
                f"{branch}:refs/{'remotes' if branch != start else 'heads'}/{start}"
            )
            advice += f", and fetch the base with `git fetch origin {wanted}`"
        return f"{advice}. In GitHub Actions, set `fetch-depth: 0`."

    def merge_base(self, a: str, b: str) -> str:
        return self._ask("merge-base", a, b)

    def export(self, commit: str, folder: Path) -> None:
        """Write a commit's files to a folder, through an index of our own.

        Unlike `git worktree add`, that leaves nothing in the repository if we are killed.
        """
        index = f"{folder}.index"
        folder.mkdir(exist_ok=True)
        # A file that its filter cannot supply, such as one of Git LFS, stays as Git has it.
        filters = self._ask("config", "--name-only", "--get-regexp", r"^filter\..*\.required$")
        self.git(
            *(word for name in filters.splitlines() for word in ("-c", f"{name}=false")),
            f"--work-tree={folder}",
            # Unlike `checkout-index`, this fetches all that a partial clone lacks at once.
            *("read-tree", "-u", "--reset", "--no-recurse-submodules", commit),
            GIT_INDEX_FILE=index,
            GIT_LFS_SKIP_DOWNLOAD_ERRORS="1",
        )
        os.unlink(index)
        for entry in (
            self._paths("ls-tree", "-r", commit) if (folder / ".gitmodules").exists() else ()
        ):
            facts, _, path = entry.partition("\t")
            _, kind, pinned = facts.split()
            if kind == "commit" and (self.root / path / ".git").exists():
                submodule = Repository(self.root / path)
                if submodule.find(pinned):
                    submodule.export(pinned, folder / path)

    def ignored_files(self) -> list[str]:
        """What Git ignores in the working tree. A wholly ignored folder is one entry."""
        return self._paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")

    def ignores(self, path: str) -> bool:
        return bool(self._ask("check-ignore", "--no-index", "--", path))

    def uncommitted(self) -> list[str]:
        listed = self._paths("status", "--porcelain", "--no-renames", "--untracked-files=all")
        return [entry[3:] for entry in listed]

    def differing(self, base: str, candidate: str) -> list[str]:
        """The paths that differ between a commit and another, or the working tree."""
        if candidate != WORKING_TREE:
            return self._paths("diff-tree", "-r", "--name-only", "--no-renames", base, candidate)
        return sorted({*self.differing(base, "HEAD"), *self.uncommitted()})
