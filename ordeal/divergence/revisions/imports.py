"""Import hooks that make a checkout behave as if it, and no other copy, were installed."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from ..observe.installed import is_installed


@dataclass(frozen=True)
class Entrance:
    """Sets a process up to import from a checkout. It can be sent to another process.

    Attributes:
        roots: Relative to the repository.
        search_path: For the project's dependencies.
    """

    repository: str
    roots: tuple[str, ...]
    search_path: tuple[str, ...]
    modules: tuple[str, ...]

    def __call__(self, checkout: str) -> "Uninstalled":
        roots = [os.path.normpath(os.path.join(checkout, root)) for root in self.roots]
        working = f"{self.repository}/"
        outside = (
            p for p in self.search_path if not f"{p}/".startswith(working) or is_installed(f"{p}/")
        )
        sys.path[:] = [*roots, *outside]
        # Any Python that the code starts gets the whole paths. The code itself sees relative ones,
        # which are the same on both sides.
        os.environ["PYTHONPATH"] = os.pathsep.join(root or "." for root in self.roots)
        os.putenv("PYTHONPATH", os.pathsep.join(roots))
        metadata = Uninstalled(checkout, self.modules)
        sys.meta_path.insert(0, Border(self.repository, checkout, self.modules))
        sys.meta_path.append(metadata)
        return metadata


class Border:
    """An import hook that keeps the working tree's files out, whatever leads to them.

    An editable install would otherwise supply any module that the revision lacks.
    """

    def __init__(self, repository: str, checkout: str, modules: Iterable[str]) -> None:
        self._repository, self._checkout = repository + os.sep, checkout
        self._packages = {module.partition(".")[0] for module in modules}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        origin = os.path.realpath(spec.origin) if spec and spec.has_location and spec.origin else ""
        if (
            not origin
            or origin.startswith(self._checkout)
            or name.startswith(__name__.partition(".")[0])
        ):
            return spec
        working = origin.startswith(self._repository) and not is_installed(origin)
        if not working and name not in self._packages:
            return spec
        own = os.path.join(self._checkout, origin.removeprefix(self._repository))
        if working and os.path.exists(own):
            return importlib.util.spec_from_file_location(name, own)
        raise ModuleNotFoundError(
            f"{name} is not in this revision, and would have come from {origin}", name=name
        )


class Uninstalled:
    """Answers `importlib.metadata.version` for the project itself, if it is not installed."""

    def __init__(self, checkout: str, modules: Iterable[str]) -> None:
        self._names = {_normal(module.partition(".")[0]) for module in modules}
        with suppress(OSError):
            text = Path(checkout, "pyproject.toml").read_text(errors="replace")
            self._names.update(
                map(_normal, re.findall(r"""(?m)^name *= *["']([\w.-]+)""", text)[:1])
            )
        self.asked: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterable[Any]:
        name = getattr(context, "name", None)
        if not name or _normal(name) not in self._names:
            return
        from importlib.metadata import Distribution

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                return f"Name: {name}\nVersion: 0.0.0\n" if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return Path(path)

        self.asked.add(name)
        yield StandIn()


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
