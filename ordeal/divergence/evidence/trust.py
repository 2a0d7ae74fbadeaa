"""What may be built from a term that came out of a file, which could name any function at all."""

import sys
from enum import Enum
from operator import attrgetter

from ..observe.installed import is_installed
from ..values import terms
from ..values.terms import Term, tag_of, walk

_VALUES = frozenset(
    [
        *(terms.DECIMAL, terms.FRACTION, terms.COMPLEX, terms.DATE, terms.TIME, terms.DATETIME),
        *(terms.TIMEDELTA, terms.TIMEZONE, "uuid:UUID", "zoneinfo:ZoneInfo", "re:compile"),
        *("builtins:range", "builtins:slice", "builtins:iter", "builtins:bytearray"),
        *("builtins:int", "builtins:float", "builtins:str", "builtins:list", "builtins:dict"),
        *("collections:deque", "collections:Counter", "collections:OrderedDict"),
        *("collections:defaultdict", "pathlib:PosixPath", "pathlib:PurePosixPath"),
        *("ipaddress:IPv4Address", "ipaddress:IPv6Address", "io:StringIO", "io:BytesIO"),
        *("copyreg:__newobj__", "numpy:array"),
    ]
)


def is_harmless(term: Term) -> bool:
    """Whether building it uses only value types, and project classes that are already imported."""
    for part in walk(term):
        tag = tag_of(part)
        if tag in ("name", "call", "live") and part[1] not in _VALUES and not _is_own(part[1]):
            return False
        # Methods are for a project's objects. A path's could remove a file.
        if tag == "then" and not (tag_of(made := part[2][0]) == "call" and _is_own(made[1])):
            return False
    return True


def _is_own(name: str) -> bool:
    module, _, path = name.partition(":")
    try:
        found = attrgetter(path)(sys.modules[module])
    except (KeyError, AttributeError):
        return False
    cls = type(found) if isinstance(found, Enum) else found
    home = sys.modules.get(cls.__module__) if isinstance(cls, type) else None
    file = getattr(home, "__file__", None)
    return file is not None and not is_installed(file)
