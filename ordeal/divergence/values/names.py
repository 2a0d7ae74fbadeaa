"""Between classes and functions, and the names by which terms refer to them."""

import os
import sys
from collections.abc import Iterable
from enum import Enum
from importlib import import_module
from operator import attrgetter
from types import ModuleType
from typing import Any


def name_of(thing: Any) -> str:
    """Return `module:qualified.name`."""
    module = getattr(thing, "__module__", None) or "builtins"
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", None)
    if module.startswith("pathlib."):  # Python 3.13 keeps these classes in a private module.
        module = "pathlib"
    return f"{module}:{name or type(thing).__qualname__}"


def short(name: str) -> str:
    """Return a name as code that had imported it would write it."""
    return name.rpartition(":")[2].rpartition("<locals>.")[2].partition("#")[0]


def resolve(name: str) -> Any:
    """Import `module:qualified.name`."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module) or import_module(module)
    for part in filter(None, path.split(".")):
        found = getattr(found, part)
    return found


def from_file(name: str, folders: Iterable[str]) -> Any:
    """Get `module:name` from the module's file in one of these folders, else by importing it.

    The file is run privately: `tests.helpers` must be this project's, whatever else is on the path.
    """
    module, _, attribute = name.partition(":")
    stems = (os.path.join(folder, *module.split(".")) for folder in folders)
    files = (file for stem in stems for file in (f"{stem}.py", f"{stem}/__init__.py"))
    if (file := next(filter(os.path.isfile, files), None)) is None:
        return resolve(name)
    helpers = ModuleType(module)
    vars(helpers).update(__file__=file, __package__=module.rpartition(".")[0])
    with open(file, "rb") as source:
        exec(compile(source.read(), file, "exec", dont_inherit=True), vars(helpers))
    return attrgetter(attribute)(helpers)


def why_not_importable(name: str) -> str:
    """Say what stops another process from importing this name, or return ""."""
    if name.startswith("__main__:"):
        return "is defined in a script or notebook"
    if "<lambda>" in name:
        return "is a lambda"
    return "is defined inside a function, or was redefined" if "<" in name or "#" in name else ""


class Missing(LookupError):
    """A name that a term uses means nothing in this process."""


class Names:
    """One side's view of names.

    It remembers what cannot be imported, such as a class defined in a function. Twins are this
    side's own classes, which stand in for the other side's: they are built under the other's
    name, and observed under it too.
    """

    def __init__(self, known: dict[str, Any] | None = None) -> None:
        self.known: dict[str, Any] = {} if known is None else known
        self.newcomers: set[type] = set()  # Classes of the new version that the old one lacks.
        self._twins: dict[str, type] = {}
        self._labels: dict[type, str] = {}

    def add_twin(self, name: str, own: type) -> None:
        self._twins[name] = own
        self._labels[own] = name.partition("#")[0]

    def label(self, cls: type) -> str:
        """Return the name under which instances of a class are observed."""
        if cls not in self._labels:
            self._labels[cls] = name_of(cls)
        return self._labels[cls]

    def register(self, thing: Any) -> str:
        """Return a name by which `find` gives back this very object."""
        if isinstance(thing, Enum):
            return f"{self.register(type(thing))}.{thing.name}"
        name = name_of(thing)
        if self.known.setdefault(name, thing) is not thing:
            name = f"{name}#{id(thing)}"
            self.known[name] = thing
        return name

    def keep(self, thing: object) -> str:
        """Hold on to an object that has no name."""
        key = f"{name_of(type(thing))}#{id(thing)}"
        self.known[key] = thing
        return key

    def find(self, name: str) -> Any:
        for table in (self._twins, self.known):
            if name in table:
                return table[name]
        owner, _, member = name.rpartition(".")
        try:
            if owner in self._twins or owner in self.known:
                return getattr(self.find(owner), member)
            return resolve(name)
        except (ImportError, AttributeError, ValueError, TypeError):
            raise Missing(f"{name} is not there") from None
