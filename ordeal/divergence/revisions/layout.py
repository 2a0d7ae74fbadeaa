"""Where a project's modules are, which of them a target means, and which a change can affect."""

import ast
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from ...core.errors import ConfigError, did_you_mean
from .names import is_public
from .outline import parse

_ASIDE = frozenset(
    ["tests", "test", "testing", "docs", "doc", "examples", "example", "benchmarks", "scripts"]
)
_TOOLING = frozenset(["setup", "conftest", "noxfile", "fabfile", "manage", "__main__"])
_ALWAYS_TOOLING = ("conftest", "__main__")
_MOST_IMPORTERS = 40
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


class Layout:
    """The modules of both revisions together.

    Args:
        preferred: Import roots that the user named or has on the path, relative to the repository.

    Attributes:
        roots: The folders to import from, in order.
        modules: The file of each module.
    """

    def __init__(self, folders: Sequence[str], preferred: Iterable[str]) -> None:
        self.folders = folders
        self.files = sorted({path for folder in folders for path in files_in(folder)})
        self._sources = [path for path in self.files if path.endswith(".py")]
        self._packages = {os.path.dirname(p) for p in self._sources if p.endswith("/__init__.py")}
        projects = [os.path.dirname(p) for p in self.files if os.path.basename(p) in _PROJECT_FILES]
        self._projects = {"", *projects}
        self._suites = {
            os.path.dirname(p) for p in self._sources if os.path.basename(p).startswith("test_")
        }
        self._words_in: dict[str, set[str]] = {}
        self._imports_in: dict[str, set[str]] = {}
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

    def is_aside(self, path: str, within: str = "") -> bool:
        """Whether a file is a test, a script or an example, which importing might set running.

        A folder's name says so only at the top of a project: `shop/scripts` is part of `shop`.
        """
        inner = PurePosixPath(path.removeprefix(f"{within}/"))
        start = PurePosixPath(path).parts[: -len(inner.parts)]
        folders = [PurePosixPath(*start, folder) for folder in inner.parents[:-1]]
        if inner.stem in _TOOLING and (inner.stem in _ALWAYS_TOOLING or not self.in_package(path)):
            return True
        if is_test(str(inner)) and not self._is_test_support(path):
            return True
        return any(
            folder.name == "migrations"
            or (folder.name in _ASIDE and os.path.dirname(folder) in self._projects)
            for folder in folders
        )

    def _is_test_support(self, path: str) -> bool:
        """Whether it is a package's `test` module or folder, with tools for tests but no tests."""
        *folders, name = path.split("/")
        if "tests" in folders or not self.in_package(path):
            return False
        if name == "test.py":
            return not any(word.startswith("test_") for word in self._words(path))
        top = "/".join(folders[: folders.index("test") + 1]) if "test" in folders else None
        return top is not None and not any(
            f"{suite}/".startswith(f"{top}/") for suite in self._suites
        )

    def in_package(self, path: str) -> str | None:
        """The top package whose folder holds a file."""
        above = [
            str(folder) for folder in PurePosixPath(path).parents if str(folder) in self._packages
        ]
        return self.module_of(f"{above[-1]}/__init__.py") if above else None

    def sort_out(self, changed: Sequence[str]) -> tuple[list[str], list[str]]:
        """Part changed sources into the product's and the scripts. Tests are in neither."""
        for path in changed:
            packaged = os.path.dirname(path) in self._packages
            if not self.is_aside(path) and (packaged or self.module_of(path) is None):
                self._add_root_of(path)
        own = [
            path
            for path in changed
            if (module := self.module_of(path))
            and ((not self.is_aside(path) and self._defines(module)) or self._is_imported(path))
        ]
        return own, [path for path in changed if path not in own and not is_test(path)]

    def product(self, also: Iterable[str] = ()) -> dict[str, str]:
        """Return the product's files, each with the shortest name by which it is imported."""
        kept = set(also)
        by_length = sorted(self.modules.items(), key=lambda pair: -len(pair[0]))
        return {path: name for name, path in by_length if path in kept or not self.is_aside(path)}

    def _is_imported(self, path: str) -> bool:
        return not is_test(path) and any(self._importing({path}, self.product()))

    def _importing(self, paths: set[str], among: Iterable[str]) -> Iterator[str]:
        """Yield the files that import any of some others."""
        names = {name for name, file in self.modules.items() if file in paths}
        # Parsing is slow, so only a file that has the right word in it is parsed.
        words = {name.rpartition(".")[2] for name in names}
        packages = any(path.endswith("__init__.py") for path in paths)
        for path in among:
            suspect = path not in paths and (packages or not words.isdisjoint(self._words(path)))
            if suspect and not self._imports(path).isdisjoint(names):
                yield path

    def importers(self, changed: Sequence[str], near: Container[str]) -> list[str]:
        """Return the public modules that are, or that import, some files.

        Of very many, only the closest are returned, those whose files are `near` first.
        """
        product = self.product(changed) if changed else {}
        closest = sorted(product, key=lambda path: (path not in near, path.count("/"), path))
        reached, fresh, room = set(changed), set(changed), _MOST_IMPORTERS
        while fresh and room:
            fresh = set(
                islice(self._importing(fresh, (p for p in closest if p not in reached)), room)
            )
            reached, room = reached | fresh, room - len(fresh)
        if not room:  # A package offers what its private modules define.
            above = {f"{up}/__init__.py" for path in reached for up in PurePosixPath(path).parents}
            reached |= above & product.keys()
        names = {product[path] for path in reached}
        return sorted(name for name in names if is_public(name) and self._defines(name))

    def _sources_of(self, path: str) -> set[bytes]:
        found = set()
        for folder in self.folders:
            with suppress(OSError):
                found.add(Path(folder, path).read_bytes())
        return found

    def _words(self, path: str) -> set[str]:
        if path not in self._words_in:
            text = b" ".join(self._sources_of(path)).decode(errors="replace")
            self._words_in[path] = set(re.findall(r"\w+", text))
        return self._words_in[path]

    def _defines(self, module: str) -> bool:
        """A file with no function, class or package around it is a script, and is not imported."""
        path = self.modules[module]
        return os.path.dirname(path) in self._packages or not {"def", "class"}.isdisjoint(
            self._words(path)
        )

    def _imports(self, path: str) -> set[str]:
        if path not in self._imports_in:
            module = (self.module_of(path) or "").split(".")
            package = module if path.endswith("__init__.py") else module[:-1]
            trees = (parse(source) for source in self._sources_of(path))
            self._imports_in[path] = {n for t in trees if t for n in _imported_by(t, package)}
        return self._imports_in[path]


def _imported_by(syntax: ast.AST, package: list[str]) -> Iterator[str]:
    for child in ast.iter_child_nodes(syntax):
        if isinstance(child, ast.Import):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            start = package[: len(package) + 1 - child.level] if child.level else []
            home = ".".join([*start, *filter(None, [child.module])])
            yield from (home, *(f"{home}.{alias.name}" for alias in child.names))
        elif not isinstance(child, ast.expr):
            yield from _imported_by(child, package)
