"""What differs between two checkouts, and which modules must be imported to judge it."""

import filecmp
import os
from collections.abc import Sequence
from typing import NamedTuple

from .changes import Change, Changes
from .layout import Layout
from .names import matches
from .outline import Scope
from .project import Project


class Extent(NamedTuple):
    """Attributes:
    modules: What to import. `inside` narrows the one module to a name in it.
    changes: All of them, and `judged` those that the config does not exclude.
    aside: The changed scripts and examples, which are not imported.
    excluded: The modules that the config leaves out.
    """

    modules: list[str]
    inside: str
    changes: Changes
    judged: list[Change]
    aside: list[str]
    excluded: list[str]


def extent_of(
    layout: Layout, differing: Sequence[str], target: str | None, here: str, exclude: Sequence[str]
) -> Extent:
    """`here` is the folder that a target given as a path is relative to."""
    modules, inside = layout.locate(target, here) if target else ([], "")
    paths = _files(layout, differing)
    sources, aside = layout.sort_out([path for path in paths if path.endswith(".py")])
    cache: dict[tuple[str, bytes], list[Scope] | None] = {}
    product = layout.product(also=[*sources, *(layout.modules[module] for module in modules)])
    sources += [path for path in paths if path in product and path not in sources]
    projects = [Project(folder, product, set(sources), cache) for folder in layout.folders]
    data = {
        path: layout.in_package(path) is not None
        for path in paths
        if not path.endswith(".py") and not layout.is_aside(path)
    }
    changes = Changes(projects, sources, data)
    judged = [
        change
        for change in changes.all
        if not any(matches(n.replace(":", "."), exclude) for n in (change.name, *change.values))
    ]
    if not target:
        readers = (path for change in judged if change.kind == "file" for path, _ in change.callers)
        near = {path for change in judged for path, _ in change.callers}
        modules = layout.importers(list(dict.fromkeys([*sources, *readers])), near)
    kept = [module for module in modules if not matches(module, exclude)]
    excluded = [module for module in modules if module not in kept]
    return Extent(kept, inside, changes, judged, [] if target else aside, excluded)


def _files(layout: Layout, differing: Sequence[str]) -> list[str]:
    """Git names a submodule for the files in it, and a link's target for the link."""
    changed = set(differing)
    folders = tuple(f"{path}/" for path in changed.difference(layout.files))

    def differs(path: str) -> bool:
        old, new = (os.path.join(folder, path) for folder in layout.folders)
        return not (os.path.isfile(old) and os.path.isfile(new) and filecmp.cmp(old, new, False))

    def is_link(path: str) -> bool:
        return path.endswith(".py") and os.path.islink(os.path.join(layout.folders[1], path))

    return [
        path
        for path in layout.files
        if path in changed or ((path.startswith(folders) or is_link(path)) and differs(path))
    ]
