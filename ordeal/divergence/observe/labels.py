"""The names of what a call does besides returning, as `Observation.after` has them."""

import re

from ..values.terms import Term

MANNER = "way of calling"
EXCEPTION = "exception"
CATCHERS = "classes that catch it"
CALLS = "calls"
WARNINGS = "warnings"
LIBRARY_WARNINGS = "warnings from libraries"
FILES = "files"
ENVIRONMENT = "environment"
FUNCTIONS = "returned functions"
WRAPPER = "use of functools.wraps"
GLOBAL = "global "  # And its name, such as "global Cart.count".
DIRECTORY = "working directory"
DECIMALS = "decimal context"

# What each entry of the option `ignore` leaves out.
IGNORED_BY = {
    "calls": (CALLS,),
    "environment": (ENVIRONMENT,),
    "exceptions": (EXCEPTION, CATCHERS),
    "files": (FILES,),
    "globals": (GLOBAL,),
    "process": (DIRECTORY, DECIMALS),
    "warnings": (WARNINGS, LIBRARY_WARNINGS),
}
_PRIVATE = re.compile(r"[ .]_")
_CACHE = re.compile("cache|memo(?!ry)", re.IGNORECASE)


def is_private(label: str) -> bool:
    return bool(_PRIVATE.search(label))


def is_cache(label: str) -> bool:
    """A cache is judged by what later calls return, and not by what it holds."""
    return bool(_CACHE.search(label.partition("[")[0]))


def nothing(label: str) -> Term:
    """Return what it means for an observation to lack a label."""
    if label.startswith((GLOBAL, FILES, ENVIRONMENT, DIRECTORY, DECIMALS)):
        return ("note", "unchanged", ())
    if label == MANNER:
        return ("note", "a plain call", ())
    return ("note", "none" if label.startswith((CALLS, WARNINGS)) else "absent", ())
