"""Behavioural comparison of two functions, or of two Git revisions.

Names load on first use: a worker process and the command line each need only a part.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import DiffOptions, DivergenceDiff, diff
    from .evidence.checking import GuardCheck, check_guard, check_guards
    from .evidence.guard import Guard, guard_digest, read_guard
    from .evidence.load import load_evidence
    from .evidence.records import ChangedLine, Line, Revision, SurfaceChange
    from .evidence.regression import assert_guard
    from .evidence.results import Card, DiffResult, RevisionsResult, Unbuilt, Witness, guards
    from .options import SideEffect

__all__ = [
    "Card",
    "ChangedLine",
    "DiffOptions",
    "DiffResult",
    "DivergenceDiff",
    "Guard",
    "GuardCheck",
    "Line",
    "Revision",
    "RevisionsResult",
    "SideEffect",
    "SurfaceChange",
    "Unbuilt",
    "Witness",
    "assert_guard",
    "check_guard",
    "check_guards",
    "diff",
    "guard_digest",
    "guards",
    "load_evidence",
    "read_guard",
]

_HOMES = {
    ".api": ("DiffOptions", "DivergenceDiff", "diff"),
    ".evidence.checking": ("GuardCheck", "check_guard", "check_guards"),
    ".evidence.guard": ("Guard", "guard_digest", "read_guard"),
    ".evidence.load": ("load_evidence",),
    ".evidence.records": ("ChangedLine", "Line", "Revision", "SurfaceChange"),
    ".evidence.regression": ("assert_guard",),
    ".evidence.results": ("Card", "DiffResult", "RevisionsResult", "Unbuilt", "Witness", "guards"),
    ".options": ("SideEffect",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        home = next((home for home, names in _HOMES.items() if name in names), None)
        if home is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(home, __name__), name)
