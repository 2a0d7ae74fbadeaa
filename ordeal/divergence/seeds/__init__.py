"""The project's own tests, run on both revisions and varied, as a source of witnesses.

A test becomes a program. In the caller's process, `campaign` chooses programs, `vary` changes them,
`judge` compares their runs and `witness` shrinks and replays them. Each side runs them in a
contained worker, which is all in `host`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .brief import Brief, Calls, Doubt, Exercised, Found, Place

if TYPE_CHECKING:
    from .campaign import run_seeds
    from .witness import recheck

__all__ = ["Brief", "Calls", "Doubt", "Exercised", "Found", "Place", "recheck", "run_seeds"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """A worker imports this package too, and needs neither."""
        home = {"run_seeds": ".campaign", "recheck": ".witness"}.get(name)
        if home is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(home, __name__), name)
