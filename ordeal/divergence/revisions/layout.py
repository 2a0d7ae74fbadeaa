"""Where a project's modules are, which of them a target means, and which a change can affect."""

import ast
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ...core.errors import ConfigError, did_you_mean

_ASIDE = frozenset(
    [
        *("tests", "test", "testing", "docs", "doc", "examples", "example", "benchmarks"),
        *("scripts", "migrations"),
    ]
)
_TOOLING = frozenset(["setup", "conftest", "noxfile", "fabfile", "manage", "__main__"])
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def files_in(folder: str) -> list[str]:
    return sorted(
        os.path.join(parent, name)[len(folder) + 1 :]
        for parent, _, names in os.walk(folder)
        for name in names
    )


def is_test(path: str) -> bool:
    *folders, name = path.removesuffix(".py").split("/")
    named = (
        name.startswith("test_") or name.endswith(("_test", "_tests")) or name in ("test", "tests")
    )
    return named or not {"tests", "test"}.isdisjoint(folders)


def syntax_of(file: Path) -> ast.Module | None:
    with (
        suppress(OSError, SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(file.read_bytes())
    return None


def is_public(module: str) -> bool:
    return not any(part.startswith("_") for part in module.split(".")[1:])


class Layout:
    """The modules of both revisions together.

    Args:
        preferred: Import roots that the user named or has on the path, relative to the repository.

    Attributes:
        roots: The folders to import from, in order.
        modules: The file of each module.
    """

    def __init__(self, folders: Sequence[str], preferred: Iterable[str]) -> None:
        self._folders = folders
        self.files = sorted({path for folder in folders for path in files_in(folder)})
        self._sources = [path for path in self.files if path.endswith(".py")]
        self._packages = {os.path.dirname(p) for p in self._sources if p.endswith("/__init__.py")}
        projects = [os.path.dirname(p) for p in self.files if os.path.basename(p) in _PROJECT_FILES]
        usual = [
            os.path.join(project, inner).rstrip("/")
            for project in ("", *projects)
            if _ASIDE.isdisjoint(project.split("/"))
            for inner in ("src", "lib", "")
        ]
        given = ["" if root == "." else root for root in preferred]
        # `src` is a package only if the project imports it as one.
        self.roots = [
            root
            for root in dict.fromkeys([*given, *usual])
            if root in given
            or (root not in self._packages and any(os.path.isdir(f"{f}/{root}") for f in folders))
        ]
        self.modules: dict[str, str] = {}
        for root in self.roots:
            self._add_modules(root)

    def _add_modules(self, root: str) -> None:
        prefix = f"{root}/" if root else ""
        for path in self._sources:
            parts = (
                path.removeprefix(prefix).removesuffix(".py").removesuffix("/__init__").split("/")
            )
            if path.startswith(prefix) and all(part.isidentifier() for part in parts):
                self.modules.setdefault(".".join(parts), path)

    def _add_root_of(self, path: str) -> None:
        folder = os.path.dirname(path)
        while folder in self._packages:
            folder = os.path.dirname(folder)
        if folder not in self.roots:
            self.roots.append(folder)
            self._add_modules(folder)

    def module_of(self, path: str) -> str | None:
        """The shortest name by which a file is imported."""
        names = [name for name, file in self.modules.items() if file == path]
        return min(names, key=len, default=None)

    def locate(self, target: str, here: str) -> tuple[list[str], str]:
        """Return the modules that a target means, and the name inside the one, if there is any.

        `here` is the folder that a path is relative to.
        """
        path = os.path.normpath(os.path.join(here, target.partition(":")[0]))
        if "/" in target or target.partition(":")[0].endswith(".py") or target == ".":
            inside = [
                p for p in self._sources if path == "." or p == path or p.startswith(f"{path}/")
            ]
            inside = [p for p in inside if p == path or not self.is_aside(p, path)]
            for file in inside:
                if self.module_of(file) is None or (
                    self._packages and os.path.dirname(file) in self._packages
                ):
                    self._add_root_of(file)
            names = [name for file in inside if (name := self.module_of(file))]
            if not names:
                raise ConfigError(f"{target} holds no Python module at either revision.")
            return [n for n in names if is_public(n) or len(names) == 1], target.partition(":")[2]
        parts = target.replace(":", ".").split(".")
        if not self._under(parts[0]):
            ends = (f"/{parts[0]}.py", f"/{parts[0]}/__init__.py")
            for file in sorted(
                (p for p in self._sources if p.endswith(ends)), key=lambda p: (is_test(p), len(p))
            )[:1]:
                self._add_root_of(file)
        for cut in range(len(parts), 0, -1):
            module, rest = ".".join(parts[:cut]), ".".join(parts[cut:])
            if rest and module in self.modules:
                return [module], rest
            if not rest and (under := self._under(module)):
                top = self.modules[under[0]]
                kept = (n for n in under if is_public(".".join(["", *n.split(".")[cut:]]) or "x"))
                return [
                    n
                    for n in kept
                    if n == module or not self.is_aside(self.modules[n], os.path.dirname(top))
                ], ""
        raise ConfigError(
            f"{target} is not a module at either revision. {did_you_mean(target, self.modules)} "
            "If it is imported from an unusual folder, name that with --root."
        )

    def _under(self, package: str) -> list[str]:
        return sorted(n for n in self.modules if n == package or n.startswith(f"{package}."))

    @staticmethod
    def is_aside(path: str, within: str = "") -> bool:
        """Whether a file is a test, a script or an example, which importing might set running."""
        inner = PurePosixPath(path.removeprefix(f"{within}/"))
        return (
            is_test(str(inner)) or inner.stem in _TOOLING or not _ASIDE.isdisjoint(inner.parts[:-1])
        )

    def in_package(self, path: str) -> str | None:
        """The top package whose folder holds a file."""
        above = [
            str(folder) for folder in PurePosixPath(path).parents if str(folder) in self._packages
        ]
        return self.module_of(f"{above[-1]}/__init__.py") if above else None

    def affected(self, changed: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the public modules that import a changed one, and the changed files set aside."""
        aside = [p for p in changed if p.endswith(".py") and self.is_aside(p)]
        reached: set[str] = set()
        for path in (path for path in changed if not self.is_aside(path)):
            if path.endswith(".py"):
                if os.path.dirname(path) in self._packages or self.module_of(path) is None:
                    self._add_root_of(path)
                reached.update(name for name, file in self.modules.items() if file == path)
                aside += [] if self.module_of(path) else [path]
            elif package := self.in_package(path):
                reached.update(self._under(package))
        ours = {n: p for n, p in self.modules.items() if not self.is_aside(p)} if reached else {}
        texts = {name: self._words(path) for name, path in ours.items()}
        imports: dict[str, set[str]] = {}
        fresh = set(reached)
        while fresh:
            # Parsing is slow, so only a file that has the right word in it is parsed.
            words = {word for name in fresh for word in name.split(".")[-1:]}
            packages = any(self.modules[name].endswith("__init__.py") for name in fresh)
            suspects = [
                n for n in ours if n not in reached and (packages or not words.isdisjoint(texts[n]))
            ]
            for name in suspects:
                if name not in imports:
                    imports[name] = self._imports(name)
            fresh = {name for name in suspects if not imports[name].isdisjoint(fresh)}
            reached |= fresh
        names = {self.module_of(ours[name]) or name for name in reached if name in ours}
        return sorted(name for name in names if is_public(name) and self._defines(name)), [
            p for p in aside if not is_test(p)
        ]

    def _words(self, path: str) -> set[str]:
        words: set[str] = set()
        for folder in self._folders:
            with suppress(OSError):
                words.update(re.findall(r"\w+", Path(folder, path).read_text(errors="replace")))
        return words

    def _defines(self, module: str) -> bool:
        """A file with no function, class or package around it is a script, and is not imported."""
        path = self.modules[module]
        return os.path.dirname(path) in self._packages or not {"def", "class"}.isdisjoint(
            self._words(path)
        )

    def _imports(self, module: str) -> set[str]:
        path = self.modules[module]
        package = module.split(".") if path.endswith("__init__.py") else module.split(".")[:-1]
        found: set[str] = set()
        for folder in self._folders:
            for syntax in ast.walk(syntax_of(Path(folder, path)) or ast.Pass()):
                if isinstance(syntax, ast.Import):
                    found.update(alias.name for alias in syntax.names)
                elif isinstance(syntax, ast.ImportFrom):
                    start = package[: len(package) + 1 - syntax.level] if syntax.level else []
                    home = ".".join([*start, *filter(None, [syntax.module])])
                    found.update([home, *(f"{home}.{alias.name}" for alias in syntax.names)])
        return found
