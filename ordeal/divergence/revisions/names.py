"""What a name's spelling says about it."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_PYTHON_2 = (
    *("cmp", "coerce", "delslice", "div", "getslice", "hex", "idiv", "long", "nonzero", "oct"),
    *("rdiv", "setslice", "unicode"),
)


def is_public(module: str) -> bool:
    return not any(part.startswith("_") for part in module.split(".")[1:])


def is_special(name: str) -> bool:
    """Whether Python, or a library, may call a method of this name unasked."""
    return name.startswith("__") and name.endswith("__") and name[2:-2] not in _PYTHON_2


def is_prefix(text: str, name: str) -> bool:
    """Whether a string such as `"visit_"` or `"do_%s"` could be the start of a computed name."""
    start = re.split("[%{]", text)[0]
    return len(start) > 2 and start.endswith("_") and name.startswith(start)


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a dotted name is, or is inside, one of some names or glob patterns."""
    return any(fnmatchcase(name, p) or fnmatchcase(name, f"{p}.*") for p in patterns)
